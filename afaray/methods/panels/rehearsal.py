"""Trains `Foresight` on episodes that it plays on the training rows."""

from dataclasses import replace
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from afaray.methods.contexts import TrainingContext
from afaray.methods.panels.coding import Coding
from afaray.methods.panels.foresight import LATER, PATIENCE, SHARE, Foresight, merits
from afaray.methods.panels.network import jittered
from afaray.methods.shared.myopic import Walks, by_rows, uniform_choice
from afaray.methods.state import State
from afaray.models.one_more import STATES_PER_PASS
from afaray.models.training import fit
from afaray.problem import Rows

_BATCH, _TRIES, _EXPLORATION = 256, 4, 0.15
_LEARNING_RATE, _PREDICTOR_RATE = 6e-3, 0.6
_WALKED_BLENDS = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.6, 0.4))
_VALIDATION_STATES, _MOST_EFFECTS = 4096, 1_000_000
_LARGEST_GAIN, _LITTLE_DOUBT = 8.0, 0.05


class Rehearsal:
    """The predictor learns first, from random subsets. Then both networks learn along the policy's own paths.

    The values are fitted to how far a purchase moves the prediction, which needs no label and so is far less noisy
    than the fall in loss. LATER is fitted Q-iteration on those moves.
    """

    def __init__(self, context: TrainingContext, columns: Tensor, coding: Coding, steps: int | None) -> None:
        problem, owners = context.problem, context.problem.unmasker.action_of_column[columns]
        readable = torch.isin(torch.arange(problem.n_actions), owners) & context.train.available.any(0)
        train = replace(context.train, available=context.train.available & readable)
        self._context, self._task, self._generator = replace(context, train=train), problem.task, context.generator
        self._columns, self._coding, self._actions = columns, coding, readable.nonzero()[:, 0]
        # An input of a known column reads the place after the last action.
        self._owner = torch.searchsorted(self._actions, owners)[coding.column_of_input]
        self._inputs, self._labels, self._available = self._read(train)
        self._steps, self._noise = steps or round(by_rows(context, 200, 6000)), by_rows(context, 0.2, 0.02)
        # More classes need more room.
        width = 16 * round(by_rows(context, 4, 8 if problem.task.n_outputs == 2 else 16))
        self._model = Foresight(problem, self._inputs.shape[1], len(self._actions), width)
        self._model.predictor[-1].bias.data = problem.task.prior(train.labels)

    def state(self) -> State:
        """Of a `LearntChooser`, but for its blend."""
        context, model, decay = self._context, self._model, by_rows(self._context, 0.5, 0.1)
        rows = context.validation.take(torch.arange(_VALIDATION_STATES) % len(context.validation))
        inputs, labels, available = self._read(rows)
        checks = self._shown(inputs, self._subsets(available))

        def validation_loss() -> float:
            return float(self._task.training_loss(model.predictor(checks), labels))

        train = partial(
            fit, validation_loss=validation_loss, steps=self._steps, learning_rate=_LEARNING_RATE, weight_decay=decay
        )
        train(model.predictor, lambda _: self._on_subsets())
        if walks := Walks(context, _BATCH, _EXPLORATION):
            effects = self._effects()
            # With few rows, the predictor has learnt all that it can.
            rate = by_rows(context, 0.03, _PREDICTOR_RATE)
            train(model, lambda _: self._on_paths(walks, effects), rate_shares={model.predictor: rate}, checks=1)
        known = {"columns": self._columns, "coding": self._coding.state(), "actions": self._actions}
        return known | {"foresight": model.state_dict()}

    def _read(self, rows: Rows) -> tuple[Tensor, Tensor, Tensor]:
        return self._coding.inputs(rows.values[:, self._columns]), rows.labels, rows.available[:, self._actions]

    def _shown(self, inputs: Tensor, bought: Tensor) -> Tensor:
        return inputs * functional.pad(bought.float(), (0, 1), value=1.0)[..., self._owner]

    def _subsets(self, available: Tensor) -> Tensor:
        """Of a uniform share. Smaller ones would seldom show together the columns that tell only together."""
        draws = torch.rand(len(available), available.shape[1] + 1, generator=self._generator)
        return available & (draws[:, 1:] < 1.15 * draws[:, :1])

    def _on_subsets(self, borrowed: Tensor | None = None) -> Tensor:
        """The predictor's loss on some rows. The first hold the `borrowed` subsets, which other rows came to."""
        rows = torch.randint(len(self._labels), (_BATCH,), generator=self._generator)
        bought = self._subsets(self._available[rows])
        if borrowed is not None:
            bought[: len(borrowed)] = borrowed
        logits = self._model.predictor(self._shown(jittered(self._inputs[rows], self._noise), bought))
        return self._task.training_loss(logits, self._labels[rows])

    @torch.no_grad()
    def _effects(self) -> Tensor:
        """[rows, actions]: how far the prediction from everything moves without each. 0 beyond the first rows."""
        n_actions, effects = len(self._actions), torch.zeros(self._available.shape)
        others, predictor = ~torch.eye(n_actions, dtype=torch.bool), self._model.predictor
        for rows in torch.arange(len(effects))[: _MOST_EFFECTS // n_actions].split(STATES_PER_PASS // n_actions + 1):
            inputs = self._inputs[rows, None]
            effects[rows] = self._task.divergence(predictor(inputs), predictor(self._shown(inputs, others)))
        return effects.clamp(min=0).sqrt()

    def _on_paths(self, walks: Walks, effects: Tensor) -> Tensor:
        model, task, states = self._model, self._task, walks.draw()
        bought, legal = states.bought[:, self._actions], states.legal[:, self._actions]
        whole = jittered(self._inputs[states.rows], self._noise)
        logits = model.predictor(inputs := self._shown(whole, bought))
        measures, doubt = model.measures(inputs, logits.detach()), model.doubt(logits.detach())[:, None, None]
        tries = self._tries(walks, measures.detach(), states.bought, legal)
        after = bought[:, None] | functional.one_hot(tries, len(self._actions)).bool()
        with torch.no_grad():
            moved = model.predictor(shown := self._shown(whole[:, None], after))
            left = self._available[states.rows, None] & ~after
            to_come = model.measures(shown, moved)[:, :, LATER].sigmoid().where(left, 0.0).amax(2) * model.doubt(moved)
            gains = task.divergence(moved, logits[:, None])
            targets = (torch.stack([gains, gains + PATIENCE * to_come], 1) / (doubt + 1e-3)).clamp(max=_LARGEST_GAIN)
        estimates = measures[:, :SHARE].gather(2, tries[:, None].expand(-1, 2, -1))
        # Cross-entropy is least at the mean share, and tells small shares apart as a squared error would not.
        of_values = (doubt / (doubt + _LITTLE_DOUBT) * (functional.softplus(estimates) - targets * estimates)).mean()
        shares = functional.normalize(effects[states.rows] * legal, 1)
        of_shares = -(shares * measures[:, SHARE].where(legal, -1e4).log_softmax(1)).sum(1).mean()
        of_predictor = task.training_loss(logits, self._labels[states.rows]) + self._on_subsets(after[: _BATCH // 2, 0])
        return 4 * of_values + of_shares + of_predictor / 2

    def _tries(self, walks: Walks, measures: Tensor, bought: Tensor, legal: Tensor) -> Tensor:
        """[states, tries]: one blend's choice, with which the walk goes on; another's; and the rest at random."""
        prices, rows = self._context.problem.prices, torch.arange(len(legal))
        costs = prices.in_means(prices.given(bought)[:, self._actions]).clamp(min=1e-9).log()
        rates = torch.tensor(_WALKED_BLENDS) @ merits(measures, legal) - costs[:, None]
        favourites, n_blends = rates.where(legal[:, None], -torch.inf).argmax(2), len(_WALKED_BLENDS)
        tries = uniform_choice(legal[:, None].expand(-1, _TRIES, -1), self._generator)
        tries[:, 0] = torch.searchsorted(self._actions, walks.step(self._actions[favourites[rows, rows % n_blends]]))
        tries[:, 1] = favourites[rows, (rows + 1 + rows // n_blends % 2) % n_blends]
        return tries
