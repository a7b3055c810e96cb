import numpy as np
import pytest
import torch

from afaray.errors import InputError
from afaray.methods.stages import View
from afaray.problem.missingness import MECHANISMS, Missingness, check_supported, draw_blocks
from afaray.sweep.stages.views import masked_split
from tests.problems import built_in, table

GAUSSIAN = table(np.random.default_rng(0).normal(50, 9, (20_000, 10)), np.arange(20_000) % 2)
SPLIT = GAUSSIAN.split(0)


def blocks(mechanism, rate, seed=0):
    return draw_blocks(Missingness(mechanism, rate), GAUSSIAN.problem, SPLIT, seed)


def dependence(blocked, values):
    """[blocked action, column]: how strongly being blocked goes with a column's value."""
    return torch.corrcoef(torch.cat([blocked.float(), values], 1).T)[:10, 10:].abs().nan_to_num()


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
@pytest.mark.parametrize(
    ("mechanism", "share"),
    [("mcar", 1), ("mar", 0.7), ("mnar_logistic", 1), ("mnar_self_masking", 1), ("mnar_quantile", 0.15)],
)
def test_the_realised_rate_is_the_documented_share_of_the_nominal_one(mechanism, share, rate):
    for part in blocks(mechanism, rate):
        assert float(part.float().mean()) == pytest.approx(share * rate, abs=0.008)


def test_mcar_ignores_the_values():
    assert dependence(blocks("mcar", 0.5)[0], SPLIT.train.values).max() < 0.04


def test_mar_depends_only_on_actions_that_are_never_blocked_and_alike_in_all_parts():
    train, _, test = blocks("mar", 0.5)
    drivers, strength = ~train.any(0), dependence(train, SPLIT.train.values)
    assert drivers.sum() == 3 and torch.equal(drivers, ~test.any(0))
    assert strength[:, ~drivers].max() < 0.04 and strength[~drivers][:, drivers].amax(1).min() > 0.2
    assert (strength - dependence(test, SPLIT.test.values)).abs().max() < 0.07


def test_mnar_logistic_is_mar_with_its_drivers_blocked_too():
    mar, mnar = blocks("mar", 0.4)[0], blocks("mnar_logistic", 0.4)[0]
    drivers = ~mar.any(0)
    assert torch.equal(mar[:, ~drivers], mnar[:, ~drivers])
    assert mnar[:, drivers].float().mean(0).tolist() == pytest.approx([0.4] * 3, abs=0.02)


def test_self_masking_depends_on_the_blocked_value_alone():
    strength = dependence(blocks("mnar_self_masking", 0.5)[0], SPLIT.train.values)
    assert strength.diagonal().min() > 0.35 and strength.fill_diagonal_(0).max() < 0.04


def test_quantile_censoring_blocks_both_outer_quartiles_and_nothing_between():
    blocked, values = blocks("mnar_quantile", 0.6)[0], SPLIT.train.values
    chosen = blocked.any(0).nonzero()[:, 0]
    assert len(chosen) == 3
    for column in chosen:
        low, high = values[:, column].quantile(torch.tensor([0.25, 0.75]))
        assert not blocked[(values[:, column] > low) & (values[:, column] < high), column].any()
        for tail in (values[:, column] < low, values[:, column] > high):
            assert float(blocked[tail, column].float().mean()) == pytest.approx(0.6, abs=0.03)


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_masks_come_from_the_seed_and_grow_nested_with_the_rate(mechanism):
    light, heavy = blocks(mechanism, 0.3)[0], blocks(mechanism, 0.6)[0]
    assert torch.equal(light, blocks(mechanism, 0.3)[0]) and not torch.equal(light, blocks(mechanism, 0.3, seed=1)[0])
    assert not (light & ~heavy).any()


@pytest.mark.parametrize("rate", [0.3, 0.5, 0.7])
def test_a_group_is_blocked_at_the_rate_per_action_but_far_more_often_per_column(rate):
    dataset = built_in("cube_nm", train_rows=20_000)
    for unit, expected in (("action", rate), ("column", 1 - (1 - rate) ** 5)):
        blocked = draw_blocks(Missingness("mcar", rate, unit=unit), dataset.problem, dataset.split(0), 0)[0]
        assert float(blocked[:, 0].float().mean()) == pytest.approx(expected, abs=0.01)
        assert float(blocked[:, 1:].float().mean()) == pytest.approx(rate, abs=0.01)


@pytest.mark.parametrize(("at", "touched"), [("train", [1, 1, 0]), ("test", [0, 0, 1]), ("both", [1, 1, 1])])
def test_blocked_values_are_erased_where_missingness_applies(at, touched):
    masked = masked_split(GAUSSIAN, View("", 0, Missingness("mcar", 0.3, at)))
    parts = masked.split.train, masked.split.validation, masked.split.test
    for rows, drawn, applies in zip(parts, blocks("mcar", 0.3), touched, strict=True):
        assert torch.equal(~rows.available, drawn & bool(applies))
        assert torch.equal(rows.values.isnan(), ~rows.available)
    assert masked.realised_rate == pytest.approx(0.3, abs=0.01)


def test_the_free_actions_are_drawn_from_those_that_missingness_leaves():
    rows = masked_split(built_in("cube", {"known_at_random": 4}), View("", 0, Missingness("mcar", 0.5))).split.train
    assert (
        torch.equal(rows.given.sum(1), rows.available.sum(1).clamp(max=4)) and not (rows.given & ~rows.available).any()
    )


@pytest.mark.parametrize(
    ("mechanism", "values", "categories", "need"),
    [
        ("mar", [[0], [1]], None, "at least two actions"),
        ("mnar_self_masking", [[3, 3], [3, 3]], None, "whose values vary"),
        ("mnar_quantile", [[0, 1], [1, 0]], (("a", "b"), ("a", "b")), "a numeric action"),
    ],
)
def test_a_mechanism_that_the_data_cannot_support_is_refused(mechanism, values, categories, need):
    dataset = table(values * 20, np.arange(40) % 2, categories)
    check_supported(Missingness("mcar", 0.5), dataset.problem, dataset.split(0))
    with pytest.raises(InputError, match=need):
        check_supported(Missingness(mechanism, 0.5), dataset.problem, dataset.split(0))
