from afaray.sweep.engine.queue import Broken, CellQueue, Failure
from afaray.sweep.plan.grid import make_plan
from afaray.sweep.spec.schema import Resources

ONE_CPU = Resources()


def cells(*methods):
    return make_plan({"datasets": ["cube"], "methods": list(methods), "budgets": [3, 5], "seeds": 1}).cells


def names(offer):
    return offer[0].method.name, [stage.name for stage in offer[1]]


def test_a_cell_is_offered_when_each_stage_exists_or_is_its_own():
    queue = CellQueue(cells("dime", "random"), stored=[])
    first = queue.offer(ONE_CPU)
    assert names(first) == ("dime", ["classifier", "dime"])
    assert queue.offer(ONE_CPU) is None and not queue.exhausted
    queue.stage_stored(first[1][0].id)
    assert [names(queue.offer(ONE_CPU)), names(queue.offer(ONE_CPU)), queue.offer(ONE_CPU)] == [
        ("random", []),
        ("random", []),
        None,
    ]
    queue.stage_stored(first[1][1].id)
    assert names(queue.offer(ONE_CPU)) == ("dime", []) and queue.exhausted


def test_a_broken_stage_fails_the_cells_that_need_it_and_no_others():
    planned = cells("dime", "random")
    queue, failure = CellQueue(planned, stored=[planned[0].judge.id]), Failure("dime", "it broke")
    cell, (stage,) = queue.offer(ONE_CPU)
    queue.cell_failed(cell, Broken(stage.id, failure))
    assert names(queue.offer(ONE_CPU)) == ("random", [])
    assert queue.take_doomed() == [(planned[1], failure)]


def test_the_stages_of_a_lost_cell_go_to_the_next_that_needs_them():
    queue = CellQueue(cells("dime"), stored=[])
    cell, _ = queue.offer(ONE_CPU)
    assert queue.offer(ONE_CPU) is None
    queue.cell_failed(cell)
    assert names(queue.offer(ONE_CPU)) == ("dime", ["classifier", "dime"])


def test_a_stage_that_ran_out_of_time_is_tried_by_a_cell_that_allows_more():
    planned = cells({"name": "dime", "timeout": 5}, {"name": "dime", "label": "patient", "timeout": 50})
    queue = CellQueue(planned, stored=[planned[0].judge.id])
    cell, (stage,) = queue.offer(ONE_CPU)
    queue.cell_failed(cell, Broken(stage.id, Failure("dime", "too slow"), timeout=5))
    assert queue.offer(ONE_CPU)[0].timeout == 50
    assert [cell.timeout for cell, _ in queue.take_doomed()] == [5]


def test_cells_that_wait_for_a_gpu_hold_up_no_others():
    planned = cells({"name": "dime", "resources": {"gpus": 1}}, "random")
    queue = CellQueue(planned, stored=[planned[0].judge.id])
    assert names(queue.offer(ONE_CPU)) == ("random", [])
    assert names(queue.offer(Resources(gpus=1))) == ("dime", ["dime"])


def test_a_worker_stays_on_its_split_once_the_first_seed_has_started():
    plan = make_plan({"datasets": ["cube"], "methods": ["dime"], "budgets": [3, 5], "seeds": 3})
    planned = sorted(plan.cells, key=lambda cell: (cell.view.seed > 0, cell.budget.limit, cell.view.seed))
    queue, last = CellQueue(planned, stored=plan.stages()), planned[-1].view
    started = [queue.exchange(queue.offer(ONE_CPU), ONE_CPU, last)[0] for _ in planned]
    assert [cell.view.seed for cell in started] == [0, 0, 2, 2, 1, 1] and queue.exhausted


def test_an_exchange_hands_over_the_stages_too():
    planned = make_plan({"datasets": ["cube"], "methods": ["dime"], "budgets": [3, 5], "seeds": [1, 2, 3]}).cells
    planned = sorted(planned, key=lambda cell: cell.view.seed)
    queue, last = CellQueue(planned, stored=[]), planned[-1].view
    queue.offer(ONE_CPU)
    mine = queue.exchange(queue.offer(ONE_CPU), ONE_CPU, last)
    assert mine[0].view == last and names(mine) == ("dime", ["classifier", "dime"])
    # The other cell of that split has to wait for those stages.
    other = queue.exchange(queue.offer(ONE_CPU), ONE_CPU, last)
    assert other[0].view.seed == 2 and names(other) == ("dime", ["classifier", "dime"])
