"""Cells as laboratories and forms write them, in a table and in the cases that come later."""

import datetime
import decimal
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from afaray.data.cases import parse_value, read_cases
from afaray.data.options import Options, TableKeys
from afaray.data.reading.dialect import FIRST_EDITION
from afaray.data.reading.frames import aligned, to_arrow
from afaray.data.table import read_table
from afaray.errors import InputError
from afaray.spreadsheet import as_text

NAN = np.nan


def frame_of(cells, times=6):
    x = pd.concat([pd.Series(cells)] * times, ignore_index=True)
    return pd.DataFrame({"x": x, "y": np.arange(len(x)) % 2})


def read(cells, times=6, trust=(), edition=None, **keys):
    keys = TableKeys(target="y", **keys)
    keys = keys.model_copy(update={"edition": edition or keys.edition})
    return read_table(to_arrow(frame_of(cells, times)), keys, Options(trust=list(trust)))


def later(recipe, cells, usual=None):
    return read_cases(frame_of(cells, 1), recipe.source.header, None, recipe.profile.table_format, usual=usual)


def answer(recipe, value, usual=None):
    return parse_value(value, "x", recipe.source.header.categories[0], recipe.profile.table_format, usual)


def shown(recipe, n_rows):
    (levels,), values = recipe.source.header.categories, recipe.source.values[:n_rows, 0]
    return [None if np.isnan(value) else levels[int(value)] for value in values]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["27.5 kg/m2", "31 kg/m²", "19.1kg/m^2"], [27.5, 31, 19.1]),
        (["5.4 x10^9/L", "11 \xd710⁹/l", "250 10*9/L"], [5.4, 11, 250]),
        (["58 mL/min/1.73m2", ">90 mL/min/1.73 m2"], [58, 90.09]),
        (["120 mm Hg", "95 mmHg"], [120, 95]),
        (["7.5 mg/dl", "8 mg/dL H", "3 L mg/dL"], [7.5, 8, 3]),
        (["4 µg/L", "5 ug/l", "6 mcg/L"], [4, 5, 6]),
        (["< 1 year", "1 year", "2 years", "10+ years"], [0.999, 1, 2, 10.01]),
        (["72 /min", "80/min"], [72, 80]),
        (["<5", "5", "12.5", "> 1000", "≥60"], [4.995, 5, 12.5, 1001, 60.06]),
        (["<0", "0", "<-2"], [-0.001, 0, -2.002]),
        (["45", "90+", "90"], [45, 90.09, 90]),
        (["51.3 H", "3.1 L", "20", "70.5 (HH)", "60*"], [51.3, 3.1, 20, 70.5, 60]),
        (["3.5 L", "4 l"], [3.5, 4]),
        (["48%", "39"], [48, 39]),
        (["0.5%", "0.7", "1.2"], [0.5, 0.7, 1.2]),
        (["08:30", "1:05 PM", "12:00:30 am"], [30_600, 47_100, 30]),
        (["0 days 00:01:00", "1 day, 2:00:00"], [60, 93_600]),
        ([datetime.time(8, 30), datetime.time(0, 0, 1)], [30_600, 1]),
    ],
)
def test_a_measurement_is_one_number_in_a_table_a_later_table_and_an_answer(cells, expected):
    recipe = read(cells)
    assert recipe.source.header.categories == (None,)
    np.testing.assert_allclose(recipe.source.values[: len(cells), 0], expected, rtol=1e-6)
    np.testing.assert_allclose(later(recipe, cells).values[:, 0], expected, rtol=1e-6)
    np.testing.assert_allclose([answer(recipe, cell) for cell in cells], expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["0.39", "48%", "0.61"], "'0.39' may be a share or a percentage, beside '48%'"),
        ([f"{110 + row}/{70 + row}" for row in range(20)], "is two numbers"),
        ([*"012345" * 10, "3o"], "'3o' is not a number"),
        ([*"012345" * 10, "2..5"], "'2..5' is not a number"),
        ([*(f"{row} mL" for row in range(20)), "3 L"], "'3 L' is not a number in mL"),
        ([f"{row} {unit}" for row in range(9) for unit in ("g", "kg", "lb")], "is not a number in g"),
        ([f"{row}.5 x10^{9 + row % 2}/L" for row in range(30)], "is not a number in x10"),
        ([*(f"08:{row}" for row in range(10, 30)), "8h30"], "'8h30' is not a time"),
    ],
)
def test_a_column_that_is_mostly_numbers_is_refused_with_the_cell_that_is_not(cells, message):
    with pytest.raises(InputError, match=message):
        read(cells)


@pytest.mark.parametrize(
    ("cells", "warns"),
    [
        (["1", "2", "2a", "3"], True),
        (["120/80", "130/85", "140/90"], True),
        ([f"pH 7.{row}" for row in range(20, 40)], True),
        (["<50", "50+"], False),
        (["neg", "trace", "1+", "2+", "3+"], False),
        (["1:20", "1:40"], False),
        ([f"1:{10 * 2**step}" for step in range(8)], True),
        ([f"5'{inches}\"" for inches in range(9)], True),
        ([*(f"Person {row} called" for row in range(20)), "all well"], False),
        ([f"{row} {street} Road" for row in range(1, 3) for street in "ABCDEFGI"], True),
        ([f"{age}-{age + 4}" for age in range(0, 90, 5)], False),
    ],
)
def test_grades_and_bands_stay_categories_and_numbers_never_do_so_silently(cells, warns):
    recipe = read(cells)
    assert shown(recipe, len(cells)) == cells
    assert ["mostly numbers" in note for note in recipe.profile.notes] == [True] * warns


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["yes", "yes", "TRUE", "N", "No", "No", "unknown"], ["yes", "yes", "yes", "No", "No", "No", "unknown"]),
        (["yes", "yes", "1", "no", "no", "0"], ["yes", "yes", "yes", "no", "no", "no"]),
        (["No", "N", "S", "E"], ["No", "N", "S", "E"]),
        (["x", "", "X", None, "NA", "✓"], ["yes", "no", "yes", "no", None, "yes"]),
        ([1.0, NAN], ["yes", "no"]),
        ([True, None], ["yes", "no"]),
        (["yes", "NA"], ["yes", None]),
    ],
)
def test_yes_and_no_in_any_spelling_and_a_blank_tick_box(cells, expected):
    recipe = read(cells)
    assert shown(recipe, len(cells)) == expected
    np.testing.assert_array_equal(later(recipe, cells).values, recipe.source.values[: len(cells)])


def test_a_later_tick_box_may_be_all_blank_but_a_skipped_answer_is_unknown():
    recipe = read(["x", ""])
    assert later(recipe, [NAN, NAN]).values.tolist() == [[0], [0]]
    np.testing.assert_array_equal([answer(recipe, cell) for cell in ("X", "y", "", NAN, None)], [1, 1, 0, 0, NAN])


def test_a_class_has_one_name_and_one_that_passes_for_empty_is_named():
    def of(classes, **keys):
        return read_table(pa.table({"x": range(6 * len(classes)), "y": classes * 6}), TableKeys(target="y", **keys))

    assert of(["yes", "yes", "TRUE", "N", "no", "no", "maybe"]).source.header.classes == ("maybe", "no", "yes")
    assert "6 say 'NA'. If that is a class, list 'y' under 'verbatim'" in of(["EU", "AS", "NA"]).profile.notes[0]
    with pytest.raises(InputError, match=r"one class only.*'NA'.*'verbatim'"):
        of(["EU", "NA"])
    assert of(["EU", "NA"], verbatim=["y"]).source.header.classes == ("EU", "NA")


@pytest.mark.parametrize(
    ("cells", "n_marks"),
    [
        ([-999, -1.5, 2.5], 1),
        ([-999, 9999, 100, 900], 2),
        ([99, 0, 5], 1),
        ([999, 80, 220], 1),
        ([999, 10, 900], 0),
        ([-999, -800, 700], 0),
        ([99, 20, 85], 0),
    ],
)
def test_a_mark_for_unknown_is_empty_unless_its_column_is_trusted(cells, n_marks):
    recipe, expected = read(cells), [NAN] * n_marks + cells[n_marks:]
    np.testing.assert_array_equal(recipe.source.values[: len(cells), 0], expected)
    np.testing.assert_array_equal(later(recipe, cells).values[:, 0], expected)
    assert any("'trust'" in note for note in recipe.profile.notes) == bool(n_marks)
    trusted = read(cells, trust=["x"])
    assert later(trusted, cells, ([min(cells[1:])], [max(cells[1:])])).values[:, 0].tolist() == cells


def test_each_later_row_that_cannot_be_taken_at_its_word_is_marked():
    recipe = read(["80 mg/dL", "200 mg/dL"])
    cases = later(recipe, ["90", "-999", "5.5 mmol/L", "100 mg/dl", "120"], usual=([80], [200]))
    np.testing.assert_array_equal(cases.values[:, 0], [90, NAN, NAN, 100, 120])
    marks = ["", "x = '-999' is a mark for unknown", "x = '5.5 mmol/L' is in another unit", "", ""]
    assert cases.marks.tolist() == marks and len(cases.notes) == 2
    assert np.isnan(answer(recipe, 9999, (80, 200)))
    assert later(read(["a", "b"]), ["a", "c"]).marks.tolist() == ["", "x = 'c' is a new category"]


@pytest.mark.parametrize("cells", [1_700_000_000 + np.arange(100), 51.5 + 1e-7 * np.arange(100)])
def test_large_values_keep_their_differences(cells):
    recipe = read(cells, 1)
    values = recipe.source.values[:, 0]
    np.testing.assert_allclose(recipe.profile.table_format.as_written("x", values), cells, rtol=1e-12)
    np.testing.assert_array_equal(later(recipe, cells).values[:, 0], values)
    assert np.float32(answer(recipe, cells[7].item())) == values[7]
    assert not read([7.35, 7.41, 7.45]).profile.table_format.origins


@pytest.mark.parametrize(
    "cells",
    [["<5", "6", "7"], ["5 kg/m2", "6 kg/m2"], ["08:30", "09:00"], ["no", "N", "unknown"], ["x", None]],
)
def test_the_first_edition_reads_categories_where_it_did(cells):
    assert shown(read(cells, edition=FIRST_EDITION), len(cells)) == cells


def test_the_first_edition_keeps_marks_and_float32():
    for cells in ([-999, 1, 2], [1_700_000_001, 1_700_000_002]):
        assert read(cells, edition=FIRST_EDITION).source.values[: len(cells), 0].tolist() == np.float32(cells).tolist()


def test_long_codes_survive_a_gap():
    codes = [12345678901, 22345678902]
    assert read([*codes, NAN], categorical=["x"]).source.header.categories == (("12345678901", "22345678902"),)
    np.testing.assert_array_equal(later(read(codes, categorical=["x"]), [*codes, NAN]).values[:, 0], [0, 1, NAN])


def test_a_column_that_was_empty_takes_categories_later():
    for recipe, usual in ((read([None], categorical=["x"]), None), (read([None]), ([NAN], [NAN]))):
        cases = later(recipe, ["growth"], usual)
        assert np.isnan(cases.values).all() and "new categories" in cases.notes[0]


def test_later_categories_may_have_lost_a_zero_or_their_plus_or_gained_a_guard():
    assert later(read(["01", "02"], categorical=["x"]), [2, 1]).values[:, 0].tolist() == [1, 0]
    assert later(read(["+", "-"]), ["-"]).values.tolist() == [[1]]
    frame = pd.DataFrame({"=x": ["@a", "b"] * 3, "y": ["=1+1", "no"] * 3})
    recipe = read_table(to_arrow(frame), TableKeys(target="y"))
    cases = read_cases(as_text(frame), recipe.source.header, "y", recipe.profile.table_format)
    assert (cases.values == recipe.source.values).all() and (cases.labels == recipe.source.labels).all()


@pytest.mark.parametrize("declared", [[], ["x"]])
@pytest.mark.parametrize(
    "cells",
    [
        [1.234, 2.5],
        np.float32([1.1, 2.2]),
        [decimal.Decimal("1.234"), decimal.Decimal("2.500")],
        pd.to_timedelta(["1h", "2D"]),
        pd.to_datetime(["2024-01-01", "2024-03-01"]),
        pd.to_datetime(["2024-01-01", "2024-03-01"], utc=True),
        [datetime.date(2024, 1, 1), datetime.date(2024, 3, 1)],
        [datetime.time(1), datetime.time(2)],
        pd.period_range("2024-01", periods=2, freq="M"),
        pd.cut([1, 5], [0, 2, 9]),
        [uuid.UUID(int=1), uuid.UUID(int=2)],
        [b"a", b"b"],
        [True, False],
    ],
    ids=lambda cells: type(cells[0]).__name__,
)
def test_an_answer_may_be_of_any_type_that_the_table_held(cells, declared):
    recipe = read(cells, categorical=declared)
    expected = recipe.source.values[:2, 0]
    assert expected[0] != expected[1]
    np.testing.assert_array_equal(np.float32([answer(recipe, cells[row]) for row in range(2)]), expected)


def test_arrows_own_types_are_read():
    wards = pa.array(["b", "a"] * 3)
    columns = {
        "enum": pa.DictionaryArray.from_arrays(
            pa.array([1, 0] * 3, pa.uint8()), pa.array(["1", "2"], pa.string_view())
        ),
        "view": wards.cast(pa.string_view()),
        "uuid": pa.array([uuid.UUID(int=1).bytes, uuid.UUID(int=2).bytes] * 3, pa.binary(16)),
        "y": wards,
    }
    categories = read_table(pa.table(columns), TableKeys(target="y")).source.header.categories
    assert categories[:2] == (("1", "2"), ("a", "b")) and len(categories[2]) == 2


def test_a_polars_frame_keeps_its_types():
    pl = pytest.importorskip("polars")
    frame = pl.DataFrame(
        {
            "site": pl.Series(["1", "2"] * 3, dtype=pl.Categorical),
            "grade": pl.Series(["1", "2"] * 3, dtype=pl.Enum(["2", "1"])),
            "day": [datetime.date(2024, 1, 31)] * 6,
            "y": ["a", "b"] * 3,
        }
    )
    for data in (frame, frame.lazy()):
        table = read_table(to_arrow(data), TableKeys(target="y")).source
        assert table.header.categories == (("1", "2"), ("1", "2"), None) and table.values[0, 2] == 45322


def test_labels_with_the_rows_ids_in_another_order_are_matched_by_id():
    frame = frame_of([1, 2, 3])
    with pytest.warns(UserWarning, match="matched by index"):
        assert aligned(frame, frame.y.sort_values()).equals(frame.y)
    with pytest.warns(UserWarning, match="matched by position"):
        assert aligned(frame, frame.y.set_axis(frame.index + 100)).tolist() == frame.y.tolist()


def test_a_limit_needs_no_unit_among_results_that_have_one():
    cells = ["<5", ">90", *(f"{value}.5 mg/L" for value in range(10, 30))]
    assert read(cells).source.values[:3, 0].tolist() == pytest.approx([4.995, 90.09, 10.5])
