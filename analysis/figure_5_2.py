"""Figure 5.2 of the thesis: the score against the cost spent under soft budgets."""

from afaray.report import Chart, Study, soft_budgets
from analysis.command import run


def figure_5_2(study: Study) -> Chart:
    return soft_budgets(study)


if __name__ == "__main__":
    run(figure_5_2)
