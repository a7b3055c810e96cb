"""What must hold for every built-in method, and what `check_method` must catch."""

import gc
import itertools
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch

import afaray
from afaray.methods.fitting import Material, fit_method
from afaray.methods.registry import built_in_methods
from afaray.models import classifier
from afaray.problem import Budget, Episodes, stream
from afaray.problem.missingness import Missingness, draw_blocks
from afaray.problem.predictions import probabilities_at, step_grid
from afaray.sweep.staging import default_alphas
from tests.problems import final_accuracy, material, table

METHODS = built_in_methods()
every_method = pytest.mark.parametrize("name", METHODS)
PRICES = {"x0": 3.0, "x1": 1.0, "x2": 0.7, "x3": 2.0, "x4": 1.1}


@pytest.fixture(autouse=True)
def short_classifier_training(monkeypatch):
    monkeypatch.setattr(classifier, "_RECIPES", [replace(classifier._RECIPES[1], base_steps=40)])


def quick(name):
    return {"steps": 12} if "steps" in METHODS[name].Settings.model_fields else {}


@cache
def small(currency=1.0):
    labels = np.arange(200) % 2
    values = np.random.default_rng(0).normal(labels[:, None] * [2, 1, 0.5, 1.5, 0], 1)
    return table(values, labels, costs={name: currency * price for name, price in PRICES.items()})


def behaviour(fitted, rows, budget):
    played, own = fitted.play(rows, budget), fitted.classifier(budget)
    steps = step_grid(played.actions.shape[1])
    chances = None if own is None else probabilities_at(own, fitted.problem, rows, played, steps).tolist()
    return played.actions.tolist(), chances


def test_the_designs_methods_are_all_there():
    thesis = "eddi gdfs dime jafa ol ol_mask odin_mf odin_mb aaco dime_ipw aaco_zero_fill aaco_mask_aware aaco_dr"
    assert set(METHODS) == {*thesis.split(), "random", "permutation", "aaco_nn", "supervised_cae"}


@every_method
def test_it_passes_check_method(name):
    afaray.check_method(METHODS[name], **quick(name))


@every_method
def test_blocked_values_reach_no_method(name):
    problem, split = small().problem, small().split(0)
    blocks = draw_blocks(Missingness("mnar_self_masking", 0.4), problem, split, 0)
    outcomes = []
    for garbage in (False, True):
        parts = []
        for rows, blocked in zip((split.train, split.validation), blocks, strict=False):
            noise = 1e6 * torch.randn(rows.values.shape, generator=stream(1, "garbage"))
            values = noise.where(blocked, rows.values) if garbage else rows.values
            parts.append(replace(rows, values=values).block(blocked, problem.unmasker))
        fitted = fit_method(METHODS[name](**quick(name)), Material(problem, *parts, 0), Budget(4))
        outcomes.append(behaviour(fitted, split.test, Budget(4)))
    assert outcomes[0] == outcomes[1]


@every_method
def test_it_runs_when_training_rows_have_nothing_at_all(name):
    problem, split = small().problem, small().split(0)
    empty = [rows.block(rows.available, problem.unmasker) for rows in (split.train, split.validation)]
    fitted = fit_method(METHODS[name](**quick(name)), Material(problem, *empty, 0), Budget(4))
    actions, _ = behaviour(fitted, split.test, Budget(4))
    assert all(row[0] != afaray.STOP for row in actions)


@every_method
def test_a_change_of_currency_changes_no_action(name):
    actions = []
    for currency in (1.0, 137.0):
        dataset, method = small(currency), METHODS[name](**quick(name))
        budget = Budget(5 * currency, default_alphas(method, dataset.problem)[1])
        actions.append(fit_method(method, material(dataset), budget).play(dataset.split(0).test, budget).actions)
    assert torch.equal(*actions)


@every_method
def test_training_and_evaluation_take_any_two_budgets(name):
    method, fitted, rows = METHODS[name](**quick(name)), None, small().split(0).test
    for train_budget, budget in itertools.permutations([Budget(7), Budget(3), Budget(None, 0.02)], 2):
        fitted = fit_method(method, material(small()), budget, train_budget, known=fitted)
        spent = fitted.play(rows, budget).total_costs[:, -1]
        assert spent.max() <= fitted.problem.limit(budget) * (1 + 1e-9)
        assert budget.soft or spent.min() > budget.limit - 3


@pytest.mark.parametrize("name", ["permutation", "dime", "aaco"])
def test_shuffled_labels_give_chance_accuracy(name):
    random = np.random.default_rng(0)
    labels = np.arange(3000) % 2
    values = random.normal(labels[:, None] * [3, 1, 0], 1)
    accuracies = []
    for targets in (labels, random.permutation(labels)):
        dataset = table(values, targets)
        fitted, rows = fit_method(METHODS[name](**quick(name)), material(dataset), Budget(2)), dataset.split(0).test
        judge = fitted.context(Budget()).classifier
        accuracies.append(final_accuracy(judge, dataset.problem, rows, fitted.play(rows, Budget(2))))
    assert accuracies[0] > 0.7 and accuracies[1] == pytest.approx(0.5, abs=0.06)


def method_that(act):
    class Suspect(afaray.Method):
        def needs(self):
            return ()

        def policy(self, context):
            return type("Policy", (), {"act": act, "calls": 0})()

    return Suspect


def peek(observation):
    """Reaches behind the observation, to the episode that made it."""
    episodes = next(
        item for item in gc.get_objects() if type(item) is Episodes and item._generator is observation.generator
    )
    return episodes.rows.take(episodes.active)


def first_legal(self, observation):
    return observation.best(torch.zeros(observation.legal.shape))


def overspend(self, observation):
    affordable = observation.prices <= observation.money_left[:, None]
    wanted = observation.legal | (~affordable & ~observation.bought & peek(observation).available)
    return (wanted * observation.prices).argmax(1)


def read_unbought_values(self, observation):
    return observation.best(peek(observation).values[:, :6].nan_to_num().sin())


def read_the_class(self, observation):
    return observation.best((torch.arange(6) == peek(observation).labels[:, None]).float())


def roll_own_dice(self, observation):
    return observation.best(torch.from_numpy(np.random.default_rng().random(observation.legal.shape)))


def remember(self, observation):
    self.calls += 1
    return observation.best(torch.arange(6.0).expand(observation.legal.shape) * (1 if self.calls == 1 else -1))


def grant_itself_money(self, observation):
    observation.money_left.add_(10)
    return first_legal(self, observation)


def test_an_honest_plug_in_passes():
    assert afaray.check_method(method_that(first_legal)) is None


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (overspend, "stays in the budget"),
        (read_unbought_values, "ignores unbought values"),
        (read_the_class, "ignores the true class"),
        (roll_own_dice, "repeats under one seed"),
        (remember, "keeps nothing between calls"),
        (grant_itself_money, "wrote into observation.money_left"),
        (lambda self, observation: torch.full((len(observation),), 1), "only for legal actions"),
        (lambda self, observation: torch.full((len(observation),), afaray.STOP), "STOP under a hard budget"),
    ],
)
def test_a_method_that_cheats_or_overspends_fails(act, message):
    with pytest.raises(afaray.ProtocolError, match=f"Suspect fails.*{message}"):
        afaray.check_method(method_that(act))
