"""Figure 5.4 of the thesis: soft budgets, with bars for both score and cost."""

from afaray.report import Chart, Study, two_way_bars
from analysis.command import run


def figure_5_4(study: Study) -> Chart:
    return two_way_bars(study)


if __name__ == "__main__":
    run(figure_5_4)
