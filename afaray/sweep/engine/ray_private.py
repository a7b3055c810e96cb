"""All that afaray uses of the private names of Ray and Tune: a loop that serves the scheduler, and a quiet start.

A trial asks for resources and gets its cell only when it starts. So the order of cells is the engine's, and trials
that wait for an autoscaler cost little.
"""

import contextlib
import logging
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol
from unittest import mock

import ray
from ray import tune
from ray._common.utils import get_system_memory
from ray._private import node, ray_constants, utils
from ray.tune.experiment import Trial
from ray.tune.progress_reporter import TrialProgressCallback
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from afaray.sweep.engine.trial import CellTrial, Report
from afaray.sweep.spec.schema import Resources


class Dispatcher(Protocol):
    def next_trial(self, trial_id: str) -> Resources | None: ...

    def start(self, trial_id: str, actor: Any) -> None: ...

    def receive(self, trial_id: str, report: Report) -> None: ...

    def lose(self, trial_id: str, details: str) -> None: ...

    def goes_on(self) -> bool:
        """Called between events, about ten times a second at least."""
        ...


class _Ended(BaseException):
    """Tune lets this through untouched. It would wrap an Exception, and then wait seconds for busy actors."""


@contextlib.contextmanager
def _past_tune() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise _Ended(error) from None


def run_trials(dispatcher: Dispatcher, scratch: Path, free_actors: bool) -> None:
    """Without `free_actors`, they end with the connection to Ray."""
    logger, scheduler, fault = logging.getLogger("ray"), _NoPreference(), None
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        tune.run(
            CellTrial,
            name="sweep",
            search_alg=_Offers(dispatcher),
            scheduler=scheduler,
            callbacks=[_Events(dispatcher, scheduler)],
            num_samples=-1,
            reuse_actors=True,
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            storage_path=str(scratch / "tune"),
            verbose=0,
        )
    except _Ended as ended:
        (fault,) = ended.args
    finally:
        logger.setLevel(level)
        if free_actors and scheduler.controller:
            scheduler.controller._actor_manager.cleanup()
    if fault:
        raise fault


class _NoPreference(FIFOScheduler):
    """Prefers no trial, so that Tune gives a freed actor to one that has asked for none yet.

    By default it goes to the oldest, whose own actor is still starting, and that start is cancelled. With short trials
    a second actor then never comes up.
    """

    controller: Any = None

    def choose_trial_to_run(self, tune_controller: Any) -> None:
        if self.controller is None:
            self.controller = tune_controller._tune_controller
            _survive_any_failure(self.controller._actor_manager)

    def forget(self, trial: Trial) -> None:
        """Tune keeps every trial, and a folder for each."""
        controller = self.controller
        controller._trials.remove(trial)
        for kind in ("live_trials", "stopped_trials", "failed_trials", "resetting_trials", "trials_to_cache"):
            getattr(controller, f"_{kind}").discard(trial)
        controller._trial_metadata.pop(trial.trial_id, None)
        shutil.rmtree(trial.local_path, ignore_errors=True)


def _survive_any_failure(manager: Any) -> None:
    """Tune ends the experiment on an error that it does not know, such as Ray's own kill for lack of memory."""
    handle = manager._actor_task_failed

    def failed(tracked_actor_task: Any, exception: Exception) -> None:
        if not isinstance(exception, ray.exceptions.RayActorError | ray.exceptions.RayTaskError):
            exception = ray.exceptions.RayActorError(error_msg=str(exception))
        handle(tracked_actor_task, exception)

    manager._actor_task_failed = failed


class _Offers(Searcher):
    """The results folder is the sweep's only state, so there is nothing for Tune to save."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__()
        self._dispatcher, self._live = dispatcher, set[str]()

    def suggest(self, trial_id: str) -> Any:
        with _past_tune():
            if resources := self._dispatcher.next_trial(trial_id):
                self._live.add(trial_id)
                return {"resources": resources.for_ray()}
        return None if self._live else Searcher.FINISHED

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        self._live.discard(trial_id)

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).touch()


class _Events(TrialProgressCallback):
    """Of this kind, so that Tune does not add its own, which keeps every trial."""

    def __init__(self, dispatcher: Dispatcher, scheduler: _NoPreference) -> None:
        self._dispatcher, self._scheduler = dispatcher, scheduler
        self._ended: list[Trial] = []

    def on_trial_start(self, iteration: int, trials: Any, trial: Trial, **info: Any) -> None:
        with _past_tune():
            self._dispatcher.start(trial.trial_id, trial.temporary_state.ray_actor)

    def on_trial_result(self, iteration: int, trials: Any, trial: Trial, result: dict[str, Any], **info: Any) -> None:
        with _past_tune():
            self._dispatcher.receive(trial.trial_id, result.pop("report").open())

    def on_trial_complete(self, iteration: int, trials: Any, trial: Trial, **info: Any) -> None:
        self._ended.append(trial)

    def on_trial_error(self, iteration: int, trials: Any, trial: Trial, **info: Any) -> None:
        self._ended.append(trial)
        with _past_tune():
            self._dispatcher.lose(trial.trial_id, Path(trial.error_file).read_text().partition("\n")[2])

    def on_step_end(self, iteration: int, trials: Any, **info: Any) -> None:
        with _past_tune():
            while self._ended:
                self._scheduler.forget(self._ended.pop())
            if not self._dispatcher.goes_on():
                raise _Ended(None)


def init_quietly(address: str, **options: Any) -> None:
    with (
        # This thread would print a worker's death to standard output. The failures table says it better.
        mock.patch.object(ray._private.worker, "listen_error_messages", lambda *_: None),
        # Under `uv run`, Ray would copy the working folder and have uv make another environment for the workers.
        mock.patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
    ):
        ray.init(address, log_to_driver=False, logging_level=logging.CRITICAL, **options)


@contextlib.contextmanager
def local_only() -> Iterator[None]:
    """A Ray that is started inside listens on loopback alone, and knows only the token that is then set."""
    # Ray remembers the first token that it reads; ours must neither meet an earlier one nor outlast the sweep.
    tokens = ray._raylet.AuthenticationTokenLoader.instance()
    with (
        mock.patch.dict(os.environ, {ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0"}),
        # The variable above is read when Ray is imported, which has happened in this process.
        mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        lean_nodes(),
    ):
        tokens.reset_cache()
        try:
            yield
        finally:
            tokens.reset_cache()


@contextlib.contextmanager
def lean_nodes() -> Iterator[None]:
    """Nodes started inside have no process that a sweep does not need. Ray has no public switch for that."""
    # Even without the dashboard the API server starts, and it makes the metadata queries.
    starters = ("start_api_server", "start_monitor", "start_log_monitor")
    unneeded: dict[str, Any] = dict.fromkeys(starters, lambda *_, **__: None)
    # With ray[default] installed, each node's agent would load for seconds and then serve metrics.
    bare_agent = mock.patch.object(utils, "get_dashboard_dependency_error", ImportError)
    with mock.patch.multiple(node.Node, **unneeded), bare_agent:
        yield


def start_local(scratch: Path, arguments: dict[str, int]) -> None:
    init_quietly("local", include_dashboard=False, _temp_dir=str(scratch), **arguments)


def machine_cpus() -> int:
    return utils.get_num_cpus(override_docker_cpu_warning=True)


def memory_arguments(most_bytes: int) -> dict[str, int]:
    """For `ray.init`, so that its object store and its workers share this much."""
    memory = min(most_bytes, get_system_memory())
    store = max(utils.resolve_object_store_memory(memory), ray_constants.OBJECT_STORE_MINIMUM_MEMORY_BYTES)
    return {"object_store_memory": store, "_memory": max(1, memory - store)}
