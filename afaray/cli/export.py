from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from afaray.cli.common import Folder
from afaray.cli.display import print_table
from afaray.cli.policy_file import describe, number, print_positive_class
from afaray.errors import InputError, say, warn

if TYPE_CHECKING:
    from afaray.deploy.contents import Contents
    from afaray.results.reading import Results
    from afaray.results.recommendation import Recommendation
    from afaray.sweep.export import Export


def export(
    folder: Folder,
    to: Annotated[Path, typer.Option(metavar="FILE", help="The file to write, such as policy.safetensors.")],
    cell: Annotated[str | None, typer.Option(metavar="ID", help="This cell, not the report's recommendation.")] = None,
    dataset: Annotated[str | None, typer.Option(help="The data set's label, if there are several.")] = None,
    method: Annotated[str | None, typer.Option(help="Recommend among the cells of this method.")] = None,
    budget: Annotated[float | None, typer.Option(help="Recommend among the cells of this budget.")] = None,
    metric: Annotated[str | None, typer.Option(help="Recommend by this score, as in `afaray report`.")] = None,
    margin: Annotated[float | None, typer.Option(help="Recommend with this margin, as in `afaray report`.")] = None,
    classifier: Annotated[
        str | None, typer.Option(metavar="judge|own", help="What predicts. Default: the better on validation rows.")
    ] = None,
    with_training_rows: Annotated[
        bool, typer.Option("--with-training-rows", help="Allow a policy whose file holds training rows.")
    ] = False,
    test_rows: Annotated[Path | None, typer.Option(metavar="CSV", help="Also write the cell's test rows.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace files that exist.")] = False,
) -> None:
    """Save one trained policy with its classifier, names, prices and scores."""
    from afaray.deploy.container import check_free, write_file
    from afaray.deploy.exported import holds_rows
    from afaray.deploy.formats import file_bytes
    from afaray.results.reading import load
    from afaray.sweep.export import export_cell, recommended

    if cell is not None and {dataset, method, budget, metric, margin} != {None}:
        raise InputError(
            "--cell names one cell already. Leave out --dataset, --method, --budget, --metric and --margin."
        )
    paths = [path.expanduser() for path in (to, test_rows) if path is not None]
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("--to and --test-rows name the same file. Give each its own.")
    for path in paths:
        check_free(path, force, "--force")
    results, recommendation = load(folder), None
    if cell is None:
        rule = {"metric": metric, "margin": margin, "classifier": classifier, "with_training_rows": with_training_rows}
        recommendation = recommended(results, dataset, method, budget, **rule)
        cell, classifier = recommendation.cell_id, recommendation.classifier
    exported = export_cell(results, cell, classifier, recommendation)
    contents = exported.contents
    blobs = [file_bytes(contents, to, exported.test)]
    if (holder := contents.player.holder_of_rows) and not with_training_rows:
        raise InputError(holds_rows(holder, "--with-training-rows"))
    blobs += [exported.test_table().to_csv().encode()] if test_rows else []
    for path, blob in zip(paths, blobs, strict=True):
        write_file(path, blob)

    say(f"Wrote {to}: {describe(contents)} (seed {contents.origin['seed']}, cell {contents.origin['cell_id']}).")
    if test_rows:
        say(f"Wrote {test_rows}: its {len(exported.test)} test rows.")
    if recommendation:
        _explain(results, recommendation, is_narrowed=method is not None or budget is not None)
    _print_scores(exported)
    print_positive_class(contents)
    _print_cautions(contents, to)


def _explain(results: "Results", recommendation: "Recommendation", is_narrowed: bool) -> None:
    from afaray.results.expectation import Expectation
    from afaray.results.saved import in_short
    from afaray.results.verdict_words import about_adapting, about_buying, in_words

    choice = "the choice among the cells that you named" if is_narrowed else "the recommended policy"
    plain = recommendation.verdict and in_words(results, recommendation.policy)
    say(f"It is {choice}{f': {plain}' if plain else ''}. {recommendation.reason}")
    for sentence in filter(None, [about_adapting(recommendation), about_buying(recommendation, recommendation.metric)]):
        say(sentence)
    for sentence in in_short(Expectation(results, recommendation)):
        say(sentence)
    if other := recommendation.passed_over:
        say(
            f"{other.method} at {other.spend} was passed over, since its file would hold training rows. "
            "To allow that, add --with-training-rows."
        )


def _print_scores(exported: "Export") -> None:
    scores = exported.contents.scores
    rows = [(name, number(scores.get(f"val_{name}")), found.in_words()) for name, found in exported.expected.items()]
    print_table("Scores", ["score", "its validation rows", "expected on new cases [95 % interval]"], [rows])


def _print_cautions(contents: "Contents", file: Path) -> None:
    from afaray.deploy.storage import plug_in_of

    method = contents.player.fitted.method
    if contents.player.judge is not None and (judge := contents.player.judge_class):
        say(f"The file holds no code: to use it, name the judge ({judge.__module__}:{judge.__name__}) with --judge.")
    if plug_in := plug_in_of(method):
        say(f"The file holds no code: to use it, name the plug-in ({plug_in}) with --plug-in.")
    if contents.player.holder_of_rows:
        warn(f"{file} contains training rows, with their labels. Share it only as you would share the table.")
    for caution in contents.cautions:
        warn(caution)
