"""Rows that are not data are refused, and following the error's advice gives the clean file's answer."""

import io
import re
import zipfile

import openpyxl
import pandas as pd
import pyreadstat
import pytest
import xlsxwriter
from pytest import approx

from tests.data.samples import read, workbook, written
from tests.inputs.samples import csv, estimates, kept, slope, table

CLEAN = table(date=pd.date_range("2019-01-13", periods=10).strftime("%m/%d/%Y"))[["date", "x", "y"]]
HEADER, ROWS = list(CLEAN.columns), CLEAN.to_numpy().tolist()
SLOPE = slope(CLEAN.y, CLEAN.x)
TOTAL, SOURCE = ["Total", 55, -70], ["Source: a survey", None, None]
UNTIDY = {
    "codes": [HEADER, ["Transform:", 5, 2], *ROWS],
    "two rows of codes": [["Title", None, None], [], HEADER, ["factors", 1, 0], [], ["transform", 5, 2], *ROWS],
    "units": [HEADER, [None, "kg", "USD"], *ROWS],
    "short units": [HEADER, ["all in thousands"], *ROWS],
    "total": [HEADER, *ROWS, TOTAL],
    "total first": [HEADER, TOTAL, *ROWS],
    "total and average": [HEADER, *ROWS, [], TOTAL, ["Average", 5.5, -7]],
    "total above notes": [["Title", None, None], HEADER, *ROWS[:4], [], *ROWS[4:], TOTAL, [], SOURCE, SOURCE],
    "total above a short note": [HEADER, *ROWS, TOTAL, SOURCE[:1]],
    "second table": [HEADER, *ROWS, TOTAL, [], ["Annual", None, None], [None, "x", "y"], [2019, 14, -3]],
    "second table with a short title": [HEADER, *ROWS, [], ["Annual"], HEADER, [2019, 14, -3]],
}


def as_text(rows, end="\n"):
    return "".join(",".join("" if cell is None else str(cell) for cell in row) + end for row in rows).encode()


@pytest.mark.parametrize("write", [as_text, lambda rows: as_text(rows, "\r\n"), lambda rows: workbook(data=rows)])
@pytest.mark.parametrize("name", UNTIDY)
def test_following_the_advice_gives_the_clean_answer(client, name, write):
    options = {}
    for _ in range(3):
        response = client.post(
            "/v1/regression/ols", files={"data": write(UNTIDY[name])}, data={"formula": "y ~ x", **options}
        )
        if response.status_code == 200:
            break
        option, value = re.search(r"(read\.(?:skip_rows|last_row)) to (\d+)", response.json()["detail"]).groups()
        options[option] = value
    assert options
    assert (response.json()["nobs"], estimates(response.json())["x"]) == (10, approx(SLOPE))


def test_a_total_is_found_above_footer_rows_and_can_be_kept(send):
    content = as_text([HEADER, *ROWS, TOTAL, SOURCE])
    assert "last_row to 11" in send(content, 422, formula="y ~ x", read={"footer_rows": 1})["detail"]
    assert send(content, formula="y ~ x", read={"footer_rows": 1, "last_row": 11})["nobs"] == 10
    assert send(content, formula="y ~ x", read={"footer_rows": 0})["nobs"] == 11


def test_rows_that_only_look_odd_are_data(send):
    grades = table(grade=["Good", "Poor", "Good", "Poor", "Average"])[["grade", "x", "y"]]
    assert send(csv(grades), formula="y ~ x")["nobs"] == 5
    assert send(as_text([HEADER, *ROWS[:5], [], ["n/a", "NA", "NA"], *ROWS[5:]]), formula="y ~ x")["nobs"] == 10


def test_cells_merged_down_a_column_hold_their_value():
    book = openpyxl.Workbook()
    for row in ([], [None, "country", "y"], [None, "A", 1], [None, None, 2], [None, "B", 3], [None, None, 4]):
        book.active.append(row)
    book.active.merge_cells("B3:B4")
    assert read(written(book.save))["country"] == ["A", "A", "B", None]


def formulas_without_values(file):
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        for place, row in enumerate([["y", "z"], [1, "=A2*2"], [], [2, "=A4*2"]]):
            sheet.write_row(place, 0, row)


@pytest.mark.parametrize(
    "content",
    [workbook(data=[["y", "z"], [1, "=A2*2"], [2, 4]]), written(formulas_without_values)],
    ids=["none", "zero"],
)
def test_a_formula_with_no_computed_value_is_named(send, content):
    assert "row 2 whose value was never computed" in kept(send, content, "z > 0", 422)
    assert kept(send, content, "y > 0") == 2


@pytest.mark.parametrize(
    "new",
    [
        b"x\n1\n\n3\n\n",
        b"x,z\n1,1\n,\n3,3\n",
        b"x,z\r\n1,1\r\n \r\n3,3\r\n",
        b"x\r\r\n1\r\r\n\r\r\n3\r\r\n",
        workbook(data=[["x"], [1], [], [3]]),
    ],
)
def test_an_empty_row_keeps_its_place_in_predict(client, new):
    files = {"data": as_text(UNTIDY["codes"]), "predict": new}
    answer = client.post("/v1/regression/ols", files=files, data={"formula": "y ~ x", "skip_rows": "1"}).json()
    first, empty, last = (row["estimate"] for row in answer["predictions"])
    assert empty is None and last - first == approx(2 * SLOPE)


def test_spss_has_labels_and_missing_codes(send, tmp_path):
    frame = table(arm=[1.0, 2, 1, 2, 9, 1], sku=list("123123"), day=pd.date_range("2020-01-01", periods=6).date)
    options = {"variable_value_labels": {"arm": {1: "old", 2: "new"}}, "missing_ranges": {"arm": [9]}}
    pyreadstat.write_sav(frame, tmp_path / "a.sav", row_compress=True, **options)
    content = (tmp_path / "a.sav").read_bytes()
    answer = send(content, formula="y ~ C(arm)")
    assert (answer["nobs"], list(estimates(answer))) == (5, ["Intercept", "C(arm)[new]"])
    assert kept(send, content, "day > '2020-01-04'") == 2
    assert "C(sku)" in send(content, 422, formula="y ~ sku")["detail"]
    assert "cannot be read as SPSS" in send(content[:300], 422, formula="y ~ x")["detail"]


def test_sas_transport_files(send, tmp_path):
    pyreadstat.write_xport(CLEAN[["x", "y"]], tmp_path / "a.xpt")
    assert estimates(send((tmp_path / "a.xpt").read_bytes(), formula="y ~ x"))["x"] == approx(SLOPE)


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def test_a_zip_of_one_table_or_of_several(send):
    one = {"data/a.xlsx": workbook(data=[HEADER, *ROWS]), "README.txt": "notes", "__MACOSX/._a": "x"}
    assert estimates(send(zipped(one), formula="y ~ x"))["x"] == approx(SLOPE)
    several = zipped(one | {"b.csv": csv(CLEAN[:5])})
    assert "read.member" in send(several, 422, formula="y ~ x")["detail"]
    assert send(several, formula="y ~ x", read={"member": "b.csv"})["nobs"] == 5
    assert "inside an archive" in send(zipped({"a.zip": several}), 415, formula="y ~ x")["detail"]


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("places", [["Oslo", "Rome"], ["New York", "Rome"]])
def test_columns_aligned_by_spaces(send, index, places):
    text = CLEAN.assign(place=places * 5).to_string(index=index, col_space=12)
    answer = send(text.encode(), formula="y ~ x", where="place != 'Bern'")
    assert (answer["nobs"], estimates(answer)["x"]) == (10, approx(SLOPE))


def test_a_given_encoding(send):
    content = csv(CLEAN).decode().encode("utf-16-le")
    assert "read.encoding" in send(content, 415, formula="y ~ x")["detail"]
    assert estimates(send(content, formula="y ~ x", read={"encoding": "utf-16le"}))["x"] == approx(SLOPE)
    assert read("город\nМосква\n".encode("cp1251"), encoding="cp1251") == {"город": ["Москва"]}  # noqa: RUF001
    for name in ("punycode", "zlib", "nonsense"):
        assert send(content, 422, formula="y ~ x", read={"encoding": name})["code"] == "invalid_request"


def test_missing_codes_by_column(send):
    content = b"age,y\n9,1\n8,9\n9,3\n"
    assert read(content, missing={"Y": [9]}) == {"age": [9, 8, 9], "y": [1, None, 3]}
    assert send(content, 422, formula="y ~ age", read={"missing": {"z": [9]}})["code"] == "unknown_column"


def test_flags_after_numbers(send):
    content = b"geo\ty\nAT 1 b\t4.2 b\nBE\t: c\nCY\t5 ep\nDE\t6.5 \n"
    assert "read.flags" in kept(send, content, "y > 0", 422)
    found = read(content, flags="drop", missing=[":"])
    assert found["y"] == [4.2, None, 5, 6.5] and found["geo"][0] == "AT 1 b"


@pytest.mark.parametrize("label", ["Total (all firms)", "All", "Average"])
def test_other_names_for_a_total(send, label):
    frame = table(firm=["a", "b", "c"] * 20)
    content = csv(frame[["firm", "x", "y"]]) + f"{label},{frame.x.sum()},{frame.y.sum()}\n".encode()
    assert "read.last_row to 61" in send(content, 422, formula="y ~ x")["detail"]


@pytest.mark.parametrize("plain", [0, 3])
def test_magnitudes_are_not_taken_for_flags(send, plain):
    sizes = [f"{900 - row} M" if row % 2 else f"1.{row}1 B" for row in range(20)] + ["950"] * plain
    detail = send(csv(table(size=sizes)), 422, formula="y ~ size")["detail"]
    assert "in full" in detail and "flags" not in detail


def test_aligned_columns_whose_cells_hold_spaces(send):
    frame = table(firm=["General Motors"] * 150 + ["Westinghouse"] * 10, year=range(160))[["y", "x", "firm", "year"]]
    answer = send(frame.to_string(index=False).encode(), formula="y ~ x | firm")
    assert (answer["nobs"], answer["absorbed"]) == (160, {"firm": 2})
