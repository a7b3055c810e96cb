"""GDFS: Covert et al., "Learning to Maximize Mutual Information for Dynamic Feature Selection" (2023)."""

from dataclasses import dataclass, replace

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from afaray.methods.contexts import PolicyContext, TrainingContext
from afaray.methods.shared.concrete import concrete, cooled
from afaray.methods.shared.familiar import familiar_first, note_familiar
from afaray.methods.shared.myopic import Myopic, Walks, by_rows, path_loss, plenty, upkeep_loss
from afaray.methods.shared.pictures import with_numbered_patches
from afaray.methods.state import State
from afaray.models.classifier import WIDTH, MaskedClassifier, jitter
from afaray.models.networks import loaded, mlp
from afaray.models.training import fit, steps_for
from afaray.problem import STOP, Classifier, Observation, Policy, Problem
from afaray.problem.task import BOTH_TASKS

_MOST_STEPS = 6000
_MOST_LARGE_STEPS = 40_000
_MANY_ROWS = 10_000
_MANY_ACTIONS = 256
_SHARES_KEPT = 32
_WALKING_TEMPERATURE = 0.5


@dataclass(frozen=True)
class _Recipe:
    """The settings whose defaults depend on the size of the problem."""

    steps: int
    batch_size: int
    hidden: list[int]
    first_temperature: float
    last_temperature: float
    learning_rate: float
    predictor_rate: float
    weight_decay: float
    noise: float
    learns_unrelaxed: bool
    large: bool = False

    @staticmethod
    def of(context: TrainingContext, settings: "Gdfs.Settings") -> "_Recipe":
        n_rows = len(context.train)
        usual = _Recipe(
            steps=steps_for(n_rows, 320, _MOST_STEPS),
            batch_size=round(by_rows(context, 256, 512)),
            hidden=[128, 128],
            first_temperature=2.0,
            last_temperature=by_rows(context, 0.5, 0.3),
            learning_rate=by_rows(context, 1e-2, 3e-3),
            predictor_rate=by_rows(context, 0.03, 1.0),
            weight_decay=by_rows(context, 0.3, 0.05),
            noise=by_rows(context, 0.2, 0.02),
            learns_unrelaxed=plenty(context) > 0,
        )
        if n_rows >= _MANY_ROWS and context.problem.n_actions > _MANY_ACTIONS:
            usual = _Recipe(
                min(n_rows, _MOST_LARGE_STEPS), 256, [256, 192], 3.0, 1.0, 1.2e-3, 2.0, 0.05, 0.2, True, large=True
            )
        return replace(usual, **settings.model_dump(include=set(vars(usual)), exclude_none=True))


class GdfsModel(nn.Module):
    """A predictor, and a selector that scores the next purchase."""

    def __init__(self, problem: Problem, hidden: list[int], width: int) -> None:
        super().__init__()
        self.predictor = MaskedClassifier(problem, width, sparse=True)
        self.selector = mlp(
            self.predictor.encoder.n_inputs + problem.task.n_outputs, hidden, problem.n_actions, sparse=True
        )

    def preferences(self, inputs: Tensor, logits: Tensor, prices: Tensor) -> Tensor:
        """[rows, actions]: the log of the selector's odds divided by the relative `prices`."""
        return self.selector(torch.cat([inputs, 4 * self.predictor.task.features(logits)], -1)) - prices.log()


@dataclass(frozen=True, eq=False)
class GdfsPolicy:
    """Buys the selector's favourite, and stops once the prediction's entropy is below alpha times its price."""

    problem: Problem
    model: GdfsModel
    alpha: float | None = None

    def act(self, observation: Observation) -> Tensor:
        inputs = self.model.predictor.encoder(observation)
        logits = self.model.predictor(inputs)
        prices = self.problem.prices.in_means(observation.prices)
        actions = observation.best(self.model.preferences(inputs, logits, prices))
        if self.alpha is None:
            return actions
        price = observation.prices.gather(1, actions[:, None])[:, 0]
        return actions.where(self.model.predictor.entropy(logits) >= self.alpha * price, STOP)


class Gdfs(Myopic):
    """A selector learns, through a concrete relaxation, to pick the purchase that lowers the predictor's loss most.

    Deviations from the paper: the selector maximises the fall in loss per unit of cost, and its odds are divided by
    the price, in training as in evaluation; it reads the predicted probabilities; the predictor starts from the shared
    classifier and learns at a fraction of the selector's rate; the temperature falls at every step of one training,
    not between several; states are drawn from the paths of an exploring policy, early steps more often than late
    ones, in place of unrolling whole episodes; weight decay and noise on the inputs replace dropout. Over 256
    actions, a relaxed choice keeps its 32 largest shares. Where episodes may pass the horizon, the predictor also keeps
    learning from random subsets. The noise, the decay and the predictor's slowness guard small tables against
    overfitting; they fade as the rows grow in number, and the predictor then also learns from the unrelaxed states.

    A large problem has over 256 actions and at least 10,000 training rows. There the predictor is twice as wide, and
    late in an episode several actions are bought at once.
    """

    name = "gdfs"
    ignores_budget = True
    tasks = BOTH_TASKS
    citation = """
@inproceedings{covert2023learning,
  title = {Learning to Maximize Mutual Information for Dynamic Feature Selection},
  author = {Covert, Ian and Qiu, Wei and Lu, Mingyu and Kim, Nayoon and White, Nathan and Lee, Su-In},
  booktitle = {International Conference on Machine Learning},
  year = {2023},
}
"""
    reads_pictures = True
    alphas = (0.05, 0.2, 0.5, 1.0, 1.5)
    version = 6
    grids = {"default": {"learning_rate": [None, 2e-3], "predictor_rate": [None, 0.2]}}

    class Settings(Myopic.Settings):
        steps: int | None = Field(None, ge=1)
        """Gradient steps. By default 320 for up to 600 training rows, growing with their root to at most 6,000;
        for a large problem one for each row, at most 40,000."""
        batch_size: int | None = Field(None, ge=1)
        """States in a gradient step. By default from 256 on few rows to 512 on many; 256 for a large problem."""
        first_temperature: float | None = Field(None, gt=0)
        """The relaxation's temperature at the first step. By default 2, or 3 for a large problem."""
        last_temperature: float | None = Field(None, gt=0)
        """And at the last. By default from 0.5 to 0.3, or 1."""
        exploration: float = Field(0.1, ge=0, le=1)
        """Chance that a step on the way to a training state is a random one."""
        hidden: list[PositiveInt] | None = Field(None, min_length=1)
        """Widths of the selector. By default [128, 128], or [256, 192]."""
        learning_rate: float | None = Field(None, gt=0)
        """Peak rate of the selector. By default from 0.01 to 0.003, or 0.0012."""
        predictor_rate: float | None = Field(None, ge=0)
        """The predictor's rate as a multiple of that. By default from 0.03 to 1, or 2."""
        weight_decay: float | None = Field(None, ge=0)
        """AdamW's decay. By default from 0.3 to 0.05, or 0.05."""
        noise: float | None = Field(None, ge=0)
        """Standard deviation of the noise on standardised training inputs. By default from 0.2 to 0.02, or 0.2."""

    settings: Settings

    def train(self, context: TrainingContext) -> State:
        context = with_numbered_patches(context)
        settings, problem, recipe = self.settings, context.problem, _Recipe.of(context, self.settings)
        model = GdfsModel(problem, recipe.hidden, 2 * WIDTH if recipe.large else WIDTH)
        model.predictor.start_from(context.classifier)
        policy = GdfsPolicy(problem, model)
        walks = Walks(context, recipe.batch_size, settings.exploration)
        scores = model.predictor.encoder.scores(context.train.values)

        def batch_loss(step: int) -> Tensor:
            temperature = cooled(recipe.first_temperature, recipe.last_temperature, step / recipe.steps)
            upkeep = upkeep_loss(context, model.predictor, scores, recipe.noise)
            return self._loss(context, model, scores, walks, temperature, recipe) + upkeep

        if walks:
            context.notes.curves["validation_loss"] = fit(
                model,
                batch_loss,
                lambda: path_loss(context, policy, model.predictor),
                steps=recipe.steps,
                learning_rate=recipe.learning_rate,
                weight_decay=recipe.weight_decay,
                rate_shares={model.predictor: recipe.predictor_rate},
                checks=5,
            )
        return {"model": model.state_dict()} | note_familiar(context)

    def _loss(
        self,
        context: TrainingContext,
        model: GdfsModel,
        scores: Tensor,
        walks: Walks,
        temperature: float,
        recipe: _Recipe,
    ) -> Tensor:
        predictor, problem, generator = model.predictor, context.problem, context.generator
        states = walks.draw()
        scores = jitter(scores.index_select(0, states.rows), recipe.noise, generator)
        labels = context.train.labels[states.rows]
        inputs = predictor.encoder.masked(scores, states.bought)
        with torch.set_grad_enabled(recipe.learns_unrelaxed):
            logits = predictor(inputs)
        prices = problem.prices.full if problem.prices.discounted is None else problem.prices.given(states.bought)
        prices = problem.prices.in_means(prices)
        preferences = model.preferences(inputs, logits.detach(), prices).where(states.legal, -torch.inf)
        kept = _SHARES_KEPT if problem.n_actions > _MANY_ACTIONS else None
        choice = concrete(preferences, temperature, generator, kept)
        if recipe.large:
            doubt = predictor.entropy(logits.detach()) / predictor.task.first_uncertainty
            walks.stride(preferences.detach() / _WALKING_TEMPERATURE, doubt)
        else:
            walks.step(preferences.argmax(1))
        before = predictor.task.loss(logits, labels)
        after = predictor.task.loss(predictor.logits(scores, states.bought + choice), labels)
        # The selector would learn to undo a price in its odds alone, so the objective is per unit of cost too.
        return ((after - before.detach()) / (choice * prices).sum(1)).mean() + before.mean()

    def _model(self, context: PolicyContext) -> GdfsModel:
        weights = context.state["model"]
        widths = [len(bias) for name, bias in weights.items() if name.startswith("selector") and bias.ndim == 1]
        return loaded(GdfsModel(context.problem, widths[:-1], len(weights["predictor.network.0.bias"])), weights)

    def policy(self, context: PolicyContext) -> Policy:
        return familiar_first(context, GdfsPolicy(context.problem, self._model(context), context.budget.alpha))

    def classifier(self, context: PolicyContext) -> Classifier:
        return self._model(context).predictor
