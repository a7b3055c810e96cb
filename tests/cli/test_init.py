"""From a table and a price list to a spec that plans."""

import numpy as np
import pytest
from typer.testing import CliRunner

from afaray.cli import app
from afaray.cli.columns import print_columns
from afaray.errors import InputError
from afaray.sweep.plan.grid import make_plan
from tests.data.clinic import clinic, from_frame, visits, written

FRAME = clinic()


@pytest.fixture
def init(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def printed(frame, *options, **layout):
        frame.to_csv("ward #7.csv", index=False, **layout)
        done = CliRunner().invoke(
            app, ["init", "ward #7.csv", "--target", "Diagnosis", *options], catch_exceptions=False
        )
        return done, make_plan(written(tmp_path / "spec.yaml", done.stdout))

    return printed


def test_the_spec_runs_as_printed_without_the_doubtful_columns(init):
    doubtful = {
        "row": np.arange(120),
        "patient_id": np.arange(120) // 2,
        "seen: when?": "2024-01-" + (FRAME.age % 28 + 1).astype(str),
        "true": 1,
        "bill": FRAME.diagnosis.str.len() + FRAME.hdl,
        "crp": ["see note", *map(str, FRAME.hdl[1:])],
        "tsh": ["<0.5", *map(str, FRAME.hdl[1:])],
    }
    done, plan = init(FRAME.assign(**doubtful))
    (data,) = plan.datasets
    problem = data.dataset.problem
    assert problem.actions == (*FRAME.columns[:-1], "bill", "tsh") and problem.classes[problem.positive] == "sepsis"
    assert data.entry.split_by == "patient_id"
    own = [cell for cell in plan.cells if not cell.is_reference]
    assert {cell.method.name for cell in own} == {"panel", "cascade", "tree", "boosted"}
    assert len(own) == (4 * 2 + 3 * 5 + 6) * 5
    words = [line.split() for line in done.stdout.splitlines()]
    assert ["#", "age", "numbers", str(FRAME.age.min()), "to", str(FRAME.age.max())] in words
    assert ["#", "smoker", "true", "or", "false", "False,", "True"] in words
    assert "drops what looks like a date: 'seen: when?'" in done.stderr
    assert "'bill' tells classes apart" in done.stderr and "line 2, column 'crp': 'see note'" in done.stderr


def test_a_unit_is_found_by_its_content_and_a_copy_of_the_label_is_dropped(init):
    frame = visits().rename(columns={"who": "code"})
    done, plan = init(frame.assign(billed=frame.diagnosis.map({"sepsis": "A41", "well": "Z00"})))
    (data,) = plan.datasets
    assert (data.entry.split_by, data.entry.drop, data.dataset.options.empty) == ("code", ["billed"], "fill")
    assert "- billed" in done.stdout and "# is the class under other names" in done.stdout


@pytest.mark.parametrize("fault", ["a row without its unit", "a class of two units"])
def test_a_unit_that_cannot_be_split_by_is_dropped_with_a_warning(init, fault):
    frame = visits()
    if "row" in fault:
        frame.loc[0, "who"] = None
    else:
        frame.loc[frame.who.isin(["P0", "P1"]), "diagnosis"] = "rare"
    done, plan = init(frame)
    assert plan.datasets[0].entry.drop == ["who"] and "scores may be too high: 'who'" in done.stderr


@pytest.mark.parametrize(("common", "rare"), [("TRUE", "FALSE"), ("1", "0"), ("ckd", "notckd")])
def test_the_positive_class_is_not_merely_the_rarer(init, common, rare):
    _, plan = init(FRAME.assign(diagnosis=FRAME.diagnosis.map({"well": common, "sepsis": rare})))
    problem = plan.datasets[0].dataset.problem
    assert problem.classes[problem.positive].lower() == common.lower()


def test_a_price_list_says_what_is_free_and_what_is_for_sale(init, tmp_path):
    written(tmp_path / "prices.csv", "Test;Price\nAge;0 €\nLDL;12,50 €\nward;3 €\n")
    done, plan = init(FRAME, "--costs", "prices.csv")
    problem = plan.datasets[0].dataset.problem
    assert problem.columns == ("age", "ldl", "ward") and problem.prices.full.tolist() == [12.5, 3]
    assert "'known'): 'sex', 'smoker', 'hdl', 'platelets'" in done.stderr


def test_an_ambiguous_file_names_the_option_that_settles_it(init):
    frame = FRAME[["hdl", "diagnosis"]]
    with pytest.raises(InputError, match=r"line 2, column 'hdl'.* the option --decimal"):
        init(frame, sep=";", float_format="%.3f")
    _, plan = init(frame, "--decimal", ".", sep=";", float_format="%.3f")
    np.testing.assert_array_equal(plan.datasets[0].dataset.recipe.source.values[:, 0], np.float32(frame.hdl))


def test_the_encoding_is_shown_and_kept(init):
    frame = FRAME.drop(columns="ward").assign(diagnosis=FRAME.diagnosis.map({"sepsis": "сепсис", "well": "жив"}))
    done, plan = init(frame, "--encoding", "cp1251", encoding="cp1251")
    assert "was read, as cp1251 text" in done.stdout and plan.datasets[0].dataset.problem.classes == ("жив", "сепсис")


def test_a_table_with_nothing_to_buy_says_why(init):
    with pytest.raises(InputError, match="no column to buy: 'site' is constant"):
        init(FRAME[["diagnosis"]].assign(site=1))


def test_a_plan_shows_each_column_and_each_actions_availability(capsys):
    frame = FRAME.assign(ldl=FRAME.hdl.mask(FRAME.index < 30))
    print_columns("clinic", from_frame(frame, drop="ward", costs={"ldl": 2.5}, default_cost=1))
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert {"ward dropped", "diagnosis the class sepsis (40), well (80)", "ldl 2.5 75 %"} <= set(lines)
    assert lines[-1].startswith("AUROC from the pattern of empty cells alone: 0.")
