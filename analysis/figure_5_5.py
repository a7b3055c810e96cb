"""Figure 5.5 of the thesis: the action heatmap, on CUBE-NM-noiseless at budget 7 if the sweep has them."""

from afaray.report import Chart, Study, action_heatmap
from analysis.command import run

DATASET, BUDGET = "cube_nm_noiseless", 7


def figure_5_5(study: Study) -> Chart:
    if DATASET not in study.shown_datasets:
        return action_heatmap(study)
    if study.budget is None and (study.of(DATASET).query("hard")["budget"] == BUDGET).any():
        study = study.but(budget=BUDGET)
    return action_heatmap(study, DATASET)


if __name__ == "__main__":
    run(figure_5_5)
