"""One request for each endpoint that takes data, beside its peer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import linearmodels
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from arch import arch_model

from benchmarks import peers
from benchmarks.harness import coefficients
from benchmarks.peers import PLAIN, REGIONAL, Figures
from benchmarks.suites.discontinuity import clustered_discontinuity
from benchmarks.suites.regression import statsmodels_diagnostics


@dataclass(frozen=True)
class Case:
    """`columns` are sent. `fixest` is the same fit in R, which may be the faster peer in process."""

    name: str
    path: str
    fields: Mapping[str, Any]
    columns: str
    peer: Callable[[pd.DataFrame], Figures] | None = None
    figures: Callable[[Mapping[str, Any]], Figures] = coefficients
    fixest: str | None = None
    tolerance: float = 1e-5


IDS, PANEL = {"entity": "firm", "time": "year"}, "y x1 x2 x3 firm year"
BY_FIRM = {"cov_type": "clustered", "cluster_entity": True}


def _linear(name: str, path: str, formula: str, columns: str, cluster: str, weights: str | None = None) -> Case:
    fields = {"formula": formula, "cluster": cluster.split("+")} | ({"weights": weights} if weights else {})
    function = "fepois" if path == "discrete/poisson" else "feols"
    options = f"cluster = ~{cluster}" + (f", weights = ~{weights}" if weights else "")
    call = f"{function}({formula.replace('C(', 'factor(')}, d, {options})"
    return Case(
        name,
        path,
        fields,
        columns,
        peers.by_pyfixest(formula, {"CRV1": cluster}, function, weights=weights),
        fixest=call,
    )


PANEL_CASES = (
    _linear(
        "ols: interactions, weights, two clusters",
        "regression/ols",
        "y ~ x1 * C(region) + x2 + x3",
        f"{PANEL} region w",
        "firm+year",
        "w",
    ),
    _linear("ols: 200 dummies", "regression/ols", f"{PLAIN} + C(industry)", "y x1 x2 x3 firm industry", "firm"),
    _linear(
        "ols: three effects, weights",
        "regression/ols",
        f"{PLAIN} | firm + year + product",
        f"{PANEL} product w",
        "firm",
        "w",
    ),
    _linear("iv: two effects", "regression/iv", "y ~ x2 + x3 | firm + year | x1 ~ z1 + z2", f"{PANEL} z1 z2", "firm"),
    Case("gls", "regression/gls", {"formula": REGIONAL}, "y x1 x2 x3 region", peers.feasible_gls),
    Case(
        "quantile",
        "regression/quantile",
        {"formula": PLAIN, "quantile": 0.8},
        "y x1 x2 x3",
        lambda frame: peers.fitted(smf.quantreg(PLAIN, frame).fit(0.8)),
        tolerance=2e-2,
    ),
    Case(
        "nonlinear",
        "regression/nonlinear",
        {"formula": "y ~ a * exp(b * x1 + c * x2)", "start": {"a": 1, "b": 0.1, "c": 0.1}},
        "y x1 x2",
        peers.nonlinear,
        tolerance=1e-3,
    ),
    Case(
        "diagnostics",
        "regression/diagnostics",
        {"formula": "y ~ x1 + x3 + x4"},
        "y x1 x3 x4",
        lambda frame: {"white": statsmodels_diagnostics(frame)["white"]},
        peers.statistics_of_tests,
    ),
    Case(
        "describe, by group",
        "statistics/describe",
        {"variables": ["y", "x1", "x2"], "by": "region"},
        "y x1 x2 region",
        peers.describe,
        lambda answer: {row["name"]: row["variance"] for row in answer["variables"]},
    ),
    Case(
        "correlation",
        "statistics/correlation",
        {"variables": ["y", "x1", "x2", "x3", "x4"]},
        "y x1 x2 x3 x4",
        lambda frame: {"r": frame.dropna().corr().y.x1},
        lambda answer: {"r": answer["pairs"][0]["estimate"]},
    ),
    Case(
        "t-test",
        "statistics/t-test",
        {"variable": "x2", "by": "treated"},
        "x2 treated",
        peers.welch,
        peers.statistics_of_tests,
    ),
    Case(
        "describe, weighted quantiles",
        "statistics/describe",
        {"variables": ["y", "x1", "x2"], "categories": "region", "weights": "w", "quantiles": [0.1, 0.9]},
        "y x1 x2 region w",
        peers.weighted_summary,
        lambda answer: {row["name"]: row["quantiles"]["0.9"] for row in answer["variables"]},
    ),
    Case(
        "balance",
        "statistics/balance",
        {"variables": ["x1", "x2", "x3"], "treatment": "treated"},
        "x1 x2 x3 treated",
        peers.balance,
        peers.balance_figures,
    ),
    Case(
        "binned-scatter",
        "statistics/binned-scatter",
        {"formula": PLAIN},
        "y x1 x2 x3",
        peers.binned,
        lambda answer: {str(place): row["estimate"] for place, row in enumerate(answer["bins"])},
    ),
    Case(
        "pooled",
        "panel/pooled",
        {"formula": PLAIN, **IDS},
        PANEL,
        peers.by_pyfixest(PLAIN, {"CRV1": "firm"}),
        fixest=f"feols({PLAIN}, d, cluster = ~firm)",
    ),
    Case(
        "fixed-effects, both",
        "panel/fixed-effects",
        {"formula": PLAIN, "effects": "both", **IDS},
        PANEL,
        peers.by_pyfixest(f"{PLAIN} | firm + year", {"CRV1": "firm"}),
        fixest=f"feols({PLAIN} | firm + year, d, cluster = ~firm)",
    ),
    Case(
        "between",
        "panel/between",
        {"formula": PLAIN, **IDS},
        PANEL,
        peers.by_linearmodels(linearmodels.BetweenOLS, f"{PLAIN} + 1"),
    ),
    Case(
        "first-difference",
        "panel/first-difference",
        {"formula": f"{PLAIN} - 1", **IDS},
        PANEL,
        lambda frame: peers.by_linearmodels(linearmodels.FirstDifferenceOLS, PLAIN, **BY_FIRM)(
            frame.sort_values(["firm", "year"])
        ),
    ),
    # The peer's variance components differ slightly on unbalanced panels.
    Case(
        "random-effects",
        "panel/random-effects",
        {"formula": PLAIN, **IDS},
        PANEL,
        peers.by_linearmodels(linearmodels.RandomEffects, f"{PLAIN} + 1", **BY_FIRM),
        tolerance=5e-2,
    ),
    Case("hausman", "panel/hausman", {"formula": PLAIN, **IDS}, PANEL, figures=peers.statistics_of_tests),
    Case("dynamic", "panel/dynamic", {"formula": "y ~ L(y, 1) + x1 + x2 + x3", "collapse": True, **IDS}, PANEL),
    Case(
        "fama-macbeth",
        "panel/fama-macbeth",
        {"formula": PLAIN, **IDS},
        PANEL,
        peers.by_linearmodels(linearmodels.FamaMacBeth, f"{PLAIN} + 1"),
    ),
    Case(
        "did",
        "causal/did",
        {"outcome": "y", "treated": "treated", "post": "post", "covariates": ["x1", "x2"], "entity": "firm"},
        "y x1 x2 treated post firm",
        peers.by_pyfixest("y ~ treated * post + x1 + x2", {"CRV1": "firm"}),
        fixest="feols(y ~ treated * post + x1 + x2, d, cluster = ~firm)",
    ),
    Case(
        "discontinuity",
        "causal/discontinuity",
        {"outcome": "y", "running": "x1", "covariates": ["x2"], "cluster": "firm", "weights": "w"},
        "y x1 x2 firm w",
        clustered_discontinuity,
        tolerance=1e-4,
    ),
    Case(
        "synthetic-control",
        "causal/synthetic-control",
        {
            "define": ["start = ifelse(first == 2007, 2007, 0)", "seen = year >= 2005 and year <= 2007"],
            "where": "seen and sum(seen, by=firm) == 3",
            "outcome": "y",
            "first_treated": "start",
            "placebos": 20,
            **IDS,
        },
        "y first firm year",
    ),
    # R's did treats an unbalanced panel as repeated cross sections, so it is no peer here.
    Case("event-study", "causal/event-study", {"outcome": "y", "first_treated": "first", **IDS}, "y first firm year"),
    Case(
        "treatment-effect",
        "causal/treatment-effect",
        {"outcome": "y", "treatment": "d", "covariates": ["x1", "x2", "x3"]},
        "y d x1 x2 x3",
        peers.augmented_weighting,
    ),
    Case(
        "experiment",
        "causal/experiment",
        {"outcomes": ["y", "visits"], "treatment": "treated", "covariates": ["x2"]},
        "y visits treated x2",
        peers.lin,
        lambda answer: {row["outcome"]: row["std_error"] for row in answer["effects"]},
    ),
    _linear("lpm", "discrete/lpm", "d ~ x1 + x2 + x3 + C(region)", "d x1 x2 x3 region firm w", "firm", "w"),
    *(
        Case(
            f"{name}, margins",
            f"discrete/{name}",
            {"formula": "d ~ x1 + x2 + x3 + region", "margins": "average"},
            "d x1 x2 x3 region",
            peers.margins(getattr(smf, name)),
        )
        for name in ("logit", "probit")
    ),
    _linear(
        "poisson: two effects",
        "discrete/poisson",
        "visits ~ x1 + x2 + x3 | firm + year",
        "visits x1 x2 x3 firm year",
        "firm",
    ),
    Case(
        "ordered",
        "discrete/ordered",
        {"formula": "I(d + (y > 0) + (y > 2)) ~ x1 + x2 + x3 + region"},
        "d y x1 x2 x3 region",
    ),
    Case(
        "multinomial",
        "discrete/multinomial",
        {"formula": "I(d + (y > 0)) ~ x1 + x2 + x3 + region"},
        "d y x1 x2 x3 region",
    ),
    Case(
        "conditional-logit",
        "discrete/conditional-logit",
        {"formula": "d ~ x1 + x2 + x3", "group": "firm"},
        "d x1 x2 x3 firm",
    ),
    Case(
        "fractional",
        "discrete/fractional",
        {"formula": "I(visits / (1 + visits)) ~ x1 + x2 + x3 + region"},
        "visits x1 x2 x3 region",
    ),
    Case(
        "negative-binomial",
        "discrete/negative-binomial",
        {"formula": "visits ~ x1 + x2 + x3 + region"},
        "visits x1 x2 x3 region",
        peers.negative_binomial,
        tolerance=1e-2,
    ),
    Case("tobit", "censored/tobit", {"formula": REGIONAL, "lower": 0, "margins": "average"}, "y x1 x2 x3 region"),
    Case(
        "selection",
        "censored/selection",
        {"formula": PLAIN, "selection": "d ~ x1 + x3 + z1", "method": "two_step"},
        "y d x1 x2 x3 z1",
    ),
    Case(
        "cox",
        "censored/cox",
        {"formula": "visits ~ x1 + x2 + x3 | region", "event": "d", "cluster": "firm"},
        "visits d x1 x2 x3 region firm",
    ),
    Case(
        "survival",
        "censored/survival",
        {"duration": "visits", "event": "d", "by": "region"},
        "visits d region",
        figures=peers.statistics_of_tests,
    ),
    Case(
        "likelihood/custom",
        "likelihood/custom",
        {
            "let": "m = Intercept + a * x1 + b * x2",
            "log_likelihood": "visits * m - exp(m)",
            "start": {"Intercept": 0, "a": 0, "b": 0},
        },
        "visits x1 x2",
        lambda frame: peers.fitted(smf.poisson("visits ~ x1 + x2", frame).fit(disp=False)),
    ),
    Case(
        "likelihood/distribution",
        "likelihood/distribution",
        {"variable": "x2", "distribution": "normal"},
        "x2 w",
        peers.normal_fit,
    ),
    Case(
        "likelihood/regression",
        "likelihood/regression",
        {"formula": REGIONAL},
        "y x1 x2 x3 region",
        lambda frame: peers.fitted(smf.ols(REGIONAL, frame).fit()),
    ),
    Case(
        "systems/fit, 3SLS",
        "systems/fit",
        {
            "equations": [{"name": "a", "formula": PLAIN}, {"name": "b", "formula": "x1 ~ y + z1 + z2"}],
            "method": "3sls",
        },
        "y x1 x2 x3 z1 z2",
        peers.three_stage,
        lambda answer: coefficients(answer["equations"][0]),
    ),
    Case(
        "tables",
        "tables",
        {
            "models": [
                {"name": "a", "analysis": "regression/ols", "formula": PLAIN},
                {"name": "b", "analysis": "panel/fixed-effects", "formula": PLAIN, **IDS},
            ]
        },
        PANEL,
        figures=lambda _: {},
    ),
)
SERIES_CASES = (
    Case(
        "distributed-lag, HAC",
        "time-series/distributed-lag",
        {"formula": "y ~ L(x, 0:2) + L(y, 1)", "time": "t", "vcov": "hac", "hac_lags": 8},
        "y x t",
        peers.distributed_lags,
    ),
    Case(
        "arima",
        "time-series/arima",
        {"variable": "u", "order": [1, 0, 1], "time": "t"},
        "u t",
        lambda frame: {"ar1": sm.tsa.ARIMA(peers.in_time_order(frame, "u"), order=(1, 0, 1)).fit().params[1]},
        tolerance=1e-2,
    ),
    Case(
        "garch",
        "time-series/garch",
        {"variable": "u", "order": [1, 0], "time": "t"},
        "u t",
        lambda frame: {
            "alpha1": arch_model(peers.in_time_order(frame, "u"), vol="ARCH").fit(disp="off").params["alpha[1]"]
        },
        tolerance=5e-2,
    ),
    Case(
        "correlogram",
        "time-series/correlogram",
        {"variable": "u", "lags": 20, "time": "t"},
        "u t",
        peers.correlogram,
        peers.statistics_of_tests,
    ),
    Case(
        "unit-root",
        "time-series/unit-root",
        {"variable": "x", "lags": 4, "time": "t"},
        "x t",
        peers.unit_roots,
        peers.statistics_of_tests,
    ),
    Case(
        "error-correction",
        "time-series/error-correction",
        {"formula": "y ~ x", "time": "t", "lags": 0},
        "y x t",
        peers.error_correction,
        peers.statistics_of_tests,
    ),
    Case(
        "var",
        "time-series/var",
        {"variables": ["x", "y"], "lags": 2, "time": "t"},
        "y x t",
        lambda frame: peers.responses(sm.tsa.VAR(frame.sort_values("t")[["x", "y"]].to_numpy()).fit(2)),
        peers.last_response,
    ),
    Case(
        "vecm",
        "time-series/vecm",
        {"variables": ["x", "y"], "rank": 1, "time": "t"},
        "y x t",
        lambda frame: peers.responses(
            sm.tsa.VECM(frame.sort_values("t")[["x", "y"]].to_numpy(), deterministic="co").fit()
        ),
        peers.last_response,
    ),
    Case(
        "local-projection",
        "time-series/local-projection",
        {"outcome": "y", "shock": "D(x)", "covariates": "L(u, 1:2)", "cumulative": True, "time": "t"},
        "y x u t",
    ),
)
CASES = PANEL_CASES + SERIES_CASES
