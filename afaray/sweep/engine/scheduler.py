"""Hands cells to trials, streams their results into the store, and tries again what a fault of the cluster cost."""

import contextlib
import math
import time
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import pyarrow as pa
import ray

from afaray.data.dataset import Dataset
from afaray.errors import InputError
from afaray.methods.contexts import SHARED_CLASSIFIER
from afaray.methods.stages import Stage, View
from afaray.results.files import from_rows
from afaray.results.inventory import read_stage, stage_path
from afaray.results.location import Location
from afaray.results.store import Store
from afaray.sweep.engine.cluster import Capacity, living_nodes, node_has_died, node_is_silent, ran_out_of_memory
from afaray.sweep.engine.progress import ProgressDisplay
from afaray.sweep.engine.queue import Broken, CellQueue, Failure, Offer
from afaray.sweep.engine.session import Session
from afaray.sweep.engine.trial import EVALUATION, Job, Report, tail
from afaray.sweep.plan.cells import Cell
from afaray.sweep.plan.resume import describe_damage
from afaray.sweep.spec.schema import Resources
from afaray.versions import shared_versions

_STAGE_BYTES_KEPT = 256 << 20


class ObjectStore:
    def __init__(self, datasets: Mapping[str, Dataset], folder: Location) -> None:
        self._datasets, self._folder = datasets, folder
        self._dataset_references: dict[str, Any] = {}
        self._stages: OrderedDict[str, tuple[Any, int]] = OrderedDict()
        self._stage_bytes = 0

    def dataset(self, key: str) -> Any:
        if key not in self._dataset_references:
            self._dataset_references[key] = ray.put(self._datasets[key])
        return self._dataset_references[key]

    def stage(self, stage_id: str) -> Any | None:
        """None if its file has gone missing or been damaged."""
        if stage_id not in self._stages:
            if (blob := read_stage(self._folder, stage_id)) is None:
                return None
            self._stage_bytes += len(blob)
            while self._stages and self._stage_bytes > _STAGE_BYTES_KEPT:
                self._stage_bytes -= self._stages.popitem(last=False)[1][1]
            self._stages[stage_id] = ray.put(blob), len(blob)
        self._stages.move_to_end(stage_id)
        return self._stages[stage_id][0]


# A method that ends its own process will do so again, and each try costs a new worker. A lost node is no fault of its.
_TRIES, _TRIES_IF_NODES_ARE_LOST = 2, 10
_DIED = "The worker process died: it exited, crashed or ran out of memory."
_NO_MEMORY = (
    "Ray killed the cell because its machine ran out of memory, with no other cell beside it. Give the method smaller "
    "'params' or the data set fewer rows. On a cluster, 'resources: {memory_gb: N}' sends it to a larger machine."
)
_NODES_LOST = f"The cell lost a node {_TRIES_IF_NODES_ARE_LOST} times."
_MOST_FAILED_STARTS = 10
_PENDING_FOR_AN_AUTOSCALER = 128
_SECONDS_BETWEEN_ROUNDS = 1.0


@dataclass(eq=False)
class _Running:
    job: Job
    actor: Any
    resources: Resources
    """More than the cell's own, once it has run out of memory."""
    since: float = field(default_factory=time.monotonic)
    timed_out: bool = False

    @property
    def stage(self) -> Stage | None:
        return next(iter(self.job.to_train), None)

    @property
    def on_the_clock(self) -> bool:
        """Training the judge or the shared classifier falls to any cell, so it is none's own time."""
        return self.stage is None or self.stage.name not in (self.job.cell.judge.name, SHARED_CLASSIFIER)


@dataclass(eq=False)
class Scheduler:
    queue: CellQueue
    store: Store
    object_store: ObjectStore
    capacity: Capacity
    progress: ProgressDisplay
    session: Session
    finished: Collection[str]
    """Cells on the board only for their stages."""
    shards_for: Callable[[Cell], int]
    should_end: Callable[[], bool]
    after_first_seed: Callable[[], None] = lambda: None

    def __post_init__(self) -> None:
        self._queues: dict[Resources, deque[Offer]] = defaultdict(deque)
        self._pending: dict[str, Resources] = {}
        self._running: dict[str, _Running] = {}
        # By the hash of each actor: a handle would keep it alive.
        self._last_views: dict[int, View] = {}
        self._n_trials, self._n_cells = Counter[Resources](), Counter[Resources]()
        self._tries = Counter[tuple[str, bool]]()
        self._failed_starts, self._next_round = 0, 0.0
        self._versions = None if self.session.private else shared_versions()
        self._make_rounds()

    def next_trial(self, trial_id: str) -> Resources | None:
        for resources in self.capacity.slots:
            if self._n_trials[resources] < self._n_cells[resources] or self._enqueue(resources):
                self._pending[trial_id] = resources
                self._n_trials[resources] += 1
                return resources
        return None

    def start(self, trial_id: str, actor: Any) -> None:
        resources = self._pending.pop(trial_id)
        offer = self._queues[resources].popleft()
        cell, owned = self.queue.exchange(offer, resources, self._last_views.get(hash(actor), offer[0].view))
        self._last_views[hash(actor)] = cell.view
        self._failed_starts, stages = 0, cell.stages()
        stored = {stage.id: self.object_store.stage(stage.id) for stage in stages if stage not in owned}
        for lost in [stage_id for stage_id, reference in stored.items() if reference is None]:
            self.progress.say(f"Warning: {describe_damage(stage_path(self.store.folder, lost))}")
            del stored[lost]
        job = Job(
            cell=cell,
            to_train=[stage for stage in stages if stage.id not in stored],
            evaluate=cell.id not in self.finished,
            dataset=self.object_store.dataset(cell.view.data),
            shards=self.shards_for(cell) if resources == cell.resources else 1,
            output=self.session.scratch / f"{trial_id}.output",
            versions=self._versions,
            leads=self.queue.leads(cell),
            memo=self.queue.take_memo(cell),
        )
        # An actor takes its calls in order, so this one comes before Tune's first step.
        actor.take.remote(job, **stored)
        self._running[trial_id] = _Running(job, actor, resources)
        self.progress.cell_started(cell)

    def receive(self, trial_id: str, report: Report) -> None:
        running = self._running[trial_id]
        if report.mismatch:
            raise InputError(report.mismatch)
        if report.failure and report.shard_lost:
            self._retry_or_fail(self._finish(trial_id), report.failure)
        elif report.failure:
            self._fail(self._finish(trial_id), report.failure)
        else:
            self.store.add_log(running.stage.id if running.stage else running.job.cell.definition, report.output)
            if running.stage and report.blob is not None:
                self.store.add_stage(running.stage.id, report.blob)
                self.queue.stage_stored(running.stage.id)
                running.since += 0 if running.on_the_clock else report.seconds
                running.job.to_train.pop(0)
            tables = {name: pa.ipc.open_stream(rows).read_all() for name, rows in report.tables.items()}
            if tables:
                (self.store.add_batch if report.files else self.store.add)(tables | report.files)
            if report.done:
                self.queue.cell_ended(running.job.cell, report.memo and ray.put(report.memo))
                self.progress.cell_done(self._finish(trial_id).job.cell)

    def lose(self, trial_id: str, details: str) -> None:
        if trial_id in self._pending:
            self._n_trials[self._pending.pop(trial_id)] -= 1
            # A silent node counts here: behind a firewall every start would fail so, for ever.
            self._failed_starts += not node_has_died(details)
            if self._failed_starts >= _MOST_FAILED_STARTS + sum(self.capacity.slots.values()):
                raise InputError(f"Ray cannot start a worker. Finished cells are kept. Ray says:\n{details.strip()}")
        elif trial_id in self._running:
            running, output = self._running[trial_id], ""
            with contextlib.suppress(OSError), running.job.output.open("rb") as file:
                output = tail(file)
            self._finish(trial_id)
            stage, timeout = running.stage.name if running.stage else EVALUATION, running.job.cell.timeout
            if running.timed_out and timeout:
                error = f"The cell did not end within its timeout of {timeout:g} s."
                self._fail(running, Failure(stage, error, "", output), timeout)
            else:
                self._retry_or_fail(running, Failure(stage, _DIED, details, output))

    def goes_on(self) -> bool:
        if self.should_end() or (self.queue.exhausted and not self._n_cells.total()):
            return False
        self.store.flush_if_due()
        if self.progress.first_seed_has_ended():
            self.store.flush()
            self.after_first_seed()
        if time.monotonic() >= self._next_round:
            self._make_rounds()
        return True

    def _make_rounds(self) -> None:
        if not (self.session.private and self.capacity.slots):
            self.capacity.update([node["Resources"] for node in living_nodes()])
            self.progress.slots = self.capacity.cpus
        now = time.monotonic()
        for running in self._running.values():
            if running.on_the_clock and now - running.since > (running.job.cell.timeout or math.inf):
                running.timed_out = True
                ray.kill(running.actor)
        self._next_round = now + _SECONDS_BETWEEN_ROUNDS

    def _enqueue(self, resources: Resources) -> bool:
        # Without one pending trial of its size, Tune would give up a freed actor for a trial of another size.
        spare = 1 if self.session.private else _PENDING_FOR_AN_AUTOSCALER
        cpus = resources.cpus + sum(size.cpus * count for size, count in self._n_cells.items())
        over_limit = not self.session.private and cpus > self.capacity.most_cpus + 1e-9
        if over_limit or self._n_cells[resources] >= self.capacity.slots[resources] + spare:
            return False
        offer = self.queue.offer(resources)
        for cell, failure in self.queue.take_doomed():
            self._record_failure(cell, failure)
        if offer:
            self._queues[resources].append(offer)
            self._n_cells[resources] += 1
        return offer is not None

    def _finish(self, trial_id: str) -> _Running:
        running = self._running.pop(trial_id)
        self._n_cells[running.resources] -= 1
        self._n_trials[running.resources] -= 1
        running.job.output.unlink(missing_ok=True)
        return running

    def _retry_or_fail(self, running: _Running, failure: Failure) -> None:
        cell, details = running.job.cell, failure.traceback
        if ran_out_of_memory(details):
            self._make_room(running, failure)
            return
        node_lost = not self.session.private and (node_has_died(details) or node_is_silent(details))
        attempt = (running.stage.id if running.stage else cell.id, node_lost)
        self._tries[attempt] += 1
        if self._tries[attempt] < (_TRIES_IF_NODES_ARE_LOST if node_lost else _TRIES):
            self.queue.try_again(cell)
            self.progress.cell_lost(cell, "node" if node_lost else "process")
        else:
            self._fail(running, replace(failure, error=_NODES_LOST) if node_lost else failure)

    def _make_room(self, running: _Running, failure: Failure) -> None:
        cell = running.job.cell
        if roomier := self.capacity.roomier(running.resources, cell.coordinates["method"]):
            self.queue.enlarge(cell, roomier)
            self.queue.try_again(cell)
            self.progress.cell_crowded_out(cell)
        else:
            # Ray goes on to list the command lines of all large processes, which are not for a folder that is shared.
            details = failure.traceback.partition("Top 10 memory users")[0]
            self._fail(running, replace(failure, error=_NO_MEMORY, traceback=details))

    def _fail(self, running: _Running, failure: Failure, timeout: float = math.inf) -> None:
        broken = Broken(running.stage.id, failure, timeout) if running.stage else None
        self.queue.cell_failed(running.job.cell, broken)
        self.queue.cell_ended(running.job.cell)
        self._record_failure(running.job.cell, failure)

    def _record_failure(self, cell: Cell, failure: Failure) -> None:
        self.store.add({"failures": from_rows("failures", [cell.coordinates | asdict(failure)])})
        self.progress.cell_failed(cell, failure)
