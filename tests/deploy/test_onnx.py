"""Policies as ONNX files, against what the policies themselves do."""

import re
import subprocess
import sys
from functools import cache

import numpy as np
import onnx
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import afaray
from afaray.deploy.onnx import check, rewrites
from afaray.errors import InputError
from afaray.methods import boosted
from afaray.methods.random import RandomPolicy
from tests.deploy.clinic import TERMS, call, clinic, sweep
from tests.deploy.onnx_loop import Runner, compared
from tests.sweeps import ROOT
from tests.test_docs import blocks

pytestmark = pytest.mark.filterwarnings("ignore:.*rows are in doubt")

SAMPLES, MANUAL = ROOT / "tests" / "samples" / "policy-format-1" / "methods", (ROOT / "docs" / "onnx.md").read_text()
PROMISED = set(re.findall(r"`(\w+)`", re.search(r"\| Methods \|(.*?)\|", MANUAL)[1]))
ILL, BAND = {"positive": "ill"}, {"below": 0.05, "above": 0.9}
ROUNDS = {"max_rounds": 2, "delayed": ["lipids", "troponin", "biopsy", "ecg"]}
UNEVEN = {"discounts": {"blood": {"lipids": 4, "troponin": 18}}}
DIME, BOOSTED = {"params": {"steps": 40}}, {"params": {"steps": 20}}


@cache
def table(n_classes=2, seed=0):
    """The clinic with gaps, and a troponin that is skewed and says less, so that cases go different ways."""
    rows, random = clinic(700, seed), np.random.default_rng(seed + 9)
    rows["troponin"] = np.exp((rows.troponin + random.normal(0, 3, len(rows))) / 5).round(2)
    if n_classes == 3:
        rows.loc[(rows.diagnosis == "well") & (rows.ldl + random.normal(0, 8, len(rows)) > 140), "diagnosis"] = "risk"
    for name in ("hdl", "ecg", "age"):
        rows[name] = rows[name].mask(random.random(len(rows)) < 0.08)
    return rows


def fitted(method, n_classes=2, **keys):
    rows = table(n_classes)
    return afaray.AcquisitionClassifier(method, **TERMS | keys).fit(rows.iloc[:, :-1], rows.diagnosis).policy_


def exported(policy, tmp_path):
    policy.save(tmp_path / "policy.onnx", overwrite=True)
    return Runner(tmp_path / "policy.onnx")


def repeated(policy, tmp_path, cases, **options):
    """The cases, and then the same without troponin."""
    runner = exported(policy, tmp_path)
    both = pd.concat([compared(policy, runner, cases, lacking, **options) for lacking in ((), ["troponin"])])
    assert both.same.all()
    return both


@pytest.fixture(autouse=True)
def few_cases(monkeypatch):
    monkeypatch.setattr(check, "_ROWS", 20)


POLICIES = {
    "fixed": ("fixed", 3, {"budget": 37, "params": {"tests": ["troponin", "biopsy", "lipids", "ecg", "pulse"]}}),
    "fixed, required": ("fixed", 2, {"budget": "all", "requires": {"troponin": "ecg"}, "always": ["pulse"]}),
    "fixed, band": ("fixed", 2, {"budget": "all", "stop_when": BAND, **ILL}),
    "panel, trees": ("panel", 3, {"budget": 36, "classifier": "judge", "judge": "trees"}),
    "panel, linear": ("panel", 2, {"alpha": 0.002, "classifier": "judge", "judge": "linear"}),
    "panel, nothing": ("panel", 2, {"budget": 0}),
    "cascade, costs": ("cascade", 3, {"alpha": 0.004, "error_costs": [[0, 5, 9], [1, 0, 2], [1, 1, 0]]}),
    "cascade, floor": ("cascade", 2, {"budget": 36, "require": {"sensitivity": 0.9}, **ILL}),
    "cascade, rules": ("cascade", 2, {"alpha": 0.002, "stop_when": BAND, "always": ["pulse"], **ROUNDS, **ILL}),
    "cascade, imputed": ("cascade", 2, {"alpha": 0.002, "empty": "impute", **ROUNDS}),
    "cascade, uneven": ("cascade", 2, {"alpha": 0.001, "budget": 32, **UNEVEN, **ROUNDS}),
    "tree": ("tree", 3, {"alpha": 0.001}),
    "tree, rounds": ("tree", 2, {"budget": 36, "requires": {"troponin": "ecg"}, **ROUNDS}),
    "boosted, rounds": ("boosted", 2, {"alpha": 0.002, **BOOSTED, **ROUNDS}),
    "lookahead": ("lookahead", 2, {"budget": 36, "classifier": "own", "params": {"planner": "learnt", "steps": 30}}),
    "dime, horizon": ("dime", 3, {"alpha": 0.001, "horizon": 33, "classifier": "own", **DIME}),
    "dime, auto": ("dime", 2, {"budget": 32, "classifier": "judge", "stop_when": BAND, **UNEVEN, **ILL, **DIME}),
    "permutation": ("permutation", 2, {"alpha": 0.002, "judge": "network", "requires": {"troponin": "pulse"}}),
    "random, nothing": ("random", 2, {"budget": 0}),
}


@pytest.mark.parametrize("name", POLICIES)
def test_the_file_repeats_its_policy_on_new_cases(name, tmp_path, capfd):
    method, n_classes, keys = POLICIES[name]
    played = repeated(fitted(method, n_classes, **keys), tmp_path, table(n_classes, 1)[:40], buys_empty="empty" in keys)
    assert (played.orders.nunique() > 1) == (keys.get("budget") != 0)
    assert ("refer" in set(played.prediction)) == ("stop_when" in keys)
    assert capfd.readouterr().err == "", "onnxruntime has nothing to warn of"


@pytest.mark.parametrize("terms", [{"budget": 36}, {"alpha": 0.002}])
def test_boosteds_adaptive_route_is_repeated(terms, tmp_path, monkeypatch):
    monkeypatch.setattr(boosted, "_promising", lambda *_: True)
    monkeypatch.setattr(boosted, "_winner", lambda routes, *_: routes[0])
    played = repeated(fitted("boosted", 3, **BOOSTED, **terms), tmp_path, table(3, 1).dropna(subset="ecg")[:40])
    assert len({orders[:2] for orders in played.orders[:40]}) > 1


@pytest.mark.parametrize(
    ("always", "then"), [(["lipids", "troponin"], {"ecg", "pulse"}), (["troponin", "lipids"], {"pulse"})]
)
def test_money_follows_the_order_in_which_discounted_tests_were_bought(always, then, tmp_path):
    # Lipids first leaves 6 of the 24, and troponin first leaves 1.
    costs, discounts = TERMS["costs"] | {"lipids": 12, "troponin": 12}, {"blood": {"lipids": 11, "troponin": 6}}
    policy = fitted("dime", budget=24, costs=costs, discounts=discounts, always=always, **DIME)
    played = repeated(policy, tmp_path, table(2, 1).dropna()[:5])
    assert {test for orders in played.orders[:5] for test, _ in orders[2:]} == then


# The first format holds none of these, nor lookahead's learnt planner. They are tested above.
LATER = {"fixed", "panel", "cascade", "tree", "boosted", "sefa", "brig", "lookahead"}


@pytest.mark.parametrize("method", sorted(PROMISED - LATER))
def test_the_other_methods_of_the_manual_are_exported_from_files_of_the_first_format(method, tmp_path):
    policy = afaray.load_policy(SAMPLES / f"{method}.safetensors")
    assert compared(policy, exported(policy, tmp_path), pd.read_csv(SAMPLES / "cases.csv")).same.all()


def nodes(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes(attribute.g)


def test_the_command_writes_the_promised_interface(tmp_path):
    data = {"data": table(3), "target": "diagnosis", **TERMS, **ROUNDS}
    sweep({"datasets": [data], "methods": ["cascade"], "alphas": 0.002, "seeds": 1}, tmp_path / "out")
    assert call("export", tmp_path / "out", "--to", tmp_path / "policy.onnx").status == 0
    model, runner = onnx.load(tmp_path / "policy.onnx"), Runner(tmp_path / "policy.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert {node.domain for node in nodes(model.graph)} <= {"", "ai.onnx.ml"}
    ends = runner.session.get_inputs() + runner.session.get_outputs()
    assert [(each.name, each.type, each.shape) for each in ends] == [
        ("values", "tensor(double)", ["rows", 8]),
        ("bought", "tensor(bool)", ["rows", 5]),
        ("unavailable", "tensor(bool)", ["rows", 5]),
        ("round", "tensor(int64)", ["rows"]),
        ("action", "tensor(int64)", ["rows"]),
        ("probabilities", "tensor(float)", ["rows", 3]),
        ("prediction", "tensor(int64)", ["rows"]),
    ]
    about = runner.about
    assert about["columns"] == list(table().columns[:-1]) and about["known"] == ["age", "sex"]
    assert about["categories"] == {"sex": ["female", "male"], "ecg": ["flat", "quit", "raised"]}
    assert about["actions"]["lipids"] == ["ldl", "hdl"] and about["action_names"] == list(about["actions"])
    assert about["prices"] == TERMS["costs"] and about["discounts"] == [TERMS["discounts"]["blood"]]
    assert about["classes"] == ["ill", "risk", "well"] and set(about["rules"]["delayed"]) == set(ROUNDS["delayed"])
    assert all(f"`{key}`" in MANUAL for key in about)


def test_a_batch_is_answered_row_by_row_and_what_is_not_bought_is_ignored(tmp_path):
    runner = exported(fitted("cascade", alpha=0.002), tmp_path)
    values, random = runner.numbers(table(2, 1)[:50]), np.random.default_rng(0)
    bought, unavailable = random.random((2, 50, 5)) < 0.4
    hidden = values.copy()
    for place, test in enumerate(runner.tests):
        hidden[np.ix_(~bought[:, place], runner.places(test))] = np.nan
    alone = [runner.ask(hidden[[row]], bought[[row]], unavailable[[row]]) for row in range(50)]
    for together, parts in zip(runner.ask(values, bought, unavailable), zip(*alone, strict=True), strict=True):
        assert np.array_equal(together, np.concatenate(parts)) and len(np.unique(together)) > 1
    assert [each.shape for each in runner.ask(values[:0], bought[:0], unavailable[:0])] == [(0,), (0, 2), (0,)]


@pytest.mark.filterwarnings("ignore:column .* has marks")
def test_values_are_read_as_the_table_wrote_them(tmp_path):
    rows = table().drop(columns="biopsy").assign(ldl=lambda rows: rows.ldl + 1e10)
    rows["seen"] = pd.Timestamp("2024-01-01") + pd.to_timedelta((rows.troponin * 3).round(), "D")
    rows.loc[::15, "troponin"] = -999
    rows[:600].to_csv(tmp_path / "clinic.csv", index=False)
    data = {"path": str(tmp_path / "clinic.csv"), "target": "diagnosis", "empty_values": ["0"]}
    data["known"] = list(rows.columns.drop(["diagnosis", "ecg"]))
    method = {"name": "fixed", "params": {"model": "linear"}}
    sweep({"datasets": [data], "methods": [method], "budgets": "all", "seeds": 1}, tmp_path / "out")
    for name in ("policy.onnx", "policy.safetensors"):
        assert call("export", tmp_path / "out", "--to", tmp_path / name, "--classifier", "own").status == 0
    later, runner = rows[600:].copy(), Runner(tmp_path / "policy.onnx")
    later.loc[::7, "pulse"], later.loc[::9, "hdl"] = 9999, 0
    expected = afaray.load_policy(tmp_path / "policy.safetensors").predict(later).probability_ill
    values = runner.numbers(later.assign(seen=(later.seen - pd.Timestamp("1899-12-30")).dt.days))
    bought = later[["ecg"]].notna().to_numpy()
    assert runner.about["dates"] == ["seen"]
    assert np.allclose(runner.ask(values, bought, ~bought)[1][:, 0], expected, atol=1e-4)
    odd, empty = values.copy(), values.copy()
    for name, value in {"sex": 2, "ecg": 0.5, "troponin": np.inf}.items():
        odd[:, runner.columns.index(name)], empty[:, runner.columns.index(name)] = value, np.nan
    assert np.array_equal(runner.ask(odd, bought, ~bought)[1], runner.ask(empty, bought, ~bought)[1])


class Mine(afaray.Method):
    def needs(self):
        return ()

    def policy(self, context):
        return RandomPolicy()


def sample(method):
    return lambda: afaray.load_policy(SAMPLES / f"{method}.safetensors")


@pytest.mark.parametrize(
    ("policy", "reason"),
    [
        *((sample(method), "searches anew at every decision") for method in ("aaco", "eddi", "lookahead")),
        (sample("random"), "draws random numbers"),
        (sample("jafa"), "depend on the values"),
        (sample("random_forest"), "its classifier computes outside torch.* --classifier judge"),
        (lambda: fitted(Mine, judge="linear"), "plug-in .*Mine"),
        (lambda: fitted("fixed", classifier="judge", judge=LogisticRegression()), "its judge"),
    ],
)
def test_what_cannot_be_translated_says_why_and_writes_nothing(policy, reason, tmp_path):
    with pytest.raises(InputError, match=f"cannot be written as ONNX: .*{reason}.*safetensors"):
        exported(policy(), tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_command_refuses_results_that_are_known_at_random(tmp_path):
    data = {"data": table(), "target": "diagnosis", "known_at_random": 1}
    sweep({"datasets": [data], "methods": ["fixed"], "budgets": 2, "seeds": 1}, tmp_path / "out")
    done = call("export", tmp_path / "out", "--to", tmp_path / "policy.onnx")
    assert done.status and "known_at_random" in done.err and not (tmp_path / "policy.onnx").exists()


def test_a_file_that_acts_otherwise_is_refused(tmp_path, monkeypatch):
    monkeypatch.setitem(rewrites.REWRITES, "addcmul", lambda base, one, other: base + 1.02 * one * other)
    with pytest.raises(InputError, match=r"acted otherwise than the policy on \d+ of 20 cases"):
        exported(sample("dime")(), tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("rules", [{}, ROUNDS])
def test_the_manuals_loop_runs_without_afaray_and_torch(rules, tmp_path):
    loop, in_rounds = blocks("onnx.md", "python")
    assert len(loop.splitlines()) <= 20
    barred = "import sys; sys.modules.update(afaray=None, torch=None)\n"
    code = barred + (loop.partition("while")[0] + in_rounds if rules else loop)
    policy = fitted("cascade", alpha=0.0005, **rules)
    exported(policy, tmp_path)
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    case = pd.DataFrame([eval(re.search(r"patient = (.*)", loop)[1])])
    *orders, last = (line.split() for line in done.stdout.splitlines())
    steps = policy.play(case)[1:]
    assert [order[1] for order in orders] == list(steps.action) and orders
    assert not rules or [int(order[-1]) for order in orders] == list(steps["round"])
    assert last[0] == policy.predict(case).prediction.item()
