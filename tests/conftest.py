import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from tests.quick import short_training

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)
# No test, and no command that it starts, may reach the real hosts of the data.
os.environ["AFARAY_OFFLINE"] = "1"


def pytest_collection_modifyitems(items):
    """The files that start Ray come first, so that both of xdist's workers stay busy to the end."""
    long = ("tests/cli/", "tests/cluster/", "tests/sweep/test_running", "tests/test_docs")
    items.sort(key=lambda item: not item.nodeid.startswith(long))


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
