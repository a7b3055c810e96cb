import subprocess
import sys

import pytest
from typer.testing import CliRunner

from afaray.cli import app, main
from afaray.data.builtin import BUILT_IN
from afaray.methods.registry import built_in_methods
from afaray.problem.missingness import MECHANISMS
from afaray.sweep.run import QUICKSTART
from tests.sweeps import ROOT

SAMPLE = ROOT / "tests" / "samples" / "results-format-2"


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
    assert "No timings yet" in shown and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "spec.yaml"], "spec.yaml, line 2, methods[0]: unknown method 'dim'. Did you mean 'dime'?"),
        (["run", "--out", "."], "has a 'cells' but no afaray.json"),
        (["run", "--out", "nowhere://bucket/name"], "nowhere://bucket/name cannot be opened"),
        (["run", "--out", "s3:/bucket/name"], "a URI starts with s3://"),
        (["status", "."], "not a results folder"),
    ],
)
def test_bad_input_exits_2_with_a_message_and_touches_nothing(tmp_path, monkeypatch, capsys, arguments, message):
    (tmp_path / "spec.yaml").write_text("datasets: [cube]\nmethods: [dim]")
    (tmp_path / "cells").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["afaray", *arguments])
    with pytest.raises(SystemExit) as ended:
        main()
    printed = capsys.readouterr()
    assert (ended.value.code, printed.out) == (2, "") and message in printed.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cells", "spec.yaml"]
