"""A supervised concrete autoencoder: Abid, Balin and Zou, "Concrete Autoencoders" (2019), with the class as target."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from afaray.methods.cae import Cae
from afaray.methods.contexts import PlanContext, PolicyContext, TrainingContext
from afaray.methods.contract import Method, Pretraining, SharedClassifier
from afaray.methods.shared.concrete import concrete, cooled
from afaray.methods.shared.fixed_order import Ranked, measure_lengths, with_best_length
from afaray.methods.shared.horizon import near_horizon
from afaray.methods.shared.imputing import ImputerName, imputed, imputer_stages
from afaray.methods.shared.pictures import with_numbered_patches
from afaray.methods.state import State
from afaray.models.classifier import MaskedClassifier, jitter, rows_in_batch
from afaray.models.each_purchase import EachPurchase
from afaray.models.networks import loaded
from afaray.models.training import fit, steps_for
from afaray.problem import STOP, Budget, Classifier, Evidence, Policy, Problem, Rows, play
from afaray.problem.budget import within
from afaray.problem.predictions import evidence, losses_at, step_grid

_MOST_STEPS = 4000
_DRAWS = 32
_LOGITS_PER_STEP = 1 << 18
_MOST_LOGITS = 1 << 20
_VALIDATION_ROWS = 2048
_VALIDATION_LENGTHS = 24
_TUNING_SHARE = 0.25
_MOST_ROWS = 2048
_ONE_AT_A_TIME = 16
_CONTENDERS = 128


class Selectors(nn.Module):
    """One concrete selector for each purchase that the budget could pay for, up to a million logits in all."""

    def __init__(self, problem: Problem, limit: float, candidates: Tensor) -> None:
        """`candidates` [actions] marks what may be selected."""
        super().__init__()
        self._problem, self._limit, self._candidates = problem, limit, candidates
        prices = problem.prices
        lowest = prices.full if prices.discounted is None else prices.full.minimum(prices.discounted)
        n_slots = int(within(lowest[candidates].sort().values.cumsum(0), limit).sum())
        n_slots = min(n_slots, max(1, _MOST_LOGITS // problem.n_actions))
        self.logits = nn.Parameter(torch.zeros(n_slots, problem.n_actions))

    def masks(self, draws: int, temperature: float, generator: torch.Generator) -> Tensor:
        """[draws, actions]: soft subsets. Slots are paid for in turn, and fade out where the money ends.

        The fading is what teaches a selector that a dear action takes the place of later ones.
        """
        problem = self._problem
        logits = self.logits.where(self._candidates, -torch.inf)
        choices = concrete(logits.expand(draws, -1, -1), temperature, generator)
        prices = problem.prices.full
        if problem.prices.discounted is not None:
            picked = functional.one_hot(choices.argmax(-1), problem.n_actions)
            prices = problem.prices.given(picked.cumsum(1) > picked)
        costs = (choices * problem.prices.in_means(prices)).sum(-1)
        money_left = self._limit / problem.prices.mean - (costs.cumsum(1) - costs)
        return (choices * (money_left / costs).clamp(0, 1)[..., None]).amax(1)

    def subset(self) -> Tensor:
        """[actions] bool: each slot's favourite among what earlier slots have left and the money still buys."""
        chosen, spent = torch.zeros_like(self._candidates), 0.0
        for logits in self.logits.detach():
            prices = self._problem.prices.given(chosen)
            legal = self._candidates & ~chosen & within(spent + prices, self._limit)
            if not legal.any():
                break
            action = logits.where(legal, -torch.inf).argmax()
            chosen[action] = True
            spent += float(prices[action])
        return chosen


@dataclass(frozen=True, eq=False)
class _Reading:
    """`classifier`, shown the `actions` [actions] alone."""

    problem: Problem
    classifier: Classifier
    actions: Tensor

    def probabilities(self, seen: Evidence) -> Tensor:
        return self.classifier.probabilities(evidence(self.problem, seen.values, seen.bought & self.actions))


class SupervisedCae(Method):
    """Learns one subset for all rows with concrete selectors, and buys it best first.

    Under a soft budget it stops at the length that minimises the shared classifier's validation loss plus alpha times
    cost. Without a hard budget the subset is learned for the horizon, and the other actions follow it.

    Deviations from the paper: the decoder is a classifier, which starts from the shared one and reads the selectors
    merged by maximum into a mask (as in AFABench); slots are paid for out of the budget, so prices may differ; a
    selector that repeats an earlier one takes its next favourite; the temperature falls from 2 to 0.1, not from 10 to
    0.01; training inputs get a little noise. Forward selection on training rows orders the subset, and after it the
    other actions, which serve when a choice is blocked or money is left. One own classifier, tuned on the beginnings
    of that order, replaces AFABench's one for each size. Beyond a million logits (47 selectors for 21,932 actions)
    there are no more selectors, and forward selection fills the rest of the budget.
    """

    name = "supervised_cae"
    citation = Cae.citation
    family = "static"
    reads_pictures = True
    alphas = (0.002, 0.06, 0.12, 0.2, 0.3)
    version = 3
    grids = {
        "default": {"learning_rate": [0.1, 0.3], "classifier_rate": [3e-4, 3e-3]},
        # The layers are the shared classifier's, and the budget takes the place of the paper's ratio of selectors.
        "paper": {"classifier_rate": [1e-3, 3e-4, 1e-4]},
    }

    class Settings(Method.Settings):
        steps: int | None = Field(None, ge=1)
        """Gradient steps of the selectors; a quarter as many then tune the classifier. By default 600 for up to 600
        training rows, growing with their root to at most 4,000."""
        first_temperature: float = Field(2.0, gt=0)
        """The relaxation's temperature at the first step."""
        last_temperature: float = Field(0.1, gt=0)
        """And at the last."""
        learning_rate: float = Field(0.1, gt=0)
        """Peak rate of the selectors."""
        classifier_rate: float = Field(3e-4, gt=0)
        """Peak rate of the classifier."""
        noise: float = Field(0.2, ge=0)
        """Standard deviation of the noise on standardised training inputs."""
        imputer: ImputerName | None = None
        """What fills the part of the subset that is not bought. By default the classifier is told what is missing."""

    settings: Settings

    def refusal(self, problem: Problem) -> str | None:
        if problem.needs_backbone and self.settings.imputer:
            return "an imputer needs every pixel of every picture as a number. On photographs leave out 'imputer'."
        return None

    def needs(self) -> Sequence[Pretraining]:
        return SharedClassifier(), *imputer_stages(self.settings.imputer)

    def training_budget(self, context: PlanContext) -> Budget | None:
        problem, limit = context.problem, context.problem.limit(context.train_budget)
        if context.train_budget.limit is None and not within(limit, problem.horizon):
            return Budget()
        return Budget(min(limit, problem.prices.total))

    def train(self, context: TrainingContext) -> State:
        context = with_numbered_patches(context)
        problem = context.problem
        steps = self.settings.steps or steps_for(len(context.train), 600, _MOST_STEPS)
        validation = context.validation.first(_VALIDATION_ROWS)
        model = MaskedClassifier(problem)
        model.load_state_dict(context.classifier.state_dict())
        subset = self._select(context, model, validation, steps)
        ranking = forward_order(problem, context.classifier, context.train, subset)
        context.notes.ranking = [problem.actions[action] for action in ranking]
        self._tune(context, model, ranking, validation, math.ceil(_TUNING_SHARE * steps))
        # A subset that was learned for a small budget can also be played under an alpha alone.
        reach = Budget(max(problem.limit(context.budget), problem.limit(Budget())))
        lengths = measure_lengths(context, Ranked(ranking), reach)
        totals = problem.prices.along(torch.zeros_like(subset)[None], ranking[None])[0].cumsum(0)
        read = within(totals, problem.limit(context.budget))[ranking.argsort()]
        return {"ranking": ranking, "subset": subset, "read": read, "classifier": model.state_dict(), **lengths}

    def _select(self, context: TrainingContext, model: MaskedClassifier, validation: Rows, steps: int) -> Tensor:
        """[actions] bool: the subset, learned together with `model`."""
        settings, problem = self.settings, context.problem
        limit = problem.limit(near_horizon(problem, context.budget))
        candidates = context.train.available.any(0) & within(problem.prices.full, limit)
        if within(float(problem.prices.full[candidates].sum()), limit):
            return candidates
        selectors = Selectors(problem, limit, candidates)
        draws = max(1, min(_DRAWS, _LOGITS_PER_STEP // selectors.logits.numel()))
        scores = model.encoder.scores(context.train.values)
        validation_scores = model.encoder.scores(validation.values)

        def batch_loss(step: int) -> Tensor:
            temperature = cooled(settings.first_temperature, settings.last_temperature, step / steps)
            return self._loss(context, model, scores, selectors.masks(draws, temperature, context.generator))

        def validation_loss() -> float:
            bought = (selectors.subset() & validation.available) | validation.given
            return float(model.task.loss(model.logits(validation_scores, bought), validation.labels).mean())

        context.notes.curves["validation_loss"] = fit(
            nn.ModuleList([selectors, model]),
            batch_loss,
            validation_loss,
            steps=steps,
            learning_rate=settings.learning_rate,
            weight_decay=0.0,
            rate_shares={model: settings.classifier_rate / settings.learning_rate},
        )
        return selectors.subset()

    def _tune(
        self, context: TrainingContext, model: MaskedClassifier, ranking: Tensor, validation: Rows, steps: int
    ) -> None:
        """Fit `model` to the states that buying in the order of `ranking` passes through."""
        problem, policy = context.problem, Ranked(ranking)
        played = play(policy, problem, validation, context.budget, context.seed)
        lengths = step_grid(played.actions.shape[1])
        lengths = lengths.flip(0)[:: math.ceil(len(lengths) / _VALIDATION_LENGTHS)].flip(0)
        places, scores = ranking.argsort(), model.encoder.scores(context.train.values)
        # Where choices are blocked the policy goes further down the ranking.
        reached = torch.cat([lengths.new_zeros(1), places[played.actions[played.actions != STOP]] + 1])

        def batch_loss(_: int) -> Tensor:
            ends = reached[torch.randint(len(reached), (_DRAWS, 1), generator=context.generator)]
            return self._loss(context, model, scores, (places < ends).float())

        context.notes.curves["classifier_validation_loss"] = fit(
            model,
            batch_loss,
            lambda: float(losses_at(model, problem, validation, played, lengths).mean()),
            steps=steps,
            learning_rate=self.settings.classifier_rate,
            checks=5,
        )

    def _loss(self, context: TrainingContext, model: MaskedClassifier, scores: Tensor, masks: Tensor) -> Tensor:
        """The loss of a batch of training rows, each seeing what it has of one of `masks` [draws, actions]."""
        train = context.train
        rows = torch.randint(len(train), (rows_in_batch(train) // len(masks), len(masks)), generator=context.generator)
        shown = (masks * train.available[rows]).where(~train.given[rows], 1.0)
        logits = model.logits(jitter(scores[rows], self.settings.noise, context.generator), shown)
        return model.task.loss(logits, train.labels[rows]).mean()

    def policy(self, context: PolicyContext) -> Policy:
        return with_best_length(context, Ranked(context.state["ranking"]))

    def classifier(self, context: PolicyContext) -> Classifier:
        model = loaded(MaskedClassifier(context.problem), context.state["classifier"])
        if self.settings.imputer is None:
            return model
        return imputed(_Reading(context.problem, model, context.state["read"]), self.settings.imputer, context)


@torch.no_grad()
def forward_order(problem: Problem, classifier: MaskedClassifier, rows: Rows, first: Tensor) -> Tensor:
    """All actions, each next the one that lowers the loss on `rows` most per unit of cost.

    Those marked in `first` [actions] precede the others, and those that no row has come last. After 16 places ever
    more are filled at once, so that the number of rounds grows with the logarithm of the number of actions. A round
    weighs again only the 128 that did best when last weighed, or as many as it places.
    """
    exists = rows.available.any(0)
    rows = rows.first(_MOST_ROWS)
    scores, loss = classifier.encoder.scores(rows.values), classifier.task.loss
    purchases = EachPurchase(classifier, scores, scores[:, None])
    chosen, rates = torch.zeros_like(first), torch.full((problem.n_actions,), torch.inf)
    order: list[int] = []
    for tier in (first & exists, exists):
        while (left := tier & ~chosen).any():
            count = 1 if len(order) < _ONE_AT_A_TIME else min(len(order) // 4, int(left.sum()))
            weighed = left & rates.isinf()
            weighed[_best(rates, left, max(count, _CONTENDERS))] = True
            bought = (chosen & rows.available) | rows.given
            before = loss(classifier.logits(scores, bought), rows.labels)
            prices = problem.prices.in_means(problem.prices.given(chosen))
            for actions, logits in purchases.logits(bought, weighed):
                can_buy = rows.available[:, actions] & ~bought[:, actions]
                rates[actions] = ((before - loss(logits[:, :, 0], rows.labels)) * can_buy.T).mean(1) / prices[actions]
            order += _best(rates, weighed, count).tolist()
            chosen[order] = True
    return torch.tensor(order + (~exists).nonzero()[:, 0].tolist())


def _best(rates: Tensor, among: Tensor, count: int) -> Tensor:
    return rates.where(among, -torch.inf).argsort(descending=True, stable=True)[: min(count, int(among.sum()))]
