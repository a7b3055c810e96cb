import pytest

import afaray
from tests.cluster.sandbox import sandboxed
from tests.cluster.steering import Control, write_sweep


@pytest.fixture(scope="session")
def unbroken(tmp_path_factory):
    """The results of a local run that nothing disturbed."""
    folder = tmp_path_factory.mktemp("unbroken")
    return afaray.run(write_sweep(folder), out=folder / "out", cpus=1, quiet=True).folder


@pytest.fixture
def spec(tmp_path):
    return write_sweep(tmp_path / "project")


@pytest.fixture
def control(tmp_path_factory):
    control = Control(tmp_path_factory.mktemp("control"))
    control.begin()
    return control


@pytest.fixture
def sandbox(control):
    with sandboxed(CONTROL=str(control.folder)) as sandbox:
        yield sandbox
