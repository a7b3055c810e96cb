"""The verdict in the same words on the page, in the terminal and from `afaray export`."""

from afaray.results.expectation import Expectation
from afaray.results.field import Candidate
from afaray.results.labels import cost_decimals, is_regression, listing, short
from afaray.results.reading import Results
from afaray.results.recommendation import Recommendation
from afaray.results.statistics import Estimate, figure

ROLES = {
    "nothing": "Buying nothing",
    "panel": "The best panel",
    "everything": "Buying everything",
    "adaptive": "The best adaptive policy",
}
_MOST_TESTS = 20


def tests_of(results: Results, cell_id: str) -> list[str]:
    """What a cell buys, in the order of purchase. Empty if the folder lacks its steps."""
    last: dict[str, int] = {}
    for batch in results.with_references().scan_steps(["action", "step"], [cell_id]):
        for action, step in batch.to_pandas().groupby("action")["step"].max().items():
            last[action] = max(step, last.get(action, 0))
    return sorted(last, key=last.__getitem__)


def in_words(results: Results, candidate: Candidate) -> str | None:
    """`buying nothing`, `buying everything` or `the panel of a, b and c`. None if its method has to name it."""
    if candidate.buys_nothing:
        return "buying nothing"
    if candidate.buys_everything:
        return "buying everything"
    tests = tests_of(results, candidate.cell_ids[0]) if candidate.is_fixed else []
    return f"the panel of {listing(tests, _MOST_TESTS)}" if tests else None


def other_seeds(results: Results, panel: Candidate) -> str:
    """How far the panels of its other seeds agree with the first."""
    first, *others = (tests_of(results, cell_id) for cell_id in panel.cell_ids)
    if not first or not others:
        return ""
    if all(set(tests) == set(first) for tests in others):
        return f"All {len(panel.cell_ids)} seeds found the same tests."
    shared = [test for test in first if all(test in tests for tests in others)]
    agreed = (
        "all of these" if shared == first else listing(shared, _MOST_TESTS) if shared else "none of these throughout"
    )
    sizes = sorted({len(tests) for tests in others})
    counted = " to ".join(map(str, dict.fromkeys([sizes[0], sizes[-1]]))) + (" test" if sizes == [1] else " tests")
    return f"That is one seed's panel. On other splits of the table it has {counted}, with {agreed}."


def about_adapting(advice: Recommendation) -> str:
    """Empty if the sweep has no panel."""
    verdict = advice.verdict
    if verdict is None or "panel" not in verdict.picks:
        return ""
    if verdict.saving is None:
        return "No adaptive policy is compared with the panel. To see what adapting saves, run `cascade` and `boosted`."
    found, cost = verdict.saving.per_case, verdict.saving.panel_cost
    digits = cost_decimals(max(cost, abs(found.value), found.high - found.low))
    basis = _basis(found)
    amount = f"{found.in_words(digits)} per case"
    if verdict.adapting_saves:
        share = f"{100 * found.value / cost:.0f} % of the {cost:.{digits}f} that a panel as good costs"
        short = "" if verdict.picks["adaptive"].overall.is_near else " But no adaptive policy comes within the margin."
        return f"At equal quality, adapting saves {amount} over the best panel: {share} ({basis}).{short}"
    if not advice.policy.is_fixed and not verdict.picks["panel"].overall.is_near and "everything" not in verdict.picks:
        return "No panel comes within the margin, so what adapting saves at equal quality needs larger `budgets:`."
    # The best panel may be better than the adaptive policy, and a cheaper one as good.
    matching = f" A panel as good as the adaptive policy costs {cost:.{digits}f}."
    if found.high <= 0:
        figures = "" if found.is_a_point else f": {amount} ({basis})"
        return f"At equal quality, adapting saves nothing over the best panel{figures}.{matching}"
    unclear = f"At equal quality, what adapting saves over the best panel is too little to tell: {amount} ({basis})."
    return unclear + matching


def about_buying(advice: Recommendation, metric: str) -> str:
    """`metric` is in words. Empty if no cell buys nothing."""
    if advice.verdict is None or (gain := advice.verdict.gain) is None:
        return ""
    change = f"the best policy changes the {metric} by {gain.in_words(signed=True)} ({_basis(gain)})"
    if advice.verdict.buying_helps:
        return f"Against buying nothing, {change}." + " That may be chance." * (gain.low <= 0 <= gain.high)
    return f"As far as this table can tell, buying nothing does as well as buying: {change}."


def in_numbers(expectation: Expectation) -> str:
    """What the errors and intervals of a predicted number come to. Empty for classes."""
    facts = expectation.results.facts_of(expectation.recommendation.dataset)
    if not is_regression(facts):
        return ""
    error, held, width = map(expectation.score, ("mae", "coverage", "interval_width"))
    return (
        f"Its typical error is {figure(error.value)}, in the units of “{short(facts['target'])}”. Its 90 % intervals "
        f"held the true value in {held.scaled(100).in_words(1)} % of test rows, and were "
        f"{figure(width.value)} wide on average."
    )


def _basis(found: Estimate) -> str:
    return "paired 95 % interval on test rows" if found.has_interval else "one seed, so no interval"
