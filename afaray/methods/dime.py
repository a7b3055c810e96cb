"""DIME: Gadgil, Covert and Lee, "Estimating Conditional Mutual Information for Dynamic Feature Selection" (2024)."""

from dataclasses import dataclass, replace

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from afaray.methods.contexts import PolicyContext, TrainingContext
from afaray.methods.shared.familiar import familiar_first, note_familiar
from afaray.methods.shared.myopic import (
    GreedyPolicy,
    Myopic,
    States,
    Walks,
    by_rows,
    path_loss,
    uniform_choice,
    upkeep_loss,
)
from afaray.methods.shared.pictures import with_numbered_patches
from afaray.methods.state import State
from afaray.models.classifier import MaskedClassifier, jitter
from afaray.models.networks import loaded, mlp
from afaray.models.training import fit, steps_for
from afaray.problem import Classifier, Evidence, Policy, Problem
from afaray.problem.task import BOTH_TASKS

_MOST_STEPS = 4000


@dataclass(frozen=True)
class _Recipe:
    """The settings whose defaults depend on the size of the problem."""

    steps: int
    batch_size: int
    actions_per_state: int
    exploration: float
    predictor_rate: float
    weight_decay: float
    noise: float

    @staticmethod
    def of(context: TrainingContext, settings: "Dime.Settings") -> "_Recipe":
        usual = _Recipe(
            steps=steps_for(len(context.train), 400, _MOST_STEPS),
            batch_size=round(by_rows(context, 192, 512)),
            actions_per_state=round(by_rows(context, 6, 2)),
            exploration=by_rows(context, 0.2, 0.05),
            predictor_rate=by_rows(context, 0.03, 0.3),
            weight_decay=by_rows(context, 0.3, 0.05),
            noise=by_rows(context, 0.2, 0.02),
        )
        return replace(usual, **settings.model_dump(include=set(vars(usual)), exclude_none=True))


class DimeModel(nn.Module):
    """A predictor, and a value network that estimates each action's information about the class."""

    def __init__(self, problem: Problem, hidden: list[int]) -> None:
        super().__init__()
        self.predictor = MaskedClassifier(problem)
        self.value = mlp(self.predictor.encoder.n_inputs + problem.task.n_outputs, hidden, problem.n_actions)

    def estimate(self, inputs: Tensor, logits: Tensor) -> Tensor:
        # Information lies between 0 and the entropy of the prediction. The shift starts it near the low end.
        shares = torch.sigmoid(self.value(torch.cat([inputs, 4 * self.predictor.task.features(logits)], -1)) - 4)
        return shares * self.predictor.entropy(logits)[:, None]

    def information(self, evidence: Evidence) -> Tensor:
        inputs = self.predictor.encoder(evidence)
        return self.estimate(inputs, self.predictor(inputs))


class Dime(Myopic):
    """Regresses the fall in the predictor's loss that each purchase brings, and buys the most per unit of cost.

    The predictor and the value network train together on the states of an exploring policy. Blocked actions are never
    tried (the thesis's block-only variant). Deviations from the paper: the predictor starts from the shared classifier
    and learns at a fraction of the value network's rate; the two share no layers, but the value network reads the
    predicted probabilities; each state tries several actions, the greedy one and some at random, in place of a falling
    exploration rate; early steps are sampled more often than late ones; training inputs get a little noise; where
    episodes may pass the horizon, the predictor also keeps learning from random subsets. The noise, the random tries
    and the predictor's slowness guard small tables against overfitting, and fade as the rows grow in number.
    """

    name = "dime"
    tasks = BOTH_TASKS
    ignores_budget = True
    citation = """
@inproceedings{gadgil2024estimating,
  title = {Estimating Conditional Mutual Information for Dynamic Feature Selection},
  author = {Gadgil, Soham and Covert, Ian and Lee, Su-In},
  booktitle = {International Conference on Learning Representations},
  year = {2024},
}
"""
    reads_pictures = True
    alphas = (0.001, 0.01, 0.05, 0.2, 0.33)
    version = 6
    grids = {"default": {"learning_rate": [5e-3, 1.5e-3], "predictor_rate": [None, 0.1]}}

    class Settings(Myopic.Settings):
        steps: int | None = Field(None, ge=1)
        """Gradient steps. By default 400 for up to 600 training rows, growing with their root to at most 4,000."""
        batch_size: int | None = Field(None, ge=1)
        """States in a gradient step. By default from 192 on small tables to 512 on large ones."""
        actions_per_state: int | None = Field(None, ge=1)
        """Actions tried in each state: the policy's own, and the rest at random. By default from 6 to 2."""
        exploration: float | None = Field(None, ge=0, le=1)
        """Chance that the policy's own action is a random one during training. By default from 0.2 to 0.05."""
        hidden: list[PositiveInt] = Field([128, 128], min_length=1)
        """Widths of the value network."""
        learning_rate: float = Field(5e-3, gt=0)
        """Peak rate of the value network."""
        predictor_rate: float | None = Field(None, ge=0)
        """The predictor's rate as a share of that. By default from 0.03 to 0.3."""
        weight_decay: float | None = Field(None, ge=0)
        """AdamW's decay. By default from 0.3 to 0.05."""
        noise: float | None = Field(None, ge=0)
        """Standard deviation of the noise on standardised training inputs. By default from 0.2 to 0.02."""

    settings: Settings

    def train(self, context: TrainingContext) -> State:
        context = with_numbered_patches(context)
        settings, problem, recipe = self.settings, context.problem, _Recipe.of(context, self.settings)
        model = DimeModel(problem, settings.hidden)
        model.predictor.load_state_dict(context.classifier.state_dict())
        policy = GreedyPolicy(problem, model.information)
        walks = Walks(context, recipe.batch_size, recipe.exploration)
        scores = model.predictor.encoder.scores(context.train.values)

        def batch_loss(_: int) -> Tensor:
            upkeep = upkeep_loss(context, model.predictor, scores, recipe.noise)
            return self._loss(context, model, scores, walks, recipe) + upkeep

        if walks:
            context.notes.curves["validation_loss"] = fit(
                model,
                batch_loss,
                lambda: path_loss(context, policy, model.predictor),
                steps=recipe.steps,
                learning_rate=settings.learning_rate,
                weight_decay=recipe.weight_decay,
                rate_shares={model.predictor: recipe.predictor_rate},
                checks=5,
                # Good choices come long before good estimates, and stopping needs the estimates.
                keep_from=0.8,
            )
        return {"model": model.state_dict()} | note_familiar(context)

    def value_loss(self, errors: Tensor, actions: Tensor, legal: Tensor) -> Tensor:
        """From the squared `errors` of the tried `actions` [states, tries] in states with these `legal` actions."""
        return errors.mean()

    def _loss(
        self, context: TrainingContext, model: DimeModel, scores: Tensor, walks: Walks, recipe: _Recipe
    ) -> Tensor:
        predictor, generator, states = model.predictor, context.generator, walks.draw()
        scores = jitter(scores[states.rows], recipe.noise, generator)
        labels = context.train.labels[states.rows]
        inputs = predictor.encoder.masked(scores, states.bought)
        logits = predictor(inputs)
        before = predictor.task.loss(logits, labels)
        estimates = model.estimate(inputs, logits.detach())
        actions = self._tries(context, estimates.detach(), states, walks, recipe.actions_per_state)
        bought = states.bought[:, None] | functional.one_hot(actions, context.problem.n_actions).bool()
        own = predictor.task.loss(predictor.logits(scores, bought[:, 0]), labels)
        with torch.no_grad():
            others = predictor.task.loss(predictor.logits(scores[:, None], bought[:, 1:]), labels[:, None])
            falls = before[:, None] - torch.cat([own[:, None], others], 1)
        errors = (estimates.gather(1, actions) - falls).square()
        return self.value_loss(errors, actions, states.legal) + (before.mean() + own.mean()) / 2

    def _tries(self, context: TrainingContext, estimates: Tensor, states: States, walks: Walks, count: int) -> Tensor:
        """[states, tries]: the exploring policy's action, then random ones."""
        legal = states.legal
        actions = uniform_choice(legal[:, None].expand(-1, count, -1), context.generator)
        rates = estimates / context.problem.prices.in_means(context.problem.prices.given(states.bought))
        actions[:, 0] = walks.step(rates.where(legal, -1.0).argmax(1))
        return actions

    def _model(self, context: PolicyContext) -> DimeModel:
        return loaded(DimeModel(context.problem, self.settings.hidden), context.state["model"])

    def policy(self, context: PolicyContext) -> Policy:
        return familiar_first(
            context, GreedyPolicy(context.problem, self._model(context).information, context.budget.alpha)
        )

    def classifier(self, context: PolicyContext) -> Classifier:
        return self._model(context).predictor
