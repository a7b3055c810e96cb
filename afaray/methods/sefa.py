"""SEFA: Norcliffe et al., "Stochastic Encodings for Active Feature Acquisition" (2025)."""

import math
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from afaray.methods.contexts import PlanContext, PolicyContext, TrainingContext
from afaray.methods.contract import Method, Pretraining
from afaray.methods.shared.familiar import familiar_first, note_familiar
from afaray.methods.shared.myopic import GreedyPolicy, by_rows
from afaray.methods.state import State
from afaray.models.classifier import jitter, validation_states
from afaray.models.encoding import Encoder
from afaray.models.networks import loaded, mlp, product
from afaray.models.noise import row_noise
from afaray.models.one_more import STATES_PER_PASS
from afaray.models.rank_warp import RankWarp
from afaray.models.training import fit, scarcity, steps_for
from afaray.problem import Budget, Evidence, Policy, Problem, stream

_ENCODER_WIDTH = 16
_MOST_LATENTS = 384
_LEAST_DEVIATION = 1e-3
_MOST_STEPS = 6000
_EARLY_SAMPLES, _EARLY_SHARE, _KL_FROM = 4, 0.6, 0.25
_MEAN_OF_RELU = 0.4
_WEIGHT_DECAY, _NOISE = 0.3, 0.2
_VALIDATION_STATES = 2048
_TINY = 1e-12


def mixture_surprise(surprise: Tensor) -> Tensor:
    """[rows]: minus the log of a mean probability, from a few draws of minus its log [rows, samples].

    The log of a sample's mean lies too low, by about half its relative variance. Left in, that bias would teach the
    predictor to ignore unseen latents, whose gradients are what the policy reads.
    """
    count = surprise.shape[1]
    relative_variance = (count * (-surprise).softmax(1).square().sum(1) - 1) / (count - 1)
    return math.log(count) - (-surprise).logsumexp(1) - relative_variance / 2


class Encoders(nn.Module):
    """One small network for each action, from its scores to a Gaussian. The known columns share one more."""

    def __init__(self, action_of_score: Tensor, n_actions: int, n_latents: int) -> None:
        super().__init__()
        self._action_of_score = action_of_score
        self.n_blocks = n_blocks = max(n_actions, int(action_of_score.max()) + 1)
        fan_in = action_of_score.bincount()[action_of_score, None]
        self.first = nn.Parameter(torch.randn(len(action_of_score), _ENCODER_WIDTH) / fan_in.sqrt())
        self.first_bias = nn.Parameter(torch.randn(n_blocks * _ENCODER_WIDTH) / 2)
        self.second = nn.Parameter(torch.randn(n_blocks, _ENCODER_WIDTH, 2 * n_latents) / _ENCODER_WIDTH**0.5)

        # A seen value starts as nearly a point, and an unseen one as the unit Gaussian.
        self.seen = nn.Parameter(torch.tensor([0.0, -3.0]).repeat_interleave(n_latents).repeat(n_blocks))
        self.unseen = nn.Parameter(torch.zeros(n_blocks * 2 * n_latents))

    def forward(self, scores: Tensor, bought: Tensor) -> tuple[Tensor, Tensor]:
        """The means and the standard deviations, each [rows, blocks, latents]."""
        terms = scores.T[:, :, None] * self.first[:, None]
        hidden = self.first_bias.view(self.n_blocks, 1, -1).repeat(1, len(scores), 1)
        hidden = hidden.index_add(0, self._action_of_score, terms).relu()
        encoded = torch.bmm(hidden - _MEAN_OF_RELU, self.second).transpose(0, 1) + self.seen.view(self.n_blocks, -1)
        shown = functional.pad(bought, (0, self.n_blocks - bought.shape[1]), value=True)
        means, spreads = encoded.where(shown[:, :, None], self.unseen.view(self.n_blocks, -1)).chunk(2, 2)
        return means, 2 * spreads.sigmoid() + _LEAST_DEVIATION


class SefaModel(nn.Module):
    """The encoders, and a predictor that reads all their latents."""

    def __init__(self, problem: Problem, n_latents: int, width: int) -> None:
        super().__init__()
        self.encoder = Encoder(problem)
        self.encoder.warp = RankWarp()
        self.encoders = Encoders(self.encoder.action_of_score, problem.n_actions, n_latents)
        self.n_latents = self.encoders.n_blocks * n_latents
        self.predictor = mlp(self.n_latents, [width, width], problem.n_classes)

    def loss(self, scores: Tensor, bought: Tensor, labels: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Minus the log of the true class's mean probability over `noise` [..., samples, latents], and the KL term."""
        means, deviations = (part.flatten(1) for part in self.encoders(scores, bought))
        latents = torch.addcmul(means[:, None], deviations[:, None], noise)
        logits = self.predictor(latents.flatten(0, 1)).unflatten(0, latents.shape[:2])
        # A softmax over a short last axis is several times slower.
        surprise = functional.cross_entropy(logits.mT, labels[:, None].expand(logits.shape[:2]), reduction="none")
        divergence = ((means.square() + deviations.square() - 1) / 2 - deviations.log()).sum(1)
        return mixture_surprise(surprise).mean(), divergence.mean()


class Sampled:
    """A trained model's predictions and scores, on the same `noise` [samples, latents] for every row."""

    def __init__(self, problem: Problem, model: SefaModel, noise: Tensor) -> None:
        self._problem, self._model, self._noise = problem, model, noise
        self._layers = [layer for layer in model.predictor if isinstance(layer, nn.Linear)]
        self._quantiles = (torch.arange(len(noise)) + 0.5) / len(noise)

    def probabilities(self, evidence: Evidence) -> Tensor:
        return torch.cat([self._passed(*part)[-1].softmax(-1).mean(1) for part in self._encoded(evidence)])

    def information(self, evidence: Evidence) -> Tensor:
        """[rows, actions]: what the latents would tell of the class, divided among the actions by their shares."""
        parts = []
        for means, deviations in self._encoded(evidence):
            passed = self._passed(means, deviations)
            squares = self._shares(passed).square()
            # A latent that is already pinned down moves the prediction little, however steep its gradient.
            squares = squares / (squares * deviations.square().mean(2)).sum(1, keepdim=True).clamp(min=_TINY)
            parts.append(squares * self._problem.task.information(passed[-1]).clamp(min=_TINY)[:, None])
        return torch.cat(parts)[:, : self._problem.n_actions]

    def _encoded(self, evidence: Evidence) -> Iterator[tuple[Tensor, Tensor]]:
        means, deviations = self._model.encoders(self._model.encoder.scores(evidence.values), evidence.bought)
        size = max(1, STATES_PER_PASS // len(self._noise))
        return zip(means.split(size), deviations.split(size), strict=True)

    def _passed(self, means: Tensor, deviations: Tensor) -> list[Tensor]:
        """The output [rows, samples, width] of each linear layer, after its ReLU if it has one."""
        passed = [torch.addcmul(means.flatten(1)[:, None], deviations.flatten(1)[:, None], self._noise)]
        *hidden, last = self._layers
        for layer in hidden:
            passed.append(layer(passed[-1]).relu())
        return [*passed[1:], last(passed[-1])]

    def _shares(self, passed: list[Tensor]) -> Tensor:
        """[rows, blocks]: the paper's score. The gradient is written out, so that it can be exported."""
        *hidden, logits = passed
        chances = logits.softmax(-1)
        edges = self._problem.task.tilted(chances.mean(1)).cumsum(1)[:, None, :-1]
        is_class = (edges < self._quantiles[:, None]).sum(2, keepdim=True) == torch.arange(logits.shape[2])
        # This is the gradient of the class's probability up to a factor, and stays exact where that is nearly 1.
        slopes = is_class.float() - logits.masked_fill(is_class, -torch.inf).softmax(-1)
        first, *others = self._layers
        for layer, output in zip(reversed(others), reversed(hidden), strict=True):
            slopes = product(slopes, layer.weight.T) * (output > 0)
        squares = product(slopes, first.weight.T).square().unflatten(2, (self._model.encoders.n_blocks, -1))
        norms = squares.sum(3).sqrt()
        return (norms / norms.sum(2, keepdim=True).clamp(min=_TINY)).mean(1)


def uniform_subsets(available: Tensor, generator: torch.Generator) -> Tensor:
    """Each row keeps a share that is uniform from 0 to 1. Smaller ones would hide what actions say jointly."""
    draws = row_noise(lambda count: torch.rand(count, generator=generator), available.shape)
    return available & (draws < torch.rand(len(available), 1, generator=generator))


def even_noise(n_samples: int, n_latents: int, generator: torch.Generator) -> Tensor:
    """[samples, latents]: each latent takes the same quantiles of the unit Gaussian, in an order of its own."""
    ranks = torch.rand(n_samples, n_latents, generator=generator).argsort(0)
    return torch.special.ndtri((ranks + 0.5) / n_samples)


class Sefa(Method):
    """Encodes each action as a Gaussian, and buys the one whose latents most move the prediction.

    Deviations from the paper: a grouped action has one encoder, and so have the known columns together; an encoder has
    one hidden layer, and there is no batch normalisation; training is far shorter, draws 4 and then 32 samples in place
    of 100, corrects the bias that so few bring, and phases the KL term in; small tables get weight decay and noise on
    the inputs; the weights of least validation loss are kept, not those that acquire best; a category is encoded from
    its one-hot code, not looked up; a sigmoid bounds the deviations; ranks are normalised without added noise, and
    pictures not at all; every row is given the same stratified draws; each draw takes the gradient of one class, drawn
    by its present probability, in place of every class's. The paper has no prices and never stops. Here a squared
    score, which grows as information does, is divided by the price, and the policy stops once the action's part of the
    information in the latents is below alpha times its price.
    """

    name = "sefa"
    ignores_budget = True
    family = "planning"
    sharding = "rollouts"
    citation = """
@inproceedings{norcliffe2025stochastic,
  title = {Stochastic Encodings for Active Feature Acquisition},
  author = {Norcliffe, Alexander and Lee, Changhee and Imrie, Fergus and van der Schaar, Mihaela and Liò, Pietro},
  booktitle = {International Conference on Machine Learning},
  year = {2025},
}
"""
    alphas = (0.001, 0.004, 0.015, 0.04, 0.1)
    grids = {"default": {"beta": [5e-4, 1e-4, 5e-3], "learning_rate": [7e-3, 2e-3]}}

    class PolicySettings(Method.PolicySettings):
        samples: int = Field(64, ge=2)
        """Draws of the latents for a prediction or a choice."""

    class Settings(PolicySettings):
        steps: int | None = Field(None, ge=1)
        """Gradient steps. By default 600 for up to 600 training rows, growing with their root to at most 6,000."""
        batch_size: int = Field(2048, ge=1)
        """Draws of the latents in a gradient step, over all its rows."""
        training_samples: int = Field(32, ge=2)
        """Draws for each row. The first 60 % of the steps take at most 4, and so see more rows."""
        latents: int | None = Field(None, ge=1)
        """Latent numbers for each action. By default 6, and beyond 64 actions fewer, down to 2."""
        width: int | None = Field(None, ge=1)
        """Units in each of the predictor's two layers. By default from 64 on small tables to 192 on large ones."""
        beta: float = Field(5e-4, ge=0)
        """The weight of the KL term."""
        learning_rate: float = Field(7e-3, gt=0)
        """Peak rate."""

    settings: Settings

    def needs(self) -> Sequence[Pretraining]:
        return ()

    def training_budget(self, context: PlanContext) -> Budget:
        return Budget()

    def train(self, context: TrainingContext) -> State:
        settings, train, generator = self.settings, context.train, context.generator
        sizes = {
            "n_latents": settings.latents or max(2, min(6, _MOST_LATENTS // context.problem.n_actions)),
            "width": settings.width or 16 * round(by_rows(context, 4, 12)),
        }
        model = SefaModel(context.problem, **sizes)
        scores = model.encoder.fit(train.values).scores(train.values)
        guard, steps = scarcity(len(train)), settings.steps or steps_for(len(train), 600, _MOST_STEPS)

        def batch_loss(step: int) -> Tensor:
            samples = settings.training_samples
            samples = min(samples, _EARLY_SAMPLES) if step < _EARLY_SHARE * steps else samples
            rows = torch.randint(len(train), (math.ceil(settings.batch_size / samples),), generator=generator)
            shape = torch.Size([len(rows), samples * model.n_latents])
            noise = row_noise(lambda count: torch.randn(count, generator=generator), shape).unflatten(1, (samples, -1))
            noisy, bought = (
                jitter(scores[rows], _NOISE * guard, generator),
                uniform_subsets(train.available[rows], generator),
            )
            surprise, divergence = model.loss(noisy, bought, train.labels[rows], noise)
            # At full weight from the start, the KL term would shut down an action before its use with another is found.
            return surprise + settings.beta * min(1.0, step / (_KL_FROM * steps)) ** 2 * divergence

        context.notes.curves["validation_loss"] = fit(
            model,
            batch_loss,
            self._validation_loss(context, model),
            steps=steps,
            learning_rate=settings.learning_rate,
            weight_decay=_WEIGHT_DECAY * guard,
        )
        return {"model": model.state_dict(), "sizes": sizes} | note_familiar(context)

    def _validation_loss(self, context: TrainingContext, model: SefaModel) -> Callable[[], float]:
        sample, subsets = validation_states(context.validation, context.generator, uniform_subsets)
        noise = even_noise(self.settings.training_samples, model.n_latents, context.generator)
        scores = model.encoder.scores(sample.values)
        parts = torch.arange(len(sample))[:_VALIDATION_STATES].split(max(1, STATES_PER_PASS // len(noise)))

        def loss() -> float:
            return fmean(
                float(model.loss(scores[part], subsets[part], sample.labels[part], noise)[0]) for part in parts
            )

        return loss

    def classifier(self, context: PolicyContext) -> Sampled:
        model = loaded(SefaModel(context.problem, **context.state["sizes"]), context.state["model"])
        noise = even_noise(self.settings.samples, model.n_latents, stream(context.seed, "latents"))
        return Sampled(context.problem, model, noise)

    def policy(self, context: PolicyContext) -> Policy:
        information = self.classifier(context).information
        return familiar_first(context, GreedyPolicy(context.problem, information, context.budget.alpha))
