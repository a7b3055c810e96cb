import pytest
import torch

from afaray.methods.contexts import TrainingContext
from afaray.methods.eddi import Eddi
from afaray.methods.odin_mb import OdinMb
from afaray.methods.state import unpack
from afaray.problem import Budget, stream
from afaray.shards import Shards
from tests.problems import training_data
from tests.rl.cases import at_random, fit_quickly, noisy_copies, optimal_share, spends


@pytest.mark.slow
def test_it_finds_the_optimal_policy_where_greed_fails():
    assert optimal_share(OdinMb(steps=200, batch_size=128, vae_steps=400)) == 1


@pytest.mark.slow
def test_spend_falls_as_alpha_rises():
    much, little = spends(OdinMb(steps=120, batch_size=128), [0.05, 0.4])
    assert much > little + 2


def test_by_default_it_shares_its_pretrainings_with_eddi():
    assert [(type(need), need.settings) for need in OdinMb().needs()] == [
        (type(need), need.settings) for need in Eddi().needs()
    ]


def test_the_set_share_of_episodes_is_played_on_generated_rows():
    method, rows, budget = OdinMb(steps=2, generated_share=0.8, noise=0.0), training_data(noisy_copies()), Budget(1.0)
    fitted = fit_quickly(method, rows, budget)
    pretrained = {name: unpack(blob) for name, blob in fitted.pretrained.items()}
    context = TrainingContext(
        rows.problem, budget, 0, pretrained, Shards(), rows.train, rows.validation, stream(0, "test")
    )
    agent = method.pretrained_agent(context)
    rollout = method.environment(context, agent).sample(3000, at_random)
    seen = rollout.states[len(rollout) :, :6].sum(1)
    real = torch.isin(seen, agent.encoder.scores(rows.train.values))
    assert 0.17 < float(real.float().mean()) < 0.23
