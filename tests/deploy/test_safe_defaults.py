"""What the estimator and an exported policy must refuse, leave out or say, at their defaults."""

import json
import warnings

import joblib
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import afaray
from afaray import AcquisitionClassifier, InputError
from tests.deploy.clinic import TERMS, call, clinic, sweep
from tests.deploy.in_order import InOrder
from tests.sweeps import ROOT

PLUG_IN = ["--plug-in", ROOT / "tests" / "deploy" / "in_order.py:InOrder"]


def noise(n_rows, n_columns, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(n_rows, n_columns))).add_prefix("t")


def telling(n_rows=200, share=0.5, gap=3.0, seed=0):
    """Column t0 tells the class."""
    X, y = noise(n_rows, 3, seed), np.random.default_rng(seed + 100).random(n_rows) < share
    return X.assign(t0=X.t0 + gap * y), pd.Series(y.astype(int), name="y")


def model(**keys):
    return AcquisitionClassifier(InOrder, **{"budget": "all"} | keys)


def test_patients_with_several_visits_are_refused_until_named_and_then_held_out_whole():
    people = np.repeat(range(80), 5)
    X = noise(80, 12).loc[people].reset_index(drop=True) + 0.2 * noise(400, 12, 1)
    X, y = X.assign(patient=[f"P{number}" for number in people]), people % 2
    with pytest.raises(InputError, match=r"'patient'.*split_by"):
        model().fit(X, y)
    fitted = model(split_by="patient").fit(X, y)
    assert fitted.policy_.scores["val_accuracy"] < 0.75 and "patient" not in fitted.policy_.columns
    assert len(fitted.predict(X)) == 400


def test_a_copy_of_the_label_is_refused_until_it_is_dropped_or_trusted(tmp_path):
    X, y = telling()
    X = X.assign(code=np.where(y, "I21", "Z00"))
    with pytest.raises(InputError, match=r"'code'.*trust"):
        model().fit(X, y)
    assert "code" not in model(drop="code").fit(X, y).policy_.columns
    with pytest.warns(UserWarning, match="'code' is the class"):
        model(trust=["code"]).fit(X, y).policy_.save(tmp_path / "policy")
    assert "'code' is the class" in afaray.load_policy(tmp_path / "policy", method=InOrder).cautions[0]


def test_names_are_neither_sold_nor_stored(tmp_path):
    X, y = telling()
    with pytest.warns(UserWarning, match="'name' looks like"):
        fitted = model().fit(X.assign(name=[f"Person {row}" for row in X.index]), y)
    fitted.policy_.save(tmp_path / "policy")
    assert fitted.policy_.columns == ("t0", "t1", "t2") and b"Person" not in (tmp_path / "policy").read_bytes()


def test_a_results_folder_keeps_only_the_cells_that_the_sweep_uses(tmp_path):
    X, y = telling(120)
    texts = {name: [f"{name}-{row // per}" for row in X.index] for name, per in (("name", 1), ("memo", 1), ("who", 2))}
    frame = X.assign(**texts, y=y.where(X.index != 5), t2=X.t2.where(X.index != 5, 123456.0))
    data = {"data": frame, "target": "y", "drop": ["memo"], "split_by": "who"}
    results = sweep({"datasets": [data], "methods": "random", "budgets": 1, "seeds": 1}, tmp_path / "results")
    (file,) = results.folder.glob("afaray_data_*")
    kept = pd.read_parquet(file)
    assert kept[["name", "memo"]].isna().all(axis=None) and kept.loc[5].isna().all() and kept.who.max() == 59
    assert call("export", results.folder, "--to", tmp_path / "policy").status == 0
    assert call("debug", results.folder, results.cells.cell_id[0]).status == 0


def test_which_tests_were_ordered_tells_the_estimator_nothing():
    random = np.random.default_rng(0)
    X, y = noise(800, 3), random.integers(2, size=800)
    fitted = model(budget=1).fit(X.assign(t0=X.t0.where(random.random(800) < np.where(y, 0.95, 0.05))), y)
    later = noise(300, 3, seed=1)
    for table in (later, later.assign(t0=np.nan)):
        assert fitted.predict_proba(table)[:, 1].mean() == pytest.approx(0.5, abs=0.1)


def test_under_macro_f1_the_threshold_is_chosen_and_kept_in_the_file(tmp_path):
    fitted, (X, y) = model().fit(*telling(3000, share=0.1, gap=1.0)), telling(3000, share=0.1, gap=1.0, seed=1)
    fitted.policy_.save(tmp_path / "policy")
    predicted = afaray.load_policy(tmp_path / "policy", method=InOrder).predict(X).prediction.astype(int)
    likeliest = fitted.predict_proba(X).argmax(1)
    assert list(predicted) == list(fitted.predict(X)) and predicted[y == 1].mean() > likeliest[y == 1].mean() + 0.15


def test_evaluate_leaves_out_training_rows_wherever_they_stand():
    (X, y), (new_X, new_y) = telling(), telling(90, seed=1)
    policy, seen, new = model().fit(X, y).policy_, X.assign(y=y), new_X.assign(y=new_y)
    mixed = pd.concat([seen[::20], new]).sample(frac=1, random_state=0, ignore_index=True)
    for unavailable in ([], ["t2"]):
        with pytest.warns(UserWarning, match="trained on 10 of these 100 rows"):
            scores = policy.evaluate(mixed, unavailable=unavailable)
        assert list(scores.value) == pytest.approx(list(policy.evaluate(new, unavailable=unavailable).value), abs=1e-5)
    with pytest.raises(InputError, match="trained on every row"):
        policy.evaluate(seen)


def test_new_rows_that_equal_training_rows_by_chance_are_scored(recwarn):
    (X, y), (new_X, new_y) = telling(), telling(90, seed=1)
    policy = model().fit((X > 1).astype(int), y).policy_
    assert policy.evaluate((new_X > 1).astype(int).assign(y=new_y)).n_rows.accuracy == 90 and not recwarn


def test_a_table_without_one_of_the_classes_is_scored_with_a_word():
    policy, (X, y) = model().fit(*telling()).policy_, telling(seed=1)
    with pytest.warns(UserWarning, match="no row is of the class '1'"):
        assert "sensitivity" not in policy.evaluate(X.assign(y=y)[y == 0]).index


def test_every_doubtful_row_is_marked_however_few():
    table, later = clinic(400), clinic(200, seed=1)
    policy = model(**TERMS).fit(table.iloc[:, :-1], table.diagnosis).policy_
    clean = policy.predict(later).warning != ""
    later.loc[3, "troponin"], later.loc[7, "ldl"], later.loc[9, "ecg"] = -999, 3.9, "paced"
    later.loc[11, ["ldl", "hdl", "troponin", "ecg", "biopsy", "pulse"]] = np.nan
    with pytest.warns(UserWarning, match=r"rows are in doubt.*ldl is unlike the training rows \(row 7\)"):
        marks = policy.predict(later).warning
    assert list(marks.index[(marks != "") & ~clean]) == [3, 7, 9, 11] and clean.sum() <= 2
    assert "troponin" in marks[3] and "ecg" in marks[9] and marks[11] == "no test can be had"


def test_without_the_tests_that_it_wanted_a_policy_cannot_decide(tmp_path):
    policy = model(positive=1, error_costs={"false_negative": 10, "false_positive": 1}).fit(*telling(400, 0.1)).policy_
    policy.save(tmp_path / "policy")
    for typed in ("skip\nskip\nskip\n", "skip\n0.1\n0.2\n"):
        out = call("ask", tmp_path / "policy", *PLUG_IN, stdin=typed).out
        assert "Cannot decide without t0" in out and "Prediction" not in out
    out = call("ask", tmp_path / "policy", *PLUG_IN, stdin="4\nskip\n0.2\n").out
    assert "Prediction: 1" in out and "made without t1" in out
    advice = policy.advise({"t1": 0, "t2": 0}, unavailable=["t0"])
    assert advice.undecided and advice.missed == ("t0",) and "cannot decide" in advice.warnings[-1]
    assert not policy.advise({"t0": 1.5, "t1": 0, "t2": 0}).undecided


def test_quit_ends_the_dialogue_at_a_doubt_too(tmp_path):
    model().fit(*telling()).policy_.save(tmp_path / "policy")
    out = call("ask", tmp_path / "policy", *PLUG_IN, stdin="1\n500\nquit\n0\n0\n").out
    assert "Ended before the policy stopped. Spent 1." in out


def test_a_policy_that_holds_training_rows_is_saved_only_with_consent(tmp_path):
    policy = AcquisitionClassifier("aaco", 1).fit(*telling()).policy_
    with pytest.raises(InputError, match="with_training_rows=True"):
        policy.save(tmp_path / "policy")
    assert not list(tmp_path.iterdir())
    policy.save(tmp_path / "policy", with_training_rows=True)
    assert afaray.load_policy(tmp_path / "policy").carries_rows


def test_names_stay_text_in_a_sheet_and_in_a_terminal(tmp_path):
    X, y = telling(120)
    table = X.rename(columns={"t0": "=1+1", "t1": "a\x1b[2Jb"}).assign(
        kind=["@x", "-y"] * 60, y=np.where(y, "=A1", "no")
    )
    spec = {"datasets": [{"data": table, "target": "y"}], "methods": "random", "budgets": "all", "seeds": 1}
    results, files = sweep(spec, tmp_path / "results"), [tmp_path / "policy", tmp_path / "rows.csv"]
    shown = [call("export", results.folder, "--to", files[0], "--test-rows", files[1])]
    cells = pd.read_csv(files[1], header=None, dtype=str).stack()
    assert not cells.str.match("[=@]|-y").any()
    scores = afaray.load_policy(files[0]).evaluate(files[1])
    assert scores.value.log_loss == pytest.approx(results.cells.log_loss[0], abs=1e-5)
    shown += [call("ask", files[0], stdin="skip\n" * 4), call("evaluate", *files)]
    assert all(done.status == 0 and "\x1b" not in done.out + done.err for done in shown)


def test_numbered_columns_and_labels_are_matched_by_name():
    X, y = telling()
    numbered = X.set_axis([450, 620, 700], axis=1)
    fitted = model(costs={450: 1, 620: 5, 700: 2}).fit(numbered, y)
    assert fitted.policy_.prices == {"450": 1, "620": 5, "700": 2} and len(fitted.policy_.predict(numbered)) == 200
    assert fitted.score(numbered[[700, 620, 450]], y) == fitted.score(numbered, y) > 0.85
    with pytest.raises(InputError, match="did not have in fit: 701"):
        fitted.predict(numbered.rename(columns={700: 701}))
    with pytest.warns(UserWarning, match="matched by index"):
        assert model().fit(X, y.sort_values()).score(X, y.sort_values()) == model().fit(X, y).score(X, y)


def test_another_librarys_frame_keeps_its_types():
    X, y = telling()
    X = X.assign(site=pd.Categorical(["1", "2"] * 100))
    fitted = model().fit(pa.Table.from_pandas(X), y.to_numpy())
    assert fitted.policy_.categories == {"site": ("1", "2")}
    assert np.array_equal(fitted.predict_proba(pa.Table.from_pandas(X)), model().fit(X, y).predict_proba(X))


def test_threads_and_torchs_default_type_change_nothing():
    X, y = telling()
    alone, state = model().fit(X, y).predict_proba(X), torch.get_rng_state()
    fits = joblib.Parallel(2, backend="threading")(joblib.delayed(model().fit)(X, y) for _ in range(2))
    assert torch.equal(state, torch.get_rng_state())
    torch.set_default_dtype(torch.float64)
    try:
        fits.append(model().fit(X, y))
        assert all(np.array_equal(fit.predict_proba(X), alone) for fit in fits)
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_huge_file_or_header_is_refused_unread(tmp_path):
    header = json.dumps({"__metadata__": {"afaray_policy_format": "1", "afaray_policy": "{}"}}).encode()
    for start in (b"", (90 << 20).to_bytes(8, "little") + header, len(header).to_bytes(8, "little") + header):
        with (tmp_path / "huge").open("wb") as file:
            file.write(start)
            file.truncate(20 << 30)
        with warnings.catch_warnings(action="error"), pytest.raises(InputError, match=r"not a policy file|damaged"):
            afaray.load_policy(tmp_path / "huge")
    (tmp_path / "huge").unlink()


def test_a_judge_that_keeps_training_rows_is_saved_only_with_consent(tmp_path):
    X, y = telling(60)
    neighbours = make_pipeline(StandardScaler(), KNeighborsClassifier(25, algorithm="brute"))
    policy = model(judge=neighbours).fit(X, y).policy_
    with pytest.raises(InputError, match=r"the judge consults its training rows.*with_training_rows"):
        policy.save(tmp_path / "policy")
    policy.save(tmp_path / "policy", with_training_rows=True)
    assert afaray.load_policy(tmp_path / "policy", method=InOrder).carries_rows
    assert not model(judge=LogisticRegression()).fit(X, y).policy_.carries_rows


def test_another_librarys_frame_may_lack_what_is_unavailable():
    X, y = telling()
    policy, fewer = model().fit(X, y).policy_, X.drop(columns="t2")
    found = policy.predict(pa.Table.from_pandas(fewer), unavailable="t2")
    pd.testing.assert_frame_equal(found, policy.predict(fewer, unavailable="t2"), check_index_type=False)


def test_a_frame_whose_group_holds_only_ids_exports(tmp_path):
    X, y = telling(60)
    frame = X.assign(name=[f"Person {row}" for row in range(60)], y=y)
    entry = {"data": frame, "target": "y", "groups": {"papers": ["name"]}, "costs": {"papers": 2}, "default_cost": 1}
    sweep({"datasets": [entry], "methods": ["random"], "budgets": 1, "seeds": 1, "judge": "linear"}, tmp_path / "out")
    assert call("export", tmp_path / "out", "--to", tmp_path / "policy").status == 0
    assert afaray.load_policy(tmp_path / "policy").columns == tuple(X)


def test_a_later_table_is_marked_or_settled_where_a_first_one_could_be(tmp_path):
    (X, y), days = telling(), pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(200) % 90, "D")
    X = X.assign(day=days, share=[f"{20 + row % 60}%" for row in range(200)])
    policy = model(judge="linear").fit(X, y).policy_
    marks = policy.predict(X[:3].assign(share=["30%", "0.45", "50%"])).warning
    assert list(marks) == ["", "share = '0.45' is in another unit", ""]
    commas = policy.predict(X[:1].assign(t0="1,250"), decimal=",")
    pd.testing.assert_frame_equal(commas, policy.predict(X[:1].assign(t0=1.25)))
    policy.save(tmp_path / "policy")
    later = X[:10].assign(t1=["not done", *[0.5] * 9], y=y)
    later.to_csv(tmp_path / "later.csv", index=False, date_format="%d/%m/%Y")
    command = ["evaluate", tmp_path / "policy", tmp_path / "later.csv", *PLUG_IN, "--empty-values", "not done"]
    assert "--day-first" in call(*command).err
    done = call(*command, "--day-first")
    assert done.status == 0 and "10 rows" in done.out and "in doubt" not in done.out


def test_a_test_that_was_ordered_for_the_ill_alone_flatters_no_score():
    fitted = model(budget=1, judge="linear").fit(*telling(1000, share=0.4, gap=1.0))
    X, y = telling(2000, share=0.4, gap=1.0, seed=1)
    draws, complete = np.random.default_rng(0).random(2000), fitted.score(X, y)
    ordered = X.assign(t0=X.t0.where(draws < np.where(y, 0.95, 0.05)))
    assert (fitted.predict(ordered) == y).mean() > complete + 0.05
    with pytest.warns(UserWarning, match="'t0' is empty more often in one class"):
        scores = fitted.score(ordered, y), fitted.policy_.evaluate(ordered.assign(y=y)).value["accuracy"]
    assert scores[0] == pytest.approx(scores[1]) and 0.55 < scores[0] < complete
    at_random = X.assign(t0=X.t0.where(draws < 0.5))
    assert fitted.score(at_random, y) == (fitted.predict(at_random) == y).mean()


def test_the_estimator_takes_the_keys_that_its_messages_name():
    X, y = telling()
    X = X.assign(country=["NA", "DE"] * 100, t1=X.t1.astype(str).where(X.index > 4, "pending"))
    assert model(verbatim="country", empty_values="pending").fit(X, y).policy_.categories == {"country": ("DE", "NA")}
