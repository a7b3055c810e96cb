from fractions import Fraction

import cloudpickle
import numpy as np
import torch

from afaray.methods.state import pack, unpack


def test_arrays_and_json_come_back_as_they_were_without_pickle(monkeypatch):
    monkeypatch.delattr(cloudpickle, "loads")
    weights = torch.arange(6.0).view(2, 3)
    state = {"net": {"w": weights, "shared": weights.T}, "order": np.array([2, 1]), "facts": [1, None, ("a", np.inf)]}
    back = unpack(pack(state | {"count": np.int64(3), "nothing": torch.zeros(0)}))
    assert torch.equal(back["net"]["w"], weights) and torch.equal(back["net"]["shared"], weights.T)
    assert isinstance(back["order"], np.ndarray) and back["order"].tolist() == [2, 1]
    assert (back["facts"], back["count"], len(back["nothing"])) == (state["facts"], 3, 0)


def test_any_other_object_is_pickled():
    assert unpack(pack({"model": Fraction(1, 3), "by_number": {1: 2}})) == {
        "model": Fraction(1, 3),
        "by_number": {1: 2},
    }
