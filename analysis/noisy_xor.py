"""Example 4.1 of the thesis: how a missing x2 changes the best first purchase in the noisy XOR problem."""

from itertools import product

import numpy as np

from afaray.exact import STOP, FiniteProblem

X1, X2, X3 = range(3)
NAMES = {STOP: "stop", X1: "x1", X2: "x2", X3: "x3"}
COPY_ACCURACY = 0.51
# The action whose value of 0 makes x2 go missing more often.
CAUSES = {"mcar": None, "mar": X1, "mnar": X2}
# Accuracy after buying x1 first, after buying x3 first, and the best first purchase.
STATED = {
    "none": (1.0, 0.51, "x1,x2"),
    "mcar": (0.5, 0.51, "x3"),
    "mar": (0.5, 0.51, "x3"),
    "mnar": (0.75, 0.51, "x1"),
}


def noisy_xor(rule: str, budget: float = 2) -> FiniteProblem:
    values = np.array(list(product([0, 1], repeat=3)))
    labels = values[:, X1] ^ values[:, X2]
    probabilities = np.where(values[:, X3] == labels, COPY_ACCURACY, 1 - COPY_ACCURACY) / 4
    cause = CAUSES[rule]

    def missingness(x: np.ndarray) -> dict[tuple[int, ...], float]:
        chance = 0.5 if cause is None else 0.75 if x[cause] == 0 else 0.25
        return {(X2,): chance, (): 1 - chance}

    return FiniteProblem(values, labels, probabilities, prices=[1, 1, 2], budget=budget, missingness=missingness)


def main() -> None:
    states = {"none": noisy_xor("mcar").state()} | {rule: noisy_xor(rule).state(blocked=[X2]) for rule in CAUSES}
    print("Noisy XOR at budget 2: accuracy by first purchase, on rows whose x2 is blocked (none: nothing is missing).")
    print(f"\n{'rule':6}" + "".join(f"{name:>10}{'thesis':>9}" for name in ("x1 first", "x3 first", "best")))
    for rule, state in states.items():
        # With the 0-1 loss and no alpha, a value is minus the error rate.
        values = state.action_values()
        best = ",".join(NAMES[action] for action in state.optimal_policy())
        stated_x1, stated_x3, stated_best = STATED[rule]
        accuracies = f"{1 + values[X1]:10.4f}{stated_x1:9.4f}{1 + values[X3]:10.4f}{stated_x3:9.4f}"
        print(f"{rule:6}{accuracies}{best:>10}{stated_best:>9}")


if __name__ == "__main__":
    main()
