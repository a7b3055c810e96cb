import pytest

import afaray
from afaray.report import recommendations
from afaray.report.advice import cells_of
from afaray.results.policies import better_classifier, with_policies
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


@pytest.mark.parametrize(("costs", "seed"), [((0.2, 3, 2.5), 2), ((3, 0.2, 0.3), 2), ((1.5, 3, 2.2), 0)])
def test_the_first_seed_is_saved_unless_its_cost_is_far_from_that_which_was_recommended(tmp_path, costs, seed):
    def change(cell):
        if cell["alpha"]:
            cell.update(val_mean_cost=costs[cell["seed"]], val_accuracy=0.9, mean_cost=costs[cell["seed"]])

    study = Made(**EXACT, alphas=(0.01,), seeds=3, change=change).study(tmp_path)
    advice = recommend(study.results)
    assert study.results.cells.set_index("cell_id").seed[advice.cell_id] == seed
    assert cells_of(study, advice.policy).cell_id.iloc[0] == advice.cell_id and "mean of 3 seeds" in advice.reason


def test_the_reason_says_if_the_margin_is_missed(tmp_path):
    results = afaray.load(Made(**EXACT).write(tmp_path))
    assert "does not come within" in recommend(results, among=list(results.cells.query("budget == 2").cell_id)).reason
    assert "does not come within" not in recommend(results).reason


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
    cells = with_policies(results.cells, results.datasets).query("budget == 2").groupby("method")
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


def with_error_costs(folder, miss, loss_of_everything):
    """Of 400 rows 100 are ill, so guessing costs 0.75. Budgets 6, 4 and 2 lose 0.02, 0.03 and 0.1 more than all."""

    def change(cell):
        cell["val_error_cost"] = loss_of_everything + {8: 0, 6: 0.02, 4: 0.03, 2: 0.1}[cell["budget"]]

    facts = {"metric": "error_cost", "error_costs": [[0, 1], [miss, 0]]}
    return afaray.load(Made(("dime",), **EXACT | {"n_test": 400}, facts=facts, change=change).write(folder))


@pytest.mark.parametrize(
    ("miss", "loss", "margin", "budget"),
    [(10, 0.005, 10 / 400, "6"), (1000, 0.005, 0.05 * (0.75 - 0.005), "4"), (10, 0.7, 0.05 * 0.7, "4")],
)
def test_the_default_margin_allows_one_mistake_unless_that_is_much_of_the_gain(tmp_path, miss, loss, margin, budget):
    results = with_error_costs(tmp_path, miss, loss)
    advice = recommend(results)
    assert (advice.margin, advice.policy.spend) == (pytest.approx(margin), budget)
    assert recommend(results, margin=0.001).policy.buys_everything


@pytest.mark.parametrize(("metric", "margin"), [("accuracy", 1 / 80), ("sensitivity", 0.01)])
def test_a_share_of_few_rows_gets_a_wider_margin_too_but_no_sensitivity_is_given_up(tmp_path, metric, margin):
    made = Made(**EXACT | {"n_test": 80}, change=lambda cell: cell.update({f"val_{metric}": 1.0}))
    assert recommend(afaray.load(made.write(tmp_path)), metric=metric).margin == pytest.approx(margin)


def test_under_a_floor_it_is_the_cheapest_that_meets_it_and_keeps_specificity_panel_or_not(tmp_path):
    def change(cell):
        adapts, budget = cell["method"] == "cascade", cell["budget"]
        cell["val_sensitivity"] = 0.9 if adapts and budget == 2 else 0.97
        cell["specificity"] = cell["val_specificity"] = 0.9 if adapts or budget >= 6 else 0.8

    def advice(rules):
        facts = {"metric": "specificity", "rules": rules}
        made = Made(("panel", "cascade"), **EXACT, facts=facts, change=change)
        policy = recommend(afaray.load(made.write(tmp_path / str(bool(rules))))).policy
        return policy.method, policy.spend

    assert advice('{"require": {"sensitivity": 0.95}}') == ("cascade", "4")
    assert advice(None) == ("panel", "6")
