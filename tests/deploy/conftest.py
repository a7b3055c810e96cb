import pytest

from afaray.results import new_cases
from tests.quick import short_training


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(new_cases, "RESAMPLES", 200)
    with short_training():
        yield
