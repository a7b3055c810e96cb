"""What a method's calls receive. Each takes one of these objects, so that it can grow without breaking a plug-in."""

import operator
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, SupportsFloat

import torch

from afaray.errors import ProtocolError
from afaray.methods.memo import Memo
from afaray.methods.state import State
from afaray.models.classifier import MaskedClassifier
from afaray.models.predictors.blend import Blend, beats_network, network_of
from afaray.models.training import Curve
from afaray.problem import Budget, Classifier, Observation, Problem, Rows
from afaray.shards import Shards

if TYPE_CHECKING:
    from afaray.rl.gymnasium_env import AcquisitionEnv, AcquisitionVectorEnv
    from afaray.rl.rewards import Reward
    from afaray.rl.seats import Arrays

SHARED_CLASSIFIER = "classifier"
COMPLETION = "completion"


@dataclass(frozen=True, eq=False)
class PlanContext:
    """A cell before anything is trained."""

    problem: Problem
    budget: Budget
    """The budget of the evaluation."""
    train_budget: Budget
    """The budget that the spec asks to train under: the evaluation's, unless it says otherwise."""


@dataclass(frozen=True, eq=False)
class _Context:
    problem: Problem
    budget: Budget
    seed: int
    pretrained: Mapping[str, State]
    """The states of the pretrainings that `needs` lists, by name."""
    shards: Shards

    @cached_property
    def classifier(self) -> MaskedClassifier:
        """The shared network, frozen. This context has its own copy."""
        return network_of(self.problem, self._shared)

    @cached_property
    def predictor(self) -> Blend:
        """The best shared predictor: that network, blended with trees and a linear model where they help."""
        return Blend(self.problem, self._shared)

    @property
    def better_predictor(self) -> Blend | None:
        """`predictor`, or None if the network, which is many times faster, is not clearly worse."""
        return self.predictor if beats_network(self._shared) else None

    def env_observation(self, observation: Observation) -> "Arrays":
        """A policy's observation, as a vectorised `make_env` would show it."""
        from afaray.rl.seats import view_of

        return view_of(self.classifier.encoder, observation)

    @property
    def _shared(self) -> State:
        if SHARED_CLASSIFIER not in self.pretrained:
            raise ProtocolError("it used the shared classifier, which its needs() does not list")
        return self.pretrained[SHARED_CLASSIFIER]


@dataclass
class Notes:
    """What a training reports, for the `stages` table."""

    curves: dict[str, Curve] = field(default_factory=dict)
    ranking: list[str] | None = None
    core: list[str] | None = None
    """The actions that the method holds to be needed for every row."""


@dataclass(frozen=True, eq=False)
class TrainingContext(_Context):
    """`budget` is what `training_budget` returned. The rows hold only what training missingness left."""

    train: Rows
    validation: Rows
    generator: torch.Generator
    notes: Notes = field(default_factory=Notes)
    memo: Memo = field(default_factory=Memo)
    """Earlier trainings on this split may have left in it the small fits that they have in common."""

    def make_env(
        self,
        num_envs: int | None = None,
        reward: "Reward | None" = None,
        *,
        rows: Rows | None = None,
        classifier: Classifier | None = None,
    ) -> "AcquisitionEnv | AcquisitionVectorEnv":
        """A seeded Gymnasium environment under this budget: by default on `train`, and scored by the shared network."""
        from afaray.rl.gymnasium_env import environment_of
        from afaray.rl.seats import Seats

        rows, network = self.train if rows is None else rows, self.classifier
        seats = Seats(self.problem, rows, self.budget, network.encoder, classifier or network, reward)
        return environment_of(seats, num_envs, int(torch.randint(2**62, (), generator=self.generator)))

    def log(self, step: int, **values: SupportsFloat) -> None:
        """Add a point to the learning curve of each name: `context.log(epoch, loss=loss)`."""
        for name, value in values.items():
            try:
                point = operator.index(step), float(value.detach() if isinstance(value, torch.Tensor) else value)
            except (TypeError, ValueError, RuntimeError):
                given = f"{step!r} and {name}={repr(value)[:60]}"
                raise ProtocolError(f"context.log takes a whole step and single numbers, not {given}") from None
            self.notes.curves.setdefault(name, []).append(point)


@dataclass(frozen=True, eq=False)
class PolicyContext(_Context):
    """`budget` is the evaluation's."""

    state: State
    """What `train` returned; empty if the method trains nothing."""
