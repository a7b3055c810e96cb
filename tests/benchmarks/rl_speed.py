"""How fast the RL methods train on CUBE at budget 5, with their default settings."""

import time
from importlib import import_module

from afaray.methods.fitting import train_stage
from afaray.methods.jafa import Jafa
from afaray.methods.odin_mb import OdinMb
from afaray.methods.odin_mf import OdinMf
from afaray.methods.ol import Ol
from afaray.methods.ol_mask import OlMask
from afaray.methods.state import pack
from afaray.problem import Budget
from afaray.shards import Shards
from tests.problems import built_in, material

STEPS_PER_SECOND = {Jafa: 8000, OdinMf: 3500, OdinMb: 3500, Ol: 2000, OlMask: 2000}


def measure() -> list[tuple[str, str, str]]:
    """What is measured, its goal and its figure. Importing RLlib, which a process does once, is not counted."""
    import_module("afaray.rl.dqn")
    import_module("afaray.rl.ppo")
    rows, lines = material(built_in("cube")), []
    for cls, goal in STEPS_PER_SECOND.items():
        method = cls(batch_size=512, reuse=1)
        start = time.process_time()
        pretrained = {need.name: pack(train_stage(need, rows, Budget(), {}, Shards())[0]) for need in method.needs()}
        middle = time.process_time()
        _, notes = train_stage(method, rows, Budget(5.0), pretrained, Shards())
        end = time.process_time()
        speed = notes.curves["environment_steps"][-1][1] / (end - middle)
        lines.append((f"{cls.name}: environment steps per CPU-second", f"at least {goal:,}", f"{speed:,.0f}"))
        lines.append((f"{cls.name}: CPU-seconds to pretrain and train", "under 60", f"{end - start:.1f}"))
    return lines


if __name__ == "__main__":
    for line in measure():
        print(*line, sep=" | ")
