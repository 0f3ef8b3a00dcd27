"""VAR and VECM."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from pytest import approx
from statsmodels.tsa.api import VAR, VECM

from estimators.errors import EstimandError
from estimators.time_series import var, vecm
from tests.data_makers import codes, seeds, table_of

MACRO = sm.datasets.macrodata.load_pandas().data.assign(t=range(203))
RATES = ["infl", "unemp", "tbilrate"]
MONEY = ["lrm", "lry", "ibo", "ide"]
DANISH = sm.datasets.danish_data.load_pandas().data[MONEY].reset_index(drop=True)
DANISH["quarter"] = pd.period_range("1974Q1", periods=len(DANISH), freq="Q").astype(str)


def by_step(listing, column, count):
    """(step, response, impulse), as statsmodels has them."""
    return listing.columns[column].reshape(count, count, -1).T


def forecasts(fit, column="estimate"):
    return fit.forecast.columns[column].reshape(len(fit.equations), -1).T


def assert_same_responses(fit, theirs, horizon):
    responses, count = theirs.irf(horizon), len(fit.equations)
    assert by_step(fit.impulse_responses, "estimate", count) == approx(responses.orth_irfs, rel=1e-6)
    errors = np.nan_to_num(by_step(fit.impulse_responses, "std_error", count))
    assert errors == approx(responses.stderr(orth=True), rel=1e-6)


@pytest.mark.parametrize(("trend", "code"), [("constant", "c"), ("trend", "ct"), ("none", "n")])
def test_var_agrees_with_statsmodels(trend, code):
    shuffled = MACRO.sample(frac=1, random_state=0)
    fit = var(shuffled, RATES, time="t", lags=3, trend=trend, horizon=5, include=["residuals", "covariance"])
    theirs = VAR(MACRO[RATES].to_numpy()).fit(3, trend=code)
    tables = np.array([table_of(equation) for equation in fit.equations])
    assert approx(np.array([theirs.params, theirs.stderr])) == tables.T
    assert_same_responses(fit, theirs, 5)
    assert by_step(fit.variance_decomposition, "estimate", 3) == approx(theirs.fevd(5).decomp.swapaxes(0, 1))
    bands = theirs.forecast_interval(theirs.endog[-3:], 5)
    assert [forecasts(fit, name) for name in ("estimate", "conf_low", "conf_high")] == approx(np.array(bands))
    assert fit.tests["serial_correlation"].p_value == approx(theirs.test_whiteness(13, adjusted=True).pvalue)
    assert fit.granger[1].statistic == approx(theirs.test_causality(2, 0).test_statistic)
    assert (fit.fit.log_likelihood, fit.largest_root) == approx((theirs.llf, 1 / np.abs(theirs.roots).min()))
    assert fit.equations[1].residuals[np.argsort(shuffled.t)][3:] == approx(theirs.resid[:, 1])
    terms = len(theirs.params)
    assert fit.covariance[1, terms + 2] == approx(np.asarray(theirs.cov_params())[3, 7])


def test_lags_are_chosen_on_a_common_sample_and_refitted_on_all():
    fit, theirs = var(MACRO, RATES), VAR(MACRO[RATES].to_numpy()).select_order(8)
    assert (fit.lags, fit.nobs) == (theirs.bic, len(MACRO) - theirs.bic)
    assert np.diff(fit.candidates.columns["bic"]) / 195 == approx(np.diff(theirs.ics["bic"][1:]))


def test_a_choice_at_its_limit_has_a_note():
    assert codes(var(MACRO, RATES, max_lags=2)) == ["lags_at_limit"]
    stationary = vecm(MACRO, ["D(infl)", "D(unemp)"])
    assert stationary.rank == 2 and "full_rank" in codes(stationary)


def test_a_lagged_exogenous_term_costs_no_row_and_reaches_into_the_future():
    past, later = MACRO[:200], MACRO[200:]
    options = {"variables": RATES[:2], "lags": 2, "exogenous": "L(realint, 0:1)", "horizon": 3, "time": "t"}
    exogenous = np.column_stack((MACRO.realint, MACRO.realint.shift(1, fill_value=0)))
    theirs = VAR(past[RATES[:2]].to_numpy(), exogenous[:200]).fit(2)
    wanted = theirs.forecast(theirs.endog[-2:], 3, exogenous[200:])
    fit = var(past, future=later[["realint"]], **options)
    assert fit.nobs == 198 and forecasts(fit) == approx(wanted)
    assert forecasts(var(MACRO.assign(infl=past.infl), **options)) == approx(wanted)
    without = var(past, **options)
    assert without.forecast is None and "forecast_omitted" in codes(without)
    with pytest.raises(EstimandError, match="no row for step 3"):
        var(past, future=later[["realint"]][:2], **options)


def test_a_dropped_term_that_moves_in_the_future_leaves_no_forecast():
    fit = var(MACRO.assign(law=0.0), RATES, lags=1, exogenous="law", future={"law": [0, 1, 0]}, horizon=3)
    assert np.isnan(forecasts(fit)).all(axis=1).tolist() == [False, True, True]
    assert codes(fit) == ["collinear", "not_estimable"]


@pytest.mark.parametrize("function", [var, vecm])
@settings(max_examples=4)
@given(seeds)
def test_units_and_origins_change_nothing(function, seed):
    noise = np.random.default_rng(seed).normal(size=(3, 60))
    frame = pd.DataFrame({"a": noise[0].cumsum() + noise[1], "b": noise[0].cumsum(), "c": noise[2]})
    units, origins = np.array([1e-9, 1e12, 1]), np.array([0, 0, 1e7])
    fit, moved = (function(rows, list(frame), lags=1, horizon=3) for rows in (frame, frame * units + origins))
    statistics = [one.impulse_responses.columns["statistic"] for one in (fit, moved)]
    assert statistics[1] == approx(statistics[0], rel=1e-5, abs=1e-6, nan_ok=True)
    assert (forecasts(moved) - origins) / units == approx(forecasts(fit), abs=1e-6)


@pytest.mark.parametrize("function", [var, vecm])
def test_an_explosive_fit_has_a_note(function):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(25, 2)), columns=["a", "b"])
    frame["a"] += 2.2 ** np.arange(25) / 1000
    fit = function(frame, ["a", "b"], lags=1, horizon=500)
    assert "unstable_process" in codes(fit) and not getattr(fit, "stable", False)


@pytest.mark.parametrize(
    ("trend", "code", "rank", "lags"),
    [
        ("constant", "co", 1, 2),
        ("restricted_constant", "ci", 2, 1),
        ("restricted_trend", "coli", 1, 1),
        ("none", "n", 3, 1),
    ],
)
def test_vecm_agrees_with_statsmodels(trend, code, rank, lags):
    fit = vecm(DANISH, MONEY, trend=trend, rank=rank, lags=lags, horizon=4)
    theirs = VECM(DANISH[MONEY].to_numpy(), k_ar_diff=lags, coint_rank=rank, deterministic=code).fit()
    equations = np.array([table_of(equation) for equation in fit.equations]).T
    assert equations[:, :rank] == approx(np.array([theirs.alpha.T, theirs.stderr_alpha.T]), rel=1e-5)
    assert equations[0, rank : rank + 4 * lags] == approx(theirs.gamma.T, rel=1e-5)
    relations = np.array([table_of(relation) for relation in fit.cointegration]).T
    assert relations[0, :4] == approx(theirs.beta, rel=1e-5, abs=1e-9)
    # With several relations, statsmodels puts these errors in the wrong cells.
    assert np.sort(np.nan_to_num(relations[1]), None) == approx(np.sort(theirs.stderr_coint, None), rel=1e-5)
    assert_same_responses(fit, theirs, 4)
    assert forecasts(fit, "conf_high") == approx(theirs.predict(4, alpha=0.05)[2])
    whiteness = theirs.test_whiteness(lags + 11, adjusted=True)
    assert fit.tests["serial_correlation"].df == (whiteness.df,)
    assert fit.fit.log_likelihood == approx(theirs.llf)


def test_johansen_and_juselius():
    """Their eigenvalues and relation (1990), with gretl's asymptotic p-values."""
    options = {"time": "quarter", "trend": "restricted_constant", "seasonal": True}
    fit = vecm(DANISH, MONEY, rank=1, hypotheses="relation1.lry = -1", **options)
    assert [row.eigenvalue for row in fit.rank_tests] == approx([0.4332, 0.1776, 0.1128, 0.0434], abs=5e-5)
    assert [row.trace.p_value for row in fit.rank_tests] == approx([0.128427, 0.781182, 0.764517, 0.708773], abs=1e-6)
    assert fit.rank_tests[0].max_eigenvalue.p_value == approx(0.0285946, abs=1e-6)
    assert table_of(fit.cointegration[0])[:, 0] == approx([1, -1.03, 5.21, -4.22, -6.06], abs=5e-3)
    assert fit.hypotheses[0].std_error == approx(0.128052, abs=1e-6)
    assert forecasts(fit)[:2, 0] == approx([12.0384, 12.0155], abs=5e-5)
    chosen = vecm(DANISH, MONEY, **options)
    assert (chosen.rank, codes(chosen), chosen.cointegration) == (0, ["no_cointegration"], [])


def test_the_smallest_vecm_is_a_random_walk():
    fit = vecm(DANISH, MONEY, lags=0, rank=0, trend="none", horizon=4)
    changes = DANISH[MONEY].diff()[1:]
    assert forecasts(fit)[3] == approx(DANISH[MONEY].iloc[-1])
    assert forecasts(fit, "std_error")[3] == approx(2 * np.sqrt((changes**2).mean()))
    assert "vecm" in str(fit)


@pytest.mark.parametrize("function", [var, vecm])
@pytest.mark.parametrize(
    ("frame", "fields", "code", "words"),
    [
        (MACRO, {"variables": [*RATES, "infl + unemp"]}, "invalid_data", "collinear"),
        (MACRO, {"variables": ["infl", "t"]}, "invalid_data", "collinear"),
        (MACRO, {"variables": ["infl", "L(infl, 1)"]}, "invalid_data", "collinear"),
        (MACRO.assign(unemp=4), {}, "invalid_data", "'unemp' is constant"),
        (MACRO.drop(index=50), {}, "invalid_data", "hole at t 50"),
        (MACRO.assign(unemp=MACRO.unemp.mask(MACRO.t == 9)), {}, "invalid_data", "'unemp' has a hole at t 9"),
        (MACRO[:7], {}, "too_few_observations", "7 periods"),
        (MACRO, {"variables": ["infl"]}, "invalid_request", "two series"),
        (MACRO, {"variables": ["infl", "infl"]}, "invalid_request", "twice"),
        (MACRO, {"entity": "quarter", "time": "year"}, "invalid_data", "4 entities"),
    ],
)
def test_bad_series(function, frame, fields, code, words):
    with pytest.raises(EstimandError, match=words) as caught:
        function(frame, **{"variables": RATES, "time": "t"} | fields)
    assert caught.value.code == code


@pytest.mark.parametrize(
    ("function", "fields", "field"),
    [
        (var, {"lags": 2, "max_lags": 4}, "max_lags"),
        (var, {"exogenous": "L(infl, 12)"}, "exogenous"),
        (var, {"future": {"m1": [1.0]}}, "future"),
        (vecm, {"rank": 4}, "rank"),
        (vecm, {"seasonal": True}, "seasonal"),
        (vecm, {"period": 4}, "period"),
    ],
)
def test_bad_options(function, fields, field):
    with pytest.raises(EstimandError) as caught:
        function(MACRO, RATES, **fields)
    assert (caught.value.code, caught.value.field) == ("invalid_request", field)


def test_the_grid_shows_each_pair_and_the_text_keeps_their_names(post):
    answer = post("time-series/var", data=MACRO, variables=RATES, lags=1, horizon=2, include=["plots"])
    drawn = answer["plots"][0]["vconcat"][2]["hconcat"][0]["layer"][-1]["data"]["values"]
    rows = [row for row in answer["impulse_responses"] if (row["impulse"], row["response"]) == ("infl", "tbilrate")]
    assert [point["y"] for point in drawn] == [row["estimate"] for row in rows]
    assert "\ninfl: unemp " in str(var(MACRO, RATES, lags=1, horizon=0))


def test_a_short_series_does_not_get_the_var_that_nearly_fits_exactly():
    noise = dict(zip("abcd", np.random.default_rng(1).normal(size=(4, 45)), strict=True))
    assert var(noise, list(noise), max_lags=8).lags == 8
    assert var(noise, list(noise)).lags == 1
