import numpy as np
import pandas as pd
import pytest
from arch import arch_model
from arch.data import sp500
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.tools.numdiff import approx_fprime

from estimators.errors import InvalidData, InvalidRequest, TooFewObservations
from estimators.time_series import garch
from estimators.time_series.volatility import search
from estimators.time_series.volatility.likelihood import GarchLikelihood
from estimators.time_series.volatility.recursion import GarchOrders


@pytest.fixture(scope="module")
def returns():
    return 100 * np.diff(np.log(sp500.load()["Adj Close"].to_numpy()))[-1500:]


def drawn(size, rise, fall, beta, seed=0):
    values, variance = np.random.default_rng(seed).normal(size=size), 1.0
    for period, shock in enumerate(values):
        values[period] = shock * variance**0.5
        variance = 0.1 + (fall if shock < 0 else rise) * values[period] ** 2 + beta * variance
    return values


@pytest.mark.parametrize("vcov", ["robust", "classical"])
@pytest.mark.parametrize(
    ("order", "asymmetric", "distribution"), [((1, 1), False, "normal"), ((2, 0), True, "normal"), ((1, 1), False, "t")]
)
def test_the_index_matches_arch(returns, order, asymmetric, distribution, vcov):
    ours = "student_t" if distribution == "t" else "normal"
    result = garch(
        {"r": returns}, "r", order=order, asymmetric=asymmetric, distribution=ours, vcov=vcov, include="volatility"
    )
    model = arch_model(returns, p=order[0], o=order[0] * asymmetric, q=order[1], dist=distribution)
    start = np.mean((returns - result.estimates.values[0]) ** 2)
    peer = model.fit(disp="off", backcast=start, cov_type=vcov.removesuffix("al"), tol=1e-12)
    # The peer holds the variance before the sample fixed as the mean moves.
    assert_allclose(result.estimates.values, peer.params, atol=2e-3 * peer.std_err.max(), rtol=1e-3)
    assert_allclose(result.estimates.std_errors, peer.std_err, 1e-2)
    assert result.fit.log_likelihood == pytest.approx(peer.loglikelihood, abs=1e-3)
    assert result.fit.bic == pytest.approx(peer.bic, abs=1e-2)
    assert_allclose(result.volatility, peer.conditional_volatility, 1e-3)
    assert_allclose(result.forecast.columns["variance"], peer.forecast(horizon=12).variance.iloc[-1], 2e-3)


@pytest.mark.parametrize("student", [False, True])
@pytest.mark.parametrize("orders", [GarchOrders(1, 0, False), GarchOrders(2, 3, True), GarchOrders(3, 1, False)])
def test_the_derivatives_are_exact(returns, orders, student):
    likelihood = GarchLikelihood(returns[:60], orders, student)
    at = np.random.default_rng(0).uniform(0.1, 0.25, orders.size + student)
    found = likelihood.derivatives(at)
    assert_allclose(found.scores.sum(axis=1), approx_fprime(at, likelihood.value, centered=True), 1e-6, 1e-6)
    hessian = approx_fprime(at, lambda point: likelihood.derivatives(point).scores.sum(axis=1), centered=True)
    assert_allclose(found.hessian, hessian, 1e-6, 1e-5)


@settings(max_examples=10)
@given(st.floats(1e-20, 1e20), st.floats(-1e4, 1e4))
def test_units_and_the_order_of_rows_change_nothing(returns, scale, shift):
    moved = pd.DataFrame({"t": range(500), "r": (returns[:500] + shift) * scale}).sample(frac=1, random_state=0)
    plain, other = (
        garch({"r": returns[:500]}, "r", include="volatility"),
        garch(moved, "r", time="t", include="volatility"),
    )
    units = np.array([scale**2, 1, 1])
    assert_allclose(other.estimates.values[1:] / units, plain.estimates.values[1:], 1e-6)
    assert_allclose(other.estimates.std_errors[1:] / units, plain.estimates.std_errors[1:], 1e-5)
    assert_allclose(other.volatility / scale, plain.volatility[moved.t], 1e-6)


def test_a_term_on_its_bound_leaves_the_fit_without_it(codes):
    data = {"r": drawn(800, 0.2, 0.2, 0.7, seed=3)}
    small, large = garch(data, "r"), garch(data, "r", order=(2, 1))
    assert large.coefficients["alpha2"].estimate == 0
    assert np.isnan(large.coefficients["alpha2"].std_error)
    assert_allclose(np.delete(large.estimates.std_errors, 3), small.estimates.std_errors, 1e-5)
    assert codes(large) == ["boundary_estimate"]


def test_the_mirror_image_swaps_rises_and_falls(returns):
    falls, rises = (garch({"r": sign * returns}, "r", asymmetric=True) for sign in (1, -1))
    assert falls.coefficients["alpha1"].estimate == 0
    assert rises.coefficients["gamma1"].estimate == pytest.approx(-falls.coefficients["gamma1"].estimate)
    assert rises.fit.persistence == pytest.approx(falls.fit.persistence)
    assert "alpha1 + gamma1" in rises.notes[0].message


def test_without_an_arch_effect_the_variance_is_constant(codes):
    values = np.tile([2.0, -0.5, -2, 0.5], 50) + np.random.default_rng(0).normal(size=200) / 10
    result = garch({"r": values}, "r", distribution="student_t")
    assert result.estimates.values[2:].tolist() == [0, 0, search.MOST_DF]
    assert result.fit.log_likelihood == pytest.approx(
        stats.norm.logpdf(values, values.mean(), values.std()).sum(), abs=1
    )
    assert codes(result) == ["boundary_estimate"]


def test_an_explosive_variance_has_no_long_run(codes):
    result = garch({"r": drawn(400, 0.5, 0.5, 0.65)}, "r", horizon=10_000)
    assert result.fit.persistence > 1
    assert np.isnan(result.fit.unconditional_variance)
    assert codes(result) == ["unstable_process"]


def test_a_pilot_changes_no_estimate(returns, monkeypatch):
    whole = garch({"r": returns}, "r")
    monkeypatch.setattr(search, "_PILOT", 300)
    assert_allclose(garch({"r": returns}, "r").estimates.values, whole.estimates.values, 1e-6)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"order": (0, 1)}, InvalidRequest),
        ({"vcov": "cluster"}, InvalidRequest),
        ({"weights": "t"}, InvalidRequest),
        ({"where": "t != 50"}, InvalidData),
        ({"where": "t < 15"}, TooFewObservations),
        ({"variable": "0 * r"}, InvalidData),
    ],
)
def test_bad_requests_are_refused(returns, options, error):
    with pytest.raises(error):
        garch({"t": range(100), "r": returns[:100]}, **{"variable": "r", "time": "t"} | options)


def test_prices_and_tails_without_a_variance_are_noted(codes):
    random = np.random.default_rng(1)
    assert "autocorrelated_series" in codes(garch({"y": 100 + random.normal(size=400).cumsum()}, "y"))
    heavy = np.random.default_rng(0).standard_t(2.1, size=3000)
    assert "undefined_moments" in codes(garch({"y": heavy}, "y", distribution="student_t"))
