"""Copies of rows, units, copies of the label, ids, and the class to detect."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.neighbors import KNeighborsClassifier

from afaray.data.opening import open_dataset
from afaray.data.options import Options, TableKeys
from afaray.data.positive import guess_positive
from afaray.data.reading.dialect import FIRST_EDITION
from afaray.data.reading.frames import to_arrow
from afaray.errors import InputError
from tests.data.clinic import clinic, from_frame, planned, visits

VISITS = visits()
NUMBER = VISITS.who.str[1:].astype(int)
FRAME = clinic(400).fillna(3.0)
ILL = (FRAME.diagnosis == "sepsis").to_numpy()


def nearest_neighbour_accuracy(dataset):
    splits = map(dataset.split, range(5))
    fitted = ((KNeighborsClassifier(1).fit(split.train.values, split.train.labels), split.test) for split in splits)
    return np.mean([model.score(test.values, test.labels) for model, test in fitted])


def test_copies_of_a_row_stay_on_one_side_though_their_ids_differ():
    once = visits(120, 1).drop(columns="who")
    dataset = from_frame(pd.concat([once] * 4, ignore_index=True).assign(row_id=range(480)))
    assert nearest_neighbour_accuracy(dataset) == pytest.approx(0.5, abs=0.12)
    assert any(warning.startswith("360 rows repeat an earlier row") for warning in dataset.warnings())


def test_a_copy_of_a_training_row_leaves_the_test_rows_of_a_fixed_split():
    frame = pd.concat([FRAME, FRAME[:20]]).assign(side=np.repeat(["train", "test"], [300, 120]))
    assert sorted(from_frame(frame, split_column="side").split(0).test.positions.tolist()) == list(range(300, 400))


@pytest.mark.parametrize("n_columns", [3, 6, 10])
def test_repeats_that_chance_explains_are_split_by_row(n_columns):
    bits = np.random.default_rng(0).integers(2, size=(1000, n_columns))
    dataset = from_frame(pd.DataFrame(bits).add_prefix("x").assign(diagnosis=bits[:, 0] ^ bits[:, -1]))
    assert dataset.recipe.source.units is None and dataset.warnings() == []


@pytest.mark.parametrize(
    "frame",
    [
        VISITS,
        VISITS.assign(who=NUMBER),
        VISITS.assign(who=NUMBER**2 * 31 + 70_000),
        visits(25, 40),
        visits(900, 2),
        VISITS.assign(diagnosis=(VISITS.diagnosis == "well") ^ (VISITS.index % 10 < 3)),
    ],
    ids=["text", "counted", "long", "few", "many", "class varies"],
)
def test_a_unit_is_refused_until_it_is_settled(frame):
    with pytest.raises(InputError, match=r"'who' looks like a unit.*'split_by'.*'drop'.*'trust'"):
        from_frame(frame)
    assert "who" not in from_frame(frame, drop="who").problem.columns
    assert "who" in from_frame(frame, trust="who").problem.columns
    assert from_frame(frame, split_by="who").recipe.source.units.max() + 1 == frame.who.nunique()


def test_a_unit_that_mostly_has_one_row_is_refused_though_it_would_not_be_sold():
    frame = visits(400, 2).drop_duplicates("who", keep="first")
    with pytest.raises(InputError, match="'who' looks like a unit"):
        from_frame(pd.concat([frame, visits(400, 2).drop(frame.index)[:150]]))


def test_split_by_a_unit_scores_as_on_new_people():
    assert nearest_neighbour_accuracy(from_frame(VISITS, split_by="who")) == pytest.approx(0.5, abs=0.1)


def test_a_person_is_a_unit_by_name_and_a_persons_age_is_not():
    with pytest.raises(InputError, match="'PatientID' looks like a unit"):
        from_frame(FRAME.assign(PatientID=np.arange(400) // 4))
    assert from_frame(FRAME.rename(columns={"age": "age_of_patient"})).warnings() == []


def test_a_split_by_visit_does_not_settle_the_patient():
    frame = pd.concat([VISITS, VISITS.assign(t0=-VISITS.t0)]).assign(visit=[*range(750)] * 2)
    with pytest.raises(InputError, match="'who' looks like a unit"):
        from_frame(frame, split_by="visit")


def test_a_measurement_that_gives_a_person_away_is_sold_and_keeps_their_rows_together():
    frame = VISITS.assign(weight=(70 + 9 * np.sin(NUMBER)).round(3))
    assert from_frame(frame, split_by="who").warnings() == []
    assert from_frame(frame, trust="who").recipe.source.units is None
    dataset = from_frame(frame, drop="who")
    assert "weight" in dataset.problem.actions and "the same 'weight'" in dataset.warnings()[-1]
    assert nearest_neighbour_accuracy(dataset) == pytest.approx(0.5, abs=0.1)


def test_a_rounded_measurement_that_decides_everything_is_no_unit():
    random = np.random.default_rng(0)
    age = random.integers(18, 90, 2000)
    others = {f"t{n}": np.sin(age / (4 + n)) + 0.1 * random.normal(size=2000) for n in range(5)}
    assert from_frame(pd.DataFrame(others).assign(age=age, diagnosis=age > 60)).recipe.source.units is None


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
def test_a_clean_table_sells_every_column(name):
    frame = getattr(datasets, f"load_{name}")(as_frame=True).frame
    assert from_frame(frame, target="target").problem.n_actions == frame.shape[1] - 1


def test_the_subjects_of_a_real_study_are_found_under_any_name(real_data):
    path = real_data / "parkinsons_telemonitoring/parkinsons_updrs.csv.gz"
    if not path.exists():
        pytest.skip("Parkinsons Telemonitoring is not in $AFARAY_DATA")
    frame = pd.read_csv(path).drop(columns="motor_UPDRS").rename(columns={"subject#": "z"})
    frame["diagnosis"] = frame.pop("total_UPDRS") > 28
    with pytest.raises(InputError, match="'z' looks like a unit"):
        from_frame(frame)
    assert from_frame(frame, split_by="z").problem.n_actions == 19


@pytest.mark.parametrize(
    "cells",
    [
        ILL,
        7 - 4 * ILL,
        np.where(ILL, "A41", "Z00"),
        np.where(ILL, "A4", "Z0") + (np.arange(400) % 4).astype(str).astype(object),
        np.where(np.arange(400) % 5 == 0, np.nan, ILL),
        ILL ^ (np.arange(400) < 2),
    ],
    ids=["same", "renumbered", "renamed", "finer", "with gaps", "with slips"],
)
def test_a_copy_of_the_label_is_refused_until_it_is_dropped_or_trusted(cells):
    frame = FRAME.assign(code=cells)
    with pytest.raises(InputError, match=r"'code' is the class under other names.*'drop'.*'trust'"):
        from_frame(frame)
    assert from_frame(frame, drop="code").warnings() == []
    assert "'code' is the class under other names" in from_frame(frame, trust="code").warnings()[0]


def test_a_measurement_that_parts_two_of_three_classes_runs_with_a_caution():
    labels, noise = np.arange(300) % 3, np.random.default_rng(0).random((2, 300))
    dataset = from_frame(
        pd.DataFrame({"a": noise[0], "b": np.choose(labels, [0, 2, 3 * noise[0]]) + noise[1], "diagnosis": labels})
    )
    assert dataset.problem.actions == ("a", "b") and "'b' tells classes apart" in dataset.warnings()[0]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("who", [f"Person {row}" for row in range(400)]),
        ("who", [f"Person {row % 200}" for row in range(400)]),
        ("wer", [f"Person {chr(65 + row % 25)}{chr(97 + row % 4)}" for row in range(400)]),
        ("name", [f"{'Person' if row else 'PERSON'} {row % 40}" for row in range(400)]),
        ("Surname", [f"Person {row % 40}" for row in range(400)]),
        (
            "remark of the nurse",
            [
                f"Person {chr(97 + row % 26)}{chr(97 + row // 26)} called" if row % 5 == 0 else "all well"
                for row in range(400)
            ],
        ),
        ("phone", 5_550_000 + np.random.default_rng(0).integers(99_999, size=400)),
        ("patient number", np.random.default_rng(0).permutation(400) * 13),
    ],
)
def test_ids_and_free_text_are_neither_sold_nor_kept(name, cells):
    dataset = from_frame(FRAME.assign(**{name: cells}))
    assert dataset.problem.columns == tuple(FRAME)[:-1] and name in dataset.recipe.source.header.left_out
    assert "Person" not in repr(dataset.identity()) + repr(dataset.warnings())


@pytest.mark.parametrize("keys", [{}, {"drop": "name"}, {"split_by": "name"}])
def test_people_are_no_subgroups(keys):
    with pytest.raises(InputError, match=r"report_by.*'name' looks like an id"):
        from_frame(FRAME.assign(name=[f"Person {row % 40}" for row in range(400)]), report_by="name", **keys)


@pytest.mark.parametrize("form", ["{}_{}", "study-P{}-v{}", "P{}V{}"])
def test_a_unit_at_the_start_of_each_rows_own_id_is_found_and_split_by(form):
    ids = list(map(form.format, NUMBER, VISITS.groupby("who").cumcount()))
    frame = VISITS.assign(who=ids)
    with pytest.raises(InputError, match=r"'who' looks like a unit.*begin.*'split_by'"):
        from_frame(frame)
    assert from_frame(frame, split_by="who").recipe.source.units.tolist() == pd.factorize(NUMBER)[0].tolist()
    unrelated = from_frame(frame.assign(who=np.random.default_rng(0).permutation(ids)))
    assert "who" not in unrelated.problem.columns and unrelated.recipe.source.units is None


def test_test_rows_without_one_of_the_classes_are_refused():
    frame = FRAME.assign(side=np.where(~ILL & (FRAME.index < 100), "test", "train"))
    with pytest.raises(InputError, match="the test rows hold no 'sepsis'"):
        from_frame(frame, split_column="side").check_split(0)


@pytest.mark.parametrize(
    ("positive", "other"),
    [
        *[("yes", "no"), ("TRUE", "FALSE"), ("1", "0"), ("1", "-1"), ("Y", "N"), ("positive", "negative")],
        *[("ckd", "notckd"), ("sepsis", "well"), ("malignant", "benign"), ("abnormal", "normal"), ("died", "survived")],
        *[("not healthy", "healthy"), ("unhealthy", "healthy"), ("smoker", "non-smoker"), ("disease", "no disease")],
        *[("infected", "uninfected"), ("case", "control"), ("detected", "not detected"), ("tumour", "tumour-free")],
    ],
)
def test_the_positive_class_follows_from_the_names_whatever_the_shares(positive, other):
    for shares in ([0.9, 0.1], [0.1, 0.9]):
        assert (guess_positive([positive, other], shares), guess_positive([other, positive], shares)) == (0, 1)


@pytest.mark.parametrize("classes", [("cat", "dog"), ("1", "2"), ("f", "m")])
def test_otherwise_it_is_the_rarer(classes):
    assert (guess_positive(classes, [0.9, 0.1]), guess_positive(classes, [0.1, 0.9])) == (1, 0)


def test_error_costs_need_the_positive_class_written():
    with pytest.raises(InputError, match="need 'positive'"):
        from_frame(FRAME, error_costs={"false_negative": 5, "false_positive": 1})


def test_a_sweep_from_before_these_checks_keeps_its_rows_and_gains_their_cautions():
    frame = pd.concat([VISITS, VISITS[:100]]).assign(name=lambda frame: [f"Person {n % 40}" for n in range(850)])
    keys = TableKeys(target="diagnosis").model_copy(update={"edition": FIRST_EDITION})
    dataset = open_dataset(to_arrow(frame), keys, Options())
    assert {"who", "name"} <= set(dataset.problem.columns) and dataset.recipe.source.units is None
    said = " ".join(dataset.warnings())
    assert "'who' looks like a unit" in said and "'name' looks like an id" in said
    once = visits(120, 1).drop(columns="who")
    assert "360 repeated rows" in open_dataset(to_arrow(pd.concat([once] * 4)), keys, Options()).warnings()[-1]


@pytest.mark.parametrize("keys", [{}, {"drop": "name"}])
def test_the_caution_on_a_guessed_encoding_quotes_no_name(keys, tmp_path):
    FRAME.assign(name=[f"Müller {row % 40}" for row in range(400)]).to_csv(tmp_path / "t.csv", encoding="cp1252")
    said = " ".join(planned(path=str(tmp_path / "t.csv"), target="diagnosis", **keys).dataset.warnings())
    assert "which gives 'Süd'" in said and "ller" not in said


def test_a_column_that_holds_part_of_one_of_many_classes_runs_with_a_caution():
    classes = np.arange(400) % 8
    (caution,) = from_frame(FRAME.assign(diagnosis=classes, genotype=np.where(classes < 4, "a", "b"))).warnings()
    assert caution.startswith("column 'genotype' tells classes apart")
