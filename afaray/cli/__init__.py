"""The command line. Commands import what they need when they run, so that `--help` is instant."""

import io
import sys
from importlib import import_module
from importlib.util import find_spec

import typer

from afaray.cli import listing
from afaray.errors import InputError

BAD_INPUT = 2
INTERRUPTED = 130

app = typer.Typer(
    help="Compare active feature acquisition policies.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for name in ("init", "data", "plan", "run", "status", "debug", "report", "export", "ask", "evaluate"):
    if find_spec(f"{__name__}.{name}"):
        app.command(name)(getattr(import_module(f"{__name__}.{name}"), name))
app.command("list")(listing.listing)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label must not crash a terminal that lacks its letters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="afaray")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
