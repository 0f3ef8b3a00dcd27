import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

from estimators.errors import InvalidData, InvalidFormula, UnknownColumn
from estimators.regression import ols
from tests.data_makers import codes, panel

FRAME = panel(0).assign(**{"pay ($/h)": lambda f: f.w, "g": lambda f: f.g.replace("c", "north, east")})
FORMULA = "y ~ x + x^2 + g * z + C(year) + `pay ($/h)` + log(w)"


def wald(text):
    return ols(FRAME, FORMULA, hypotheses=text).hypotheses[0].wald


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("I(x^2) = 0", "`I(x^2)`"),
        ("I(x ^ 2) == 0", "2 * I(x^2) = 0"),
        ("g = 0", "g[b] = 0, g[north, east] = 0"),
        ("g:z = 0", "z:g[b] = `g[north, east]:z` = 0"),
        ("C(year)[2001] = x", "factor(year)[2001] - x = 0"),
        ("pay ($/h) = log(w)", "`pay ($/h)` - `log(w)` = 0"),
        ("x = z = 1", "x = 1, z = 1"),
    ],
)
def test_spellings_of_one_hypothesis_agree(first, second):
    assert wald(first).df == wald(second).df
    assert_allclose(wald(first).statistic, wald(second).statistic)


def test_a_range_of_lags_stands_for_each():
    texts = ["L(x, 0:1) = 0", "x = 0, L(x,1) = 0"]
    first, second = ols(FRAME, "y ~ L(x, 0:2)", hypotheses=texts).hypotheses
    assert (first.wald.statistic, first.wald.df) == (second.wald.statistic, second.wald.df)


def test_a_joint_test_matches_statsmodels():
    ours = ols(FRAME, "y ~ x + z + w", vcov="HC1", hypotheses="x + 2 * z = 0.1, w = x").hypotheses[0].wald
    theirs = smf.ols("y ~ x + z + w", FRAME).fit(cov_type="HC1", use_t=True).f_test("x + 2 * z = 0.1, w = x")
    assert_allclose([ours.statistic, ours.p_value], [theirs.fvalue, theirs.pvalue])


def test_a_ratio_follows_the_delta_method():
    result = ols(FRAME, "y ~ x + z", hypotheses="x / z = -1", include="covariance")
    _, x, z = result.estimates.values
    gradient = np.array([0, 1 / z, -x / z**2])
    assert_allclose(result.hypotheses[0].estimate, x / z + 1)
    assert_allclose(result.hypotheses[0].std_error, np.sqrt(gradient @ result.covariance @ gradient))


@pytest.mark.parametrize("text", ["twice = 0", "x = 0, 2 * x = 0", "log(-abs(x)) = 0"])
def test_what_cannot_be_tested_is_null(text):
    result = ols(FRAME.assign(twice=2 * FRAME.x), "y ~ x + twice", hypotheses=text)
    assert np.isnan(result.hypotheses[0].wald.p_value) and "degenerate_inference" in codes(result)


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("xx = 0", UnknownColumn, "no term 'xx'"),
        ("C(year)[2000] = 0", UnknownColumn, r"no term 'C\(year\)\[2000\]'"),
        ("L(x, 1) = 0", UnknownColumn, "no term"),
        ("x^2 = 0", InvalidFormula, "two readings"),
        ("x > 0", InvalidFormula, "alternative"),
        ("1 = 1", InvalidFormula, "names no term"),
        ("x =", InvalidFormula, "ends too early"),
    ],
)
def test_a_bad_hypothesis_is_refused(text, error, message):
    with pytest.raises(error, match=message) as caught:
        wald(text)
    assert caught.value.field == "hypotheses.0"


def test_predictions_match_statsmodels():
    new = FRAME[:5].assign(x=[1, 2, 3, 4, np.nan])
    ours = ols(FRAME, "y ~ x * g", weights="w", predict=new, level=0.9).predictions.to_frame()
    fit = smf.wls("y ~ x * g", FRAME, weights=FRAME.w).fit()
    assert_allclose(ours[:4], fit.get_prediction(new[:4], weights=new.w[:4]).summary_frame(0.1))
    assert ours.iloc[4].isna().all()


def test_lags_in_new_data_keep_the_fitted_step():
    series = {"t": np.arange(20), "x": np.sin(np.arange(20)), "y": np.cos(np.arange(20) ** 2)}
    result = ols(series, "y ~ L(x, 1)", time="t", predict={"t": [30, 32, 34, 35], "x": [1, 2, 3, 4]})
    assert np.isnan(result.predictions.columns["estimate"]).tolist() == [True, True, True, False]
    result = ols(series, "y ~ L(x, 1)", time="t", predict={"t": [29, 30, 32], "x": [1, 2, 3]})
    assert_allclose(result.predictions[1].estimate, result.estimates.values.sum())


def test_an_unseen_level_names_its_row():
    with pytest.raises(InvalidData, match="Row 2 has g 'q'") as caught:
        ols(FRAME, "y ~ g", predict={"g": ["a", "q"]})
    assert (caught.value.field, caught.value.row) == ("predict", 2)
