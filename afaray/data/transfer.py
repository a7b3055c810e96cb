"""Copies one URL into an open file, showing progress."""

import time
from contextlib import closing
from typing import IO

import requests
from rich.console import Console
from rich.filesize import decimal
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn, TransferSpeedColumn
from tenacity import retry, retry_if_exception, stop_after_attempt, wait_exponential

SECONDS_OF_SILENCE = 30.0
MOST_BYTES = 2_000_000_000
_CHUNK_BYTES = 1 << 16
_SECONDS_BETWEEN_LINES = 10.0
_BUSY = (429, 500, 502, 503, 504)


class TransferError(Exception):
    """Its text says why, as the end of a sentence."""


class NotFound(TransferError):
    pass


def transfer(url: str, sink: IO[bytes], console: Console) -> None:
    try:
        _receive(url, sink, console)
    except requests.HTTPError as error:
        # Object stores answer 403 for a file that they do not have.
        kind = NotFound if error.response.status_code in (403, 404) else TransferError
        raise kind(f"the server answered {error.response.status_code} {error.response.reason}") from None
    except (requests.RequestException, ValueError) as error:
        raise TransferError(_cause(error)) from None
    console.print(f"  received {decimal(sink.tell())}")


def _may_pass(error: BaseException) -> bool:
    busy = isinstance(error, requests.HTTPError) and error.response.status_code in _BUSY
    return busy or isinstance(error, requests.exceptions.ChunkedEncodingError)


@retry(retry=retry_if_exception(_may_pass), stop=stop_after_attempt(3), wait=wait_exponential(), reraise=True)
def _receive(url: str, sink: IO[bytes], console: Console) -> None:
    from pooch import HTTPDownloader  # `plan` downloads nothing

    sink.truncate(sink.seek(0))
    # Without `identity` a server may compress, and its length would not be the file's.
    headers = {"Accept-Encoding": "identity"}
    with closing(_Meter(sink, console)) as meter:
        HTTPDownloader(meter, _CHUNK_BYTES, timeout=SECONDS_OF_SILENCE, headers=headers)(url, sink, None)


class _Meter:
    """What pooch reports to: a live bar on a terminal; elsewhere, as in a log file, a line now and then."""

    total = 0

    def __init__(self, sink: IO[bytes], console: Console) -> None:
        self._sink, self._console, self._line_at = sink, console, time.monotonic()
        columns = BarColumn(), DownloadColumn(), TransferSpeedColumn(), TimeRemainingColumn()
        live = console.is_terminal or console.is_jupyter
        self._bar = Progress(*columns, console=console, transient=True, disable=not live)
        self._task = self._bar.add_task("", total=None)
        self._bar.start()

    def update(self, _: int) -> None:
        if max(received := self._sink.tell(), self.total) > MOST_BYTES:
            raise TransferError(f"it is over {decimal(MOST_BYTES)}, far more than the data set")
        self._bar.update(self._task, completed=received, total=self.total or None)
        if self._bar.disable and time.monotonic() - self._line_at >= _SECONDS_BETWEEN_LINES:
            self._console.print(f"  {decimal(received)}" + f" of {decimal(self.total)}" * (self.total > 0))
            self._line_at = time.monotonic()

    def close(self) -> None:
        if not self._bar.disable:
            self._bar.stop()

    reset = close


def _cause(error: Exception) -> str:
    if isinstance(error, requests.Timeout) or "timed out" in str(error):
        return f"the server was silent for {SECONDS_OF_SILENCE:g} seconds"
    causes = {
        requests.exceptions.ChunkedEncodingError: "the connection broke before the end",
        requests.exceptions.SSLError: "no secure connection could be made",
        requests.exceptions.ProxyError: "the proxy could not be reached",
        requests.ConnectionError: "the server could not be reached",
    }
    return next((cause for kind, cause in causes.items() if isinstance(error, kind)), str(error).rstrip("."))
