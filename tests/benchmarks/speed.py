"""Goals of speed, by the clock. Run them on an idle machine."""

import logging
import tempfile
import time
from unittest import mock

from ray import tune

import afaray
from afaray.sweep.engine.progress import ProgressDisplay
from afaray.sweep.engine.ray_private import _NoPreference
from afaray.sweep.engine.session import ray_session
from tests.sweeps import command

CPUS, TRIALS, WARM_UP = 2, 800, 200


def quickstart():
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        command("run", "--cpus", CPUS, cwd=folder).check_returncode()
        return [("afaray run", "about 60 s", f"{time.perf_counter() - started:.0f} s")]


class Bare(tune.Trainable):
    def step(self):
        return {"done": True}

    def reset_config(self, new_config):
        return True


def pace(finishes):
    """Seconds from one finish to the next, once the actors have started."""
    return (finishes[-1] - finishes[WARM_UP]) / (len(finishes) - 1 - WARM_UP)


def bare_trial():
    """A trial that does nothing, scheduled as cells are: Tune's default scheduling is slower, and would flatter us."""
    finishes = []

    class Clock(tune.Callback):
        def on_trial_complete(self, **info):
            finishes.append(time.perf_counter())

    with ray_session(CPUS) as session:
        logging.getLogger("ray").setLevel(logging.CRITICAL)
        tune.run(
            Bare,
            num_samples=TRIALS,
            max_concurrent_trials=CPUS,
            scheduler=_NoPreference(),
            reuse_actors=True,
            callbacks=[Clock()],
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            storage_path=str(session.scratch / "tune"),
            verbose=0,
        )
    return pace(finishes)


def trivial_cell():
    """`random` buys three of CUBE's features for 400 rows. Each cell repeats its leader, and stores its tables."""
    finishes = []
    spec = {"datasets": ["cube"], "methods": ["random"], "budgets": [3 + n / TRIALS for n in range(TRIALS)], "seeds": 1}
    clock = mock.patch.object(ProgressDisplay, "cell_done", lambda *_: finishes.append(time.perf_counter()))
    with tempfile.TemporaryDirectory() as folder, clock:
        afaray.run(spec, out=folder, cpus=CPUS, quiet=True)
    return pace(finishes)


def engine():
    bare, ours = bare_trial(), trivial_cell()
    measured = f"{ours / bare:.1f} ({1000 * ours:.1f} ms against {1000 * bare:.1f} ms)"
    return [("a trivial cell over a bare Tune trial", "at most 3", measured)]
