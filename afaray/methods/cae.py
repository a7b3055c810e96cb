"""The concrete autoencoder: Abid, Balin and Zou, "Concrete Autoencoders" (2019)."""

import math

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from afaray.methods.contexts import TrainingContext
from afaray.methods.shared.concrete import concrete, cooled
from afaray.methods.shared.neural import PAPER_GRID, NetworkSettings, attributions, batch_rows, fit_classifier
from afaray.methods.shared.static import Baseline, BaselineModel, Predictor, best_first
from afaray.methods.state import State
from afaray.models.decoding import present, sum_by_action
from afaray.models.encoding import Encoder
from afaray.models.networks import loaded, mlp
from afaray.models.self_supervision import VALIDATION_ROWS, masked_mean
from afaray.models.training import fit
from afaray.problem import Problem

_USUAL_SELECTORS = 50
_TEMPERATURES = 10.0, 0.1


class _Selectors(nn.Module):
    """Each selector learns to pick one of the `candidates` [scores]."""

    def __init__(self, n_selectors: int, candidates: Tensor) -> None:
        super().__init__()
        self.logits = nn.Parameter(torch.zeros(n_selectors, len(candidates)))
        self._candidates = candidates

    def draw(self, temperature: float, generator: torch.Generator) -> Tensor:
        """[selectors, scores]: relaxed one-hot choices."""
        return concrete(self.logits.where(self._candidates, -torch.inf), temperature, generator)

    def choices(self) -> Tensor:
        """[selectors]: each one's favourite among the scores that surer ones have left."""
        logits = self.logits.detach().where(self._candidates, -torch.inf)
        chosen = torch.zeros(len(logits), dtype=torch.int64)
        for selector in logits.softmax(1).amax(1).argsort(descending=True, stable=True).tolist():
            chosen[selector] = logits[selector].argmax()
            logits[:, chosen[selector]] = -torch.inf
        return chosen


class _Pick(nn.Module):
    def __init__(self, scores: Tensor) -> None:
        super().__init__()
        self._scores = scores

    def forward(self, scores: Tensor) -> Tensor:
        # The column of zeros keeps the network whole when nothing could be selected.
        return functional.pad(scores[:, self._scores], (0, 1))


class _Settings(NetworkSettings):
    neurons_ratio: float | None = Field(None, gt=0, le=1)
    """The number of selectors, as a share of the actions. By default a half, but at most 50 selectors."""
    selector_rate: float = Field(0.3, gt=0)
    """Peak learning rate of the selectors."""
    class_weight: float = Field(0.25, ge=0)
    """What it counts to restore the class, beside 1 for the whole row. With 0 it uses no labels, as published."""


class CaeModel(BaselineModel):
    name = "cae_model"
    version = 2

    class Settings(_Settings):
        pass

    settings: Settings

    def fit(self, context: TrainingContext, encoder: Encoder) -> tuple[State, Tensor]:
        selected, importances = self._select(context, encoder)
        read = encoder.spread(selected).nonzero()[:, 0]
        network = self._classifier(context.problem, read)
        fit_classifier(context, encoder, network, self.settings)
        if self.settings.class_weight:
            importances = attributions(context, encoder, network).where(selected, importances)
        return {"selected": selected, "classifier": network.state_dict()}, importances

    def rank(self, context: TrainingContext, model: State, importances: Tensor) -> Tensor:
        ranking = super().rank(context, model, importances)
        context.notes.core = [context.problem.actions[action] for action in ranking[model["selected"][ranking]]]
        return best_first(context, model["selected"] * float(len(ranking)) - ranking.argsort())

    def predictor(self, problem: Problem, encoder: Encoder, model: State) -> Predictor:
        read = encoder.spread(model["selected"]).nonzero()[:, 0]
        network = loaded(self._classifier(problem, read), model["classifier"])
        return lambda scores: network(scores).softmax(1)

    def _classifier(self, problem: Problem, read: Tensor) -> nn.Module:
        layers = mlp(len(read) + 1, self.settings.hidden, problem.n_classes, self.settings.dropout)
        return nn.Sequential(_Pick(read), layers)

    def _select(self, context: TrainingContext, encoder: Encoder) -> tuple[Tensor, Tensor]:
        """[actions] twice: which are selected, and how much of the table each explains."""
        settings, n_actions = self.settings, encoder.n_actions
        scores, seen = encoder.scores(context.train.values), present(encoder, context.train.values)
        is_known = encoder.action_of_score == n_actions
        candidates = scores.any(0) & ~is_known
        ratio = settings.neurons_ratio
        wanted = math.ceil(ratio * n_actions) if ratio else min(math.ceil(n_actions / 2), _USUAL_SELECTORS)
        selected = torch.zeros(n_actions, dtype=torch.bool)
        if not candidates.any():
            return selected, torch.zeros(n_actions)
        selectors = _Selectors(min(wanted, int(candidates.sum())), candidates)
        n_inputs = len(selectors.logits) + int(is_known.sum())
        n_classes, task = context.problem.n_classes if settings.class_weight else 0, context.problem.task
        decoder, steps = mlp(n_inputs, settings.hidden, encoder.n_scores + n_classes), settings.steps_on(context)

        def decoded(rows: Tensor, picked: Tensor) -> tuple[Tensor, Tensor]:
            """The squared errors [rows, scores], and the class logits."""
            outputs = decoder(torch.cat([picked, rows[:, is_known]], 1))
            return functional.mse_loss(outputs[:, : encoder.n_scores], rows, reduction="none"), outputs[
                :, encoder.n_scores :
            ]

        def loss(rows: Tensor, picked: Tensor, known: Tensor, labels: Tensor) -> Tensor:
            errors, logits = decoded(rows, picked)
            # Both parts start at about 1.
            missed = task.loss(logits, labels).mean() / task.first_uncertainty if n_classes else 0.0
            return masked_mean(errors, known.float()) + settings.class_weight * missed

        def batch_loss(step: int) -> Tensor:
            rows, choices = batch_rows(context), selectors.draw(cooled(*_TEMPERATURES, step / steps), context.generator)
            batch = scores[rows]
            return loss(batch, batch @ choices.T, seen[rows], context.train.labels[rows])

        validation = context.validation.first(VALIDATION_ROWS)
        held_out, held_out_seen = encoder.scores(validation.values), present(encoder, validation.values)
        context.notes.curves["reconstruction_loss"] = fit(
            nn.ModuleList([selectors, decoder]),
            batch_loss,
            lambda: float(loss(held_out, held_out[:, selectors.choices()], held_out_seen, validation.labels)),
            steps=steps,
            learning_rate=settings.learning_rate,
            weight_decay=0.0,
            rate_shares={selectors: settings.selector_rate / settings.learning_rate},
            keep_from=0.5,
        )
        chosen = selectors.choices()
        selected[encoder.action_of_score[chosen]] = True
        with torch.no_grad():
            # An unselected score counts by what the decoder misses of it, a selected one by its squared correlations.
            amounts = (decoded(held_out, held_out[:, chosen])[0] * held_out_seen).mean(0)
            unit = functional.normalize(scores - scores.mean(0), dim=0)
            amounts[chosen] = (unit[:, chosen].T @ unit).square().sum(1)
        return selected, sum_by_action(encoder, amounts)


class Cae(Baseline):
    """Selects the actions from which a decoder best restores the row and its class, and classifies from those alone.

    The paper gives it no ranking. It buys the selected actions first, by how much each moves its classifier, and then
    the others, by the decoder's error on them; both for their price.

    Deviations from the paper: the decoder also restores the class, or a test that tells the class and nothing else
    would be passed over (with `class_weight: 0` it does not, and the selected actions are ranked by the variance of
    the table that each explains alone); a selector that repeats another takes its next favourite; the selectors have a
    higher learning rate than the decoder, so that few steps do; the temperature ends at 0.1, not 0.01.
    """

    name = "cae"
    citation = r"""
@inproceedings{balin2019concrete,
  title = {Concrete Autoencoders: Differentiable Feature Selection and Reconstruction},
  author = {Bal{\i}n, Muhammed Fatih and Abid, Abubakar and Zou, James},
  booktitle = {International Conference on Machine Learning},
  year = {2019},
}
"""
    model = CaeModel
    grids = {
        "default": {"learning_rate": [3e-3, 1e-2], "layers": [1, 2]},
        "paper": PAPER_GRID | {"class_weight": [0.0], "neurons_ratio": [tenths / 10 for tenths in range(1, 11)]},
    }

    class Settings(Baseline.Settings, _Settings):
        pass
