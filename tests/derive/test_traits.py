"""What a column's source knew survives the steps, and keys match by it."""

import numpy as np
import pandas as pd
import pytest

from estimators.data.column import Column, Fault, Traits
from estimators.data.frames import series_column
from estimators.data.table import Table
from estimators.derive import derive
from estimators.errors import InvalidData

BIG = 2**60


def column(cells, dtype=None, **traits):
    return series_column(pd.Series(cells, dtype=dtype)).knowing(**traits)


def dates(*texts, **traits):
    return column(pd.to_datetime(list(texts)), **traits)


def graded(cells, order):
    return column(pd.Categorical(cells, order, ordered=True))


def coded(cells, **labels):
    return column(cells, value_labels=tuple((float(code), label) for label, code in labels.items()))


def joined(left, right):
    other = Table.of({"k": right, "row": np.arange(len(right.values))})
    return derive(Table.of({"k": left}), [{"join": {"data": other, "on": "k"}}])


def appended(top, bottom):
    return derive(Table.of({"k": top}), [{"append": Table.of({"k": bottom})}]).table["k"]


def written(own):
    return [None if cell != cell else cell for cell in own.cells()]


@pytest.mark.parametrize(
    ("left", "right", "rows"),
    [
        (column(["2011Q3", "2012Q1"]), column(["Q1 2012", "Q3 2011"]), [1, 0]),
        (column(["2011Q3", "2012Q1"]), dates("2012-01-01", period="quarter", stata=True), [None, 0]),
        (dates("2011-09-01", "2011-10-01"), column(["2011m10"]), [None, 0]),
        (dates("2011-09-02"), column(["2011-09-01", "2011-09-02"]), [1]),
        (dates("2020-01-01T12:00+01:00"), dates("2020-01-01T12:00Z", "2020-01-01T11:00Z"), [1]),
        (dates("2020-01-01T12:00+01:00"), dates("2020-01-01T12:00", "2020-01-01T11:00"), [0]),
        (column([BIG + 1, BIG, 5]), column([BIG + 2, BIG + 1]), [1, None, None]),
        (column([BIG + 1, 5]), column([4, 5]), [None, 1]),
        (column([0.7, 1 / 3], "float32"), column([1 / 3, 0.7]), [1, 0]),
        (column([20_000_001, 20_000_002]), column([20_000_002]), [None, 0]),
        (coded([1, 2], small=1, large=2), column(["large", "huge", "vast"]), [None, 0]),
        (coded([1, 2], small=1, large=2), column([2]), [None, 0]),
        (column(["North", "south"], case="folded"), column(["SOUTH", "NORTH"], case="ambiguous"), [1, 0]),
        (column(["North"], case="exact"), column(["NORTH"], case="ambiguous"), [None]),
        (graded(["lo", "hi"], ["lo", "hi"]), column(["hi", "other"]), [None, 0]),
        (column([None, None]), column(["a", None]), [None, None]),
    ],
)
def test_keys_match_by_meaning(left, right, rows):
    table = joined(left, right).table
    assert written(table["row"]) == rows
    assert table["k"].traits.value_labels == left.traits.value_labels


@pytest.mark.parametrize(
    ("left", "right", "words"),
    [
        (column(["2011Q3"]), column(["2011m7"]), "periods of a quarter, and .* periods of a month"),
        (column(["2011m7"]), dates("2011-07-01", "2011-07-02"), "periods of a month, and .* dates"),
        (dates("1970-01-02"), column([1]), "dates, and .* numbers"),
        (column([True]), column([1]), "true and false"),
        (column([BIG + 1]), column([float(BIG)]), "rounded"),
        (column([20_000_001], "float32"), column([20_000_001]), "float32"),
        (coded([1], north=1), coded([1], south=1), "'north' under the code 1, and .* 'south' under the code 1"),
        (coded([1], north=1), coded([2], north=2), "'north' under the code 2"),
        (column(["North"], case="ambiguous"), column(["NORTH"]), "read.labels"),
        (column(["north"], case="folded"), column(["North", "NORTH"]), "multiply"),
        (column([10.1], merged=Fault("has two spellings.")), column([10.1]), "two spellings"),
    ],
)
def test_ambiguous_keys_are_refused(left, right, words):
    with pytest.raises(InvalidData, match=words):
        joined(left, right)


def test_keys_that_differ_in_case_get_a_note():
    [step] = joined(column(["North", "South"]), column(["NORTH", "South"])).steps
    assert (step.matched, [note.code for note in step.notes]) == (1, ["similar_labels"])


@pytest.mark.parametrize(
    ("top", "bottom", "cells", "traits"),
    [
        (column(["Q4 2011"]), column(["2011Q4", "2011Q1"]), ["2011Q4", "2011Q4", "2011Q1"], {"period": "quarter"}),
        (column(["2010-11"]), column(["2012-13"]), ["2010-11", "2012-13"], {"period": "split_year"}),
        (column([BIG + 1]), column([7, None]), [BIG + 1, 7, None], {}),
        (column([0.7], "float32"), column([0.1]), [0.7, 0.1], {"float32": False}),
        (column([0.7], "float32"), column([2]), [0.7, 2], {"float32": True}),
        (coded([1], a=1), coded([2], b=2), [1, 2], {"value_labels": ((1, "a"), (2, "b"))}),
        (column(["ab", "ab"], case="folded"), column(["AB"]), ["ab"] * 3, {"case": "folded"}),
        (graded(["lo"], ["lo", "hi"]), graded(["hi"], ["lo", "hi"]), ["lo", "hi"], {"scale": (1, 0)}),
        (column([None]), dates("2020-01-01T12:00+01:00"), [None, "2020-01-01T12:00+01:00"], {}),
        (
            dates("2020-01-01T12:00+01:00"),
            dates("2020-07-01T12:00+02:00"),
            ["2020-01-01T12:00+01:00", "2020-07-01T12:00+02:00"],
            {"several_offsets": True},
        ),
    ],
)
def test_appended_columns_mean_what_their_parts_did(top, bottom, cells, traits):
    whole = appended(top, bottom)
    assert written(whole) == cells
    assert {name: getattr(whole.traits, name) for name in traits} == traits


@pytest.mark.parametrize(
    ("top", "bottom", "words"),
    [
        (dates("2020-01-01T12:00Z"), dates("2020-01-01T12:00"), "zone"),
        (graded(["a", "b"], ["a", "b"]), graded(["a", "b"], ["b", "a"]), "order"),
        (graded(["a"], ["a"]), column(["b"]), "order"),
        (column(["a"], case="folded"), column(["b", "B"], case="exact"), "read.labels"),
    ],
)
def test_parts_that_disagree_are_refused(top, bottom, words):
    with pytest.raises(InvalidData, match=words):
        appended(top, bottom)


@pytest.mark.parametrize(
    "own",
    [
        column(["2011Q4", "2011Q1"]),
        dates("2011-10-01", "2011-01-01", period="quarter", stata=True),
        dates("2020-01-02T12:00+01:00", "2020-01-01T12:00+01:00"),
        coded([2, 1], small=1, large=2),
        column([0.7, 0.1], "float32"),
        column([BIG + 1, BIG]),
        graded(["hi", "lo"], ["lo", "hi"]),
        column(["b", "a"], case="exact"),
    ],
)
def test_traits_survive_every_step(own):
    table = Table.of({"id": np.array([1.0, 2.0]), "k": own})
    steps = [
        {"drop": "k"},
        {"join": {"data": table, "on": "id"}},
        {"append": table},
        {"define": "k = k"},
        {"aggregate": {"by": ["k", "id"]}},
        {"longer": {"columns": "k"}},
        {"wider": {"id": "id", "names_from": "name", "values_from": "value"}},
        {"where": "id > 0"},
    ]
    found = derive(table, steps).table["k"]
    assert (found.kind, found.traits, written(found)) == (own.kind, table["k"].traits, written(own))


def test_bands_keep_their_order_when_appended():
    bands = derive({"x": [70, 5]}, [{"define": "k = cut(x, [18, 65])"}]).table["k"]
    assert appended(bands, column(["18-65"])).labels == ["<18", "18-65", ">=65"]


def test_ordered_groups_sort_by_their_order():
    table = Table.of({"k": graded(["hi", "lo", "mid"], ["lo", "mid", "hi"])})
    assert written(derive(table, [{"aggregate": {"by": "k"}}]).table["k"]) == ["lo", "mid", "hi"]


def test_a_fault_stays_with_its_column_and_claims_no_new_row():
    broken = Column("text", np.array([0.0, 1.0]), ["a", "b"], Fault("is odd in row 2.", 2, fatal=True), traits=Traits())
    table = derive(Table.of({"k": broken, "x": np.array([1.0, 2.0])}), [{"where": "x == 2"}]).table
    with pytest.raises(InvalidData, match=r"odd in row 2\. Rows are counted in the table that") as caught:
        table["k"]
    assert caught.value.row is None


def test_labels_that_no_row_holds_are_forgotten():
    frame = {"k": ["Q1 2012", "Q4 2011", "Total"]}
    assert derive(frame, [{"where": "k != 'Total'"}]).table["k"].labels == ["Q4 2011", "Q1 2012"]
