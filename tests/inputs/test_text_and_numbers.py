"""A column keeps what its source knew: that it is text, how it was spelt, its precision and its labels."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from estimators.errors import InvalidData
from estimators.regression import ols
from estimators.statistics import describe
from tests.data.samples import table_of, workbook, written
from tests.inputs.samples import csv, estimates, kept, notes, parquet, slope, stata, table

CODES = table(code=["7.1", "7.10", "7.2"] * 6, sku=["10", "20", "30"] * 6)
WITHIN = ols(CODES.assign(code=CODES.code.factorize()[0]), "y ~ x | code").coefficients["x"].estimate


@pytest.mark.parametrize("write", [parquet, stata, lambda frame: written(frame.to_feather)])
def test_numerals_in_a_string_column_are_text(send, write):
    content = write(CODES)
    assert estimates(send(content, formula="y ~ x | code"))["x"] == approx(WITHIN)
    for formula in ("y ~ sku", "sku ~ x"):
        detail = send(content, 422, formula=formula)["detail"]
        assert "C(sku)" in detail and "read.types" in detail
    assert list(estimates(send(content, formula="y ~ C(sku)"))) == ["Intercept", "C(sku)[20]", "C(sku)[30]"]
    declared = send(content, formula="y ~ sku", read={"types": {"sku": "number"}})
    assert estimates(declared)["sku"] == approx(slope(CODES.y, CODES.sku.astype(int)))
    assert kept(send, content, "sku >= 20") == 12
    assert "in quotes" in kept(send, content, "code == 7.1", 422)


def test_a_time_of_numerals_orders_the_rows_by_value(send):
    frame = table(t=[str(period) for period in range(5, 17)])
    answer = send(parquet(frame.sample(frac=1, random_state=0)), formula="y ~ L(y, 1)", time="t")
    assert estimates(answer)["L(y,1)"] == approx(slope(frame.y[1:], frame.y[:-1]))


@pytest.mark.parametrize(
    "content",
    [
        csv(CODES),
        CODES.to_json(orient="records").encode(),
        workbook(data=[["x", "y", "code"], *([x, y, 7.1 if c == "7.1" else c] for x, y, c, _ in CODES.values)]),
    ],
    ids=["csv", "json", "workbook"],
)
def test_two_spellings_never_merge_in_silence(send, content):
    for fields in ({"formula": "y ~ x | code"}, {"formula": "y ~ C(code)"}, {"formula": "y ~ x", "cluster": "code"}):
        assert "'7.10' in row 2" in send(content, 422, **fields)["detail"]
    assert "read.types" in send(content, 422, formula="y ~ L(x, 1)", entity="code")["detail"]
    assert estimates(send(content, formula="y ~ code"))["code"] == approx(slope(CODES.y, CODES.code.astype(float)))
    assert estimates(send(content, formula="y ~ x | code", read={"types": {"code": "text"}}))["x"] == approx(WITHIN)
    assert send(content, formula="y ~ x | code", read={"types": {"code": "number"}})["absorbed"] == {"code": 2}


SPELLINGS = ["1", "1.", "1.0", "1.00", "+1", "1e0", "1E0", "10", "1e1", "0.5", ".5", "0.50", "-2", "-2.0", "2.25", "$1"]


@given(st.lists(st.sampled_from(SPELLINGS), min_size=1, max_size=6))
def test_a_merge_is_found_exactly_when_there_is_one(cells):
    column = table_of(json.dumps({"a": cells}))["a"]
    assert (column.traits.merged is not None) == (len(set(column.values)) < len(set(cells)))


REGIONS = table(region=["North", "NORTH", "North", "South", "South", "West"] * 3)


def test_letter_case_in_a_text_file_is_ambiguous_until_it_is_settled(send):
    for fields in ({"formula": "y ~ region"}, {"formula": "y ~ x", "where": "region == 'North'"}):
        assert "read.labels" in send(csv(REGIONS), 422, **fields)["detail"]
    assert kept(send, csv(REGIONS), "region == 'South'") == 6
    assert send(csv(REGIONS), formula="y ~ x | region", read={"labels": "exact"})["absorbed"] == {"region": 4}
    folded = send(csv(REGIONS), formula="y ~ 0 + region", read={"labels": "fold"})
    assert estimates(folded)["region[North]"] == approx(REGIONS.y[REGIONS.region.str.lower() == "north"].mean())
    assert kept(send, csv(REGIONS), "region == 'NORTH'", read={"labels": "fold"}) == 9


def test_letter_case_from_other_sources_stays_apart_with_a_note(send):
    answer = send(parquet(REGIONS), formula="y ~ x | region")
    assert answer["absorbed"] == {"region": 4} and "'NORTH'" in notes(answer)["similar_labels"]
    assert [note.code for note in ols(REGIONS, "y ~ region").notes] == ["similar_labels"]
    assert "similar_labels" not in notes(send(parquet(REGIONS), formula="y ~ x"))


def test_a_workbooks_text_cells_do_not_settle_their_own_mark(send):
    content = workbook(data=[["y"], ["3.100"], ["4.250"], ["1.000"]])
    assert "read.decimal" in kept(send, content, "y > 0", 422)
    assert kept(send, content, "y > 3000", read={"decimal": ","}) == 2


def test_text_with_a_level_a_row_is_no_bare_term(send):
    frame = table(volume=[f"{100 + min(row, 20)}.5K" for row in range(30)])
    assert "C(volume)" in send(csv(frame), 422, formula="y ~ volume")["detail"]
    assert len(send(csv(frame), formula="y ~ C(volume)")["coefficients"]) == 21


def test_codes_compare_with_a_number_by_value(send):
    content = csv(table(month=[f"{month:02d}" for month in range(1, 13)]))
    assert [kept(send, content, where) for where in ("month <= 6", "month <= '06'", "month in [1, 12]")] == [6, 6, 2]
    assert "without quotes" in kept(send, content, "month <= '6'", 422)


def test_text_is_ordered_only_where_its_order_is_plain(send):
    content = csv(table(wave=["w9", "w10", "w11"] * 2, month=["Jan", "Apr", "Dec"] * 2, name=list("abcdef")))
    assert "in [...]" in kept(send, content, "wave >= 'w9'", 422)
    assert [kept(send, content, where) for where in ("month >= 'March'", "name < 'c'")] == [4, 2]
    grades = pd.Categorical(["low", "mid", "high", "high"], ["low", "mid", "high"], ordered=True)
    assert kept(send, parquet(table(grade=grades)), "grade >= 'mid'") == 3
    assert describe(table(grade=grades), variables="y", where="grade >= 'mid'").nobs == 3


@pytest.mark.parametrize("where", ["lunch != 'Free'", "not lunch in ['Free']", "poor == 0"])
def test_a_level_that_no_row_holds_is_noted(post, where):
    data = table(lunch=["free", "paid"] * 3)
    lines = ["poor = lunch == 'Free'"] if "poor" in where else []
    answer = post("regression/ols", data=data, formula="y ~ x", where=where, define=lines)
    assert "'free'" in notes(answer)["no_such_level"]
    assert "'free'" in post("regression/ols", 422, data=data, formula="y ~ x", where="lunch == 'Free'")["detail"]


def test_a_note_on_one_request_does_not_reach_the_next(client, post):
    stored = client.post("/v1/datasets", content=csv(table(lunch=["free", "paid"] * 3))).json()["id"]
    assert notes(post("regression/ols", data=stored, formula="y ~ x", where="lunch != 'Free'", include="plots"))
    assert not notes(post("regression/ols", data=stored, formula="y ~ x"))


@pytest.mark.parametrize("write", [parquet, stata])
def test_float32_is_compared_at_its_own_precision(send, write):
    frame = table(share=np.float32([0.1, 0.7, 0.9] * 4), cutoff=[0.7] * 12)
    for where in ("share >= 0.7", "100 * share >= 70", "share in [0.7, 0.9]", "share >= cutoff"):
        assert kept(send, write(frame), where) == describe(frame, variables="y", where=where).nobs == 8
    assert list(estimates(send(write(frame), formula="y ~ C(share, ref=0.7)")))[1:] == [
        "C(share)[0.1]",
        "C(share)[0.9]",
    ]


def test_value_labels_name_the_levels(send):
    frame = table(arm=[1, 2, 3, 4] * 5)
    content = stata(frame, value_labels={"arm": {1: "regular", 2: "small", 3: "aide"}})
    means = frame.groupby("arm").y.mean()
    answer = send(content, formula="y ~ C(arm)", margins="average", predict={"arm": [2, 4]})
    assert list(estimates(answer))[1:] == ["C(arm)[small]", "C(arm)[aide]", "C(arm)[4]"]
    assert [row["term"] for row in answer["margins"]] == list(estimates(answer))[1:]
    assert [row["estimate"] for row in answer["predictions"]] == approx([means[2], means[4]])
    for reference in ("2", "'small'"):
        answer = send(content, formula=f"y ~ C(arm, ref={reference})", predict={"arm": ["aide"]})
        assert [estimates(answer)["Intercept"], answer["predictions"][0]["estimate"]] == approx([means[2], means[3]])
    assert [kept(send, content, where) for where in ("arm == 'small'", "arm >= 'small'", "arm == 2")] == [5, 15, 5]
    assert estimates(send(content, formula="y ~ arm"))["arm"] == approx(slope(frame.y, frame.arm))


@pytest.mark.parametrize("write", [parquet, lambda frame: written(frame.to_feather)])
def test_a_category_of_numbers_is_a_category(send, write):
    frame = table(size=pd.Categorical([10, 2, 5] * 4))
    answer = send(write(frame), formula="y ~ size")
    assert list(estimates(answer)) == ["Intercept", "size[5]", "size[10]"]
    assert list(estimates(answer).values()) == approx(list(ols(frame, "y ~ size").coefficients.columns["estimate"]))
    assert kept(send, write(frame), "size > 2") == 8


def test_a_polars_category_is_read(send):
    frame = pl.DataFrame(REGIONS.to_dict("list")).with_columns(pl.col("region").cast(pl.Categorical))
    assert send(written(frame.write_ipc), formula="y ~ x | region")["absorbed"] == {"region": 4}


def test_advice_about_reading_says_where_it_applies(client, post):
    stored = client.post("/v1/datasets", content=csv(REGIONS)).json()
    assert "read.labels" in stored["columns"][2]["problem"]
    assert "upload its file again" in post("regression/ols", 422, data=stored["id"], formula="y ~ region")["detail"]
    with pytest.raises(InvalidData, match="convert the column itself"):
        ols(table(volume=[f"{row} b" for row in range(30)]), "y ~ volume")


def test_new_rows_are_matched_by_their_own_value_labels(client):
    fitted = pd.DataFrame({"y": [1, 1.2, 5, 5.2, 9, 9.2], "arm": [1, 1, 2, 2, 3, 3]})
    files = {
        "data": stata(fitted, value_labels={"arm": {1: "small", 2: "regular", 3: "aide"}}),
        "predict": stata(pd.DataFrame({"arm": [1, 2]}), value_labels={"arm": {1: "aide", 2: "regular"}}),
    }
    answer = client.post("/v1/regression/ols", files=files, data={"formula": "y ~ C(arm)"}).json()
    assert [row["estimate"] for row in answer["predictions"]] == approx([9.1, 5.1])
