import pytest

from tests.deploy.clinic import short_training


@pytest.fixture(autouse=True)
def quick():
    with short_training():
        yield
