"""Hard and soft budgets."""

from dataclasses import dataclass
from typing import Any

RELATIVE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Budget:
    """`limit` caps a row's total cost; `alpha` is the loss that one unit of cost is worth. Either may be absent."""

    limit: float | None = None
    alpha: float | None = None

    @property
    def soft(self) -> bool:
        """Whether the policy decides when to stop."""
        return self.alpha is not None

    @property
    def buys_nothing(self) -> bool:
        return self.limit == 0


def within(total: Any, limit: Any) -> Any:
    """Whether `total` keeps to `limit`, allowing for rounding. Takes numbers or float64 tensors."""
    return total <= limit * (1 + RELATIVE_TOLERANCE)
