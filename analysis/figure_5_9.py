"""Figure 5.9 of the thesis: the share retained, for each group of data sets and each mechanism."""

from afaray.report import Chart, Study, retention_by_group
from afaray.report.missingness import with_missingness_at
from analysis.command import run


def figure_5_9(study: Study) -> Chart:
    return retention_by_group(with_missingness_at(study, "train"))


if __name__ == "__main__":
    run(figure_5_9)
