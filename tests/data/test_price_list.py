import io
import json

import pandas as pd
import pytest

from afaray.errors import InputError
from tests.data.clinic import clinic, from_frame, planned, written

FRAME = clinic()
PRICES = {"lipids": 12.5, "platelets": 1250, "ward": 3}
LIST = pd.DataFrame({"test": PRICES.keys(), "price": PRICES.values()})
KEYS = {"groups": {"lipids": ["ldl", "hdl"]}, "known": ["age", "sex", "smoker"]}


def prices(tmp_path, content, **keys):
    problem = from_frame(FRAME, costs=written(tmp_path / "prices.csv", content), **KEYS | keys).problem
    return dict(zip(problem.actions, problem.prices.full.tolist(), strict=True))


def as_workbook():
    LIST.to_excel(content := io.BytesIO(), index=False, startrow=2, startcol=1)
    return content.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        "test,price\nlipids,12.5\nplatelets,1250\nward,3\n",
        "lipids,12.5\nplatelets,1250\nward,3",
        "Prices for 2024\n\nTest;Preis\nLipids;12,50 €\nPLATELETS;1.250 €\n\nward ;3,- €\n".encode("cp1252"),
        'code,test,Cost (USD),note\n7,lipids,$12.50,"fasting, early"\n8,platelets,"$1,250",\n9,ward,$3,\n',
        "test\tdays\tprice\r\nlipids\t1\t12.5\r\nplatelets\t2\t1 250\r\nward\t1\t3\r\n".encode("utf-16"),
        "test,price\nage,0\nsex,\nldl,5\nhdl,7.5\nplatelets,1250\nward,3\nward,3\nTotal,1265.5\n",
        "test,price\nlipids,12.5,fasting\nplatelets,1250\nward,3\n",
        "lipids,platelets,ward\n12.5,1250,3\n",
        "# in euros\nlipids: 12.5  # fasting\n'platelets': 1250\nward: 3\n",
        "lipids 12,5\nplatelets 1250\nward 3\n",
        "test,price\nage,free\nsex, $ -   \nlipids,$12.50\nplatelets,$1250\nward,$3\n",
        "test,price,days\nlipids,12.5,1\nplatelets,1250,10\nward,3,2\n",
        json.dumps(PRICES),
        LIST.to_csv(),
        LIST.to_parquet(),
        as_workbook(),
    ],
    ids=range(16),
)
def test_every_way_to_save_a_price_list_gives_its_prices(tmp_path, content):
    assert prices(tmp_path, content) == PRICES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "gives no price for any"),
        ("test,price\nlipid,1\nward,3\n", "line 2: unknown column or group 'lipid'. Did you mean 'lipids'"),
        ("lipid,1\nward,3\nplatelets,4\n", "line 1: unknown column or group 'lipid'"),
        ("test,price\nlipids,1\nward,0\n", "line 3: the price of 'ward' must be greater than 0"),
        ("test,price\nlipids,-1\nward,3\n", "line 2: the price of 'lipids' must be greater than 0"),
        ("test,price\nlipids,1\nward,inf\n", "line 3, column 'price': 'inf' is infinite"),
        ("test,price\nlipids,1\nward,ask\n", "line 3, column 'price': 'ask' is not a number"),
        ("test,price\nlipids,1\nLipids,2\n", "line 3: 'lipids' already has the price 1"),
        ("test,price\nlipids,$1\nward,€2\nplatelets,$3\n", "line 3, column 'price': '€2' is not a number in \\$"),
        ("test,price,\nlipids,12,5\nward,3,\n", "line 2: a number stands under no heading"),
        ("test,price\nlipids,12,5\nward,3\n", "line 2: there are more cells than headings"),
        ("test,price,note\nward,3,\nlipids,$1,250,fasting\n", "line 3: there are more cells than headings"),
        ("test,price,note\nward,3,daily\nlipids,12,50,\n", "line 3: there are more cells than headings"),
        ("test,price,notes\nlipids,12.5\nward,1,040\n", "line 3: is the price 1,040"),
        ("test,price,room\nlipids,7,east\nward,$12,50\n", "line 3: is the price \\$12,50"),
        ("test,price,days\nlipids,7,1\nplatelets,2,3\nward,1,040\n", "line 4: is the price 1,040"),
        ("test,price\nward,3\nPlatelet count,4\n", "line 3: .*Did you mean 'platelets'"),
        ("test,price\nward,3\nLDL cholesterol,4\n", "line 3: .*Did you mean 'ldl'"),
        ("test,price\nlipids,3\nwrad,4\n", "line 3: .*Did you mean 'ward'"),
        pytest.param("ward,3\n" * 200_000, "too many rows", id="long"),
        pytest.param('{"ward":' * 100_000, "no flat mapping", id="deep"),
        ("lipids,12,5\nward,3\n", "has numbers in 'column 2' and 'column 3'"),
        ("test,old,new\nlipids,1,2\nward,3,4\n", "numbers in 'old' and 'new'. Give one column the heading 'price'"),
        ("test,code,price\nlipids,7,ask\nward,8,ask\n", "line 2, column 'price': 'ask' is not a number"),
        ("test,cost centre,amount\nlipids,7,1\nward,8,2\n", "numbers in 'cost centre' and 'amount'"),
        ("test;price\nlipids;1.250\nward;3\n", "line 2, column 'price': '1.250' may have a decimal mark"),
    ],
)
def test_a_bad_price_list_is_refused_with_its_line(tmp_path, content, message):
    with pytest.raises(InputError, match=f"prices.csv.*{message}"):
        prices(tmp_path, content, default_cost=1)


def test_tests_that_the_table_lacks_are_passed_over_with_a_word(tmp_path):
    text = "test,price\nMRI,on request\nCT,900\nPET,ask\nlipids,12.5\nplatelets,1250\nplatelet function,9\nward,3\n"
    assert prices(tmp_path, text) == PRICES
    warnings = from_frame(FRAME, costs=tmp_path / "prices.csv", **KEYS).warnings()
    assert any("passed over: MRI, CT, PET, platelet function." in warning for warning in warnings)


def test_decimal_settles_an_ambiguous_price(tmp_path):
    assert prices(tmp_path, "lipids;1.250\nward;3\n", default_cost=1, decimal=",")["lipids"] == 1250


def test_decimal_outweighs_a_dollar_sign(tmp_path):
    assert prices(tmp_path, "lipids;$1.250\nward;$3\n", default_cost=1, decimal=",")["lipids"] == 1250


def test_one_workbook_may_hold_the_table_and_its_prices(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "clinic.xlsx") as book:
        LIST.to_excel(book, sheet_name="prices", index=False)
        FRAME.to_excel(book, sheet_name="cases", index=False)
    dataset = planned(path=path, costs=path, target="diagnosis", **KEYS).dataset
    assert dataset.identity() == from_frame(FRAME, costs=PRICES, **KEYS).identity()


def test_a_built_in_data_set_takes_a_price_list(tmp_path):
    path = written(tmp_path / "prices.txt", "Mean_Texture,4\n")
    prices = planned(name="breast_cancer", costs=path, default_cost=1).dataset.problem.prices
    assert prices.full[:3].tolist() == [1, 4, 1]
