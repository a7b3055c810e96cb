"""What the methods that RLlib trains share: their settings, their training, and their policy under any budget."""

from abc import abstractmethod
from typing import TYPE_CHECKING

from pydantic import Field

from afaray.methods.contexts import PolicyContext, State, TrainingContext
from afaray.methods.contract import Method
from afaray.methods.parts.familiar import familiar_first, note_familiar
from afaray.methods.parts.fixed_order import measure_lengths, with_best_length
from afaray.models.networks import loaded
from afaray.problem import Policy, Problem
from afaray.rl.agent import Agent, AgentPolicy
from afaray.rl.environment import Environment
from afaray.rl.plan import Plan

if TYPE_CHECKING:
    from afaray.rl.algorithm import LocalAlgorithm


class Reinforced(Method):
    """Trains once for each budget and alpha, and plays its best choice.

    A policy trained with an alpha stops where it learnt to, whatever the evaluation's alpha; under a hard budget
    alone it buys on. A policy trained without one never learnt to stop: under a soft budget it stops at the length,
    within its training budget, that minimises validation loss plus alpha times cost.
    """

    family = "rl"

    class Settings(Method.Settings):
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
        """What a reward is worth one step earlier."""
        noise: float = Field(0.2, ge=0)
        """Standard deviation of the noise on standardised training inputs."""

    settings: Settings

    @abstractmethod
    def agent(self, problem: Problem) -> Agent:
        """The untrained networks."""

    @abstractmethod
    def pretrained_agent(self, context: TrainingContext) -> Agent:
        """The agent with which training starts."""

    @abstractmethod
    def default_steps(self, n_rows: int) -> int: ...

    @abstractmethod
    def algorithm(self, environment: Environment, plan: Plan) -> "LocalAlgorithm":
        """The only call that imports RLlib."""

    def reach(self, context: TrainingContext) -> float:
        """The most that an episode is expected to spend, in mean prices."""
        problem = context.problem
        return min(problem.limit(context.budget), problem.prices.total) / problem.prices.mean

    def environment(self, context: TrainingContext, agent: Agent) -> Environment:
        return Environment(
            context.problem, context.train, context.budget, agent, context.generator, self.settings.noise
        )

    def train(self, context: TrainingContext) -> State:
        settings = self.settings
        agent = self.pretrained_agent(context).eval()
        agent.reach.fill_(max(1.0, self.reach(context)))
        environment = self.environment(context, agent)
        if environment.playable:
            plan = Plan(
                steps=settings.steps or self.default_steps(len(context.train)),
                batch_size=settings.batch_size,
                reuse=settings.reuse,
                learning_rate=settings.learning_rate,
                weight_decay=settings.weight_decay,
                discount=settings.discount,
            )
            validation = Environment(context.problem, context.validation, context.budget, agent, context.generator)
            context.notes.curves.update(self.algorithm(environment, plan).learn(validation))
        state = {"agent": agent.state_dict(), "stops": context.budget.soft} | note_familiar(context)
        if context.budget.soft:
            return state
        return state | measure_lengths(context, AgentPolicy(context.problem, agent), context.budget, agent)

    def trained_agent(self, context: PolicyContext) -> Agent:
        return loaded(self.agent(context.problem), context.state["agent"])

    def policy(self, context: PolicyContext) -> Policy:
        stops = context.state["stops"]
        policy = familiar_first(context, AgentPolicy(context.problem, self.trained_agent(context), stops))
        return policy if stops else with_best_length(context, policy)
