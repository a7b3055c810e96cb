"""Reads PBMC from scVI's AnnData file. The paper's own sample is not published, so one of its size is drawn."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from afaray.data.source import Header, Table
from afaray.data.stored import File, Shape, Stored
from afaray.problem import stream_seed

_SAMPLE = {"naive_t": 514, "regulatory_t": 524}
_NAME = "PurifiedPBMCDataset.h5ad"
_DIGEST = "a12d04b1c36d285a9f039cefe027788bc9c9db88c7858ef49579e2bf7f04381c"


def _read(path: Path) -> Table:
    import h5py

    with h5py.File(path, "r") as file:
        types = _cell_types(file)
        random = np.random.default_rng(stream_seed(0, "pbmc sample"))
        chosen = [random.permutation(np.flatnonzero(types == name))[:count] for name, count in _SAMPLE.items()]
        if not all(map(len, chosen)):
            raise ValueError(f"it needs cells of the types {' and '.join(_SAMPLE)}")
        rows = np.sort(np.concatenate(chosen))
        header = Header.numeric(_genes(file["var"]), list(_SAMPLE))
        values = _counts(file["X"], rows, (len(types), len(header.columns)))
    return Table(header, values, np.isin(rows, chosen[1]).astype(np.int64), positions=rows)


def _texts(stored: Any) -> np.ndarray:
    return np.array([text.decode() for text in stored[:]])


def _cell_types(file: Any) -> np.ndarray:
    """Each generation of AnnData keeps the names of a category's levels in another place."""
    column = file["obs"]["cell_types"]
    if hasattr(column, "keys"):
        return _texts(column["categories"])[column["codes"][:]]
    for place in ("obs/__categories/cell_types", "uns/cell_types_categories"):
        if place in file:
            return _texts(file[place])[column[:]]
    return _texts(column)


def _genes(var: Any) -> list[str]:
    """Gene symbols repeat, and columns may not: later ones get -1, -2 and so on, as in AnnData."""
    seen, names = Counter[str](), []
    for symbol in _texts(var[var.attrs.get("_index", "index")]).tolist():
        names.append(f"{symbol}-{seen[symbol]}" if seen[symbol] else symbol)
        seen[symbol] += 1
    return names


def _counts(matrix: Any, rows: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The given rows alone: the whole matrix would take gigabytes."""
    from scipy import sparse

    if not hasattr(matrix, "keys"):
        return matrix[rows].astype(np.float32).reshape(len(rows), shape[1])
    by_column = "csc" in str(matrix.attrs.get("encoding-type") or matrix.attrs.get("h5sparse_format"))
    kind = sparse.csc_array if by_column else sparse.csr_array
    counts = kind(tuple(matrix[part][:] for part in ("data", "indices", "indptr")), shape=shape)
    counts.check_format()
    return counts[rows].astype(np.float32).toarray(order="C")


PBMC = Stored(
    "pbmc",
    (File(_NAME, f"https://exampledata.scverse.org/scvi-tools/{_NAME}", (), _DIGEST),),
    _read,
    (Shape.of(21_932, list(_SAMPLE.values())),),
    library="h5py",
)
