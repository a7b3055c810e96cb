from afaray.sweep.board import Board, Failure
from afaray.sweep.planning import make_plan


def cells(*methods):
    return make_plan({"datasets": ["cube"], "methods": list(methods), "budgets": [3, 5], "seeds": 1}).cells


def names(offer):
    return offer[0].method.name, [stage.name for stage in offer[1]]


def test_a_cell_is_offered_when_each_stage_exists_or_is_its_own():
    board = Board(cells("dime", "random"), stored=[])
    first = board.offer()
    assert names(first) == ("dime", ["classifier", "dime"])
    assert board.offer() is None and not board.exhausted
    board.stage_stored(first[1][0].id)
    assert [names(board.offer()), names(board.offer()), board.offer()] == [("random", []), ("random", []), None]
    board.stage_stored(first[1][1].id)
    assert names(board.offer()) == ("dime", []) and board.exhausted


def test_a_broken_stage_fails_the_cells_that_need_it_and_no_others():
    planned = cells("dime", "random")
    board, failure = Board(planned, stored=[planned[0].judge.id]), Failure("dime", "it broke")
    cell, (stage,) = board.offer()
    board.cell_failed(cell, (stage.id, failure))
    assert names(board.offer()) == ("random", [])
    assert board.take_doomed() == [(planned[1], failure)]


def test_the_stages_of_a_lost_cell_go_to_the_next_that_needs_them():
    board = Board(cells("dime"), stored=[])
    cell, _ = board.offer()
    assert board.offer() is None
    board.cell_failed(cell)
    assert names(board.offer()) == ("dime", ["classifier", "dime"])
