"""Goals that the sweeps in `sweeps/` measure. They resume from `results/`; remove that folder to measure afresh."""

import afaray
from tests.sweeps import ROOT

CUBE_GOALS = {"dime": 0.69, "gdfs": 0.69, "aaco": 0.68, "eddi": 0.68, "permutation": 0.67, "aaco_nn": 0.67}
CUBE_GOALS |= dict.fromkeys(["supervised_cae", "jafa", "ol", "ol_mask", "odin_mf", "odin_mb"], 0.64)


def swept(name):
    results = afaray.run(ROOT / "sweeps" / f"{name}.yaml", out=ROOT / "results" / name)
    if len(results.failures):
        raise SystemExit(f"Cells failed: see `afaray status {results.folder}`.")
    return results


def estimate(values):
    low, high = afaray.interval(values)
    return f"{values.mean():.3f} [{low:.3f}, {high:.3f}]"


def cube():
    cells = swept("cube").cells
    rows = [("accuracy, all features", "0.83", estimate(cells[cells.budget == 20].accuracy))]
    for method, goal in CUBE_GOALS.items():
        rows.append((f"accuracy at budget 5, {method}", str(goal), estimate(cells[cells.method == method].accuracy)))
    return rows


def unequal_costs():
    results, rows = swept("unequal_costs"), []
    for method in ("eddi", "gdfs", "dime", "random"):
        cheap = results.steps(["action"], method=method).action.dropna().str[1:].astype(int) < 10
        rows.append(
            (f"purchases of the cheap copy, {method}", "-" if method == "random" else "most", f"{cheap.mean():.0%}")
        )
    return rows


def soft():
    cells, rows = swept("soft").cells, []
    for method, own in cells[cells.target_cost.isna()].groupby("method"):
        spends = own.groupby("alpha").mean_cost.mean()
        verdict = "" if (spends.diff().dropna() < 0).all() else " (does not always fall)"
        rows.append((f"mean cost by rising alpha, {method}", "falls", ", ".join(f"{x:.1f}" for x in spends) + verdict))
    return rows


def physionet():
    try:
        cells = swept("physionet").cells
    except afaray.InputError as error:
        return [("skipped", "", str(error))]
    auroc = cells[cells.budget == 10].pivot(index="seed", columns="method", values="auroc")
    return [
        (f"AUROC at budget 10, {m} minus random", "above 0", estimate(auroc[m] - auroc.random))
        for m in ("dime", "aaco")
    ]
