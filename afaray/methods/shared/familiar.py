"""Keeps a network from choosing an action that no training row had: its output for that action is untrained."""

from dataclasses import dataclass, replace

from torch import Tensor

from afaray.methods.contexts import PolicyContext, TrainingContext
from afaray.methods.state import State
from afaray.problem import STOP, Observation, Policy


@dataclass(frozen=True, eq=False)
class _FamiliarFirst:
    policy: Policy
    familiar: Tensor

    def act(self, observation: Observation) -> Tensor:
        legal = observation.legal & self.familiar
        some = legal.any(1)
        actions = self.policy.act(replace(observation, legal=legal.where(some[:, None], observation.legal)))
        return actions.where(some, STOP) if observation.can_stop else actions


def note_familiar(context: TrainingContext) -> State:
    return {"familiar": context.train.available.any(0)}


def familiar_first(context: PolicyContext, policy: Policy) -> Policy:
    """`policy`, which buys an unfamiliar action only when a hard budget leaves it nothing else."""
    familiar = context.state["familiar"]
    return policy if familiar.all() else _FamiliarFirst(policy, familiar)
