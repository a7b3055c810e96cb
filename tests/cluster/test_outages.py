"""Every request to S3 outlasts a passing fault, in each of the wordings that Arrow has for one."""

import threading
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import fs

from afaray import InputError
from afaray.results import location
from afaray.results.location import Remote, sizes_in, whole_file
from tests.cluster.moody_s3 import BUCKET, MoodyS3

HANGS_UP = (0, None)
PASSING = [(status, None) for status in (429, 500, 502, 503, 504)] + [
    (429, "TooManyRequests"),
    (429, "Throttling"),
    (502, "BadGateway"),
    (503, "SlowDown"),
    (503, "ServiceUnavailable"),
    (503, "XMinioServerNotInitialized"),
    (504, "GatewayTimeout"),
    HANGS_UP,
]


@pytest.fixture
def server():
    with MoodyS3() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def folder(server, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    # Arrow's own few retries would add seconds to each fault.
    system = fs.S3FileSystem(
        access_key="key",
        secret_key="secret",
        region="x",
        endpoint_override=f"http://127.0.0.1:{server.server_port}",
        retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=1),
    )
    return Remote(system, f"{BUCKET}/out", f"s3://{BUCKET}/out")


@pytest.fixture
def pauses(monkeypatch):
    """Those that were made. `pauses.then` is called in place of each."""
    made = SimpleNamespace(seconds=[], then=lambda: None)

    def sleep(seconds):
        made.seconds.append(seconds)
        made.then()

    monkeypatch.setattr(location._RETRYING, "sleep", sleep)
    return made


def store(place):
    with whole_file(place) as file:
        pq.write_table(pa.table({"x": [1, 2]}), file)


@pytest.mark.parametrize("fault", PASSING, ids=str)
def test_each_request_outlasts_a_passing_fault(server, folder, pauses, fault):
    pauses.then = lambda: setattr(server, "fault", None)

    def despite_it(request, *arguments):
        server.fault = fault
        answer = request(*arguments)
        assert server.fault is None
        return answer

    place = folder / "table"
    assert not place.exists()
    despite_it(store, place)
    assert despite_it(place.is_file)
    assert despite_it(sizes_in, folder) == {"table": len(despite_it(place.read_bytes))}
    with despite_it(place.open, "rb") as file:
        assert despite_it(pq.ParquetFile, file).read()["x"].to_pylist() == [1, 2]
    despite_it(place.unlink)
    assert not place.exists()


def test_an_outage_that_lasts_ends_the_run_after_100_seconds(server, folder, pauses):
    server.fault = (502, None)
    with pytest.raises(InputError, match=r"cannot be written: .*502.*Finished cells are kept"):
        store(folder / "table")
    assert sum(pauses.seconds) == pytest.approx(100, abs=5)


@pytest.mark.parametrize("fault", [(403, "AccessDenied"), (501, "NotImplemented"), HANGS_UP], ids=str)
def test_a_refusal_or_an_address_that_never_answered_fails_at_once(server, folder, pauses, fault):
    server.fault = fault
    with pytest.raises(InputError, match="cannot be reached"):
        folder.exists()
    assert not pauses.seconds
