"""Figure 5.1 of the thesis: the score at each hard budget."""

from afaray.report import Chart, Study, hard_budgets
from analysis.command import run


def figure_5_1(study: Study) -> Chart:
    return hard_budgets(study)


if __name__ == "__main__":
    run(figure_5_1)
