"""The typing rules, on the same cells in JSON and in a file."""

import json
import math

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from estimators.data.frames import series_column
from estimators.errors import InvalidData
from tests.data.samples import cells_of, read, table_of

LONG = 2**53


def as_json(cells):
    return json.dumps({"x": cells})


def as_file(cells):
    return "row\tx\n" + "".join(f"{row}\t{cell}\n" for row, cell in enumerate(cells))


@pytest.fixture(params=[as_json, as_file])
def write(request):
    return request.param


@pytest.mark.parametrize(
    ("cells", "kind", "expected"),
    [
        (["1", " 2.5 ", "-3e2", "+.5", ""], "number", [1, 2.5, -300, 0.5, None]),
        (["1", "NA", "N/A", "#N/A", "NaN", ".", "n/a", "#DIV/0!"], "number", [1, *[None] * 7]),
        (["1.234", "2.345"], "number", [1.234, 2.345]),
        (["1,5", "1,234"], "number", [1.5, 1.234]),
        (["1,234.5", "2,345", "12,34,567"], "number", [1234.5, 2345, 1234567]),
        (["1.234,5", "9.271", "1.000.000"], "number", [1234.5, 9271, 1e6]),
        (["1\xa0234,5", "2'000", "\u22123"], "number", [1234.5, 2000, -3]),
        (["$1,234", "-$2", "($3)", "$-4", "5-"], "number", [1234, -2, -3, -4, -5]),
        (["12,5 €", "€3"], "number", [12.5, 3]),
        (["7.1%", "-50 %", "0"], "number", [0.071, -0.5, 0]),
        (["1", "Inf", "-inf"], "number", [1, math.inf, -math.inf]),
        ([str(LONG + 1), str(LONG), "NA", "7"], "number", [LONG + 1, LONG, None, 7]),
        (["1" * 30, "1" * 29 + "2"], "number", [int("1" * 30), int("1" * 29 + "2")]),
        (["TRUE", "false", "NA"], "boolean", [True, False, None]),
        (["007", "012", "123"], "text", ["007", "012", "123"]),
        (["F", "T"], "text", ["F", "T"]),
        (["Zu\u0308rich ", "a\xa0b", ""], "text", ["Zürich", "a b", None]),
        (["2021-01-05", "2021/2/3", "."], "date", ["2021-01-05", "2021-02-03", None]),
        (["03/04/2021", "13/04/2021"], "date", ["2021-04-03", "2021-04-13"]),
        (["3/4/21", "4/13/99"], "date", ["2021-03-04", "1999-04-13"]),
        (["03.04.2021", "3 Apr 2021", "April 3rd, 2021", "03apr2021", "3-Apr-21"], "date", ["2021-04-03"] * 5),
        (["2021-04-03T13:30:00+02:00", "2021-04-03 1:30 PM"], "date", ["2021-04-03T13:30"] * 2),
        (["Apr 2021", "05/2021"], "date", ["2021-04-01", "2021-05-01"]),
        (["2020Q1", "2020-02"], "text", ["2020Q1", "2020-02"]),
    ],
)
def test_cells_are_read_alike_everywhere(write, cells, kind, expected):
    column = table_of(write(cells))["x"]
    assert (column.kind, cells_of(column), column.fault) == (kind, expected, None)


@pytest.mark.parametrize(
    ("cells", "row"),
    [
        (["1", "2", "three"], 3),
        (["$1", "ask", "$3"], 2),
        (["1,5", "2,5", "1.5"], 3),
        (["1.5", "07", "2.5"], 2),
        (["$1", "$2", "€3"], 3),
        (["5%", "6%", "7"], 3),
        (["2021-01-05", "2021-02-30", "2021-03-01"], 2),
        (["1", "2", "10²"], 3),
    ],
)
def test_a_stray_cell_keeps_a_column_from_being_numbers_or_dummies(write, cells, row):
    column = table_of(write(cells))["x"]
    assert cells_of(column) == cells
    with pytest.raises(InvalidData) as caught:
        column.numbers("x")
    assert caught.value.row == row and cells[row - 1] in caught.value.message


@pytest.mark.parametrize(
    ("cells", "option", "settled", "expected"),
    [
        (["1,234", "950"], "read.decimal", {"decimal": ","}, [1.234, 950]),
        (["1,234", "950"], "read.decimal", {"decimal": "."}, [1234, 950]),
        (["03/04/2021"], "read.types", {"types": {"x": "date_dmy"}}, ["2021-04-03"]),
        (["03/04/2021"], "read.types", {"types": {"X": "date_mdy"}}, ["2021-03-04"]),
    ],
)
def test_an_ambiguous_column_names_the_option_that_settles_it(write, cells, option, settled, expected):
    with pytest.raises(InvalidData, match=option):
        read(write(cells))
    assert read(write(cells), **settled)["x"] == expected


@pytest.mark.parametrize(
    ("cells", "kind", "expected"),
    [(["007", "12"], "number", [7, 12]), (["1", "2"], "text", ["1", "2"]), (["yes", "0"], "boolean", [True, False])],
)
def test_a_declared_type_wins(write, cells, kind, expected):
    assert read(write(cells), types={"x": kind})["x"] == expected


@pytest.mark.parametrize("kind", ["number", "boolean", "date"])
def test_a_cell_that_is_not_as_declared_is_an_error(write, kind):
    with pytest.raises(InvalidData, match="'word' in row 1"):
        read(write(["word"]), types={"x": kind})


def test_markers_among_text_depend_on_the_source():
    assert read(as_json(["NA", "BW"]))["x"] == ["NA", "BW"]
    assert read('"","x","y"\n"1",NA,1\n"2","NA",NA\n"3","BW",3\n') == {"x": [None, "NA", "BW"], "y": [1, None, 3]}
    for bare in ("x,y\nNA,1\nBW,2\n", '"x","y"\nNA,1\nBW,2\n', 'x,y\nNA,1\n"B,W",2\n'):
        assert cells_of(table_of(bare)["y"]) == [1, 2]
        with pytest.raises(InvalidData, match=r"read\.missing"):
            read(bare)
        assert [read(bare, missing=missing)["x"][0] for missing in (["NA"], [])] == [None, "NA"]


def test_missing_codes_match_by_value_and_leave_the_usual_markers():
    assert read("x\n1\n-99.0\nNA\nrefused\n", missing=["-99", "refused"])["x"] == [1, None, None, None]
    assert read(as_json([1, -99]), missing=[-99])["x"] == [1, None]


def test_other_columns_only_confirm_the_decimal_mark():
    assert read("x;y\n9.271;1,5\n850;2\n")["x"] == [9271, 850]
    assert read('x,y\n"9,271",1.5\n850,2\n')["x"] == [9271, 850]
    for unclear in (
        "x;y\n9.271;1\n850;2\n",
        "x;y\n9.271;1.5\n850;2\n",
        'x,y\n"45,000","1,3"\n850,2\n',
        'x,y\n9.271,"1,5"\n850,2\n',
    ):
        with pytest.raises(InvalidData, match=r"read\.decimal"):
            read(unclear)


def test_a_late_cell_counts_as_much_as_an_early_one():
    early = "x\n" + "12\n" * 400_000
    assert table_of(early + "12.6\n")["x"].values[-1] == 12.6
    assert table_of(early + "007\n")["x"].kind == "text"


def test_two_digit_years_are_not_torn_across_a_century():
    assert table_of("x\n1/13/39\n1/13/40\n")["x"].kind == "text"


@pytest.mark.parametrize(
    ("cells", "kind", "expected"),
    [
        ([1.234, "12,5", None, "NA"], "number", [1.234, 12.5, None, None]),
        ([LONG + 1, LONG, None, 10**30], "number", [LONG + 1, LONG, None, 10**30]),
        ([1e20, 0.5], "number", [1e20, 0.5]),
        ([True, None, "NA"], "boolean", [True, None, None]),
        ([1.5, True], "text", ["1.5", "true"]),
        ([12, "007"], "text", ["12", "007"]),
        ([None, None], "number", [None, None]),
    ],
)
def test_json_values_are_never_coerced(cells, kind, expected):
    column = table_of(as_json(cells))["x"]
    assert (column.kind, cells_of(column)) == (kind, expected)


def test_text_sorts_by_code_point_and_numeric_categories_by_value():
    cells = ["123", "é", "007", "Z", "a"]
    assert table_of(as_json(cells))["x"].labels == series_column(pd.Series(cells)).labels == sorted(cells)
    assert series_column(pd.Series([10, 2, 1], dtype="category")).labels == ["1", "2", "10"]


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_floats_survive_exactly(values):
    for content in (as_json(values), as_file(values), as_file([str(value).replace(".", ",") for value in values])):
        assert (
            list(table_of(content, decimal="," if "\t" in content and "," in content else None)["x"].values) == values
        )


@given(st.lists(st.integers(-(10**25), 10**25), min_size=1))
def test_integers_survive_exactly(values):
    assert read(as_json(values))["x"] == read(as_file(values))["x"] == values
