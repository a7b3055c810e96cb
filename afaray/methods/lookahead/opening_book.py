"""A wide search in each state that many rows pass through, made once and kept."""

import torch
from torch import Tensor

from afaray.methods.lookahead.routes import Positions, Routes
from afaray.models.mixture.model import Mixture
from afaray.problem import STOP, Observation, Problem

_COMMON = 1 / 32
_OPENINGS = 32
_CONTINUATIONS = 8
_FINALISTS = 3


class OpeningBook:
    """Each state is searched alone, so that no answer depends on which rows came first."""

    def __init__(self, problem: Problem, mixture: Mixture, routes: Routes, few: Tensor, many: Tensor) -> None:
        """Candidates are sifted on the `few` draws, and the finalists compared on the `many`."""
        self._problem, self._mixture, self._routes, self._few, self._many = problem, mixture, routes, few, many
        self._finalists: dict[tuple[float, ...], dict[int, Tensor]] = {}
        self._answers: dict[tuple[float, ...], int] = {}

    def covers(self, observation: Observation) -> Tensor:
        """[rows]: whether the mixture expects many rows to have seen the very same."""
        nothing_given = observation.bought.sum(1) == observation.steps
        return nothing_given & (self._mixture.chance_of(observation.values, observation.mask) >= _COMMON)

    def look_up(self, values: Tensor, positions: Positions, incumbents: Tensor) -> Tensor:
        """As `Routes.winners`, for states that show `values` and in which any promising action may challenge."""
        parts = self._mixture.columns.features(values), positions.bought, positions.money[:, None], incumbents[:, None]
        keys = list(map(tuple, torch.cat([part.double() for part in parts], 1).tolist()))
        for row, key in enumerate(keys):
            if key not in self._answers:
                position = positions.take(torch.tensor([row]))
                position.beliefs.copy_(self._mixture.belief(values[row, None]))
                self._answers[key] = self._search(key[:-1], position, int(incumbents[row]))
        return torch.tensor([self._answers[key] for key in keys])

    def _search(self, key: tuple[float, ...], position: Positions, incumbent: int) -> int:
        def worth_of(actions: Tensor, draws: Tensor) -> Tensor:
            return self._routes.values(position.take(torch.zeros_like(actions)), actions, draws)

        if key not in self._finalists:
            firsts = self._by_promise(position)[: _CONTINUATIONS if position.bought.any() else _OPENINGS]
            best = firsts[worth_of(firsts, self._few)[:, 1].mean(1).argsort(descending=True, stable=True)[:_FINALISTS]]
            self._finalists[key] = dict(zip(best.tolist(), worth_of(best, self._many), strict=True))
        finalists = self._finalists[key]
        if incumbent in finalists or incumbent == STOP:
            own = finalists.get(incumbent, torch.zeros(2, len(self._many)))
        else:
            own = worth_of(torch.tensor([incumbent]), self._many)[0]
        rivals, worth = torch.tensor([incumbent, *finalists]), torch.stack([own, *finalists.values()])
        return int(self._routes.winners(position, rivals[None], worth[None]))

    def _by_promise(self, position: Positions) -> Tensor:
        """The legal actions of one state, by what each tells of the component or opens a discount on."""
        gains, besides = self._routes.information(position.beliefs)
        promise, groups = ((gains + besides) * ~position.bought)[0], self._problem.prices.discount_groups
        if groups is not None:
            promise = promise + groups.float() @ promise @ groups.float()
        order = promise.argsort(descending=True, stable=True)
        return order[position.legal[0, order]]
