"""Whatever arrives, the answer is a table or a clear refusal."""

import gzip
import io
import json
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from hypothesis import given, settings
from hypothesis import strategies as st

from estimators.errors import EstimandError, LimitExceeded
from estimators.runtime.budget import Budget, within
from service.app import create_app
from service.data.readers.files import gunzip
from service.data.stored.description import describe_columns, preview
from service.settings import Settings
from tests.data.samples import CSV, FRAME, table_of, workbook, written

ZEROS = pd.DataFrame({"x": np.zeros(200_000)})
BINARY = {
    "parquet": FRAME.to_parquet(),
    "arrow": written(FRAME.to_feather),
    "stata": written(lambda file: FRAME.to_stata(file, version=118)),
    "old stata": written(lambda file: FRAME.to_stata(file, version=114)),
    "gzip": gzip.compress(CSV.encode(), mtime=0),
    "excel": written(FRAME.to_excel),
}


def zipped(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def far_apart():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "x", 1
    return written(book.save)


REFUSED = {f"truncated {name}": (content[:-30], 422, "cut short") for name, content in BINARY.items()} | {
    "empty": (b"", 422, "empty"),
    "blank": (b" \n\n", 422, "no table"),
    "header only": (b"y,x\n", 422, "no rows"),
    "truncated json": (b'{"x": [1, 2', 422, "JSON"),
    "no table": (b'{"x": [1], "y": 2}', 422, "not a table"),
    "unequal": (b'{"x": [1], "y": [1, 2]}', 422, "'y' has 2"),
    "protected": (b"\xd0\xcf\x11\xe0" + bytes(600) + "EncryptedPackage".encode("utf-16-le"), 422, "password"),
    "noise": (np.random.default_rng(1).bytes(5000), 415, "no known format"),
    "pdf": (b"%PDF-1.7\n1 0 obj\n", 415, "no known format"),
    "page": (b"<!DOCTYPE html>\n<html>", 415, "no known format"),
    "zip": (zipped(one=CSV, two=CSV), 422, "read.member"),
    "far cell": (far_apart(), 413, "far from the table"),
    "deep": (b"[" * 100_000, 413, "max_json_nesting"),
}
PAST_A_LIMIT = {
    "gzip": (gzip.compress(b"x\n" + b"0\n" * 600_000), "max_body_bytes"),
    "excel": (zipped(**{"xl/workbook.xml": " " * 1_200_000}), "max_body_bytes"),
    "parquet": (ZEROS.to_parquet(), "max_body_bytes"),
    "arrow": (written(ZEROS.to_feather), "max_body_bytes"),
    "rows": (b"x\n" + b"0\n" * 300_001, "max_rows"),
    "columns": (b"a,b,c,d\n1,2,3,4\n", "max_columns"),
    "records": (json.dumps([{name: 1} for name in "abcd"]), "max_columns"),
    "sheet": (workbook(s=[list("abcd"), [1, 2, 3, 4]]), "max_columns"),
}


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    limits = {"max_body_bytes": 1_000_000, "max_rows": 300_000, "max_columns": 3}
    return TestClient(create_app(Settings(data_dir=tmp_path_factory.mktemp("strict"), **limits)), "http://127.0.0.1")


@pytest.mark.parametrize("name", REFUSED)
def test_a_bad_file_is_refused_and_stores_nothing(client, name):
    content, status, words = REFUSED[name]
    before = client.get("/v1/datasets").json()
    problem = client.post("/v1/datasets", content=content).json()
    assert problem["status"] == status and words in problem["detail"], problem
    assert client.get("/v1/datasets").json() == before


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_refusal_names_the_limit(strict, name):
    content, limit = PAST_A_LIMIT[name]
    problem = strict.post("/v1/datasets", content=content).json()
    assert problem["status"] == 413 and limit in problem["detail"], problem


def test_a_gzip_bomb_is_refused_far_below_the_default_limit(client):
    problem = client.post("/v1/datasets", content=gzip.compress(bytes(2**22)) * 2000).json()
    assert problem["status"] == 413 and "times its size" in problem["detail"]


def test_a_large_gzip_file_is_refused_by_the_size_that_it_declares(monkeypatch):
    monkeypatch.setattr("service.data.readers.files.LARGE_UNPACKED", 2**20)
    claims = []
    with within(Budget(reserve=claims.append)), pytest.raises(LimitExceeded, match="max_body_bytes"):
        gunzip(gzip.compress(b"0\n" * 5_000_000), Settings(max_body_bytes=9_000_000))
    assert max(claims) == 2 * 2**20


def test_brackets_in_text_are_not_nesting(post):
    data = {"y": [1, 2, 4], "x": [1, 2, 3], "note": ['\\"' + "[" * 100, "\\", "{" * 100]}
    assert post("regression/ols", data=data, formula="y ~ x")["nobs"] == 3


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("multipart/form-data", b"x"),
        ("multipart/form-data; boundary=b", b"x"),
        ("multipart/form-data; boundary=b", b'--b\r\nContent-Disposition: form-data; name="data"\r\n\r\ny,x\n1,2\n'),
    ],
)
def test_a_broken_form_does_not_parse(client, kind, body):
    assert client.post("/v1/datasets", content=body, headers={"Content-Type": kind}).status_code == 400


def reads_or_refuses(content, **options):
    try:
        table = table_of(content, **options)
        assert all(table.stored(name).values.shape == (table.rows,) for name in table.names)
        json.dumps(preview(table), allow_nan=False)
        describe_columns(table)
    except EstimandError as error:
        assert error.message.endswith((".", "?"))


PIECES = [*'0179.,;-+/:%$€()" \t\n\r\0eé', "NA", "inf", "true", "Jan", "2021", "03/04/", "1,234", "9" * 20, "9" * 400]
TEXT = st.lists(st.sampled_from(PIECES), max_size=5).map("".join)
CELL = TEXT | st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | st.sampled_from([10**400, [], {}])
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "decimal": st.sampled_from(".,"),
        "separator": st.sampled_from(",; 1\\]^"),
        "header_row": st.integers(1, 3),
        "footer_rows": st.integers(0, 3),
        "missing": st.lists(TEXT, max_size=2),
        "types": st.fixed_dictionaries({"x": st.sampled_from(["number", "boolean", "text", "date", "date_mdy"])}),
    },
)


@settings(max_examples=200)
@given(st.lists(CELL, max_size=4), OPTIONS)
def test_any_cells(cells, options):
    reads_or_refuses(json.dumps({"x": cells}), **options)


@settings(max_examples=200)
@given(st.sampled_from(["", "x\n", "x,y\n", '"x";"y"\n', "sep=;\n"]), st.lists(TEXT, max_size=6), OPTIONS)
def test_any_text(header, lines, options):
    reads_or_refuses(header + "\n".join(lines), **options)


@settings(max_examples=100)
@given(st.sampled_from(list(BINARY)[:-1]), st.lists(st.tuples(st.floats(0, 0.999), st.integers(0, 255)), max_size=4))
def test_any_damage(name, changes):
    content = bytearray(BINARY[name])
    for place, byte in changes:
        content[int(place * len(content))] = byte
    reads_or_refuses(content)


@pytest.mark.parametrize("text", ['x,y\nz,1\n"a,3\nb,5\n"c,7\nd,8\n', 'x,y\nz,1\n"a,3\n"c,7'])
def test_stray_quotes_do_not_swallow_rows(client, text):
    answer = client.post("/v1/datasets", content=text).json()
    assert answer["code"] == "invalid_data"
    assert "line 3" in answer["detail"]


def test_a_cell_of_several_lines_is_no_stray_quote(client):
    text = 'x,y\r\n"a ""b""\r\nc",3\r\n5" nail,4\r\n\r\nd,"5\n"'
    assert client.post("/v1/datasets", content=text).json()["rows"] == 3
