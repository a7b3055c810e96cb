"""The one batched episode loop. It owns costs, budgets and stopping; policies only choose."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from afaray.errors import ProtocolError
from afaray.problem.budget import Budget, within
from afaray.problem.policy import STOP, Observation, Policy
from afaray.problem.problem import Problem
from afaray.problem.rows import Rows
from afaray.problem.streams import isolated, stream

# Floating-point results depend on a batch's shape, so rows are always played in chunks of this size.
CHUNK_ROWS = 256
_CELLS_PER_LOOK = 1 << 20


@dataclass(frozen=True, eq=False)
class Trajectories:
    """What each row bought, in order."""

    actions: Tensor
    """[rows, steps] int64, padded with STOP."""
    total_costs: Tensor
    """[rows, steps + 1] float64: the spend after each step, from step 0. A finished row keeps its last."""

    @property
    def lengths(self) -> Tensor:
        return (self.actions != STOP).sum(1)

    def bought(self, given: Tensor, steps: Tensor) -> Tensor:
        """[rows, len(steps), actions] bool: what each row holds after each of `steps`, starting from `given`."""
        n_rows, n_steps = self.actions.shape
        n_actions = given.shape[1]
        bought_at = torch.full((n_rows, n_actions + 1), n_steps + 1)
        # The remainder sends STOP to the spare last column.
        bought_at.scatter_(1, self.actions % (n_actions + 1), torch.arange(1, n_steps + 1).expand(n_rows, -1))
        return (bought_at[:, None, :-1] <= steps.clamp(max=n_steps)[:, None]) | given[:, None]

    @staticmethod
    def join(parts: Iterable["Trajectories"], n_rows: int) -> "Trajectories":
        """Copies each part as it comes: thousands of small tensors, kept, would fragment the heap."""
        whole, start = Trajectories(torch.full((n_rows, 0), STOP), torch.zeros(n_rows, 1, dtype=torch.float64)), 0
        for part in parts:
            width, some = max(whole.actions.shape[1], part.actions.shape[1]), slice(start, start + len(part.actions))
            whole, part, start = whole._widened(width), part._widened(width), some.stop
            whole.actions[some], whole.total_costs[some] = part.actions, part.total_costs
        return whole

    def _widened(self, width: int) -> "Trajectories":
        n_steps = self.actions.shape[1]
        if width == n_steps:
            return self
        actions = functional.pad(self.actions, (0, width - n_steps), value=STOP)
        return Trajectories(actions, self.total_costs[:, torch.arange(width + 1).clamp(max=n_steps)])


def legal_actions(available: Tensor, bought: Tensor, spent: Tensor, prices: Tensor, limit: float) -> Tensor:
    """[rows, actions] bool: available, not yet bought, and at its present price within the limit."""
    return available & ~bought & within(spent[:, None] + prices, limit)


class Episodes:
    """One episode for each of `rows`, advanced together: call `observe`, then `step`, until `observe` gives None.

    With `thrifty`, STOP is legal under a hard budget too.
    """

    def __init__(
        self, problem: Problem, rows: Rows, budget: Budget, generator: torch.Generator, thrifty: bool = False
    ) -> None:
        self.problem = problem
        self.rows = rows
        self.bought = rows.given.clone()
        self.spent = torch.zeros(len(rows), dtype=torch.float64)
        self.steps = torch.zeros(len(rows), dtype=torch.int64)
        # The rows still playing, in the order of the latest observation.
        self.active = torch.arange(len(rows))
        self._stopped = torch.zeros(len(rows), dtype=torch.bool)
        self._limit = problem.limit(budget)
        self._can_stop = budget.soft
        self._must_buy = not (budget.soft or thrifty)
        self._generator = generator
        self._purchases: list[tuple[Tensor, Tensor, Tensor, Tensor]] = []

    def observe(self) -> Observation | None:
        """What the policy may see of the rows that have not stopped and still have a legal action."""
        prices = self.problem.prices.given(self.bought)
        legal = legal_actions(self.rows.available, self.bought, self.spent, prices, self._limit)
        self.active = active = (legal.any(1) & ~self._stopped).nonzero()[:, 0]
        if not len(active):
            return None
        bought, spent = self.bought[active], self.spent[active]
        mask = self.problem.unmasker.columns(bought)
        return Observation(
            values=self.rows.values[active].where(mask, torch.nan),
            mask=mask,
            bought=bought,
            legal=legal[active],
            prices=prices[active],
            money_left=(self._limit - spent).clamp(min=0),
            spent=spent,
            steps=self.steps[active],
            can_stop=self._can_stop,
            generator=self._generator,
        )

    def step(self, request: Tensor) -> None:
        """Carry out a policy's answer to the latest observation."""
        lists = self._checked(request)
        if self._must_buy and bool((lists[:, 0] == STOP).any()):
            raise ProtocolError("it returned STOP under a hard budget while an action was still legal")
        self._buy(self.active, lists)

    def charge(self, lists: Tensor) -> None:
        """Enter purchases [rows, k], padded with STOP, that were made outside the episode, even beyond its budget."""
        made, actions = lists != STOP, lists.clamp(min=0)
        self.spent += (self.problem.prices.along(self.bought, actions) * made).cumsum(1)[:, -1]
        self.steps += made.sum(1)
        self.bought[made.nonzero()[:, 0], lists[made]] = True

    def trajectories(self) -> Trajectories:
        width = int(self.steps.max())
        actions = torch.full((len(self.rows), width), STOP)
        totals = torch.zeros(len(self.rows), width + 1, dtype=torch.float64)
        if self._purchases:
            rows, steps, bought, spent = (torch.cat(part) for part in zip(*self._purchases, strict=True))
            actions[rows, steps] = bought
            totals[rows, steps + 1] = spent
        return Trajectories(actions, totals.cummax(1).values)

    def _checked(self, request: Tensor) -> Tensor:
        expected = f"an integer tensor of shape [{len(self.active)}] or [{len(self.active)}, k]"
        try:
            request = torch.as_tensor(request)
        except (TypeError, ValueError, RuntimeError):
            raise ProtocolError(f"it returned a {type(request).__name__}, not {expected}") from None
        integers = not request.is_floating_point() and request.dtype != torch.bool
        if not integers or request.ndim not in (1, 2) or len(request) != len(self.active) or not request.numel():
            raise ProtocolError(f"it returned {request.dtype} of shape {list(request.shape)}, not {expected}")
        lowest, highest = (int(end) for end in request.aminmax())
        if lowest < STOP or highest >= self.problem.n_actions:
            raise ProtocolError(
                f"it asked for action {lowest if lowest < STOP else highest}; "
                f"actions run from 0 to {self.problem.n_actions - 1}, and STOP is {STOP}"
            )
        return request.long().reshape(len(self.active), -1)

    def _buy(self, rows: Tensor, lists: Tensor) -> None:
        """Each row buys its list up to the first STOP, or stops for good at the first action that it cannot pay."""
        listed, actions, bought = (lists != STOP).cummin(1).values, lists.clamp(min=0), self.bought[rows]
        totals = torch.cat([self.spent[rows, None], self.problem.prices.along(bought, actions)], 1).cumsum(1)
        affordable = within(totals, self._limit)
        self._check_legal(rows, bought, actions, listed & affordable[:, :-1])
        taken = listed & affordable[:, 1:]
        counts = taken.sum(1)
        self._stopped[rows] = (counts == 0) | (counts < listed.sum(1))
        which, places = taken.nonzero().T
        buyers, purchases = rows[which], actions[which, places]
        self._purchases.append((buyers, self.steps[buyers] + places, purchases, totals[which, places + 1]))
        self.bought[buyers, purchases] = True
        self.spent[rows] = totals.gather(1, counts[:, None])[:, 0]
        self.steps[rows] += counts

    def _check_legal(self, rows: Tensor, bought: Tensor, actions: Tensor, asked: Tensor) -> None:
        held = bought.gather(1, actions)
        if actions.shape[1] > 1:
            times_asked = torch.zeros(bought.shape, dtype=torch.int32).scatter_add_(1, actions, asked.int())
            held |= times_asked.gather(1, actions) > 1
        illegal = asked & (held | ~self.rows.available[rows[:, None], actions])
        if illegal.any():
            row, place = illegal.nonzero()[0]
            raise ProtocolError(
                f"it asked for {self.problem.actions[actions[row, place]]!r}, which row "
                f"{int(self.rows.positions[rows[row]])} {'already holds' if held[row, place] else 'cannot buy'}"
            )


def playable_rows(problem: Problem, rows: Rows, budget: Budget) -> Tensor:
    """The indices of the rows that have a legal first action."""
    playable = []
    for index in torch.arange(len(rows)).split(max(1, _CELLS_PER_LOOK // len(problem.columns))):
        episodes = Episodes(problem, rows.take(index), budget, torch.Generator())
        episodes.observe()
        playable.append(index[episodes.active])
    return torch.cat(playable)


def count_capped(problem: Problem, rows: Rows, budget: Budget, played: Trajectories) -> int | None:
    """The episodes that ended with something left to buy, but nothing within a written horizon. None without one."""
    if budget.limit is not None or problem.cap is None:
        return None
    bought = played.bought(rows.given, torch.tensor([played.actions.shape[1]]))[:, 0]
    legal = legal_actions(rows.available, bought, played.total_costs[:, -1], problem.prices.given(bought), problem.cap)
    return int(((rows.available & ~bought).any(1) & ~legal.any(1)).sum())


def chunks(n_rows: int) -> tuple[Tensor, ...]:
    """The row indices of each fixed chunk."""
    return torch.arange(n_rows).split(CHUNK_ROWS)


def play_chunk(
    policy: Policy, problem: Problem, rows: Rows, budget: Budget, seed: int, number: int, thrifty: bool = False
) -> Trajectories:
    """Play all of `rows` to the end as one batch, with the random streams of the chunk of that `number`."""
    episodes = Episodes(problem, rows, budget, stream(seed, "episodes", number), thrifty)
    # A plug-in may draw from the global generators, and must get the same numbers on any shard.
    with isolated(seed, "global in episodes", number), torch.no_grad():
        while (observation := episodes.observe()) is not None:
            episodes.step(policy.act(observation))
    return episodes.trajectories()


def play(
    policy: Policy, problem: Problem, rows: Rows, budget: Budget, seed: int, thrifty: bool = False
) -> Trajectories:
    numbered = enumerate(chunks(len(rows)))
    parts = (play_chunk(policy, problem, rows.take(index), budget, seed, n, thrifty) for n, index in numbered)
    return Trajectories.join(parts, len(rows))
