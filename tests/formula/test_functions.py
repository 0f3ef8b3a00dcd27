"""The functions that build variables, against pandas; and what a model remembers of them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

from estimators.batches import batch
from estimators.data.frames import column_series
from estimators.data.table import Table, as_table
from estimators.errors import InvalidData, InvalidFormula, InvalidRequest
from estimators.formula.derivative import derivative
from estimators.formula.evaluate import Scope
from estimators.formula.ordering import RowSpec
from estimators.formula.parser import parse_expression
from estimators.formula.syntax import Name
from estimators.regression import nonlinear, ols
from estimators.time_series import distributed_lag
from tests.data_makers import panel, seeds, table_of

FRAME = panel(3, 12, 8)


def value(frame, text, **order):
    column = Scope(as_table(frame), RowSpec(**order)).evaluate(parse_expression(text)).filling(len(frame))
    return column_series(column)


def untidy(seed):
    frame, random = panel(seed), np.random.default_rng(seed)
    frame["x"] = frame.x.round(1).where(random.random(len(frame)) > 0.25)
    return frame.assign(g=frame.g.where(random.random(len(frame)) > 0.1))


def tiles(x, k):
    edges = x.quantile(np.arange(1, k) / k).round(12).to_numpy()
    return (1 + (edges < x.to_numpy()[:, None]).sum(axis=1)) + 0 * x


OF_A_COLUMN = {
    "mean(x{})": lambda x: x.mean(),
    "sum(x{})": lambda x: x.sum(min_count=1),
    "sd(x{})": lambda x: x.std(),
    "var(x{})": lambda x: x.var(),
    "min(x{})": lambda x: x.min(),
    "max(x{})": lambda x: x.max(),
    "median(x{})": lambda x: x.quantile(),
    "count(x{})": lambda x: x.count(),
    "quantile(x, 0.3{})": lambda x: x.quantile(0.3),
    "rank(x{})": lambda x: x.rank(),
    "standardize(x{})": lambda x: (x - x.mean()) / x.std(),
    "winsorize(x, 0.2{})": lambda x: x.clip(x.quantile(0.2), x.quantile(0.8)),
    "ntile(x, 3{})": lambda x: tiles(x, 3),
}


@pytest.mark.parametrize("by", [[], ["firm"], ["g", "year"]])
@settings(max_examples=5)
@given(seeds)
def test_functions_of_a_column_equal_pandas(by, seed):
    frame = untidy(seed)
    groups = frame.groupby(by or (lambda _: 0)).x
    for text, function in OF_A_COLUMN.items():
        found = value(frame, text.format(", by=" + "^".join(by) if by else "")).astype(float)
        np.testing.assert_allclose(found, groups.transform(function).astype(float), atol=1e-12, err_msg=text)


def test_each_sample_of_a_batch_has_its_own_statistics():
    values, groups = np.random.default_rng(0).normal(size=(3, 20)), np.arange(20.0) % 4
    for text in OF_A_COLUMN:
        for node in (parse_expression(text.format(by)) for by in ("", ", by=g", ", by=I(x > 0)")):
            together = Scope(Table.of({"x": values, "g": groups})).numbers(node)
            np.testing.assert_array_equal(
                together, [Scope(Table.of({"x": x, "g": groups})).numbers(node) for x in values]
            )


@given(seeds)
def test_functions_over_time_equal_pandas(seed):
    frame = untidy(seed)
    wide = frame.pivot(index="year", columns="firm", values="x").reindex(range(2000, 2006))
    for text, expected in {
        "cumsum(x)": wide.cumsum(),
        "moving_mean(x, 2)": wide.rolling(2).mean(),
        "D(x, 3)": wide.diff(3),
    }.items():
        found = value(frame, text, entity="firm", time="year").astype(float)
        np.testing.assert_allclose(
            found, expected.stack().reindex(list(zip(frame.year, frame.firm, strict=True))), atol=1e-12
        )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("round(a)", [3, -3, 3, None]),
        ("round(a, 2)", [2.5, -2.5, 2.68, None]),
        ("round(100 * a, -2)", [300, -300, 300, None]),
        ("floor(a) % -2", [0, -1, 0, None]),
        ("least(a, 0, 1)", [0, -2.5, 0, None]),
        ("coalesce(ifelse(a < 0, missing, a), 7)", [2.5, 7, 2.675, 7]),
        ("coalesce(ifelse(a < 0, name, missing), 'other')", ["other", "b", "other", "other"]),
        ("cut(a, [-2.5, 2.6])", ["-2.5-2.6", "-2.5-2.6", ">=2.6", None]),
        ("count(name) + count()", [7, 7, 7, 7]),
        ("year(day) * 100 + month(day)", [202402, 196912, 202403, None]),
        ("10 * weekday(day) + quarter(day)", [41, 34, 51, None]),
        ("max(day) - greatest(day, '2024-01-01')", [1, 60, 0, None]),
        ("'2024-03-01' - day", [1, 19784, 0, None]),
        ("hour(stamp) + 100 * day(stamp)", [123, 100, 112, None]),
        ("quarter(period)", [4, 1, 2, None]),
        ("min(period)", ["2019Q4"] * 4),
    ],
)
def test_values(text, expected):
    frame = pd.DataFrame(
        {
            "a": [2.5, -2.5, 2.675, None],
            "name": ["a", "b", "c", None],
            "day": pd.to_datetime(["2024-02-29", "1969-12-31", "2024-03-01", None]),
            "stamp": pd.to_datetime(["2024-07-01 23:30", "2024-01-01 00:00", "2024-01-01 12:00", None]).tz_localize(
                "Asia/Tokyo"
            ),
            "period": ["2019Q4", "2020Q1", "2020Q2", None],
        }
    )
    assert [None if pd.isna(cell) else cell for cell in value(frame, text)] == expected


@pytest.mark.parametrize(
    "text",
    [
        "log1p(x)",
        "asinh(3 * x)",
        "sin(x) * cos(2 * x)",
        "lgamma(x)",
        "normal_cdf(x)",
        "normal_pdf(2 * x)",
        "normal_quantile(x)",
        "least(x, x^3 + 0.2, 0.7)",
        "greatest(1 - x, x)",
        "coalesce(x^2, 1)",
        "3 % x",
    ],
)
def test_first_and_second_derivatives_match_differences(text):
    x, node = np.array([0.13, 0.41, 0.83]), parse_expression(text)
    for _ in range(2):
        low, high = (Scope(Table.of({"x": x + step})).numbers(node) for step in (-1e-6, 1e-6))
        node = derivative(node, Name("x"))
        np.testing.assert_allclose(Scope(Table.of({"x": x})).numbers(node), (high - low) / 2e-6, rtol=1e-6, atol=1e-7)


def test_a_stored_model_predicts_with_the_fits_statistics(post):
    fields = {
        "formula": "y ~ standardize(x, by=g) + ntile(z, 3) + I(w - mean(w, by=firm^g)) + band + I(pi * x)",
        "define": "band = cut(z - median(z), [-1, 0, 1])",
    }
    fit = post("regression/ols", data=FRAME, store=True, include="fitted", **fields)
    new = pd.concat([FRAME[:3], FRAME[:1].assign(g="new")]).assign(pi=0)
    rows = post(f"models/{fit['model']}/predict", data=new, on_invalid="null")["predictions"]
    assert [row["estimate"] for row in rows[:3]] == pytest.approx(fit["fitted"][:3])
    assert rows[3]["estimate"] is None and "'g' has a level" in rows[3]["problem"]


def test_margins_hold_the_statistics_still():
    plain, scaled = (
        ols(FRAME, f"y ~ {x} + cut(z, [0, 1]) + ntile(w, 2)", margins="average")
        for x in ("x", "standardize(x) + I(mean(x) * 0)")
    )
    np.testing.assert_allclose(scaled.margins.to_frame().estimate, plain.coefficients.to_frame().estimate[1:])
    assert scaled.margins.columns["term"] == ["x", "cut(z,[0,1])[0-1]", "cut(z,[0,1])[>=1]", "ntile(w,2)"]
    clipped = ols(FRAME, "y ~ winsorize(x, 0.1)", margins="average")
    inside = FRAME.x.between(*FRAME.x.quantile([0.1, 0.9])).mean()
    assert clipped.margins["x"].estimate == pytest.approx(inside * clipped.coefficients[1].estimate)


def test_a_window_sees_its_past_and_not_its_future():
    frame = pd.DataFrame(np.random.default_rng(1).normal(size=(40, 2)), columns=["x", "y"]).assign(t=range(40))
    formula = "y ~ standardize(x) + cumsum(x)"
    rolled = batch(ols, frame, formula=formula, time="t", rolling={"width": 10, "step": 5}).to_frame()
    for (start, end), rows in rolled.groupby(["start", "end"]):
        alone = ols(frame[frame.t <= end], formula, time="t", where=f"t >= {start}")
        np.testing.assert_allclose(rows[["estimate", "std_error"]], table_of(alone))


def test_bootstrap_draws_keep_a_groups_sum():
    options = {"cluster": "firm", "bootstrap": {"type": "pairs", "draws": 20, "seed": 1}}
    built = ols(FRAME, "y ~ sum(x, by=firm)", **options)
    given = ols(FRAME.assign(total=FRAME.groupby("firm").x.transform("sum")), "y ~ total", **options)
    assert built.coefficients[1].bootstrap.std_error == pytest.approx(given.coefficients[1].bootstrap.std_error)


def test_a_seasonal_difference_is_a_variable_of_its_own():
    frame = pd.DataFrame(np.random.default_rng(1).normal(size=(80, 2)), columns=["x", "y"])
    written = distributed_lag(frame, "y ~ D(x, 4) + L(D(x, 4), 1)")
    made = distributed_lag(frame.assign(s=frame.x.diff(4)), "y ~ s + L(s, 1)")
    assert written.dynamics[0].long_run.estimate == pytest.approx(made.dynamics[0].long_run.estimate)


def test_a_parameter_named_pi_wins():
    fit = nonlinear(FRAME, "y ~ pi + b * standardize(x)", start={"pi": 0, "b": 0})
    assert fit.coefficients["pi"].estimate == pytest.approx(FRAME.y.mean())


@pytest.mark.parametrize(
    ("formula", "options", "error", "words"),
    [
        ("y ~ max(x, z)", {}, InvalidFormula, "greatest"),
        ("y ~ mean(x, firm)", {}, InvalidFormula, "by=group"),
        ("y ~ cut(x, [2, 1])", {}, InvalidFormula, "do not rise"),
        ("y ~ winsorize(x, 0.9)", {}, InvalidFormula, "0 to 0.5"),
        ("y ~ x", {"where": "x != missing"}, InvalidFormula, "is_missing"),
        ("y ~ year(x)", {}, InvalidData, "takes dates"),
        ("y ~ mean(g, by=firm)", {}, InvalidData, "holds text"),
        ("y ~ standardize(log(x))", {"where": "x > 0"}, InvalidData, "sees every row"),
        ("y ~ rank(x)", {"predict": {"x": [1]}}, InvalidRequest, "ntile"),
        ("y ~ rank(x)", {"margins": "average"}, InvalidRequest, "ntile"),
    ],
)
def test_refusals(formula, options, error, words):
    with pytest.raises(error, match=words):
        ols(FRAME, formula, **options)
