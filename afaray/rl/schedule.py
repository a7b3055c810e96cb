"""The settings that PPO and DQN share."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch_size: int
    reuse: int
    """Updates for each `batch_size` environment steps."""
    learning_rate: float
    weight_decay: float
    discount: float
