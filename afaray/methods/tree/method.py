"""The method `tree`."""

from collections.abc import Sequence

import numpy as np
import torch
from pydantic import Field

from afaray.methods.contexts import PlanContext, PolicyContext, TrainingContext
from afaray.methods.contract import Method, Pretraining
from afaray.methods.panels.stopping import rate_of
from afaray.methods.state import State
from afaray.methods.tree.branches import Branch, prune
from afaray.methods.tree.finishing import Finisher
from afaray.methods.tree.lessons import Lessons, held_out, lessons_from
from afaray.methods.tree.nodes import Follower, Nodes
from afaray.methods.tree.search import Search
from afaray.methods.tree.stakes import stakes_of
from afaray.methods.tree.till import Till
from afaray.models.threads import one_thread
from afaray.problem import Budget, Problem
from afaray.problem.decisions import Decision
from afaray.problem.task import BOTH_TASKS

_N_RATES = 14
# The lowest rate gives up this share of the loss of deciding blindly for the price of the whole shortlist.
_LEAST_SHARE = 0.01


class Tree(Method):
    """A small flow chart whose nodes order tests and whose leaves decide.

    One training finds a tree for each of many alphas, and a cell takes the one that suits its own.
    """

    name = "tree"
    tasks = BOTH_TASKS
    family = "planning"
    alphas = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3)
    grids = {"default": {"contenders": (4, 12)}}
    thrifty = True
    plans_rounds = True

    class Settings(Method.Settings):
        leaves: int = Field(12, ge=1, le=64)
        """The most leaves that the tree may have."""
        contenders: int = Field(4, ge=1)
        """How many columns are tried at each node, each with a tree grown below it."""
        tolerance: float = Field(0.02, ge=0)
        """Under a hard budget alone, the share by which a cheaper tree's loss may exceed the best one's."""

    settings: Settings

    def needs(self) -> Sequence[Pretraining]:
        return ()

    def training_budget(self, context: PlanContext) -> Budget:
        """The evaluation's limit, since no path may go over it."""
        return Budget(min(context.problem.limit(context.budget), context.problem.prices.total))

    def train(self, context: TrainingContext) -> State:
        problem, settings = context.problem, self.settings
        till = Till(problem, problem.limit(context.budget))
        with one_thread():
            seed = int(torch.randint(2**31, (), generator=context.generator))
            lessons = lessons_from(problem, context.train, till, seed, context.memo)
            stakes, rates = stakes_of(problem, lessons), _rates(problem, lessons, till)
            found = Search(problem, lessons, stakes, till, rates, settings.leaves, settings.contenders).trees()
            finisher = Finisher(problem, lessons, stakes, till)
            distinct = {tree.shape: (tree, rate) for tree, rate in zip(found, rates, strict=True)}.values()
            figures = {tree: finisher.finish(tree, rate) for tree, rate in distinct}
            # A search through many questions finds some that seem to tell even in noise.
            trial = Finisher(problem, held_out(problem, context.validation, lessons.columns), stakes, till)
            blind = Branch(stakes.prior, till.first)
            kept = {blind: finisher.finish(blind, 0)}
            kept |= {tree: each for tree, each in figures.items() if trial.beats(tree, blind)}
        losses, costs = torch.tensor(list(kept.values()), dtype=torch.float32).T
        return {"trees": [vars(tree.nodes(problem)) for tree in kept], "losses": losses, "costs": costs}

    def settle(self, context: PolicyContext, decision: Decision) -> State:
        """The cell's tree alone, without the tests and questions that `decision` leaves without effect."""
        problem, best = context.problem, self._best(context)
        tree, till = Branch.of(Nodes(**context.state["trees"][best])), Till(problem, problem.limit(context.budget))
        prune(tree, problem, till, lambda chances: float(decision.of(problem, torch.tensor(chances).float())), decision)
        figures = {key: context.state[key][best, None] for key in ("losses", "costs")}
        return {"trees": [vars(tree.nodes(problem))], **figures, "decision": vars(decision)}

    def policy(self, context: PolicyContext) -> Follower:
        state = context.state
        decision = Decision(**state["decision"]) if "decision" in state else None
        return Follower(Nodes(**state["trees"][self._best(context)]), context.problem.n_actions, decision)

    def _best(self, context: PolicyContext) -> int:
        losses, costs, alpha = context.state["losses"], context.state["costs"], context.budget.alpha
        if alpha is None:
            totals = costs.where(losses <= (1 + self.settings.tolerance) * losses.min(), torch.inf)
        else:
            totals = losses + rate_of(alpha, context.problem.prices) * costs
        return int(losses.where(totals == totals.min(), torch.inf).argmin())

    def classifier(self, context: PolicyContext) -> Follower:
        return self.policy(context)


def _rates(problem: Problem, lessons: Lessons, till: Till) -> np.ndarray:
    """From one at which no test is worth its price down to one at which hardly any is too dear."""
    prices = till.quotes(till.first, np.unique(till.owners[lessons.columns]))
    if not (prices > 0).any():
        return np.zeros(1)
    entropy = max(problem.task.first_uncertainty, 1e-9)
    return np.geomspace(entropy / prices[prices > 0].min(), _LEAST_SHARE * entropy / prices.sum(), _N_RATES)
