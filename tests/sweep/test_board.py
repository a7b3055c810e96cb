from afaray.sweep.board import Board, Broken, Failure
from afaray.sweep.planning import make_plan
from afaray.sweep.resources import Resources

ONE_CPU = Resources()


def cells(*methods):
    return make_plan({"datasets": ["cube"], "methods": list(methods), "budgets": [3, 5], "seeds": 1}).cells


def names(offer):
    return offer[0].method.name, [stage.name for stage in offer[1]]


def test_a_cell_is_offered_when_each_stage_exists_or_is_its_own():
    board = Board(cells("dime", "random"), stored=[])
    first = board.offer(ONE_CPU)
    assert names(first) == ("dime", ["classifier", "dime"])
    assert board.offer(ONE_CPU) is None and not board.exhausted
    board.stage_stored(first[1][0].id)
    assert [names(board.offer(ONE_CPU)), names(board.offer(ONE_CPU)), board.offer(ONE_CPU)] == [
        ("random", []),
        ("random", []),
        None,
    ]
    board.stage_stored(first[1][1].id)
    assert names(board.offer(ONE_CPU)) == ("dime", []) and board.exhausted


def test_a_broken_stage_fails_the_cells_that_need_it_and_no_others():
    planned = cells("dime", "random")
    board, failure = Board(planned, stored=[planned[0].judge.id]), Failure("dime", "it broke")
    cell, (stage,) = board.offer(ONE_CPU)
    board.cell_failed(cell, Broken(stage.id, failure))
    assert names(board.offer(ONE_CPU)) == ("random", [])
    assert board.take_doomed() == [(planned[1], failure)]


def test_the_stages_of_a_lost_cell_go_to_the_next_that_needs_them():
    board = Board(cells("dime"), stored=[])
    cell, _ = board.offer(ONE_CPU)
    assert board.offer(ONE_CPU) is None
    board.cell_failed(cell)
    assert names(board.offer(ONE_CPU)) == ("dime", ["classifier", "dime"])


def test_a_stage_that_ran_out_of_time_is_tried_by_a_cell_that_allows_more():
    planned = cells({"name": "dime", "timeout": 5}, {"name": "dime", "label": "patient", "timeout": 50})
    board = Board(planned, stored=[planned[0].judge.id])
    cell, (stage,) = board.offer(ONE_CPU)
    board.cell_failed(cell, Broken(stage.id, Failure("dime", "too slow"), timeout=5))
    assert board.offer(ONE_CPU)[0].timeout == 50
    assert [cell.timeout for cell, _ in board.take_doomed()] == [5]


def test_cells_that_wait_for_a_gpu_hold_up_no_others():
    planned = cells({"name": "dime", "resources": {"gpus": 1}}, "random")
    board = Board(planned, stored=[planned[0].judge.id])
    assert names(board.offer(ONE_CPU)) == ("random", [])
    assert names(board.offer(Resources(gpus=1))) == ("dime", ["dime"])
