"""Every analysis that takes data works as an estimator."""

import numpy as np
import pytest

from estimators.simulation import rehearse, replicate
from estimators.simulation.study import fit_once
from service.catalogue import analyses
from service.jobs.plan import Plan
from service.jobs.studies import study_of

SERIES = {
    "process": [
        "z = normal()",
        "w = normal()",
        "x = z + w + normal()",
        "y = 1 + x + normal()",
        "d = bernoulli(1 / (1 + exp(-z)))",
        "walk = L(walk, 1) + x",
        "follower = walk + normal()",
    ],
    "sample_sizes": [80],
}
PANEL = {
    "process": [
        "x = normal()",
        "treated = entity > 10",
        "post = time >= 3",
        "start = 3 * treated",
        "y = x + treated * post + per_entity(normal()) + normal()",
    ],
    "sample_sizes": [20],
    "periods": 4,
}
LINEAR, BINARY = {"formula": "y ~ x"}, {"formula": "d ~ z"}
EQUATIONS = [{"name": "demand", "formula": "y ~ x + w"}, {"name": "supply", "formula": "x ~ y + z"}]
# The estimator's fields, and some of the terms and tests that it must report.
CASES = {
    "causal/did": ({"outcome": "y", "treated": "treated", "post": "post"}, ["did"]),
    "causal/event-study": ({"outcome": "y", "first_treated": "start"}, ["event[0]", "att", "pre_trends"]),
    "discrete/lpm": (BINARY, ["z"]),
    "discrete/logit": (BINARY | {"margins": "average"}, ["z", "margins.z", "odds_ratios.z"]),
    "discrete/probit": (BINARY | {"hypotheses": "z = 1"}, ["hypotheses.z = 1", "wald", "lr", "lm"]),
    "discrete/ordered": ({"formula": "I(d + (w > 0)) ~ z", "margins": "mean"}, ["z", "cut2", "margins.z.1", "lr"]),
    "discrete/poisson": (BINARY, ["z"]),
    "discrete/negative-binomial": ({"formula": "I(9 * d * (w > 0)) ~ x"}, ["x", "alpha", "overdispersion"]),
    "likelihood/distribution": ({"variable": "x", "distribution": "normal"}, ["mu", "sigma2"]),
    "likelihood/regression": (LINEAR, ["sigma2"]),
    "panel/pooled": (LINEAR, ["x"]),
    "panel/between": (LINEAR, ["x"]),
    "panel/first-difference": (LINEAR, ["x", "serial_correlation"]),
    "panel/fixed-effects": (LINEAR | {"include": "effects"}, ["x", "effects", "effects.entity.20"]),
    "panel/random-effects": (LINEAR | {"truth": {"fit.sigma_effects": 1}}, ["x", "fit.sigma_effects"]),
    "panel/dynamic": ({"formula": "y ~ L(y, 1) + x", "method": "system"}, ["L(y,1)", "hansen_j", "ar1"]),
    "panel/fama-macbeth": (LINEAR | {"vcov": "hac"}, ["x", "f"]),
    "panel/hausman": (LINEAR, ["hausman", "mundlak"]),
    "regression/ols": (LINEAR | {"margins": "mean"}, ["x", "margins.x", "f"]),
    "regression/iv": ({"formula": "y ~ 1 | x ~ z + w"}, ["first_stage.x.f", "sargan"]),
    "regression/diagnostics": (LINEAR, ["breusch_pagan", "durbin_watson"]),
    "regression/gls": (LINEAR | {"structure": "ar1"}, ["x"]),
    "regression/nonlinear": ({"formula": "y ~ a + b * x", "start": {"a": 0, "b": 0}}, ["a", "b"]),
    "regression/quantile": (LINEAR, ["x"]),
    "statistics/describe": ({"variables": "x", "truth": {"variables.x.mean": 0}}, ["variables.x.mean"]),
    "statistics/correlation": ({"variables": ["x", "y"]}, ["pairs.x.y"]),
    "statistics/t-test": ({"variable": "x", "truth": {"estimate": 0}}, ["estimate", "t"]),
    "statistics/balance": ({"variables": ["x", "w"], "treatment": "d"}, ["differences.x.1", "joint.1"]),
    "statistics/binned-scatter": ({"formula": "y ~ x + w", "bins": 4}, ["bins.1", "bins.4"]),
    "systems/fit": ({"equations": EQUATIONS}, ["demand.x", "supply.y", "reduced_form.y.z"]),
    "time-series/distributed-lag": ({"formula": "y ~ x + L(y, 1)"}, ["L(y,1)", "dynamics.x.long_run"]),
    "time-series/arima": ({"variable": "x", "order": [1, 0, 0], "horizon": 1}, ["ar1", "forecast.1", "ljung_box"]),
    "time-series/garch": ({"variable": "x", "horizon": 1}, ["omega", "ljung_box"]),
    "time-series/correlogram": ({"variable": "x", "lags": 3}, ["ljung_box"]),
    "time-series/unit-root": ({"variable": "walk"}, ["adf", "kpss"]),
    "time-series/error-correction": ({"formula": "follower ~ walk"}, ["long_run.walk", "engle_granger"]),
    "time-series/var": (
        {"variables": ["x", "y"], "lags": 2, "horizon": 2},
        ["y.L(x,2)", "granger.x.y", "impulse_responses.x.y.1", "forecast.y.2", "serial_correlation"],
    ),
    "time-series/vecm": (
        {"variables": ["follower", "walk"], "rank": 1, "horizon": 1},
        ["walk.relation1", "cointegration.relation1.walk", "rank_tests.1.trace"],
    ),
    "time-series/local-projection": ({"outcome": "y", "shock": "x", "instruments": "z", "horizon": 2}, ["step[2]"]),
}

# These have no batched form, or none with the fields above.
ONE_AT_A_TIME = {
    "discrete/logit",
    "discrete/ordered",
    "discrete/negative-binomial",
    "regression/ols",
    "regression/diagnostics",
    "regression/quantile",
    "statistics/describe",
    "statistics/balance",
    "statistics/binned-scatter",
    "time-series/arima",
    "time-series/garch",
    "causal/event-study",
}


@pytest.mark.parametrize("path", [path for path, analysis in analyses().items() if analysis.takes_data])
def test_an_analysis_reports_the_same_in_a_batch_and_alone(path):
    (fields, names), population = CASES[path], PANEL if path.startswith(("panel", "causal")) else SERIES
    study = study_of(
        Plan(population | {"estimators": [fields | {"analysis": path}], "replications": 3, "seed": 2}), None
    )
    (size,), (estimator,) = study.sample_sizes, study.estimators
    # Otherwise single fits would be compared with single fits.
    assert rehearse(study).slow == (path in ONE_AT_A_TIME)
    together, alone = replicate(study, size).values, fit_once(estimator, study.draw(size, 0, 3).part(1, 2), 0).values
    assert set(names) <= {quantity.name for quantity, rows in together.items() if np.isfinite(rows[0]).any()}
    assert together.keys() == alone.keys()
    for quantity, rows in alone.items():
        np.testing.assert_allclose(together[quantity][:, 1:2], rows, rtol=1e-6, atol=1e-9, err_msg=str(quantity))
