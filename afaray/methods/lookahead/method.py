"""Lookahead: values a purchase by the purchases that would follow it."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from afaray.methods.contexts import PlanContext, PolicyContext, TrainingContext
from afaray.methods.contract import Method, Pretraining, SharedClassifier
from afaray.methods.lookahead.contest import Entry, decided, state_to_play
from afaray.methods.lookahead.forecast import Forecast
from afaray.methods.lookahead.opinion_pool import OpinionPool, ValidationPredictions
from afaray.methods.lookahead.outcomes import Outcomes, outcomes_of
from afaray.methods.lookahead.planner import Planner
from afaray.methods.lookahead.routes import Routes
from afaray.methods.panels.adaptive import Adaptive
from afaray.methods.panels.coding import Coding
from afaray.methods.panels.exploring import MOST_COLUMNS, LearntExplorer, columns_to_read
from afaray.methods.panels.foresight import LearntChooser
from afaray.methods.panels.scouting import Scout
from afaray.methods.panels.stopping import rate_of
from afaray.methods.shared.familiar import familiar_first, note_familiar
from afaray.methods.shared.myopic import GreedyPolicy, plenty
from afaray.methods.shared.pretrainings import MixtureStage
from afaray.methods.state import State
from afaray.models.mixture.model import Mixture
from afaray.models.threads import one_thread
from afaray.problem import STOP, Budget, Classifier, Observation, Policy, Trajectories, play
from afaray.problem.predictions import probabilities_at, step_grid
from afaray.problem.task import BOTH_TASKS

_LOW_TRUST, _HIGH_TRUST = 0.2, 0.9
_NETWORK_STEPS = 400
# The two planners are compared on at most so many validation rows, and so many purchases in all.
_CONTEST_ROWS, _CONTEST_PURCHASES = 768, 10_000


class Lookahead(Method):
    """Also buys what pays only later. It has two planners, and validation rows choose between them.

    The simulating one buys the most information per unit of cost, unless routes that are simulated on a mixture model
    show that another purchase pays later. It needs few rows. The learnt one is a route that `boosted` has too: networks
    learn what each purchase opens the way to. It needs many rows, and no model of them.
    """

    name = "lookahead"
    family = "planning"
    tasks = BOTH_TASKS
    version = 2
    sharding = "rollouts"
    alphas = (0.002, 0.01, 0.05, 0.2, 0.33)
    grids = {"default": {"depth": [1, 6], "trust": [None, _LOW_TRUST, _HIGH_TRUST]}}

    class Settings(Method.Settings):
        planner: Literal["auto", "simulating", "learnt"] = "auto"
        """By default validation decides. The mixture knows only classes, so a number always has the learnt one."""
        steps: int | None = Field(None, ge=1)
        """Gradient steps in each of the learnt planner's two phases. By default they grow with the number of rows."""
        depth: int = Field(6, ge=1)
        """Purchases in a simulated route. With 1 the policy is myopic, and `auto` tries no learnt planner."""
        samples: int = Field(24, ge=2)
        """Simulated rows for each route. The finalists in a common state get ten times as many."""
        trust: float | None = Field(None, ge=0, le=1)
        """The mixture's share in a purchase's information, beside the classifier's. By default validation decides."""

    settings: Settings

    def needs(self) -> Sequence[Pretraining]:
        return () if self.settings.planner == "learnt" else (SharedClassifier(), MixtureStage())

    def training_budget(self, context: PlanContext) -> Budget:
        return Budget()

    def train(self, context: TrainingContext) -> State:
        problem, settings = context.problem, self.settings
        if settings.planner == "learnt" or not problem.classes:
            return self._learnt(context)
        simulating, mixture_is_best = self._simulating(context)
        # Where the mixture predicts best, networks have too few rows. Of a wide table they would read too little.
        is_hopeless = mixture_is_best or len(problem.columns) > MOST_COLUMNS
        if settings.planner == "simulating" or settings.depth == 1 or is_hopeless:
            return simulating
        learnt = self._learnt(context)
        # The one that suits the number of rows has to be clearly beaten.
        favourite, rival = (learnt, simulating) if plenty(context) > 0.5 else (simulating, learnt)
        trial = replace(context, budget=Budget(limit := max(problem.horizon, problem.least_spend)))
        return decided(self._entry(trial, favourite), self._entry(trial, rival), problem.prices, limit)

    def _simulating(self, context: TrainingContext) -> tuple[State, bool]:
        """Its state, and whether the mixture predicts better than the shared classifier."""
        problem, mixture, trust = context.problem, _mixture(context), self.settings.trust
        outcomes = outcomes_of(mixture, problem, context.generator)
        predictions = ValidationPredictions(
            problem, mixture, context.better_predictor or context.classifier, context.validation, context.generator
        )
        mixture_is_best = predictions.favours_the_mixture()
        if trust is None:
            trust = _HIGH_TRUST if mixture_is_best else _LOW_TRUST
        state = {"outcomes": asdict(outcomes), "pool": predictions.pooling_weights(), "trust": trust}
        return state | note_familiar(context), mixture_is_best

    def _learnt(self, context: TrainingContext) -> State:
        problem = context.problem
        # A route to the very end, along which rows may stop, serves every budget and alpha.
        whole, columns = replace(context, budget=Budget(problem.prices.total, 0.0)), torch.arange(len(problem.columns))
        with one_thread():
            columns = columns if len(columns) <= MOST_COLUMNS else columns_to_read(Scout(whole), ())
            explorer = LearntExplorer(whole, columns, Coding.of(problem, context.train.values), self.settings.steps)
            network_steps = min(_NETWORK_STEPS, self.settings.steps or _NETWORK_STEPS)
            return {"route": explorer.route(min(problem.n_actions, MOST_COLUMNS), network_steps)}

    def _entry(self, context: TrainingContext, state: State) -> Entry:
        problem, budget = context.problem, context.budget
        n_purchases = min(problem.n_actions, math.ceil(problem.limit(budget) / problem.prices.mean))
        rows = context.validation.first(min(_CONTEST_ROWS, _CONTEST_PURCHASES // n_purchases))
        trial = PolicyContext(problem, budget, context.seed, context.pretrained, context.shards, state)
        policy, classifier = self.policy(trial), self.classifier(trial)

        def losses_at(played: Trajectories, steps: Tensor) -> Tensor:
            outputs = probabilities_at(classifier, problem, rows, played, steps)
            return problem.task.loss(problem.task.logits(outputs), rows.labels[:, None])

        def replay(limit: float) -> Tensor:
            played = play(policy, problem, rows, Budget(limit), context.seed)
            return losses_at(played, torch.tensor([played.actions.shape[1]]))[:, 0]

        played = play(policy, problem, rows, budget, context.seed)
        steps = step_grid(played.actions.shape[1])
        # The learnt planner chooses otherwise when its money runs out, and is quick to play again.
        return Entry(
            state, losses_at(played, steps), played.total_costs[:, steps], replay if "route" in state else None
        )

    @torch.no_grad()
    def policy(self, context: PolicyContext) -> Policy:
        context = replace(context, state=state_to_play(context))
        problem, budget, settings = context.problem, context.budget, self.settings
        if "route" in context.state:
            route = context.state["route"]
            if budget.alpha is None:
                return _ToTheEnd(LearntChooser(problem, route))
            return Adaptive(problem, route, problem.limit(budget), rate_of(budget.alpha, problem.prices))
        mixture, outcomes = _mixture(context), Outcomes(**context.state["outcomes"])
        forecast = Forecast(problem, mixture, outcomes, context.classifier, context.better_predictor)

        def information(observation: Observation) -> Tensor:
            return torch.lerp(*forecast.gains(observation), context.state["trust"])

        myopic = GreedyPolicy(problem, information, budget.alpha)
        if settings.depth > 1:
            routes = Routes(problem, outcomes, budget.alpha, settings.depth)
            planner = Planner(problem, budget, mixture, routes, myopic, settings.samples, context.seed)
            if planner.pays():
                return familiar_first(context, planner)
        return familiar_first(context, myopic)

    def classifier(self, context: PolicyContext) -> Classifier:
        context = replace(context, state=state_to_play(context))
        if "route" in context.state:
            return Adaptive(context.problem, context.state["route"], math.inf, None)
        return OpinionPool(_mixture(context), context.better_predictor or context.classifier, context.state["pool"])


@dataclass(frozen=True, eq=False)
class _ToTheEnd:
    """Buys the cheapest of what is left once `chooser` knows no legal action."""

    chooser: LearntChooser

    def act(self, observation: Observation) -> Tensor:
        actions = self.chooser.choose(observation)
        return actions.where(actions != STOP, observation.best(-observation.prices))


def _mixture(context: TrainingContext | PolicyContext) -> Mixture:
    return Mixture.from_state(context.pretrained[MixtureStage.name]["predictive"])
