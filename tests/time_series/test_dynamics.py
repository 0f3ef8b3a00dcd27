import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from linearmodels.iv import IV2SLS
from numpy.testing import assert_allclose
from scipy import signal
from statsmodels.tsa.arima_process import ArmaProcess

from estimators.data.table import Table
from estimators.errors import InvalidFormula, LimitExceeded
from estimators.time_series import arma_process, distributed_lag, multipliers


@pytest.fixture(scope="module")
def frame():
    x, z, noise = np.random.default_rng(3).normal(size=(3, 150))
    y = signal.lfilter([1, 0.5], [1, -0.6], x) + 0.3 * noise + 10
    return pd.DataFrame({"t": np.arange(150), "x": x, "z": z, "y": y, "season": list("abc") * 50})


def test_phillips_curve_matches_r(phillips):
    result = distributed_lag(phillips.sample(frac=1, random_state=0), "inf ~ L(unem, 0:1) + L(inf, 1)", time="year")
    (unem,) = result.dynamics
    assert (unem.term, result.nobs) == ("unem", 55)
    assert_allclose([unem.long_run.estimate, unem.long_run.std_error], [-0.76803264171225, 1.37937947021273], 1e-6)
    assert_allclose(unem.multipliers[:3], [-0.674686931419561, -0.0198045263546197, -0.0156027342968914], 1e-5)
    assert_allclose(result.fit.adjustment_speed, 0.212163218775902, 1e-6)
    assert_allclose(result.fit.long_run_intercept, 1.66862413595328 / 0.212163218775902, 1e-6)


def test_finite_lags_under_hac_match_statsmodels(frame):
    result = distributed_lag(frame, "y ~ L(x, 0:2)", vcov="hac", hac_lags=3)
    lags = sm.add_constant(pd.concat([frame.x.shift(lag) for lag in range(3)], axis=1).to_numpy()[2:])
    peer = sm.OLS(frame.y[2:], lags).fit(cov_type="HAC", cov_kwds={"maxlags": 3, "use_correction": True})
    total, (x,) = peer.t_test([0, 1, 1, 1]), result.dynamics
    assert_allclose([x.long_run.estimate, x.long_run.std_error], [total.effect.item(), total.sd.item()])
    assert_allclose(x.multiplier_std_errors[:3], peer.bse[1:])
    assert_allclose(x.cumulative_std_errors[2:], total.sd.item())


def test_errors_of_the_path_are_those_of_the_delta_method(frame):
    second = "(x * L(y,1) + L(x,1)) * L(y,1) + x * L(y,2) = 0"
    result = distributed_lag(frame, "y ~ L(x, 0:1) + L(y, 1:2)", horizon=300, hypotheses=second, vcov="HC3")
    (x,), (check,) = result.dynamics, result.hypotheses
    assert_allclose([x.multipliers[2], x.multiplier_std_errors[2]], [check.estimate, check.std_error])
    assert_allclose([x.cumulative[-1], x.cumulative_std_errors[-1]], [x.long_run.estimate, x.long_run.std_error])


def test_koyck_is_2sls_with_hac_errors(frame, codes):
    frame = frame.assign(y=signal.lfilter([2], [1, -0.6], frame.x) + np.random.default_rng(4).normal(size=150))
    result = distributed_lag(frame, "y ~ x | L(y, 1) ~ L(x, 1)")
    now, before = frame[1:].reset_index(), frame[:-1].add_prefix("last_")
    peer = IV2SLS(now.y, sm.add_constant(now.x), before.last_y, before.last_x)
    peer = peer.fit(cov_type="kernel", bandwidth=result.vcov.lags, debiased=True)
    decay = peer.params["last_y"]
    assert_allclose(result.estimates.std_errors, peer.std_errors)
    assert_allclose(result.dynamics[0].mean_lag, decay / (1 - decay))
    assert "weak_instruments" not in codes(result)
    assert "weak_instruments" in codes(distributed_lag(frame, "y ~ x | L(y, 1) ~ L(z, 1)"))


@pytest.mark.parametrize(
    "formula",
    [
        "log(y) ~ x + L(X) + log(L(y, 1))",
        "log(y) ~ D(x) + L(x, 1) + L(I(log(y)), 1)",
        "D(log(y)) ~ D(x) + x + L(log(y), 1)",
        "L(log(y), -1) ~ L(x, -1:0) + log(y)",
    ],
)
def test_one_model_has_the_same_dynamics_however_it_is_written(frame, formula):
    (plain,) = distributed_lag(frame, "log(y) ~ L(x, 0:1) + L(log(y), 1)").dynamics
    (other,) = distributed_lag(frame, formula).dynamics
    assert other.term == "x"
    assert_allclose(other.multipliers, plain.multipliers)
    assert_allclose(other.multiplier_std_errors, plain.multiplier_std_errors)
    assert_allclose(other.long_run.std_error, plain.long_run.std_error)


def test_regressors_are_named_without_their_lags(frame, codes):
    result = distributed_lag(frame, "D(y) ~ L(D(x), 1:2) + L(exp(z), 3) + season + D(L(y, 1))")
    assert [entry.term for entry in result.dynamics] == ["D(x)", "exp(z)", "season[b]", "season[c]"]
    assert result.dynamics[0].impact == 0
    assert "shared_variable" not in codes(result)
    assert "shared_variable" in codes(distributed_lag(frame, "y ~ x + x^2"))


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("y ~ L(x, -1:1)", "leads the outcome"),
        ("log(y) ~ x + L(y, 1)", "no lag of"),
        ("y ~ x * L(y, 1)", "no lag of"),
        ("y ~ x + D(y)", "current outcome"),
    ],
)
def test_formulas_without_linear_dynamics_are_refused(frame, formula, cause):
    with pytest.raises(InvalidFormula, match=cause):
        distributed_lag(frame, formula)


def test_lags_never_bridge_a_hole_or_an_entity(frame):
    assert distributed_lag(frame.drop(70), "y ~ L(x, 0:2)", time="t").nobs == 145
    panel = frame.assign(unit=frame.t // 50, t=frame.t % 50)
    assert distributed_lag(panel, "y ~ L(x, 0:2) | unit", entity="unit", time="t").nobs == 144


def test_an_explosive_fit_has_no_long_run(frame, codes):
    result = distributed_lag(frame.assign(y=signal.lfilter([1], [1, -1.05], frame.x + frame.z)), "y ~ x + L(y, 1)")
    (x,) = result.dynamics
    assert np.isnan([x.long_run.estimate, x.long_run.std_error, x.mean_lag, result.fit.long_run_intercept]).all()
    assert codes(result).count("unstable_process") == 1


def test_a_dropped_lag_leaves_its_regressor_null(frame):
    first, second = distributed_lag(frame.assign(w=frame.x.shift(1)), "y ~ w + L(x, 0:1)").dynamics
    assert np.isfinite(first.long_run.std_error)
    assert np.isnan([second.long_run.estimate, second.multipliers[1], second.mean_lag]).all()


def test_a_batch_equals_its_samples():
    x, y = np.random.default_rng(1).normal(size=(2, 4, 40))
    y = signal.lfilter([1], [1, -0.7], y + x)
    formula = "y ~ L(x, 0:1) + L(y, 1)"
    (batch,) = distributed_lag(Table.of({"x": x, "y": y}), formula).dynamics
    for index in range(4):
        (single,) = distributed_lag({"x": x[index], "y": y[index]}, formula).dynamics
        assert_allclose(batch.long_run.std_error[index], single.long_run.std_error)
        for name in ("cumulative", "cumulative_std_errors", "mean_lag", "median_lag"):
            assert_allclose(getattr(batch, name)[index], getattr(single, name))


@pytest.mark.parametrize(
    ("weights", "ar", "long_run", "mean", "median"),
    [
        ([3, 2, 1], [], 6, 2 / 3, 0),
        ([-0.1, -0.2, -0.3], [], -0.6, 4 / 3, 1),
        ([1, 2], [0.6], 7.5, 13 / 6, 2),
        ([1], [0.9999], 10_000, 9999, 6931),
        ([1], [1.1, -0.3], 5, 2.5, 2),
        ([1, -0.2], [0.5], 1.6, 0.75, 0),
    ],
)
def test_given_coefficients(weights, ar, long_run, mean, median):
    result = multipliers(weights, ar, horizon=1)
    assert_allclose([result.long_run, result.mean_lag, result.median_lag], [long_run, mean, median])


@pytest.mark.parametrize(
    ("weights", "ar"), [([2, -1], []), ([1, -1], []), ([1], [-0.5]), ([1], [1.9, -0.905]), ([0], [])]
)
def test_weights_that_change_sign_even_past_the_horizon_have_no_mean_lag(weights, ar, codes):
    result = multipliers(weights, ar)
    assert np.isnan([result.mean_lag, result.median_lag]).all()
    assert codes(result) == ["lag_weights_change_sign"]


@pytest.mark.parametrize("ar", [[1.1], [1], [-1], [0.1, 0.2, 0.7], [2, -1], [0.5, -1.2], [-1.5]])
def test_unstable_processes(ar, codes):
    result, process = multipliers([1], ar, horizon=10_000), arma_process(ar)
    assert np.isnan(result.long_run)
    assert not process.stationary
    assert np.isnan(process.autocorrelations).all()
    assert codes(result) == codes(process) == ["unstable_process"]


@given(st.integers(0, 10_000), st.integers(0, 4), st.integers(0, 4))
def test_arma_processes_match_statsmodels(seed, p, q):
    random = np.random.default_rng(seed)
    ar, ma = random.uniform(-0.7, 0.7, p), random.uniform(-1, 1, q)
    result, peer = arma_process(ar, ma, 8), ArmaProcess.from_coeffs(ar, ma)
    assert (result.stationary, result.invertible) == (peer.isstationary, peer.isinvertible)
    assert_allclose(result.ma_weights, peer.arma2ma(9), atol=1e-12)
    assert_allclose(result.ar_weights, -peer.arma2ar(9)[1:], atol=1e-12)
    assert_allclose(result.ar_roots.columns["modulus"], np.sort(np.abs(peer.arroots)))
    assert_allclose(result.ma_roots.columns["modulus"], np.sort(np.abs(peer.maroots)))
    if result.stationary:
        assert_allclose(result.variance * result.autocorrelations, peer.acovf(9), atol=1e-10)
        assert_allclose(result.partial_autocorrelations, peer.pacf(9)[1:], atol=1e-10)


@pytest.mark.parametrize(
    ("lines", "defined", "written"),
    [
        (["before = L(y, 1)", "x1 = L(x, 1)"], "y ~ x + x1 + before", "y ~ L(x, 0:1) + L(y, 1)"),
        (["ly = log(y)", "before = L(ly, 1)"], "ly ~ x + before", "log(y) ~ x + L(log(y), 1)"),
        (["dy = D(y)", "dx = D(x)"], "dy ~ dx + L(x, 1) + L(y, 1)", "y ~ L(x, 0:1) + L(y, 1)"),
        (["before = L(y, 1)"], "y ~ x | before ~ L(x, 1)", "y ~ x | L(y, 1) ~ L(x, 1)"),
    ],
)
def test_a_lag_counts_as_one_under_a_defined_name(frame, lines, defined, written):
    found, expected = distributed_lag(frame, defined, define=lines), distributed_lag(frame, written)
    (ours,), (theirs,) = found.dynamics, expected.dynamics
    assert (ours.term, found.vcov.type) == ("x", expected.vcov.type)
    assert_allclose(ours.cumulative, theirs.cumulative)
    assert_allclose(ours.long_run.std_error, theirs.long_run.std_error)


def test_a_defined_regressor_keeps_its_name_in_the_dynamics(frame):
    doubling = ["a0 = D(x)", *(f"a{line + 1} = a{line} + a{line}" for line in range(40))]
    result = distributed_lag(frame, "y ~ a8 + L(a8, 1:2) + L(y, 1)", define=doubling)
    assert [entry.term for entry in result.dynamics] == ["a8"]
    with pytest.raises(LimitExceeded, match="Written out"):
        distributed_lag(frame, "y ~ L(a40, 1:2) + L(y, 1)", define=doubling)


@pytest.mark.parametrize("lags", [2, 22, 60])
def test_a_defined_average_of_the_outcomes_lags_is_refused_as_it_is_inline(frame, lags):
    average = f"({' + '.join(f'L(y, {lag})' for lag in range(1, lags + 1))}) / {lags}"
    for formula, lines in ((f"y ~ x + I({average})", []), ("y ~ x + m", [f"m = {average}"])):
        with pytest.raises(InvalidFormula, match="is built from the outcome"):
            distributed_lag(frame, formula, define=lines)
