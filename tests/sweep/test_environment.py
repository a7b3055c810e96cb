import math
import warnings

import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

import afaray


@pytest.fixture(scope="module")
def soft():
    return afaray.make_env({"name": "cube_nuc", "params": {"noise": 0.05}}, budget="50%", alpha=0.03)


def test_it_passes_gymnasiums_checker_without_a_warning(soft):
    with warnings.catch_warnings(action="error"):
        check_env(soft, skip_render_check=True)
        check_env(afaray.make_env("noisy_xor", budget=2), skip_render_check=True)


def test_rewards_are_the_weighted_prices_and_at_the_end_the_loss(soft):
    view, _ = soft.reset(seed=0)
    assert not view["features"].any() and view["action_mask"].all()
    assert soft.step(20)[1:3] == (pytest.approx(-math.log(8), abs=0.15), True)
    soft.reset(seed=0)
    view, reward, ended, _, _ = soft.step(14)
    assert (reward, ended) == (pytest.approx(-0.03 * 4 / 3), False)
    assert view["features"].nonzero()[0].tolist() == [14] and not view["action_mask"][14]
    for action in range(10):
        soft.step(action)
    assert soft.action_masks().tolist() == [False] * 10 + [True] * 4 + [False] + [True] * 6
    _, reward, ended, _, info = soft.step(20)
    assert (
        ended
        and -0.1 < reward <= 0
        and info["prediction"] == info["true_class"]
        and info["total_cost"] == pytest.approx(8)
    )


def test_an_illegal_action_buys_nothing_and_ends_the_episode(soft):
    soft.reset(seed=1)
    soft.step(0)
    _, _, ended, _, info = soft.step(0)
    assert ended and info["illegal_action"] and info["total_cost"] == pytest.approx(2 / 3)
    with pytest.raises(gymnasium.error.ResetNeeded):
        soft.step(1)


def test_maskable_ppo_of_stable_baselines_learns_to_stop_where_tests_are_dear():
    env = Monitor(afaray.make_env("noisy_xor", alpha=2.0))
    agent = MaskablePPO("MultiInputPolicy", env, n_steps=64, n_epochs=4, learning_rate=0.01, seed=0, device="cpu")
    before, _ = evaluate_policy(agent, env, 30, deterministic=False)
    after, _ = evaluate_policy(agent.learn(256), env, 30, deterministic=False)
    assert before < -2 and after > -1
