"""Figure 5.7 of the thesis: the share of the full-data score retained under MAR."""

from afaray.report import Chart, Study, retention
from afaray.report.missingness import with_missingness_at
from analysis.command import run


def figure_5_7(study: Study) -> Chart:
    return retention(with_missingness_at(study, "train"), "mar")


if __name__ == "__main__":
    run(figure_5_7)
