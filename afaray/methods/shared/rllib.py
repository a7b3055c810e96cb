"""A method made of an RLlib config."""

from abc import abstractmethod
from typing import TYPE_CHECKING

from pydantic import Field
from torch import Tensor

from afaray.errors import InputError
from afaray.methods.contexts import PolicyContext, TrainingContext
from afaray.methods.shared.rl import Reinforced
from afaray.methods.state import State
from afaray.models.networks import loaded
from afaray.models.training import Curve
from afaray.rl.agent import Agent
from afaray.rl.environment import Environment, keep_best
from afaray.rl.layered import LayeredAgent, layers_of, layout_of
from afaray.rl.rewards import Transitions, loss_reduction

if TYPE_CHECKING:
    from ray.rllib.algorithms.algorithm_config import AlgorithmConfig


class RLlibMethod(Reinforced):
    """RLlib's PPO or DQN with illegal actions masked. A subclass gives the `config`, and may give a `reward`.

    The agent reads the standardised values that it has seen, which actions it has bought, the share of the budget
    that is spent, and the shared network's prediction. The weights that earn most on validation rows are kept, and the
    policy plays their best legal choice, without Ray.
    """

    version = 1

    class Settings(Reinforced.Settings):
        timesteps: int = Field(100_000, ge=1)
        """Decisions to train on."""

    settings: Settings

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if not issubclass(cls.Settings, RLlibMethod.Settings):
            raise InputError(f"{cls.__name__}.Settings has to be a subclass of afaray.RLlibMethod.Settings.")

    @abstractmethod
    def config(self, context: TrainingContext) -> "AlgorithmConfig":
        """A `PPOConfig` or a `DQNConfig`. Import it in here, so that the policy loads without Ray."""

    def reward(self, step: Transitions) -> Tensor:
        """[decisions]. By default the fall in the shared network's loss, less alpha times the price."""
        return loss_reduction(step)

    def pretrained_agent(self, context: TrainingContext) -> Agent:
        agent = LayeredAgent(context.problem, self.reward, context.budget.alpha)
        agent.classifier.load_state_dict(context.classifier.state_dict())
        return agent

    def learn(self, context: TrainingContext, environment: Environment, validation: Environment) -> dict[str, Curve]:
        from afaray.rl.configured import training_of

        training = training_of(self.config(context), environment)
        return keep_best(validation, self.settings.timesteps, training.advance) if environment.playable else {}

    def state_of(self, agent: Agent) -> State:
        assert isinstance(agent, LayeredAgent)
        return super().state_of(agent) | {"layout": layout_of(list(agent.actor))}

    def trained_agent(self, context: PolicyContext) -> Agent:
        agent = LayeredAgent(context.problem, self.reward)
        agent.actor = layers_of(context.state["layout"])
        return loaded(agent, context.state["agent"])
