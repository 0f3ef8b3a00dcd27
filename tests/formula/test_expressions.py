import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from estimators.data.table import Table, as_table
from estimators.errors import InvalidData, InvalidFormula
from estimators.formula.derivative import derivative
from estimators.formula.evaluate import Scope
from estimators.formula.ordering import RowSpec
from estimators.formula.parser import parse_expression
from estimators.formula.syntax import Name
from estimators.regression import ols

NA = np.nan
DATA = {
    "a": [1, 2, NA, 4],
    "s": ["x", "y", "x", None],
    "d": pd.to_datetime(["2020-01-31", "2020-02-29", "2020-03-31", "2020-05-31"]),
    "id": [2**60, 2**60 + 1, 2**60, 2**60 + 1],
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-a^2 + 2^-1 * 2^3^0", [0, -3, NA, -15]),
        ("8 / a / 2 - 1 - 1", [2, 0, NA, -1]),
        ("a^0", [1, 1, NA, 1]),
        ("a > 1", [0, 1, NA, 1]),
        ("not a == 1 and s == 'y'", [0, 1, 0, NA]),
        ("a > 3 or s != 'y'", [1, 0, 1, 1]),
        ("a in [1, 4]", [1, 0, NA, 1]),
        ("s in ['y', \"z\"]", [0, 1, 0, NA]),
        ("ifelse(is_missing(a), 0, a)", [1, 2, 0, 4]),
        ("ifelse(a > 1, log(a - 1), -1)", [-1, 0, NA, np.log(3)]),
        ("ifelse(a > 1, 'big', s) == 'x'", [1, 0, NA, 0]),
        ("d >= '2020-03-01'", [0, 0, 1, 1]),
        ("id == 1152921504606846977", [0, 1, 0, 1]),
        ("(a > 1) == TRUE", [0, 1, NA, 1]),
        ("L(a, 1)", [NA, 1, 2, NA]),
        ("L(a, -2)", [NA, NA, 4, NA]),
        ("D(a * 2)", [NA, 2, NA, NA]),
    ],
)
def test_values_and_gaps(text, expected):
    column = Scope(as_table(DATA), RowSpec(time="d")).evaluate(parse_expression(text))
    assert_allclose(column.values, expected)
    assert np.array_equal(np.zeros(4, bool) if column.missing is None else column.missing, np.isnan(expected))


@pytest.mark.parametrize(
    ("where", "error", "message"),
    [
        ("a = 1", InvalidFormula, "'=='"),
        ("a %in% c(1, 3)", InvalidFormula, r"a in \[1, 2\]"),
        ("1 < a < 3", InvalidFormula, "chained"),
        ("a", InvalidData, "not true or false"),
        ("s == 1", InvalidData, "holds text"),
        ("d > 2020", InvalidData, "holds dates"),
        ("a == '1'", InvalidFormula, "without quotes"),
        ("log(a - 2) > 0", InvalidData, "not finite in row 1"),
    ],
)
def test_a_doubtful_condition_is_refused(where, error, message):
    with pytest.raises(error, match=message) as caught:
        ols(DATA, "a ~ 1", where=where)
    assert caught.value.field == "where"


@pytest.mark.parametrize(
    "text", ["a * exp(b * a)", "a^b + b^a", "-a^3 / (1 + a)", "sqrt(abs(1 - a)) - log(a * b)", "ifelse(a > 1, a^2, b)"]
)
def test_derivatives_match_differences(text):
    def at(node, step):
        return Scope(Table.of({"a": np.array([0.5, 2.0]) + step, "b": np.array([1.5, 0.3])})).numbers(node)

    node = parse_expression(text)
    for _ in range(2):
        slope = derivative(node, Name("a"))
        assert_allclose(at(slope, 0), (at(node, 1e-6) - at(node, -1e-6)) / 2e-6, rtol=1e-6, atol=1e-8)
        node = slope


def test_lags_follow_time_within_entity_and_reach_outside_where():
    data = {"id": list("babbaab"), "t": [1995, 1990, 1990, 2005, 2000, 1995, 2010], "x": [2, 10, 1, 4, 30, 20, 5]}
    lagged = Scope(as_table(data), RowSpec(entity="id", time="t")).numbers(parse_expression("L(x, 1)"))
    assert_allclose(lagged, [1, NA, NA, NA, 20, 10, 4])
    assert ols(data, "x ~ L(x, 1)", entity="id", time="t", where="t > 1990").nobs == 4


def test_without_time_the_rows_of_an_entity_are_consecutive():
    data = {"id": list("abab"), "x": [1, 10, 2, 20]}
    assert_allclose(Scope(as_table(data), RowSpec(entity="id")).numbers(parse_expression("L(x)")), [NA, NA, 1, 10])


def test_a_repeated_period_names_both_rows():
    with pytest.raises(InvalidData, match="Rows 2 and 4 both have id a and t 2"):
        ols({"id": list("aaba"), "t": [1, 2, 2, 2], "x": [1, 2, 3, 4]}, "x ~ L(x, 1)", entity="id", time="t")
