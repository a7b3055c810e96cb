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


def baseline_and_reading(noise=10, seed=0):
    """x1 is x0 plus a trace of the class, so only their difference tells much; x2 to x4 each tell a little."""
    random = np.random.default_rng(seed)
    labels, values = random.integers(2, size=N_ROWS), random.normal(size=(N_ROWS, 5 + noise))
    values[:, 1] = values[:, 0] + 0.3 * labels + 0.08 * values[:, 1]
    values[:, 2:5] += 0.6 * labels[:, None]
    return table(values, labels), 2


def two_signposts(seed=0):
    """x0 says which of x1 to x3 to read, and that one says which of two further columns shows the class."""
    random = np.random.default_rng(seed)
    labels, rows = random.integers(2, size=N_ROWS), np.arange(N_ROWS)
    first, seconds = random.integers(3, size=N_ROWS), random.integers(2, size=(N_ROWS, 3))
    leaves = random.choice([-1.0, 1.0], size=(N_ROWS, 12))
    leaves[rows, 2 * first + seconds[rows, first]] = 2 * labels - 1
    values = np.column_stack([first, seconds, leaves])
    return table(values + 0.15 * random.normal(size=values.shape), labels), 3


def regimes(seed=0):
    """x0 says which three columns have the class as the sign of their sum."""
    random = np.random.default_rng(seed)
    regime, values = random.integers(4, size=N_ROWS), random.normal(size=(N_ROWS, 4, 3))
    labels = values[np.arange(N_ROWS), regime].sum(1) > 0
    return table(np.column_stack([regime, values.reshape(N_ROWS, -1)]), labels), 4


def sum_of_categories(seed=0):
    """The class is the sum of two categories modulo 4; ten more are noise."""
    values = np.random.default_rng(seed).integers(4, size=(N_ROWS, 12))
    return table(values, values[:, -2:].sum(1) % 4, (tuple("abcd"),) * 12), 2


def chequerboard(seed=0):
    """The class is the colour of a 3 by 3 board on the last two columns."""
    values = 3 * np.random.default_rng(seed).random((N_ROWS, 12))
    return table(values, values[:, -2:].astype(int).sum(1) % 2), 2


def discounted_panel(seed=0):
    """x0 tells nothing, but once it is bought the three dear columns that do tell are cheap."""
    random = np.random.default_rng(seed)
    labels = random.integers(2, size=N_ROWS)
    values = random.normal(labels[:, None] * [0, 1.5, 1.5, 1.5, 0.7, 0.7, 0, 0], 1)
    costs, discounted = dict.fromkeys(["x1", "x2", "x3"], 10.0), dict.fromkeys(["x0", "x1", "x2", "x3"], 1.0)
    return table(values, labels, costs=costs, default_cost=1.0, discounts={"panel": discounted}), 4


def switch_then_xor(noise=9, seed=0):
    """x0 says which pair of columns has the class as the XOR of its signs."""
    random = np.random.default_rng(seed)
    values, rows = random.normal(size=(N_ROWS, 7 + noise)), np.arange(N_ROWS)
    values[:, 0] = pair = random.integers(3, size=N_ROWS)
    return table(values, values[rows, 1 + 2 * pair] * values[rows, 2 + 2 * pair] < 0), 3
