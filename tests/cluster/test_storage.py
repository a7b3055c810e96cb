"""A full disk, damaged files, and results on a real S3 server."""

import shutil

import pandas as pd
import pytest

import afaray
from afaray.results.inventory import read_stage
from tests.cluster.sandbox import OWN_PROCESSES, finish, pull_the_plug, require
from tests.cluster.steering import N_CELLS, assert_complete, numbers_in
from tests.sweeps import COMMAND, wait_until

S3 = "127.0.0.1:8333"
ON_S3 = f"s3://key:hidden@sweeps/first?endpoint_override={S3}&scheme=http&region=us-east-1"
S3_USERS = """{"identities": [
    {"name": "test", "credentials": [{"accessKey": "key", "secretKey": "hidden"}], "actions": ["Admin"]}
]}"""
MAKE_BUCKET = f"""
import time
from pyarrow import fs
server = fs.S3FileSystem(
    access_key="key", secret_key="hidden", endpoint_override="http://{S3}", region="x", allow_bucket_creation=True
)
for _ in range(200):
    try:
        server.create_dir("sweeps/probe")
        with server.open_output_stream("sweeps/probe/file") as file:
            file.write(b"up" * 10_000)
        break
    except OSError:
        time.sleep(0.5)
"""
COPY = "import sys; from pyarrow import fs; fs.copy_files(*sys.argv[1:])"


@pytest.mark.slow
def test_a_full_disk_ends_the_run_with_a_message_and_loses_no_stored_cell(sandbox, spec, control, unbroken, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    sandbox.run("mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk)
    command = [*COMMAND, "run", spec, "--out", disk / "out", "--cpus", 1]
    seen = sandbox.root / disk.relative_to("/")
    control.begin(hold=3)
    control.wait_for(3, process := sandbox.start(*command))
    wait_until(lambda: len(numbers_in(seen / "out")) == 3, "three cells are stored")
    with pytest.raises(OSError, match="No space"):
        (seen / "ballast").write_bytes(bytes(8 << 20))
    control.release()
    assert "cannot be written: No space left on device. Finished cells are kept" in finish(process, status=2)
    stored = numbers_in(seen / "out")
    assert {0, 1, 2} <= stored and len(stored) < N_CELLS

    (seen / "ballast").unlink()
    control.begin()
    sandbox.run(*command)
    assert control.started() == set(range(N_CELLS)) - stored
    assert_complete(shutil.copytree(seen / "out", tmp_path / "out"), unbroken)


def test_damaged_and_deleted_files_are_named_and_only_their_work_is_redone(
    spec, control, unbroken, tmp_path, monkeypatch, capsys
):
    out = shutil.copytree(unbroken, tmp_path / "out")
    steps = sorted(out.glob("steps/*.parquet"))[1]
    lost = {round(budget * 10) - 10 for budget in pd.read_parquet(out / "cells" / steps.name).budget}
    stages = afaray.load(out).stages.set_index("name").stage_id
    judge, own = (out / "trained" / f"{stages[name]}.safetensors" for name in ("classifier", "Steered"))
    facts = sorted(out.glob("datasets/*.parquet"))[1]
    for file in (steps, judge):
        file.write_bytes(file.read_bytes()[:-20])
    for file in (own, facts):
        file.unlink()

    monkeypatch.setenv("CONTROL", str(control.folder))
    results = afaray.run(spec, out=out, cpus=1)
    warnings = capsys.readouterr().err
    assert all(f"Warning: {file} is missing or damaged" in warnings for file in (steps, judge, own, facts))
    assert control.started() == lost and len(results.datasets) == 1
    assert all(read_stage(results.folder, stage) for stage in stages)
    assert len(pd.read_parquet(out / "stages")) == 2
    assert_complete(out, unbroken)


@pytest.mark.slow
def test_a_stage_with_a_changed_weight_is_never_used(spec, unbroken, tmp_path, capsys):
    out = shutil.copytree(unbroken, tmp_path / "out")
    stage = afaray.load(out).stages.set_index("name").stage_id["classifier"]
    file = out / "trained" / f"{stage}.safetensors"
    whole = file.read_bytes()
    for place in (whole.index(b"seconds"), len(whole) // 2, len(whole) - 1):
        file.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        assert read_stage(out, stage) is None

    for batch in sorted(out.glob("cells/*.parquet"))[1:]:
        batch.unlink()
    afaray.run(spec, out=out, cpus=1)
    assert f"Warning: {file} is missing or damaged" in capsys.readouterr().err
    assert read_stage(out, stage)
    assert_complete(out, unbroken)


@pytest.mark.slow
def test_a_sweep_on_s3_is_resumed_from_another_host_and_read_there(sandbox, spec, control, unbroken, tmp_path):
    require("weed")
    (users := tmp_path / "users.json").write_text(S3_USERS)
    sockets = [f"-{part}.localSocket={sandbox.temporary / part}.sock" for part in ("filer", "s3")]
    sandbox.serve("weed", "server", "-ip=127.0.0.1", f"-dir={sandbox.home}", "-s3", f"-s3.config={users}", *sockets)
    sandbox.run("python", "-c", MAKE_BUCKET)

    def status():
        return sandbox.run(*COMMAND, "status", ON_S3)

    command = [*COMMAND, "run", spec, "--out", ON_S3, "--cpus", 1]
    control.begin(hold=1)
    control.wait_for(1, elsewhere := sandbox.start(*OWN_PROCESSES, *command))
    wait_until(lambda: "1 done, 0 failed, 39 remaining (running)" in status(), "a cell is stored")
    pull_the_plug(elsewhere)

    control.begin()
    output = sandbox.run(*command)
    assert "for a sign of life" in output and "1 done, 39 to run in s3://sweeps/first" in output
    assert "hidden" not in output and 0 not in control.started()
    assert status().strip() == "40 cells: 40 done, 0 failed, 0 remaining"
    sandbox.run(*COMMAND, "report", ON_S3)
    sandbox.run("python", "-c", COPY, ON_S3, tmp_path / "copy")
    assert_complete(tmp_path / "copy", unbroken)
    assert "Steered" in (tmp_path / "copy" / "report" / "index.html").read_text()
