"""Figure 5.3 of the thesis: the score after each purchase under a hard budget."""

from afaray.report import Chart, Study, trajectories
from analysis.command import run


def figure_5_3(study: Study) -> Chart:
    return trajectories(study)


if __name__ == "__main__":
    run(figure_5_3)
