"""`boosted` against `panel`, against a panel and LightGBM's CEGB that owe nothing to afaray, on real tables.

It takes about 15 CPU-minutes, and prints each table and seed as it goes.
"""

import time

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import log_loss

from afaray.methods.boosted import Boosted
from afaray.methods.fitting import TrainingData, fit_method
from afaray.methods.panel import Panel
from afaray.problem import Budget, Split
from afaray.problem.predictions import final_loss
from tests.problems import built_in

PRICED = ("thyroid", "heart_disease")
TABLES = (*PRICED, "physionet", "bank_marketing", "actg175", "madelon", "mice_protein", "usps", "isolet")
SEEDS = range(5)
MOST_ROWS = (3000, 1000, 1500)
# Six columns, or where prices are real half the price of everything.
UNIT_BUDGET, PRICED_SHARE = 6, 0.5
# In the class's entropy for the budget.
ALPHAS = (0.8, 0.4, 0.2, 0.1, 0.05, 0.02, 0.005)
TRADE_OFFS = (0.5, 0.15, 0.04, 0.01)
SHORTLIST = 20


def boosted_trees(problem, split, columns, rounds, **settings):
    import lightgbm  # after torch, whose wheel brings OpenMP

    settings |= (
        {"objective": "multiclass", "num_class": problem.n_classes}
        if problem.n_classes > 2
        else {"objective": "binary"}
    )
    settings |= {"num_leaves": 15, "lambda_l2": 1, "num_threads": 1, "force_col_wise": True, "verbosity": -1}
    categories = [place for place, column in enumerate(columns) if problem.categories[column]]
    train, validation = (
        lightgbm.Dataset(rows.values.numpy()[:, columns], rows.labels.numpy(), categorical_feature=categories)
        for rows in (split.train, split.validation)
    )
    stop = lightgbm.early_stopping(max(3, rounds // 50), verbose=False)
    return lightgbm.train(settings, train, rounds, [validation], callbacks=[stop])


def price(problem, columns):
    """On these tables every column is an action."""
    nothing = torch.zeros(1, problem.n_actions, dtype=torch.bool)
    return float(problem.prices.along(nothing, torch.tensor([list(columns)], dtype=torch.int64)).sum())


def loss_on_test(problem, split, model, columns):
    chances = model.predict(split.test.values.numpy()[:, columns], num_threads=1)
    return log_loss(split.test.labels.numpy(), chances, labels=range(problem.n_classes))


def plain_panel(problem, split, limit):
    """What a practitioner writes: forward selection on validation rows among LightGBM's favourite columns."""
    gains = boosted_trees(problem, split, range(problem.n_actions), 10, learning_rate=0.3).feature_importance("gain")
    shortlist, panel, best = np.argsort(-gains)[:SHORTLIST].tolist(), [], np.inf
    while fitting := [new for new in shortlist if new not in panel and price(problem, [*panel, new]) <= limit]:
        models = {new: boosted_trees(problem, split, [*panel, new], 30, learning_rate=0.2) for new in fitting}
        losses = {new: min(model.best_score["valid_0"].values()) for new, model in models.items()}
        if min(losses.values()) >= best:
            break
        panel.append(min(losses, key=losses.get))
        best = losses[panel[-1]]
    return boosted_trees(problem, split, panel, 1000, learning_rate=0.05), panel, shortlist


def cegb(problem, split, columns, trade_off):
    """Its mean cost and loss, where a row pays for the columns on its paths through the trees."""
    prices = problem.prices.full[columns].tolist()
    model = boosted_trees(
        problem, split, columns, 150, learning_rate=0.15, cegb_tradeoff=trade_off, cegb_penalty_feature_lazy=prices
    )

    def paths(node, above):
        if "split_feature" not in node:
            return {node.get("leaf_index", 0): above}
        above = above | (np.arange(len(columns)) == node["split_feature"])
        return paths(node["left_child"], above) | paths(node["right_child"], above)

    leaves = model.predict(split.test.values.numpy()[:, columns], pred_leaf=True, num_threads=1)
    needed = np.zeros((len(leaves), len(columns)), bool)
    for tree, reached in zip(model.dump_model()["tree_info"], leaves.reshape(len(leaves), -1).T, strict=True):
        by_leaf = paths(tree["tree_structure"], np.zeros(len(columns), bool))
        needed |= np.stack([by_leaf[leaf] for leaf in sorted(by_leaf)])[reached]
    kinds, counts = np.unique(needed, axis=0, return_counts=True)
    cost = np.average([price(problem, np.array(columns)[kind]) for kind in kinds], weights=counts)
    return cost, loss_on_test(problem, split, model, columns)


def timed(function, *arguments):
    started = time.process_time()
    return function(*arguments), time.process_time() - started


def contest(problem, split, limit, seed):
    """Rows of (method, setting, mean cost, test log loss, training's CPU-seconds)."""
    (model, panel, shortlist), seconds = timed(plain_panel, problem, split, limit)
    yield "plain", 0, price(problem, panel), loss_on_test(problem, split, model, panel), seconds
    unit = problem.class_entropy / limit
    for trade_off in TRADE_OFFS:
        yield "cegb", trade_off, *cegb(problem, split, shortlist, trade_off * unit), np.nan
    data = TrainingData(problem, split.train, split.validation, seed)
    entries = [
        ("panel", Panel(), {0: Budget(limit)}),
        ("boosted", Boosted(), {0: Budget(limit)}),
        ("soft", Boosted(), {alpha: Budget(None, alpha * unit) for alpha in ALPHAS}),
    ]
    for name, method, budgets in entries:
        fitted, seconds = timed(fit_method, method, data, first := next(iter(budgets.values())))
        own = fitted.classifier(first)
        for setting, budget in budgets.items():
            played = fitted.play(split.test, budget)
            cost = float(played.total_costs[:, -1].mean())
            yield name, setting, cost, final_loss(own, problem, split.test, played), seconds


def cost_at(curve, loss):
    """The least cost at which the line through `curve` reaches `loss`; NaN if it never does."""
    curve = curve.sort_values("cost")
    best = curve.loss.cummin()
    return np.interp(-loss, -best, curve.cost) if best.iloc[-1] <= loss else np.nan


def loss_at(curve, cost):
    """On the line through `curve` at a mean `cost`, or at its nearer end."""
    curve = curve.sort_values("cost")
    return np.interp(cost, curve.cost, curve.loss.cummin())


def summary(runs):
    """Each table's figures, from the means over seeds."""
    figures = {}
    for name, own in runs.groupby("table", sort=False):
        means = own.groupby(["method", "setting"])[["cost", "loss", "seconds"]].mean()
        plain, panel, boosted = (means.loc[method, 0] for method in ("plain", "panel", "boosted"))
        figures[name] = {
            "plain": plain.loss,
            "cegb": loss_at(means.loc["cegb"], own.limit.iloc[0]),
            "panel": panel.loss,
            "boosted": boosted.loss,
            "soft": loss_at(means.loc["soft"], own.limit.iloc[0]),
            "cost": cost_at(means.loc["soft"], panel.loss) / panel.cost,
            "cost of plain": cost_at(means.loc["soft"], plain.loss) / plain.cost,
            "seconds of plain": plain.seconds,
            "seconds": boosted.seconds,
            "seconds when soft": means.loc["soft"].seconds.mean(),
        }
    return pd.DataFrame(figures).T


def goals(table):
    lines = [
        (name, "", ", ".join(f"{key} {value:.3f}" for key, value in row.items())) for name, row in table.iterrows()
    ]
    # CEGB cannot keep to a hard budget, so it meets `boosted` under a soft one.
    for ours, rival in (("boosted", "panel"), ("boosted", "plain"), ("soft", "cegb")):
        ratios = table[ours] / table[rival]
        lines.append((f"log loss over that of {rival}, geometric mean", "0.95", f"{np.exp(np.log(ratios).mean()):.3f}"))
        lines.append((f"log loss over that of {rival}, worst", "1.01", f"{ratios.max():.3f} ({ratios.idxmax()})"))
    for rival, column in (("panel", "cost"), ("plain", "cost of plain")):
        never = (
            f"; 1 where never reached: {', '.join(table.index[table[column].isna()])}" if table[column].hasnans else ""
        )
        lines.append(
            (f"share of the cost at the quality of {rival}", "0.5", f"{table[column].fillna(1).mean():.2f}{never}")
        )
    ratios = table.seconds / table["seconds of plain"]
    measured = (
        f"{table.seconds.sum() / table['seconds of plain'].sum():.1f} in all, {ratios.max():.1f} on {ratios.idxmax()}"
    )
    return [*lines, ("training time over that of plain", "3", measured)]


def measure():
    datasets, runs = {name: built_in(name) for name in TABLES}, []
    for seed in SEEDS:
        for name, dataset in datasets.items():
            problem, parts = dataset.problem, vars(dataset.split(seed)).values()
            assert problem.actions == problem.columns
            split = Split(*(rows.first(most) for rows, most in zip(parts, MOST_ROWS, strict=True)))
            limit = PRICED_SHARE * problem.prices.total if name in PRICED else UNIT_BUDGET
            for row in contest(problem, split, limit, seed):
                runs.append((name, seed, limit, *row))
                print(*runs[-1], flush=True)
    columns = ["table", "seed", "limit", "method", "setting", "cost", "loss", "seconds"]
    return goals(summary(pd.DataFrame(runs, columns=columns)))


GOALS = {"panels": measure}
