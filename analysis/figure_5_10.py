"""Figure 5.10 of the thesis: the change at the highest missing rate, for myopic and non-myopic methods."""

from afaray.report import Chart, Study, change_by_family
from afaray.report.missingness import with_missingness_at
from analysis.command import run


def figure_5_10(study: Study) -> Chart:
    return change_by_family(
        with_missingness_at(study, "train"), families={"rl": "non-myopic", "planning": "non-myopic"}
    )


if __name__ == "__main__":
    run(figure_5_10)
