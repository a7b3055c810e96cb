"""Whether buying pays, and whether adapting pays: the simpler policy stands unless the test rows speak against it.

Within each seed the validation rows choose the adaptive policy and the panel, and that seed's test rows compare them.
Seeds split one table again, so their intervals are combined by the median of each end, which more seeds do not narrow.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from afaray.results.field import Candidate, Field, Pick
from afaray.results.outcomes import Outcomes
from afaray.results.pairing import Pairing
from afaray.results.reading import Results
from afaray.results.statistics import Estimate

# A saving counts if its interval lies above this share of the panel's cost: no search finds the very best panel.
LEAST_SAVING = 0.05


@dataclass(frozen=True)
class Saving:
    per_case: Estimate
    panel_cost: float
    """What a panel of the adaptive policy's quality costs."""

    @property
    def is_shown(self) -> bool:
        return self.per_case.low > LEAST_SAVING * self.panel_cost


@dataclass(frozen=True)
class Verdict:
    picks: dict[str, Pick]
    """The rule's choice of each kind that the sweep has: `nothing`, `panel`, `everything` and `adaptive`."""
    gain: Estimate | None
    """What the best policy that buys adds to the score of buying nothing."""
    buying_helps: bool
    """False if that is no more than its standard error."""
    saving: Saving | None
    """What adapting saves over the panel at equal quality."""

    @property
    def adapting_saves(self) -> bool:
        return self.saving is not None and self.saving.is_shown


def weigh(results: Results, field: Field, allowed: set[int]) -> tuple[Verdict | None, set[int]]:
    """The verdict, if the sweep has a panel or buys nothing somewhere, and those of `allowed` that it leaves."""
    policies = field.policies
    fixed, nothing = field.those(policies["fixed"]), field.those(policies["budget"] == 0)
    if not nothing and not (policies["method_name"] == "panel").any():
        return None, allowed
    everything, buying = field.those(policies["everything"]), (allowed | fixed) - nothing
    kinds = {"nothing": nothing, "panel": fixed - nothing - everything, "everything": everything}
    kinds["adaptive"] = allowed & field.those(~policies["fixed"] & (policies["method_name"] != "random"))
    picks = {kind: field.pick(members) for kind, members in kinds.items() if members}
    pairing, gain, helps, saving = Pairing(results, field.dataset, field.metric), None, True, None
    if nothing and buying:
        gain, helps = _gain_of_buying(field, pairing, buying, picks["nothing"])
    if "adaptive" in picks and "panel" in picks:
        saving = _saving(results, field, pairing, fixed, picks["adaptive"])
    verdict, chosen = Verdict(picks, gain, helps, saving), field.choose(allowed).policy
    if allowed & nothing and (chosen.buys_nothing or not helps):
        return verdict, allowed & nothing
    # A floor says what is good enough, and leaves only the price to choose by.
    if not field.has_floor and "panel" in picks and allowed & fixed and field.choose(allowed & fixed).is_near:
        return verdict, allowed if verdict.adapting_saves and not chosen.is_fixed else allowed & fixed
    return verdict, allowed


def _gain_of_buying(field: Field, pairing: Pairing, buying: set[int], nothing: Pick) -> tuple[Estimate, bool]:
    best = [max(field.candidates(buying, seed), key=lambda each: field.sign * each.score) for seed in field.each_seed()]
    leads = pairing.leads(best, [choice.policy for choice in nothing.by_seed])
    return leads.mean().scaled(field.sign), not leads.mean().value <= leads.errors.mean()


def _saving(results: Results, field: Field, pairing: Pairing, fixed: set[int], adaptive: Pick) -> Saving:
    """The cost of the cheapest panel that does as well on the test rows, less the adaptive policy's.

    It is never taken above that of the panel that the rule would choose, so a better classifier is no saving by itself.
    """
    chosen, rivals = [choice.policy for choice in adaptive.by_seed], field.pick(fixed).by_seed
    panels = [field.candidates(fixed, seed) for seed in field.each_seed()]
    # A panel that no seed can afford needs no reading.
    caps = [pairing.cost(choice.policy) for choice in rivals]
    ladder = [each for each in zip(*panels, strict=True) if (np.array(list(map(pairing.cost, each))) <= caps).any()]
    leads = [pairing.leads(chosen, each) for each in ladder]
    prices, matching = results.facts_of(field.dataset)["prices"], []
    for seed, (rival, cap) in enumerate(zip(rivals, caps, strict=True)):
        costs = np.array([pairing.cost(each[seed]) for each in ladder])
        floors = np.array([_cost_of_a_better(pairing, each[seed], prices) for each in ladder])
        floors = floors * _share_spent(results.outcomes(rival.policy.cell_ids[0], rival.policy.classifier))
        values, half_widths = np.array([(each.values[seed], each.half_widths[seed]) for each in leads]).T
        shifts = enumerate((-half_widths, 0, half_widths))
        ends = [matching_cost(costs, np.maximum(floors, costs), values + shift)[end] for end, shift in shifts]
        has_interval = np.isfinite(half_widths).all()
        matching.append(np.minimum(ends if has_interval else [math.nan, ends[1], math.nan], cap))
    spent = np.array([pairing.cost(each) for each in chosen])
    # The value is a mean, so that it adds up with the mean costs that are printed beside it.
    savings, panel_cost = np.array(matching) - spent[:, None], float(np.mean(matching, 0)[1])
    value, (low, _, high) = float(savings[:, 1].mean()), map(float, np.median(savings, 0))
    return Saving(Estimate(value, low, high, len(chosen)).reaching(value, value), panel_cost)


def matching_cost(costs: np.ndarray, floors: np.ndarray, leads: np.ndarray) -> tuple[float, float, float]:
    """The least, the likeliest and the most that the cheapest panel without a lead over it can cost.

    Between two panels that were tried, one more test may be all that is missing. So the least is what the `floors` of
    those that fall short rule out, and not the straight line between the two, which would flatter adapting.
    """
    order = np.lexsort((leads, costs))
    costs, floors, leads = costs[order], floors[order], leads[order]
    if (leads > 0).all():
        return math.inf, math.inf, math.inf
    first = int(np.argmin(leads > 0))
    most = float(costs[first])
    if not first:
        return 0, most, most
    least = min(float(floors[:first].max()), most)
    between = np.interp(0, -leads[first - 1 : first + 1], costs[first - 1 : first + 1])
    return least, max(least, float(between)), most


def _cost_of_a_better(pairing: Pairing, panel: Candidate, prices: Sequence[float]) -> float:
    """A panel that beats the best within a hard budget must cost more than that budget."""
    cell, cheapest = pairing.cells.loc[panel.cell_ids[0]], min(prices)
    is_best = cell["budget"] == 0 or (cell["method_name"] == "panel" and math.isnan(cell["alpha"]))
    if not is_best:
        return 0
    budget = float(cell["budget"])
    return (math.floor(budget / cheapest + 1e-9) + 1) * cheapest if cheapest == max(prices) else max(budget, cheapest)


def _share_spent(outcomes: Outcomes | None) -> float:
    """Of a panel's price. Blocked tests are not paid for."""
    return float(outcomes.costs.mean() / outcomes.costs.max()) if outcomes and outcomes.costs.any() else 1
