import linearmodels
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings
from pytest import approx

from estimators.errors import EstimandError
from estimators.panel import fama_macbeth
from tests.data_makers import codes, panel, seeds, table_of

IDS = {"entity": "firm", "time": "year"}
FRAME = panel(0, 30, 12)


def test_it_agrees_with_linearmodels():
    theirs = linearmodels.FamaMacBeth.from_formula("y ~ 1 + x + z", FRAME.set_index(["firm", "year"])).fit()
    fit = fama_macbeth(FRAME, "y ~ x + z", **IDS)
    assert table_of(fit) == approx(np.column_stack((theirs.params, theirs.std_errors)))
    assert (fit.nobs, fit.vcov.df, fit.fit.periods) == (len(FRAME), 11, 12)


def test_periods_of_very_different_sizes_with_weights_and_a_kernel():
    frame = FRAME.query("firm < 8 or year % 3 == 0")
    paths = pd.DataFrame([smf.wls("y ~ x + z", rows, weights=rows.w).fit().params for _, rows in frame.groupby("year")])
    fit = fama_macbeth(frame, "y ~ x + z", weights="w", vcov="hac", hac_lags=2, include="periods", **IDS)
    kernel = {"cov_type": "HAC", "cov_kwds": {"maxlags": 2, "use_correction": True}}
    errors = [sm.OLS(paths[name].to_numpy(), np.ones(12)).fit(**kernel).bse[0] for name in paths]
    assert table_of(fit) == approx(np.column_stack((paths.mean(), errors)))
    assert fit.to_frame("periods").estimate.to_numpy() == approx(paths.to_numpy().ravel())


@settings(max_examples=5)
@given(seeds)
def test_units_names_and_order_change_nothing(seed):
    frame = panel(seed, 12, 8)
    months = [f"{name}-20" for name in ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug"]]
    other = frame.assign(x=frame.x * 1e-12, z=frame.z + 1e6, year=np.array(months)[frame.year - 2000])[::-1]
    fit, moved = (fama_macbeth(rows, "y ~ x + z", vcov="hac", **IDS) for rows in (frame, other))
    assert table_of(moved)[1:] == approx(table_of(fit)[1:] * [[1e12], [1]], rel=1e-6)


def test_frequency_joins_the_dates_of_a_month():
    dates = pd.to_datetime({"year": 2020, "month": FRAME.year - 1999, "day": 25 + FRAME.firm % 3})
    fit = fama_macbeth(FRAME.assign(year=dates), "y ~ x + z", frequency="month", **IDS)
    assert table_of(fit) == approx(table_of(fama_macbeth(FRAME, "y ~ x + z", **IDS)))


def test_periods_that_cannot_identify_a_term_are_dropped():
    frame = FRAME.query("year != 2001 or firm < 2").assign(market=lambda rows: np.sin(rows.year))
    frame["z"] = frame.z.mask(frame.year == 2005, 1.5)
    fit = fama_macbeth(frame, "y ~ x + market + z", include="residuals", **IDS)
    rest = frame.query("year not in [2001, 2005]")
    assert table_of(fit)[[0, 1, 3]] == approx(table_of(fama_macbeth(rest, "y ~ x + z", **IDS)))
    assert np.isnan(table_of(fit)[2]).all() and codes(fit) == ["collinear", "rows_dropped"]
    assert fit.nobs == len(rest) == np.isfinite(fit.residuals).sum()


def test_estimates_that_differ_only_by_rounding_have_no_errors():
    fit = fama_macbeth(FRAME.assign(y=0.3 * FRAME.x + np.sin(FRAME.year)), "y ~ x + z", **IDS)
    assert np.isnan(fit.estimates.std_errors).tolist() == [False, True, True]
    assert "degenerate_inference" in codes(fit)


@pytest.mark.parametrize(
    ("fields", "code", "field"),
    [
        ({"where": "year == 2003"}, "too_few_observations", "time"),
        ({"vcov": "cluster"}, "invalid_request", "vcov"),
        ({"hac_lags": 2}, "invalid_request", "hac_lags"),
        ({"vcov": "hac", "hac_lags": 12}, "invalid_data", "hac_lags"),
        ({"vcov": "hac", "time": "g"}, "invalid_data", "time"),
    ],
)
def test_bad_input(fields, code, field):
    with pytest.raises(EstimandError) as caught:
        fama_macbeth(FRAME, "y ~ x", **IDS | fields)
    assert (caught.value.code, caught.value.field) == (code, field)
