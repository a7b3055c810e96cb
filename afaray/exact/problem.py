"""A finite distribution, with the terms on which its features are sold."""

import math
from collections.abc import Collection, Mapping

import numpy as np
from numpy.typing import ArrayLike

from afaray.errors import InputError
from afaray.exact import inputs
from afaray.exact.belief import Table
from afaray.exact.state import State, Terms

# The episode loop's tolerance. Importing it would load torch.
_BUDGET_TOLERANCE = 1e-9


class FiniteProblem:
    """An acquisition problem whose joint distribution is a list of outcomes.

    - `values`: [outcomes, actions], what each action shows. Only equality matters, so a group is one code.
    - `labels`: [outcomes] class numbers from 0. For a noisy label, list the same values once for each class.
    - `probabilities`: [outcomes]; equal by default.
    - `prices`: [actions]; 1 by default.
    - `budget`: the hard limit on the total price.
    - `alpha`: the loss that one unit of cost is worth.
    - `loss`: "zero_one", "log" (nats), or error costs [true class, predicted class].
    - `missingness`: p(m | x), as a function from one row of `values` to {blocked actions: probability}.
    - `search_limit`: the states that one question may visit before it is refused.
    """

    def __init__(
        self,
        values: ArrayLike,
        labels: ArrayLike,
        probabilities: ArrayLike | None = None,
        *,
        prices: ArrayLike | None = None,
        budget: float | None = None,
        alpha: float = 0.0,
        loss: str | ArrayLike = "zero_one",
        missingness: inputs.Missingness | None = None,
        search_limit: int = 50_000,
    ) -> None:
        self._values = inputs.array("values", values, "outcomes, actions", (None, None))
        n_outcomes, n_actions = self._values.shape
        classes = inputs.labels(labels, n_outcomes)
        n_classes = int(classes.max()) + 1
        inputs.refuse_if_too_large(self._values, n_classes)
        if probabilities is None:
            probabilities = np.full(n_outcomes, 1 / n_outcomes)
        self._probabilities = inputs.probabilities("probabilities", probabilities, "outcomes", n_outcomes)
        self._budget = math.inf if budget is None else inputs.number("budget", budget)
        self._terms = Terms(
            table=Table(self._values, classes, n_classes),
            prices=np.ones(n_actions) if prices is None else inputs.prices(prices, n_actions),
            alpha=inputs.number("alpha", alpha),
            loss=inputs.loss(loss, n_classes),
            search_limit=inputs.number("search_limit", search_limit),
        )
        self._mask_chances: dict[tuple[int, ...], np.ndarray] = (
            {(): np.ones(n_outcomes)} if missingness is None else inputs.mask_chances(missingness, self._values)
        )

    def masks(self) -> dict[tuple[int, ...], float]:
        """Each set of blocked actions that can occur in training, with its probability."""
        chances = {blocked: float(self._probabilities @ given) for blocked, given in self._mask_chances.items()}
        return {blocked: chance for blocked, chance in sorted(chances.items()) if chance > 0}

    def state(self, seen: Mapping[int, float] | None = None, *, blocked: Collection[int] | None = None) -> State:
        """The state of one who has bought `seen`, a mapping from action to value.

        Without `blocked` it is a state of the evaluation problem. With it, even empty, it is a state of the training
        problem (Definition 4.2): exactly those actions are missing, and the belief takes that into account.
        """
        seen = {} if seen is None else seen
        if not isinstance(seen, Mapping):
            raise InputError(f"seen must map actions to their values, as {{0: 1.0}} does, not {seen!r}.")
        n_actions = self._values.shape[1]
        bought = inputs.actions("seen", seen, n_actions)
        spent = math.fsum(self._terms.prices[list(bought)])
        money = self._budget * (1 + _BUDGET_TOLERANCE) - spent
        if money < 0:
            raise InputError(f"impossible state: what is seen costs {spent:g}, and the budget is {self._budget:g}.")

        weights = self._probabilities
        if bought:
            shown = inputs.array("the values in seen", [seen[action] for action in bought], "actions", (len(bought),))
            weights = weights * (self._values[:, list(bought)] == shown).all(1)
            if not weights.any():
                raise InputError(f"impossible state: no outcome shows {dict(seen)}.")
        if blocked is None:
            return State(self._terms, weights, bought, (), money)

        mask = inputs.actions("blocked", blocked, n_actions)
        weights = weights * self._mask_chances.get(mask, 0.0)
        if not weights.any():
            where = f" where {dict(seen)} is seen" if bought else ""
            raise InputError(
                f"impossible state: the missingness rule never blocks exactly {list(mask)}{where}. To take actions "
                "away without changing the belief, use State.with_blocked."
            )
        return State(self._terms, weights, bought, mask, money)
