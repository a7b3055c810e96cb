"""Exact values and policies of small finite acquisition problems (thesis 3.4, 4.2 and 4.3)."""

from afaray.exact.certainty import CostSummary
from afaray.exact.problem import FiniteProblem
from afaray.exact.state import STOP, State

__all__ = ["STOP", "CostSummary", "FiniteProblem", "State"]
