"""GDFS: Covert et al., "Learning to Maximize Mutual Information for Dynamic Feature Selection" (2023)."""

from dataclasses import dataclass

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from afaray.methods.contexts import PolicyContext, State, TrainingContext
from afaray.methods.parts.concrete import concrete, cooled
from afaray.methods.parts.familiar import familiar_first, note_familiar
from afaray.methods.parts.myopic import Myopic, States, Visits, path_loss, relative_prices
from afaray.methods.parts.pictures import with_numbered_patches
from afaray.models.classifier import MaskedClassifier, jitter
from afaray.models.networks import loaded, mlp
from afaray.models.training import fit, steps_for
from afaray.problem import STOP, Classifier, Observation, Policy, Problem

_MOST_STEPS = 6000


class GdfsModel(nn.Module):
    """A predictor, and a selector that scores the next purchase."""

    def __init__(self, problem: Problem, hidden: list[int]) -> None:
        super().__init__()
        self.predictor = MaskedClassifier(problem)
        self.selector = mlp(self.predictor.encoder.n_inputs + problem.n_classes, hidden, problem.n_actions)

    def preferences(self, inputs: Tensor, logits: Tensor, prices: Tensor) -> Tensor:
        """[rows, actions]: the log of the selector's odds divided by the relative `prices`."""
        return self.selector(torch.cat([inputs, 4 * logits.softmax(-1)], -1)) - prices.log()


@dataclass(frozen=True, eq=False)
class GdfsPolicy:
    """Buys the selector's favourite, and stops once the prediction's entropy is below alpha times its price."""

    problem: Problem
    model: GdfsModel
    alpha: float | None = None

    def act(self, observation: Observation) -> Tensor:
        inputs = self.model.predictor.encoder(observation)
        logits = self.model.predictor(inputs)
        prices = relative_prices(self.problem, observation.prices)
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
    ones, in place of unrolling whole episodes; weight decay and noise on the inputs replace dropout.
    """

    name = "gdfs"
    reads_pictures = True
    alphas = (0.05, 0.2, 0.5, 1.0, 1.5)
    version = 2
    grids = {"default": {"learning_rate": [3e-3, 1e-3], "predictor_rate": [0.1, 0.5]}}

    class Settings(Myopic.Settings):
        steps: int | None = Field(None, ge=1)
        """Gradient steps. By default 800 for up to 600 training rows, growing with their root to at most 6,000."""
        batch_size: int = Field(256, ge=1)
        """States in a gradient step."""
        first_temperature: float = Field(2.0, gt=0)
        """The relaxation's temperature at the first step."""
        last_temperature: float = Field(0.5, gt=0)
        """And at the last."""
        exploration: float = Field(0.1, ge=0, le=1)
        """Chance that a step on the way to a training state is a random one."""
        hidden: list[PositiveInt] = Field([128, 128], min_length=1)
        """Widths of the selector."""
        learning_rate: float = Field(3e-3, gt=0)
        """Peak rate of the selector."""
        predictor_rate: float = Field(0.1, ge=0)
        """The predictor's rate as a share of that."""
        weight_decay: float = Field(0.3, ge=0)
        """AdamW's decay."""
        noise: float = Field(0.2, ge=0)
        """Standard deviation of the noise on standardised training inputs."""

    settings: Settings

    def train(self, context: TrainingContext) -> State:
        context = with_numbered_patches(context)
        settings, problem = self.settings, context.problem
        model = GdfsModel(problem, settings.hidden)
        model.predictor.load_state_dict(context.classifier.state_dict())
        policy = GdfsPolicy(problem, model)
        visits = Visits(context, policy, settings.exploration)
        scores = model.predictor.encoder.scores(context.train.values)
        steps = settings.steps or steps_for(len(context.train), 800, _MOST_STEPS)

        def batch_loss(step: int) -> Tensor:
            temperature = cooled(settings.first_temperature, settings.last_temperature, step / steps)
            return self._loss(context, model, scores, visits.draw(settings.batch_size), temperature)

        if visits:
            context.notes.curves["validation_loss"] = fit(
                model,
                batch_loss,
                lambda: path_loss(context, policy, model.predictor),
                steps=steps,
                learning_rate=settings.learning_rate,
                weight_decay=settings.weight_decay,
                rate_shares={model.predictor: settings.predictor_rate},
                checks=5,
            )
        return {"model": model.state_dict()} | note_familiar(context)

    def _loss(
        self, context: TrainingContext, model: GdfsModel, scores: Tensor, states: States, temperature: float
    ) -> Tensor:
        predictor, problem = model.predictor, context.problem
        scores = jitter(scores[states.rows], self.settings.noise, context.generator)
        labels = context.train.labels[states.rows]
        inputs = predictor.encoder.masked(scores, states.bought)
        with torch.no_grad():
            logits = predictor(inputs)
        prices = relative_prices(problem, problem.prices.given(states.bought))
        preferences = model.preferences(inputs, logits, prices).where(states.legal, -torch.inf)
        choice = concrete(preferences, temperature, context.generator)
        before = predictor.stakes.loss(logits, labels)
        after = predictor.stakes.loss(predictor.logits(scores, states.bought + choice), labels)
        # The selector would learn to undo a price in its odds alone, so the objective is per unit of cost too.
        return ((after - before) / (choice * prices).sum(1)).mean()

    def _model(self, context: PolicyContext) -> GdfsModel:
        return loaded(GdfsModel(context.problem, self.settings.hidden), context.state["model"])

    def policy(self, context: PolicyContext) -> Policy:
        return familiar_first(context, GdfsPolicy(context.problem, self._model(context), context.budget.alpha))

    def classifier(self, context: PolicyContext) -> Classifier:
        return self._model(context).predictor
