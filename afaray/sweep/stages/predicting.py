"""The predictions that are scored, in batches that other cells are likely to ask about too."""

from collections.abc import Hashable
from dataclasses import dataclass

import torch
from torch import Tensor

from afaray.methods.memo import Memo, fingerprint, rows_key
from afaray.problem import STOP, Classifier, Evidence, Problem, Rows, Trajectories
from afaray.problem.decisions import Decision, decision_of
from afaray.problem.episode import rows_in_bulk
from afaray.problem.predictions import probabilities_at
from afaray.problem.streams import generator_states

# Few rows are asked about several steps at once, or the calls would cost more than the answers.
_STATES_WORTH_A_CALL = 2048
_LEAST_SHARE_GOING = 0.2


@dataclass(frozen=True, eq=False)
class Remembered:
    """A classifier that keeps nothing between calls, with the memo of its predictions."""

    classifier: Classifier
    memo: Memo
    name: Hashable

    @property
    def final_only(self) -> bool:
        return getattr(self.classifier, "final_only", False)

    @property
    def decision(self) -> Decision | None:
        return decision_of(self.classifier)

    def probabilities(self, evidence: Evidence) -> Tensor:
        return self.classifier.probabilities(evidence)


def remembered(classifier: Classifier, memo: Memo | None, name: Hashable) -> Classifier:
    return classifier if memo is None else Remembered(classifier, memo, name)


def predictions(classifier: Classifier, problem: Problem, rows: Rows, played: Trajectories, steps: Tensor) -> Tensor:
    """[rows, len(steps), outputs], as `probabilities_at` gives them but for the last digits."""
    result, per_block = (
        torch.empty(len(rows), len(steps), problem.task.n_outputs),
        max(1, _STATES_WORTH_A_CALL // len(rows)),
    )
    everyone, lengths = torch.arange(len(rows)), played.lengths
    of_rows, of_script = _History(rows, played), _History(rows, script := _as_the_longest(played))
    # No classifier is asked about a state that cannot occur, in which a row holds an action that is blocked for it.
    possible = rows.available[:, script.actions[0][script.actions[0] != STOP]].all()
    on_script = bool(possible and ((played.actions == script.actions) | (played.actions == STOP)).all())
    for start in range(0, len(steps), per_block):
        places = slice(start, start + per_block)
        block, going = steps[places], everyone
        if start:  # a row that has ended keeps its prediction
            result[:, places], going = result[:, start - 1, None], going[lengths > steps[start - 1]]
        # Cascades of one order differ only in who is still going, so they can share what is predicted for everyone.
        if on_script and len(going) >= _LEAST_SHARE_GOING * len(rows) and lengths[going].min() >= block[-1]:
            result[going, places] = _asked(classifier, problem, of_script, everyone, block)[going]
        else:
            result[going, places] = _asked(classifier, problem, of_rows, going, block)
    return result


class _History:
    """Episodes, with a key for their first steps that is the same in any grid and whatever follows."""

    def __init__(self, rows: Rows, played: Trajectories) -> None:
        self.rows, self.played = rows, played
        self._keys: list[bytes] = []

    def key(self, n_steps: int) -> bytes:
        self._keys = self._keys or [rows_key(self.rows)]
        for step in range(len(self._keys) - 1, n_steps):
            self._keys.append(fingerprint(self.played.actions[:, step], after=self._keys[-1]))
        return self._keys[n_steps]


def _as_the_longest(played: Trajectories) -> Trajectories:
    """As if every row had bought what the longest episode did."""
    longest = played.take(played.lengths.argmax()[None])
    return Trajectories(longest.actions.expand_as(played.actions), longest.total_costs.expand_as(played.total_costs))


def _asked(classifier: Classifier, problem: Problem, history: _History, some: Tensor, block: Tensor) -> Tensor:
    """[some, block, outputs], from the memo if it can be."""
    rows, played, known = history.rows, history.played, classifier if isinstance(classifier, Remembered) else None
    if known:
        key = known.name, fingerprint(some, block, after=history.key(int(block[-1])))
        if key in known.memo.entries:
            return torch.tensor(known.memo.entries[key])
    states, asked = (
        generator_states(),
        (rows, played) if len(some) == len(rows) else (rows.take(some), played.take(some)),
    )
    answer = probabilities_at(classifier, problem, *asked, block, rows_in_bulk(rows))
    if known and states == generator_states():
        known.memo.keep(key, answer.numpy(), answer.nbytes)
    return answer
