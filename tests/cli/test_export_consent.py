from sklearn.neighbors import KNeighborsClassifier

from tests.deploy.clinic import TERMS, call, clinic, sweep
from tests.quick import short_training

SPEC = {
    "datasets": {"data": clinic(300), "target": "diagnosis", **TERMS},
    "methods": "random",
    "budgets": 20,
    "seeds": 1,
}


def test_a_judge_that_holds_training_rows_is_exported_only_with_consent(tmp_path):
    with short_training():
        results = sweep(SPEC | {"judge": KNeighborsClassifier()}, tmp_path / "results")
    arguments = "export", results.folder, "--to", tmp_path / "policy"
    assert "the judge consults its training rows" in " ".join(call(*arguments).err.split())
    assert "contains training rows" in call(*arguments, "--with-training-rows").err
