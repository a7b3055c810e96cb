"""What the papers leave open: the context, the causes of the collapse, the mitigations, and static against adaptive."""

from collections.abc import Iterator
from itertools import combinations

import pandas as pd

from analysis.claims.scores import CUBE_NM, CUBES, LARGE, MIDDLE, REAL, SMALL, Scores, budgets
from analysis.claims.thesis import AACOS, MECHANISMS, METHODS, WORST_RATE
from analysis.claims.verdicts import MARGIN, Claim, Region, estimate, in_words, markdown


def standing(scores: Scores) -> str:
    datasets = CUBES + CUBE_NM + REAL
    found = scores.hard(budgets(datasets), ["random", "permutation", "supervised_cae", "fact", *METHODS, "lookahead"])
    rows = [[f"`{method}`", *(_score(own.loc[[name]]) for name in datasets)] for method, own in found.items()]
    return markdown(["Method", *(f"`{name}`, {budget:g}" for name, budget in budgets(datasets).items())], rows)


def first_purchases(scores: Scores) -> str:
    methods = [*METHODS, "aaco_single", "lookahead", "fact", "permutation", "random"]
    first, ever, accuracy = (
        scores.hard(budgets(CUBE_NM), methods, column) for column in ("context_first", "context_ever", "accuracy")
    )
    rows = []
    for method in accuracy.dropna(axis=1, how="all"):
        rows.append([f"`{method}`"])
        for dataset in CUBE_NM:
            own_first, own_ever, own_accuracy = (frame.loc[[dataset], method] for frame in (first, ever, accuracy))
            rows[-1] += [_by_seed(own_first), _by_seed(own_ever), _score(own_accuracy)]
    header = ["CUBE-NM: first", "At all", "Accuracy", "Noiseless: first", "At all", "Accuracy"]
    return markdown(["Method", *header], rows)


def collapse(scores: Scores) -> str:
    methods, rows = ["aaco_single", "aaco_mask_aware", "ol_mask", "dime"], []
    for dataset in CUBE_NM:
        spend = budgets([dataset], LARGE)
        accuracy, *shares = (scores.hard(spend, methods, c) for c in ("accuracy", "context_first", "context_ever"))
        shares.append(scores.hard(spend, methods, "context_ever", rate=WORST_RATE))
        by_column, by_action = (scores.change(spend, methods, WORST_RATE, unit=unit) for unit in ("column", "action"))
        for method in methods:
            changes = by_column[method], by_action[method], by_action[method] - by_column[method]
            bought = (_by_seed(share[method]) for share in shares)
            rows.append([f"`{dataset}`", f"`{method}`", *bought, _score(accuracy[method]), *map(_difference, changes)])
    header = ["Data set", "Method", "Context first at rate 0", "At all", "At all, at 70 %", "Accuracy at rate 0"]
    return markdown([*header, "Change, masks per column", "Change, per action", "Action less column"], rows)


def collapse_left(scores: Scores) -> str:
    """Both of AFABench's choices against both of ours, pooled over the two CUBE-NM sets."""
    spend, settings = budgets(CUBE_NM, LARGE), (("aaco_single", "column"), ("aaco_mask_aware", "action"))
    theirs, ours = (scores.change(spend, [method], WORST_RATE, unit=unit)[method] for method, unit in settings)
    before, after = (scores.hard(spend, [method], rate=WORST_RATE, unit=unit)[method] for method, unit in settings)
    row = [f"{100 * WORST_RATE:g} %", *map(_difference, (theirs, ours, ours - theirs, after - before))]
    header = ["MCAR", "Change: single actions, masks per column", "Change: subsets, masks per action"]
    return markdown([*header, "Second less first", "The same in points of accuracy"], [row])


def mitigations(scores: Scores) -> str:
    pairs, rows = [(later, earlier) for earlier, later in combinations(AACOS, 2)], []
    for name, datasets in (("Both CUBE-NM", CUBE_NM), ("Digits and PhysioNet", REAL)):
        for mechanism in MECHANISMS:
            hurt = scores.hard(budgets(datasets, LARGE), AACOS, rate=WORST_RATE, mechanism=mechanism)
            rows.append([name, f"`{mechanism}`", *(_difference(hurt[one] - hurt[other]) for one, other in pairs)])
    header = [f"{one} less {other}".replace("aaco_", "") for one, other in pairs]
    return markdown(["Data sets", "Mechanism", *header], rows)


def static_against_adaptive(scores: Scores) -> Iterator[Claim]:
    adaptive = ["gdfs", "dime", "aaco"]
    groups = {"CUBE and CUBE-NUC": CUBES, "both CUBE-NM": CUBE_NM, "Digits": ("digits",), "PhysioNet": ("physionet",)}
    spends = {name: [budgets(group, size) for size in (SMALL, MIDDLE, LARGE)] for name, group in groups.items()}
    spends |= {
        name: [{dataset: 5}, {dataset: 10}]
        for name, dataset in (("Mice Protein", "mice_protein"), ("Madelon", "madelon"))
    }
    for name, each in spends.items():
        found = pd.concat(scores.hard(spend, ["fact", *adaptive]) for spend in each)
        found = found.groupby(["dataset", "seed"]).mean(skipna=False)
        gaps = found[adaptive].rsub(found["fact"], axis=0)
        yield Claim(f"F-Act matches them on {name}", "F-Act less each", gaps, Region(above=-MARGIN), "figure_5_1")


def _by_seed(shares: pd.Series) -> str:
    """Most policies buy the context in all rows or in none, which a mean over seeds would hide."""
    each = [f"{share:.0f}" for share in shares.dropna()]
    return each[0] if len(set(each)) == 1 else ", ".join(each) or "not run"


def _score(values: pd.Series) -> str:
    return in_words(estimate(values).clipped(0, 100), signed=False)


def _difference(values: pd.Series) -> str:
    return in_words(estimate(values))
