"""Cells and stages: descriptions of work, named by hashes of all that they depend on."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from afaray.methods.contract import Method, Pretraining, Trainer
from afaray.methods.registry import built_in_methods
from afaray.problem import Budget
from afaray.problem.missingness import Missingness
from afaray.sweep.plugins import PlugIn
from afaray.sweep.resources import Resources

# Raise when a change to episodes, missingness or scoring changes the numbers of every method.
ENGINE_VERSION = 1

Blobs = Mapping[str, bytes]
"""Trained stages by id."""


def plain_settings(settings: BaseModel) -> dict[str, Any]:
    """As JSON values that are the same in every process, which the order of a set is not."""

    def plain(value: Any) -> Any:
        return sorted(value, key=repr) if isinstance(value, set | frozenset) else to_jsonable_python(value)

    return json.loads(json.dumps(settings.model_dump(), default=plain))


as_json = json.JSONEncoder(sort_keys=True).encode


def hashed(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def digest(*parts: Any) -> str:
    return hashed(as_json(parts))


@dataclass(frozen=True, eq=False)
class MethodChoice:
    """Enough to build a method on any worker."""

    name: str
    params: str
    """JSON of every setting, defaults included."""
    given_params: str
    family: str
    sharding: str | None
    plug_in: PlugIn | None

    def build(self) -> Method:
        kind = self.plug_in.load() if self.plug_in else built_in_methods()[self.name]
        settings = kind.Settings.model_validate_json(self.given_params)
        return kind(**{key: getattr(settings, key) for key in settings.model_fields_set})


@dataclass(frozen=True)
class View:
    """The rows of one data set and seed, as some missingness leaves them."""

    data: str
    """The digest of the data set."""
    seed: int
    missingness: Missingness = field(default_factory=Missingness)
    own_rule: bool = False
    """Whether the data set's own training missingness applies."""


@dataclass(frozen=True, eq=False)
class Stage:
    id: str
    name: str
    view: View
    budget: Budget
    needs: dict[str, "Stage"]
    origin: MethodChoice | type[Pretraining]
    """The method that needs it, or a pretraining that the sweep adds itself, such as the judge."""
    route: tuple[str, ...]
    """The names that lead from the origin through `needs()` to what is trained here."""

    def trainer(self) -> Trainer:
        trainer: Trainer = self.origin.build() if isinstance(self.origin, MethodChoice) else self.origin()
        for name in self.route:
            trainer = next(need for need in trainer.needs() if need.name == name)
        return trainer

    def with_needs(self) -> Iterator["Stage"]:
        for need in self.needs.values():
            yield from need.with_needs()
        yield self


@dataclass(frozen=True, eq=False)
class Candidate:
    """A method with one choice of settings, and its stages."""

    method: MethodChoice
    pretrained: dict[str, Stage]
    trainings: dict[float | None, Stage | None]
    """The training for each alpha that a target cost chooses among, or under None the only one."""

    def last_stages(self) -> list[Stage]:
        return [*self.pretrained.values(), *filter(None, self.trainings.values())]


@dataclass(frozen=True, eq=False)
class Cell:
    coordinates: dict[str, Any]
    definition: str
    view: View
    budget: Budget
    target_cost: float | None
    keep_probabilities: bool
    judge: Stage
    candidates: tuple[Candidate, ...]
    """More than one if the method is tuned."""
    referee: Stage | None
    """The shared classifier, which scores tuning candidates that have no classifier of their own."""
    completion: bool
    resources: Resources
    timeout: float | None

    @property
    def id(self) -> str:
        return self.coordinates["cell_id"]

    @property
    def method(self) -> MethodChoice:
        """For what all candidates share: the name, the family and the code."""
        return self.candidates[0].method

    def method_stages(self) -> list[Stage]:
        """What the method needs, each stage once and after those that it needs."""
        tops = [self.referee, *(stage for candidate in self.candidates for stage in candidate.last_stages())]
        return list({stage.id: stage for top in tops if top for stage in top.with_needs()}.values())

    def stages(self) -> list[Stage]:
        return [self.judge, *(stage for stage in self.method_stages() if stage.id != self.judge.id)]
