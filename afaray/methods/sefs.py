"""SEFS: Lee, Imrie and van der Schaar, "Self-Supervision Enhanced Feature Selection with Correlated Gates" (2022)."""

from collections.abc import Callable

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from afaray.methods.contexts import TrainingContext
from afaray.methods.shared.neural import DEFAULT_GRID, PAPER_GRID, NetworkSettings, fit_classifier
from afaray.methods.shared.static import Baseline, BaselineModel, Predictor
from afaray.methods.state import State
from afaray.models.decoding import present, sum_by_action
from afaray.models.encoding import Encoder
from afaray.models.networks import loaded, mlp
from afaray.models.self_supervision import pretrain
from afaray.problem import Problem

_DRAWS = 2048
_MOST_ROWS = 4096


def correlated_noise(encoder: Encoder, scores: Tensor, generator: torch.Generator) -> Tensor:
    """[draws, actions]: standard logistic noise, tied by a Gaussian copula with the correlations of `scores`.

    A Gaussian blend of rows has their covariance, so no matrix of all pairs is needed. A group stands for a random
    blend of its scores.
    """
    signs = torch.randn(encoder.n_scores, generator=generator).sign()
    is_alone = encoder.action_of_score.bincount()[encoder.action_of_score] == 1
    blends = sum_by_action(encoder, scores[:_MOST_ROWS] * signs.where(~is_alone, 1.0))
    unit = functional.normalize(blends - blends.mean(0), dim=0)
    normal = torch.randn(_DRAWS, len(unit), generator=generator) @ unit
    constant = ~unit.any(0)
    normal[:, constant] = torch.randn(_DRAWS, int(constant.sum()), generator=generator)
    return torch.special.ndtr(normal).logit_(1e-6)


class _Gates(nn.Module):
    """Relaxed gates in training, and their probabilities afterwards. A closed gate shows the mean, which is 0."""

    def __init__(self, encoder: Encoder, noise: Callable[[int], Tensor] | None) -> None:
        super().__init__()
        self.logits = nn.Parameter(torch.zeros(encoder.n_actions))
        self._spread, self._noise = encoder.spread, noise

    def forward(self, scores: Tensor) -> Tensor:
        logits = self.logits + self._noise(len(scores)) if self.training and self._noise else self.logits
        return scores * self._spread(logits.sigmoid())


class _Settings(NetworkSettings):
    beta: float = Field(0.3, ge=0)
    """The weight of the mean gate probability in the loss."""
    gate_rate: float = Field(0.05, gt=0)
    """Peak learning rate of the gates."""


class SefsModel(BaselineModel):
    name = "sefs_model"
    version = 2

    class Settings(_Settings):
        pass

    settings: Settings

    def fit(self, context: TrainingContext, encoder: Encoder) -> tuple[State, Tensor]:
        settings, generator = self.settings, context.generator
        train, validation = (
            (encoder.scores(rows.values), present(encoder, rows.values)) for rows in (context.train, context.validation)
        )
        pool = correlated_noise(encoder, train[0], generator)

        def noise(n_rows: int) -> Tensor:
            return pool[torch.randint(len(pool), (n_rows,), generator=generator)]

        gates = _Gates(encoder, noise)
        predictor = mlp(encoder.n_scores, settings.hidden, context.problem.n_classes, settings.dropout)
        context.notes.curves["pretraining_loss"] = pretrain(
            nn.Sequential(*list(predictor)[:-1], nn.Linear(settings.width, encoder.n_scores)),
            train,
            validation,
            lambda n_rows: encoder.spread(noise(n_rows) > 0).float(),
            generator,
            steps=settings.pretraining_steps_on(context),
            learning_rate=settings.learning_rate,
            mask_weight=1.0,
            masked_only=False,
        )
        model = nn.Sequential(gates, predictor)
        fit_classifier(
            context,
            encoder,
            model,
            settings,
            penalty=lambda: settings.beta * gates.logits.sigmoid().mean(),
            rate_shares={gates: settings.gate_rate / settings.learning_rate},
        )
        return model.state_dict(), gates.logits.detach().sigmoid().square()

    def predictor(self, problem: Problem, encoder: Encoder, model: State) -> Predictor:
        layers = mlp(encoder.n_scores, self.settings.hidden, problem.n_classes, self.settings.dropout)
        network = loaded(nn.Sequential(_Gates(encoder, None), layers), model)
        return lambda scores: network(scores).softmax(1)


class Sefs(Baseline):
    """Buys by the squared probability of an action's gate, for its price. The gates are correlated as the columns.

    The hidden layers first learn, without labels, to restore gated rows and to tell the gates. Then they and the
    gates learn the class, under a penalty on open gates.

    Deviations from the paper: there are no further unlabelled rows; the noise comes from a pool of 2,048 draws; the
    penalty is on the mean gate, not the sum; the classifier reads every action, scaled by its gate's probability.
    """

    name = "sefs"
    citation = """
@inproceedings{lee2022self,
  title = {Self-Supervision Enhanced Feature Selection with Correlated Gates},
  author = {Lee, Changhee and Imrie, Fergus and van der Schaar, Mihaela},
  booktitle = {International Conference on Learning Representations},
  year = {2022},
}
"""
    model = SefsModel
    grids = {"default": {"beta": [0.1, 0.3, 1.0], "dropout": DEFAULT_GRID["dropout"]}, "paper": PAPER_GRID}

    class Settings(Baseline.Settings, _Settings):
        pass
