"""The verdicts of docs/results.md: the rule, the statistics on made-up scores, and the page against its data."""

import runpy
import sys

import numpy as np
import pandas as pd
import pytest

import afaray
from afaray import report
from afaray.results.files import TableFolder, from_rows
from afaray.results.manifest import RESOLVED_SPEC, write_manifest
from afaray.results.statistics import Estimate
from analysis.claims import f_act, questions, thesis
from analysis.claims.excerpt import write_excerpt
from analysis.claims.refresh import EXCERPT, PAGE
from analysis.claims.scores import CONTEXT_FILE, Scores, context_shares
from analysis.claims.tables import filled, tables
from analysis.claims.verdicts import ALIKE, FAILS, HOLDS, POSITIVE, TOO_CLOSE, UNTESTED, Claim
from tests.report.folders import Made


@pytest.mark.parametrize(
    ("region", "low", "high", "verdict"),
    [
        (POSITIVE, 0.1, 9, HOLDS),
        (POSITIVE, -0.1, 9, TOO_CLOSE),
        (POSITIVE, -9, -0.1, FAILS),
        (POSITIVE, 1e-14, 1e-14, FAILS),
        (POSITIVE, np.nan, np.nan, UNTESTED),
        (ALIKE, -1, 1.9, HOLDS),
        (ALIKE, -9, 9, TOO_CLOSE),
        (ALIKE, -9, -2.1, FAILS),
    ],
)
def test_the_rule(region, low, high, verdict):
    assert region.verdict(Estimate((low + high) / 2, low, high, 3)) == verdict


def test_a_claim_about_every_case_is_decided_by_the_worst_and_one_about_some_by_the_best():
    rows = pd.MultiIndex.from_product([["a"], range(3)], names=["dataset", "seed"])
    cases = pd.DataFrame({"sure": [5, 6, 5], "noisy": [-30, 0, 20], "against": [-1, -1.1, -1]}, rows)
    assert Claim("", "", cases, POSITIVE, "").decide()[:2] == (FAILS, "against")
    assert Claim("", "", cases[["sure", "noisy"]], POSITIVE, "").decide()[:2] == (TOO_CLOSE, "noisy")
    assert Claim("", "", cases, POSITIVE, "", one_is_enough=True).decide()[:2] == (HOLDS, "sure")


def with_scores(folder, score, context=lambda cell: 0):
    """The committed cells' coordinates, with other scores. A seed moves all methods by more than they differ."""
    real, table_folder = afaray.load(EXCERPT), TableFolder(folder)
    cells = real.cells.drop_duplicates(
        ["dataset", "method", "budget", "alpha", "missing_rate", "mechanism", "missing_unit"]
    )
    cells = cells.drop(columns="seed").merge(pd.DataFrame({"seed": range(3)}), how="cross")
    cells["cell_id"] = cells.index.map("cell {}".format)
    noise = np.random.default_rng(0).normal(0, 0.0005, len(cells))
    values = [score(cell) for cell in cells.itertuples()] * (1 + 0.1 * (cells.seed - 1)) + noise
    columns = "accuracy", "f1_macro", "f1_weighted", "own_f1_weighted", "val_own_f1_weighted"
    cells = cells.assign(**dict.fromkeys(columns, values))
    table_folder.write("cells", 1, from_rows("cells", cells.replace({np.nan: None}).to_dict("records")))
    table_folder.write("datasets", 1, TableFolder(EXCERPT).read("datasets", 1))
    shares = [context(cell) for cell in cells.itertuples()]
    cells[["cell_id"]].assign(context_first=shares, context_ever=shares).to_csv(folder / CONTEXT_FILE, index=False)
    write_manifest(folder, {})
    return Scores(afaray.load(folder))


def as_the_thesis_says(cell):
    on_nm, myopic = "cube_nm" in cell.dataset, cell.method in ("eddi", "gdfs", "dime", "dime_ipw")
    score = 0.3 if cell.method == "random" else 0.6
    score += 0.1 * ((cell.dataset, cell.method) in [("cube_nm", "ol"), ("cube_nm_noiseless", "aaco")])
    score -= 0.1 * (cell.method == "eddi" and cell.budget in (2, 3))
    score -= 0.05 * np.log(cell.alpha) if cell.alpha > 0 else 0
    harm = cell.missing_rate * (0.2 if cell.mechanism == "mar" else 0.5) * (on_nm and not myopic)
    return score * (1 - harm)


def against_the_thesis(cell):
    on_nm, myopic = "cube_nm" in cell.dataset, cell.method in ("eddi", "gdfs", "dime", "dime_ipw")
    if cell.missing_rate:
        harm = 0.5 * myopic + 0.1 * (cell.mechanism == "mar") - 0.2 * (cell.method == "aaco_dr" and on_nm)
        return against_the_thesis(cell._replace(missing_rate=0)) * (1 - harm * cell.missing_rate)
    if on_nm and cell.method in ("jafa", "random"):
        return 1.2
    return 0.6 if cell.alpha > 0 or cell.budget in (2, 3) or not myopic else 0.4


def verdicts(*claims):
    return {claim.text: claim.decide()[0] for each in claims for claim in each}


@pytest.mark.parametrize(
    ("score", "buyer", "verdict"), [(as_the_thesis_says, ("ol",), HOLDS), (against_the_thesis, ("jafa", "dime"), FAILS)]
)
def test_the_thesiss_claims_on_made_up_scores(tmp_path, score, buyer, verdict):
    scores = with_scores(tmp_path, score, lambda cell: (cell.method in buyer) * (0.3 if verdict == HOLDS else 1))
    found = verdicts(thesis.standard_setting(scores), thesis.context(scores), thesis.missing_data(scores))
    # The costs are still the real ones.
    del found["Some methods' spend varies far more than others'"]
    assert found == dict.fromkeys(found, verdict)


@pytest.mark.parametrize(("sign", "verdict"), [(1, HOLDS), (-1, FAILS)])
def test_f_acts_claims_on_made_up_scores(tmp_path, sign, verdict):
    def score(cell):
        lead = 0.05 * (cell.method == "fact") * (-1 if cell.missing_rate else 1)
        ice = {"xgboost_ice": 0.1, "random_forest_ice": 0.02, "lasso_ice": -0.02, "mlp_ice": -0.02}.get(cell.method, 0)
        return 0.6 + sign * (lead + ice * (cell.budget > 50))

    scores = with_scores(tmp_path, score)
    found = verdicts(f_act.claims(scores), questions.static_against_adaptive(scores))
    assert found == dict.fromkeys(found, verdict)


def test_the_collapse_is_measured_from_each_methods_own_score(tmp_path):
    def score(cell):
        kept = 1 if not cell.missing_rate else 0.5 if cell.missing_unit == "column" else 0.9
        return (0.4 if cell.method == "aaco_single" else 0.8) * kept

    row = questions.collapse_left(with_scores(tmp_path, score)).splitlines()[-1].split(" | ")
    assert [round(float(entry.split()[0])) for entry in row[1:]] == [-50, -10, 40, 52]


def test_an_excerpt_keeps_the_cells_and_the_context_and_says_what_it_lacks(tmp_path):
    # Even rows of method m buy the actions m, m + 1, ... and odd rows skip the first.
    actions = ["a", "b", "context", *"defgh"]
    made = Made(("random", "dime", "fact"), ("cube_nm",), (2, 4, 8), n_test=4, seeds=1, facts={"actions": actions})
    whole = afaray.load(made.write(tmp_path / "whole"))
    (whole.folder / RESOLVED_SPEC).write_text(f"# Relative paths start from {tmp_path}.\nseeds: 1\n")
    write_excerpt(whole, tmp_path / "excerpt")
    study = report.Study(afaray.load(tmp_path / "excerpt"))
    pd.testing.assert_frame_equal(study.results.cells, whole.cells)
    shares = whole.cells.join(context_shares(study.results), on="cell_id").query("budget == 2").set_index("method")
    assert shares.context_first.to_dict() == {"random": 0, "dime": 0.5, "fact": 0.5}
    assert shares.context_ever.to_dict() == {"random": 0.5, "dime": 1, "fact": 0.5}
    assert study.results.spec_text == "seeds: 1\n"
    assert report.trajectories(study).data.equals(report.trajectories(report.Study(whole)).data)
    with pytest.raises(report.Unsupported, match="needs `steps`"):
        report.action_heatmap(study)
    with pytest.raises(report.Unsupported, match="needs `curves`"):
        report.trajectories(study.but(budget=2))


def test_the_page_holds_the_tables_that_its_data_gives(monkeypatch, capsys):
    page, found = PAGE.read_text("utf-8"), tables(afaray.load(EXCERPT))
    assert filled(page, found) == page and all(table in page for table in found.values())
    monkeypatch.setattr(sys, "argv", ["claims", "no-such-folder"])
    with pytest.raises(SystemExit, match="2"):
        runpy.run_module("analysis.claims", run_name="__main__")
    assert "is not a results folder" in capsys.readouterr().err
