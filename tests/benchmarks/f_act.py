"""The goals of the F-Act paper's methods: its Table 1, and wide tables."""

import contextlib
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import torch

import afaray
from afaray.models.imputers import Ice, MissForest
from tests.benchmarks.quality import swept
from tests.problems import table
from tests.sweeps import start

DATASETS = ["coil20", "isolet", "usps", "madelon", "mice_protein"]
# The paper's weighted F1 in per cent, and how far below it a method may stay, if it has a goal.
TABLE_1 = {
    "fact": ([98.84, 92.86, 95.95, 72.9, 98.46], 2),
    "lasso": ([98.24, 94.58, 93.36, 51.53, 95.24], 3),
    "random_forest": ([96.76, 90.09, 93.36, 67.19, 96.98], 3),
    "xgboost": ([98.61, 88.75, 97.37, 80.96, 98.15], 3),
    "sefs": ([94.97, 88.61, 92.54, 65.23, 85.08], None),
    "cae": ([97.04, 80.14, 90.47, 70.19, 85.35], None),
    "supervised_cae": ([6.46, 3.68, 20.90, 61.84, 17.24], None),
    "mlp": ([98.83, 93.48, 96.78, 57.18, 98.30], 3),
}
ROWS, COLUMNS, MARKERS = 1038, 21_932, 30
METHODS = ["fact", "lasso", "supervised_cae"]


def table_1():
    try:
        scores = 100 * swept("f_act_table_1").cells.groupby(["method", "dataset"]).own_f1_weighted.mean()
    except afaray.InputError as error:
        return [("skipped", "", str(error))]
    return [
        (
            f"weighted F1, {method} on {dataset}",
            f"at least {figure - margin:.2f}" if margin else f"none; the paper has {figure}",
            f"{scores[method, dataset]:.2f}",
        )
        for method, (figures, margin) in TABLE_1.items()
        for dataset, figure in zip(DATASETS, figures, strict=True)
    ]


def gene_counts():
    """Logarithms of sparse counts. The first `MARKERS` genes are twice as active in the second class."""
    random, labels = np.random.default_rng(0), np.arange(ROWS) % 2
    rates = np.tile(random.lognormal(-2, 1.5, COLUMNS), (ROWS, 1))
    rates[:, :MARKERS] = 1 + labels[:, None]
    return pd.DataFrame(np.log1p(random.poisson(rates), dtype=np.float32)).add_prefix("gene").assign(kind=labels)


def watch(process):
    """The peak memory in bytes of `process` with its descendants, and their CPU seconds."""
    peak, seconds = 0, {}
    while process.poll() is None:
        held = 0
        with contextlib.suppress(psutil.Error):
            for member in [process, *process.children(recursive=True)]:
                # Where the system tells it, shared pages count once.
                memory = member.memory_full_info()
                held += getattr(memory, "pss", memory.rss)
                seconds[member.pid] = sum(member.cpu_times()[:2])
        peak = max(peak, held)
        time.sleep(2)
    return peak, sum(seconds.values())


def pbmc_shape():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        gene_counts().to_parquet(folder / "genes.parquet")
        spec = {"datasets": [{"path": "genes.parquet", "target": "kind"}], "methods": METHODS, "references": False}
        (folder / "spec.yaml").write_text(json.dumps(spec | {"budgets": ["all"], "seeds": 1}))
        process = start("run", folder / "spec.yaml", "--out", folder / "results", "--cpus", 2)
        peak, seconds = watch(process)
        if process.returncode:
            raise SystemExit(process.stderr.read())
        cells, stages = afaray.load(folder / "results").cells, pd.read_parquet(folder / "results" / "stages")
    return [
        ("CPU time of the sweep", "minutes", f"{seconds / 60:.1f} min"),
        ("peak memory of all its processes", "under 4 GB", f"{peak / 1e9:.1f} GB"),
        *((f"training of {stage.name}", "-", f"{stage.seconds:.0f} s") for stage in stages.itertuples()),
        *(
            (f"accuracy, {cell.method}", "-", f"{cell.own_accuracy:.3f}, and by the judge {cell.accuracy:.3f}")
            for cell in cells.itertuples()
        ),
    ]


def imputers():
    """1,000 columns that follow 20 hidden factors; 900 training rows, and 300 rows with half their cells hidden."""
    random, rows = np.random.default_rng(0), []
    values = random.normal(size=(1200, 20)) @ random.normal(size=(20, 1000)) + 2 * random.normal(size=(1200, 1000))
    problem, (train, test) = table(values, np.arange(1200) % 2).problem, torch.tensor(values).float().split(900)
    hidden = torch.tensor(random.random(test.shape) < 0.5)
    for kind in (Ice, MissForest):
        started = time.process_time()
        imputer = kind(problem, kind.fit(problem, train, torch.Generator().manual_seed(0)))
        fitted = time.process_time()
        errors = imputer.fill(test.masked_fill(hidden, torch.nan)) - test
        share = errors[hidden].square().mean() / (train.mean(0) - test)[hidden].square().mean()
        measured = f"{fitted - started:.0f} s, {time.process_time() - fitted:.1f} s, {share:.2f}"
        rows.append((f"{kind.__name__}: fitting, filling, squared error over the mean's", "usable", measured))
    return rows


GOALS = {"f_act": table_1, "pbmc_shape": pbmc_shape, "imputers": imputers}
