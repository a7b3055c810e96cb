"""The Ray that a sweep runs on: a private local one, a cluster at an address, or one that the caller started."""

import contextlib
import os
import secrets
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from afaray.errors import InputError
from afaray.sweep.engine.janitor import janitor
from afaray.versions import PACKAGE_FOLDER

# Ray puts sockets about 65 characters below its folder, and a socket's path holds 107.
_LONGEST_TEMPORARY_FOLDER = 22
_IN_A_RAY_JOB = "RAY_JOB_CONFIG_JSON_ENV_VAR"

_DRIVER_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_FORCE_TRIAL_CLEANUP_S": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1e9",
    "TUNE_MAX_PENDING_TRIALS_PG": "1000000",  # the engine sets the limit
    "RAY_TRAIN_COUNT_PREEMPTION_AS_FAILURE": "1",  # or Tune would restart a trial behind the engine's back
    "RAY_AIR_NEW_OUTPUT": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
}
_WORKER_SETTINGS = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


@dataclass(frozen=True)
class Session:
    scratch: Path
    private: bool
    """Whether it is one node that was started for this sweep."""
    owned: bool
    """Whether the connection ends with the sweep, which frees its actors at once."""


@contextlib.contextmanager
def ray_session(cpus: int | None = None, address: str | None = None) -> Iterator[Session]:
    scratch = _scratch_folder()
    with janitor(scratch) as entrust, _environment(_DRIVER_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"ray\.")
        import ray

        owned = not ray.is_initialized()
        if owned and _IN_A_RAY_JOB in os.environ:
            address = address or "auto"
        with contextlib.ExitStack() as stack:
            if owned and address:
                stack.enter_context(_connection(address))
            elif owned:
                stack.enter_context(_private_ray(cpus, scratch, entrust))
            elif address:
                raise InputError("Ray is already running in this process. Leave out the address, or shut it down.")
            yield Session(scratch, owned and not address, owned)


@contextlib.contextmanager
def _connection(address: str) -> Iterator[None]:
    import ray

    from afaray.sweep.engine.ray_private import init_quietly

    if address.startswith(("ray://", "http://", "https://")):
        raise InputError(
            f"{address} is not the address of a head's own port. Run afaray on a node of the cluster with "
            "--address auto, or send it there with 'ray job submit'."
        )
    # Workers run the driver's own afaray, whatever they have installed.
    environment = {"env_vars": _WORKER_SETTINGS, "py_modules": [str(PACKAGE_FOLDER)], "excludes": ["__pycache__"]}
    try:
        init_quietly(address, runtime_env=environment)
    except (ConnectionError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise InputError(f"Cannot connect to Ray at {address!r}: {' '.join(str(error).split())}") from None
    try:
        yield
    finally:
        ray.shutdown()


@contextlib.contextmanager
def _private_ray(cpus: int | None, scratch: Path, entrust: Callable[[psutil.Process], None]) -> Iterator[None]:
    """Left alone, Ray listens on the outward address, queries cloud metadata and writes a token to the home folder."""
    import ray

    from afaray.sweep.engine.allotment import allotted
    from afaray.sweep.engine.ray_private import local_only, start_local

    def entrust_ray() -> None:
        # Ray's servers are the children of this process that were given its temporary folder.
        for child in psutil.Process().children():
            with contextlib.suppress(psutil.Error):
                if any(f"{scratch}{os.sep}session" in word for word in child.cmdline()):
                    for process in (child, *child.children(recursive=True)):
                        entrust(process)

    allotment = allotted(cpus)
    settings = _WORKER_SETTINGS | {
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        # Ray would start a worker for each CPU. Trials never get those, since Tune asks for an environment of its own.
        "RAY_enable_worker_prestart": "0",
        "RAY_prestart_worker_first_driver": "0",
        "TMPDIR": str(scratch),
    }
    with _environment(settings), local_only():
        try:
            try:
                start_local(scratch, allotment)
            except Exception as error:  # Ray raises a bare one when a busy machine makes its start too slow
                raise InputError(
                    f"Ray did not start: {error} If the machine is overloaded, run the same command again later."
                ) from error
            entrust_ray()
            yield
        finally:
            entrust_ray()
            ray.shutdown()


@contextlib.contextmanager
def _environment(settings: dict[str, str]) -> Iterator[None]:
    """Afterwards all variables are as they were, also those that Ray has set."""
    before = dict(os.environ)
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


def _scratch_folder() -> Path:
    parent = tempfile.gettempdir()
    if len(os.fsencode(parent)) > _LONGEST_TEMPORARY_FOLDER and os.access("/tmp", os.W_OK):
        parent = "/tmp"
    return Path(tempfile.mkdtemp(prefix="afaray-", dir=parent))
