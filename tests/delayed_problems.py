"""Problems in which the first purchase pays only later. Each gives a data set and the budget that solves it."""

import numpy as np

from tests.problems import table

N_ROWS = 1000


def _flipped(labels, random, share):
    return labels ^ (random.random(len(labels)) < share)


def parity(bits, noise=15, numbers=False, flips=0.0, seed=0):
    """The parity of the last columns' signs, among columns of noise and one weak copy of the class."""
    random = np.random.default_rng(seed)
    values = random.normal(size=(N_ROWS, noise + bits))
    labels = _flipped((values[:, noise:] > 0).sum(1) % 2, random, flips)
    values[:, 0] += 0.5 * labels - 0.25
    return table(values if numbers else values > 0, labels), bits


def multiplexer(address_bits, noise=8, seed=0):
    """The first columns spell the place of the column that holds the class."""
    random = np.random.default_rng(seed)
    values = random.integers(2, size=(N_ROWS, address_bits + 2**address_bits + noise))
    places = address_bits + values[:, :address_bits] @ 2 ** np.arange(address_bits)
    return table(values, values[np.arange(N_ROWS), places]), address_bits + 1


def switch(positions=4, categorical=True, noise=10, seed=0, **options):
    """x0, a category or a number, says which of the next columns has the class as its sign."""
    random = np.random.default_rng(seed)
    values = random.normal(size=(N_ROWS, 1 + positions + noise))
    dial = positions * random.random(N_ROWS)
    values[:, 0] = dial.astype(int) if categorical else dial
    labels = values[np.arange(N_ROWS), 1 + dial.astype(int)] > 0
    categories = (tuple(map(str, range(positions))) if categorical else None, *[None] * (positions + noise))
    return table(values, labels, categories, **options), 2


def dear_tests(seed=0):
    """A cheap context says which one of five dear tests works; the budget pays for one."""
    costs = {"x0": 1.0} | {f"x{column}": 20.0 for column in range(1, 6)}
    return switch(5, seed=seed, costs=costs, default_cost=2.0)[0], 21


def masked_by_clusters(seed=0):
    """XOR beside ten columns that cluster strongly and say nothing about the class."""
    random = np.random.default_rng(seed)
    clusters = 3 * random.normal(size=(6, 10))[random.integers(6, size=N_ROWS)] + random.normal(size=(N_ROWS, 10))
    pair = random.normal(size=(N_ROWS, 2))
    return table(np.hstack([clusters, pair]), (pair > 0).sum(1) % 2), 2


def strong_then_pair(seed=0):
    """x0 gives one bit of the class at once; the other bit is the XOR of x1 and x2."""
    random = np.random.default_rng(seed)
    values = random.integers(2, size=(N_ROWS, 15))
    return table(values, 2 * values[:, 0] + (values[:, 1] ^ values[:, 2])), 3
