"""Runs a method's calls so that their results depend on their inputs alone."""

import copy
import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch

from afaray.errors import ProtocolError
from afaray.methods.contexts import Notes, PlanContext, PolicyContext, State, TrainingContext
from afaray.methods.contract import Method, Trainer
from afaray.methods.state import pack, unpack
from afaray.problem import Budget, Classifier, Policy, Problem, Rows, Trajectories, play, stream, stream_seed
from afaray.shards import Shards
from afaray.shards.rollouts import roll_out


@contextmanager
def isolated(seed: int, purpose: str) -> Iterator[None]:
    """One thread, and the global generators seeded: weight initialisation, dropout and plug-ins draw from those.

    Torch's global modes are set too, and put back afterwards, so that one method's changes cannot reach the next.
    """
    threads, dtype = torch.get_num_threads(), torch.get_default_dtype()
    torch_state, numpy_state, python_state = torch.get_rng_state(), np.random.get_state(), random.getstate()
    number = stream_seed(seed, purpose, 1)
    torch.set_num_threads(1)
    torch.set_default_dtype(torch.float32)
    torch.default_generator.manual_seed(number)
    np.random.seed(number % 2**32)
    random.seed(number)
    try:
        with torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads)
        torch.set_default_dtype(dtype)
        torch.set_rng_state(torch_state)
        np.random.set_state(numpy_state)
        random.setstate(python_state)


@dataclass(frozen=True, eq=False)
class Material:
    """All that a training may see."""

    problem: Problem
    train: Rows
    validation: Rows
    seed: int


def train_stage(
    trainer: Trainer, material: Material, budget: Budget, pretrained: Mapping[str, bytes], shards: Shards
) -> tuple[State, Notes]:
    # A copy, so that a method which writes into its rows cannot reach the next cell.
    material = copy.deepcopy(material)
    with isolated(material.seed, trainer.purpose):
        context = TrainingContext(
            problem=material.problem,
            budget=budget,
            seed=material.seed,
            pretrained={name: unpack(blob) for name, blob in pretrained.items()},
            shards=shards,
            train=material.train,
            validation=material.validation,
            generator=stream(material.seed, trainer.purpose),
        )
        state = trainer.train(context)
    if not isinstance(state, dict):
        raise ProtocolError(f"its train() returned a {type(state).__name__}, not a dict")
    return state, context.notes


@dataclass(frozen=True, eq=False)
class Fitted:
    """A method with its trained stages, from which policies are built for any budget."""

    method: Method
    problem: Problem
    seed: int
    pretrained: Mapping[str, bytes]
    trained: bytes | None

    def context(self, budget: Budget, shards: Shards | None = None) -> PolicyContext:
        return PolicyContext(
            problem=self.problem.with_own_prices(),
            budget=budget,
            seed=self.seed,
            pretrained={name: unpack(blob) for name, blob in self.pretrained.items()},
            shards=shards or Shards(),
            state={} if self.trained is None else unpack(self.trained),
        )

    def policy(self, budget: Budget, shards: Shards | None = None) -> Policy:
        with isolated(self.seed, "policy"):
            return self.method.policy(self.context(budget, shards))

    def classifier(self, budget: Budget) -> Classifier | None:
        if type(self.method).classifier is Method.classifier:
            return None
        with isolated(self.seed, "policy"):
            return self.method.classifier(self.context(budget))

    def play(self, rows: Rows, budget: Budget, shards: Shards | None = None) -> Trajectories:
        with isolated(self.seed, "episodes"):
            if shards and shards.count > 1 and self.method.sharding == "rollouts":
                return roll_out(lambda: self.policy(budget), self.problem, rows, budget, self.seed, shards)
            return play(self.policy(budget, shards), self.problem, rows, budget, self.seed)


def fit_method(
    method: Method, material: Material, budget: Budget, train_budget: Budget | None = None, known: Fitted | None = None
) -> Fitted:
    """Train `method` and all that it needs in this process, with the numbers that a sweep would give.

    `known` is the same method on the same material, whose pretrainings are then reused.
    """
    done: dict[tuple[type, str], bytes] = {}

    def pretrain(trainer: Trainer) -> dict[str, bytes]:
        blobs = {}
        for need in trainer.needs():
            key = (type(need), need.settings.model_dump_json())
            if key not in done:
                done[key] = pack(train_stage(need, material, Budget(), pretrain(need), Shards())[0])
            blobs[need.name] = done[key]
        return blobs

    pretrained = known.pretrained if known else pretrain(method)
    wanted = method.training_budget(PlanContext(material.problem, budget, train_budget or budget))
    trained = None if wanted is None else pack(train_stage(method, material, wanted, pretrained, Shards())[0])
    return Fitted(method, material.problem, material.seed, pretrained, trained)
