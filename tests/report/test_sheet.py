"""The page for whoever signs, and `evaluate`, against what the exported policy does with its test rows."""

import math
import re
import shlex
import shutil
import subprocess
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.metrics import brier_score_loss, recall_score

import afaray
from afaray import report
from afaray.report import contents
from afaray.report.sheet import sheet
from tests.deploy.clinic import call, clinic, sweep
from tests.quick import short_training
from tests.report.test_page import Page

ODD = "<b>ecg & co"
PRICES = {"ldl": 12.5, "troponin": 20, ODD: 5, "pulse": 1}
TABLE = clinic().rename(columns={"ecg": ODD})[["age", "sex", *PRICES, "diagnosis"]]
CASES = {
    "chart": ("tree", {"require": {"sensitivity": 0.9}}),
    "rounds": ("cascade", {"stop_when": {"below": 0.05, "above": 0.9}, "max_rounds": 2}),
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clinic")
    TABLE.to_csv(folder / "table.csv", index=False)
    pd.Series(PRICES).map("€{:.2f}".format).rename_axis("test").rename("price").to_csv(folder / "prices.csv")
    keys = {"path": str(folder / "table.csv"), "costs": str(folder / "prices.csv"), "target": "diagnosis"}
    keys |= {"known": ["age", "sex"], "positive": "ill"}
    datasets = [keys | rules | {"label": label} for label, (_, rules) in CASES.items()]
    methods = ["tree", "cascade", {"name": "fixed", "params": {"tests": ["troponin", "ldl"]}}]
    parts = [{"datasets": label, "methods": [method, "fixed"]} for label, (method, _) in CASES.items()]
    with short_training():
        spec = {"datasets": datasets, "methods": methods, "parts": parts, "alphas": 0.002, "seeds": 1}
        return sweep(spec, folder / "out")


@pytest.fixture(scope="module")
def signed(results, tmp_path_factory):
    """For each case its page, and what the policy that the page's own command saves does with its test rows."""
    found = {}
    for label, (method, _) in CASES.items():
        folder, study = tmp_path_factory.mktemp(label), report.Study(results, datasets=[label], methods=[method])
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(contents, "contents", lambda *studies: [])
            path = report.write_report(study, folder / "report")
        source = re.search("<article.*</article>", path.read_text(), re.DOTALL)[0]
        options = shlex.split(re.search("afaray export DIR (.*) --to", Page(source).text)[1])
        files = folder / "policy", folder / "rows.csv"
        done = call("export", results.folder, *options, "--to", files[0], "--test-rows", files[1])
        assert done.status == 0, done.err
        policy, rows = afaray.load_policy(files[0]), pd.read_csv(files[1], index_col=0)
        steps, ends = policy.play(rows), policy.predict(rows)
        found[label] = SimpleNamespace(study=study, path=path, page=Page(source), files=files, policy=policy)
        vars(found[label]).update(rows=rows, bought=steps[steps.step > 0], said=ends.prediction, out=done.out)
    return found


@pytest.mark.parametrize("label", CASES)
def test_the_page_counts_what_the_exported_policy_does(signed, label):
    case = signed[label]
    ill, said, per_row = case.rows.diagnosis == "ill", case.said, 1000 / len(case.rows)
    found, spend = report.per_thousand(case.study).data.iloc[0], per_row * case.bought.action.map(PRICES).sum()
    missed, false_alarms = (ill & (said == "well")).sum(), (~ill & (said == "ill")).sum()
    assert (found.tests, found.spend) == pytest.approx((per_row * len(case.bought), spend))
    assert (found.missed, found.false_alarms) == pytest.approx((per_row * missed, per_row * false_alarms))
    assert found.positive_predictive_value == pytest.approx(ill[said == "ill"].mean())
    assert found.negative_predictive_value == pytest.approx(1 - ill[said == "well"].mean())
    assert f"missed {missed} of {ill.sum()}" in case.page.text
    assert f"tests for €{spend:,.0f}" in case.page.text and f"tests for €{spend:,.0f}" in case.out
    orders = report.saved_orders(case.study).data.set_index("test").per_thousand
    assert orders.to_dict() == pytest.approx((per_row * case.bought.action.value_counts()).to_dict())


def test_a_tree_is_drawn_beside_todays_practice_and_the_floor_gets_its_bound(signed):
    case = signed["chart"]
    ill = case.rows.diagnosis == "ill"
    low = binomtest((case.said[ill] == "ill").sum(), ill.sum(), alternative="greater").proportion_ci(0.9).low
    bound = f"at least {math.floor(1000 * low) / 10:g} %"
    assert "svg" in case.page.tags and bound in case.page.text and bound in call("evaluate", *case.files).out
    own, today = report.per_thousand(case.study).data.itertuples()
    assert (today.policy, today.tests) == ("Today's practice", 2000)
    assert today.saving == pytest.approx(1000 * (PRICES["troponin"] + PRICES["ldl"]) - own.spend)


def test_rounds_and_referrals_are_told_and_names_stay_text(signed):
    case = signed["rounds"]
    assert f"referred {(case.said == 'refer').sum()}." in case.page.text and "at most 2 rounds" in case.page.text
    steps = sheet(case.study, "rounds").steps
    told = {test: int(re.match(r"Round (\d)", step.when)[1]) for step in steps for test, _ in step.tests}
    assert told == case.bought.groupby("action")["round"].min().to_dict() and ODD in told and ODD in case.page.text


@pytest.mark.parametrize("label", CASES)
def test_the_report_and_evaluate_give_the_same_checks(signed, label):
    case = signed[label]
    table = case.policy.evaluate(case.rows, by="sex")
    for sex, own in case.rows.groupby("sex"):
        found = table.loc["sex", sex].value
        kept = recall_score(own.diagnosis == "ill", case.said[own.index] != "well")
        troponin = case.bought[case.bought.action == "troponin"].row.isin(own.index).sum() / len(own)
        assert (found["sensitivity"], found["ordered troponin"]) == pytest.approx((kept, troponin))
    reported = report.subgroup_differences(case.study).data.set_index(table.index.names)
    assert reported.difference.to_dict() == pytest.approx(table.difference.to_dict())
    brier = brier_score_loss(case.rows.diagnosis == "ill", case.policy.predict(case.rows).probability_ill)
    assert case.policy.evaluate(case.rows).value["brier"] == pytest.approx(brier)
    assert report.reliability(case.study).data.brier[0] == pytest.approx(brier, rel=1e-4)


def test_evaluate_compares_by_any_column_and_refuses_one_that_is_not_there(signed, tmp_path):
    case, later = signed["chart"], clinic(600, seed=1).rename(columns={"ecg": ODD})
    later["ward"] = np.where(later.index % 2, "[red]east", "west")
    later.loc[later.ward == "west", "troponin"] = np.nan
    later.to_csv(tmp_path / "later.csv", index=False)
    done = call("evaluate", case.files[0], tmp_path / "later.csv", "--by", "ward", "--by", "sex")
    assert done.status == 0 and "By sex" in done.out and "The calibration slope is" in done.out
    assert re.search(r"troponin is ordered for \d+ of 300 where ward is \[red\]east, against 0 of 300", done.out)
    refused = call("evaluate", case.files[0], tmp_path / "later.csv", "--by", "wart")
    assert refused.status == 2 and "'ward'" in refused.err and "--by" in refused.err


@pytest.mark.slow
@pytest.mark.skipif(not (shutil.which("chromium") and shutil.which("pdftotext")), reason="needs chromium and poppler")
@pytest.mark.parametrize("label", CASES)
def test_it_prints_on_one_sheet(signed, label, tmp_path):
    browser = ["chromium", "--headless", "--no-sandbox", "--disable-background-networking"]
    files = [f"--user-data-dir={tmp_path}", f"--print-to-pdf={tmp_path / 'page.pdf'}", signed[label].path.as_uri()]
    subprocess.run([*browser, *files], check=True, capture_output=True, timeout=120)
    first, second, *_ = subprocess.check_output(["pdftotext", tmp_path / "page.pdf", "-"], text=True).split("\f")
    assert "Testing protocol" in first and "Signature" in first and "Findings" in second
