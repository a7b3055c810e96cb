"""What JAFA and OL share: a classifier of their own, pretrained on random subsets and then trained with a DQN."""

import math
from abc import abstractmethod
from typing import TYPE_CHECKING

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from afaray.methods.contexts import PolicyContext, State, TrainingContext
from afaray.methods.contract import Pretraining
from afaray.methods.parts.reinforced import Reinforced
from afaray.models.classifier import BATCH_ROWS, jitter, random_subsets, validation_states
from afaray.models.training import fit, steps_for
from afaray.problem import Classifier, Problem
from afaray.rl.agent import Agent, OwnClassifier, QAgent
from afaray.rl.environment import Environment
from afaray.rl.plan import Plan

if TYPE_CHECKING:
    from afaray.rl.algorithm import LocalAlgorithm

_LEARNING_RATE = 1e-2
_WEIGHT_DECAY = 0.3
_INPUT_PENALTY = 1e-3


class OwnClassifierStage(Pretraining):
    """One pretraining serves all of a method's budgets and alphas."""

    class Settings(Pretraining.Settings):
        steps: int | None = Field(None, ge=1)
        noise: float = Field(0.2, ge=0)

    settings: Settings

    @abstractmethod
    def model(self, problem: Problem) -> OwnClassifier: ...

    def train(self, context: TrainingContext) -> State:
        train, generator = context.train, context.generator
        model = self.model(context.problem)
        encoder = model.encoder.fit(train.values)
        scores = encoder.scores(train.values)
        sample, subsets = validation_states(context.validation, generator)
        validation_inputs = encoder.masked(encoder.scores(sample.values), subsets)
        # The guards against overfitting fade as the rows grow in number.
        scarcity = min(1.0, math.sqrt(600 / len(train)))

        def batch_loss(_: int) -> Tensor:
            rows = torch.randint(len(train), (BATCH_ROWS,), generator=generator)
            noisy = jitter(scores[rows], self.settings.noise, generator)
            logits = model(encoder.masked(noisy, random_subsets(train.available[rows], generator)))
            penalty = _INPUT_PENALTY * scarcity * model.input_norms().sum()
            return functional.cross_entropy(logits, train.labels[rows]) + penalty

        context.notes.curves["validation_loss"] = fit(
            model,
            batch_loss,
            lambda: float(functional.cross_entropy(model(validation_inputs), sample.labels)),
            steps=self.settings.steps or steps_for(len(train), 600, 4000),
            learning_rate=_LEARNING_RATE,
            weight_decay=_WEIGHT_DECAY * scarcity,
            checks=5,
        )
        return model.state_dict()


class QLearning(Reinforced):
    class Settings(Reinforced.Settings):
        steps: int | None = Field(None, ge=1)
        """Updates. By default 800 for up to 600 training rows, growing with their root to at most 4,000."""
        pretraining_steps: int | None = Field(None, ge=1)
        """Gradient steps of the classifier alone. By default `steps` if that is given, or else 600 to 4,000."""
        classifier_rate: float = Field(0.03, ge=0)
        """The classifier's learning rate as a share of the Q network's."""
        replay: int = Field(20_000, ge=1)
        """Decisions that the replay buffer keeps; fewer on wide data, and never fewer than a batch."""
        exploration: float = Field(0.1, ge=0, le=1)
        """Last chance of a random purchase; it falls from 1 over the first half of the updates."""
        target_rate: float = Field(0.02, gt=0, le=1)
        """Share of the way that the target network moves in each update."""

    settings: Settings

    @abstractmethod
    def needs(self) -> tuple[OwnClassifierStage]: ...

    @abstractmethod
    def agent(self, problem: Problem) -> QAgent: ...

    def pretraining_steps(self) -> int | None:
        return self.settings.pretraining_steps or self.settings.steps

    def pretrained_agent(self, context: TrainingContext) -> Agent:
        agent = self.agent(context.problem)
        agent.classifier.load_state_dict(context.pretrained[self.needs()[0].name])
        return agent

    def default_steps(self, n_rows: int) -> int:
        return steps_for(n_rows, 800, 4000)

    def algorithm(self, environment: Environment, plan: Plan) -> "LocalAlgorithm":
        from afaray.rl.dqn import MaskedDqn

        settings = self.settings
        return MaskedDqn(
            environment,
            plan,
            replay=settings.replay,
            exploration=settings.exploration,
            target_rate=settings.target_rate,
            classifier_rate=settings.classifier_rate,
        )

    def classifier(self, context: PolicyContext) -> Classifier:
        return self.trained_agent(context)
