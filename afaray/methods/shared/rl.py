"""What the methods that learn by reinforcement share, and Q-learning for those that use it."""

from abc import abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING

import torch
from pydantic import Field
from torch import Tensor

from afaray.methods.contexts import PolicyContext, TrainingContext
from afaray.methods.contract import Method, Pretraining
from afaray.methods.shared.familiar import familiar_first, note_familiar
from afaray.methods.shared.fixed_order import StopAfter, measure_lengths, with_best_length
from afaray.methods.shared.horizon import longest_worthwhile, near_horizon
from afaray.methods.state import State
from afaray.models.classifier import BATCH_ROWS, jitter, random_subsets, validation_states
from afaray.models.networks import loaded
from afaray.models.training import Curve, fit, scarcity, steps_for
from afaray.problem import Classifier, Policy, Problem
from afaray.problem.task import BOTH_TASKS
from afaray.rl.agent import Agent, AgentPolicy, OwnClassifier, QAgent
from afaray.rl.environment import Environment
from afaray.rl.schedule import Schedule

if TYPE_CHECKING:
    from afaray.rl.algorithm import LocalAlgorithm

_LEARNING_RATE = 1e-2
_WEIGHT_DECAY = 0.3
_INPUT_PENALTY = 1e-3


class Reinforced(Method):
    """Trains once for each budget and alpha, and plays its best choice.

    A policy trained with an alpha stops where it learnt to, whatever the evaluation's alpha; under a hard budget
    alone it buys on. A policy trained without one never learnt to stop: under a soft budget it stops at the length,
    within its training budget, that minimises validation loss plus alpha times cost.

    Under an alpha alone, training episodes end at the horizon, since an untrained agent would buy out a wide table.
    The trained policy goes on until it stops, or until validation rows show that further purchases do not pay.
    """

    family = "rl"
    tasks = BOTH_TASKS

    class Settings(Method.Settings):
        noise: float = Field(0.2, ge=0)
        """Standard deviation of the noise on standardised training inputs."""

    settings: Settings

    @abstractmethod
    def pretrained_agent(self, context: TrainingContext) -> Agent:
        """The agent with which training starts."""

    @abstractmethod
    def learn(self, context: TrainingContext, environment: Environment, validation: Environment) -> dict[str, Curve]:
        """Train the environments' agent, and return its curves. Only training imports RLlib."""

    @abstractmethod
    def trained_agent(self, context: PolicyContext) -> Agent: ...

    def state_of(self, agent: Agent) -> State:
        return {"agent": agent.state_dict()}

    def reach(self, context: TrainingContext) -> float:
        """The most that an episode is expected to spend, in mean prices."""
        problem = context.problem
        return min(problem.limit(context.budget), problem.prices.total) / problem.prices.mean

    def environment(self, context: TrainingContext, agent: Agent) -> Environment:
        return Environment(
            context.problem, context.train, context.budget, agent, context.generator, self.settings.noise
        )

    def train(self, context: TrainingContext) -> State:
        problem, budget = context.problem, context.budget
        agent = self._trained(replace(context, budget=near_horizon(problem, budget)))
        state = self.state_of(agent) | {"stops": budget.soft} | note_familiar(context)
        policy = AgentPolicy(problem, agent, budget.soft)
        if not budget.soft:
            return state | measure_lengths(context, policy, budget, agent)
        longest = longest_worthwhile(context, policy, agent)
        return state if longest is None else state | {"longest": longest}

    def _trained(self, context: TrainingContext) -> Agent:
        agent = self.pretrained_agent(context).eval()
        agent.reach.fill_(max(1.0, self.reach(context)))
        environment = self.environment(context, agent)
        validation = Environment(context.problem, context.validation, context.budget, agent, context.generator)
        context.notes.curves.update(self.learn(context, environment, validation))
        return agent

    def policy(self, context: PolicyContext) -> Policy:
        stops = context.state["stops"]
        policy = familiar_first(context, AgentPolicy(context.problem, self.trained_agent(context), stops))
        if not stops:
            return with_best_length(context, policy)
        longest = context.state.get("longest")
        return StopAfter(policy, longest) if longest is not None and context.budget.soft else policy


class Scheduled(Reinforced):
    """A built-in method, which brings its own networks and trains for a number of updates."""

    class Settings(Reinforced.Settings):
        steps: int | None = Field(None, ge=1)
        """Updates. By default they grow with the root of the number of training rows."""
        batch_size: int = Field(512, ge=2)
        """Decisions in an update."""
        reuse: int = Field(1, ge=1)
        """Updates for each `batch_size` environment steps."""
        learning_rate: float = Field(3e-3, gt=0)
        """AdamW's first rate; it falls linearly to a twentieth."""
        weight_decay: float = Field(0.1, ge=0)
        """AdamW's decay."""
        discount: float = Field(1.0, ge=0, le=1)
        """What a reward is worth one step earlier; for a DQN, one mean price earlier."""

    settings: Settings

    @abstractmethod
    def agent(self, problem: Problem) -> Agent:
        """The untrained networks."""

    @abstractmethod
    def default_steps(self, n_rows: int) -> int: ...

    @abstractmethod
    def algorithm(self, environment: Environment, schedule: Schedule) -> "LocalAlgorithm": ...

    def learn(self, context: TrainingContext, environment: Environment, validation: Environment) -> dict[str, Curve]:
        settings = self.settings
        schedule = Schedule(
            steps=settings.steps or self.default_steps(len(context.train)),
            batch_size=settings.batch_size,
            reuse=settings.reuse,
            learning_rate=settings.learning_rate,
            weight_decay=settings.weight_decay,
            discount=settings.discount,
        )
        return self.algorithm(environment, schedule).learn(validation) if environment.playable else {}

    def trained_agent(self, context: PolicyContext) -> Agent:
        return loaded(self.agent(context.problem), context.state["agent"])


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
        encoder = model.encoder.fit(train.values, train.labels)
        scores = encoder.scores(train.values)
        sample, subsets = validation_states(context.validation, generator)
        validation_inputs = encoder.masked(encoder.scores(sample.values), subsets)
        need = scarcity(len(train))

        def batch_loss(_: int) -> Tensor:
            rows = torch.randint(len(train), (BATCH_ROWS,), generator=generator)
            noisy = jitter(scores[rows], self.settings.noise, generator)
            logits = model(encoder.masked(noisy, random_subsets(train.available[rows], generator)))
            penalty = _INPUT_PENALTY * need * model.input_norms().sum()
            return model.task.training_loss(logits, train.labels[rows]) + penalty

        context.notes.curves["validation_loss"] = fit(
            model,
            batch_loss,
            lambda: float(model.task.training_loss(model(validation_inputs), sample.labels)),
            steps=self.settings.steps or steps_for(len(train), 600, 4000),
            learning_rate=_LEARNING_RATE,
            weight_decay=_WEIGHT_DECAY * need,
            checks=5,
        )
        return model.state_dict()


class QLearning(Scheduled):
    class Settings(Scheduled.Settings):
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

    def algorithm(self, environment: Environment, schedule: Schedule) -> "LocalAlgorithm":
        from afaray.rl.dqn import MaskedDqn

        settings = self.settings
        return MaskedDqn(
            environment,
            schedule,
            replay=settings.replay,
            exploration=settings.exploration,
            target_rate=settings.target_rate,
            classifier_rate=settings.classifier_rate,
        )

    def classifier(self, context: PolicyContext) -> Classifier:
        return self.trained_agent(context)
