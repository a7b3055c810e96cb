import gzip

import numpy as np
import pytest

from afaray.data.table import read_table
from afaray.errors import InputError

CLEAN = "age,sex,y\n" + "30,f,no\n41.5,m,yes\n,f,no\n" * 3


def read(tmp_path, content, **options):
    path = tmp_path / "clinic.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, options.pop("target", "y"), **options)


def test_numbers_stay_numbers_and_text_becomes_categories(tmp_path):
    table = read(tmp_path, CLEAN)
    assert (table.header.columns, table.header.categories) == (("age", "sex"), (None, ("f", "m")))
    assert table.header.classes == ("no", "yes") and table.labels[:3].tolist() == [0, 1, 0]
    np.testing.assert_array_equal(table.values[:3], [[30, 0], [41.5, 1], [np.nan, 0]])


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        CLEAN.encode("utf-16"),
        gzip.compress(CLEAN.encode()),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n"),
        "\n" + CLEAN.replace("yes\n", "yes\n,,\n\n"),
        CLEAN.replace("\n,f", "\nN/A,f"),
        CLEAN.replace("30", '"3e1"'),
        "".join(f"{row - 1 if row else ''},{line}\n" for row, line in enumerate(CLEAN.splitlines())),
    ],
)
def test_other_ways_to_save_a_table_give_the_same_rows(tmp_path, content):
    clean, other = read(tmp_path, CLEAN), read(tmp_path, content)
    assert (other.header, other.identity()) == (clean.header, clean.identity())


def test_numeric_classes_are_named_and_ordered_as_numbers(tmp_path):
    assert read(tmp_path, "x,y\n" + "1,10.0\n1,2\n1,10\n1,2.0\n" * 2).header.classes == ("2", "10")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no rows"),
        (CLEAN.replace("sex,y", "sex,Y2"), "line 1: unknown column 'y'. Did you mean 'Y2'"),
        (CLEAN.replace("sex", "age"), "2 columns are named 'age'"),
        (CLEAN.replace("age", ""), "column 1 has no name"),
        ("Ward 7,,\n" + CLEAN, "line 1: .*If this line is a title"),
        (CLEAN + "1,f,Yes\n" * 3, "line 11, column 'y': 'Yes' is spelt in another letter case"),
        (CLEAN + "pending,f,no\n" * 9, "line 11, column 'age': 'pending' is not a plain number"),
        (CLEAN + '1,f,"no\n' + "1,f,no\n", "line 11: .*Check its quotes"),
        ("dose,y\n" + "".join(f"{row} mg,{row % 2}\n" for row in range(20)), "line 2, column 'dose': '0 mg' is not"),
        (CLEAN + "1,f\n", "line 11: 2 cells"),
        (CLEAN + "1,f,no,9\n", "line 11: 4 cells"),
        (CLEAN + "1,f,\n", "line 11, column 'y': the cell gives no class"),
        (CLEAN + "1,f,maybe\n", "line 11, column 'y': 'maybe' is a class of fewer than 3 rows"),
        (CLEAN.replace("yes", "no"), "one class only"),
        (CLEAN + "inf,f,no\n", "line 11, column 'age': 'inf' is infinite"),
        (CLEAN + "old,f,no\n", "line 11, column 'age': 'old' is not a plain number"),
        (CLEAN.replace(",", ";").replace("41.5", "41,5").replace("30", "30,0"), "line 2, column 'age': '30,0' is not"),
        ((CLEAN + "1,é,no\n").encode("cp1252"), "line 11: this is not UTF-8"),
        ("id,y\n" + "".join(f"p{row},{row % 2}\n" for row in range(300)), "'id' has 300 different texts.*'drop'"),
    ],
)
def test_what_cannot_be_read_with_certainty_is_refused_with_its_place(tmp_path, content, message):
    with pytest.raises(InputError, match=f"clinic.csv.*{message}"):
        read(tmp_path, content)


def test_codes_that_are_equal_as_numbers_stay_apart(tmp_path):
    table = read(tmp_path, "icd,y\n" + "250.1,a\n250.10,b\n042,a\n42,b\n,a\n" * 2, categorical=["icd"])
    assert table.header.categories == (("042", "42", "250.1", "250.10"),)
    np.testing.assert_array_equal(table.values[:5, 0], [2, 3, 0, 1, np.nan])


def test_a_header_of_many_thousand_columns_is_read(tmp_path):
    header = ",".join(f"{'gene' * 100}{column}" for column in range(400))
    assert read(tmp_path, f"{header},y\n" + "".join("1," * 400 + f"{row % 2}\n" for row in range(6))).values.shape == (
        6,
        400,
    )


def test_a_dropped_column_need_not_be_readable(tmp_path):
    assert read(tmp_path, CLEAN + "old,f,no\n", drop=["age"]).labels.shape == (10,)
