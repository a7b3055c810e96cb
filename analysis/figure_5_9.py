"""Figure 5.9 of the thesis: the share retained, for each group of data sets and each mechanism."""

from afaray.report import Chart, Study, retention_by_group
from analysis.command import run


def figure_5_9(study: Study) -> Chart:
    return retention_by_group(study)


if __name__ == "__main__":
    run(figure_5_9)
