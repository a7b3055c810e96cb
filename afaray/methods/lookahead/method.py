"""Lookahead: values a purchase by the purchases that would follow it, simulated on a mixture model."""

from collections.abc import Sequence
from dataclasses import asdict

import torch
from pydantic import Field
from torch import Tensor

from afaray.methods.contexts import PlanContext, PolicyContext, State, TrainingContext
from afaray.methods.contract import Method, Pretraining, SharedClassifier
from afaray.methods.lookahead.forecast import Forecast
from afaray.methods.lookahead.opinion_pool import OpinionPool, ValidationPredictions
from afaray.methods.lookahead.outcomes import Outcomes, outcomes_of
from afaray.methods.lookahead.planner import Planner
from afaray.methods.lookahead.routes import Routes
from afaray.methods.shared.familiar import familiar_first, note_familiar
from afaray.methods.shared.myopic import GreedyPolicy
from afaray.methods.shared.pretrainings import MixtureStage
from afaray.models.mixture.model import Mixture
from afaray.problem import Budget, Classifier, Observation, Policy

_LOW_TRUST, _HIGH_TRUST = 0.2, 0.9


class Lookahead(Method):
    """Buys the most information per unit of cost, unless simulated routes show that another purchase pays later.

    The routes run on a mixture model of values and class, whose structure is chosen on validation rows. Information is
    a blend of the mixture's and the shared classifier's, and so is the prediction; validation rows weigh both blends.
    """

    name = "lookahead"
    family = "planning"
    sharding = "rollouts"
    alphas = (0.002, 0.01, 0.05, 0.2, 0.33)
    grids = {"default": {"depth": [1, 6], "trust": [None, _LOW_TRUST, _HIGH_TRUST]}}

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
        predictions = ValidationPredictions(
            problem, mixture, context.better_predictor or context.classifier, context.validation, context.generator
        )
        if trust is None:
            trust = _HIGH_TRUST if predictions.favours_the_mixture() else _LOW_TRUST
        state = {"outcomes": asdict(outcomes), "pool": predictions.pooling_weights(), "trust": trust}
        return state | note_familiar(context)

    @torch.no_grad()
    def policy(self, context: PolicyContext) -> Policy:
        problem, budget, settings = context.problem, context.budget, self.settings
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
        return OpinionPool(_mixture(context), context.better_predictor or context.classifier, context.state["pool"])


def _mixture(context: TrainingContext | PolicyContext) -> Mixture:
    return Mixture.from_state(context.pretrained[MixtureStage.name]["predictive"])
