"""`afaray report`, and the options that it shares with the modules in analysis/."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from afaray.cli.common import Folder
from afaray.cli.policy_file import plain_warnings
from afaray.errors import InputError, say, warn

if TYPE_CHECKING:
    from afaray.report import Study


def _option(metavar: str, text: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=text)


def study_command(write: Callable[["Study", str | None, bool], Iterable[Any]], **defaults: Any) -> Callable[..., None]:
    """A command that opens a study, hands it to `write` with `--out` and `--force`, and prints what that returns."""

    def command(
        folder: Folder,
        out: Annotated[str | None, _option("DIR", "Write here, not into the results folder.")] = None,
        metric: Annotated[str | None, _option("NAME", "A score; by default each data set's own.")] = defaults.get(
            "metric"
        ),
        classifier: Annotated[
            str | None, _option("judge|own", "Whose scores count. Default: compare by the judge, recommend the better.")
        ] = defaults.get("classifier"),
        methods: Annotated[
            list[str] | None, _option("LABEL", "Show this method; repeat for an order.", "--method")
        ] = None,
        datasets: Annotated[list[str] | None, _option("LABEL", "Show this data set; likewise.", "--dataset")] = None,
        names: Annotated[list[str] | None, _option("LABEL=TEXT", "Show a label as this text.", "--name")] = None,
        highlight: Annotated[str | None, _option("LABEL", "Stress this method, and compare with it.")] = None,
        width: Annotated[float, _option("INCHES", "The width of each figure.")] = 7.0,
        intervals: Annotated[str, _option("seeds|thesis", "95 % over seeds, or the thesis's rules.")] = "seeds",
        margin: Annotated[float | None, _option("SCORE", "What the recommended policy may lose.")] = None,
        budget: Annotated[float | None, _option("COST", "The hard budget of figures that show only one.")] = None,
        with_training_rows: Annotated[
            bool, typer.Option("--with-training-rows", help="Also recommend a policy that holds training rows.")
        ] = False,
        force: Annotated[bool, typer.Option("--force", help="Also replace files that afaray did not write.")] = False,
    ) -> None:
        from rich.console import Console

        from afaray.report import Study
        from afaray.report.findings import from_the_folder
        from afaray.results.cautions import about_damage
        from afaray.results.reading import load

        results = load(folder)
        for caution in about_damage(results):
            warn(caution)
        study = Study(
            results,
            metric=metric,
            classifier=classifier,
            methods=methods or (),
            datasets=datasets or (),
            names=dict(map(_label_and_text, names or ())),
            highlight=highlight,
            width=width,
            intervals=intervals,
            margin=margin,
            budget=budget,
            with_training_rows=with_training_rows,
        )
        if study.sweep.partial:
            typer.echo(study.sweep.partial, err=True)
        for caution in from_the_folder(study):
            warn(caution)
        with plain_warnings(), Console(stderr=True).status("Drawing"):
            places = list(write(study, out, force))
        say("\n".join(map(str, places)))

    return command


def _label_and_text(pair: str) -> tuple[str, str]:
    """A varied label has signs of its own: `aaco[neighbours=5]=AACO (k=5)`."""
    sign = pair.find("=", pair.find("]=") if "[" in pair.partition("=")[0] and "]=" in pair else 0)
    if sign < 1 or not pair[sign + 1 :].strip():
        raise InputError(f"--name takes LABEL=TEXT, such as dime=DIME, not {pair!r}.")
    return pair[:sign], pair[sign + 1 :]


def _write(study: "Study", out: str | None, force: bool) -> list[Any]:
    from afaray.report import write_report

    return [write_report(study, out, force)]


report = study_command(_write)
report.__doc__ = "Write DIR/report/index.html, with its figures and tables beside it."
