import json
import time

import pytest

from afaray import InputError
from afaray.results import lease
from afaray.results.lease import in_use, locked


@pytest.fixture(autouse=True)
def quick_leases(monkeypatch):
    monkeypatch.setattr(lease, "RENEWAL_SECONDS", 0.05)
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", 2.0)


def test_a_living_holder_on_another_host_keeps_the_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", 60.0)  # the wait ends at the first renewal, however slow the disk
    with locked(tmp_path, print) as held:
        monkeypatch.setattr(lease, "_system", lambda: "another host")
        with pytest.raises(InputError, match="in use by another run"), locked(tmp_path, print):
            pass
        held.renew()
        assert in_use(tmp_path)
    assert not in_use(tmp_path)


@pytest.mark.parametrize(("clock_ahead", "waits"), [(0, True), (3600, True), (-3600, False)])
def test_a_silent_holder_on_another_host_loses_the_folder_and_learns_it(tmp_path, monkeypatch, clock_ahead, waits):
    silent, said = lease.Lease(tmp_path), []
    silent.write()
    claim = json.loads(silent.claim.read_text()) | {"system": "another host", "renewed": time.time() + clock_ahead}
    silent.claim.write_text(json.dumps(claim))
    with locked(tmp_path, said.append):
        assert bool(said) == waits
        monkeypatch.setattr(lease, "EXPIRY_SECONDS", 0.0)
        with pytest.raises(InputError, match="another run took it over"):
            silent.check()


def test_a_holder_whose_late_renewal_brings_back_its_claim_still_gives_way(tmp_path, monkeypatch):
    late = lease.Lease(tmp_path)
    late.write()
    lease.Lease(tmp_path).write()
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", 0.0)
    with pytest.raises(InputError, match="another run took it over"):
        late.check()
