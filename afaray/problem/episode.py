"""The one batched episode loop. It owns costs, budgets, the rules of the house and stopping; policies only choose."""

import torch
from torch import Tensor
from torch.nn import functional

from afaray.errors import ProtocolError
from afaray.problem.budget import Budget, within
from afaray.problem.decisions import Decision, decision_of
from afaray.problem.policy import STOP, Classifier, Evidence, Observation, Policy
from afaray.problem.problem import Problem
from afaray.problem.rows import Rows
from afaray.problem.streams import isolated, stream
from afaray.problem.trajectories import Trajectories

# Floating-point results depend on a batch's shape, so rows are always played in chunks of this size.
CHUNK_ROWS = 256
_MOST_ROWS_IN_BULK, _CELLS_PER_LOOK = 4096, 1 << 20


def legal_actions(available: Tensor, bought: Tensor, spent: Tensor, prices: Tensor, limit: float) -> Tensor:
    """[rows, actions] bool: available, not yet bought, and at its present price within the limit."""
    return available & ~bought & within(spent[:, None] + prices, limit)


class Episodes:
    """One episode for each of `rows`, advanced together: call `observe`, then `step`, until `observe` gives None.

    With `thrifty`, STOP is legal under a hard budget too. Under `stop_when`, the probabilities of `classifier` end
    episodes; a training, which has none yet, plays on.
    """

    def __init__(
        self,
        problem: Problem,
        rows: Rows,
        budget: Budget,
        generator: torch.Generator,
        thrifty: bool = False,
        classifier: Classifier | None = None,
    ) -> None:
        self.problem = problem
        self.rows = rows
        # All that is ordered, and of that what has no result yet.
        self.bought, self.pending = rows.given.clone(), torch.zeros_like(rows.given)
        self.spent = torch.zeros(len(rows), dtype=torch.float64)
        self.steps = torch.zeros(len(rows), dtype=torch.int64)
        self.round = torch.ones(len(rows), dtype=torch.int64)
        # The rows that `stop_when` has ended.
        self.settled = torch.zeros(len(rows), dtype=torch.bool)
        # The rows still playing, in the order of the latest observation, and what `always` makes each buy now, or STOP.
        self.active, self.owed = torch.arange(len(rows)), torch.full((len(rows),), STOP)
        self._stopped = torch.zeros(len(rows), dtype=torch.bool)
        self._limit, self._rules = problem.limit(budget), problem.rules
        self._can_stop = budget.soft
        self._must_buy = not (budget.soft or thrifty)
        self._generator = generator
        self._classifier = classifier if problem.rules.stops_early else None
        self._purchases: list[tuple[Tensor, Tensor, Tensor, Tensor, Tensor]] = []

    def observe(self) -> Observation | None:
        """What the policy may see of the rows that have not stopped and still have a legal action."""
        prices, legal, owed = self.choices()
        self.active = active = (legal.any(1) & ~self._stopped).nonzero()[:, 0]
        if not len(active):
            return None
        self.owed = owed[active]
        return self.observation(active, prices, legal)

    def choices(self) -> tuple[Tensor, Tensor, Tensor]:
        """Of every row: the present prices, the legal actions, and the action that it owes or STOP."""
        prices = self.problem.prices.given(self.bought)
        legal = legal_actions(self.rows.available, self.bought, self.spent, prices, self._limit)
        return prices, *self._by_the_rules(legal)

    def observation(self, active: Tensor, prices: Tensor, legal: Tensor) -> Observation:
        """Of the rows at `active`, from every row's `choices`."""
        spent = self.spent[active]
        return Observation(
            **vars(self.seen(active)),
            legal=legal[active],
            prices=prices[active],
            money_left=(self._limit - spent).clamp(min=0),
            spent=spent,
            steps=self.steps[active],
            can_stop=self._can_stop,
            generator=self._generator,
            pending=self.pending[active],
            round=self.round[active],
        )

    def seen(self, rows: Tensor) -> Evidence:
        """The results that these rows have in hand."""
        bought = self.bought[rows] & ~self.pending[rows] if self._rules.delayed else self.bought[rows]
        mask = self.problem.unmasker.columns(bought)
        return Evidence(self.rows.values[rows].where(mask, torch.nan), mask, bought)

    def step(self, request: Tensor) -> None:
        """Carry out a policy's answer to the latest observation."""
        lists = self._checked(request)
        if self._classifier is not None:  # any result may settle the case
            lists = lists[:, :1]
        for action, needed in self._rules.requires:  # a policy is asked again once it has a new choice
            unlocks = (lists == needed) & (lists != action).all(1, keepdim=True)
            lists = lists.where(unlocks.cumsum(1) == unlocks, STOP)
        if self._rules.always:
            owed = functional.pad(self.owed[:, None], (0, lists.shape[1] - 1), value=STOP)
            lists = lists.where(self.owed[:, None] == STOP, owed)
        if self._must_buy and bool(((lists[:, 0] == STOP) & ~self.pending[self.active].any(1)).any()):
            raise ProtocolError("it returned STOP under a hard budget while an action was still legal")
        self._buy(self.active, lists)
        if self._rules.delayed:
            self._stopped[self._end_round(self._stopped)] = False

    def charge(self, lists: Tensor) -> None:
        """Enter purchases [rows, k], padded with STOP, that were made outside the episode, even beyond its budget."""
        made, actions = lists != STOP, lists.clamp(min=0)
        self.spent += (self.problem.prices.along(self.bought, actions) * made).cumsum(1)[:, -1]
        self.steps += made.sum(1)
        self.bought[made.nonzero()[:, 0], lists[made]] = True

    def take_up(self, opening: Trajectories) -> None:
        """Start after `opening`, in which each row bought one action at a time, in one round, or else ended."""
        self.steps = opening.lengths
        self.spent, self._stopped = opening.total_costs[:, -1].clone(), self.steps < opening.actions.shape[1]
        rows, steps = (opening.actions != STOP).nonzero().T
        actions = opening.actions[rows, steps]
        self.bought[rows, actions] = True
        self._purchases.append((rows, steps, actions, opening.total_costs[rows, steps + 1], self.round[rows]))

    def trajectories(self) -> Trajectories:
        width = int(self.steps.max())
        actions = torch.full((len(self.rows), width), STOP)
        totals, rounds = torch.zeros(len(self.rows), width + 1, dtype=torch.float64), torch.zeros_like(actions)
        if self._purchases:
            rows, steps, bought, spent, when = (torch.cat(part) for part in zip(*self._purchases, strict=True))
            actions[rows, steps], totals[rows, steps + 1], rounds[rows, steps] = bought, spent, when
        return Trajectories(actions, totals.cummax(1).values, rounds if self._rules.has_rounds else None)

    def _by_the_rules(self, legal: Tensor) -> tuple[Tensor, Tensor]:
        """What is left of `legal`, and the action that each row owes."""
        rules, owed = self._rules, torch.full((len(legal),), STOP)
        if rules.requires:
            legal = legal & rules.unlocked(self.bought)
        for action in reversed(rules.always):
            owed = owed.where(~legal[:, action], action)
        if rules.always:
            legal = legal & ((owed[:, None] == STOP) | (owed[:, None] == torch.arange(legal.shape[1])))
        if self._classifier is not None:
            self._settle(legal.any(1) & ~self._stopped & (owed == STOP))
        if rules.max_rounds is not None:
            legal = legal & (self.round <= min(rules.max_rounds, legal.shape[1]))[:, None]
        return legal, owed

    def _settle(self, playing: Tensor) -> None:
        """Stops the rows that are sure enough for `stop_when`. One that awaits results gets them first."""
        assert self._classifier is not None
        decision = decision_of(self._classifier) or Decision()
        while len(rows := playing.nonzero()[:, 0]):
            outputs = torch.as_tensor(self._classifier.probabilities(self.seen(rows))).float()
            sure = torch.zeros_like(playing).index_put((rows,), ~decision.is_open(self.problem, outputs))
            playing = self._end_round(sure)
            self.settled |= sure & ~playing
            self._stopped |= self.settled

    def _end_round(self, rows: Tensor) -> Tensor:
        """Of the marked `rows`, those that await results get them. Returns which those were."""
        waiting = rows & self.pending.any(1)
        self.pending[waiting] = False
        self.round += waiting
        return waiting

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
        spent = totals[which, places + 1]
        self._purchases.append((buyers, self.steps[buyers] + places, purchases, spent, self.round[buyers]))
        self.bought[buyers, purchases] = True
        if self._rules.delayed:
            self.pending[buyers, purchases] = torch.isin(purchases, torch.tensor(self._rules.delayed))
        self.spent[rows] = totals.gather(1, counts[:, None])[:, 0]
        self.steps[rows] += counts

    def _check_legal(self, rows: Tensor, bought: Tensor, actions: Tensor, asked: Tensor) -> None:
        held = bought.gather(1, actions)
        if actions.shape[1] > 1:
            times_asked = torch.zeros(bought.shape, dtype=torch.int32).scatter_add_(1, actions, asked.int())
            held |= times_asked.gather(1, actions) > 1
        illegal = asked & (held | ~self.rows.available[rows[:, None], actions])
        for action, needed in self._rules.requires:
            illegal |= asked & (actions == action) & ~bought[:, needed, None] & ((actions == needed).cumsum(1) == 0)
        if illegal.any():
            row, place = illegal.nonzero()[0]
            raise ProtocolError(
                f"it asked for {self.problem.actions[actions[row, place]]!r}, which row "
                f"{int(self.rows.positions[rows[row]])} {'already holds' if held[row, place] else 'cannot buy'}"
            )


def playable_rows(problem: Problem, rows: Rows, budget: Budget, classifier: Classifier | None = None) -> Tensor:
    """The indices of the rows that have a legal first action."""
    playable = []
    for index in torch.arange(len(rows)).split(max(1, _CELLS_PER_LOOK // len(problem.columns))):
        episodes = Episodes(problem, rows.take(index), budget, torch.Generator(), classifier=classifier)
        episodes.observe()
        playable.append(index[episodes.active])
    return torch.cat(playable)


def count_capped(problem: Problem, rows: Rows, budget: Budget, played: Trajectories) -> int | None:
    """The episodes that ended with something left to buy, but nothing within a written horizon. None without one."""
    if budget.limit is not None or problem.cap is None:
        return None
    bought = played.bought(rows.given, torch.tensor([played.actions.shape[1]]))[:, 0]
    legal = legal_actions(rows.available, bought, played.total_costs[:, -1], problem.prices.given(bought), problem.cap)
    left = rows.available & ~bought & problem.rules.unlocked(bought)
    return int((left.any(1) & ~(left & legal).any(1)).sum())


def chunks(n_rows: int, size: int = CHUNK_ROWS) -> tuple[Tensor, ...]:
    """The row indices of each fixed chunk."""
    return torch.arange(n_rows).split(size)


def rows_in_bulk(rows: Rows) -> int:
    """The size of a chunk for work so light that the calls would cost more than the answers."""
    return min(_MOST_ROWS_IN_BULK, max(CHUNK_ROWS, _CELLS_PER_LOOK // rows.values.shape[1]))


def play_chunk(
    policy: Policy,
    problem: Problem,
    rows: Rows,
    budget: Budget,
    seed: int,
    number: int,
    thrifty: bool = False,
    classifier: Classifier | None = None,
    opening: Trajectories | None = None,
) -> Trajectories:
    """Play all of `rows` to the end as one batch, with the random streams of the chunk of that `number`."""
    episodes = Episodes(problem, rows, budget, stream(seed, "episodes", number), thrifty, classifier)
    if opening is not None:
        episodes.take_up(opening)
    # A plug-in may draw from the global generators, and must get the same numbers on any shard.
    with isolated(seed, "global in episodes", number), torch.no_grad():
        while (observation := episodes.observe()) is not None:
            episodes.step(policy.act(observation))
    return episodes.trajectories()


def play(
    policy: Policy,
    problem: Problem,
    rows: Rows,
    budget: Budget,
    seed: int,
    thrifty: bool = False,
    classifier: Classifier | None = None,
) -> Trajectories:
    """A light policy that draws nothing may set `in_bulk`, and then gets larger chunks.

    That of a method which shards or ignores the budget must not: shards and precedents keep to the usual chunks.
    """
    numbered = enumerate(chunks(len(rows), rows_in_bulk(rows) if getattr(policy, "in_bulk", False) else CHUNK_ROWS))
    parts = (
        play_chunk(policy, problem, rows.take(index), budget, seed, n, thrifty, classifier) for n, index in numbered
    )
    return Trajectories.join(parts, len(rows))
