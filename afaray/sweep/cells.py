"""Cells and stages: descriptions of work, named by hashes of all that they depend on."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from afaray.methods.contract import Method, SharedClassifier, Trainer
from afaray.methods.registry import built_in_methods
from afaray.problem import Budget
from afaray.problem.missingness import Missingness
from afaray.sweep.plugins import PlugIn

# Raise when a change to episodes, missingness or scoring changes the numbers of every method.
ENGINE_VERSION = 1


def plain_settings(settings: BaseModel) -> dict[str, Any]:
    """As JSON values that are the same in every process, which the order of a set is not."""

    def plain(value: Any) -> Any:
        return sorted(value, key=repr) if isinstance(value, set | frozenset) else to_jsonable_python(value)

    return json.loads(json.dumps(settings.model_dump(), default=plain))


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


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
    method: MethodChoice | None
    """None for the judge."""
    route: tuple[str, ...]
    """The names that lead from the method through `needs()` to what is trained here."""

    def trainer(self) -> Trainer:
        trainer: Trainer = self.method.build() if self.method else SharedClassifier()
        for name in self.route:
            trainer = next(need for need in trainer.needs() if need.name == name)
        return trainer

    def with_needs(self) -> Iterator["Stage"]:
        for need in self.needs.values():
            yield from need.with_needs()
        yield self


@dataclass(frozen=True, eq=False)
class Cell:
    coordinates: dict[str, Any]
    definition: str
    method: MethodChoice
    view: View
    budget: Budget
    target_cost: float | None
    keep_probabilities: bool
    judge: Stage
    pretrained: dict[str, Stage]
    trainings: dict[float | None, Stage | None]
    """The training for each alpha that a target cost chooses among, or under None the only one."""

    @property
    def id(self) -> str:
        return self.coordinates["cell_id"]

    def method_stages(self) -> list[Stage]:
        """What the method needs, each stage once and after those that it needs."""
        tops = [*self.pretrained.values(), *filter(None, self.trainings.values())]
        return list({stage.id: stage for top in tops for stage in top.with_needs()}.values())

    def stages(self) -> list[Stage]:
        return [self.judge, *(stage for stage in self.method_stages() if stage.id != self.judge.id)]
