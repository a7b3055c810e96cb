import io
import sys
from contextlib import suppress

from afaray.cli.policy_file import Judge, PlugIn, PolicyFile, Unavailable, describe, open_policy, plain_warnings
from afaray.errors import say


def ask(file: PolicyFile, unavailable: Unavailable = None, plug_in: PlugIn = None, judge: Judge = None) -> None:
    """Use an exported policy on one case: it names each test to buy, and you type the result."""
    from afaray.deploy.dialogue import Dialogue

    if isinstance(sys.stdin, io.TextIOWrapper):  # a stray byte is a slip like any other
        sys.stdin.reconfigure(errors="replace")
    if sys.stdin.isatty():
        with suppress(ImportError):
            import readline  # noqa: F401  (gives input() its arrow keys)
    with plain_warnings():
        contents = open_policy(file, plug_in, judge)
        dialogue = Dialogue(contents, unavailable or (), _read)
        say(f"{describe(contents)}.")
        dialogue.hold()


def _read(prompt: str) -> str:
    try:
        line = input(prompt)
    except (EOFError, KeyboardInterrupt):
        print()
        raise
    if not sys.stdin.isatty():  # nothing echoes a piped answer
        say(line)
    return line
