"""The static baselines of the F-Act paper: a model of whole rows, whose importances give the order of purchases."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from afaray.methods.contexts import PolicyContext, TrainingContext
from afaray.methods.contract import Method, Pretraining
from afaray.methods.shared.fixed_order import FixedOrder, Ranked, measure_lengths
from afaray.methods.shared.imputing import ImputerName, imputed, imputer_stages
from afaray.methods.state import State
from afaray.models.encoding import Encoder
from afaray.models.networks import loaded
from afaray.models.threads import one_thread
from afaray.problem import Classifier, Evidence, Policy, Problem

Predictor = Callable[[Tensor], Tensor]
"""Probabilities [rows, classes] from an encoder's scores [rows, scores]."""


class BaselineModel(Pretraining, ABC):
    """The stage that fits a baseline, once for all budgets and imputers. Gaps in training rows read as the mean."""

    def train(self, context: TrainingContext) -> State:
        encoder = Encoder(context.problem).fit(context.train.values, context.train.labels)
        with one_thread():
            model, importances = self.fit(context, encoder)
        ranking = self.rank(context, model, importances)
        context.notes.ranking = [context.problem.actions[action] for action in ranking.tolist()]
        return {"encoder": encoder.state_dict(), "model": model, "ranking": ranking}

    @abstractmethod
    def fit(self, context: TrainingContext, encoder: Encoder) -> tuple[State, Tensor]:
        """The model's state, and each action's importance [actions], from 0 upwards.

        It is divided by the price, so it must grow as information does: with the square of a weight. By the weight
        itself, what chance gives a cheap column of noise would beat a dear test that settles the class.
        """

    @abstractmethod
    def predictor(self, problem: Problem, encoder: Encoder, model: State) -> Predictor:
        """Rebuild the model from the state that `fit` returned."""

    def rank(self, context: TrainingContext, model: State, importances: Tensor) -> Tensor:
        """The actions by importance for their price."""
        prices = context.problem.prices
        return best_first(context, importances.float() / prices.in_means(prices.full))


def best_first(context: TrainingContext, merits: Tensor) -> Tensor:
    """The actions by falling `merits` [actions]. Those that no training row has come last."""
    return merits.where(context.train.available.any(0), -torch.inf).argsort(descending=True, stable=True)


def library_seed(context: TrainingContext) -> int:
    """A seed for scikit-learn or XGBoost, from the stage's stream."""
    return int(torch.randint(2**31, (), generator=context.generator))


def over_all_classes(problem: Problem, classes: Tensor, probabilities: Tensor) -> Tensor:
    """[rows, classes] from a library's `probabilities`, which cover only the `classes` of the training rows."""
    return torch.zeros(len(probabilities), problem.n_classes).index_copy_(1, classes, probabilities.float())


@dataclass(frozen=True, eq=False)
class _MeanFilled:
    encoder: Encoder
    predictor: Predictor

    def probabilities(self, evidence: Evidence) -> Tensor:
        return self.predictor(self.encoder.scores(evidence.values))


class Baseline(FixedOrder):
    """Buys in the order of its model's ranking. The model is its classifier, behind an imputer.

    Under a soft budget it stops at the length that minimises that model's validation loss plus alpha times cost. The
    lengths are weighed with mean imputation, so an imputer changes no purchase.
    """

    family = "static"
    alphas = (0.002, 0.06, 0.12, 0.2, 0.3)
    model: ClassVar[type[BaselineModel]]

    class Settings(Method.Settings):
        imputer: ImputerName = "mean"
        """What fills the values that are not bought. With `ice` or `missforest` only final states get own scores."""

    settings: Settings

    def needs(self) -> Sequence[Pretraining]:
        return self._model_stage(), *imputer_stages(self.settings.imputer)

    def order(self, context: TrainingContext | PolicyContext) -> Policy:
        return Ranked(context.pretrained[self.model.name]["ranking"])

    def train(self, context: TrainingContext) -> State:
        return measure_lengths(context, self.order(context), context.budget, self._mean_filled(context))

    def classifier(self, context: PolicyContext) -> Classifier:
        return imputed(self._mean_filled(context), self.settings.imputer, context)

    def _model_stage(self) -> BaselineModel:
        return self.model(**self.settings.model_dump(exclude={"imputer"}))

    def _mean_filled(self, context: TrainingContext | PolicyContext) -> Classifier:
        state = context.pretrained[self.model.name]
        encoder = loaded(Encoder(context.problem), state["encoder"])
        return _MeanFilled(encoder, self._model_stage().predictor(context.problem, encoder, state["model"]))
