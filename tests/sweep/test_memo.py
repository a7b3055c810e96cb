import pickle
from collections import Counter
from pathlib import Path
from unittest import mock

import pytest
import torch

from afaray.methods.memo import Memo
from afaray.methods.panels.learners import Boosting
from afaray.methods.state import pack, unpack
from afaray.models.predictors.blend import Blend
from afaray.problem import STOP, Trajectories
from afaray.problem.episode import Episodes
from afaray.problem.predictions import probabilities_at
from afaray.shards import Shards
from afaray.sweep.engine.queue import Broken, CellQueue, Failure
from afaray.sweep.plan.grid import make_plan
from afaray.sweep.plan.leaders import leaders_of
from afaray.sweep.spec.schema import Resources
from afaray.sweep.stages import predicting
from afaray.sweep.stages.worker import Worker
from tests.deploy.clinic import TERMS, clinic
from tests.problems import built_in

METHODS = Path(__file__).with_name("blind_methods.py")
GREEDY = f"{METHODS}:Greedy"
GAPS = {"mechanisms": ["mcar"], "rates": [0.2], "at": ["test"]}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    clinic().to_csv(path := tmp_path_factory.mktemp("memo") / "clinic.csv", index=False)
    return {"path": str(path), "target": "diagnosis", "positive": "ill"}


def plan_of(dataset, methods, budgets, **more):
    spec = {"datasets": [dataset], "methods": methods, "budgets": budgets, "seeds": 1}
    return make_plan(spec | {"judge": "linear", "references": False} | more)


def work_of_followers(plan):
    """Checks each against playing anew. Returns their steps of the episode loop and their calls of the judge."""
    worker, leaders, memos = Worker(lambda _: plan.datasets[0].dataset), leaders_of(plan.cells), {}
    blobs = {stage.id: worker.train(stage, {}, Shards()) for stage in plan.stages().values()}
    for leader in dict.fromkeys(leaders.values()):
        worker.evaluate(leader, blobs, Shards(), memo := Memo())
        memos[leader] = pickle.dumps(memo.closed())
    n_steps = n_judged = 0
    for cell in (cell for cell in plan.cells if cell.id in leaders):
        with (
            mock.patch.object(Episodes, "step", autospec=True, side_effect=Episodes.step) as step,
            mock.patch.object(Blend, "probabilities", autospec=True, side_effect=Blend.probabilities) as judge,
        ):
            shared = worker.evaluate(cell, blobs, Shards(), pickle.loads(memos[leaders[cell.id]]))
        n_steps, n_judged = n_steps + step.call_count, n_judged + judge.call_count
        for name, anew in Worker(lambda _: plan.datasets[0].dataset).evaluate(cell, blobs, Shards()).items():
            columns = [column for column in anew.column_names if column != "eval_seconds"]
            assert shared[name].select(columns).equals(anew.select(columns)), (name, cell.coordinates)
    assert leaders
    return n_steps, n_judged


@pytest.fixture(autouse=True)
def one_step_in_a_call(monkeypatch):
    monkeypatch.setattr(predicting, "_STATES_WORTH_A_CALL", 1)


def test_at_equal_prices_a_smaller_budget_plays_and_predicts_nothing(table):
    assert work_of_followers(plan_of(table, [GREEDY], [1, 3, 5], missingness=GAPS)) == (0, 0)


@pytest.mark.parametrize(
    "rules",
    [
        {"always": ["pulse"], "requires": {"biopsy": ["ecg"]}, "require": {"sensitivity": 0.8}},
        {"stop_when": {"below": 0.3, "above": 0.7}},
    ],
)
def test_prices_groups_and_rules_give_the_results_of_playing_anew(table, rules):
    work_of_followers(plan_of(table | TERMS | rules, [GREEDY], [7, 30, 60, 75], missingness=GAPS))


def test_so_do_policies_that_stop_draw_list_or_count_their_money(table):
    habits = ["stops", "money", "draws", "global", "lists"]
    methods = [{"name": f"{METHODS}:Unruly", "vary": {"habit": habits}}]
    work_of_followers(plan_of(table, methods, [4, 5]))


def test_the_judge_sees_no_state_of_an_earlier_cell(table):
    lists = (["pulse", "ldl"], ["pulse", "ldl", "hdl"])
    plan = plan_of(table, [{"name": "fixed", "vary": {"tests": lists}}, "cascade"], [3], alphas=[0.003])
    worker, blobs = Worker(lambda _: plan.datasets[0].dataset), {}
    for cell in plan.cells:
        blobs |= {stage.id: worker.train(stage, blobs, Shards()) for stage in cell.stages() if stage.id not in blobs}
        with mock.patch.object(Blend, "probabilities", autospec=True, side_effect=Blend.probabilities) as judge:
            tables = worker.evaluate(cell, blobs, Shards())
        anew = Worker(lambda _: plan.datasets[0].dataset).evaluate(cell, blobs, Shards())
        assert tables["steps"].equals(anew["steps"]) and tables["curves"].equals(anew["curves"])
        held = [call.args[1].bought.sum(1) for call in judge.call_args_list]
        if "hdl" in cell.coordinates["method"]:
            assert all((counts == 3).all() for counts in held)
        elif cell.method.name == "cascade" and cell.budget.soft:
            # The first call is about the ends of the validation rows, and each later one about one step.
            assert len(held[0].unique()) > 1 and all(len(counts.unique()) == 1 for counts in held[1:])


def test_rows_that_leave_one_order_at_different_steps_get_their_own_last_prediction(table):
    plan = plan_of(table, ["random"], [3])
    dataset, judge = plan.datasets[0].dataset, plan.cells[0].judge
    problem, rows = dataset.problem, dataset.split(0).test
    model = plan.cells[0].judge_choice.predictor(problem, Worker(lambda _: dataset).train(judge, {}, Shards()))
    known, steps = predicting.remembered(model, Memo(), "judge"), torch.arange(4)

    def cascade(lengths):
        actions = torch.tensor([2, 0, 1]).where(steps[:3] < lengths[:, None], STOP)
        return Trajectories(actions, torch.zeros(len(rows), 4, dtype=torch.float64))

    predicting.predictions(known, problem, rows, cascade(torch.full((len(rows),), 3)), steps)
    played = cascade(torch.arange(len(rows)) % 4)
    with mock.patch.object(Blend, "probabilities", autospec=True, side_effect=Blend.probabilities) as asked:
        found = predicting.predictions(known, problem, rows, played, steps)
    assert not asked.called
    torch.testing.assert_close(found, probabilities_at(model, problem, rows, played, steps))


def test_no_classifier_is_asked_about_a_purchase_that_is_blocked():
    dataset = built_in("cube", test_rows=1200)
    problem, rows = dataset.problem, dataset.split(0).test
    blocked = (torch.arange(len(rows))[:, None] % 5 == 0) & (torch.arange(problem.n_actions) == 0)
    rows = rows.block(blocked, problem.unmasker)
    played = Trajectories(torch.where(blocked[:, :1], STOP, 0), torch.zeros(len(rows), 2, dtype=torch.float64))

    class TrustsTheMask:
        def probabilities(self, evidence):
            return evidence.values.where(evidence.mask, 0)[:, : problem.n_classes].softmax(1)

    asked = TrustsTheMask(), problem, rows, played, torch.arange(2)
    torch.testing.assert_close(predicting.predictions(*asked), probabilities_at(*asked))


@pytest.mark.parametrize(
    ("methods", "rate", "share"),
    [
        (["panel", "cascade", {"name": "boosted", "params": {"steps": 20}}, "tree"], 0, 0.5),
        # One split, but other rows.
        (["panel", {"name": "panel", "label": "completed", "completion": True}], 0.3, 0.9),
    ],
)
def test_trainings_on_one_split_share_their_fits_and_come_out_as_alone(table, methods, rate, share):
    plan = plan_of(table, methods, [2, 3], missingness={"mechanisms": ["mcar"], "rates": [rate]})
    blobs, n_fits = {}, Counter()
    shared = Worker(lambda _: plan.datasets[0].dataset)
    for stage in {stage.id: stage for cell in plan.cells for stage in cell.method_stages()}.values():
        states = []
        for kind, worker in (("shared", shared), ("alone", Worker(lambda _: plan.datasets[0].dataset))):
            with mock.patch.object(Boosting, "__init__", autospec=True, side_effect=Boosting.__init__) as fit:
                blobs[stage.id] = worker.train(stage, blobs, Shards())
            n_fits[kind] += fit.call_count
            states.append(pack(unpack(blobs[stage.id])))
        assert states[0] == states[1], stage.name
    assert 0 < n_fits["shared"] < share * n_fits["alone"]


def test_only_hard_budgets_of_a_method_that_says_so_follow(table):
    cells = plan_of(table, [GREEDY, f"{METHODS}:Heir"], [0, 2, 3], alphas=[0.1, 0.2], seeds=2).cells
    leaders = leaders_of(cells)
    pairs = [(cell, leaders[cell.id]) for cell in cells if cell.id in leaders]
    found = [(cell.method.name, cell.budget.limit, leader.budget.limit, leader.view.seed) for cell, leader in pairs]
    assert found == [("Greedy", 2, 3, 0), ("Greedy", 2, 3, 1)]


def test_followers_wait_for_their_leader_however_it_ends(table):
    cells, size = plan_of(table, [GREEDY], [1, 2, 3]).cells, Resources()
    queue = CellQueue(cells, [cells[0].judge.id], leaders_of(cells))
    assert queue.offer(size)[0] is cells[2] and queue.leads(cells[2])
    queue.try_again(cells[2])
    assert queue.offer(size)[0] is cells[2] and queue.offer(size) is None and not queue.exhausted
    queue.cell_ended(cells[2], "memo")
    assert [queue.take_memo(queue.offer(size)[0]) for _ in range(2)] == ["memo"] * 2 and queue.exhausted

    queue = CellQueue(cells, [], leaders_of(cells))
    queue.cell_failed(cells[0], Broken(cells[0].judge.id, Failure("judge", "it broke")))
    assert queue.offer(size) is None and len(queue.take_doomed()) == 3 and queue.exhausted
