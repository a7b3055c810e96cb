"""The concrete autoencoder, which selects without labels: Abid, Balin and Zou, "Concrete Autoencoders" (2019)."""

import math

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from afaray.methods.contexts import State, TrainingContext
from afaray.methods.shared.concrete import concrete, cooled
from afaray.methods.shared.neural import PAPER_GRID, NetworkSettings, batch_rows, fit_classifier
from afaray.methods.shared.static import Baseline, BaselineModel, Predictor, best_first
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


class CaeModel(BaselineModel):
    name = "cae_model"

    class Settings(_Settings):
        pass

    settings: Settings

    def fit(self, context: TrainingContext, encoder: Encoder) -> tuple[State, Tensor]:
        selected, importances = self._select(context, encoder)
        read = encoder.spread(selected).nonzero()[:, 0]
        network = self._classifier(context.problem, read)
        fit_classifier(context, encoder, network, self.settings)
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
        decoder, steps = mlp(n_inputs, settings.hidden, encoder.n_scores), settings.steps_on(context)

        def errors(rows: Tensor, picked: Tensor) -> Tensor:
            return functional.mse_loss(decoder(torch.cat([picked, rows[:, is_known]], 1)), rows, reduction="none")

        def batch_loss(step: int) -> Tensor:
            rows, choices = batch_rows(context), selectors.draw(cooled(*_TEMPERATURES, step / steps), context.generator)
            batch = scores[rows]
            return masked_mean(errors(batch, batch @ choices.T), seen[rows].float())

        values = context.validation.values[:VALIDATION_ROWS]
        held_out, held_out_seen = encoder.scores(values), present(encoder, values)
        context.notes.curves["reconstruction_loss"] = fit(
            nn.ModuleList([selectors, decoder]),
            batch_loss,
            lambda: float(masked_mean(errors(held_out, held_out[:, selectors.choices()]), held_out_seen)),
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
            amounts = (errors(held_out, held_out[:, chosen]) * held_out_seen).mean(0)
            unit = functional.normalize(scores - scores.mean(0), dim=0)
            amounts[chosen] = (unit[:, chosen].T @ unit).square().sum(1)
        return selected, sum_by_action(encoder, amounts)


class Cae(Baseline):
    """Selects the actions from which a decoder best restores the whole row, and classifies from those alone.

    The paper gives it no ranking. It buys the selected actions first, by the variance of the table that each explains
    alone, and then the others, by the decoder's error on them; both for their price.

    Deviations from the paper: a selector that repeats another takes its next favourite; the selectors have a higher
    learning rate than the decoder, so that few steps do; the temperature ends at 0.1, not 0.01.
    """

    name = "cae"
    model = CaeModel
    grids = {
        "default": {"learning_rate": [3e-3, 1e-2], "layers": [1, 2]},
        "paper": PAPER_GRID | {"neurons_ratio": [tenths / 10 for tenths in range(1, 11)]},
    }

    class Settings(Baseline.Settings, _Settings):
        pass
