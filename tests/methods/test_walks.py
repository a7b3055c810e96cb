import torch

from afaray.methods.contexts import TrainingContext
from afaray.methods.shared.myopic import Walks
from afaray.problem import Budget
from afaray.shards import Shards
from tests.problems import built_in, training_data


def test_every_state_is_one_that_an_episode_could_be_in():
    rows, generator = training_data(built_in("cube_nuc")), torch.Generator().manual_seed(0)
    problem = rows.problem
    train = rows.train.block(torch.rand(rows.train.available.shape, generator=generator) < 0.3, problem.unmasker)
    walks = Walks(TrainingContext(problem, Budget(9), 0, {}, Shards(), train, train, generator), 32, 0.2)
    spends = []
    for _ in range(150):
        states = walks.draw()
        spends.append(states.bought.double() @ problem.prices.full)
        affordable = spends[-1][:, None] + problem.prices.full <= 9 + 1e-9
        assert not (states.bought & ~train.available[states.rows]).any() and states.legal.any(1).all()
        assert torch.equal(states.legal, train.available[states.rows] & ~states.bought & affordable)
        walks.stride(torch.randn(32, 20, generator=generator).where(states.legal, -torch.inf), torch.ones(32))
    assert torch.cat(spends).max() > 7.9 and (torch.cat(spends[100:]) == 0).any()


def depths_in_batches(budget, n_batches):
    rows = training_data(built_in("cube"))
    generator = torch.Generator().manual_seed(0)
    context = TrainingContext(rows.problem, Budget(budget), 0, {}, Shards(), rows.train, rows.train, generator)
    walks, counts = Walks(context, 256, 0.2), []
    for _ in range(n_batches):
        states = walks.draw()
        counts.append(states.bought.sum(1).bincount(minlength=budget))
        walks.step(states.legal.byte().argmax(1))
    return torch.stack(counts).float()


def test_late_steps_are_thinned_out():
    counts = depths_in_batches(12, 800)[400:].mean(0)
    assert torch.allclose(counts / counts[0], (4 / torch.arange(1, 13)).clamp(max=1), atol=0.06)


def test_short_episodes_do_not_keep_in_lockstep():
    assert depths_in_batches(3, 200)[50:].min() > 256 / 3 - 40
