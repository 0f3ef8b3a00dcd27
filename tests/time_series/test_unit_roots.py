import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from arch.unitroot import KPSS, PhillipsPerron
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from statsmodels.tsa import stattools
from statsmodels.tsa.adfvalues import mackinnoncrit, mackinnonp

from estimators.data.table import Table
from estimators.time_series import correlogram, error_correction, unit_root
from estimators.time_series.null_distributions import kpss_test, tau_test

TRENDS = {"none": "n", "constant": "c", "trend": "ct"}


@pytest.fixture(scope="module")
def pair(simulate):
    x, z = simulate([1], seed=1), simulate([1], seed=2)
    return pd.DataFrame({"t": np.arange(200), "x": x, "z": z, "y": 2 + x - z + simulate([0.6], seed=3)})


def test_correlogram_matches_statsmodels(simulate):
    y = simulate([0.7], [0.3])
    result = correlogram({"y": y + 1e6}, "y", level=0.9)
    peer = stattools.acf(y, nlags=23, qstat=True, alpha=0.1, result_object=True)
    assert_allclose(result.autocorrelations, peer.acf[1:], atol=1e-9)
    assert_allclose(result.partial_autocorrelations, stattools.pacf(y, 23, method="ldb")[1:], atol=1e-9)
    assert_allclose(result.bartlett_bands, np.diff(peer.confint[1:]).ravel() / 2)
    assert_allclose(result.tests["ljung_box"].statistic, peer.qstat[-1])
    assert result.band == result.bartlett_bands[0]


@pytest.mark.parametrize("trend", TRENDS)
@pytest.mark.parametrize(("size", "lags"), [(30, None), (200, None), (200, 0), (200, 5), (9000, None)])
def test_unit_root_tests_match_statsmodels_and_arch(simulate, trend, size, lags):
    y = 2 + simulate([0.97], [0.6], size, seed=size)
    tests = unit_root({"y": y}, "y", trend=trend, lags=lags).tests
    adf = stattools.adfuller(y, lags, TRENDS[trend], "AIC" if lags is None else None, result_object=False)
    ours = tests["adf"]
    assert_allclose([ours.statistic, ours.p_value, ours.lags, ours.nobs], adf[:4])
    assert ours.critical_values == pytest.approx(adf[4])
    perron, ours = PhillipsPerron(y, lags, TRENDS[trend]), tests["phillips_perron"]
    assert_allclose([ours.statistic, ours.lags], [perron.stat, perron.lags])
    assert_allclose(ours.p_value, mackinnonp(perron.stat, TRENDS[trend]), 1e-6)
    # arch's p-values come from its own simulations, not from MacKinnon's.
    assert ours.p_value == pytest.approx(perron.pvalue, abs=0.01)
    kpss, ours = KPSS(y, lags, "ct" if trend == "trend" else "c"), tests["kpss"]
    assert_allclose([ours.statistic, ours.lags], [kpss.stat, kpss.lags])
    assert ours.p_value == pytest.approx(kpss.pvalue, abs=2e-3)


@pytest.mark.parametrize("trend", TRENDS)
@pytest.mark.parametrize("variables", range(1, 7))
def test_mackinnon_tables(trend, variables):
    points = np.linspace(-30, 4, 69)
    test = tau_test("", points, trend, variables, np.array(0), np.array(40))
    assert_allclose(test.p_value, [mackinnonp(point, TRENDS[trend], variables) for point in points])
    if test.critical_values is not None:
        # Where statsmodels' table differs from MacKinnon's paper, the paper holds.
        slips = {2: [(33.527 - 22.527) / 40**2, 0, 0], 3: [0, 0.0001 / 40, 0], 5: [0, -0.0001 / 40, 0]}
        expected = mackinnoncrit(variables, TRENDS[trend], 40) + (slips.get(variables, 0) if trend == "constant" else 0)
        assert_allclose(list(test.critical_values.values()), expected)


def test_kpss_p_values_are_those_of_the_limit():
    # Anderson and Darling's (1952) quantiles of the Cramer-von Mises distribution.
    points, sizes = np.array([0, 0.11888, 0.34730, 0.46136, 0.74346, 1.16786]), [1, 0.5, 0.1, 0.05, 0.01, 0.001]
    assert_allclose(kpss_test(points, "constant", np.array(0), np.array(0)).p_value, sizes, 1e-4)


@given(st.floats(1e-20, 1e20), st.floats(-1e6, 1e6), st.sampled_from(["constant", "trend"]))
def test_units_and_row_order_change_nothing(pair, scale, shift, trend):
    moved = pair.assign(x=(pair.x + shift) * scale).sample(frac=1, random_state=0)
    first, second = (unit_root(data, "x", time="t", trend=trend).tests for data in (pair, moved))
    assert_allclose([test.statistic for test in second.values()], [test.statistic for test in first.values()], 1e-6)


def test_verdicts(simulate):
    assert unit_root({"y": simulate([0.3])}, "y").verdict == "stationary"
    assert unit_root({"y": simulate([1], size=500)}, "y").verdict == "unit_root"
    assert unit_root({"y": simulate(size=500) + (np.arange(500) > 250) / 2}, "y", lags=1).verdict == "inconclusive"


@pytest.mark.parametrize("trend", ["constant", "trend"])
def test_an_exact_trend_gives_no_statistic(trend, codes):
    result = unit_root({"y": 1e3 + 0.1 * np.arange(300)}, "y", trend=trend)
    assert np.isnan([result.tests["adf"].statistic, result.tests["phillips_perron"].p_value]).all()
    assert np.isnan(result.tests["kpss"].statistic) == (trend == "trend")
    assert codes(result) == ["perfect_fit"]


def test_a_batch_equals_its_samples(simulate):
    y, x = np.array([simulate([1], [0.7], 60, seed) for seed in range(12)]).reshape(2, 6, 60)

    def figures(table):
        tests = unit_root(table, "y", trend="trend").tests.values()
        model = error_correction(table, "y ~ x", lags=1)
        return [
            *(value for test in tests for value in (test.p_value, test.lags)),
            correlogram(table, "y").partial_autocorrelations[..., -1],
            model.tests["engle_granger"].p_value,
            model.coefficients["error_correction"].std_error,
            model.fit.half_life,
        ]

    singles = [figures(Table.of({"y": y[index], "x": x[index]})) for index in range(6)]
    assert_allclose(np.transpose(figures(Table.of({"y": y, "x": x}))), singles)


def test_error_correction_matches_r(phillips):
    result = error_correction(phillips, "inf ~ unem", time="year", lags=0)
    assert result.estimates.names == ("Intercept", "D(unem)", "error_correction")
    assert_allclose(result.long_run.columns["estimate"], [1.05356558425233, 0.502378217652296], 1e-6)
    assert_allclose(result.tests["engle_granger"].statistic, -3.98217413206606, 1e-6)
    assert_allclose(result.estimates.std_errors, [0.296316326880818, 0.326068994719614, 0.117163834964478], 1e-6)
    assert_allclose((1 - 0.247644586146369) ** result.fit.half_life, 0.5, 1e-6)


@pytest.mark.parametrize(("terms", "trend"), [("x + z", "c"), ("x + z + t", "ct"), ("0 + x + z", "n")])
def test_the_cointegration_test_matches_statsmodels(pair, terms, trend):
    test = error_correction(pair, f"y ~ {terms}", lags=2).tests["engle_granger"]
    peer = stattools.coint(pair.y, pair[["x", "z"]], trend, maxlag=2, autolag=None)
    assert_allclose([test.statistic, test.p_value], [peer[0], peer[1]])


def test_lagged_changes_on_shuffled_rows_with_hac_errors(pair):
    shuffled = pair.sample(frac=1, random_state=0)
    result = error_correction(shuffled, "y ~ x", time="t", lags=2, vcov="hac", hac_lags=3, include="residuals")
    gap, change = sm.OLS(pair.y, sm.add_constant(pair.x)).fit().resid, pair.diff()
    columns = [change.x, gap.shift(), *(change[name].shift(lag) for name in "yx" for lag in (1, 2))]
    model = sm.OLS(change.y, sm.add_constant(np.column_stack(columns)), missing="drop")
    peer = model.fit(cov_type="HAC", cov_kwds={"maxlags": 3, "use_correction": True})
    assert result.estimates.names[3:] == ("L(D(y),1)", "L(D(y),2)", "L(D(x),1)", "L(D(x),2)")
    assert_allclose(result.estimates.std_errors, peer.bse)
    assert_allclose(result.residuals, peer.resid.reindex(shuffled.index))


def test_notes_on_the_relation(pair, simulate, codes):
    assert "no_cointegration" in codes(error_correction(pair, "x ~ z"))
    assert codes(error_correction(pair, "y ~ x + z")) == []
    wide = error_correction({name: simulate([1], seed=ord(name)) for name in "abcdefg"}, "a ~ b + c + d + e + f + g")
    assert np.isnan(wide.tests["engle_granger"].p_value)
    assert "no_p_value" in codes(wide)
