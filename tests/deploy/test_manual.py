"""The tutorial and the manual's page on policies, run as they are printed."""

import io
import re
import shlex
import shutil
import sys

import pandas as pd
import pytest

import afaray
from tests.deploy.clinic import call, sweep
from tests.sweeps import ROOT
from tests.test_docs import blocks


class Patient(io.StringIO):
    """Answers whichever column the last prompt names."""

    def __init__(self, results):
        super().__init__()
        self.results = results

    def readline(self):
        prompt = sys.stdout.getvalue().splitlines()[-1]
        return "yes\n" if prompt.startswith("Type yes") else f"{self.results[prompt.split()[0]]}\n"


def test_the_tutorial_goes_from_table_to_report_to_dialogue(real_data, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    # One seed of the five is enough here, and it is the one that is exported.
    (tmp_path / "heart.yaml").write_text(blocks("tutorial.md", "yaml")[0].replace("seeds: 5", "seeds: 1"))
    data, run, report, export, ask, evaluate = (shlex.split(line)[1:] for line in blocks("tutorial.md", "sh"))
    assert call(*data).status == 0
    # The cells are computed here to spare Ray's start, and the command finds them done.
    (tmp_path / "results").mkdir()
    sweep(tmp_path / "heart.yaml", tmp_path / "results" / "heart")
    done = call(*run)
    assert done.status == 0 and "6 done, 0 to run" in done.err and "boosted" in done.out and "Recommended: " in done.out
    monkeypatch.setattr("afaray.report.Chart.render", lambda *_: b"<svg></svg>")  # slow, and tested with the report
    assert call(*report).status == 0
    done = call(*export)
    assert done.status == 0 and "'disease' as positive" in done.out and "1 seeds" not in done.out

    policy, results = afaray.load_policy("heart.safetensors"), afaray.load("results/heart")
    cell_id = policy.origin["cell_id"]
    assert policy.method == "boosted" and "afaray export" in (results.folder / "report" / "index.html").read_text()
    assert policy.prices["thal"] == 102.9 and policy.scores["auroc"] > 0.75 and policy.scores["mean_cost"] < 330
    steps, patients = results.steps(cell_id=cell_id), pd.read_csv("held_out.csv", index_col=0, dtype=str)
    for row, results_of_tests in patients.dropna().head(3).iterrows():
        out, own = call(*ask, stdin=Patient(results_of_tests)).out, steps[steps.row == int(row)]
        asked = re.findall(r"Next: (\w+), price ([\d.]+)", out)
        assert [name for name, _ in asked] == list(own.action[1:])
        assert sum(float(price) for _, price in asked) == pytest.approx(own.total_cost.max())
        assert f"Prediction: {own.prediction.iloc[-1]} " in out

    exec(blocks("tutorial.md", "python")[0], {})
    assert re.fullmatch(r"\w+ \S+ \{'disease': 0\.\d+, 'healthy': 0\.\d+\}\n", capsys.readouterr().out)
    without_scan = policy.predict(patients, unavailable=["thal"]).prediction == patients["class"]
    assert f"accuracy {without_scan.mean():.3f} [" in " ".join(call(*evaluate).out.split())


def test_the_manuals_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "tests" / "samples" / "policy-format-1" / "policy.safetensors", tmp_path)
    exec("\n".join(blocks("policies.md", "python")), {})
    advice, run, accuracy = capsys.readouterr().out.splitlines()
    assert run.startswith("ill ") and '"trail": [{"action": ' in run
    assert advice.split()[0] in ("lipids", "troponin", "ecg", "pulse") and float(accuracy) > 0.85
    assert afaray.load_policy("fitted.safetensors").budget == 30
