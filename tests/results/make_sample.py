"""Writes the sample of the current results format: `python -m tests.results.make_sample`.

Run it once for each new format. The sample of a released format is never written again.
"""

import shutil
from pathlib import Path
from tempfile import gettempdir

import yaml

from afaray.results.schema import FORMAT_VERSION
from tests.deploy.clinic import TERMS, clinic, stays, sweep
from tests.quick import short_training
from tests.sweeps import ROOT

# Those that no earlier sample holds.
METHODS = [
    "fixed",
    "panel",
    "cascade",
    "tree",
    {"name": "boosted", "params": {"steps": 40}},
    {"name": "lookahead", "params": {"planner": "learnt", "steps": 40}},
    {"name": "sefa", "params": {"steps": 40, "width": 8}},
    {"name": "brig", "params": {"steps": 40, "hidden": [8]}},
    "tafa",
]
SPEC = {
    "datasets": [
        {"path": "clinic.csv", "target": "diagnosis", "positive": "ill", **TERMS},
        {"path": "stays.csv", "target": "stay", **TERMS},
    ],
    "methods": METHODS,
    "budgets": [26],
    "seeds": 1,
    "parts": [{"datasets": ["clinic"]}, {"datasets": ["stays"], "methods": ["boosted", "tree"]}],
}


def main():
    (folder := Path(gettempdir(), "example")).mkdir()
    clinic(250).to_csv(folder / "clinic.csv", index=False)
    stays(250).to_csv(folder / "stays.csv", index=False)
    (folder / "spec.yaml").write_text(yaml.safe_dump(SPEC, sort_keys=False))
    with short_training():
        sweep(folder / "spec.yaml", folder)
    shutil.move(folder, ROOT / "tests" / "samples" / f"results-format-{FORMAT_VERSION}")


if __name__ == "__main__":
    main()
