import numpy as np
import pytest
import statsmodels.api as sm
from pytest import approx

from estimators.errors import EstimandError
from estimators.regression import iv, ols
from estimators.time_series import local_projection
from tests.data_makers import codes, panel, table_of

MACRO = sm.datasets.macrodata.load_pandas().data.assign(t=range(203))
IDS = {"entity": "firm", "time": "year"}


def test_each_step_agrees_with_statsmodels():
    shuffled = MACRO.sample(frac=1, random_state=0)
    fit = local_projection(shuffled, "unemp", "tbilrate", covariates="L(unemp, 1)", horizon=3, time="t")
    regressors = MACRO[["tbilrate"]].assign(last=MACRO.unemp.shift(1), one=1)
    for step, row in enumerate(fit.coefficients):
        kernel = {"cov_type": "HAC", "cov_kwds": {"maxlags": step + 1, "use_correction": True}, "use_t": True}
        theirs = sm.OLS(MACRO.unemp.shift(-step), regressors, missing="drop").fit(**kernel)
        wanted = theirs.params.iloc[0], theirs.bse.iloc[0], theirs.conf_int().iloc[0, 0], theirs.nobs
        assert (row.estimate, row.std_error, row.conf_low, fit.steps[step].nobs) == approx(wanted)


@pytest.mark.parametrize("errors", [{}, {"cluster": "firm", "weights": "w"}])
def test_an_instrumented_panel_with_holes_is_the_regression_by_hand(errors):
    frame = panel(1, 20, 14, keep=0.9)
    fit = local_projection(
        frame, "y", "x", covariates="g", instruments="z", cumulative=True, horizon=2, **errors, **IDS
    )
    errors = errors or {"vcov": "driscoll_kraay", "hac_lags": 3}
    theirs = iv(frame, "I(L(y, -2) - L(y, 1)) ~ g | firm | x ~ z", **errors, **IDS)
    assert table_of(fit)[2] == approx(table_of(theirs, ["x"])[0])
    assert fit.coefficients[2].p_value == approx(theirs.coefficients["x"].p_value)
    assert fit.steps[2].first_stage_f == approx(theirs.first_stage[0].robust_f.statistic)


def test_a_contrast_of_steps_has_their_covariance():
    """Where all the steps share their rows and their kernel, it is the regression of the contrast."""
    options = {"where": "t < 200", "time": "t", "vcov": "hac", "hac_lags": 4}
    fit = local_projection(MACRO, "unemp", "tbilrate", horizon=2, hypotheses="step[2] = step[1]", **options)
    direct = ols(MACRO, "I(L(unemp, -2) - L(unemp, -1)) ~ tbilrate", **options).coefficients["tbilrate"]
    assert (fit.hypotheses[0].estimate, fit.hypotheses[0].p_value) == approx((direct.estimate, direct.p_value))


def test_the_shocks_own_response_starts_at_exactly_one():
    fit = local_projection(MACRO, "unemp", "unemp", horizon=2, hypotheses="step[1] = step[2]")
    assert fit.coefficients[0].estimate == approx(1)
    assert np.isnan(fit.estimates.std_errors).tolist() == [True, False, False]
    assert fit.notes[0].message.startswith("At step 0:") and codes(fit) == ["perfect_fit"]
    assert fit.hypotheses[0].std_error > 0


def test_weak_instruments_have_a_note():
    assert codes(local_projection(MACRO, "unemp", "tbilrate", instruments="sin(7 * t)")) == ["weak_instruments"]


@pytest.mark.parametrize(
    ("fields", "code", "field"),
    [
        ({"covariates": "L(tbilrate, 0:2)"}, "invalid_request", "covariates"),
        ({"covariates": "I(2 * tbilrate)"}, "not_identified", "shock"),
        ({"covariates": "prices"}, "unknown_column", "covariates.0"),
        ({"outcome": "prices"}, "unknown_column", "outcome"),
        ({"outcome": "log(infl)"}, "invalid_data", "outcome"),
        ({"shock": "party"}, "invalid_data", "shock"),
        ({"instruments": "I(0 * t)"}, "not_identified", "instruments"),
        ({"where": "t > 185"}, "invalid_data", "horizon"),
        ({"vcov": "classical"}, "invalid_request", "vcov"),
    ],
)
def test_bad_input(fields, code, field):
    frame = MACRO.assign(party=np.where(MACRO.t % 32 < 16, "left", "right"))
    fields = {name: [value] if name == "covariates" else value for name, value in fields.items()}
    with pytest.raises(EstimandError) as caught:
        local_projection(frame, **{"outcome": "unemp", "shock": "tbilrate", "time": "t"} | fields)
    assert (caught.value.code, caught.value.field) == (code, field)
