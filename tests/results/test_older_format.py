"""A run that goes on in a folder of format 1."""

import shutil

import pandas as pd
import pytest

import afaray
from afaray.results.inventory import take_inventory
from afaray.results.schema import FORMAT_VERSION, SCHEMAS
from afaray.results.store import Store
from afaray.sweep.folder import assess, prepare
from afaray.sweep.planning import make_plan
from tests.sweeps import ROOT

SAMPLE = ROOT / "tests" / "samples" / "results-format-1"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SAMPLE, tmp_path / "results")


def test_its_files_get_todays_columns_and_keep_their_rows(folder):
    assert take_inventory(folder).of_older_format
    Store(folder)
    inventory, before, after = take_inventory(folder), afaray.load(SAMPLE), afaray.load(folder)
    assert not inventory.of_older_format and not inventory.damaged
    assert all(list(pd.read_parquet(folder / table).columns) == schema.names for table, schema in SCHEMAS.items())
    pd.testing.assert_frame_equal(after.cells, before.cells)
    pd.testing.assert_frame_equal(after.steps(), before.steps())


def test_resuming_it_loses_and_doubles_no_cell(folder):
    """A cell whose method has changed since is superseded."""

    def definitions(root):
        return sorted(
            name for shelf in (root, root / "superseded") for name in pd.read_parquet(shelf / "cells").definition
        )

    plan = make_plan(folder / "resolved-spec.yaml")
    standing = assess(plan, folder)
    prepare(plan, folder, standing, standing.to_do, lambda: None)
    results = afaray.load(folder)
    assert not standing.inventory.damaged and results.manifest["format_version"] == FORMAT_VERSION
    assert set(results.cells.cell_id) == standing.moves.done and definitions(folder) == definitions(SAMPLE)
