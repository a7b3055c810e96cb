"""Theorem 4.1 of the thesis: what it costs to become certain of the class in noiseless CUBE-NM."""

import numpy as np

from afaray.data.cube import BACKGROUND, block_means
from afaray.exact import CostSummary, FiniteProblem

CONTEXT = 0
MOST_CONTEXTS = 8


def cube_nm(contexts: int) -> tuple[np.ndarray, np.ndarray]:
    """The values and labels of its equally likely outcomes. The context is the first action; the blocks follow."""
    means = block_means()
    context, labels = np.divmod(np.arange(contexts * len(means)), len(means))
    blocks = np.full((len(labels), contexts, means.shape[1]), BACKGROUND)
    blocks[np.arange(len(labels)), context] = means[labels]
    return np.column_stack([context, blocks.reshape(len(labels), -1)]), labels


def stated_optimal(contexts: int) -> CostSummary:
    context_price = float(contexts >= 2)
    return CostSummary(context_price + 2.25, context_price + 1, context_price + 3)


def stated_greedy(contexts: int) -> CostSummary:
    return CostSummary(13 * (2 * contexts + 1) / 16, 1, 3 * contexts)


def compared(found: float, stated: float) -> str:
    # Rounded twice, so that noise in the last bit cannot tip a figure such as 6.46875.
    return f"{round(found, 9):10.4f}{stated:9.4f}{' ' if np.isclose(found, stated) else '*'}"


def main() -> None:
    print("Noiseless CUBE-NM: the cost until the class is certain. * marks a difference; docs/theory.md says why.")
    for title, policy, blocked, stated in [
        ("Optimal policy", "optimal", (), stated_optimal),
        ("Greedy policy", "greedy", (), stated_greedy),
        ("Greedy policy that may not buy the context, as the proof assumes", "greedy", (CONTEXT,), stated_greedy),
    ]:
        print(f"\n{title}\ncontexts" + "".join(f"{name:>10}{'thesis':>9} " for name in CostSummary._fields).rstrip())
        for contexts in range(1, MOST_CONTEXTS + 1):
            found = FiniteProblem(*cube_nm(contexts)).state().with_blocked(blocked).cost_to_certainty(policy)
            print(f"{contexts:8}" + "".join(map(compared, found, stated(contexts))).rstrip())


if __name__ == "__main__":
    main()
