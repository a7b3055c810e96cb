"""Figure 3 of the F-Act paper: the score against the number of interventions."""

from afaray.report import Chart, Study, interventions
from analysis.command import run


def f_act_figure_3(study: Study) -> Chart:
    return interventions(study)


if __name__ == "__main__":
    run(f_act_figure_3, classifier="own", metric="f1_weighted")
