"""What the terminal and the page warn of, and the files that a report must leave alone."""

import json

import pytest
from typer.testing import CliRunner

import afaray
from afaray import InputError, report
from afaray.cli import app
from afaray.report import contents, findings
from afaray.results.inputs import fingerprint
from afaray.results.manifest import MANIFEST
from tests.report.folders import Made


@pytest.fixture(autouse=True)
def without_figures(monkeypatch):
    every = contents.contents
    monkeypatch.setattr(contents, "contents", lambda *both: [item for item in every(*both) if item.name == "scores"])


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def run(monkeypatch, folder):
    """What `afaray run` prints when its sweep has given these results."""
    monkeypatch.setattr("afaray.sweep.run.run_sweep", lambda *_: (afaray.load(folder), 0))
    return command("run")


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_caution_about_the_data_reaches_the_findings_and_the_terminal_as_text(tmp_path, monkeypatch):
    Made(facts={"cautions": ["biopsy\x1b[2J separates the classes."]}).write(tmp_path)
    for shown in (command("report", tmp_path), run(monkeypatch, tmp_path)):
        assert r"Warning: clinic: biopsy\x1b[2J separates the classes." in shown
    assert "separates the classes" in (tmp_path / "report/index.html").read_text()


def test_run_flags_missed_targets_and_counts_the_episodes_that_the_horizon_ended(tmp_path, monkeypatch):
    def change(cell):
        if cell["alpha"] and cell["method"] == "dime":
            cell.update(target_cost=4, target_met=cell["seed"] > 0, mean_cost=7.0)
        elif cell["alpha"]:
            cell.update(n_capped=cell["seed"] * 5)

    shown = run(monkeypatch, Made(alphas=(0.1,), change=change).write(tmp_path))
    assert "dime at target 4 on clinic spent 7 in 1 of 3 seeds" in shown
    assert "The horizon ended 15 test episodes before their policy stopped: 15 of 120 for random at alpha 0.1" in shown


def test_the_terminal_and_the_page_give_the_same_intervals_and_name_the_positive_class(tmp_path, monkeypatch):
    def change(cell):
        cell.update(dict.fromkeys(("sensitivity", "val_sensitivity"), min(1, 0.1 * cell["budget"] + cell["seed"] / 2)))

    study = Made(facts={"metric": "sensitivity"}, change=change).study(tmp_path)
    shown, table = run(monkeypatch, tmp_path), report.score_table(study)
    assert all(row[3] in shown and row[3].endswith("1.000]") for row in table.rows)
    named = [shown, table.caption, str(report.recommendations(study).rows), str(report.new_cases(study).rows)]
    named += [str(findings.on_dataset(study, "clinic").details), study.axis("clinic")]
    assert all("sensitivity (positive: ill)" in text.lower() for text in named)


def test_the_cells_of_an_edited_plug_in_are_called_stale(tmp_path):
    folder, plug_in = Made().write(tmp_path / "results"), tmp_path / "mine.py"
    plug_in.write_text("first = 1")
    inputs = {"spec_folders": [".."], "inputs": [fingerprint(plug_in, tmp_path, "method", "dime")]}
    (folder / MANIFEST).write_text(json.dumps(json.loads((folder / MANIFEST).read_text()) | inputs))
    assert command("status", folder) == "18 cells: 18 done, 0 failed, 0 remaining\n"
    plug_in.write_text("first = 22")
    status, terminal = command("status", folder), command("report", folder)
    assert status.startswith("18 cells: 9 done, 9 stale, 0 failed")
    for text in (status, terminal, (folder / "report/index.html").read_text()):
        assert "mine.py has changed since the sweep ran, so 9 cells are stale: those of dime on clinic." in text
    assert "Stale: 9 cells." in (folder / "report/tables/scores.tex").read_text()


@pytest.mark.parametrize("name", ["status", "report"])
def test_every_damaged_file_is_named(tmp_path, name):
    Made(seeds=9, n_test=1).write(tmp_path)
    files = [tmp_path / table / f"0000000{batch}.parquet" for table in ("curves", "cells") for batch in (1, 2)]
    files[0].write_bytes(b"PAR1")
    files[1].unlink()
    shown = command(name, tmp_path)
    assert [str(file) in shown for file in files] == [True, True, False, False]
    for file in files[2:]:
        file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(InputError) as refusal:
        command(name, tmp_path)
    assert all(f"{file} is missing or damaged" in str(refusal.value) for file in files)


def test_the_export_command_has_the_classifier_and_the_flag_that_its_policy_needs(tmp_path):
    def change(cell):
        if cell["method"] == "aaco" and cell["budget"] == 2:
            cell["val_own_accuracy"] = 1.0

    study = Made(("random", "aaco"), change=change).study(tmp_path)
    plain, asked = (findings.on_dataset(each, "clinic") for each in (study, study.but(with_training_rows=True)))
    assert plain.export.endswith("--classifier judge")
    assert any(text.startswith("The choice would be aaco at budget 2, but") for text in plain.details)
    assert asked.headline == "On clinic, use aaco at budget 2 with its own classifier."
    assert asked.export.endswith("--classifier own --with-training-rows")


@pytest.mark.parametrize("name", ["index.html", "tables/scores.csv"])
@pytest.mark.parametrize("after_a_report", [False, True])
def test_a_users_own_file_is_replaced_only_by_force(tmp_path, name, after_a_report):
    arguments, out = ("report", Made(n_test=2).write(tmp_path / "results"), "--out"), tmp_path / "site"
    if after_a_report:
        command(*arguments, out)
    (out / name).parent.mkdir(parents=True, exist_ok=True)
    (out / name).write_text("mine")
    before = files_in(out)
    with pytest.raises(InputError, match=f"holds {name}, which afaray did not write.*--force"):
        command(*arguments, out, "--metric", "log_loss")
    assert files_in(out) == before
    command(*arguments, out, "--force")
    assert "dime" in (out / name).read_text()


def test_a_report_of_the_first_release_is_replaced(tmp_path):
    tables = Made(n_test=2).write(tmp_path) / "report" / "tables"
    tables.mkdir(parents=True)
    for name in ("scores", "gone", "mine"):
        (tables / f"{name}.csv").write_text("old")
    links = '<a class="file" href="tables/scores.csv">csv</a> <a class="file" href="tables/gone.csv">csv</a>'
    (tables.parent / "index.html").write_text(f"{links}<p>This page is by afaray 0.1.0.</p>")
    command("report", tmp_path)
    assert "dime" in (tables / "scores.csv").read_text() and (tables / "mine.csv").read_text() == "old"
    assert not (tables / "gone.csv").exists()
