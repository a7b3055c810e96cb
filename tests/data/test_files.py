"""Encodings, slipped cells, odd formats and outsize files."""

import datetime
import gzip
import io

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from afaray.data.cases import read_cases
from afaray.data.options import TableKeys
from afaray.data.reading import limits
from afaray.data.reading.dialect import FIRST_EDITION
from afaray.data.table import read_table
from afaray.errors import InputError
from afaray.sweep.spec.document import open_document
from tests.data.clinic import written

ROWS = "age,wbc,y\n" + "30,7000,no\n41,9000,yes\n" * 3


@pytest.fixture
def read(tmp_path):
    return lambda content, **keys: read_table(written(tmp_path / "t.csv", content), TableKeys(target="y", **keys))


def saved(rows, **strays):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for place, cell in strays.items():
        book.active[place] = cell
    book.save(content := io.BytesIO())
    return content.getvalue()


@pytest.mark.parametrize(("encoding", "word"), [("cp932", "健康"), ("gbk", "健康"), ("cp1251", "здоров")])
def test_an_encoding_is_asked_for_and_then_serves_later_tables(read, tmp_path, encoding, word):
    text = ROWS.replace("yes", word)
    assert "set 'encoding'" in read(text.encode(encoding)).profile.notes[0]
    recipe = read(text.encode(encoding), encoding=encoding.upper())
    header, table_format = recipe.source.header, recipe.profile.table_format
    assert header.classes == ("no", word) and table_format.encoding_used == encoding and not recipe.profile.notes
    for content in (text.encode(encoding), text.encode()):
        assert read_cases(written(tmp_path / "later", content), header, "y", table_format).labels.tolist() == [0, 1] * 3


def test_a_wrong_or_mixed_encoding_is_named_as_the_cause(read):
    text = ROWS.replace("yes", "décès")
    (note,) = read(text.encode() + text.encode("cp1252")).profile.notes
    assert "'dÃ©cÃ¨s', 'décès'" in note and "mixes encodings" in note
    with pytest.raises(InputError, match="is not in utf-8, or not all of it is"):
        read(text.encode("cp1252"), encoding="UTF8")
    with pytest.raises(InputError, match=r"unknown column 'y'.*set 'encoding'"):
        read(ROWS.replace(",y\n", ",診断\n").encode("cp932"))
    with pytest.raises(ValueError, match="unknown encoding 'rot13'"):
        read(ROWS, encoding="rot13")


@pytest.mark.parametrize("end", ["\n", ",\n"])
def test_a_row_with_a_cell_too_many_is_refused_though_the_last_is_empty(read, tmp_path, end):
    text = ("y,wbc,pulse,ldl\nwell,8,754,71,\n" + "ill,9000,60,3\nwell,7000,80,\n" * 3).replace("\n", end)
    with pytest.raises(InputError, match=r"line 2: \d cells, but line 1 names 4 columns"):
        read(text)
    as_released = TableKeys(target="y").model_copy(update={"edition": FIRST_EDITION})
    assert read_table(tmp_path / "t.csv", as_released).source.values[0].tolist() == [8, 754, 71]


@pytest.mark.parametrize("delimiter", ";\t|")
def test_a_title_and_cells_full_of_other_marks_do_not_hide_the_delimiter(read, delimiter):
    rows = [["Doe, Jane", '"a;b|c"', "no"], ["Smith, John", '"a;b|c"', "yes"], ["Doe, Jane", '"b;c|d"', "yes"]] * 10
    text = "Ward 7, May 2024\n" + "\n".join(map(delimiter.join, [["seen by", "drugs given", "y"], *rows]))
    assert read(text).source.header.columns == ("seen by", "drugs given")


def test_a_stray_cell_under_no_heading_is_left_out(read):
    recipe = read(ROWS.replace("\n", ",\n").replace("yes,", "yes,7", 1) + ",,,see above\n")
    assert recipe.source.identity() == read(ROWS).source.identity()
    assert "under no heading are left out, the first at line 3, in column 4" in recipe.profile.notes[0]


def test_arff_may_have_comments_and_tabs(read):
    head = "@relation r % r\n@attribute\ta\treal % mg\n@attribute b string\n@attribute y {p,q} % {class}\n@data % go\n"
    table = read(head + "1%,'5 % x',p % first, of two\n2%\t'a b'\tq%second\n" * 3).source
    assert table.header.classes == ("p", "q") and table.header.categories == (None, ("5 % x", "a b"))
    assert table.values[:2].tolist() == [[1, 0], [2, 1]]


def test_a_far_date_in_an_old_parquet_file_does_not_wrap_round(read):
    days = [datetime.datetime(9999, 12, 31), datetime.datetime(2024, 1, 31)]
    table = pa.table({"end": days * 3, "y": [0, 1] * 3})
    pq.write_table(table, content := io.BytesIO(), use_deprecated_int96_timestamps=True, store_schema=False)
    assert read(content.getvalue()).source.values[:2, 0].tolist() == [2_958_465, 45_322]


@pytest.mark.parametrize("strays", [{}, {"AZ1048576": " "}, {"XFD1048576": " ", "XFD3": "?"}])
def test_a_workbook_has_times_and_durations_and_may_have_a_far_stray_cell(read, strays):
    rows = [[datetime.time(8, row), datetime.timedelta(hours=20 + row), row / 8, row % 2] for row in range(8)]
    table = read(saved([["taken", "wait", "x", "y"], *rows], **strays)).source
    steps = np.arange(8)
    np.testing.assert_array_equal(table.values.T, [28_800 + 60 * steps, 3600 * (20 + steps), steps / 8])


def test_a_later_workbook_is_read_from_the_same_sheet(read, tmp_path):
    book = openpyxl.Workbook()
    for title, age in (("may", 30), ("june", 50)):
        sheet = book.create_sheet(title)
        for row in [["age", "y"], *([age, row % 2] for row in range(6))]:
            sheet.append(row)
    book.save(content := io.BytesIO())
    recipe = read(content.getvalue(), sheet="june")
    assert (read_cases(tmp_path / "t.csv", recipe.source.header, "y", recipe.profile.table_format).values == 50).all()


def test_a_very_long_cell_is_read(read):
    assert len(read(f'x,y\n"{"1" * 140_000}x",no\n' + "a,no\nb,yes\n" * 3 + "Source: us\n").source.labels) == 7


def test_a_small_file_that_swells_is_refused_early(read, monkeypatch):
    monkeypatch.setattr(limits, "_HARMLESS_BYTES", 10_000)
    with pytest.raises(InputError, match="unpacks to over 200 times its size"):
        read(gzip.compress(b"0,1\n" * 1_000_000))


def test_an_outsize_spec_is_refused_unread(tmp_path):
    with (path := tmp_path / "spec.yaml").open("wb") as file:
        file.truncate(3_000_000)
    with pytest.raises(InputError, match="limit for a spec"):
        open_document(path)


@pytest.mark.parametrize(
    "line",
    ["alphas: [0,05, 0,1]", "alphas: [0,5]", "budgets: [2,5, 10]", "budgets: [1,000]", "costs: {ecg: 12,5, hdl: 1}"],
)
def test_a_decimal_comma_in_a_spec_is_refused(tmp_path, line):
    with pytest.raises(InputError, match=r"line 2, \w+: \d+,\d+ may have a decimal comma"):
        open_document(written(tmp_path / "spec.yaml", f"seeds: 1\n{line}\n"))


def test_a_spec_keeps_lists_without_spaces_and_the_zeros_of_names(tmp_path):
    text = "alphas: [0,0.1]\nseeds: [0,1,2]\ndatasets: [{positive: 01, drop: [250.10, 7], costs: {007: 1.50}}]"
    assert open_document(written(tmp_path / "spec.yaml", text)).content == {
        "alphas": [0, 0.1],
        "seeds": [0, 1, 2],
        "datasets": [{"positive": "01", "drop": ["250.10", 7], "costs": {"007": 1.5}}],
    }
