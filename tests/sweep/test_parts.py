import pytest

from afaray.errors import InputError
from afaray.sweep.plan.grid import make_plan

SPEC = {
    "datasets": ["cube", {"name": "cube_nm", "budgets": [7]}],
    "methods": ["random", {"name": "aaco", "vary": {"neighbours": [5, 20]}}],
    "budgets": [3],
    "missingness": {"rates": [0, 0.5]},
    "seeds": 2,
}


def definitions(spec):
    cells = make_plan(spec).cells
    assert len({cell.id for cell in cells}) == len(cells)
    return {cell.id: cell.definition for cell in cells}


def test_parts_give_the_cells_of_separate_specs_once_each():
    parts = [
        {"methods": ["random"]},
        {"datasets": ["cube_nm"], "budgets": [7, 9], "seeds": 1},
        {"datasets": ["cube"], "methods": ["aaco[neighbours=5]"], "missingness": None, "alphas": [0.1]},
    ]
    five = {"name": "aaco", "vary": {"neighbours": [5]}}
    separate = [
        {"methods": ["random"]},
        {"datasets": ["cube_nm"], "budgets": [7, 9], "seeds": 1},
        {"datasets": ["cube"], "methods": [five], "missingness": None, "alphas": [0.1]},
    ]
    apart = [definitions(SPEC | keys) for keys in separate]
    assert apart[0].keys() & apart[1].keys()
    assert definitions(SPEC | {"parts": parts}) == apart[0] | apart[1] | apart[2]


def test_a_part_may_spell_a_name_as_its_entry_does():
    spec = {"datasets": ["CUBE"], "methods": ["DIME"], "seeds": 1}
    assert definitions(spec | {"parts": [{"datasets": ["CUBE"], "methods": ["DIME"]}]}) == definitions(spec)


def test_the_resolved_spec_gives_the_same_cells():
    spec = SPEC | {"parts": [{"methods": ["aaco"], "missingness": None, "seeds": 1}, {"methods": "random"}]}
    assert definitions(make_plan(spec).resolved_spec()) == definitions(spec)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ("- {}\n- methods: [randm]", r"line 5.*unknown method 'randm'.*'random'"),
        ("- methods: [random]", r"line 2.*no part runs 'dime'"),
        ("- {}\n- budgets: [0.1]", r"line 5.*buys nothing on cube"),
        ("- shards: 2", r"line 4.*'shards'"),
    ],
)
def test_a_fault_in_a_part_names_its_line(tmp_path, parts, message):
    (tmp_path / "spec.yaml").write_text(f"datasets: [cube]\nmethods: [random, dime]\nparts:\n{parts}\n")
    with pytest.raises(InputError, match=message):
        make_plan(tmp_path / "spec.yaml")
