"""A small sweep whose cells a test can watch and hold, through files in the folder `$CONTROL`."""

from dataclasses import dataclass
from pathlib import Path

import afaray
from tests.sweeps import assert_same_rows, wait_until

N_CELLS = 40
PLUG_IN = """
import os, socket, time
from pathlib import Path

import afaray
from afaray.methods.random import RandomPolicy

class Steered(afaray.Method):
    def train(self, context):
        return {}

    def training_budget(self, context):
        return type(context.budget)(1)

    def policy(self, context):
        if control := os.environ.get("CONTROL"):
            number = round(context.budget.limit * 10) - 10
            with open(Path(control, "log"), "a") as log:
                print(number, socket.gethostname(), os.path.exists(__file__), afaray.__file__, file=log)
            while Path(control, f"hold-{number}").exists():
                time.sleep(0.1)
            time.sleep(0.1 * Path(control, "slow").exists())
        return RandomPolicy()
"""
SPEC = f"""
datasets: [{{path: table.csv, target: y}}]
methods: [steered.py:Steered]
budgets: {[1 + number / 10 for number in range(N_CELLS)]}
seeds: 1
references: false
"""


def write_sweep(folder):
    """Its cells start in the order of their numbers, from 0."""
    folder.mkdir(exist_ok=True)
    rows = [f"{n % 7},{n % 5},{n % 3},{n % 11},{n % 2 + n % 3},{n % 2}" for n in range(60)]
    (folder / "table.csv").write_text("\n".join(["a,b,c,d,e,y", *rows]))
    (folder / "steered.py").write_text(PLUG_IN)
    (folder / "spec.yaml").write_text(SPEC)
    return folder / "spec.yaml"


def numbers_in(out):
    return {round(budget * 10) - 10 for budget in afaray.load(out).cells.budget}


def assert_complete(out, unbroken):
    assert numbers_in(out) == set(range(N_CELLS)) and afaray.load(out).failures.empty
    assert_same_rows(out, unbroken)


@dataclass
class Control:
    folder: Path

    def begin(self, hold=None):
        """Forget the cells that have started, and let all run but the one to `hold`."""
        (self.folder / "log").write_text("")
        self.release()
        (self.folder / f"hold-{hold}").touch()

    def release(self):
        for file in self.folder.glob("hold-*"):
            file.unlink()

    def log(self):
        """For each start: the cell's number, its host, whether it saw the plug-in's file, and where afaray lay."""
        return [line.split(maxsplit=3) for line in (self.folder / "log").read_text().split("\n")[:-1]]

    def started(self):
        return {int(entry[0]) for entry in self.log()}

    def wait_for(self, number, process):
        def reached():
            assert process.poll() is None, process.stderr.read()
            return number in self.started()

        wait_until(reached, f"cell {number} starts")
