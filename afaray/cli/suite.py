"""`afaray suite`, and the part of `afaray run` that reports a new method among a suite's results."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from afaray.cli.common import SOME_CELLS_FAILED, Address, Cpus, Only, note, resumable
from afaray.cli.display import print_table
from afaray.errors import InputError, say

if TYPE_CHECKING:
    from afaray.results.reading import Results
    from afaray.suite.place import Suite
    from afaray.suite.standings import Table

_SCORE = "the judge's test score, averaged over the budgets"


def suite(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A suite's name, or its folder.")] = "v1",
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the leaderboard as the manual's page.")] = False,
    remake: Annotated[bool, typer.Option("--remake", help="Run the suite's methods and publish their cells.")] = False,
    methods: Annotated[
        list[str] | None, typer.Option("--method", metavar="NAME", help="Remake this method alone. You may repeat it.")
    ] = None,
    only: Only = None,
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="Where to run. Default: results/suite-NAME-remake.")
    ] = None,
    cpus: Cpus = None,
    address: Address = None,
) -> None:
    """Show a suite's published leaderboard, or remake its results."""
    from afaray.suite.place import find_suite

    found = find_suite(name)
    if remake:
        with resumable() as exit_at_once:
            from afaray.suite import running
            from afaray.sweep.run import Options

            options = Options(cpus, address, exit_process=exit_at_once)
            if running.remake(found, methods or [], out, ",".join(only or ()), options, note):
                raise typer.Exit(SOME_CELLS_FAILED)
    elif methods or only or out or cpus or address:
        raise InputError("these options go with --remake. To run a new method: afaray run --suite v1 --method M.")
    elif markdown:
        say("\n\n".join(_page(found)))
    else:
        tables = _published_tables(found.results())
        for title, (header, rows) in tables.items():
            print_table(title, header, [rows])
        if not tables:
            say(f"The suite {found.name} has no published results yet.")


def print_standings(results: "Results", method: str) -> None:
    from afaray.suite.standings import against_the_best, leaderboard, standings

    if not (problems := list(standings(results, method))):
        return
    header, rows = against_the_best(problems, method)
    print_table(f"{method}: {_SCORE}, and its difference seed by seed [95 % interval]", header, [rows])
    header, rows = leaderboard(problems, method)
    if rows:
        print_table(f"The share of the other methods that each is ahead of, where {method} ran", header, [rows])


def _published_tables(results: "Results | None") -> dict[str, "Table"]:
    from afaray.suite.standings import leaderboard, ranking, standings

    if results is None or not (problems := list(standings(results))):
        return {}
    each = {f"{problem.title} (seeds: {len(problem.scores)})": ranking(problem) for problem in problems}
    return {"Over all problems": leaderboard(problems), **each}


def _page(found: "Suite") -> Iterator[str]:
    from tabulate import tabulate

    yield "# Leaderboard"
    tables = _published_tables(found.results())
    if not tables:
        yield f"The [suite](suite.md) `{found.name}` has no published results yet."
        return
    yield (
        f"These are the published results of the [suite](suite.md) `{found.name}`, as `afaray suite {found.name} "
        f"--markdown` prints them.\nEach figure is {_SCORE}, with its 95 % interval over seeds.\n"
        "“Ahead of” is the share of the other methods that a method outscores, averaged over its problems."
    )
    for title, (header, rows) in tables.items():
        yield f"## {title}"
        yield tabulate(rows, header, "github", disable_numparse=True)
