"""The keys of a table's entry, and tables that come from Python."""

import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML

from afaray.errors import InputError
from afaray.sweep.plan.grid import make_plan
from tests.data.clinic import clinic, from_frame, planned, written
from tests.sweeps import computed

FRAME = clinic()
SIDES = np.repeat(["Train", "val", "TEST"], [70, 20, 30])


def positions(dataset, seed=0):
    split = dataset.split(seed)
    return [sorted(rows.positions.tolist()) for rows in (split.train, split.validation, split.test)]


def test_names_are_found_in_any_letter_case():
    keys = {"known": "age", "drop": "ward", "groups": {"lipids": ["ldl", "hdl"]}, "default_cost": 1}
    shouted = FRAME.rename(columns=str.upper)
    problem = from_frame(shouted, costs={"Lipids": "$12.50", "sex": 2}, positive="SEPSIS", **keys).problem
    assert problem.actions == ("SEX", "SMOKER", "lipids", "PLATELETS")
    assert problem.prices.full.tolist() == [2, 1, 12.5, 1] and problem.classes[problem.positive] == "sepsis"


def test_discounts_reach_the_problem():
    prices = from_frame(FRAME, default_cost=5, discounts={"blood": {"LDL": 2, "hdl": 3}}).problem.prices
    assert prices.discounted.tolist() == [5, 5, 5, 2, 3, 5, 5]
    assert prices.discount_groups.nonzero()[:, 1].tolist() == [3, 4]


def test_a_units_rows_stay_on_one_side_however_its_id_is_written():
    patients = np.arange(120) // 4
    dataset = from_frame(FRAME.assign(patient=patients), split_by="patient")
    sides = [set(patients[rows]) for rows in positions(dataset)]
    assert sum(map(len, sides)) == 30 and min(map(len, sides)) >= 4
    assert "patient" not in dataset.problem.columns and dataset.facts()["units"] == patients.tolist()
    renamed = FRAME.assign(patient=[f"P{99 - number}" for number in patients])
    assert from_frame(renamed, split_by="patient").identity() == dataset.identity()
    forms = ["{}", "{:04}", "{}.0", "{},00"] * 30
    mixed = FRAME.assign(patient=[form.format(number) for form, number in zip(forms, patients, strict=True)])
    assert from_frame(mixed, split_by="patient").identity() == dataset.identity()


def test_a_column_fixes_the_split():
    fixed = from_frame(FRAME.assign(fold=SIDES), split_column="fold")
    assert positions(fixed, 0) == positions(fixed, 1) == [list(range(70)), list(range(70, 90)), list(range(90, 120))]
    two_sides = from_frame(FRAME.assign(fold=np.where(SIDES == "val", "train", SIDES)), split_column="fold")
    first, second = positions(two_sides, 0), positions(two_sides, 1)
    assert first[2] == second[2] == list(range(90, 120)) and first[1] != second[1] and len(first[1]) in (22, 23)


def test_rows_without_a_label_are_dropped_and_the_others_keep_their_positions():
    frame = FRAME.assign(diagnosis=FRAME.diagnosis.mask(FRAME.index.isin([1, 5])), patient=np.arange(120) // 2)
    dataset = from_frame(frame, split_by="patient", report_by="sex")
    assert sorted(np.concatenate(positions(dataset))) == [row for row in range(120) if row not in (1, 5)]
    assert "rows without a label are dropped: 2 of 120, the first at row 1" in dataset.warnings()[0]
    assert dataset.facts()["units"][:7] == [0, -1, 1, 1, 2, -1, 3]
    (sex,) = dataset.facts()["subgroups"]
    assert [sex["levels"][code] for code in sex["codes"][6:]] == frame.sex[6:].tolist()


def test_subgroups_may_be_dropped_columns_or_numbers_and_change_no_result():
    dataset = from_frame(FRAME, drop="ward", report_by=["Ward", "ldl"])
    assert dataset.identity() == from_frame(FRAME.drop(columns="ward")).identity()
    ward, ldl = dataset.facts()["subgroups"]
    assert [ward["levels"][code] for code in ward["codes"]] == FRAME.ward.tolist()
    bands = FRAME.ldl.groupby(np.array(ldl["codes"])).agg(["min", "max", "count"])[:4]
    assert ldl["levels"] == [*(f"{low:g} to {high:g}" for low, high, _ in bands.to_numpy()), "(empty)"]
    assert np.ptp(bands["count"]) <= 2


def test_subgroups_of_large_numbers_are_named_as_the_table_has_them():
    (stamp,) = from_frame(FRAME.assign(stamp=1e8 + FRAME.hdl), report_by="stamp").facts()["subgroups"]
    assert stamp["levels"][0].startswith("10000000")


def test_a_built_in_table_has_subgroups_and_a_generator_none():
    (radius,) = planned(name="breast_cancer", report_by="Mean_Radius").dataset.facts()["subgroups"]
    assert len(radius["levels"]) == 4 and len(radius["codes"]) == 569
    with pytest.raises(InputError, match="report_by: only a table has subgroups"):
        planned(name="cube", report_by="x0")


@pytest.mark.parametrize(
    ("columns", "keys", "message"),
    [
        ({}, {"drop": ["agee"]}, r"drop\[0\]: .*Did you mean 'age'"),
        ({}, {"known": "diagnosis"}, "'diagnosis' is the target"),
        ({}, {"costs": {"lld": 1}}, "costs.lld: unknown column or group 'lld'"),
        ({}, {"costs": {"ldl": 0}}, "costs.ldl: a price must be greater than 0"),
        ({}, {"costs": {"ldl": "1,250"}}, "may mean 1.25 or 1250"),
        ({}, {"costs": {"ldl": 1, "LDL": 2}}, "'ldl' has two prices"),
        ({}, {"costs": {"ldl": 1}}, "'age' has no price"),
        ({}, {"costs": ["ldl"]}, "costs: expected a mapping"),
        ({}, {"groups": {"a": ["ldl", "hdl"], "b": ["HDL"]}}, "'hdl' is in both group 'a' and group 'b'"),
        ({}, {"report_by": "site"}, "report_by: .*unknown column 'site'"),
        ({"x": np.where(np.arange(120) == 7, np.inf, 1)}, {}, "row 7 .*column 'x': 'inf' is infinite"),
        ({"x": [[1]] * 120}, {}, "column 'x': cells of type list.* cannot be read"),
        ({"id": [None] + [1] * 119}, {"split_by": "id"}, "row 0 .*column 'id': the empty cell names no unit"),
        ({"id": np.arange(120) % 2}, {"split_by": "id"}, "'sepsis' is a class of 2 units, too rare"),
        ({"fold": np.arange(120) % 2}, {"split_column": "fold"}, "'0' names no side"),
        ({"fold": "train"}, {"split_column": "fold"}, "no row says 'test'"),
        ({"fold": np.where(FRAME.diagnosis == "well", "train", "test")}, {"split_column": "fold"}, "0 training rows"),
        ({"fold": SIDES, "id": np.arange(120) // 4}, {"split_column": "fold", "split_by": "id"}, "row 70 .*same"),
        ({}, {"target": np.zeros(3)}, "one for each of the 120 rows"),
        ({}, {"data": np.zeros(3)}, "is not a table"),
        ({}, {"data": None, "path": FRAME}, "rows go under 'data'"),
    ],
)
def test_a_bad_key_is_refused_with_its_place(columns, keys, message):
    with pytest.raises(InputError, match=message):
        from_frame(FRAME.assign(**columns), **keys)


def test_arrays_give_the_frames_rows():
    numbers = FRAME[["age", "ldl", "hdl"]]
    named = planned(
        data=numbers, target=FRAME.diagnosis, costs=pd.Series(2.0, numbers.columns), known=numbers.columns[:1]
    )
    bare = planned(data=numbers.to_numpy(), target=FRAME.diagnosis.to_numpy())
    assert bare.label == "data" and bare.dataset.problem.columns == ("x0", "x1", "x2")
    assert named.dataset.problem.prices.full.tolist() == [2, 2]
    assert bare.dataset.recipe.source.identity() == named.dataset.recipe.source.identity()


def test_the_types_of_pandas_are_read():
    typed = FRAME.convert_dtypes().astype({"ward": "category", "hdl": object})
    assert from_frame(typed).identity() == from_frame(FRAME).identity()
    problem = from_frame(FRAME.assign(grade=pd.Categorical([10, 2] * 60), mixed=[1, "2"] * 60)).problem
    assert problem.categories[-2:] == (("2", "10"), None)


def test_a_results_folder_can_plan_a_frame_again(tmp_path):
    entry = {"data": FRAME, "target": "diagnosis", "vary": {"empty": ["block", "impute"]}}
    plan = make_plan({"datasets": [entry], "methods": ["random"]})
    for data in plan.datasets:
        data.keep_frame(tmp_path)
    YAML().dump(plan.resolved_spec(), tmp_path / "spec.yaml")
    again = make_plan(tmp_path / "spec.yaml")
    assert [cell.definition for cell in again.cells] == [cell.definition for cell in plan.cells]


def test_a_budget_below_every_price_is_refused_with_its_line(tmp_path):
    FRAME.to_csv(tmp_path / "a.csv")
    spec = "datasets: [{path: a.csv, target: diagnosis, default_cost: 4}]\nmethods: random\nbudgets: 3"
    with pytest.raises(InputError, match=r"line 3.*buys nothing on a, whose lowest price is 4"):
        make_plan(written(tmp_path / "spec.yaml", spec.encode("utf-16")))


def test_a_spec_copied_from_a_page_is_read(tmp_path):
    pasted = "datasets:\xa0[CUBE]\r\nmethods: [DIME]\r\nbudgets: [All]\r\nseeds: 1\r\n"
    (cell,) = make_plan(written(tmp_path / "spec.yaml", pasted.encode("cp1252"))).cells
    assert [cell.coordinates[key] for key in ("dataset", "method", "budget")] == ["cube", "dime", 20]
    with pytest.raises(InputError, match="line 5, shards: '2' is in quotes"):
        make_plan(written(tmp_path / "spec.yaml", pasted.replace("1\r\n", "1\r\nshards: '2'\r\n")))
    with pytest.raises(InputError, match="line 1: not valid YAML: found character '`'"):
        make_plan(written(tmp_path / "spec.yaml", f"```yaml\n{pasted}```"))


def scores(entry, **spec):
    plan = make_plan({"datasets": [entry], "methods": ["random"], "seeds": 1, "references": False} | spec)
    return [computed(plan.datasets[0].dataset, cell) for cell in plan.cells]


@pytest.mark.usefixtures("short_classifier_training")
def test_a_category_that_only_test_rows_have_is_played():
    frame = FRAME.assign(fold=SIDES, ward=np.where(SIDES == "TEST", "Ost", FRAME.ward))
    ((row, steps),) = scores({"data": frame, "target": "diagnosis", "split_column": "fold"}, budgets="all")
    assert np.isfinite(row["log_loss"]) and (steps.action == "ward").sum() == 30


def test_with_few_positives_and_error_costs_buying_beats_buying_nothing():
    random = np.random.default_rng(0)
    ill = np.arange(4000) % 33 == 0
    entry = {"data": random.normal(size=(4000, 2)) + 1.2 * ill[:, None], "target": ill, "positive": True}
    assert planned(**entry).dataset.problem.metric == "f1_macro"
    assert "Set 'error_costs'" in planned(**entry).dataset.warnings()[0]
    ((row, steps),) = scores(entry | {"error_costs": {"false_negative": 20, "false_positive": 1}}, budgets="all")
    assert set(steps.prediction[steps.step == 0]) == {"False"}
    assert row["error_cost"] < 0.7 * 20 * ill.mean() and row["sensitivity"] > 0.5
