"""How Ctrl-C, SIGTERM and a hang-up end a sweep or a download."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any


@contextlib.contextmanager
def deferred_signals() -> Iterator[set[int]]:
    """Only note signals, so that the sweep ends between events with all finished cells written."""
    received: set[int] = set()

    def note(number: int, frame: Any) -> None:
        # A second Ctrl-C is a person's. A second SIGTERM may come from the same scheduler, in the middle of a write.
        if received and number == signal.SIGINT:
            raise KeyboardInterrupt
        received.add(number)

    with signals_handled(note):
        yield received


@contextlib.contextmanager
def signals_handled(handler: Callable[[int, Any], Any]) -> Iterator[None]:
    numbers = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        numbers.append(signal.SIGHUP)
    in_main_thread = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, handler) for number in numbers if in_main_thread}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)
