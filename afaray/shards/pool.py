"""The actors, and the executor through which a cell uses them."""

import weakref
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import cloudpickle
import torch

Worker = Callable[..., Any]
Prepare = Callable[[], object]
"""Runs on each actor before a worker is unpickled there: it makes a plug-in's modules importable."""


class ShardLost(RuntimeError):
    """A shard's process or node is gone."""


class Host:
    """One actor. It keeps workers between calls, so that their rows or weights travel once."""

    def __init__(self) -> None:
        torch.set_num_threads(1)
        self._workers: dict[int, Worker] = {}

    def load(self, key: int, prepare: Prepare | None, build: bytes, keep: set[int]) -> None:
        if prepare:
            prepare()
        self._workers = {other: worker for other, worker in self._workers.items() if other in keep}
        self._workers[key] = cloudpickle.loads(build)()

    def call(self, key: int, *arguments: Any) -> Any:
        return self._workers[key](*arguments)


class ActorPool:
    """Actors that start on first use and then serve one cell after another."""

    def __init__(self, on_this_node: bool = False) -> None:
        self._on_this_node = on_this_node
        self._actors: list[Any] = []
        self._keys = count()
        self._teams: weakref.WeakValueDictionary[int, Team] = weakref.WeakValueDictionary()

    def team(self, builders: Sequence[Callable[[], Worker]], prepare: Prepare | None) -> "Team":
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=True)
        # They reserve no CPU and stay outside the trial's placement group: a trial waits for its shards while holding
        # its own CPU, so shards that needed one could wait for ever.
        host = ray.remote(num_cpus=0, scheduling_strategy=here if self._on_this_node else "DEFAULT")(Host)
        self._actors += [host.remote() for _ in range(len(builders) - len(self._actors))]
        key, actors = next(self._keys), self._actors[: len(builders)]
        keep = set(self._teams)
        pickled = map(cloudpickle.dumps, builders)
        self.gather([actor.load.remote(key, prepare, own, keep) for actor, own in zip(actors, pickled, strict=True)])

        def team(arguments: Sequence[tuple[Any, ...]]) -> list[Any]:
            return self.gather([a.call.remote(key, *own) for a, own in zip(actors, arguments, strict=True)])

        self._teams[key] = team
        return team

    def gather(self, calls: list[Any]) -> list[Any]:
        import ray

        try:
            return ray.get(calls)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error
        except ray.exceptions.RayError as error:
            for actor in self._actors:
                ray.kill(actor)
            self._actors = []  # the next cell starts fresh ones
            raise ShardLost("a shard's process died: it exited, crashed or ran out of memory.") from error


Team = Callable[[Sequence[tuple[Any, ...]]], list[Any]]
"""Calls each worker with its own arguments, all at once, and returns their answers in order."""


class Shards:
    """The executor that is handed to a method. With one shard all runs in this process and Ray is not needed."""

    def __init__(self, count: int = 1, pool: ActorPool | None = None, prepare: Prepare | None = None) -> None:
        self.count = count
        self._prepare = prepare
        self._pool = pool or ActorPool()

    def deal(self, n_chunks: int) -> list[range]:
        """Whole, consecutive chunks for each shard that gets any."""
        n_shards = min(self.count, n_chunks)
        return [range(n_chunks * shard // n_shards, n_chunks * (shard + 1) // n_shards) for shard in range(n_shards)]

    def team(self, builders: Sequence[Callable[[], Worker]]) -> Team:
        """Build one worker on each shard."""
        if self.count > 1:
            return self._pool.team(builders, self._prepare)
        workers = [build() for build in builders]
        return lambda arguments: [worker(*own) for worker, own in zip(workers, arguments, strict=True)]
