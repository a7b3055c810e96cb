"""Trains an adaptive route: fits a chooser, walks rows with it, and fits a classifier to where they went."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from afaray.methods.contexts import TrainingContext
from afaray.methods.panels.adaptive import ROWS_PER_PASS, Answers, Chooser, GuidedChooser, summed
from afaray.methods.panels.base import stops_short
from afaray.methods.panels.coding import Coding
from afaray.methods.panels.foresight import BLENDS, LearntChooser
from afaray.methods.panels.guide import fit_guide, positions
from afaray.methods.panels.learners import Sample
from afaray.methods.panels.model import DEEP, Lesson
from afaray.methods.panels.network import BATCH, fit_network, jittered
from afaray.methods.panels.pooling import finished, fit_finish, pool_weights
from afaray.methods.panels.rehearsal import Rehearsal
from afaray.methods.panels.scouting import Scout
from afaray.methods.panels.search import Order
from afaray.methods.state import State
from afaray.problem import Budget, Episodes, Observation, Prices, Rows
from afaray.problem.episode import chunks, rows_in_bulk

MOST_STEPS = 32
MOST_COLUMNS = 96
_STRAYING = 0.1
_OWN_MASKS = 0.6
_WIDTH, _JITTER, _DECAY = 96, 0.15, 0.3
_MOST_CLASSES_FOR_TREES = 4
_MASKED_TREES = DEEP | {"min_data_in_leaf": 40, "learning_rate": 0.15, "max_bin": 63}


class Explorer:
    """A subclass fits the chooser, and says how much data it can afford."""

    most_rows: int
    most_validation_rows: int
    most_states: int
    _state: State
    _chooser: Chooser

    def __init__(self, context: TrainingContext, columns: Tensor, coding: Coding) -> None:
        self.context, self.columns, self._train = context, columns, context.train.first(self.most_rows)
        self._coding = replace(coding.take(columns), has_gaps=torch.ones(len(columns), dtype=torch.bool))

    def _training_choice(self, observation: Observation, rows: Tensor) -> Tensor:
        """For the training `rows` that `observation` is of."""
        return self._chooser.choose(observation)

    def walks(self, rows: Rows, limit: float, n_steps: int, in_training: bool = False) -> tuple[Tensor, Tensor]:
        """What is seen [rows, stages, `columns`] and spent [rows, stages], at the start and after each step."""
        problem, generator = self.context.problem, self.context.generator
        seen = torch.empty(len(rows), n_steps + 1, len(self.columns), dtype=torch.bool)
        spent = torch.empty(len(rows), n_steps + 1, dtype=torch.float64)
        for index in chunks(len(rows), rows_in_bulk(rows) if self._chooser.is_quick else ROWS_PER_PASS):
            episodes = Episodes(problem, rows.take(index), Budget(limit), generator, thrifty=True)
            for step in range(n_steps + 1):
                seen[index, step:] = problem.unmasker.columns(episodes.bought)[:, None, self.columns]
                spent[index, step:] = episodes.spent[:, None]
                if step == n_steps or (observation := episodes.observe()) is None:
                    break
                if in_training:
                    episodes.step(self._training_choice(observation, index[episodes.active]))
                else:
                    episodes.step(self._chooser.choose(observation))
        n_stages = 1 + int((spent.diff() > 0).any(0).sum())
        return seen[:, :n_stages], spent[:, :n_stages]

    def _validation(self, n_steps: int) -> Rows:
        problem = self.context.problem
        n_likely = min(n_steps, 1 + round(problem.limit(self.context.budget) / problem.prices.mean))
        return self.context.validation.first(min(self.most_validation_rows, self.most_states // n_likely))

    def route(self, n_steps: int, network_steps: int) -> State:
        """With what validation rows doubt, lose and spend at each stage."""
        problem, generator, task = self.context.problem, self.context.generator, self.context.problem.task
        limit, stops = problem.limit(self.context.budget), stops_short(self.context.budget)
        validation = self._validation(n_steps)
        seen, spent = self.walks(validation, limit, n_steps)
        n_rows, n_stages, _ = seen.shape
        values = validation.values[:, None, self.columns].where(seen, torch.nan)
        stages = torch.randint(n_stages, (n_rows,), generator=generator) if stops else n_stages - 1
        checks = values[torch.arange(n_rows), stages]
        walked = self.walks(self._train.first(self.most_states // n_stages), limit, n_steps, in_training=True)[0]
        members = self._learn(
            walked, Sample(checks, self._coding.inputs(checks), validation.labels), stops, network_steps
        )
        values, labels = values.flatten(0, 1), validation.labels.repeat_interleave(n_stages)
        answers, counts = Answers(self._chooser, members).of(values), (~values.isnan()).sum(1)
        weights = [pool_weights(task, answers[:, counts == each], labels[counts == each]) for each in counts.unique()]
        route = self._state | {"members": members, "counts": counts.unique(), "weights": torch.stack(weights)}
        logits, cues = summed(route, answers, counts)
        route |= fit_finish(problem, self._train.labels, logits, cues, labels)
        chances = finished(problem, route, logits, cues).unflatten(0, (n_rows, n_stages))
        losses = task.loss(task.logits(chances), validation.labels[:, None])
        return route | {"doubts": task.uncertainty(chances), "losses": losses, "costs": problem.prices.in_means(spent)}

    def _learn(self, walked: Tensor, validation: Sample, stops: bool, network_steps: int) -> list[State]:
        """On the rows' own states, mixed with other rows' masks, which make more of few rows.

        Without `stops`, the last stage matters most.
        """
        problem, coding, generator = self.context.problem, self._coding, self.context.generator
        values, labels = self._train.values[:, self.columns], self._train.labels
        inputs, (n_walks, n_stages, _) = coding.inputs(values), walked.shape

        def draw(count: int) -> tuple[Tensor, Tensor]:
            walks, others = (torch.randint(n, (count,), generator=generator) for n in (n_walks, len(labels)))
            own, progress = torch.rand(2, count, generator=generator)
            stages = (progress * n_stages * (1 if stops else 4)).long().clamp(max=n_stages - 1)
            return walks.where(own < _OWN_MASKS, others), walked[walks, stages]

        def batch() -> tuple[Tensor, Tensor]:
            rows, seen = draw(BATCH)
            return jittered(inputs[rows], _JITTER) * seen[:, coding.column_of_input], labels[rows]

        task = problem.task
        members = [fit_network(task, batch, validation, task.prior(labels), _WIDTH, network_steps, _DECAY)[0]]
        if task.n_outputs <= _MOST_CLASSES_FOR_TREES:
            rows, seen = draw(min(3 * len(labels), self.most_states))
            shown = values[rows].where(seen, torch.nan)
            lesson = Lesson(coding, Sample(shown, shown, labels[rows]), validation, problem, 0)
            members.append(lesson.trees(**_MASKED_TREES)[0])
        return members


class GuidedExplorer(Explorer):
    most_rows, most_validation_rows, most_states = 8000, 1500, 20_000
    _chooser: GuidedChooser

    def __init__(self, context: TrainingContext, scout: Scout, panel: Order) -> None:
        super().__init__(context, columns_to_read(scout, panel), scout.coding)
        problem, values, self.scout = context.problem, self._train.values[:, self.columns], scout
        guide, self._members = fit_guide(
            problem, positions(self._coding, values), self._train.labels, context.generator
        )
        can_be_seen = problem.unmasker.columns(self._train.available)[:, self.columns].sum(0)
        filled = (~values.isnan()).sum(0) / can_be_seen.clamp(min=1)
        self._state = {"columns": self.columns, "coding": self._coding.state(), "guide": guide, "filled": filled}
        self._chooser = GuidedChooser(problem, self._state)

    def rough_losses(self, rows: Rows, seen: Tensor) -> Tensor:
        """[rows]: by the guide alone, of `rows` that show `seen` [rows, the guide's columns]."""
        answers = Answers(self._chooser, []).of(rows.values[:, self.columns].where(seen, torch.nan))
        task = self.context.problem.task
        return task.loss(torch.tensordot(pool_weights(task, answers, rows.labels), answers, 1), rows.labels)

    def _training_choice(self, observation: Observation, rows: Tensor) -> Tensor:
        """A training row discounts the neighbourhoods that hold it, to walk like a new row, and strays a little."""
        log_weights = (-self._members[:, :, rows].permute(2, 0, 1)).log_softmax(2)
        noise = (_STRAYING * torch.randn(observation.legal.shape, generator=self.context.generator)).exp()
        return self._chooser.choose(observation, log_weights, noise)


class LearntExplorer(Explorer):
    most_rows, most_validation_rows, most_states = 100_000, 5000, 80_000

    def __init__(self, context: TrainingContext, columns: Tensor, coding: Coding, steps: int | None = None) -> None:
        super().__init__(context, columns, coding)
        self._state = Rehearsal(replace(context, train=self._train), columns, self._coding, steps).state()

    @torch.no_grad()
    def _loss_of(self, blend: tuple[float, ...], n_steps: int) -> float:
        """Of validation rows that choose by `blend`: at the end, or where they may stop short all along the way."""
        problem, budget, rows = self.context.problem, self.context.budget, self._validation(n_steps)
        self._choose_by(blend)
        seen, spent = self.walks(rows, problem.limit(budget), n_steps)
        spans = spans_of(problem.prices, spent, float(spent.max()))
        if not stops_short(budget):
            seen, spans = seen[:, -1:], torch.ones(len(rows), 1)
        values = rows.values[:, None, self.columns].where(seen, torch.nan)
        logits = Answers(self._chooser, []).of(values.flatten(0, 1))[0].unflatten(0, spans.shape)
        return float((problem.task.loss(logits, rows.labels[:, None]) * spans).sum() / spans.sum())

    def _choose_by(self, blend: tuple[float, ...]) -> None:
        self._state["blend"] = torch.tensor(blend)
        self._chooser = LearntChooser(self.context.problem, self._state)

    def route(self, n_steps: int, network_steps: int) -> State:
        self._choose_by(min(BLENDS, key=lambda blend: self._loss_of(blend, min(n_steps, MOST_STEPS))))
        return super().route(n_steps, network_steps)


def spans_of(prices: Prices, spent: Tensor, limit: float) -> Tensor:
    """[rows, stages]: for how many budgets up to `limit` each state is the last, from what is `spent` to reach it.

    The budgets are those that buy the cheapest action, the two cheapest, and so on. If they were evenly spaced, one
    very dear action would make the order of all the others count for nothing.
    """
    budgets = np.append(0.0, prices.full.sort().values.cumsum(0).numpy())
    counts = np.arange(len(budgets))
    places = torch.from_numpy(np.interp(spent.numpy(), budgets, counts))
    return places.diff(append=torch.full_like(places[:, :1], float(np.interp(limit, budgets, counts)) + 1))


def columns_to_read(scout: Scout, panel: Order) -> Tensor:
    """The panel's, the known ones, and those of other promising actions."""
    problem, owners = scout.problem, scout.problem.unmasker.action_of_column
    measures = scout.promise((), scout.trial(()))[0].clamp(min=0), scout.importance
    merits = torch.stack([measure / measure.sum().clamp(min=1e-9) for measure in measures]).sum(0)
    others = scout.unlike(merits / problem.prices.in_means(problem.prices.full), scout.usable, MOST_COLUMNS)
    actions = dict.fromkeys([*panel[:MOST_STEPS], problem.n_actions, *others])
    return torch.cat([(owners == action).nonzero()[:, 0] for action in actions])[:MOST_COLUMNS]
