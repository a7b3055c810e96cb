import random

import pytest

from afaray.errors import InputError
from afaray.sweep.plan.grid import make_plan
from afaray.sweep.plan.select import select

BASE = {"datasets": ["cube"], "methods": ["random"], "seeds": 1}


def plan(**keys):
    return make_plan(BASE | keys)


def coordinates(planned, *keys):
    return sorted((tuple(cell.coordinates[key] for key in keys) for cell in planned.cells), key=str)


def identities(planned):
    return {cell.id: cell.definition for cell in planned.cells}


def from_text(tmp_path, text):
    (tmp_path / "clinic.csv").write_text("age,ldl,hdl,y\n" + "1,2,3,no\n4,5,6,yes\n" * 5)
    (tmp_path / "spec.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return make_plan(tmp_path / "spec.yaml")


def stage_names(planned):
    return sorted(stage.name for stage in planned.stages().values())


def test_only_data_sets_and_methods_are_required():
    planned = make_plan({"datasets": ["cube"], "methods": ["random"]})
    assert coordinates(planned, "budget", "seed") == sorted(
        [(b, s) for b in (3.0, 5.0, 10.0) for s in range(5)], key=str
    )


def test_equal_budgets_are_one_and_1e_3_is_a_number(tmp_path):
    planned = from_text(
        tmp_path, 'datasets: [cube]\nmethods: [random]\nseeds: 1\nbudgets: [5, 5.0, "25%", all]\nalphas: [1e-3]'
    )
    assert coordinates(planned, "budget", "alpha") == [(20.0, None), (5.0, None), (None, 0.001)]


def test_the_order_of_lists_does_not_matter():
    def spec(order):
        data = {"name": "cube", "known": order(["x1", "x2"]), "groups": {"g": order(["x5", "x7"])}}
        missingness = {"mechanisms": order(["mcar", "mar"]), "rates": order([0, 0.3])}
        lists = {"datasets": [data, "cube_nuc"], "methods": ["dime", "random"], "budgets": [3, 5], "seeds": [0, 4]}
        return {key: order(values) for key, values in lists.items()} | {"missingness": missingness}

    assert identities(make_plan(spec(list))) == identities(make_plan(spec(lambda values: values[::-1])))


def test_a_cell_is_the_same_whatever_else_the_spec_holds():
    alone = identities(plan(methods=["dime"], budgets=[3]))
    among = identities(plan(methods=["aaco", "dime"], budgets=[3, "all"], alphas="default", seeds=3, shards=2))
    assert alone.items() <= among.items()


def test_a_label_changes_the_id_alone_and_a_setting_the_definition_alone():
    (plain,), (renamed,), (changed,) = (
        plan(methods=[{"name": "aaco", **keys}], budgets=[3]).cells
        for keys in ({}, {"label": "mine", "params": {"neighbours": 20}}, {"params": {"neighbours": 7}})
    )
    assert (plain.id != renamed.id) and (plain.definition == renamed.definition)
    assert (plain.id == changed.id) and (plain.definition != changed.definition)


def test_a_definition_follows_a_tables_contents_not_its_path(tmp_path):
    def definition(name, text):
        (tmp_path / name).write_text(text)
        return plan(datasets=[{"path": tmp_path / name, "target": "y"}], budgets=[1]).cells[0].definition

    text = "x,y\n" + "1,a\n2,b\n" * 5
    assert definition("a.csv", text) == definition("b.csv", text.replace("1,", "1.0,"))
    assert definition("a.csv", text) != definition("a.csv", text.replace("1,", "3,", 1))


def test_an_entrys_lists_replace_the_top_level_the_methods_before_the_data_sets():
    planned = plan(
        datasets=["cube", {"name": "cube_nuc", "budgets": [4]}],
        methods=["random", {"name": "dime", "budgets": [6], "alphas": []}],
        budgets=[2],
        alphas=[0.1],
    )
    assert set(coordinates(planned, "method", "dataset", "budget")) == {
        *(("random", "cube", budget) for budget in (2, None)),
        *(("random", "cube_nuc", budget) for budget in (4, None)),
        *(("dime", dataset, 6) for dataset in ("cube", "cube_nuc")),
    }


def test_training_inherits_the_evaluations_budget_unless_told_otherwise():
    planned = plan(budgets=[{"budget": 5, "alpha": 0.1, "train_budget": 10}, {"alpha": 0.2, "train_alpha": None}])
    assert coordinates(planned, "budget", "alpha", "train_budget", "train_alpha") == [
        (5, 0.1, 10, 0.1),
        (None, 0.2, None, None),
    ]


def test_rate_zero_is_one_cell():
    planned = plan(budgets=[3], missingness={"mechanisms": ["mcar", "mar"], "rates": [0, 0.3]})
    assert coordinates(planned, "mechanism", "missing_rate") == [("mar", 0.3), ("mcar", 0.3), ("none", 0)]


def test_dime_trains_once_up_to_the_horizon_and_rl_once_for_each_budget():
    planned = plan(
        datasets=[{"name": "cube", "horizon": 8}], methods=["dime", "odin_mf"], budgets=[3, 8, 9], alphas=[0.1]
    )
    assert stage_names(planned) == ["classifier", "dime", "dime", *["odin_mf"] * 4]


def test_eddi_and_model_based_odin_share_one_vae():
    assert stage_names(plan(methods=["eddi", "odin_mb"], budgets=[3, 5])).count("partial_vae") == 1


def test_the_shared_classifier_is_the_judge_only_on_complete_training_rows():
    planned = plan(methods=["aaco"], budgets=[3], missingness={"rates": [0, 0.5], "at": ["train", "test", "both"]})
    shared = {cell.coordinates["missing_at"]: cell.candidates[0].pretrained["classifier"].id for cell in planned.cells}
    (judge,) = {cell.judge.id for cell in planned.cells}
    assert shared[None] == shared["test"] == judge != shared["train"] == shared["both"]


def test_a_target_cost_needs_one_training_or_one_for_each_default_alpha():
    trainings = {
        cell.method.name: len(cell.candidates[0].trainings)
        for cell in plan(methods=["dime", "jafa"], target_costs=[4]).cells
    }
    assert trainings == {"dime": 1, "jafa": 5}


def test_vary_makes_one_labelled_entry_for_each_combination():
    planned = plan(
        datasets=[{"name": "cube_nm", "vary": {"contexts": [2], "known_at_random": [0, 1]}}],
        methods=[{"name": "aaco", "label": "a", "vary": {"search": ["single", "subsets"]}}],
    )
    assert [method.label for method in planned.methods] == ["a[search=single]", "a[search=subsets]"]
    assert [
        (data.label, data.dataset.problem.n_actions, data.dataset.options.known_at_random) for data in planned.datasets
    ] == [
        ("cube_nm[contexts=2,known_at_random=0]", 21, 0),
        ("cube_nm[contexts=2,known_at_random=1]", 21, 1),
    ]
    assert identities(make_plan(planned.resolved_spec())) == identities(planned)
    only = "dataset=cube_nm[contexts=2,known_at_random=1],method=aaco,budget=3.0,budget=5"
    assert len(select(planned, only)) == 4


def test_a_selection_takes_amounts_as_a_spec_does():
    planned = plan(budgets=[3, 5, "all"])
    for only in ("budget=25%,budget=all", {"budget": {5, 20.0}}):
        assert [cell.budget.limit for cell in select(planned, only)] == [5, 20]


@pytest.mark.parametrize(
    ("only", "message"),
    [("metod=random", "Did you mean 'method'"), ("method=randon", "Did you mean 'random'"), ("seed", "not KEY=VALUE")],
)
def test_a_bad_selection_is_refused(only, message):
    with pytest.raises(InputError, match=message):
        select(plan(), only)


HEAD = "datasets: [cube]\nmethods: [random]\n"
TABLE = "methods: [random]\ndatasets:\n  - path: clinic.csv\n    target: y\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "budget: [3]", "line 3.*unknown key 'budget'. Did you mean 'budgets'"),
        ("datasets: [cube]\nmethods:\n  - random\n  - dimee", "line 4.*Did you mean 'dime'"),
        ("methods: [random]\ndatasets:\n  - cube\n  - physio", "line 4.*Did you mean 'physionet'"),
        ("datasets: [cube]\nmethods:\n  - name: aaco\n    params:\n      neighbors: 3", "line 5.*'neighbours'"),
        ("datasets: [cube]\nmethods:\n  - name: aaco\n    vary:\n      neighbours: [3, 0]", "line 5.*not 0"),
        ("datasets: [cube]\nmethods:\n  - name: aaco\n    parms: {}", "line 4.*Did you mean 'params'"),
        ("methods: [random]\ndatasets:\n  - name: cube\n    params: {noize: 1}", "line 4.*Did you mean 'noise'"),
        (HEAD + "budgets:\n  - 3\n  - -1", "line 5.*-1 is not an amount"),
        (HEAD + "budgets: [.nan]", "line 3.*not an amount"),
        (HEAD + "budgets: [true]", "line 3.*not an amount"),
        (HEAD + "budgets: [0.5]", "line 3.*buys nothing on cube"),
        (HEAD + "budgets: [{train_budget: 3}]", "line 3.*give a 'budget', an 'alpha' or both"),
        (HEAD + "budgets: []", "line 2.*no budget, alpha or target cost left"),
        (HEAD + "target_costs: [500]", "line 3.*cannot spend 500"),
        (TABLE + "    drop: [y]", "line 5.*is the target"),
        (HEAD + "alphas: [-0.1]", "line 3.*not an alpha"),
        (HEAD + "seeds: 0", "line 3.*not a number of seeds"),
        (HEAD + "seeds: [0, -1]", "line 3.*not -1"),
        (HEAD + "seeds: 2\nseeds: 3", "line 4: duplicate key 'seeds'"),
        ("datasets: [cube]\nmethods:\n  - dime\n  - {name: aaco, label: dime}", "line 4.*duplicate label 'dime'"),
        (HEAD + "missingness:\n  rates: [0.3, 1]", "line 4.*less than 1"),
        (HEAD + "missingness:\n  rates: [-0.1]", "line 4.*not -0.1"),
        (HEAD + "missingness:\n  rates: [0.3]\n  mechanisms: [mnar]", "line 5.*unknown mechanism 'mnar'"),
        (
            TABLE + "    drop: [ldl, hdl]\nmissingness: {mechanisms: [mar], rates: [0.3]}",
            "line 6.*on clinic, mar needs",
        ),
        (TABLE.replace("clinic", "clinc"), "line 3.*does not exist.*Did you mean 'clinic.csv'"),
        (TABLE.replace(": y", ": yy"), "line 4.*unknown column 'yy'. Did you mean 'y'"),
        (TABLE + "    known: [aeg]", "line 5.*Did you mean 'age'"),
        (TABLE + "    costs: {age: 1, ldl: 2}", "line 5.*'hdl' has no price"),
        (TABLE + "    costs:\n      age: 0", "line 6.*greater than 0"),
        (TABLE + "    groups: {a: [ldl, hdl], b: [hdl]}", "line 5.*'hdl' is in both"),
        (TABLE + "    positive: Yess", "line 5.*Did you mean 'yes'"),
        (TABLE + "    error_costs: [[0, 1]]", "line 5.*2 by 2"),
        (TABLE + "    error_costs: [[0, -1], [1, 0]]", "line 5.*not -1"),
        ("datasets: [cube]", "'methods' is required"),
        ("datasets: []\nmethods: [random]", "line 1.*empty"),
        ("", "a spec is a mapping"),
        ("datasets: [cube\nmethods: [random]", "line 2: not valid YAML"),
        ("datasets:\n\t- cube", "line 2: not valid YAML"),
        (HEAD + "seeds: 1000000", "3,000,000 cells"),
        (HEAD + "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)), "aliases"),
    ],
)
def test_bad_input_names_the_file_the_line_and_the_fix(tmp_path, text, message):
    with pytest.raises(InputError, match=f"spec.yaml.*{message}"):
        from_text(tmp_path, text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_spec_saved_on_windows_reads_the_same(tmp_path, encoding):
    text = TABLE + "    label: café\n"
    assert identities(from_text(tmp_path, text.replace("\n", "\r\n").encode(encoding))) == identities(
        from_text(tmp_path, text)
    )


def test_no_damage_to_a_spec_gives_a_traceback(tmp_path):
    text = TABLE + "    groups: {lipids: [ldl, hdl]}\n    costs: {lipids: 2, age: 1}\n"
    text += 'budgets: [2, "50%", {budget: all, alpha: 1e-2}]\nmissingness: {rates: [0.3], at: both}\nseeds: [0]\n'
    dice, refused = random.Random(0), 0
    for _ in range(300):
        place = dice.randrange(len(text))
        scrap = dice.choice(["", ":", "[", "}", "\n", "-", "~", "'", "!", "&a", "*", "? ", "1e999", ", null"])
        try:
            from_text(tmp_path, text[:place] + scrap + text[place + dice.randrange(4) :])
        except InputError as error:
            assert "spec.yaml" in str(error)
            refused += 1
    assert refused > 200
