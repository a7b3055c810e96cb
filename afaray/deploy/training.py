"""Trains one policy on one data set, in this process."""

from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from afaray.data.dataset import Dataset
from afaray.data.source import Part, Table
from afaray.data.splits import VALIDATION, deal
from afaray.data.validation import checked_amount, resolve_amount, validated_params
from afaray.deploy.contents import Contents, Player, Reading, gather
from afaray.deploy.evaluation import scores_of
from afaray.deploy.source_mark import SourceMark
from afaray.errors import InputError, unknown
from afaray.methods.contract import Method, SharedClassifier
from afaray.methods.fitting import Fitted, Material, fit_method, train_stage
from afaray.methods.registry import built_in_methods
from afaray.methods.state import pack
from afaray.problem import Budget, Problem, stream_seed
from afaray.problem.budget import within
from afaray.results.policies import CLASSIFIERS, sign
from afaray.shards import Shards


def build_method(method: Any, params: dict[str, Any]) -> Method:
    """`method` is a built-in method's name, or a plug-in's class."""
    if isinstance(method, type) and issubclass(method, Method):
        kind = method
    elif isinstance(method, str) and method in built_in_methods():
        kind = built_in_methods()[method]
    else:
        hint = " For a method of your own, give its class."
        raise InputError(unknown("method", method, built_in_methods()) + hint)
    return kind(**dict(validated_params(kind.Settings, params)))


def resolve_budget(problem: Problem, amount: Any, alpha: Any) -> Budget:
    """With neither, half the price of everything."""
    cheapest, total = float(problem.prices.full.min()), problem.prices.total
    if alpha is not None and not (type(alpha) in (int, float) and 0 <= alpha < np.inf):
        raise InputError(f"alpha must be a number from 0 up, not {alpha!r}.")
    if amount is None:
        return Budget(max(total / 2, cheapest)) if alpha is None else Budget(None, float(alpha))
    limit = resolve_amount(checked_amount(amount), total)
    if not within(cheapest, limit):
        raise InputError(f"a budget of {limit:g} buys nothing: the lowest price is {cheapest:g}. Raise it.")
    return Budget(limit, None if alpha is None else float(alpha))


def hold_out(dataset: Dataset, share: float, seed: int) -> Material:
    """`share` of each class validates. Every class keeps a training row, so a class of one row does not."""
    table, random = dataset.recipe.source, np.random.default_rng(stream_seed(seed, "split"))
    assert isinstance(table, Table)
    order = random.permutation(len(table.labels))
    validating = deal(table.labels[order], np.arange(len(order)), {VALIDATION: share}, random) == VALIDATION
    if not validating.any():
        raise InputError("every class has one sample only, so none is left to validate on. Give more rows.")
    train, validation = (
        dataset.rows(Part(table.values[index], table.labels[index], index))
        for index in (order[~validating], order[validating])
    )
    return Material(dataset.problem, train, validation, seed)


def train_policy(
    method: Method,
    dataset: Dataset,
    material: Material,
    budget: Budget,
    classifier: str | None,
    completion: bool,
    target: str | None,
) -> Contents:
    """`classifier` is `judge` or `own`; by default the one that is better on the validation rows.

    `target` is what later tables will call the column of classes.
    """
    problem, validation = material.problem, material.validation
    if classifier is not None and classifier not in CLASSIFIERS:
        raise InputError(unknown("classifier", classifier, CLASSIFIERS))
    if refusal := method.refusal(problem):
        raise InputError(f"{method.name} cannot run on this table: {refusal}")
    with threadpool_limits(1):
        fitted = fit_method(method, material, budget, completion=completion)
        players = [] if classifier == "own" else [Player(fitted, budget, _judge(fitted, material, completion))]
    if classifier != "judge" and fitted.classifier(budget) is not None:
        players.append(Player(fitted, budget, None))
    if not players:
        raise InputError(f"{method.name} has no classifier of its own. Leave out classifier='own'.")
    played = players[0].play(validation)
    scores = {
        player: scores_of(
            problem, validation.labels, player.probabilities(player.classifier(), validation, played), played
        )
        for player in players
    }
    best = max(players, key=lambda player: sign(problem.metric) * scores[player][problem.metric])
    contents = gather(best, material.train, Reading.of(dataset, target))
    validation_scores = {f"val_{name}": value for name, value in scores[best].items()}
    return replace(contents, source=SourceMark.of(dataset), scores=validation_scores)


def _judge(fitted: Fitted, material: Material, completion: bool) -> bytes:
    if not completion and any(type(need) is SharedClassifier for need in fitted.method.needs()):
        return fitted.pretrained[SharedClassifier.name]
    return pack(train_stage(SharedClassifier(), material, Budget(), {}, Shards())[0])
