"""AACO+NN: the behaviour-cloned policy of Valancius, Lennon and Oliva (2024)."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from afaray.methods.aaco import Aaco, AacoSettings, Oracle
from afaray.methods.contexts import PolicyContext, TrainingContext
from afaray.methods.contract import Method
from afaray.methods.shared.familiar import familiar_first, note_familiar
from afaray.methods.state import State
from afaray.models.classifier import MaskedClassifier, jitter
from afaray.models.networks import loaded, mlp
from afaray.models.training import fit, steps_for
from afaray.problem import STOP, Episodes, Observation, Policy, Problem, play
from afaray.problem.episode import chunks
from afaray.problem.predictions import final_loss

_BATCH_SIZE = 256
_NOISE = 0.2
_VALIDATION_ROWS = 2048


@dataclass(frozen=True, eq=False)
class Imitator:
    problem: Problem
    classifier: MaskedClassifier
    network: nn.Module
    limit: float

    def logits(self, scores: Tensor, bought: Tensor, money_left: Tensor) -> Tensor:
        """[rows, actions + 1], STOP last."""
        inputs = self.classifier.encoder.masked(scores, bought)
        money = (money_left / self.limit).float().clamp(max=1)[:, None]
        return self.network(torch.cat([inputs, 4 * self.classifier.task.features(self.classifier(inputs)), money], 1))

    def act(self, observation: Observation) -> Tensor:
        scores = self.classifier.encoder.scores(observation.values)
        logits = self.logits(scores, observation.bought, observation.money_left)
        actions = observation.best(logits[:, :-1])
        if not observation.can_stop:
            return actions
        # Going on is weighed as a whole: many good purchases must not each lose to STOP.
        going_on = logits[:, :-1].where(observation.legal, -torch.inf).logsumexp(1)
        return actions.where(going_on >= logits[:, -1], STOP)


@dataclass(frozen=True, eq=False)
class _Lessons:
    rows: Tensor
    bought: Tensor
    money_left: Tensor
    legal: Tensor
    actions: Tensor


class AacoNn(Method):
    """A network that imitates AACO, so that decisions need neither a search nor the training rows.

    AACO plays one episode on each training row, which is left out of its own neighbours. Deviations from the paper: the
    network also reads the shared classifier's prediction and the money left; the weights that are kept are those
    whose own episodes validate best, not those that imitate best; and those of `aaco`.
    """

    name = "aaco_nn"
    citation = Aaco.citation
    version = 4
    family = "planning"
    tasks = Aaco.tasks
    sharding = "search"
    alphas = Aaco.alphas
    grids = Aaco.grids

    class Settings(AacoSettings):
        episodes: int = Field(4096, ge=1)
        """The most training rows that AACO plays."""
        steps: int | None = Field(None, ge=1)
        """Gradient steps. By default 600 for up to 600 episodes, growing with their root."""
        hidden: list[PositiveInt] = Field([128, 128], min_length=1)
        """Widths of the network."""
        learning_rate: float = Field(3e-3, gt=0)
        """Peak rate."""

    settings: Settings

    def train(self, context: TrainingContext) -> State:
        settings, problem, generator = self.settings, context.problem, context.generator
        network = _network(context, settings.hidden)
        imitator = Imitator(problem, context.classifier, network, problem.limit(context.budget))
        state = {
            "network": network.state_dict(),
            "limit": imitator.limit,
            "stops": context.budget.soft,
        } | note_familiar(context)
        n_episodes = min(len(context.train), settings.episodes)
        lessons = self._watch_oracle(context, n_episodes)
        if lessons is None:
            return state
        scores = context.classifier.encoder.scores(context.train.values[:n_episodes])
        allowed = functional.pad(lessons.legal, (0, 1), value=context.budget.soft)
        targets = lessons.actions % (problem.n_actions + 1)
        validation = context.validation.first(_VALIDATION_ROWS)

        def batch_loss(_: int) -> Tensor:
            picked = torch.randint(len(targets), (_BATCH_SIZE,), generator=generator)
            noisy = jitter(scores[lessons.rows[picked]], _NOISE, generator)
            logits = imitator.logits(noisy, lessons.bought[picked], lessons.money_left[picked])
            return functional.cross_entropy(logits.where(allowed[picked], -1e9), targets[picked])

        def validation_loss() -> float:
            played = play(imitator, problem, validation, context.budget, context.seed)
            penalty = (context.budget.alpha or 0.0) * float(played.total_costs[:, -1].mean())
            return final_loss(context.classifier, problem, validation, played) + penalty

        context.notes.curves["validation_loss"] = fit(
            network,
            batch_loss,
            validation_loss,
            steps=settings.steps or steps_for(n_episodes, 600, 4000),
            learning_rate=settings.learning_rate,
            weight_decay=0.3,
            checks=4,
        )
        return state | {"network": network.state_dict()}

    @torch.no_grad()
    def _watch_oracle(self, context: TrainingContext, n_episodes: int) -> _Lessons | None:
        train = context.train
        rows = {"values": train.values, "labels": train.labels, "available": train.available}
        oracle, seen = Oracle(context, self.settings, rows), []
        copies = copies_of(train.positions)
        for index in chunks(n_episodes):
            episodes = Episodes(context.problem, train.take(index), context.budget, context.generator)
            while (observation := episodes.observe()) is not None:
                playing = index[episodes.active]
                actions = oracle.decide(observation, themselves=copies[playing])
                seen.append((playing, observation.bought, observation.money_left, observation.legal, actions))
                episodes.step(actions)
        return _Lessons(*(torch.cat(part) for part in zip(*seen, strict=True))) if seen else None

    def policy(self, context: PolicyContext) -> Policy:
        network = loaded(_network(context, self.settings.hidden), context.state["network"])
        if not context.state["stops"]:
            # Under a hard budget STOP was never an option, so its output means nothing.
            network.get_parameter(f"{len(network) - 1}.bias")[-1] = -torch.inf
        return familiar_first(context, Imitator(context.problem, context.classifier, network, context.state["limit"]))


def copies_of(positions: Tensor) -> Tensor:
    """[rows, most copies]: the rows that share each row's position, as completion's do; padded by repeats."""
    ordered, order = positions.sort(stable=True)
    first, end = (torch.searchsorted(ordered, positions, right=right)[:, None] for right in (False, True))
    return order[(first + torch.arange(int((end - first).max()))).minimum(end - 1)]


def _network(context: TrainingContext | PolicyContext, hidden: Sequence[int]) -> nn.Sequential:
    problem = context.problem
    return mlp(context.classifier.encoder.n_inputs + problem.task.n_outputs + 1, hidden, problem.n_actions + 1)
