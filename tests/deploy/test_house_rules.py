"""The rules of the house, from the spec and the estimator to the policy's file and its advice."""

import json

import numpy as np
import pandas as pd
import pytest

import afaray
from afaray.errors import InputError
from afaray.methods.random import RandomPolicy
from afaray.results.recommendation import recommend
from afaray.sweep.plan.grid import make_plan
from tests.deploy.clinic import TERMS, call, clinic, sweep

pytestmark = pytest.mark.usefixtures("short_classifier_training")

TABLE = clinic().drop(columns="biopsy")
X, Y = TABLE.drop(columns="diagnosis"), TABLE.diagnosis
KEYS = TERMS | {"costs": {"lipids": 12.5, "troponin": 20, "ecg": 5, "pulse": 1}, "positive": "ill"}
BAND = {"below": 0.05, "above": 0.9}


def spec(methods=("cascade",), **keys):
    return {"datasets": [{"data": TABLE, "target": "diagnosis", **KEYS, **keys}], "methods": list(methods), "seeds": 1}


def fitted(method="cascade", **keys):
    return afaray.AcquisitionClassifier(method, **{"alpha": 0.002} | KEYS | keys).fit(X, Y)


def followed(policy, case):
    """The tests and rounds that `advise` asks for when each round's orders are all answered, and its last advice."""
    values, asked = dict(case[list(policy.known)]), []
    while not (advice := policy.advise(values)).stop:
        asked += [(order, advice.round) for order in advice.orders]
        values |= {column: case[column] for order in advice.orders for column in policy.actions[order]}
    return asked, advice


def test_a_sweep_keeps_all_rules_and_its_export_repeats_it(tmp_path):
    rules = {"always": ["pulse"], "requires": {"troponin": ["ecg"]}, "max_rounds": 2, "stop_when": BAND}
    rules |= {"delayed": ["lipids", "troponin", "ecg"], "require": {"sensitivity": 0.9}}
    results = sweep(spec(**rules) | {"alphas": 0.001}, tmp_path / "out")
    steps, cell = results.steps(), results.cells.iloc[0]
    ends = steps.groupby("row").last()
    assert set(steps.action[steps.step == 1]) == {"pulse"} and set(steps["round"]) == {0, 1, 2}
    assert 0 < cell.own_referred == (ends.own_prediction == "refer").mean() < 0.3
    files = ["--to", tmp_path / "policy", "--test-rows", tmp_path / "rows.csv"]
    done = call("export", tmp_path / "out", *files)
    assert done.status == 0 and "referred" in done.out
    policy, rows = afaray.load_policy(tmp_path / "policy"), pd.read_csv(tmp_path / "rows.csv", index_col=0)
    assert policy.rules == rules and policy.threshold == cell.own_threshold
    assert list(policy.predict(rows).prediction) == list(ends.own_prediction)
    assert list(policy.play(rows)["round"]) == list(steps["round"])
    assert policy.evaluate(rows).value["referred"] == cell.own_referred
    refused = call("export", tmp_path / "out", "--classifier", "judge", "--to", tmp_path / "other")
    assert refused.status == 2 and "stopped by its own classifier" in refused.err


def test_under_a_floor_the_cheapest_policy_that_keeps_specificity_is_recommended(tmp_path):
    results = sweep(spec(["panel"], require={"sensitivity": 0.9}) | {"budgets": [5, 20, "all"]}, tmp_path / "out")
    advice, cells = recommend(results), results.cells.set_index("budget")
    assert advice.metric == "specificity" and advice.policy.cost >= 20
    assert (cells.val_own_sensitivity >= 0.9).all() and cells.own_specificity[5] < 0.5 < cells.own_specificity[20]


def test_no_training_sees_the_rows_that_set_the_threshold():
    class Spy(afaray.Method):
        seen = []

        def needs(self):
            return ()

        def train(self, context):
            self.seen.append(len(context.train) + len(context.validation))
            return {}

        def policy(self, context):
            return RandomPolicy()

    for require in (None, {"specificity": 0.9}):
        fitted(Spy, require=require)
    assert Spy.seen == [1400, 1050]


@pytest.mark.parametrize("method", ["cascade", "random"])
def test_the_estimator_stops_outside_the_band_and_refers_inside_it(method):
    model = fitted(method, stop_when=BAND, alpha=None, budget="all")
    chances, decisions, costs = model.predict_proba(X)[:, 0], model.predict(X), model.predict_cost(X)
    assert list(decisions) == list(np.select([chances > 0.9, chances < 0.05], ["ill", "well"], "refer"))
    assert costs[decisions == "refer"].mean() > costs[decisions != "refer"].mean()
    assert model.score(X, Y) == (decisions == Y).mean()
    sure = model.advise({"age": 50, "sex": "male", "troponin": 20})
    assert (sure.reason, sure.prediction) == ("the case is clear enough", "ill")


@pytest.mark.parametrize("delayed", [None, ["lipids", "troponin"]])
def test_advice_lists_each_rounds_orders_as_play_makes_them(delayed, tmp_path):
    policy = fitted(max_rounds=2, delayed=delayed, alpha=0.0005).policy_
    steps = policy.play(X[:25]).dropna()
    assert set(steps["round"]) == {1, 2}
    for row, case in X[:25].iterrows():
        asked, last = followed(policy, case)
        assert asked == list(steps[steps.row == row][["action", "round"]].itertuples(index=False, name=None))
        assert last.prediction == policy.predict(X[row : row + 1]).prediction.item()
    policy.save(tmp_path / "policy")
    first = policy.advise({"age": 50, "sex": "male"})
    assert f"Round 1: order {', '.join(first.orders)}" in call("ask", tmp_path / "policy", stdin="50\nmale\n").out


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"require": {"sensitivity": 95}}, "For 95 %, write 0.95"),
        ({"require": {"sensitivity": 1}}, "above 0 and below 1"),
        ({"require": {"sensitivty": 0.9}}, "Did you mean 'sensitivity'"),
        ({"require": {"sensitivity": 0.9, "specificity": 0.9}}, "either 'sensitivity' or 'specificity'"),
        ({"require": {"sensitivity": 0.9}, "positive": None}, "'require' needs 'positive'"),
        ({"require": {"sensitivity": 0.99}}, "at least 230 cases that are 'ill' .* require at most 0.9[78]"),
        ({"stop_when": BAND, "positive": None}, "'stop_when' needs 'positive'"),
        ({"stop_when": {"below": 0.9, "above": 0.1}}, "must be less than 'above'"),
        ({"requires": {"sensitivity": 0.9}}, "A floor on sensitivity goes under 'require'"),
        ({"max_rounds": 0}, "max_rounds"),
        ({"always": ["tropinin"]}, "Did you mean 'troponin'"),
    ],
)
def test_bad_rules_are_refused_by_the_spec_and_the_estimator(keys, message):
    with pytest.raises(InputError, match=message):
        make_plan(spec(**keys))
    with pytest.raises(InputError, match=message):
        fitted(**keys)


def test_a_budget_or_a_method_that_cannot_keep_a_rule_is_refused_at_plan():
    with pytest.raises(InputError, match="a budget of 10 cannot pay for the tests under 'always', which cost 20"):
        make_plan(spec(always="troponin") | {"budgets": 10})
    with pytest.raises(InputError, match="a target cost of 10 cannot pay for the tests under 'always'"):
        make_plan(spec(always="troponin") | {"target_costs": 10})
    with pytest.raises(InputError, match=r"dime cannot run on .*'max_rounds'"):
        make_plan(spec(["dime"], max_rounds=2))
    limits = [cell.budget.limit for cell in make_plan(spec(always="troponin") | {"budgets": 30}).cells]
    assert min(limits) >= 20 and len(limits) > 2


def test_plan_shows_the_rules_as_they_will_be_enforced(tmp_path):
    TABLE.to_csv(tmp_path / "clinic.csv", index=False)
    entry = {"path": "clinic.csv", "target": "diagnosis", "always": "troponin", "requires": {"troponin": "ecg"}} | KEYS
    (tmp_path / "spec.yaml").write_text(json.dumps({"datasets": [entry | {"max_rounds": 2}], "methods": ["panel"]}))
    shown = " ".join(call("plan", tmp_path / "spec.yaml", "--out", tmp_path / "out").out.split())
    assert "always ecg, troponin first, at a cost of 25" in shown and "when the round ends for every test" in shown


def test_why_explains_the_one_of_a_rounds_orders_that_is_being_asked_for(tmp_path):
    fitted("fixed", params={"tests": ["pulse", "troponin"]}, max_rounds=1).policy_.save(tmp_path / "policy")
    shown = call("ask", tmp_path / "policy", stdin="50\nmale\n70\nwhy\n").out
    assert "If troponin is" in shown and "result of pulse" not in shown


def test_fixed_takes_one_name_for_a_list():
    assert set(fitted("fixed", params={"tests": "ecg"}).play(X[:5]).action.dropna()) == {"ecg"}
