"""The acquisition problem as a Gymnasium environment, one row to an episode."""

from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium import spaces

from afaray.errors import InputError
from afaray.metrics import SMALLEST_PROBABILITY
from afaray.models.encoding import Encoder
from afaray.models.warp import LARGEST_SCORE
from afaray.problem import STOP, Budget, Classifier, Episodes, Problem, Rows
from afaray.problem.decisions import Decision
from afaray.problem.episode import playable_rows
from afaray.problem.predictions import evidence

View = dict[str, np.ndarray]


class AcquisitionEnv(gymnasium.Env[View, np.int64]):
    """The rewards of thesis Def. 3.37: minus alpha times each price, and at the end minus the classifier's loss.

    The last action is STOP. Generic agents ignore masks, so an illegal action is no error here: it buys nothing, ends
    the episode and sets `info["illegal_action"]`.
    """

    def __init__(self, problem: Problem, rows: Rows, budget: Budget, encoder: Encoder, classifier: Classifier) -> None:
        self.problem = problem
        self._rows, self._budget, self._encoder, self._classifier = rows, budget, encoder, classifier
        self._playable = playable_rows(problem, rows, budget, classifier)
        if not len(self._playable):
            raise InputError("No row can buy anything under this budget. Raise it.")
        self._legal = np.zeros(problem.n_actions + 1, np.int8)
        self.action_space = spaces.Discrete(problem.n_actions + 1)
        self.observation_space = spaces.Dict(
            # Agents use these keys in a torch ModuleDict, which refuses the names of its methods, such as `values`.
            features=spaces.Box(-LARGEST_SCORE, LARGEST_SCORE, (encoder.n_scores,)),
            bought=spaces.MultiBinary(problem.n_actions),
            money_left=spaces.Box(0.0, 1.0, (1,)),
            action_mask=spaces.MultiBinary(problem.n_actions + 1),
        )

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[View, dict[str, Any]]:
        super().reset(seed=seed)
        row = self._playable[int(self.np_random.integers(len(self._playable)))]
        self._episode = Episodes(
            self.problem, self._rows.take(row[None]), self._budget, torch.Generator(), classifier=self._classifier
        )
        self._find_legal()
        return self._view(), self._info()

    def step(self, action: np.int64) -> tuple[View, float, bool, bool, dict[str, Any]]:
        if not self._legal.any():
            raise gymnasium.error.ResetNeeded("The episode is over, or has not begun. Call reset().")
        legal, spent = self.action_space.contains(action) and bool(self._legal[action]), float(self._episode.spent)
        if legal and action < self.problem.n_actions:
            self._episode.step(torch.tensor([int(action)]))
            self._find_legal()
        else:
            self._legal[:] = 0
        reward = -(self._budget.alpha or 0.0) * (float(self._episode.spent) - spent)
        ended, info = not self._legal.any(), self._info() | {"illegal_action": not legal}
        if ended:
            rows = self._episode.rows
            probabilities = self._classifier.probabilities(evidence(self.problem, rows.values, self._episode.bought))
            reward += float(probabilities[0, rows.labels[0]].clamp(min=SMALLEST_PROBABILITY).log())
            info |= {"true_class": int(rows.labels), "prediction": int(Decision().of(self.problem, probabilities))}
        return self._view(), reward, ended, False, info

    def action_masks(self) -> np.ndarray:
        """The legal actions, under the name that maskable agents look for."""
        return self._legal.astype(bool)

    def _find_legal(self) -> None:
        observation = self._episode.observe()
        self._legal[:] = 0
        if observation is not None:
            self._legal[:] = [*observation.legal[0].tolist(), observation.can_stop and int(self._episode.owed) == STOP]

    def _view(self) -> View:
        episode = self._episode
        seen = evidence(self.problem, episode.rows.values, episode.bought)
        share_left = 1 - episode.spent / self.problem.limit(self._budget)
        return {
            "features": self._encoder.scores(seen.values)[0].numpy(),
            "bought": episode.bought[0].numpy().astype(np.int8),
            "money_left": share_left.clamp(0, 1).float().numpy(),
            "action_mask": self._legal.copy(),
        }

    def _info(self) -> dict[str, Any]:
        return {"action_mask": self._legal.copy(), "total_cost": float(self._episode.spent)}
