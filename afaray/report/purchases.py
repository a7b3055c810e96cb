"""What policies buy: the action heatmap (the thesis's Figure 5.5), where they look in an image, and their paths."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from afaray.report import canvas, words
from afaray.report.advice import by_merit, describe
from afaray.report.chart import FONT_SIZE, Chart, theme
from afaray.report.study import Study, Unsupported
from afaray.report.table import Table
from afaray.report.tallies import MOST_STEPS_KEPT, PATH_LENGTH, Tally, tallies_of, tally_note

# Named rows of the heatmap, in one row of panels and in several.
_MOST_ACTIONS = (52, 20)
_FAVOURITES, _PATHS = 6, 3
_ROW_HEIGHT = 0.105


@theme()
def action_heatmap(study: Study, dataset: str | None = None, most_methods: int | None = None) -> Chart:
    """How often each method buys each action at each step (Figure 5.5)."""
    dataset, tallies = _best(study, dataset, most_methods)
    actions = np.asarray(study.sweep.facts[dataset]["actions"])
    shares = np.stack([100 * tally.by_step / tally.n_episodes for tally in tallies.values()])
    n_steps = max(1, int(shares.any((0, 2)).sum()))
    shares = shares[:, :n_steps]
    columns = canvas.columns_for(len(tallies), study.width - 1.2, 0.95)
    totals = shares.sum((0, 1))
    n_bought = max(1, int(np.count_nonzero(totals)))
    named = np.sort(np.argsort(-totals, kind="stable")[: min(n_bought, _MOST_ACTIONS[columns < len(tallies)])])
    labels, shown = [canvas.clipped(name, study.width * 0.25) for name in actions[named]], shares[..., named]
    if len(named) < n_bought:
        labels.append(f"{n_bought - len(named):,} others")
        shown = np.dstack([shown, np.delete(shares, named, 2).sum(2)])
    height = max(1.0, _ROW_HEIGHT * len(labels)) + 0.4
    margin = canvas.text_width(labels)
    figure, panels = canvas.panels(study, _titles(study, tallies), columns, height, margin=margin)
    for place, (axes, own) in enumerate(zip(panels, shown, strict=True)):
        _shade(axes, np.arange(n_steps + 1) + 0.5, own.T, 100)
        beside = labels if place % columns == 0 else []
        axes.set_yticks(np.arange(len(beside)) + 0.5, beside)
        axes.tick_params("y", labelsize=FONT_SIZE - 2)
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
        axes.set_xlabel("Step" if place + columns >= len(panels) else "")
    _finish(study, figure, panels, "Test rows that buy it at this step (%)")
    method, step, action = np.nonzero(shares)
    data = {"method": np.array(list(tallies))[method], "step": step + 1, "action": actions[action]}
    caption = words.sentences(
        f"What each method buys at each step on {study.title(dataset)}.",
        _spend_note(tallies),
        f"The first {n_steps} steps are shown." * (n_steps == MOST_STEPS_KEPT),
        "Actions that none of them buys in these steps are left out." * (n_bought < len(actions)),
        tally_note(study, dataset, tallies),
    )
    return Chart(figure, caption, pd.DataFrame(data | {"share": shares[method, step, action] / 100}))


@theme()
def where_it_looks(study: Study, dataset: str | None = None, most_methods: int | None = None) -> Chart:
    """How often each method buys each pixel or patch, by default of the first data set of images."""
    pictured = [label for label in study.main["dataset"].unique() if image_grid(study, label)]
    if not pictured or dataset not in (None, *pictured):
        raise Unsupported("That needs a data set of images, such as mnist.")
    dataset, tallies = _best(study, dataset or pictured[0], most_methods)
    n_rows, n_columns = image_grid(study, dataset)
    shares = np.stack([100 * tally.bought / tally.n_episodes for tally in tallies.values()])
    columns = canvas.columns_for(len(tallies), study.width, 1.15)
    height = min(study.width / columns - 0.1, 2.5) * n_rows / n_columns
    figure, panels = canvas.panels(study, _titles(study, tallies), columns, height, margin=0)
    for axes, own in zip(panels, shares, strict=True):
        _shade(axes, np.arange(n_columns + 1), own.reshape(n_rows, n_columns), max(shares.max(), 1))
        axes.set(xticks=[], yticks=[], aspect="equal")
    _finish(study, figure, panels, "Test images in which it is bought (%)")
    method, action = np.nonzero(shares)
    data = {"method": np.array(list(tallies))[method], "row": action // n_columns, "column": action % n_columns}
    caption = words.sentences(
        f"Where each method looks on {study.title(dataset)}.", _spend_note(tallies), tally_note(study, dataset, tallies)
    )
    return Chart(figure, caption, pd.DataFrame(data | {"share": shares[method, action] / 100}))


def most_bought(study: Study, dataset: str | None = None) -> Table:
    """The actions that each method buys most; of equals, the earliest. The CSV has all that it buys."""
    dataset, tallies = _best(study, dataset, None)
    actions, rows, data = np.asarray(study.sweep.facts[dataset]["actions"]), [], []
    for method, tally in tallies.items():
        earliness = np.arange(MOST_STEPS_KEPT, 0, -1) @ tally.by_step
        order = np.lexsort([-earliness, -tally.bought])[: np.count_nonzero(tally.bought)]
        shares = tally.bought[order] / tally.n_episodes
        data.append(pd.DataFrame({"method": method, "spend": tally.spend, "action": actions[order], "share": shares}))
        favourites = zip(actions[order[:_FAVOURITES]], shares, strict=False)
        text = ", ".join(f"{action} ({words.percent(share)})" for action, share in favourites)
        rows.append([describe(study, method, tally.spend), text or "nothing", f"{shares.sum():.1f}"])
    caption = f"What each policy buys most on {study.title(dataset)}, with the share of cases."
    header = ["Policy", "Bought most", "Purchases per case"]
    return Table(f"{caption} {tally_note(study, dataset, tallies)}", header, rows, pd.concat(data))


def commonest_paths(study: Study, dataset: str | None = None) -> Table:
    """The commonest ways in which each method begins."""
    dataset, tallies = _best(study, dataset, None)
    actions, rows, data = study.sweep.facts[dataset]["actions"], [], []
    for method, tally in tallies.items():
        for place, (path, goes_on, share) in enumerate(tally.commonest_paths(_PATHS)):
            text = " → ".join([*actions[path], "…" if goes_on else "stop"])
            rows.append([describe(study, method, tally.spend) * (place == 0), text, words.percent(share)])
            data.append({"method": method, "spend": tally.spend, "path": text, "share": share})
    caption = f"Each policy's commonest paths on {study.title(dataset)}, up to {PATH_LENGTH} purchases."
    return Table(
        f"{caption} {tally_note(study, dataset, tallies)}", ["Policy", "Path", "Cases"], rows, pd.DataFrame(data)
    )


def image_grid(study: Study, dataset: str) -> tuple[int, ...]:
    """The rows and columns of actions; empty unless they tile an image."""
    facts = study.sweep.facts[dataset]
    if facts["image_shape"] is None:
        return ()
    grid = tuple(int(side // (facts["patch"] if pd.notna(facts["patch"]) else 1)) for side in facts["image_shape"][1:])
    return grid if np.prod(grid) == len(facts["actions"]) else ()


def _best(study: Study, dataset: str | None, most: int | None) -> tuple[str, dict[str, Tally]]:
    dataset = study.of(dataset)["dataset"].iloc[0]
    tallies = tallies_of(study, dataset)
    best = [method for method in by_merit(study, dataset) if method in tallies][:most]
    return dataset, {method: tally for method, tally in tallies.items() if method in best}


def _titles(study: Study, tallies: dict[str, Tally]) -> list[str]:
    alike = _spend_note(tallies)
    return [study.name(method) if alike else describe(study, method, tally.spend) for method, tally in tallies.items()]


def _spend_note(tallies: dict[str, Tally]) -> str:
    spends = {tally.spend for tally in tallies.values()}
    return f"All at {words.spend(spends.pop())}." if len(spends) == 1 else ""


def _shade(axes: Axes, x_edges: np.ndarray, shares: np.ndarray, highest: float) -> None:
    # The root makes small shares visible. The map darkens steadily, so it also reads in grey.
    colours = sns.color_palette("mako_r", as_cmap=True).with_extremes(bad="white")
    y_edges, bought = np.arange(len(shares) + 1), np.ma.masked_equal(shares, 0)
    axes.grid(False)
    axes.pcolormesh(x_edges, y_edges, bought, cmap=colours, norm=PowerNorm(0.5, 0, highest), rasterized=True)
    axes.invert_yaxis()
    axes.spines[:].set_visible(True)


def _finish(study: Study, figure: Figure, panels: Sequence[Axes], label: str) -> None:
    figure.set_figheight(figure.get_figheight() + 0.4)
    thickness = 0.1 / figure.get_figheight()
    shape: canvas.Style = {
        "shrink": min(0.9, 3 / study.width),
        "aspect": 30,
        "fraction": 4 * thickness,
        "pad": thickness,
    }
    figure.colorbar(
        panels[0].collections[0], ax=panels, location="bottom", label=canvas.wrapped(label, study.width), **shape
    )
    canvas.legend(study, figure, {})
