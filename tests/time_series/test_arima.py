import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg, signal, stats
from statsmodels.stats.diagnostic import acorr_ljungbox
from statsmodels.tools.numdiff import approx_hess3
from statsmodels.tsa.arima.model import ARIMA
from statsmodels.tsa.arima_process import arma_acovf

from estimators.errors import NotConverged
from estimators.time_series import arima


def dense_fit(result, y, horizon):
    """At the reported estimates: the log-likelihood, forecasts and their errors, from one multivariate normal."""
    (p, d, _), found, periods = result.order, result.estimates.values, len(y) + horizon
    mean, rest = (0, found) if d else (found[0], found[1:])
    covariance = linalg.toeplitz(
        arma_acovf(np.append(1, -rest[:p]), np.append(1, rest[p:]), periods, result.fit.sigma2)
    )
    wanted = np.append(np.flatnonzero(~np.isnan(y)), np.arange(len(y), periods))
    # Each later value less the polynomial through the first d does not depend on how the series began.
    contrasts = np.eye(periods)[wanted[d:]]
    if d:
        powers = np.vander(wanted, d).astype(float)
        contrasts[:, wanted[:d]] = -powers[d:] @ np.linalg.inv(powers[:d])
    spread = contrasts @ np.linalg.matrix_power(np.tri(periods), d) @ np.linalg.cholesky(covariance)
    root = np.linalg.qr(spread.T, mode="r").T
    values = contrasts @ np.append(np.nan_to_num(y), np.zeros(horizon)) - mean
    white = linalg.solve_triangular(root[:-horizon, :-horizon], values[:-horizon], lower=True)
    return (
        stats.norm.logpdf(white).sum() - np.log(np.abs(np.diag(root)[:-horizon])).sum(),
        root[-horizon:, :-horizon] @ white - values[-horizon:],
        np.linalg.norm(root[-horizon:, -horizon:], axis=1),
    )


@pytest.mark.parametrize(
    ("order", "estimates", "errors", "log_likelihood", "forecast"),
    [
        ((1, 0, 0), [3.978842, 0.685163], [0.899865, 0.097007], -123.901003, (3.438845, 2.858320)),
        ((0, 0, 1), [3.949815, 0.938139], [0.506922, 0.053176], -118.604136, (3.949815, 2.706682)),
        ((1, 0, 1), [4.006366, 0.318561, 0.895240], [0.690496, 0.137339, 0.067405], -116.110026, (3.958701, 3.054787)),
        ((1, 1, 1), [-0.443019, 0.933866], [0.144244, 0.063819], -119.707461, (2.674690, 4.643551)),
    ],
)
def test_inflation_matches_r(phillips, order, estimates, errors, log_likelihood, forecast):
    result = arima(phillips, "inf", order, time="year", horizon=3)
    last = result.forecast[2]
    assert_allclose(result.estimates.values, estimates, 1e-4)
    assert_allclose(result.estimates.std_errors, errors, 1e-3)
    assert result.fit.log_likelihood == pytest.approx(log_likelihood, abs=1e-4)
    assert_allclose([last.estimate, last.std_error], forecast, 1e-4)
    assert (last.step, last.time) == (3, 2006)


@pytest.mark.parametrize("holes", [[], [1, 3, 30, 31, 32, 88]])
@pytest.mark.parametrize(
    "order", [(0, 0, 0), (0, 1, 0), (2, 0, 0), (1, 0, 1), (0, 0, 3), (1, 1, 1), (3, 1, 2), (1, 2, 1), (1, 3, 0)]
)
def test_likelihood_and_forecasts_are_exact(simulate, order, holes):
    y = np.linalg.matrix_power(np.tri(90), order[1]) @ simulate([0.5], [0.3], 90) + 50
    y[holes] = np.nan
    result = arima({"y": y}, "y", order, horizon=4)
    log_likelihood, forecasts, errors = dense_fit(result, y, 4)
    assert result.nobs == 90 - len(holes) - order[1]
    assert result.fit.log_likelihood == pytest.approx(log_likelihood, abs=1e-6)
    assert_allclose(result.forecast.columns["estimate"], forecasts)
    assert_allclose(result.forecast.columns["std_error"], errors)


def test_a_seasonal_model_is_not_taken_for_steady_too_soon(simulate):
    y = simulate([], [0] * 11 + [0.7], 240)
    result = arima({"y": y}, "y", (0, 0, 12), horizon=1)
    assert result.fit.log_likelihood == pytest.approx(dense_fit(result, y, 1)[0], abs=1e-8)
    assert result.tests["ljung_box"].df == (10,)


def test_the_covariance_inverts_the_observed_hessian_through_holes(simulate):
    y = 3 + simulate([1.1, -0.4], [0.4])
    y[[5, 6, 100]] = np.nan
    result, peer = arima({"y": y}, "y", (2, 0, 1), include="covariance"), ARIMA(y, order=(2, 0, 1))
    at = np.append(result.estimates.values, result.fit.sigma2)
    assert_allclose(result.covariance, np.linalg.inv(-approx_hess3(at, peer.loglike))[:-1, :-1], atol=1e-5)
    assert result.fit.aic == pytest.approx(peer.filter(at).aic)
    assert result.fit.log_likelihood >= peer.fit().llf - 1e-6


def test_residuals_line_up_with_the_rows_and_feed_ljung_box(simulate):
    frame = pd.DataFrame({"t": np.arange(200), "y": 3 + simulate([0.6], [0.3])})
    shuffled = frame.sample(frac=1, random_state=0)
    result = arima(shuffled, "y", (1, 0, 1), time="t", lags=7, include=["residuals", "fitted"])
    peer = ARIMA(frame.y, order=(1, 0, 1)).filter(np.append(result.estimates.values, result.fit.sigma2))
    test = acorr_ljungbox(peer.standardized_forecasts_error[0], [7], model_df=2)
    assert_allclose(result.residuals, peer.resid[shuffled.index], atol=1e-7)
    assert_allclose(result.fitted + result.residuals, shuffled.y)
    assert_allclose([result.tests["ljung_box"].statistic, result.tests["ljung_box"].p_value], test.iloc[0], 1e-6)


def test_an_absent_row_is_a_hole_like_a_missing_value(simulate, codes):
    frame = pd.DataFrame({"month": pd.date_range("2000-01-31", periods=200, freq="ME"), "y": simulate([1], [0.4])})
    absent = arima(frame.drop([7, 90]), "y", (0, 1, 1), time="month")
    blank = arima(frame.assign(y=frame.y.drop([7, 90])), "y", (0, 1, 1), time="month")
    assert absent.fit == blank.fit
    assert absent.forecast[0].time == "2016-09-30"
    assert codes(absent) == ["holes_filtered"]


@given(st.floats(1e-30, 1e30), st.floats(-1e7, 1e7), st.integers(0, 1))
def test_units_change_nothing(simulate, scale, shift, d):
    y = simulate([0.7], [0.3], 100).cumsum() if d else simulate([0.7], [0.3], 100)
    plain, moved = (arima({"y": values}, "y", (1, d, 1)) for values in (y, (y + shift) * scale))
    assert_allclose(moved.estimates.values[-2:], plain.estimates.values[-2:], atol=1e-5)
    assert_allclose(moved.estimates.std_errors[-2:], plain.estimates.std_errors[-2:], 1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_the_highest_of_several_maxima_is_found(simulate, seed):
    y = simulate(size=60, seed=seed)
    peer, grid = ARIMA(y, order=(1, 0, 1), concentrate_scale=True), np.sin(np.linspace(-1.45, 1.45, 17))
    best = max(peer.loglike([y.mean(), ar, ma]) for ar in grid for ma in grid)
    assert arima({"y": y}, "y", (1, 0, 1)).fit.log_likelihood >= best


def test_an_overdifferenced_series_lands_on_the_boundary(simulate, codes):
    result = arima({"y": simulate(seed=0)}, "y", (0, 1, 1), hypotheses="ma1 = 0")
    assert result.coefficients["ma1"].estimate == pytest.approx(-1, abs=1e-5)
    assert np.isnan([result.coefficients["ma1"].std_error, result.hypotheses[0].wald.p_value]).all()
    assert np.isfinite(result.forecast[0].std_error)
    assert codes(result) == ["boundary_estimate"]


def test_the_invertible_twin_is_reported(simulate):
    result = arima({"y": simulate([], [2.0], 2000)}, "y", (0, 0, 1))
    assert result.coefficients["ma1"].estimate == pytest.approx(0.5, abs=0.06)
    assert result.fit.sigma2 == pytest.approx(4, rel=0.1)


def test_an_exact_cycle_has_no_maximum():
    with pytest.raises(NotConverged):
        arima({"y": np.sin(np.arange(80))}, "y", (2, 0, 0))


def test_a_long_series_with_a_double_root_near_the_circle_converges():
    noise = np.random.default_rng(2).normal(size=300_000)[200_000:]
    y = signal.lfilter([1], [1, -0.5], noise)
    nested, full = (arima({"y": y}, "y", order).fit.log_likelihood for order in ((1, 1, 1), (2, 1, 2)))
    assert full >= nested - 1e-3


def test_the_filter_gives_the_same_in_short_runs(monkeypatch):
    values = np.random.default_rng(0).normal(size=400).cumsum() % 5
    values[[50, 51, 300]] = np.nan
    whole = arima({"y": values}, "y", order=[2, 0, 1])
    monkeypatch.setattr("estimators.time_series.arma.kalman.STEP_WORK", 1)
    assert arima({"y": values}, "y", order=[2, 0, 1]).fit.log_likelihood == pytest.approx(whole.fit.log_likelihood)
