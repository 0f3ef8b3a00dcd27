"""Files as people save them."""

import csv
import datetime
import decimal
import gzip
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest

from estimators.errors import InvalidData, InvalidRequest
from tests.data.samples import COLUMNS, CSV, FRAME, cells_of, read, table_of, workbook, written

HEADER, *LINES = CSV.splitlines()
RECORDS = [dict(zip(COLUMNS, row, strict=True)) for row in zip(*COLUMNS.values(), strict=True)]
ROWS = [list(COLUMNS), *(list(record.values()) for record in RECORDS)]
EUROPEAN = FRAME.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y")


def arrow_stream(file):
    table = pa.Table.from_pandas(FRAME)
    with pa.ipc.new_stream(file, table.schema) as writer:
        writer.write(table)


SAME = {
    "clean": CSV,
    "european": EUROPEAN,
    "tabs": CSV.replace(",", "\t"),
    "pipes": CSV.replace(",", "|"),
    "sep line": "sep=;\r\n" + EUROPEAN,
    "windows-1252": EUROPEAN.encode("windows-1252"),
    "utf-16": CSV.replace(",", "\t").encode("utf-16"),
    "byte-order mark": CSV.encode("utf-8-sig"),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "title": "Wages, by city\n\nExported:,2021-01-01\n,,,,\n" + CSV,
    "group names": "Pay,,Place,,\n" + CSV,
    "empty rows": "\n\n" + "\n".join([HEADER, "", LINES[0], ",,,,", "   ", *LINES[1:], ",,", " , , , , ", ""]),
    "empty columns": "".join(f",{line},,\n" for line in CSV.splitlines()),
    "trailing separators": "\n".join([HEADER, *(line + "," for line in LINES)]),
    "padded": CSV.replace(",", " , "),
    "padded quotes": FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "index": FRAME.to_csv(),
    "R's write.table": FRAME.rename(str).to_csv(sep=" ", quoting=csv.QUOTE_NONNUMERIC, index_label=False),
    "gzip": gzip.compress(CSV.encode()),
    "json columns": json.dumps(COLUMNS),
    "json records": json.dumps(RECORDS, indent=1).encode("utf-8-sig"),
    "json by row": pd.DataFrame(COLUMNS).to_json(),
    "json lines": "\n".join(map(json.dumps, RECORDS)),
    "parquet": FRAME.to_parquet(),
    "arrow file": written(FRAME.to_feather),
    "arrow stream": written(arrow_stream),
    "excel": written(FRAME.to_excel),
    "mid-sheet": workbook(notes=[["Read me"]], data=[["Title"], [], *([None, None, *row] for row in ROWS)], blank=[]),
}


@pytest.mark.parametrize("name", SAME)
def test_an_untidy_file_reads_like_the_clean_one(name):
    assert read(SAME[name]) == COLUMNS


@pytest.mark.parametrize("version", [114, 118])
def test_stata_keeps_codes_years_and_single_precision(version):
    frame = pd.DataFrame(
        {
            "share": np.array([0.1, np.nan], np.float32),
            "code": pd.Categorical(["low", "high"], ["low", "high"]),
            "year": pd.to_datetime(["1999-01-01", "2000-01-01"]),
            "day": pd.to_datetime(["1999-01-05", None]),
            "name": ["NA", ""],
        }
    )
    dates = {"year": "ty", "day": "td"}
    content = written(lambda file: frame.to_stata(file, write_index=False, version=version, convert_dates=dates))
    assert read(content) == {
        "share": [0.1, None],
        "code": [0, 1],
        "year": [1999, 2000],
        "day": ["1999-01-05", None],
        "name": ["NA", None],
    }
    assert table_of(content)["share"].single_precision


@pytest.mark.parametrize("write", [pyarrow.parquet.write_table, pyarrow.feather.write_feather])
def test_arrow_types(write):
    columns = {
        "id": pa.array([2**63 + 1, None, 2**63], pa.uint64()),
        "price": [decimal.Decimal("1.10"), None, decimal.Decimal("2.25")],
        "category": pa.array(["1", "2", None]).dictionary_encode(),
        "time": pa.array([0, 3600, None], pa.timestamp("s", "+01:00")),
        "nothing": pa.nulls(3),
        "stray": ["1", "1", "x"],
        "nested": [[1], [], None],
    }
    table = table_of(written(lambda file: write(pa.table(columns), file)))
    assert [cells_of(table[name]) for name in table.names[:5]] == [
        [2**63 + 1, None, 2**63],
        [1.1, None, 2.25],
        ["1", "2", None],
        ["1970-01-01T01:00", "1970-01-01T02:00", None],
        [None] * 3,
    ]
    assert (table["stray"].fault.row, table.stored("nested").fault.fatal) == (3, True)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Wages, 2021\n\ny,x\n1,2\n3,4\n", {"y": [1, 3], "x": [2, 4]}),
        ("# by me, today\nWages, 2021\ny,x\n1,2\n", {"y": [1], "x": [2]}),
        ("y, x\n1,2\n3,4\n", {"y": [1, 3], "x": [2, 4]}),
        (pd.DataFrame({"x": [1]}, pd.RangeIndex(1990, 1991, name="year")).to_parquet(), {"x": [1], "year": [1990]}),
        ("y,x\n1,2\n\n3,4\n", {"y": [1, 3], "x": [2, 4]}),
        ("land,2019,2020\nChad,1,2\n", {"land": ["Chad"], "2019": [1], "2020": [2]}),
        (",x\n1990,5\n1991,6\n", {"column_1": [1990, 1991], "x": [5, 6]}),
        (",a,b,c\n0,,,\n1,1,2,3\n2,4,5,6\n", {"a": [None, 1, 4], "b": [None, 2, 5], "c": [None, 3, 6]}),
        ('y\n1\n""\n\n  \n3\n', {"y": [1, None, 3]}),
        ('"hourly\r\nwage",x\n1,2\n', {"hourly wage": [1], "x": [2]}),
        ("hourly wage\n1\n2\n", {"hourly wage": [1, 2]}),
        ("y,x,z\n1,,\n,2,\n3,,\n", {"y": [1, None, 3], "x": [None, 2, None], "z": [None] * 3}),
        ('"y","x"\n1,2\nNA,NA\n3,4\n', {"y": [1, None, 3], "x": [2, None, 4]}),
        ('y,note\n1,"a,\nb"\n2,5\'11"\n', {"y": [1, 2], "note": ["a,\nb", "5'11\""]}),
        ("y,x\n", {"y": [], "x": []}),
        (json.dumps({"x": {str(row): row for row in range(11)}}, sort_keys=True), {"x": list(range(11))}),
        ('{"x": {"2": 1, "0": 2}, "y": {"0": 3, "2": 4}}', {"x": [1, 2], "y": [4, 3]}),
        ('[{"x": 1}, {"y": 2}]', {"x": [1, None], "y": [None, 2]}),
    ],
    ids=lambda value: str(value)[:20],
)
def test_layouts(content, expected):
    assert read(content) == expected


@pytest.mark.parametrize(
    ("content", "words", "settled"),
    [
        ("x,x\nX,y\n1,2\n", "repeated.*read.header_row", {"header_row": 2}),
        ("X,y\n1,2\nSource: a survey\n", "line 3 has 1 cells.*read.last_row to 2", {"footer_rows": 1}),
        ("X,y\n1,2\nTotal,2\n", "'Total'.*read.footer_rows", {"footer_rows": 1}),
        (workbook(s=[["X", "y"], [1, 2], ["Total", 2]]), "'Total'.*read.footer_rows", {"footer_rows": 1}),
        (workbook(a=ROWS, b=[["X", "y"], [1, 2]]), "'a', 'b'.*read.sheet", {"sheet": "b"}),
        (workbook(a=ROWS, b=[["X", "y"], [1, 2]]), "'a', 'b'.*read.sheet", {"sheet": 2}),
    ],
    ids=range(6),
)
def test_an_ambiguous_file_names_the_option_that_settles_it(content, words, settled):
    with pytest.raises(InvalidData, match=words):
        read(content)
    assert read(content, **settled) == {"X": [1], "y": [2]}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("y,x\n1,2\n3,4,5\n6,7\n", "line 3 has 3 cells"),
        ("y,x\n1,1,234\n2,2,345\n", "line 2 has 3 cells"),
        ("y,x\n" + "1,2\n" * 400_000 + "3\n", "line 400002 has 1 cells"),
        ('y,x\n1,"a\n2,b\n3,c\n', "never closes"),
        ("1,2\n3,4\n", "where the column names should be"),
        ("x\n1,5\n2,5\n", "read.separator"),
    ],
    ids=range(6),
)
def test_cells_are_never_shifted_or_swallowed(content, words):
    with pytest.raises(InvalidData, match=words):
        read(content)


def test_a_header_repeated_among_the_rows_is_named():
    with pytest.raises(InvalidData, match="header repeated in row 2"):
        table_of("y,x\n1,2\ny,x\n3,4\n")["x"].numbers("x")


def test_repeated_names_leave_their_columns_and_the_others_usable():
    table = table_of("y,x,x\n1,2,3\n")
    assert [cells_of(table[name]) for name in ("y", "x_1", "x_2")] == [[1], [2], [3]]


def test_excel_s_error_cells_are_missing_and_counted(client):
    day = datetime.datetime(2021, 1, 5, 12)
    rows = [["x", "g", "at"], [1, "a", day], ["#DIV/0!", "#N/A", "#REF!"], [], [1.234, "b", None]]
    dataset = client.post("/v1/datasets", content=workbook(data=rows)).json()
    assert dataset["read"] == {"format": "excel", "sheet": "data", "header_row": 1, "error_cells": 3}
    assert [list(row.values()) for row in dataset["preview"]] == [
        [1, "a", "2021-01-05T12:00"],
        [None, None, None],
        [1.234, "b", None],
    ]


def test_an_unknown_sheet_offers_the_nearest():
    with pytest.raises(InvalidRequest, match="'wages'"):
        read(workbook(wages=ROWS), sheet="wage")
