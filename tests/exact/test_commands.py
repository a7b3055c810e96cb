import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs" / "theory.md").read_text()


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, text=True, check=True).stdout


@pytest.fixture(scope="module")
def theorem_tables():
    """The rows of the optimal policy, of the greedy one, and of the greedy one without the context."""
    _, *tables = python("-m", "analysis.theorem_4_1").split("\n\n")
    return [[" ".join(line.split()) for line in table.splitlines()[2:]] for table in tables]


@pytest.mark.slow
def test_theorem_4_1_prints_the_solver_beside_the_thesis(theorem_tables):
    optimal, greedy, without_context = theorem_tables
    assert optimal[0] == "1 2.2500 2.2500 1.0000 1.0000 3.0000 3.0000"
    assert optimal[1:] == [f"{contexts} 3.2500 3.2500 2.0000 2.0000 4.0000 4.0000" for contexts in range(2, 9)]
    assert greedy[3] == "4 7.3125 7.3125 1.0000 1.0000 16.0000 12.0000*"
    assert greedy[4] == "5 8.7625 8.9375* 1.0000 1.0000 19.0000 15.0000*"
    assert without_context == [
        f"{n} {13 * (2 * n + 1) / 16:.4f} {13 * (2 * n + 1) / 16:.4f} 1.0000 1.0000 {4 * n}.0000 {3 * n}.0000*"
        for n in range(1, 9)
    ]


@pytest.mark.slow
def test_the_manual_has_the_greedy_figures_that_are_printed(theorem_tables):
    for row in theorem_tables[1]:
        contexts, expected, stated, _, _, worst, stated_worst = row.replace("*", "").split()
        assert f"| {contexts} | {expected} | {stated} | {float(worst):g} | {float(stated_worst):g} |" in MANUAL


def test_noisy_xor_prints_the_solver_beside_the_thesis():
    assert [" ".join(line.split()) for line in python("-m", "analysis.noisy_xor").splitlines()[3:]] == [
        "none 1.0000 1.0000 0.5100 0.5100 x1,x2 x1,x2",
        "mcar 0.5000 0.5000 0.5100 0.5100 x3 x3",
        "mar 0.5000 0.5000 0.5100 0.5100 x3 x3",
        "mnar 0.7500 0.7500 0.5100 0.5100 x1 x1",
    ]


def test_the_example_in_the_manual_prints_what_it_says():
    code, output = re.search(r"```python\n(.*?)```\s+```text\n(.*?)```", MANUAL, re.DOTALL).groups()
    assert python("-c", code) == output
