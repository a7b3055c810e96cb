"""A cell: the description of one piece of work, with the stages that it needs."""

from dataclasses import dataclass
from typing import Any

from afaray.methods.contract import Method
from afaray.methods.registry import built_in_methods
from afaray.methods.stages import Stage, View
from afaray.problem import Budget
from afaray.sweep.plugins import PlugIn
from afaray.sweep.resources import Resources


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

    def __call__(self) -> Method:
        kind = self.plug_in.load() if self.plug_in else built_in_methods()[self.name]
        settings = kind.Settings.model_validate_json(self.given_params)
        return kind(**{key: getattr(settings, key) for key in settings.model_fields_set})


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
