"""`state[year]`, against the same slopes as dummies."""

import numpy as np
import pytest
from hypothesis import given, settings

from estimators.discrete import poisson
from estimators.errors import InvalidFormula, InvalidRequest
from estimators.panel import fixed_effects
from estimators.regression import iv, ols
from tests.data_makers import codes, panel, seeds, table_of

MODELS = {
    "firm[year]": "C(firm) + C(firm):year",
    "firm[year] + year": "C(firm) + C(year) + C(firm):year",
    "firm[year, (year - 2000)^2] + year": "C(firm) + C(year) + C(firm):year + C(firm):I((year - 2000)^2)",
    "firm + g[w]": "C(firm) + g + g:w",
    "firm[year] + g[year] + year": "C(firm) + g + C(year) + C(firm):year + g:year",
    "firm[year] + half^year": "C(firm) + C(half):C(year) + C(firm):year",
    "half^g[w] + firm[w]": "C(firm) + C(half):g + C(firm):w + C(half):g:w",
}


def firms(seed):
    frame = panel(seed, 10, 12)
    return frame.assign(half=frame.firm % 2)


@pytest.mark.parametrize("effects", MODELS)
@settings(max_examples=4)
@given(seeds)
def test_slopes_equal_dummies(effects, seed):
    frame, options = firms(seed), {"weights": "count" if seed % 2 else None, "include": "residuals"}
    absorbed = ols(frame, f"y ~ x + z | {effects}", drop_singletons=False, predict=frame[:9], **options)
    dummies = ols(frame, f"y ~ x + z + {MODELS[effects]}", **options)
    assert absorbed.df_residual == dummies.df_residual
    np.testing.assert_allclose(table_of(absorbed), table_of(dummies, ["x", "z"]), rtol=1e-7)
    np.testing.assert_allclose(absorbed.residuals, dummies.residuals, atol=1e-7)
    np.testing.assert_allclose(absorbed.predictions.columns["estimate"], (frame.y - dummies.residuals)[:9], atol=1e-6)


@pytest.mark.parametrize(
    ("effects", "options"),
    [
        ("firm[year]", {"vcov": "HC3"}),
        ("firm[year]", {"vcov": "cluster_jackknife", "cluster": "firm"}),
        ("firm + g[w]", {"vcov": "cluster_jackknife", "cluster": "firm"}),
        ("firm[year] + year", {"vcov": "HC1"}),
    ],
)
def test_covariances_equal_those_of_dummies(effects, options):
    absorbed, dummies = (ols(firms(1), f"y ~ x {own}", **options) for own in (f"| {effects}", f"+ {MODELS[effects]}"))
    np.testing.assert_allclose(table_of(absorbed), table_of(dummies, ["x"]), rtol=1e-6)


def test_other_linear_models_absorb_them():
    frame = firms(2)
    np.testing.assert_allclose(
        table_of(iv(frame, "y ~ 1 | firm[year] | x ~ z + w")),
        table_of(iv(frame, "y ~ C(firm) * year | x ~ z + w"), ["x"]),
    )
    within = fixed_effects(frame, "y ~ x | firm[year]", entity="firm", time="year")
    np.testing.assert_allclose(table_of(within), table_of(ols(frame, "y ~ x | firm[year]", cluster="firm")))
    assert within.absorbed == {"firm": 10, "firm[year]": 10}


def test_what_the_slopes_take_up_is_dropped_or_null():
    frame = firms(3).assign(t=lambda frame: 1.7e9 + 86_400 * frame.year.where(frame.firm > 0, 0))
    result = ols(frame, "y ~ x + I(t * firm) | firm[t]", predict={"firm": [0, 1], "t": [0, frame.t.max()], "x": [0, 0]})
    assert np.isnan(result.coefficients[1].estimate) and "collinear" in codes(result)
    assert result.df_residual == len(frame) - 10 - 9 - 1
    assert np.isnan(result.predictions[0].estimate)
    assert np.isnan(ols(frame, "y ~ x + x:year | firm[year]", margins="average").margins["year"].estimate)


def test_refusals():
    with pytest.raises(InvalidFormula, match=r"C\(firm\):year"):
        poisson(firms(1), "count ~ x | firm[year]")
    with pytest.raises(InvalidFormula, match="go after"):
        ols(firms(1), "y ~ x + firm[year]")
    with pytest.raises(InvalidRequest, match="within a cluster"):
        ols(firms(1), "y ~ x | firm[year] + year", cluster="firm", bootstrap={})
