import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from tests import suites
from tests.quick import short_training

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)
# No test, and no command that it starts, may reach the real hosts of the data.
os.environ["AFARAY_OFFLINE"] = "1"


@pytest.hookimpl(tryfirst=True)  # before `-m` chooses
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: suites.turn(item.nodeid.removeprefix("tests/")))
    for item in items:
        if suites.is_long(item.nodeid.removeprefix("tests/")):
            item.add_marker("long")


@pytest.fixture(autouse=True)
def same_first_weights():
    """Torch seeds itself anew in each process."""
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("AFARAY_DATA")
    if not folder or not (Path(folder) / "physionet").is_dir():
        pytest.skip("needs the real data: set AFARAY_DATA")
    return Path(folder)


@pytest.fixture
def short_classifier_training():
    with short_training(40):
        yield
