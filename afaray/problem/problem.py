"""All that a method may know about a data set before it sees a row."""

import copy
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from afaray.problem.budget import Budget, within
from afaray.problem.classification import Classification
from afaray.problem.image import Image
from afaray.problem.prices import Prices
from afaray.problem.regression import Regression
from afaray.problem.rules import Rules
from afaray.problem.target import Target
from afaray.problem.task import Task
from afaray.problem.unmasker import Unmasker

HORIZON_ACTIONS = 32


@dataclass(frozen=True, eq=False)
class Problem:
    columns: tuple[str, ...]
    categories: tuple[tuple[str, ...] | None, ...]
    """For each column its categories, or None if it holds numbers. A category's value is its position here."""
    actions: tuple[str, ...]
    classes: tuple[str, ...]
    """Empty if a number is predicted."""
    unmasker: Unmasker
    prices: Prices
    horizon: float
    """The cost up to which one training serves every budget."""
    class_entropy: float
    """The most that any purchases can lower the loss: in nats, or 1 if a number is predicted."""
    positive: int | None = None
    """The class that sensitivity, specificity and average precision are about."""
    error_costs: Tensor | None = None
    """[true class, predicted class]"""
    class_shares: Tensor | None = None
    """[classes]; None if all are equally common."""
    metric: str = "accuracy"
    """The headline score, by which settings are chosen. It is the other of the two under a floor on
    sensitivity or specificity, and otherwise `error_cost` if there are error costs."""
    image: Image | None = None
    """How the columns and actions lie in a picture, if they do."""
    cap: float | None = None
    """The cost at which episodes without a hard budget end, if the user wrote a `horizon`."""
    rules: Rules = field(default_factory=Rules)
    target: Target | None = None
    """The number that is predicted; None if a class is."""

    @property
    def task(self) -> Task:
        return Classification(self) if self.target is None else Regression(self, self.target)

    @property
    def needs_backbone(self) -> bool:
        """Whether rows are photographs: bytes, which a classifier reads through a pretrained network."""
        return self.image is not None and self.image.backbone is not None

    @property
    def n_actions(self) -> int:
        return len(self.actions)

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def positive_class(self) -> str | None:
        return None if self.positive is None else self.classes[self.positive]

    def copy(self) -> "Problem":
        """A copy whose tensors can be written into without harm. A deep copy would take ten times as long."""
        twin = _with_own_tensors(self)
        return replace(twin, unmasker=_with_own_tensors(self.unmasker), prices=_with_own_tensors(self.prices))

    def limit(self, budget: Budget) -> float:
        """The most that one row may spend."""
        return (self.cap or self.prices.total) if budget.limit is None else budget.limit

    def up_to_horizon(self, budget: Budget) -> Budget:
        """The hard budget of a training that serves every alpha and every limit up to the horizon."""
        limit = min(self.limit(budget), self.prices.total)
        return Budget(self.horizon if within(limit, self.horizon) else limit)

    @property
    def least_spend(self) -> float:
        """What the actions that are always bought cost together."""
        nothing = torch.zeros(1, self.n_actions, dtype=torch.bool)
        return float(self.prices.along(nothing, torch.tensor([self.rules.always], dtype=torch.int64)).sum())


def _with_own_tensors(original: Any) -> Any:
    twin = copy.copy(original)
    vars(twin).update({name: value.clone() for name, value in vars(original).items() if isinstance(value, Tensor)})
    return twin


def default_horizon(prices: Prices) -> float:
    """Enough to buy any 32 actions."""
    return float(prices.full.sort(descending=True).values[:HORIZON_ACTIONS].sum())
