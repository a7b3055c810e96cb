"""The claims of the F-Act paper's section 4 and Appendix B, by each method's own classifier and weighted F1."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from afaray.results.pooling import ranks
from analysis.claims.scores import WIDE, Scores, best_of
from analysis.claims.verdicts import NEGATIVE, POSITIVE, Claim, each_dataset, estimate, in_words, markdown

_F1 = "own_f1_weighted"
_BASELINES = ["lasso", "random_forest", "xgboost", "sefs", "cae", "mlp"]
_IMPUTING = ["lasso", "random_forest", "xgboost"]
_SUFFIXES = ("", "_ice", "_missforest")
# The paper's baselines that rank features.
_RANKERS = ["sefs", *(method + imputer for imputer in _SUFFIXES for method in _IMPUTING)]
_EVERYTHING, _FEW, _MOST = (dict.fromkeys(WIDE, share) for share in ("100%", "5%", "80%"))


def claims(scores: Scores) -> Iterator[Claim]:
    yield from _with_all_on_offer(scores)
    yield from _with_features_missing(scores)


def _with_all_on_offer(scores: Scores) -> Iterator[Claim]:
    tuned, core = (values for _, values in scores.unconstrained(WIDE, ["fact", "fact_selected_only"], _F1).items())
    baselines = scores.hard(_EVERYTHING, _BASELINES, _F1)
    table = baselines.assign(fact=tuned)
    places = pd.DataFrame(ranks(table.to_numpy()), table.index, table.columns)
    yield Claim(
        "F-Act has the best average rank",
        "Each baseline's rank less F-Act's",
        places[_BASELINES].sub(places["fact"], axis=0),
        POSITIVE,
        "f_act_table_1",
    )
    yield Claim(
        "It is always in the top three",
        "F-Act less the third best baseline, on each data set",
        each_dataset((tuned - np.sort(baselines)[:, -3]).where(baselines.notna().all(axis=1))),
        POSITIVE,
        "f_act_table_1",
    )
    yield Claim(
        "It beats all baselines on Mice Protein",
        "F-Act less each",
        baselines.rsub(tuned, axis=0).loc[["mice_protein"]],
        POSITIVE,
        "f_act_table_1",
    )
    yield Claim(
        "Interventions improve it",
        "With every feature less with its core",
        scores.hard(_EVERYTHING, ["fact"], _F1)["fact"] - core,
        POSITIVE,
        "f_act_figure_3",
    )
    yield Claim(
        "With them it sometimes passes the best baseline",
        "F-Act less that baseline, on some data set",
        each_dataset(tuned - best_of(baselines, scores.hard(_EVERYTHING, _BASELINES, f"val_{_F1}"))),
        POSITIVE,
        "f_act_figure_3",
        one_is_enough=True,
    )
    yield Claim(
        "Tuning their number beats the core alone (B.2)",
        "`fact` less `fact_selected_only`",
        tuned - core,
        POSITIVE,
        "f_act_table_3",
    )


def _with_features_missing(scores: Scores) -> Iterator[Claim]:
    def claim(text: str, statistic: str, values: pd.Series | pd.DataFrame, negative: bool = False) -> Claim:
        return Claim(text, statistic, values, NEGATIVE if negative else POSITIVE, "f_act_figure_2")

    for how_many, rate, rival, name in (("few", 0.2, "random_forest", "the forest"), ("many", 0.8, "lasso", "Lasso")):
        found = scores.hard(_EVERYTHING, ["fact", rival, "mlp"], _F1, rate=rate, at="test")
        yield claim(
            f"With {how_many} values missing at random, {name} and the MLP beat it",
            f"Each less F-Act at {100 * rate:g} % missing",
            found[[rival, "mlp"]].sub(found["fact"], axis=0),
        )
    few = scores.hard(_FEW, ["fact", *_RANKERS], _F1)
    yield claim(
        "With few features collected by rank, it beats all others",
        "F-Act less each at 5 % collected",
        few[_RANKERS].rsub(few["fact"], axis=0),
    )
    most = scores.hard(_MOST, ["fact", *_RANKERS, "mlp", "mlp_ice"], _F1)
    yield claim(
        "With most collected, XGBoost with ICE beats it",
        "`xgboost_ice` less F-Act at 80 % collected",
        most["xgboost_ice"] - most["fact"],
    )
    for text, methods, harms in (
        ("ICE then helps the trees (B.1)", ["random_forest", "xgboost"], False),
        ("ICE then harms Lasso and the MLP (B.1)", ["lasso", "mlp"], True),
    ):
        gains = pd.DataFrame({method: most[f"{method}_ice"] - most[method] for method in methods})
        yield claim(text, "ICE less the mean, for each", gains, harms)


def imputers(scores: Scores) -> str:
    """F-Act's lead over each baseline under each imputer."""
    rows = []
    for share, spend in (("5 %", _FEW), ("80 %", _MOST)):
        found = scores.hard(spend, ["fact", *_RANKERS], _F1)
        for method in _IMPUTING:
            leads = (found["fact"] - found[method + imputer] for imputer in _SUFFIXES)
            rows.append([share, f"`{method}`", *(in_words(estimate(lead)) for lead in leads)])
    return markdown(["Collected", "Baseline", "With the mean", "With ICE", "With MissForest"], rows)
