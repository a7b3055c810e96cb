"""The acquisition problem: what can be bought, at what price, and the episode that enforces the rules."""

from afaray.problem.budget import Budget
from afaray.problem.episode import Episodes, play, play_chunk
from afaray.problem.policy import STOP, Classifier, Evidence, Observation, Policy
from afaray.problem.prices import Prices
from afaray.problem.problem import Problem
from afaray.problem.rows import Rows, Split
from afaray.problem.streams import stream, stream_seed
from afaray.problem.trajectories import Trajectories
from afaray.problem.unmasker import Unmasker

__all__ = [
    "STOP",
    "Budget",
    "Classifier",
    "Episodes",
    "Evidence",
    "Observation",
    "Policy",
    "Prices",
    "Problem",
    "Rows",
    "Split",
    "Trajectories",
    "Unmasker",
    "play",
    "play_chunk",
    "stream",
    "stream_seed",
]
