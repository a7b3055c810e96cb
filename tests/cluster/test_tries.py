"""How often a cell is tried, by what Ray says of its loss. `test_nodes` hears these words from real nodes."""

from unittest.mock import MagicMock

import pytest

from afaray.sweep.engine import scheduler as engine
from afaray.sweep.engine.queue import CellQueue
from afaray.sweep.plan.grid import make_plan

CRASH = "The actor is dead because its worker process has died. Worker exit type: SYSTEM_ERROR"
DEAD_NODE = "The actor died because its node has died."
SILENT_NODE = "The actor is temporarily unavailable: RpcError: RPC error: Socket closed rpc_code: 14."


@pytest.mark.parametrize(
    ("private", "words", "tries", "error"),
    [
        (False, CRASH, 2, "process died"),
        (False, DEAD_NODE, 10, "lost a node 10 times"),
        (False, SILENT_NODE, 10, "lost a node 10 times"),
        (True, SILENT_NODE, 2, "process died"),
    ],
)
def test_a_lost_node_earns_more_tries_than_a_crash(monkeypatch, tmp_path, private, words, tries, error):
    monkeypatch.setattr(engine, "living_nodes", list)
    (cell,) = make_plan({"datasets": ["cube"], "methods": ["random"], "budgets": [1], "seeds": 1}).cells
    progress = MagicMock()
    loop = engine.Scheduler(
        CellQueue([cell], []),
        store=MagicMock(),
        object_store=MagicMock(),
        capacity=MagicMock(slots={cell.resources: 1}, most_cpus=1),
        progress=progress,
        session=MagicMock(private=private, scratch=tmp_path),
        finished=(),
        shards_for=lambda _: 1,
        should_end=bool,
    )
    for trial in map(str, range(tries)):
        assert loop.next_trial(trial)
        loop.start(trial, MagicMock())
        loop.lose(trial, words)
    assert not loop.next_trial("one more") and not loop.goes_on()
    assert error in progress.cell_failed.call_args.args[1].error
