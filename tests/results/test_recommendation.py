import pytest

import afaray
from afaray.report import recommendations
from afaray.results.policies import better_classifier
from afaray.results.recommendation import recommend
from tests.report.folders import Made

# Without noise, dime has 0.773 at budget 2, 0.875 at 4, 0.898 at 6 and 0.9 at 8, which buys everything.
EXACT = {"budgets": (2, 4, 6, 8), "noise": 0, "n_test": 2}


def advised(folder, change=None, **choices):
    advice = recommend(afaray.load(Made(**EXACT, change=change).write(folder)), **choices)
    return advice.policy.method, advice.policy.spend


@pytest.mark.parametrize(("margin", "budget"), [(None, "6"), (0.03, "4"), (0.2, "2")])
def test_it_is_the_cheapest_within_the_margin_of_buying_everything(tmp_path, margin, budget):
    assert advised(tmp_path, margin=margin) == ("dime", budget)


def test_a_loss_has_a_relative_margin(tmp_path):
    assert advised(tmp_path, metric="log_loss") == ("dime", "6")


def test_test_scores_play_no_part(tmp_path):
    assert advised(tmp_path, lambda cell: cell.update(accuracy=1 / cell["budget"])) == ("dime", "6")


def test_a_soft_budget_that_buys_everything_is_no_saving(tmp_path):
    def change(cell):
        if cell["alpha"]:
            cell.update(val_mean_cost=8, val_accuracy=0.9)
        elif cell["budget"] == 8:
            cell.update(val_accuracy=0.9)

    made = Made(**EXACT, alphas=(0.01,), change=change)
    assert recommend(afaray.load(made.write(tmp_path)), margin=0).policy.spend == "8"


def test_one_lucky_seed_does_not_win_a_partial_sweep(tmp_path):
    def change(cell):
        if (cell["method"], cell["budget"]) == ("random", 2):
            cell["val_accuracy"] = 1.0
            return "missing" if cell["seed"] else None
        return None

    assert advised(tmp_path, change) == ("dime", "6")


def test_a_method_that_is_asked_for_is_compared_on_the_seeds_that_it_has(tmp_path):
    made = Made(**EXACT, change=lambda cell: "missing" if cell["method"] == "dime" and cell["seed"] else None)
    results = afaray.load(made.write(tmp_path))
    advice = recommend(results, among=list(results.cells.query("method == 'dime'").cell_id))
    assert (advice.policy.method, advice.policy.spend, advice.seeds) == ("dime", "6", (0,))


def test_the_report_recommends_what_export_saves(tmp_path):
    study = Made(alphas=(0.001, 0.01), datasets=("a", "b"), missingness=(("mcar", 0.3),), n_test=2).study(tmp_path)
    exported = [recommend(study.results, dataset).policy.cell_ids[0] for dataset in "ab"]
    assert recommendations(study).data.cell_id.tolist() == exported
    with pytest.raises(afaray.InputError, match="Name one of: a, b"):
        recommend(study.results)


def test_each_policy_counts_with_its_better_classifier(tmp_path):
    def change(cell):
        if (cell["method"], cell["budget"]) == ("random", 2):
            cell["val_own_accuracy"] = 0.95

    results = afaray.load(Made(**EXACT, change=change).write(tmp_path))
    advice = recommend(results)
    assert (advice.policy.method, advice.policy.spend, advice.classifier) == ("random", "2", "own")
    assert "0.950 by its own classifier" in advice.reason and "0.900 by the judge" in advice.reason
    assert recommend(results, classifier="judge").policy.method == "dime"
    cells = results.cells.query("budget == 2").groupby("method")
    assert {method: better_classifier(own, "accuracy") for method, own in cells} == {"dime": "judge", "random": "own"}


@pytest.mark.parametrize("recorded", [True, False])
def test_a_policy_that_holds_training_rows_is_passed_over_unless_it_is_wanted(tmp_path, recorded):
    holder = "mine" if recorded else "aaco"

    def change(cell):
        cell["carries_rows"] = cell["method"] == holder if recorded else None

    results = afaray.load(Made(("random", holder), **EXACT, change=change).write(tmp_path))
    plain, wanted = recommend(results), recommend(results, with_training_rows=True)
    assert (plain.policy.method, plain.policy.spend, plain.passed_over) == ("random", "8", wanted.policy)
    assert {choice.policy.method for choice in plain.by_seed} == {"random"}
    assert (wanted.policy.method, wanted.policy.spend, wanted.passed_over) == (holder, "6", None)
    alone = recommend(results, among=list(results.cells.query("method == @holder").cell_id))
    assert alone.policy == wanted.policy and alone.policy.carries_rows and alone.passed_over is None


def test_a_budget_for_everything_that_is_left_unspent_is_a_saving_and_no_reference(tmp_path):
    def change(cell):
        if (cell["method"], cell["budget"]) == ("dime", 8):
            cell.update(val_mean_cost=3, val_accuracy=0.91, thrifty=True)

    advice = recommend(afaray.load(Made(**EXACT, change=change).write(tmp_path)))
    assert (advice.policy.cost, advice.policy.buys_everything, advice.reference.method) == (3, False, "random")
