"""The errors and messages that users see."""

import re
import sys
from collections.abc import Iterable
from difflib import get_close_matches

Place = tuple[str | int, ...]
_MOST_CHOICES_SHOWN = 30
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class InputError(ValueError):
    """A spec, table or folder that the user has to fix. The message says what, where and how."""

    def __init__(self, message: str, place: Place = ()) -> None:
        super().__init__(message)
        # Keys that lead to the fault from the spec entry being read; the spec reader turns them into a line.
        self.place = place


class ProtocolError(RuntimeError):
    """A method broke a rule of the protocol."""


def unknown(kind: str, name: object, choices: Iterable[str]) -> str:
    """The message for a name that is not among `choices`, with the nearest one."""
    valid = list(choices)
    by_folded = {choice.casefold(): choice for choice in valid}
    nearest = get_close_matches(str(name).casefold(), by_folded, n=1, cutoff=0.5)
    message = f"unknown {kind} {name!r}."
    if nearest:
        message += f" Did you mean {by_folded[nearest[0]]!r}?"
    if not valid:
        return f"{message} There are none to choose from."
    more = ", ..." if len(valid) > _MOST_CHOICES_SHOWN else "."
    return f"{message} Choose from: {', '.join(valid[:_MOST_CHOICES_SHOWN])}{more}"


def printable(text: str) -> str:
    """With control codes spelt out, so that a name from a file cannot command a terminal. Line breaks stay."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def say(text: str) -> None:
    print(printable(text))


def warn(text: str) -> None:
    sys.stdout.flush()
    print(printable(f"Warning: {text}"), file=sys.stderr)
