"""One request for each endpoint that takes data, with what a user of the peers would run for the same answer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import linearmodels
import numpy as np
import pandas as pd
import pyfixest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from arch import arch_model, unitroot
from scipy import optimize, stats
from statsmodels.tsa import stattools

from benchmarks.harness import coefficients
from benchmarks.suites.regression import statsmodels_diagnostics

Figures = Mapping[str, float]


def _statistics(answer: Mapping[str, Any]) -> Figures:
    return {name: test["statistic"] for name, test in answer["tests"].items()}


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


def _pyfixest(formula: str, vcov: Any, function: str = "feols", **options: Any) -> Callable[[pd.DataFrame], Figures]:
    return lambda frame: dict(getattr(pyfixest, function)(formula, frame, vcov=vcov, lean=True, **options).coef())


def _fitted(fit: Any) -> Figures:
    """Asks for the errors too, which statsmodels and linearmodels put off until then."""
    assert len(fit.pvalues)
    return dict(fit.params)


def _linearmodels(model: Any, formula: str, **options: Any) -> Callable[[pd.DataFrame], Figures]:
    return lambda frame: _fitted(model.from_formula(formula, frame.dropna().set_index(["firm", "year"])).fit(**options))


def _feasible(frame: pd.DataFrame) -> Figures:
    first = smf.ols(REGIONAL, frame).fit()
    logs = sm.OLS(np.log(first.resid**2), first.model.data.orig_exog).fit().fittedvalues
    return _fitted(sm.WLS(first.model.endog, first.model.data.orig_exog, np.exp(-logs)).fit())


def _curve(frame: pd.DataFrame) -> Figures:
    rows = frame.dropna()
    columns = rows.x1.to_numpy(), rows.x2.to_numpy()
    values, _ = optimize.curve_fit(lambda x, a, b, c: a * np.exp(b * x[0] + c * x[1]), columns, rows.y, [1, 0.1, 0.1])
    return dict(zip("abc", values, strict=True))


def _describe(frame: pd.DataFrame) -> Figures:
    wanted = ["count", "mean", "var", "min", "median", "max", "skew", "kurt"]
    assert len(frame.groupby("region").agg(wanted))
    return dict(frame.drop(columns="region").agg(wanted).loc["var"])


def _weighted_summary(frame: pd.DataFrame) -> Figures:
    figures = {}
    for name in ("y", "x1", "x2"):
        rows = frame[[name, "w"]].dropna()
        summary = sm.stats.DescrStatsW(rows[name], rows.w)
        assert summary.var > 0
        figures[name] = summary.quantile([0.1, 0.5, 0.9])[0.9]
    assert len(frame.groupby("region").w.sum())
    return figures


def _balance(frame: pd.DataFrame) -> Figures:
    names = ["x1", "x2", "x3"]
    assert len(frame.groupby("treated")[names].agg(["count", "mean", "std"]))
    fits = {name: smf.ols(f"{name} ~ treated", frame).fit(cov_type="HC2") for name in names}
    joint = smf.ols("treated ~ x1 + x2 + x3", frame).fit(cov_type="HC2")
    return {name: fit.bse["treated"] for name, fit in fits.items()} | {"joint": joint.fvalue}


def _balance_figures(answer: Mapping[str, Any]) -> Figures:
    return {row["name"]: row["std_error"] for row in answer["differences"]} | {"joint": answer["joint"][0]["statistic"]}


def _binned(frame: pd.DataFrame) -> Figures:
    rows = frame.dropna()
    bins, controls = pd.qcut(rows.x1, 20, labels=False), rows[["x2", "x3"]]
    assert len(rows.x1.groupby(bins).mean())
    columns = np.column_stack([pd.get_dummies(bins), controls - controls.mean()])
    return {str(place): height for place, height in enumerate(sm.OLS(rows.y.to_numpy(), columns).fit().params[:20])}


def _welch(frame: pd.DataFrame) -> Figures:
    samples = (frame.x2[frame.treated == level].dropna() for level in (0, 1))
    return {"t": stats.ttest_ind(*samples, equal_var=False).statistic}


def _normal(frame: pd.DataFrame) -> Figures:
    values = frame.x2.dropna()
    mean, spread = stats.norm.fit(values)
    assert stats.norm.logpdf(values, mean, spread).sum() < 0
    return {"mu": mean, "sigma2": spread**2}


def _margins(model: Any) -> Callable[[pd.DataFrame], Figures]:
    def peer(frame: pd.DataFrame) -> Figures:
        fit = model("d ~ x1 + x2 + x3 + region", frame).fit(disp=False)
        assert len(fit.get_margeff(dummy=True).margeff_se)
        return _fitted(fit)

    return peer


def _three_stage(frame: pd.DataFrame) -> Figures:
    formulas = {"a": "y ~ 1 + x2 + x3 + [x1 ~ z1 + z2]", "b": "x1 ~ 1 + z1 + z2 + [y ~ x2 + x3]"}
    return {
        "x1": _fitted(linearmodels.IV3SLS.from_formula(formulas, frame.dropna()).fit(cov_type="unadjusted"))["a_x1"]
    }


def _lags(frame: pd.DataFrame) -> Figures:
    rows = frame.sort_values("t")
    x = pd.DataFrame({"Intercept": 1.0, "x": rows.x, "x1": rows.x.shift(), "x2": rows.x.shift(2), "y1": rows.y.shift()})
    return _fitted(sm.OLS(rows.y, x, missing="drop").fit(cov_type="HAC", cov_kwds={"maxlags": 8}))


def _ordered(frame: pd.DataFrame, name: str) -> Any:
    return frame.sort_values("t")[name].to_numpy()


def _correlogram(frame: pd.DataFrame) -> Figures:
    correlations, statistics, _ = stattools.acf(_ordered(frame, "u"), nlags=20, qstat=True)
    # Its pacf takes time in the square of the length, so the recursion is called directly.
    assert len(stattools.levinson_durbin(correlations, 20, isacov=True)[2])
    return {"ljung_box": statistics[-1]}


def _unit_roots(frame: pd.DataFrame) -> Figures:
    series = _ordered(frame, "x")
    tests = {"adf": unitroot.ADF, "phillips_perron": unitroot.PhillipsPerron, "kpss": unitroot.KPSS}
    return {name: test(series, lags=4).stat for name, test in tests.items()}


def _responses(fit: Any) -> Figures:
    responses = fit.irf(12)
    return {"last": responses.orth_irfs[-1, -1, -1], "se last": responses.stderr(orth=True)[-1, -1, -1]}


def _last_response(answer: Mapping[str, Any]) -> Figures:
    row = answer["impulse_responses"][-1]
    return {"last": row["estimate"], "se last": row["std_error"]}


def _error_correction(frame: pd.DataFrame) -> Figures:
    rows = frame.sort_values("t")
    gap = sm.OLS(rows.y, sm.add_constant(rows.x)).fit().resid
    assert _fitted(sm.OLS(rows.y.diff(), sm.add_constant(np.column_stack([rows.x.diff(), gap.shift()])), "drop").fit())
    return {"engle_granger": stattools.coint(rows.y, rows.x, maxlag=0, autolag=None)[0]}


PLAIN, REGIONAL = "y ~ x1 + x2 + x3", "y ~ x1 + x2 + x3 + region"
IDS, PANEL = {"entity": "firm", "time": "year"}, "y x1 x2 x3 firm year"
BY_FIRM = {"cov_type": "clustered", "cluster_entity": True}


def _linear(name: str, path: str, formula: str, columns: str, cluster: str, weights: str | None = None) -> Case:
    fields = {"formula": formula, "cluster": cluster.split("+")} | ({"weights": weights} if weights else {})
    function = "fepois" if path == "discrete/poisson" else "feols"
    options = f"cluster = ~{cluster}" + (f", weights = ~{weights}" if weights else "")
    call = f"{function}({formula.replace('C(', 'factor(')}, d, {options})"
    return Case(
        name, path, fields, columns, _pyfixest(formula, {"CRV1": cluster}, function, weights=weights), fixest=call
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
    Case("gls", "regression/gls", {"formula": REGIONAL}, "y x1 x2 x3 region", _feasible),
    Case(
        "quantile",
        "regression/quantile",
        {"formula": PLAIN, "quantile": 0.8},
        "y x1 x2 x3",
        lambda frame: _fitted(smf.quantreg(PLAIN, frame).fit(0.8)),
        tolerance=2e-2,
    ),
    Case(
        "nonlinear",
        "regression/nonlinear",
        {"formula": "y ~ a * exp(b * x1 + c * x2)", "start": {"a": 1, "b": 0.1, "c": 0.1}},
        "y x1 x2",
        _curve,
        tolerance=1e-3,
    ),
    Case(
        "diagnostics",
        "regression/diagnostics",
        {"formula": "y ~ x1 + x3 + x4"},
        "y x1 x3 x4",
        lambda frame: {"white": statsmodels_diagnostics(frame)["white"]},
        _statistics,
    ),
    Case(
        "describe, by group",
        "statistics/describe",
        {"variables": ["y", "x1", "x2"], "by": "region"},
        "y x1 x2 region",
        _describe,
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
    Case("t-test", "statistics/t-test", {"variable": "x2", "by": "treated"}, "x2 treated", _welch, _statistics),
    Case(
        "describe, weighted quantiles",
        "statistics/describe",
        {"variables": ["y", "x1", "x2"], "categories": "region", "weights": "w", "quantiles": [0.1, 0.9]},
        "y x1 x2 region w",
        _weighted_summary,
        lambda answer: {row["name"]: row["quantiles"]["0.9"] for row in answer["variables"]},
    ),
    Case(
        "balance",
        "statistics/balance",
        {"variables": ["x1", "x2", "x3"], "treatment": "treated"},
        "x1 x2 x3 treated",
        _balance,
        _balance_figures,
    ),
    Case(
        "binned-scatter",
        "statistics/binned-scatter",
        {"formula": PLAIN},
        "y x1 x2 x3",
        _binned,
        lambda answer: {str(place): row["estimate"] for place, row in enumerate(answer["bins"])},
    ),
    Case(
        "pooled",
        "panel/pooled",
        {"formula": PLAIN, **IDS},
        PANEL,
        _pyfixest(PLAIN, {"CRV1": "firm"}),
        fixest=f"feols({PLAIN}, d, cluster = ~firm)",
    ),
    Case(
        "fixed-effects, both",
        "panel/fixed-effects",
        {"formula": PLAIN, "effects": "both", **IDS},
        PANEL,
        _pyfixest(f"{PLAIN} | firm + year", {"CRV1": "firm"}),
        fixest=f"feols({PLAIN} | firm + year, d, cluster = ~firm)",
    ),
    Case(
        "between",
        "panel/between",
        {"formula": PLAIN, **IDS},
        PANEL,
        _linearmodels(linearmodels.BetweenOLS, f"{PLAIN} + 1"),
    ),
    Case(
        "first-difference",
        "panel/first-difference",
        {"formula": f"{PLAIN} - 1", **IDS},
        PANEL,
        lambda frame: _linearmodels(linearmodels.FirstDifferenceOLS, PLAIN, **BY_FIRM)(
            frame.sort_values(["firm", "year"])
        ),
    ),
    # The peer's variance components differ slightly on unbalanced panels.
    Case(
        "random-effects",
        "panel/random-effects",
        {"formula": PLAIN, **IDS},
        PANEL,
        _linearmodels(linearmodels.RandomEffects, f"{PLAIN} + 1", **BY_FIRM),
        tolerance=5e-2,
    ),
    Case("hausman", "panel/hausman", {"formula": PLAIN, **IDS}, PANEL, figures=_statistics),
    Case("dynamic", "panel/dynamic", {"formula": "y ~ L(y, 1) + x1 + x2 + x3", "collapse": True, **IDS}, PANEL),
    Case(
        "fama-macbeth",
        "panel/fama-macbeth",
        {"formula": PLAIN, **IDS},
        PANEL,
        _linearmodels(linearmodels.FamaMacBeth, f"{PLAIN} + 1"),
    ),
    Case(
        "did",
        "causal/did",
        {"outcome": "y", "treated": "treated", "post": "post", "covariates": ["x1", "x2"], "entity": "firm"},
        "y x1 x2 treated post firm",
        _pyfixest("y ~ treated * post + x1 + x2", {"CRV1": "firm"}),
        fixest="feols(y ~ treated * post + x1 + x2, d, cluster = ~firm)",
    ),
    # R's did treats an unbalanced panel as repeated cross sections, so it is no peer here.
    Case("event-study", "causal/event-study", {"outcome": "y", "first_treated": "first", **IDS}, "y first firm year"),
    _linear("lpm", "discrete/lpm", "d ~ x1 + x2 + x3 + C(region)", "d x1 x2 x3 region firm w", "firm", "w"),
    *(
        Case(
            f"{name}, margins",
            f"discrete/{name}",
            {"formula": "d ~ x1 + x2 + x3 + region", "margins": "average"},
            "d x1 x2 x3 region",
            _margins(getattr(smf, name)),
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
        "negative-binomial",
        "discrete/negative-binomial",
        {"formula": "visits ~ x1 + x2 + x3 + region"},
        "visits x1 x2 x3 region",
        lambda frame: _fitted(smf.negativebinomial("visits ~ x1 + x2 + x3 + region", frame).fit(disp=False)),
        tolerance=1e-2,
    ),
    Case(
        "likelihood/distribution",
        "likelihood/distribution",
        {"variable": "x2", "distribution": "normal"},
        "x2 w",
        _normal,
    ),
    Case(
        "likelihood/regression",
        "likelihood/regression",
        {"formula": REGIONAL},
        "y x1 x2 x3 region",
        lambda frame: _fitted(smf.ols(REGIONAL, frame).fit()),
    ),
    Case(
        "systems/fit, 3SLS",
        "systems/fit",
        {
            "equations": [{"name": "a", "formula": PLAIN}, {"name": "b", "formula": "x1 ~ y + z1 + z2"}],
            "method": "3sls",
        },
        "y x1 x2 x3 z1 z2",
        _three_stage,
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
        _lags,
    ),
    Case(
        "arima",
        "time-series/arima",
        {"variable": "u", "order": [1, 0, 1], "time": "t"},
        "u t",
        lambda frame: {"ar1": sm.tsa.ARIMA(_ordered(frame, "u"), order=(1, 0, 1)).fit().params[1]},
        tolerance=1e-2,
    ),
    Case(
        "garch",
        "time-series/garch",
        {"variable": "u", "order": [1, 0], "time": "t"},
        "u t",
        lambda frame: {"alpha1": arch_model(_ordered(frame, "u"), vol="ARCH").fit(disp="off").params["alpha[1]"]},
        tolerance=5e-2,
    ),
    Case(
        "correlogram",
        "time-series/correlogram",
        {"variable": "u", "lags": 20, "time": "t"},
        "u t",
        _correlogram,
        _statistics,
    ),
    Case(
        "unit-root", "time-series/unit-root", {"variable": "x", "lags": 4, "time": "t"}, "x t", _unit_roots, _statistics
    ),
    Case(
        "error-correction",
        "time-series/error-correction",
        {"formula": "y ~ x", "time": "t", "lags": 0},
        "y x t",
        _error_correction,
        _statistics,
    ),
    Case(
        "var",
        "time-series/var",
        {"variables": ["x", "y"], "lags": 2, "time": "t"},
        "y x t",
        lambda frame: _responses(sm.tsa.VAR(frame.sort_values("t")[["x", "y"]].to_numpy()).fit(2)),
        _last_response,
    ),
    Case(
        "vecm",
        "time-series/vecm",
        {"variables": ["x", "y"], "rank": 1, "time": "t"},
        "y x t",
        lambda frame: _responses(sm.tsa.VECM(frame.sort_values("t")[["x", "y"]].to_numpy(), deterministic="co").fit()),
        _last_response,
    ),
    Case(
        "local-projection",
        "time-series/local-projection",
        {"outcome": "y", "shock": "D(x)", "covariates": "L(u, 1:2)", "cumulative": True, "time": "t"},
        "y x u t",
    ),
)
CASES = PANEL_CASES + SERIES_CASES
