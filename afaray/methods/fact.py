"""F-Act: Rex et al., "From Must to May: Enabling Test-Time Feature Imputation and Interventions" (2024)."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn

from afaray.methods.contexts import PolicyContext, TrainingContext
from afaray.methods.contract import Pretraining
from afaray.methods.shared.fixed_order import FixedOrder, Ranked
from afaray.methods.shared.neural import PAPER_GRID, NetworkSettings, batch_rows
from afaray.methods.shared.static import Baseline, best_first
from afaray.methods.state import State
from afaray.metrics import SMALLEST_PROBABILITY
from afaray.models.decoding import filled, present
from afaray.models.encoding import Encoder
from afaray.models.networks import loaded, mlp
from afaray.models.self_supervision import VALIDATION_ROWS, masked_mean, pretrain
from afaray.models.training import fit
from afaray.problem import STOP, Evidence, Policy, Problem, play
from afaray.problem.budget import within
from afaray.problem.predictions import evidence, step_grid

_KEPT_IN_PRETRAINING = 0.5
_INTERVENTION_COUNTS = 11
_UPKEEP = 0.1
_STILL_MASKS = 0.07


class Mask(nn.Module):
    """One logit for each action. Known columns pass unchanged."""

    def __init__(self, n_actions: int) -> None:
        super().__init__()
        self.logits = nn.Parameter(torch.zeros(n_actions))

    @property
    def probabilities(self) -> Tensor:
        return self.logits.sigmoid()

    def draw(self, n_rows: int, temperature: float, generator: torch.Generator) -> Tensor:
        """[rows, actions]: hard masks of zeros and ones, with the gradient of their Gumbel-softmax relaxation."""
        # The difference of two Gumbel variables is logistic.
        noisy = self.logits + torch.rand(n_rows, len(self.logits), generator=generator).logit_(1e-6)
        relaxed = (noisy / temperature).sigmoid()
        return (noisy > 0) + (relaxed - relaxed.detach())


class Losses(NamedTuple):
    prediction: Tensor
    sparsity: Tensor
    reconstruction: Tensor
    upkeep: Tensor
    """Not the paper's: the reconstruction error before the soft mask, which also counts what that mask shuts."""


def intervened_share(interventions: Tensor, omega: float) -> Tensor:
    """omega^k / (1 + omega^k), which does not overflow."""
    return (interventions * math.log(omega)).sigmoid()


class FactNetwork(nn.Module):
    """The paper's reconstruction module is the soft mask times `reconstructor`, which itself answers in scores.

    So a reconstruction can be read in the source's units without dividing by a soft mask that may be near 0.
    """

    def __init__(self, problem: Problem, hidden: Sequence[int], dropout: float) -> None:
        super().__init__()
        self.encoder = Encoder(problem)
        self.soft, self.hard = Mask(problem.n_actions), Mask(problem.n_actions)
        self.reconstructor = mlp(self.encoder.n_scores, hidden, self.encoder.n_scores, dropout)
        self.predictor = mlp(self.encoder.n_scores, hidden, problem.n_classes, dropout)
        self._task = problem.task
        self._relative_prices = problem.prices.in_means(problem.prices.full)

    @property
    def core(self) -> Tensor:
        """[actions] bool: the hard mask at temperature 0."""
        return self.hard.logits > 0

    def reconstructed(self, values: Tensor) -> Tensor:
        """[rows, scores] from `values` [rows, columns]: the core's reconstruction, with every seen value put in."""
        scores = self.encoder.scores(values)
        estimates = self.reconstructor(scores * (self._soft_mask() * self.encoder.spread(self.core)))
        return scores.where(present(self.encoder, values), estimates)

    def forward(self, values: Tensor) -> Tensor:
        """Logits [rows, classes]."""
        return self.predictor(self._soft_mask() * self.reconstructed(values))

    def losses(self, scores: Tensor, known: Tensor, labels: Tensor, hard: Tensor, omega: float) -> Losses:
        """The three parts of the loss under the masks `hard` [rows, actions].

        `known` [rows, scores] is 1 where a row has a value. The others are reconstructed, also after the
        interventions, and have no error to count.
        """
        soft, kept = self._soft_mask(), self.encoder.spread(hard) * known
        targets = soft * scores
        misses = self.reconstructor(targets * kept) - scores
        errors = soft * misses
        plain = self._task.loss(self.predictor(torch.addcmul(targets, 1 - kept, errors)), labels)
        intervened = self._task.loss(self.predictor(torch.addcmul(targets, 1 - known, errors)), labels)
        share = intervened_share((1 - hard.detach()).sum(1), omega)
        # Under error costs the weights would otherwise shift the balance between the three parts.
        prediction = torch.lerp(plain, intervened, share).mean() / self._task.weights[labels].mean()
        sparsity = (self._relative_prices * (self.soft.probabilities + self.hard.probabilities)).sum()
        # Detached, or the hard mask would keep noise merely to get it out of the mean.
        hidden, squares = (known - kept).detach(), misses.square()
        return Losses(prediction, sparsity, masked_mean(soft.square() * squares, hidden), masked_mean(squares, hidden))

    def _soft_mask(self) -> Tensor:
        return self.encoder.spread(self.soft.probabilities)


class _Settings(NetworkSettings):
    layers: int = Field(2, ge=1)
    """Hidden layers of the reconstructor, and of the predictor."""
    alpha_s: float = Field(1.0, ge=0)
    """The weight of sparsity, for the mean of the masks' 2d probabilities: the paper's sum gets this over 2d."""
    alpha_r: float = Field(1.0, ge=0)
    """The weight of the reconstruction error."""
    alpha_pre: float = Field(1.0, ge=0)
    """The weight, in pretraining, of telling the mask."""
    omega: float | None = Field(None, ge=1)
    """After k interventions a mistake counts omega^k times. By default omega^d is 4, for d actions."""
    temperature: float = Field(1.0, gt=0)
    """Of the Gumbel-softmax, which gives the hard mask its gradient."""
    soft_mask_rate: float | None = Field(None, gt=0)
    """Peak learning rate of the soft mask. By default 5 times the square of columns over training rows, within 0.03
    and 0.5: on a wide table it has to shut out noise before the predictor has learned the noise by heart."""
    hard_mask_rate: float = Field(0.05, gt=0)
    """Peak learning rate of the hard mask."""


class FactModel(Pretraining):
    """Algorithms 1 and 2, once for all budgets."""

    name = "fact_model"

    class Settings(_Settings):
        pass

    settings: Settings

    def train(self, context: TrainingContext) -> State:
        settings, problem, generator = self.settings, context.problem, context.generator
        network = FactNetwork(problem, settings.hidden, settings.dropout)
        encoder = network.encoder.fit(context.train.values, context.train.labels)
        held_out = context.validation.first(VALIDATION_ROWS)
        train, validation = (
            (encoder.scores(rows.values), present(encoder, rows.values)) for rows in (context.train, held_out)
        )

        def draw_gates(n_rows: int) -> Tensor:
            kept = torch.rand(n_rows, problem.n_actions, generator=generator) < _KEPT_IN_PRETRAINING
            return encoder.spread(kept).float()

        context.notes.curves["pretraining_loss"] = pretrain(
            network.reconstructor,
            train,
            validation,
            draw_gates,
            generator,
            steps=settings.pretraining_steps_on(context),
            learning_rate=settings.learning_rate,
            mask_weight=settings.alpha_pre,
            masked_only=True,
        )
        omega, steps = settings.omega or 4 ** (1 / problem.n_actions), settings.steps_on(context)
        usual_rate = min(0.5, max(0.03, 5 * (encoder.n_scores / len(context.train)) ** 2))
        rates = {network.soft: settings.soft_mask_rate or usual_rate, network.hard: settings.hard_mask_rate}

        def loss(scores: Tensor, known: Tensor, labels: Tensor, hard: Tensor) -> Tensor:
            parts = network.losses(scores, known.float(), labels, hard, omega)
            sparsity = settings.alpha_s / (2 * problem.n_actions) * parts.sparsity
            return parts.prediction + sparsity + settings.alpha_r * (parts.reconstruction + _UPKEEP * parts.upkeep)

        def batch_loss(step: int) -> Tensor:
            # An untrained predictor would shut good columns as readily as bad ones.
            for mask in rates:
                mask.requires_grad_(step >= _STILL_MASKS * steps)
            rows = batch_rows(context)
            hard = network.hard.draw(len(rows), settings.temperature, generator)
            return loss(train[0][rows], train[1][rows], context.train.labels[rows], hard)

        context.notes.curves["validation_loss"] = fit(
            network,
            batch_loss,
            lambda: float(loss(*validation, held_out.labels, network.core.float()[None])),
            steps=steps,
            learning_rate=settings.learning_rate,
            weight_decay=settings.weight_decay,
            rate_shares={mask: rate / settings.learning_rate for mask, rate in rates.items()},
            checks=20,
            keep_from=0.25,
        )
        ranking = best_first(context, network.hard.logits.detach())
        n_core = int((network.core & context.train.available.any(0)).sum())
        context.notes.ranking = [problem.actions[action] for action in ranking.tolist()]
        context.notes.core = context.notes.ranking[:n_core]
        return {"network": network.state_dict(), "ranking": ranking, "n_core": n_core}


class FactClassifier:
    """Predicts from a row in which all that is not seen has been reconstructed from the core."""

    def __init__(self, context: TrainingContext | PolicyContext, settings: "Fact.Settings") -> None:
        state, self._problem = context.pretrained[FactModel.name], context.problem
        self._network = loaded(FactNetwork(context.problem, settings.hidden, settings.dropout), state["network"])
        self._ranking, self._n_core = state["ranking"], state["n_core"]
        self._selected_only = settings.selected_only

    @cached_property
    def ranking(self) -> list[str]:
        """The actions' names, in the order of buying."""
        return [self._problem.actions[action] for action in self._ranking.tolist()]

    @property
    def core(self) -> list[str]:
        """The beginning of the ranking, from which the rest is reconstructed."""
        return self.ranking[: self._n_core]

    def probabilities(self, evidence: Evidence) -> Tensor:
        values = evidence.values
        if self._selected_only:
            values = self._problem.unmasker.reveal(values, self._network.core)
        return self._network(values).softmax(1)

    def reconstruct(self, evidence: Evidence) -> Tensor:
        """[rows, columns] in the source's units: the seen values, and a reconstruction of each other one."""
        return filled(self._network.encoder, evidence.values, self._network.reconstructed(evidence.values))


class Fact(FixedOrder):
    """Buys its core actions, then intervenes in the order of its ranking; its classifier reconstructs the rest.

    Under a soft budget it stops at the place in the ranking that minimises its validation loss plus alpha times cost.
    At alpha 0 that is the paper's k, and never inside the core.

    Deviations from the paper: the two prediction terms are divided by 1 + omega^k; the masks have one logit for each
    action, start at 0, rest for the first 7 % of the steps, learn at rates of their own, and pay for sparsity by the
    action's price; a tenth of the reconstruction error before the soft mask is added; pretraining tells the mask from
    the reconstructor's last hidden layer; a missing core value is reconstructed, not left at 0; a reconstruction is
    the soft mask times the reconstructor's answer; sparsity is a mean, not a sum; past 64, k is chosen on a grid.
    """

    name = "fact"
    citation = """
@inproceedings{rex2024must,
  title = {From Must to May: Enabling Test-Time Feature Imputation and Interventions},
  author = {Rex, Evan and Espinosa Zarlenga, Mateo and Margeloiu, Andrei and Jamnik, Mateja},
  booktitle = {Human-Interpretable AI Workshop at KDD},
  year = {2024},
}
"""
    family = "static"
    alphas = Baseline.alphas
    grids = {
        "default": {"alpha_s": [0.3, 1.0, 3.0]},
        "paper": PAPER_GRID | {"alpha_s": [0.0, 0.1, 0.5, 1.0, 10.0, 100.0]},
    }

    class Settings(_Settings):
        selected_only: bool = False
        """No interventions: the classifier reads the core alone, and a soft budget buys nothing beyond it."""

    settings: Settings

    def needs(self) -> Sequence[Pretraining]:
        return (FactModel(**self.settings.model_dump(exclude={"selected_only"})),)

    def order(self, context: TrainingContext | PolicyContext) -> Policy:
        return Ranked(context.pretrained[FactModel.name]["ranking"])

    @torch.no_grad()
    def train(self, context: TrainingContext) -> State:
        """The validation loss and cost of buying what is available among the first so many of the ranking."""
        problem, model = context.problem, context.pretrained[FactModel.name]
        rows = context.validation.first(VALIDATION_ROWS)
        played = play(self.order(context), problem, rows, context.budget, context.seed)
        places = model["ranking"].argsort()
        furthest = places[played.actions].where(played.actions != STOP, problem.n_actions).cummax(1).values
        beyond_core = torch.linspace(model["n_core"], problem.n_actions, _INTERVENTION_COUNTS).round().long()
        reaches = torch.cat([step_grid(problem.n_actions), beyond_core]).unique()
        held = played.bought(rows.given, torch.tensor([played.actions.shape[1]]))[:, 0]
        classifier, task, losses, costs = FactClassifier(context, self.settings), problem.task, [], []
        for reach in reaches:
            seen = evidence(problem, rows.values, held & (places < reach) | rows.given)
            losses.append(
                task.loss(classifier.probabilities(seen).clamp(min=SMALLEST_PROBABILITY).log(), rows.labels).mean()
            )
            costs.append(played.total_costs.gather(1, (furthest < reach).sum(1, keepdim=True)).mean())
        return {"reaches": reaches, "losses": torch.stack(losses), "costs": torch.stack(costs)}

    def policy(self, context: PolicyContext) -> Policy:
        model, alpha = context.pretrained[FactModel.name], context.budget.alpha
        if alpha is None:
            return self.order(context)
        reaches, costs = context.state["reaches"], context.state["costs"]
        least = model["n_core"] if alpha == 0 else 0
        most = model["n_core"] if self.settings.selected_only else len(model["ranking"])
        allowed = (reaches >= least) & (reaches <= most) & within(costs, context.problem.limit(context.budget))
        best = (context.state["losses"] + alpha * costs).where(allowed, torch.inf).argmin()
        return Ranked(model["ranking"][: max(least, int(reaches[best]))])

    def classifier(self, context: PolicyContext) -> FactClassifier:
        return FactClassifier(context, self.settings)
