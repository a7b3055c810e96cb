"""Brings docs/results.md up to date with a run of sweeps/laptop.yaml: its data, its tables and its figures."""

from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

from PIL import Image

from afaray import load, report
from afaray.cli.common import Folder
from afaray.report import Chart, Study
from analysis.claims.excerpt import write_excerpt
from analysis.claims.scores import CUBE_NM, CUBES, REAL, WIDE
from analysis.claims.tables import filled, tables
from analysis.claims.thesis import AACOS, DIMES, METHODS
from analysis.command import main

DOCS = Path(__file__).parents[2] / "docs"
PAGE, EXCERPT = DOCS / "results.md", DOCS / "laptop"


def figures(study: Study) -> Iterator[tuple[str, Chart]]:
    at_three_budgets = ["random", "eddi", "gdfs", "dime", "aaco", "lookahead", "fact"]
    yield "budgets", report.hard_budgets(study.but(datasets=CUBES + CUBE_NM + REAL, methods=at_three_budgets, width=9))
    yield "context", report.action_heatmap(study.but(methods=METHODS, budget=7), "cube_nm_noiseless")
    missing = study.but(datasets=CUBE_NM + REAL, methods=[*DIMES, *AACOS, "ol_mask"])
    yield "missingness", report.retention(missing, "mcar")
    rankers = ["fact", "lasso", "random_forest", "xgboost", "xgboost_ice", "sefs"]
    yield "f-act", report.missing_by_choice(study.but(datasets=WIDE, methods=rankers, classifier="own"))


def refresh(folder: Folder) -> None:
    """Rewrite docs/laptop, the tables of docs/results.md and its figures from the results of sweeps/laptop.yaml."""
    results = load(folder)
    # First, so that the wrong folder is refused before anything is written.
    charts = dict(figures(Study(results)))
    write_excerpt(results, EXCERPT)
    found = tables(load(EXCERPT))
    PAGE.write_text(filled(PAGE.read_text("utf-8"), found), "utf-8")
    for name, chart in charts.items():
        # A palette makes the file a third of the size.
        picture = Image.open(BytesIO(chart.render("png"))).convert("RGB").quantize(128)
        picture.save(DOCS / "figures" / f"laptop-{name}.png", optimize=True)
    print(f"{found['Cells']} Reread the prose of {PAGE}.")


if __name__ == "__main__":
    main(refresh)
