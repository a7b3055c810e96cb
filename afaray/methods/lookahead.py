"""Lookahead: values a purchase by the purchases that would follow it, simulated on a mixture model."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace

import torch
from pydantic import Field
from torch import Tensor

from afaray.methods.contexts import PlanContext, PolicyContext, State, TrainingContext
from afaray.methods.contract import Method, Pretraining, SharedClassifier
from afaray.methods.parts.familiar import familiar_first, note_familiar
from afaray.methods.parts.forecast import Forecast
from afaray.methods.parts.mixture_stage import MixtureStage
from afaray.methods.parts.myopic import GreedyPolicy, relative_prices
from afaray.methods.parts.planner import Planner
from afaray.methods.parts.routes import Routes
from afaray.metrics import SMALLEST_PROBABILITY
from afaray.models.classifier import validation_states
from afaray.models.mixture import Mixture
from afaray.models.opinion_pool import OpinionPool
from afaray.models.outcomes import Outcomes, outcomes_of
from afaray.problem import Budget, Classifier, Episodes, Observation, Policy, Rows
from afaray.problem.episode import chunks
from afaray.problem.predictions import evidence
from afaray.problem.stakes import Stakes

# The first stands unless validation rows speak clearly for another.
_TRUSTS = (0.2, 0.5, 0.9)
_STATES_FOR_TRUST = 1536


class Lookahead(Method):
    """Buys the most information per unit of cost, unless simulated routes show that another purchase pays later.

    The routes run on a mixture model of values and class, whose structure is chosen on validation rows. Information is
    a blend of the mixture's and the shared classifier's, and so is the prediction; validation rows weigh both blends.
    """

    name = "lookahead"
    family = "planning"
    sharding = "rollouts"
    alphas = (0.003, 0.015, 0.05, 0.12, 0.25)
    grids = {"default": {"depth": [1, 6], "trust": [0.2, 0.9]}}

    class Settings(Method.Settings):
        depth: int = Field(6, ge=1)
        """Purchases in a simulated route. With 1 the policy is myopic."""
        samples: int = Field(24, ge=2)
        """Simulated rows for each route. The finalists in a common state get ten times as many."""
        trust: float | None = Field(None, ge=0, le=1)
        """The mixture's share in a purchase's information, beside the classifier's. By default validation decides."""

    settings: Settings

    def needs(self) -> Sequence[Pretraining]:
        return SharedClassifier(), MixtureStage()

    def training_budget(self, context: PlanContext) -> Budget | None:
        return Budget()

    def train(self, context: TrainingContext) -> State:
        problem, mixture, trust = context.problem, _mixture(context), self.settings.trust
        outcomes = outcomes_of(mixture, problem, context.generator)
        sample, subsets = validation_states(context.validation, context.generator)
        seen = evidence(problem, sample.values, subsets)
        pool = OpinionPool.fit(mixture, context.classifier, seen, sample.labels, len(context.validation))
        if trust is None:
            states = replace(sample, given=subsets).take(torch.arange(_STATES_FOR_TRUST))
            trust = _best_trust(context, Forecast(problem, mixture, outcomes, context.classifier), pool, states)
        return {"outcomes": asdict(outcomes), "pool": pool.weights, "trust": trust} | note_familiar(context)

    @torch.no_grad()
    def policy(self, context: PolicyContext) -> Policy:
        problem, budget, settings = context.problem, context.budget, self.settings
        mixture, outcomes = _mixture(context), Outcomes(**context.state["outcomes"])
        forecast = Forecast(problem, mixture, outcomes, context.classifier)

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
        return OpinionPool(_mixture(context), context.classifier, context.state["pool"])


def _mixture(context: TrainingContext | PolicyContext) -> Mixture:
    return Mixture.from_state(context.pretrained[MixtureStage.name]["predictive"])


@torch.no_grad()
def _best_trust(context: TrainingContext, forecast: Forecast, pool: OpinionPool, states: Rows) -> float:
    """Makes one purchase under each trust in the validation `states`, and compares the losses that are left."""
    problem, losses = context.problem, torch.zeros(len(_TRUSTS), len(states))
    for index in chunks(len(states)):
        episodes = Episodes(problem, states.take(index), Budget(problem.prices.total), context.generator)
        if (observation := episodes.observe()) is None:
            continue
        gains, active = forecast.gains(observation), index[episodes.active]
        for place, trust in enumerate(_TRUSTS):
            actions = observation.best(torch.lerp(*gains, trust) / relative_prices(problem, observation.prices))
            after = evidence(problem, states.values[active], observation.bought.scatter(1, actions[:, None], True))
            log_chances = pool.probabilities(after).clamp(min=SMALLEST_PROBABILITY).log()
            losses[place, active] = Stakes(problem).loss(log_chances, states.labels[active])
    # A row appears in several states, so the standard error is over rows.
    rows = states.positions.unique(return_inverse=True)[1]
    leads = torch.zeros(len(_TRUSTS), int(rows.max()) + 1).index_add_(1, rows, losses[:1] - losses)
    return _TRUSTS[int((leads.mean(1) - leads.std(1, correction=0) / math.sqrt(leads.shape[1])).argmax())]
