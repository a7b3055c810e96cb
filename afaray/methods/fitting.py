"""Runs a method's calls so that their results depend on their inputs alone."""

import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache

import torch

from afaray.errors import ProtocolError
from afaray.methods.completion import Completion, completed
from afaray.methods.contexts import COMPLETION, Notes, PlanContext, PolicyContext, TrainingContext
from afaray.methods.contract import Method, Trainer, takes_part, wanted_training
from afaray.methods.memo import Memo
from afaray.methods.stages import Stage, StageGraph, View
from afaray.methods.state import State, pack, unpack
from afaray.problem import Budget, Classifier, Policy, Problem, Rows, Trajectories, play, stream
from afaray.problem.decisions import Decided, Decision, choose_decision, decision_of
from afaray.problem.episode import chunks
from afaray.problem.policy import BuysNothing
from afaray.problem.predictions import probabilities_at
from afaray.problem.streams import isolated
from afaray.shards import Shards
from afaray.shards.rollouts import roll_out

_MOST_BYTES_ON_EACH_SHARD = 1 << 26
_CALIBRATIONS = 3


@dataclass(frozen=True, eq=False)
class TrainingData:
    """All that a training may see."""

    problem: Problem
    train: Rows
    validation: Rows
    seed: int


def train_stage(
    trainer: Trainer,
    training_data: TrainingData,
    budget: Budget,
    pretrained: Mapping[str, bytes],
    shards: Shards,
    memo: Memo | None = None,
) -> tuple[State, Notes]:
    # A copy, so that a method which writes into its rows cannot reach the next cell.
    training_data = copy.deepcopy(training_data)
    with isolated(training_data.seed, trainer.purpose):
        states, rows = (
            {name: unpack(blob) for name, blob in pretrained.items()},
            (training_data.train, training_data.validation),
        )
        if COMPLETION in states:
            rows = completed(
                training_data.problem, *rows, states.pop(COMPLETION), stream(training_data.seed, COMPLETION)
            )
        context = TrainingContext(
            problem=training_data.problem,
            budget=budget,
            seed=training_data.seed,
            pretrained=states,
            shards=shards,
            train=rows[0],
            validation=rows[1],
            generator=stream(training_data.seed, trainer.purpose),
            memo=memo or Memo(),
        )
        state = trainer.for_training().train(context)
    if not isinstance(state, dict):
        raise ProtocolError(f"its train() returned a {type(state).__name__}, not a dict")
    return state, context.notes


def with_needs(trainer: Trainer) -> Iterator[Trainer]:
    """Each after those that it needs."""
    for need in trainer.needs():
        yield from with_needs(need)
    yield trainer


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
            problem=self.problem.copy(),
            budget=budget,
            seed=self.seed,
            pretrained={name: unpack(blob) for name, blob in self.pretrained.items()},
            shards=shards or Shards(),
            state={} if self.trained is None else unpack(self.trained),
        )

    def policy(self, budget: Budget, shards: Shards | None = None) -> Policy:
        if budget.buys_nothing:
            return BuysNothing()
        with isolated(self.seed, "policy"):
            return self.method.policy(self.context(budget, shards))

    def classifier(self, budget: Budget) -> Classifier | None:
        if type(self.method).classifier is Method.classifier or not takes_part(self.method, budget):
            return None
        with isolated(self.seed, "policy"):
            return self.method.classifier(self.context(budget))

    def settled(self, budget: Budget, rows: Rows) -> "Fitted":
        """After `Method.settle`, for `budget` alone. `rows` are those that set the decision."""
        if type(self.method).settle is Method.settle or (own := self.classifier(budget)) is None:
            return self
        decision = decision_of(self.stopping(budget, own, rows)) or self._decision(budget, own, rows)
        with isolated(self.seed, "policy"):
            return replace(self, trained=pack(self.method.settle(self.context(budget), decision)))

    def stopping(self, budget: Budget, classifier: Classifier, rows: Rows) -> Classifier:
        """`classifier`, as `stop_when` is to read it. `rows` are those that set the decision.

        An interval is calibrated on the states in which episodes end, and `within` ends them by that interval. So the
        two are settled in turns, and a case that stops has the very interval that stopped it.
        """
        if self.problem.rules.within is None or decision_of(classifier):
            return classifier
        decided = Decided(classifier, Decision())
        for _ in range(_CALIBRATIONS):
            decided = Decided(classifier, self._decision(budget, decided, rows))
        return decided

    def _decision(self, budget: Budget, classifier: Classifier, rows: Rows) -> Decision:
        played = self.player(budget, classifier=classifier)(rows)
        with isolated(self.seed, "policy"):
            ends = probabilities_at(classifier, self.problem, rows, played, torch.tensor([played.actions.shape[1]]))
        return choose_decision(self.problem, rows, ends[:, 0])

    def player(
        self, budget: Budget, shards: Shards | None = None, classifier: Classifier | None = None
    ) -> Callable[[Rows], Trajectories]:
        """Plays one set of rows after another, without building the policy anew. `stop_when` reads `classifier`."""
        policy, thrifty = cache(lambda: self.policy(budget, shards)), self.method.thrifty

        def played(rows: Rows) -> Trajectories:
            if classifier is None and shards and shards.count > 1 and self._splits_episodes(len(rows), shards.count):
                return roll_out(lambda: self.policy(budget), self.problem, rows, budget, self.seed, shards, thrifty)
            return play(policy(), self.problem, rows, budget, self.seed, thrifty, classifier)

        return played

    def _splits_episodes(self, n_rows: int, n_shards: int) -> bool:
        if self.method.sharding != "search":
            return self.method.sharding == "rollouts"
        # A search is only a part of a decision. Where each shard can hold all that is searched, episodes split better.
        small = sum(map(len, self.pretrained.values())) <= _MOST_BYTES_ON_EACH_SHARD
        return small and len(chunks(n_rows)) >= n_shards

    def play(self, rows: Rows, budget: Budget, shards: Shards | None = None) -> Trajectories:
        return self.player(budget, shards)(rows)


def fit_method(
    method: Method,
    training_data: TrainingData,
    budget: Budget,
    train_budget: Budget | None = None,
    known: Fitted | None = None,
    completion: bool = False,
) -> Fitted:
    """Train `method` and all that it needs in this process, with the numbers that a sweep would give.

    `known` is the same method on the same material, whose pretrainings are then reused.
    """
    graph, view = StageGraph(method, lambda: method), View("", training_data.seed)
    completing = StageGraph(Completion(), Completion).pretraining(view) if completion else None
    needs = graph.needs(view, completing)
    done = {needs[name].id: blob for name, blob in known.pretrained.items() if name in needs} if known else {}

    def trained(stage: Stage) -> bytes:
        if stage.id not in done:
            inputs = {name: trained(need) for name, need in stage.needs.items()}
            done[stage.id] = pack(train_stage(stage.trainer(), training_data, stage.budget, inputs, Shards())[0])
        return done[stage.id]

    pretrained = {name: trained(stage) for name, stage in needs.items()}
    wanted = wanted_training(method, PlanContext(training_data.problem, budget, train_budget or budget))
    state = None if wanted is None else trained(graph.stage(view, wanted, needs, completing))
    return Fitted(method, training_data.problem, training_data.seed, pretrained, state)
