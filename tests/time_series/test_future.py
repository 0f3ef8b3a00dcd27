"""The regressors at the steps of a forecast."""

import numpy as np
import pandas as pd
import pytest

from estimators.data.statistics import Remembered
from estimators.data.table import as_table
from estimators.errors import InvalidData, InvalidRequest, UnknownColumn
from estimators.formula.definitions import with_definitions
from estimators.formula.design import DesignSpec, build_design
from estimators.formula.terms import model_formula
from estimators.time_series.future import future_of

MONTHS = pd.period_range("2020-01", periods=15, freq="M").astype(str)
WHOLE = pd.DataFrame({"month": MONTHS, "y": np.sin(np.arange(15)), "x": np.arange(15.0) ** 2, "kind": list("abc") * 5})
PAST, AHEAD = WHOLE[:12], WHOLE[12:].drop(columns="y")


def ahead(data, terms, future=None, horizon=3, **options):
    spec = DesignSpec(time="month", **options)
    table = with_definitions(as_table(data).remembering(Remembered()), spec)
    design = build_design(table, model_formula(f"y ~ {terms}", table), spec)
    return future_of(design, design.encoding, future, horizon)


@pytest.mark.parametrize(
    ("data", "future"),
    [
        (PAST, AHEAD),
        (PAST[::-1], AHEAD[::-1]),
        (PAST, AHEAD.drop(columns="month")),
        (PAST, WHOLE),
        (WHOLE.assign(y=PAST.y)[::-1], None),
    ],
)
def test_lags_categories_and_defined_columns_continue_the_data(data, future):
    found = ahead(data, "L(x, 2) + kind + change", future, define="change = D(x)")
    assert found.times == ["2021-01", "2021-02", "2021-03"]
    assert found.values.tolist() == [[1, 1, 1], [100, 121, 144], [0, 1, 0], [0, 0, 1], [23, 25, 27]]


def test_a_function_of_a_column_is_the_fits():
    assert ahead(PAST, "I(x - mean(x))", AHEAD).values[1] == pytest.approx(AHEAD.x - PAST.x.mean())


def test_a_lag_needs_no_future_until_it_runs_out():
    assert ahead(PAST, "L(x, 2)", AHEAD[["month"]], horizon=2).values[1].tolist() == [100, 121]
    with pytest.raises(UnknownColumn, match="no column 'x'"):
        ahead(PAST, "L(x, 2)", AHEAD[["month"]])


@pytest.mark.parametrize("entity", ["store", None])
def test_the_future_of_several_series_gives_the_chosen_one(entity):
    data, future = (pd.concat([rows.assign(store=1, x=-rows.x), rows.assign(store=2)]) for rows in (PAST, AHEAD))
    found = ahead(data, "x + L(x, 1)", future.drop(columns="month"), entity=entity, where="store == 2")
    assert found.values[1:].tolist() == [[144, 169, 196], [121, 144, 169]]


@pytest.mark.parametrize(
    ("future", "error", "words"),
    [
        (None, InvalidRequest, r"step 1 \(month 2021-01\).*horizon to 0"),
        (AHEAD[:2], InvalidRequest, "horizon to 2"),
        (AHEAD[1:], InvalidRequest, "step 1"),
        (AHEAD[:0], InvalidRequest, "step 1"),
        (AHEAD.assign(month="2021-01"), InvalidData, "both have"),
        (AHEAD.assign(month=[1, 2, 3]), InvalidData, "does not continue"),
        (AHEAD.drop(columns="x"), UnknownColumn, "no column 'x'"),
        (AHEAD.assign(x=[1, None, 2]), InvalidData, "missing at step 2"),
        (AHEAD.assign(x=[1, 2, -1]), InvalidData, "not finite in row 3"),
        (AHEAD.assign(kind="z"), InvalidData, "not fitted on"),
    ],
)
def test_a_future_that_falls_short_is_refused(future, error, words):
    with pytest.raises(error, match=words) as caught:
        ahead(PAST, "sqrt(x) + kind", future)
    assert caught.value.field == "future"


@pytest.mark.parametrize("months", [PAST.month, pd.to_datetime(PAST.month)])
def test_the_calendar_and_long_lags_need_no_future(months):
    found = ahead(PAST.assign(month=months), "month(month) + L(x, 3)")
    assert found.values[1:].tolist() == [[1, 2, 3], [81, 100, 121]]
    assert ahead(PAST, "L(x, 3)", frequency="consecutive").values[1].tolist() == [81, 100, 121]
    with pytest.raises(InvalidRequest, match="Give them in future"):
        ahead(PAST, "ifelse(is_missing(L(x, 2)), 0, L(x, 2))")


def test_periods_under_another_name_are_not_ignored():
    with pytest.raises(InvalidData, match="'when' holds periods"):
        ahead(PAST, "x", AHEAD[::-1].rename(columns={"month": "when"}))
