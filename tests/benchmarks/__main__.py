"""Measures the project's goals: `python -m tests.benchmarks [NAME ...]`. `--list` prints their names."""

import pkgutil
import sys
from importlib import import_module
from pathlib import Path

from afaray.cli.display import print_table
from afaray.errors import unknown
from tests.benchmarks import quality, speed

BENCHMARKS = {
    "quickstart": speed.quickstart,
    "engine": speed.engine,
    "cube": quality.cube,
    "unequal_costs": quality.unequal_costs,
    "soft": quality.soft,
    "physionet": quality.physionet,
}
for file in pkgutil.iter_modules([str(Path(__file__).parent)]):
    if file.name != "__main__":
        BENCHMARKS |= getattr(import_module(f"tests.benchmarks.{file.name}"), "GOALS", {})

if sys.argv[1:] == ["--list"]:
    print(*BENCHMARKS, sep="\n")
    sys.exit()
names = sys.argv[1:] or list(BENCHMARKS)
for name in names:
    if name not in BENCHMARKS:
        sys.exit(unknown("benchmark", name, BENCHMARKS))
for name in names:
    print_table(name, ["what", "goal", "measured"], [BENCHMARKS[name]()])
