"""What the report opens with: which method, at what cost, how sure, and what to beware of."""

from contextlib import suppress
from dataclasses import dataclass

import pandas as pd

from afaray.report import words
from afaray.report.advice import advice_for, cells_of, describe, expectation_for, has_sheet, how_chosen, saved_for
from afaray.report.alternatives import export_options
from afaray.report.cases import n_positive, sample_in_words
from afaray.report.comparisons import MISSING, area_points, standing_points
from afaray.report.ledger import BEYOND_CHANCE, pattern_in_words
from afaray.report.missingness import NoBaseline, retention_points
from afaray.report.orders import Orders
from afaray.report.plain_cautions import FEW_POSITIVES
from afaray.report.points import candidates, columns, estimate_of, names, table_caption, unseen
from afaray.report.rescoring import rescored_rankings
from afaray.report.study import Study, Unsupported, remembered
from afaray.report.table import Table
from afaray.results import disparities
from afaray.results.cautions import about_data, about_spending, about_stale_cells
from afaray.results.expectation import by_kind
from afaray.results.field import Candidate
from afaray.results.labels import REFERENCES, listing, rules_of
from afaray.results.recommendation import Recommendation
from afaray.results.resampling import RELATED_ROWS
from afaray.results.saved import Saved
from afaray.results.statistics import Estimate, figure
from afaray.results.verdict_words import (
    ROLES,
    about_adapting,
    about_buying,
    in_numbers,
    in_words,
    other_seeds,
    tests_of,
)


@dataclass(frozen=True)
class Finding:
    headline: str
    details: list[str]
    export: str | None = None
    """The options with which `afaray export` saves its policy."""


def recommendations(study: Study) -> Table:
    """For each data set, the cheapest policy within the margin of buying everything, and what to expect of it."""
    rows, data, tuned = [], [], dict.fromkeys(REFERENCES, "1") | candidates(study.main)
    for dataset in study.main["dataset"].unique():
        advice, (score, gap, cost) = advice_for(study, dataset), _on_test_rows(study, dataset)
        policy, share = advice.policy, cost / _price_of_everything(study, dataset)
        rows.append(
            [
                study.title(dataset),
                describe(study, policy.method, policy.spend),
                advice.classifier,
                study.metric_name(dataset),
                words.estimate(score),
                "" if gap is MISSING else words.estimate(gap, signed=True),
                "" if gap is MISSING else "everything" if advice.reference_buys_everything else "the best",
                f"{words.amount(cost)} ({words.percent(share)})",
                tuned[policy.method],
            ]
        )
        data.append(
            {"dataset": dataset, "method": policy.method, "spend": policy.spend, "cell_id": advice.cell_id}
            | {"classifier": advice.classifier, "carries_rows": policy.carries_rows}
            | {"metric": advice.metric, "margin": advice.margin, "val_score": policy.score, **columns(score)}
            | {"reference": advice.reference.method, "reference_spend": advice.reference.spend}
            | {**columns(gap, "difference"), "cost": cost, "share_of_price": share, "candidates": tuned[policy.method]}
        )
    frame = pd.DataFrame(data)
    margins = listing(dict.fromkeys(figure(margin) for margin in frame["margin"]), 3)
    passed = [label for label in frame["dataset"] if advice_for(study, label).passed_over]
    caption = table_caption(
        study,
        f"The cheapest policy whose validation score is within the margin ({margins}) of the reference: buying",
        "everything, or else the best policy. Its mean cost comes with its share of what everything costs. The score",
        "and its difference from the reference are those of the same choice, made within each seed and scored on the",
        "test rows that it never saw.",
        "Both have 95 % intervals for new cases, which more seeds do not narrow."
        if frame["low"].notna().any()
        else "There are no intervals with one seed.",
        "The test rows decide only whether a panel, or buying nothing, does as well and takes its place."
        * any(advice_for(study, label).verdict is not None for label in frame["dataset"]),
        f"On {names(study, passed)} a policy that holds training rows was passed over." * bool(passed),
    )
    header = ["Data set", "Policy", "Predicted by", "Metric", "On new cases", "Difference", "From", "Mean cost"]
    return Table(caption, [*header, "Candidates"], rows, frame)


def references(study: Study) -> Table:
    """Buying nothing, the best panel and buying everything, beside the best adaptive policy."""
    rows, data = [], []
    for dataset in study.main["dataset"].unique():
        for kind, expectation in by_kind(study.results, advice_for(study, dataset)).items():
            policy, metric = expectation.recommendation.policy, study.metric_of(dataset)
            score, cost, saved = (
                expectation.score(metric),
                expectation.score("mean_cost").value,
                expectation.spend.value,
            )
            tests = tests_of(study.results, policy.cell_ids[0]) if kind == "panel" else []
            detail = describe(study, policy.method, policy.spend) if kind == "adaptive" else listing(tests, 12)
            place = [study.title(dataset), ROLES[kind], detail, study.metric_name(dataset)]
            rows.append([*place, words.estimate(score), words.amount(cost), words.amount(saved)])
            data.append(
                {"dataset": dataset, "kind": kind, "method": policy.method, "spend": policy.spend}
                | {"cell_id": policy.cell_ids[0], "tests": "; ".join(tests), "metric": metric}
                | {"cost": cost, "first_seed_cost": saved}
                | columns(score)
            )
    if not rows:
        raise Unsupported("The sweep has no panel to compare with. Add `panel` to the spec's methods.")
    caption = table_caption(
        study,
        "Of each kind, the cheapest policy within the margin, or else the best. The score and the mean cost are those",
        "of the same choice, made within each seed on its validation rows and scored on its test rows, with a 95 %",
        "interval for new cases. The policy that is named, and that would be saved, is that of one seed.",
    )
    header = ["Data set", "Kind", "Policy", "Metric", "On new cases", "Mean cost", "Cost of the one named"]
    table = Table(caption, header, rows, pd.DataFrame(data))
    return table if any(row[-1] != row[-2] for row in rows) else table.without(header[-1])


def on_dataset(study: Study, dataset: str) -> Finding:
    advice, (score, gap, cost) = advice_for(study, dataset), _on_test_rows(study, dataset)
    metric, whole = study.metric_name(dataset), _price_of_everything(study, dataset)
    of_what = "what buying everything costs" if _everything(study, dataset) else "the list price of everything"
    # With everything bought, the judge scores all methods alike.
    all_judged = advice.classifier == "judge" and advice.policy.buys_everything
    alike = all_judged and study.of(dataset)["everything"].all() and advice.verdict is None
    if alike:
        headline = "every policy buys everything, so the judge cannot tell them apart"
        why = "Add smaller `budgets:` to find a saving, or compare the methods by `--classifier own`."
    else:
        headline, why = _what_to_do(study, advice), _why(study, advice)
    saved, behind = saved_for(study, dataset), ""
    if saved and not alike and has_sheet(study, dataset):
        named = advice.policy.buys_nothing or advice.policy.buys_everything or _is_panel(advice)
        headline = (
            f"{headline if named else Orders(saved).in_short()}. For each 1,000 cases, that {saved.per_thousand()}"
        )
        behind = f"The policy is {describe(study, advice.policy.method, advice.policy.spend)}." * (not named)
    if gap is not MISSING and not alike:
        why += f" On test rows that the choice never saw, the difference is {words.estimate(gap, signed=True)}."
        if gap.has_interval and gap.scaled(study.sign(dataset)).low < -advice.margin:
            why += " That does not rule out a loss beyond the margin."
    spending = (
        f"It predicts with {advice.name_of(advice.classifier)}, at a mean cost of {words.amount(cost)}: "
        f"{words.percent(cost / whole)} of {of_what} ({words.amount(whole)})."
    )
    verdict = [about_adapting(advice), about_buying(advice, words.metric_name(advice.metric))]
    details = [
        behind,
        *(verdict[::-1] if advice.policy.buys_nothing else verdict),
        other_seeds(study.results, advice.policy) if _is_panel(advice) else "",
        "It predicts from what is known beforehand, at no cost." if advice.policy.buys_nothing else spending,
        _on_new_cases(study, dataset, f"On new cases, expect {metric} {words.estimate(score)}") * (score.n > 0),
        in_numbers(expectation_for(study, dataset)),
        why,
        *(_checks(saved) if saved else []),
        _training_rows(study, advice),
        _leader(study, dataset),
        f"{words.count(advice.n_left_out, 'policy', 'policies')} lacked a seed or the score, and took no part."
        * (advice.n_left_out > 0),
    ]
    export = f"--cell {advice.cell_id} --classifier {advice.classifier}"
    export += " --with-training-rows" * advice.policy.carries_rows
    if has_sheet(study, dataset):
        export = " ".join(export_options(study, dataset))
    return Finding(f"On {study.title(dataset)}, {headline}.", list(filter(None, details)), export)


def _checks(saved: Saved) -> list[str]:
    """Of the saved policy, on its own test rows."""
    floor, groups = saved.floor(), words.sentences(*disparities.in_words(saved.disparities))
    return [
        words.sentences(floor.in_words() if floor else "", saved.warning()),
        f"Subgroups clearly differ. {groups}" if disparities.clear_ones(saved.disparities) else groups,
        saved.calibration.in_words() if saved.calibration else "",
    ]


def _what_to_do(study: Study, advice: Recommendation) -> str:
    policy = advice.policy
    if policy.buys_nothing:
        return "buy nothing"
    if policy.buys_everything and (advice.classifier == "judge" or advice.verdict):
        others = "no policy without training rows" if advice.passed_over else "no policy"
        return (
            f"{others} {'is shown to save' if advice.verdict else 'saves'} anything within the margin: buy everything"
        )
    if advice.verdict and (panel := in_words(study.results, policy)):
        stops_early = "stop_when" in rules_of(study.sweep.facts[advice.dataset])
        return f"use {panel}" + ", until a case is sure enough" * stops_early
    own = f" with {advice.name_of('own')}" * (advice.classifier == "own")
    return f"use {describe(study, policy.method, policy.spend)}{own}"


def _why(study: Study, advice: Recommendation) -> str:
    reference = describe(study, advice.reference.method, advice.reference.spend)
    against = "buying everything" if advice.reference_buys_everything else f"the best policy, {reference},"
    within = f"within {figure(advice.margin)} of {against} on validation rows"
    has_floor = "require" in rules_of(study.sweep.facts[advice.dataset])
    kind = "panel" if advice.verdict and advice.policy.is_fixed and not has_floor else "policy"
    if advice.policy.buys_nothing and advice.is_near:
        return f"It is {within}."
    if advice.policy.buys_nothing and advice.verdict and not advice.verdict.buying_helps:
        return f"It is not {within}, but the test rows show no clear gain from buying."
    if not advice.is_near:
        return f"No chosen policy comes {within}; this is the nearest."
    if advice.policy == advice.reference:
        return f"No cheaper {kind} comes within {figure(advice.margin)} of it on validation rows."
    return f"It is the cheapest {kind} {within}."


def overall(study: Study) -> list[Finding]:
    """After rescoring, across data sets, and under missingness."""
    findings = []
    if rescored := rescored_rankings(study):
        same = all(each.before.places.equals(each.after.places) for each in rescored)
        headline = f"Rescoring {'keeps' if same else 'changes'} the order of the methods."
        findings.append(Finding(headline, [each.in_words(study) for each in rescored]))
    with suppress(Unsupported):
        points, datasets = standing_points(study)
        ranks = [
            f"{study.name(point['method'])} {words.estimate(estimate_of(point), 2)}"
            for point in points[:3].to_dict("records")
        ]
        first, second = points.iloc[0], points.iloc[1]
        if first["mean"] < second["mean"]:
            headline = f"Across {len(datasets)} data sets, {study.name(first['method'])} has the best average rank."
            spread = (
                f"95 % intervals from resampling {first['n']} {first['resampled']}"
                if pd.notna(first["low"])
                else "no intervals"
            )
            details = [
                f"Of {len(points)} methods, by area under the cost curve and by {study.scorer}: "
                f"{', '.join(ranks)} ({spread})."
            ]
            details += ["The intervals of the first two overlap."] * int(first["high"] >= second["low"])
            if left := [method for method in study.main["method"].unique() if method not in set(points["method"])]:
                details.append(f"Not ranked, for lack of the others' cells: {names(study, left)}.")
            findings.append(Finding(headline, details))
    with suppress(Unsupported):
        points = retention_points(study.but(intervals="seeds") if study.intervals != "seeds" else study).dropna(
            subset="mean"
        )
        if len(points):
            worst, spread = (
                points.loc[points["mean"].idxmin()],
                words.span(round(end) for end in points["mean"].agg(["min", "max"])),
            )
            where = f"{describe(study, worst['method'], worst['spend'])} on {study.name(worst['dataset'])}"
            share = f"{words.estimate(estimate_of(worst), 1)} % {_over(estimate_of(worst))}"
            detail = (
                f"By {study.scorer}, the lowest of {len(points):,} is {where} under "
                f"{words.missingness(worst)}: {share}."
            )
            findings.append(Finding(f"Under missingness, policies keep {spread} % of their full-data score.", [detail]))
    return findings


def cautions(study: Study, examined: list[str]) -> list[str]:
    """`examined` are the data sets whose steps may be read."""
    sweep, found = study.sweep, from_the_folder(study)
    if sweep.partial:
        lacking = {"failed": len(sweep.failed), "still to run": sweep.n_remaining}
        counts = f"With {listing(f'{n:,} {state}' for state, n in lacking.items() if n)}, the findings may change."
        found.append(f"{sweep.partial} {counts}")
    if unseen(study):
        found.append(unseen(study))
    if len(sweep.seeds) == 1:
        advice = "" if sweep.n_remaining else "Give the spec `seeds: 5`."
        found.append(words.sentences("One seed, so no intervals over seeds: any difference may be luck.", advice))
    if len(sweep.seeds) == 2:
        found.append(
            "With two seeds the intervals over seeds are very wide: five would make them about a seventh as wide."
        )
    for dataset in study.shown_datasets:
        # Folders of format 2 store this figure and no cautions.
        if sweep.facts[dataset]["cautions"] is None and sweep.facts[dataset]["pattern_low"] > BEYOND_CHANCE:
            found.append(
                f"On {study.name(dataset)} the pattern of empty cells alone predicts the class, with AUROC "
                f"{pattern_in_words(study, dataset)}. A policy can read that pattern from its legal actions or from "
                "what it buys, so its score may not hold where tests are ordered differently."
            )
    positives = {dataset: n_positive(expectation_for(study, dataset)) for dataset in examined}
    if few := [f"{n} on {study.name(label)}" for label, n in positives.items() if n is not None and n < FEW_POSITIVES]:
        found.append(f"Few test rows are positive, so the scores are rough: {listing(few)}.")
    if lacking_references := study.results.manifest.get("n_references", 0) - len(study.results.references):
        found.append(
            f"The sweep lacks {words.count(lacking_references, 'reference cell')}, so the comparison with a panel and "
            "with buying nothing may change. Run it again, without `--only`."
        )
    if unbounded := [label for label in study.main["dataset"].unique() if _everything(study, label) is None]:
        found.append(
            f"On {names(study, unbounded)} no finished cell with this score buys everything, so the margin is measured "
            "from the best policy. To measure it from buying everything, `budgets:` needs `all`."
        )
    found += about_spending(study.results, study.chosen["cell_id"])
    try:
        retention_points(study)
    except Unsupported as error:
        found += [str(error)] * isinstance(error, NoBaseline)
    return found


def from_the_folder(study: Study) -> list[str]:
    """The cautions that the terminal shows too."""
    return about_stale_cells(study.results) + about_data(study.results, study.shown_datasets)


@remembered
def _on_test_rows(study: Study, dataset: str) -> tuple[Estimate, Estimate, float]:
    """The score to expect, its difference from the reference unless that was chosen, and the policy's cost."""
    advice, expectation = advice_for(study, dataset), expectation_for(study, dataset)
    differs = advice.policy != advice.reference and any(each.policy != each.reference for each in advice.by_seed)
    gap = expectation.difference() if differs else MISSING
    # Seeds find different tests, and those that are named are the first's.
    names_tests = _is_panel(advice) or has_sheet(study, dataset)
    costs = cells_of(study, advice.policy)["mean_cost"].iloc[: 1 if names_tests else None]
    return expectation.score(advice.metric), gap, float(costs.mean())


def _is_panel(advice: Recommendation) -> bool:
    return advice.verdict is not None and advice.policy.is_fixed and not advice.policy.buys_everything


def _on_new_cases(study: Study, dataset: str, promise: str) -> str:
    expectation = expectation_for(study, dataset)
    basis = ["95 % interval"] * _on_test_rows(study, dataset)[0].has_interval
    if expectation.outcomes:
        basis.append(f"from {sample_in_words(expectation)}")
        if study.sweep.facts[dataset]["units"] is not None:
            basis.append(f"in {expectation.from_rows['mean_cost'].n:,} {RELATED_ROWS}")
    spent = f"Those choices spent {words.amount(expectation.score('mean_cost').value)} on average."
    differ = len({(each.policy.method, each.policy.spend) for each in expectation.recommendation.by_seed}) > 1
    return words.sentences(
        promise + f" ({' '.join(basis)})" * bool(basis) + ".", how_chosen(study, dataset), spent * differ
    )


def _training_rows(study: Study, advice: Recommendation) -> str:
    if advice.policy.carries_rows:
        return "Its file holds training rows, so share it only as you would share the table."
    if advice.passed_over is None:
        return ""
    other = describe(study, advice.passed_over.method, advice.passed_over.spend)
    return f"The choice would be {other}, but its file holds training rows. To allow that, add `--with-training-rows`."


def _price_of_everything(study: Study, dataset: str) -> float:
    """What it came to, if some cell bought it: discounts and empty cells make that less than the list price."""
    everything = _everything(study, dataset)
    seeds = slice(1 if has_sheet(study, dataset) else None)
    paid = float(cells_of(study, everything)["mean_cost"][seeds].mean()) if everything else 0
    return paid or study.sweep.whole_price(dataset)


def _everything(study: Study, dataset: str) -> Candidate | None:
    advice = advice_for(study, dataset)
    if advice.verdict and not advice.reference_buys_everything and "everything" in advice.verdict.picks:
        return advice.verdict.picks["everything"].overall.policy
    return advice.reference if advice.reference_buys_everything else None


def _leader(study: Study, dataset: str) -> str:
    try:
        points = area_points(study)
    except Unsupported:
        return ""
    points = points[(points["dataset"] == dataset) & points["mean"].notna()]
    others = points[points["method"] != points["reference"]]
    if others.empty or others["low"].isna().any() or not others["mean"].any():
        return ""
    ends = others[["low", "high"]] * study.sign(dataset)
    behind, ahead = ends.max(axis=1) < 0, ends.min(axis=1) > 0
    verdicts = {"is ahead of": behind, "is behind": ahead, "cannot be told apart from": ~behind & ~ahead}
    parts = [
        f"{verdict} {names(study, others['method'][which], 5)}" for verdict, which in verdicts.items() if which.any()
    ]
    first = points.iloc[0]
    where = ("At " if first["over"].startswith("budget ") else "Over ") + first["over"]
    basis = f"by {study.scorer}; paired 95 % intervals over {first['n']} seeds, which describe this table alone"
    return f"{where}, {study.name(first['reference'])} {'; it '.join(parts)} ({basis})."


def _over(estimate: Estimate) -> str:
    return f"(95 % interval over {estimate.n} seeds)" if estimate.has_interval else "(one seed)"
