import subprocess
import sys

import pytest
from typer.testing import CliRunner

from afaray.cli import app
from afaray.data.builtin import BUILT_IN
from afaray.methods.registry import built_in_methods
from afaray.problem.missingness import MECHANISMS
from afaray.sweep.running import QUICKSTART
from tests.sweeps import ROOT, command

SAMPLE = ROOT / "tests" / "samples" / "results-format-1"


def loaded_after(code):
    report = "; import sys; print('loaded', *sorted({'torch', 'ray', 'ray.rllib', 'pandas'} & set(sys.modules)))"
    done = subprocess.run([sys.executable, "-c", code + report], capture_output=True, text=True, check=True)
    return done.stdout.rpartition("loaded")[2].split()


def test_nothing_imports_more_than_it_needs():
    call = "from afaray.cli import app; app({}, standalone_mode=False)".format
    assert loaded_after("import afaray; " + call(["--help"])) == []
    assert loaded_after(call(["status", str(SAMPLE)])) == ["pandas"]
    assert loaded_after(call(["plan", str(QUICKSTART)])) == ["pandas", "torch"]


def test_list_names_every_method_setting_data_set_and_mechanism():
    names = {line.split()[0] for line in CliRunner().invoke(app, ["list"]).stdout.splitlines() if line.strip()}
    assert {*built_in_methods(), *BUILT_IN, *MECHANISMS, "neighbours", "contexts"} <= names


def test_plan_counts_cells_and_stages_and_writes_nothing(tmp_path):
    (tmp_path / "spec.yaml").write_text("datasets: [cube]\nmethods: [random, dime]\nbudgets: [3, 5]\nseeds: 3")
    shown = CliRunner().invoke(app, ["plan", str(tmp_path / "spec.yaml"), "--out", str(tmp_path / "out")]).stdout
    assert "12 cells: 0 done, 12 to do" in shown and "6 stages: 0 done, 6 to do" in shown
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("spec", sorted((ROOT / "sweeps").glob("*.yaml")), ids=lambda path: path.name)
def test_every_example_spec_plans(spec, tmp_path, request):
    if "physionet" in spec.read_text():
        request.getfixturevalue("real_data")
    assert " cells: 0 done" in CliRunner().invoke(app, ["plan", str(spec), "--out", str(tmp_path)]).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "spec.yaml"], "spec.yaml, line 2, methods[0]: unknown method 'dim'. Did you mean 'dime'?"),
        (["run", "--out", "."], "has a 'cells' but no afaray.json"),
        (["status", "."], "not a results folder"),
    ],
)
def test_bad_input_exits_2_with_a_message_and_touches_nothing(tmp_path, arguments, message):
    (tmp_path / "spec.yaml").write_text("datasets: [cube]\nmethods: [dim]")
    (tmp_path / "cells").mkdir()
    done = command(*arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr and "Traceback" not in done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cells", "spec.yaml"]
