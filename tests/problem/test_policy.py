import torch

from afaray.problem import Budget, play
from tests.problems import table


class ByWholeNumbers:
    def act(self, observation):
        return observation.best(torch.tensor([1, 3, 3]).expand(observation.legal.shape))


def test_the_best_of_whole_scores_is_the_highest_legal_one_and_of_equals_the_first():
    dataset = table(torch.zeros(10, 3), torch.arange(10) % 2)
    played = play(ByWholeNumbers(), dataset.problem, dataset.split(0).test, Budget(3.0), 0)
    assert played.actions.unique(dim=0).tolist() == [[1, 2, 0]]
