"""Text that a spreadsheet would run as a formula gets an apostrophe in front, and so stays text."""

import re

import pandas as pd

# Text that looks guarded already is guarded again, so that `unguarded` gives back exactly what was written.
_FORMULA = re.compile(r"'*(?:\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r])")
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)


def as_text(frame: pd.DataFrame) -> pd.DataFrame:
    """A copy to write as CSV, with its cells, headings and index guarded. Numbers stay as they are."""
    safe = frame.rename(index=_guarded, columns=_guarded)
    safe.index.names = [_guarded(name) for name in safe.index.names]
    safe.columns.names = [_guarded(name) for name in safe.columns.names]
    for place, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "biufcmM":
            safe.isetitem(place, pd.array([_guarded(cell) for cell in frame.iloc[:, place]], dtype=object))
    return safe


def unguarded(text: str) -> str:
    """The text that `as_text` wrote as `text`."""
    return text[1:] if text.startswith("'") and _guarded(text[1:]) == text else text


def _guarded(value: object) -> object:
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return f"'{value}"
    return value
