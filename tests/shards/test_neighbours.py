import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from afaray.shards import Shards, neighbours
from afaray.shards.neighbours import NeighbourSearch
from tests.local_pool import LocalPool


def plain_nearest(points, present, query, seen, k):
    def distance(row):
        shared = present[row] & seen
        return float((points[row, shared] - query[shared]).double().square().mean()) if shared.any() else float("inf")

    return sorted(range(len(points)), key=distance)[:k]


@given(st.integers(0, 999), st.integers(1, 5), st.sampled_from([1.0, 0.4]), st.sampled_from([3, 600]))
def test_any_number_of_shards_finds_what_a_plain_search_finds(seed, n_shards, share_present, n_points):
    generator = torch.Generator().manual_seed(seed)
    # Whole numbers make many ties, which must go to the lowest index.
    points, queries = (torch.randint(-3, 4, (n, 4), generator=generator).float() for n in (n_points, 2))
    present = torch.rand(points.shape, generator=generator) < share_present
    seen = torch.rand(queries.shape, generator=generator) < 0.6
    search = NeighbourSearch(points, None if present.all() else present, Shards(n_shards, LocalPool()))
    expected = [plain_nearest(points, present, *query, 7) for query in zip(queries, seen, strict=True)]
    assert search.nearest(queries, seen, 7).tolist() == expected


def test_the_mask_aware_distance_by_hand():
    points = torch.tensor([[9.0, 9.0, 0.0], [2.0, 9.0, 0.0], [2.0, 1.0, 0.0], [0.0, 3.0, 0.0]])
    present = torch.tensor([[0, 0, 1], [1, 0, 1], [1, 1, 1], [1, 1, 0]]).bool()
    # From (0, 0): nothing shared, 4 / 1, (4 + 1) / 2 and (0 + 9) / 2.
    found = NeighbourSearch(points, present, Shards()).nearest(torch.zeros(1, 3), torch.tensor([[1, 1, 0]]).bool(), 4)
    assert found.tolist() == [[2, 1, 3, 0]]


@pytest.mark.parametrize("kind", ["ties", "continuous", "far from 0"])
def test_screening_a_long_table_skips_work_and_changes_no_answer(monkeypatch, kind):
    generator = torch.Generator().manual_seed(0)
    both = torch.randn(21_040, 12, generator=generator)
    both = {"ties": both.round(), "continuous": both, "far from 0": both + 300}[kind]
    points, queries, seen = both[40:], both[:40], torch.rand(40, 12, generator=generator) < 0.3
    weighed, exact = [], neighbours._nearer_keys
    monkeypatch.setattr(neighbours, "_nearer_keys", lambda *given: weighed.append(len(given[0])) or exact(*given))
    screened = NeighbourSearch(points, None, Shards()).nearest(queries, seen, 3)
    assert kind != "continuous" or sum(weighed) < 40 * 20 / 2
    distances = ((points.double() - queries.double()[:, None]).square() * seen[:, None]).sum(2)
    units = (distances / seen.sum(1, keepdim=True).clamp(min=1) * 2**20).round()
    assert torch.equal(screened, units.argsort(dim=1, stable=True)[:, :3])
