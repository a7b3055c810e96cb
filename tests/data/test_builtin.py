import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from afaray.data.splits import stratified_split
from afaray.errors import InputError
from afaray.methods.stages import View
from afaray.sweep.stages.views import masked_split
from tests.problems import built_in


def sizes(split):
    return [len(split.train), len(split.validation), len(split.test)]


@pytest.mark.parametrize(
    ("name", "shape", "rows"),
    [
        ("cube", (20, 20, 8), [600, 200, 200]),
        ("cube_nuc", (20, 20, 8), [600, 200, 200]),
        ("cube_nm", (55, 51, 8), [600, 200, 200]),
        ("cube_nm_noiseless", (55, 51, 8), [600, 200, 200]),
        ("noisy_xor", (3, 3, 2), [600, 200, 200]),
        ("breast_cancer", (30, 30, 2), [341, 114, 114]),
        ("digits", (64, 64, 10), [1079, 359, 359]),
    ],
)
def test_shapes(name, shape, rows):
    dataset = built_in(name)
    problem = dataset.problem
    assert (len(problem.columns), problem.n_actions, problem.n_classes) == shape
    assert sizes(dataset.split(0)) == rows


def test_physionet_has_the_thesis_sizes_and_its_empty_cells_can_be_bought(real_data):
    dataset = built_in("physionet", leak_free=False)
    split = dataset.split(0)
    assert sizes(split) == [7200, 2400, 2400] and dataset.problem.n_actions == 41
    assert sum(int(rows.labels.sum()) for rows in (split.train, split.validation, split.test)) == 1707
    assert split.train.available.all() and float(split.train.values.isnan().float().mean()) == pytest.approx(
        0.26, abs=0.01
    )


def test_absent_physionet_says_where_to_put_it(tmp_path, monkeypatch):
    monkeypatch.setenv("AFARAY_DATA", str(tmp_path))
    with pytest.raises(InputError, match=f"{tmp_path}/physionet/physionet.csv.gz.*afaray data physionet.*AFARAY_DATA"):
        built_in("physionet")


def test_cube_gives_class_six_the_means_0_1_1_in_columns_6_7_8():
    rows = built_in("cube", train_rows=40_000).split(0).train
    of_class = rows.values[rows.labels == 6]
    assert of_class.mean(0).tolist() == pytest.approx([0.5] * 6 + [0, 1, 1] + [0.5] * 11, abs=0.02)
    assert of_class.std(0).tolist() == pytest.approx([0.3] * 20, abs=0.015)


def test_cube_nuc_has_each_column_twice_with_its_own_noise_and_price():
    dataset = built_in("cube_nuc", train_rows=40_000)
    rows = dataset.split(0).train
    difference = rows.values[:, :10] - rows.values[:, 10:]
    assert difference.std(0).tolist() == pytest.approx([0.3 * 2**0.5] * 10, abs=0.01)
    assert dataset.problem.prices.full.tolist() == [2 / 3] * 10 + [4 / 3] * 10


def test_cube_nm_context_costs_one_and_selects_the_informative_block():
    dataset = built_in("cube_nm_noiseless", contexts=3)
    rows = dataset.split(0).train
    assert dataset.problem.actions[0] == "context" and dataset.problem.prices.full.tolist() == [1] * 31
    informative = (rows.values[:, 3:].view(-1, 3, 10) != 0.5).any(2)
    assert torch.equal(informative, rows.values[:, :3] == 1) and (informative.sum(1) == 1).all()


def test_groups_and_costs_add_to_a_built_in_sets_own_and_a_group_may_be_known():
    problem = built_in("cube_nm", {"groups": {"g": ["b0_x0", "b0_x1"]}, "costs": {"b0_x2": 3}}).problem
    assert (problem.actions[:3], problem.prices.full[:3].tolist()) == (("context", "g", "b0_x2"), [1, 2, 3])
    problem = built_in("cube_nm", {"known": ["context"]}).problem
    assert (problem.n_actions, len(problem.columns)) == (50, 55)


def test_more_training_rows_leave_the_test_rows_as_they_were():
    few, many = (built_in("cube", train_rows=n_rows).split(3).test for n_rows in (100, 900))
    assert torch.equal(few.values, many.values)
    assert not torch.equal(few.values, built_in("cube").split(4).test.values)


@pytest.mark.parametrize(
    ("rule", "by_x1", "by_x2"),
    [("mcar", [0.5, 0.5], [0.5, 0.5]), ("mar", [0.75, 0.25], [0.5, 0.5]), ("mnar", [0.5, 0.5], [0.75, 0.25])],
)
def test_noisy_xor_blocks_x2_in_training_by_its_rule(rule, by_x1, by_x2):
    dataset = built_in("noisy_xor", train_rows=100_000, rule=rule)
    complete, masked = dataset.split(0).train, masked_split(dataset, View("", 0, own_rule=True)).split
    x1, x2, x3 = complete.values.long().T
    assert torch.equal(x1 ^ x2, complete.labels)
    assert float((x3 == complete.labels).float().mean()) == pytest.approx(0.51, abs=0.004)
    assert dataset.problem.prices.full.tolist() == [1, 1, 2] and dataset.recipe.budgets == (2,)
    blocked = (~masked.train.available[:, 1]).float()
    for column, expected in ((x1, by_x1), (x2, by_x2)):
        assert [float(blocked[column == value].mean()) for value in (0, 1)] == pytest.approx(expected, abs=0.01)
    assert masked.train.available[:, [0, 2]].all() and masked.test.available.all()


@given(st.lists(st.integers(3, 200), min_size=2, max_size=12), st.integers(0, 99))
def test_the_split_is_a_stratified_partition(class_sizes, seed):
    labels = np.repeat(np.arange(len(class_sizes)), class_sizes)
    parts = stratified_split(labels, seed)
    assert sorted(np.concatenate(parts)) == list(range(len(labels)))
    for part, share in zip(parts, (0.6, 0.2, 0.2), strict=True):
        counts = np.bincount(labels[part], minlength=len(class_sizes))
        assert counts.min() >= 1
        assert np.abs(counts - share * np.array(class_sizes)).max() <= 2 + 0.8 * sum(size < 5 for size in class_sizes)
