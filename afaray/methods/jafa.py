"""JAFA: Shim, Hwang and Yang, "Joint Active Feature Acquisition and Classification with Variable-Size Set Encoding"
(2018).
"""

import torch
from pydantic import Field, PositiveInt
from torch import Tensor

from afaray.methods.parts.q_learning import OwnClassifierStage, QLearning
from afaray.models.networks import mlp
from afaray.models.set_encoder import SetEncoder
from afaray.problem import Problem
from afaray.rl.agent import BELIEF_SCALE, OwnClassifier, QAgent, dueling
from afaray.rl.rollout import Rollout


class SetClassifier(OwnClassifier):
    def __init__(self, problem: Problem, width: int, rounds: int) -> None:
        super().__init__(problem)
        self.sets = SetEncoder(self.encoder, width, rounds)
        self.head = mlp(self.sets.n_outputs, [2 * width], problem.n_classes)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.head(self.sets(inputs))

    def input_norms(self) -> Tensor:
        return self.sets.value_weights.norm(dim=1)


class SetClassifierStage(OwnClassifierStage):
    name = "set_classifier"

    class Settings(OwnClassifierStage.Settings):
        width: int
        rounds: int

    settings: Settings

    def model(self, problem: Problem) -> SetClassifier:
        return SetClassifier(problem, self.settings.width, self.settings.rounds)


class JafaAgent(QAgent):
    classifier: SetClassifier

    def __init__(self, problem: Problem, classifier: SetClassifier, hidden: list[int]) -> None:
        super().__init__()
        self.classifier = classifier
        n_inputs = classifier.sets.n_outputs + problem.n_classes + classifier.encoder.n_inputs + 1
        self.head = mlp(n_inputs, hidden, problem.n_actions + 1)

    def estimates(self, states: Tensor) -> tuple[Tensor, Tensor]:
        encoded = self.classifier.sets(states[:, :-1])
        logits = self.classifier.head(encoded)
        beliefs = BELIEF_SCALE * logits.detach().softmax(1)
        # The encoding drops what only says where to look next, such as CUBE-NM's context; the state still has it.
        return dueling(self.head(torch.cat([encoded, beliefs, states], 1))), logits

    def purchase_rewards(self, rollout: Rollout) -> Tensor:
        losses = self.losses(rollout.states, rollout.labels)
        return losses[: len(rollout)] - losses[rollout.following] - rollout.alpha * rollout.prices


class Jafa(QLearning):
    """A DQN and a classifier on one set encoder, trained together to minimise the final loss plus alpha times cost.

    Deviations from the paper: the final loss is paid in instalments, each purchase earning the fall in loss that it
    brings, which changes every return from a state by the same amount and fixes the value of STOP at 0; targets are
    those of one-step double DQN with replay, not n-step; an element is an action, whose values each have their own
    weights; the encoding also holds the sum of the memories, and attends for one round; the Q network has a dueling
    head, and also reads the predicted probabilities, the masked input and the spend; the encoder and the classifier
    learn at a fraction of the Q network's rate; training inputs get a little noise.
    """

    name = "jafa"
    alphas = (0.002, 0.015, 0.07, 0.24, 0.34)
    grids = {"default": {"learning_rate": [3e-3, 1e-3], "noise": [0.2, 0.05]}}

    class Settings(QLearning.Settings):
        width: int = Field(32, ge=1)
        """Width of the set encoder."""
        rounds: int = Field(1, ge=0)
        """Rounds of attention; with 0 the encoding is the sum of the memories alone."""
        hidden: list[PositiveInt] = Field([64, 64])
        """Widths of the Q network."""

    settings: Settings

    def needs(self) -> tuple[SetClassifierStage]:
        shared = self.settings.model_dump(include={"noise", "width", "rounds"})
        return (SetClassifierStage(steps=self.pretraining_steps(), **shared),)

    def agent(self, problem: Problem) -> JafaAgent:
        return JafaAgent(problem, self.needs()[0].model(problem), self.settings.hidden)
