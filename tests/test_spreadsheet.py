import pandas as pd
import pytest

from afaray.spreadsheet import as_text, unguarded

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "  =1", "\t1", "\uff1d1", "'=1"]
HARMLESS = ["ecg", "-5", "-1.5e-3", "a=b", "'quoted'", ""]


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_formulas_are_guarded_and_come_back(dtype):
    frame = pd.DataFrame({"name": pd.Series(FORMULAS + HARMLESS, dtype=dtype)})
    written = as_text(frame)["name"].tolist()
    assert written == [f"'{text}" for text in FORMULAS] + HARMLESS
    assert [unguarded(text) for text in written] == FORMULAS + HARMLESS
    assert frame["name"].tolist() == FORMULAS + HARMLESS


def test_headings_and_the_index_are_guarded_and_numbers_are_not():
    frame = pd.DataFrame([[-1.5, -2, "=x"], [None, 3, None]], columns=["=a", "b", "b"])
    frame.index = pd.Index(["@row", -4], name="=id")
    assert as_text(frame).to_csv(lineterminator="\n") == "'=id,'=a,b,b\n'@row,-1.5,-2,'=x\n-4,,3,\n"
    assert frame.index.name == "=id"
