"""Episodes split over the rows that are played."""

from collections.abc import Callable
from functools import partial

from afaray.problem import Budget, Policy, Problem, Rows, Trajectories, play_chunk
from afaray.problem.episode import chunks
from afaray.shards.pool import Shards


class _Player:
    def __init__(
        self, build_policy: Callable[[], Policy], problem: Problem, budget: Budget, seed: int, thrifty: bool
    ) -> None:
        self._play = partial(play_chunk, build_policy(), problem, budget=budget, seed=seed, thrifty=thrifty)

    def __call__(self, numbered: dict[int, Rows]) -> list[Trajectories]:
        return [self._play(rows, number=number) for number, rows in numbered.items()]


def roll_out(
    build_policy: Callable[[], Policy],
    problem: Problem,
    rows: Rows,
    budget: Budget,
    seed: int,
    shards: Shards,
    thrifty: bool,
) -> Trajectories:
    """What `afaray.problem.play` gives, with each shard building the policy and playing whole chunks."""
    indices = chunks(len(rows))
    shares = shards.deal(len(indices))
    team = shards.team([partial(_Player, build_policy, problem, budget, seed, thrifty)] * len(shares))
    played = team([({number: rows.take(indices[number]) for number in share},) for share in shares])
    return Trajectories.join([part for parts in played for part in parts], len(rows))
