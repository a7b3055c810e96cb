"""Figure 2 of the F-Act paper: features missing (a) at random and (b) by each method's own ranking."""

from afaray.report import Chart, Study, missing_at_random, missing_by_choice
from analysis.command import run


def f_act_figure_2a(study: Study) -> Chart:
    return missing_at_random(study)


def f_act_figure_2b(study: Study) -> Chart:
    return missing_by_choice(study)


if __name__ == "__main__":
    run(f_act_figure_2a, f_act_figure_2b, classifier="own", metric="f1_weighted")
