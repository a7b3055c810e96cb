"""The claims of the thesis's sections 5.1 and 5.2, with the sharper wording that section 6.1 gives some."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from analysis.claims.scores import CUBE_NM, CUBES, LARGE, REAL, SMALL, Scores, average, best_of, budgets
from analysis.claims.verdicts import ALIKE, MARGIN, NEGATIVE, POSITIVE, Claim, Region

MYOPIC = ["eddi", "gdfs", "dime"]
NON_MYOPIC = ["aaco", "aaco_nn", "jafa", "ol", "ol_mask", "odin_mf", "odin_mb"]
METHODS = MYOPIC + NON_MYOPIC
DIMES, AACOS = ["dime", "dime_ipw"], ["aaco_zero_fill", "aaco_mask_aware", "aaco_dr"]
MECHANISMS = ("mcar", "mar", "mnar_logistic")
WORST_RATE = 0.7
# In per cent of the test rows.
_NEGLIGIBLE, _NEARLY_ALL = 10, 95
# In per cent of the full-data score.
_COLLAPSE, _CLOSE = 10, 5


def standard_setting(scores: Scores) -> Iterator[Claim]:
    for datasets, where in ((REAL, "real tables"), (CUBES, "CUBE and CUBE-NUC")):
        found = scores.hard(budgets(datasets), METHODS)
        yield Claim(
            f"On {where}, myopic and non-myopic methods barely differ",
            "Non-myopic less myopic",
            average(found[NON_MYOPIC]) - average(found[MYOPIC]),
            ALIKE,
            "figure_5_1",
        )
    at_every_budget, soft = [*MYOPIC, "aaco"], ("cube", "digits")
    yield Claim(
        "The score is sensitive to alpha",
        "Lowest less highest default alpha",
        100 * average(scores.fall_over_alphas(soft, at_every_budget, "headline")),
        Region(above=MARGIN),
        "figure_5_2",
    )
    spans, on_validation = (scores.fall_over_alphas(soft, at_every_budget, c) for c in ("mean_cost", "val_mean_cost"))
    yield Claim(
        "Some methods' spend varies far more than others'",
        "Widest less narrowest range of cost over the default alphas",
        best_of(spans, on_validation) - best_of(spans, -on_validation),
        Region(above=1),
        "figure_5_4",
    )
    early, late = (scores.hard(budgets(CUBES + REAL, size), at_every_budget) for size in (SMALL, LARGE))
    yield Claim(
        "Early purchases tell methods apart better than the end does",
        "Deviation between methods, small less large budget",
        early.std(axis=1, skipna=False) - late.std(axis=1, skipna=False),
        POSITIVE,
        "figure_5_3",
    )
    for dataset, name, leader, kin in (
        ("cube_nm", "CUBE-NM", "ol", "ol_mask"),
        ("cube_nm_noiseless", "CUBE-NM-noiseless", "aaco", "aaco_nn"),
    ):
        found = scores.hard(budgets([dataset]), METHODS)
        yield Claim(
            f"On {name}, {leader.upper()} stands out",
            f"`{leader}` less each other method but `{kin}`",
            found.drop(columns=[leader, kin]).rsub(found[leader], axis=0),
            POSITIVE,
            "figure_5_3",
        )


def context(scores: Scores) -> Iterator[Claim]:
    spend, rare = budgets(["cube_nm_noiseless"]), Region(below=_NEGLIGIBLE)
    accuracy, first, ever = (scores.hard(spend, METHODS, c) for c in ("accuracy", "context_first", "context_ever"))
    for text, statistic, shares, region in (
        ("The context is almost never bought", "Rows that buy it, mean of methods", average(ever), rare),
        ("OL buys it at times", "Rows that buy it", ever["ol"], Region(above=_NEGLIGIBLE)),
        ("No other method does", "Rows that buy it, for each", ever.drop(columns=["ol", "ol_mask"]), rare),
        (
            "No method learns the optimal policy",
            "The lesser of accuracy and rows that buy it first, for each",
            np.minimum(accuracy, first),
            Region(below=_NEARLY_ALL),
        ),
    ):
        yield Claim(text, statistic, shares, region, "figure_5_5", is_share=True)
    yield Claim(
        "They still learn something useful",
        "Mean of methods less `random`",
        average(accuracy) - scores.hard(spend, ["random"])["random"],
        POSITIVE,
        "figure_5_1",
    )


def missing_data(scores: Scores) -> Iterator[Claim]:
    nm, real, planners = budgets(CUBE_NM, LARGE), budgets(REAL, LARGE), [*AACOS, "ol_mask"]
    on_nm, on_real = (
        {mechanism: scores.change(spend, DIMES + planners, WORST_RATE, mechanism) for mechanism in MECHANISMS}
        for spend in (nm, real)
    )
    mcar, everywhere = on_nm["mcar"], pd.concat([sum(on_nm.values()), sum(on_real.values())]) / len(MECHANISMS)
    yield Claim(
        "Non-myopic methods collapse on CUBE-NM",
        "Their change under MCAR",
        average(mcar[planners]),
        Region(below=-_COLLAPSE),
        "figure_5_10",
    )
    yield Claim(
        "They fall further as the rate rises",
        "Their change at 70 % less at 30 % MCAR",
        average(mcar[planners] - scores.change(nm, planners, 0.3)),
        NEGATIVE,
        "figure_5_6",
    )
    yield Claim(
        "Myopic methods are stable or improve there",
        "Their change under MCAR",
        average(mcar[DIMES]),
        Region(above=-_CLOSE),
        "figure_5_10",
    )
    yield Claim(
        "Myopic methods never buy the context",
        "Rows that buy it at rate 0, for each",
        scores.hard(nm, MYOPIC, "context_ever"),
        Region(below=_NEGLIGIBLE),
        "figure_5_5",
        is_share=True,
    )
    yield Claim(
        "Myopic methods suffer less",
        "Myopic less non-myopic change, all data sets and mechanisms",
        average(everywhere[DIMES]) - average(everywhere[planners]),
        POSITIVE,
        "figure_5_10",
    )
    yield Claim(
        "Real tables stay close to full data",
        "Mean change, for each mechanism",
        {mechanism: average(changes) for mechanism, changes in on_real.items()},
        Region(-_CLOSE, _CLOSE),
        "figure_5_9",
    )
    yield Claim(
        "No AACO mitigation closes the gap on CUBE-NM",
        "Change under MCAR, for each",
        mcar[AACOS],
        NEGATIVE,
        "figure_5_9",
    )
    hurt = scores.hard(nm, AACOS, rate=WORST_RATE)
    yield Claim(
        "The three cannot be told apart",
        "Points between each pair under MCAR",
        {f"{one} less {other}": hurt[one] - hurt[other] for one, other in combinations(AACOS, 2)},
        ALIKE,
        "figure_5_9",
    )
    yield Claim(
        "MAR harms less on CUBE-NM",
        "Mean change under MAR less under each other",
        {other: average(on_nm["mar"] - on_nm[other]) for other in ("mcar", "mnar_logistic")},
        POSITIVE,
        "figure_5_9",
    )
