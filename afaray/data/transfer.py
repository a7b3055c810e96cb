"""Copies one URL into an open file, showing progress."""

import time
from typing import IO

import requests
from rich.console import Console
from rich.filesize import decimal
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn, TransferSpeedColumn

SECONDS_OF_SILENCE = 30.0
MOST_BYTES = 2_000_000_000
_CHUNK_BYTES = 1 << 16
_SECONDS_BETWEEN_LINES = 10.0


class TransferError(Exception):
    """Its text says why, as the end of a sentence."""


class NotFound(TransferError):
    pass


def transfer(url: str, sink: IO[bytes], console: Console) -> None:
    try:
        # Without `identity` a server may compress, and its length would not be the file's.
        headers = {"Accept-Encoding": "identity"}
        with requests.get(url, stream=True, timeout=SECONDS_OF_SILENCE, headers=headers) as response:
            if response.status_code != requests.codes.ok:
                # Object stores answer 403 for a file that they do not have.
                kind = NotFound if response.status_code in (403, 404) else TransferError
                raise kind(f"the server answered {response.status_code} {response.reason}")
            _receive(response, sink, console)
    except requests.RequestException as error:
        raise TransferError(_cause(error)) from None


def _receive(response: requests.Response, sink: IO[bytes], console: Console) -> None:
    """A live bar on a terminal; elsewhere, as in a log file, a line now and then."""
    length = response.headers.get("Content-Length", "")
    total = int(length) if length.isdecimal() else None
    live = console.is_terminal or console.is_jupyter
    bar = Progress(
        BarColumn(), DownloadColumn(), TransferSpeedColumn(), TimeRemainingColumn(), console=console, transient=True
    )
    task, line_at = bar.add_task("", total=total), time.monotonic()
    try:
        if live:
            bar.start()
        for chunk in response.iter_content(_CHUNK_BYTES):
            sink.write(chunk)
            if max(sink.tell(), total or 0) > MOST_BYTES:
                raise TransferError(f"it is over {decimal(MOST_BYTES)}, far more than the data set")
            bar.update(task, completed=sink.tell())
            if not live and time.monotonic() - line_at >= _SECONDS_BETWEEN_LINES:
                console.print(f"  {decimal(sink.tell())}" + (f" of {decimal(total)}" if total else ""))
                line_at = time.monotonic()
    finally:
        if live:
            bar.stop()
    if total is not None and response.raw.tell() < total:  # urllib3 checks this itself only from version 2
        raise TransferError("the connection broke before the end")
    console.print(f"  received {decimal(sink.tell())}")


def _cause(error: requests.RequestException) -> str:
    if isinstance(error, requests.Timeout) or "timed out" in str(error):
        return f"the server was silent for {SECONDS_OF_SILENCE:g} seconds"
    causes = {
        requests.exceptions.ChunkedEncodingError: "the connection broke before the end",
        requests.exceptions.SSLError: "no secure connection could be made",
        requests.exceptions.ProxyError: "the proxy could not be reached",
        requests.ConnectionError: "the server could not be reached",
    }
    return next((cause for kind, cause in causes.items() if isinstance(error, kind)), str(error).rstrip("."))
