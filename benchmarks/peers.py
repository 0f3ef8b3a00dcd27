"""What a user of the peers would run for each case, and the figures by which the two answers are compared."""

from collections.abc import Callable, Mapping
from typing import Any

import linearmodels
import numpy as np
import pandas as pd
import pyfixest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from arch import unitroot
from scipy import optimize, stats
from statsmodels.treatment.treatment_effects import TreatmentEffect
from statsmodels.tsa import stattools

Figures = Mapping[str, float]
PLAIN = "y ~ x1 + x2 + x3"
REGIONAL = f"{PLAIN} + region"


def statistics_of_tests(answer: Mapping[str, Any]) -> Figures:
    return {name: test["statistic"] for name, test in answer["tests"].items()}


def by_pyfixest(formula: str, vcov: Any, function: str = "feols", **options: Any) -> Callable[[pd.DataFrame], Figures]:
    return lambda frame: dict(getattr(pyfixest, function)(formula, frame, vcov=vcov, lean=True, **options).coef())


def fitted(fit: Any) -> Figures:
    """Asks for the errors too, which statsmodels and linearmodels put off until then."""
    assert len(fit.pvalues)
    return dict(fit.params)


def by_linearmodels(model: Any, formula: str, **options: Any) -> Callable[[pd.DataFrame], Figures]:
    return lambda frame: fitted(model.from_formula(formula, frame.dropna().set_index(["firm", "year"])).fit(**options))


def feasible_gls(frame: pd.DataFrame) -> Figures:
    first = smf.ols(REGIONAL, frame).fit()
    logs = sm.OLS(np.log(first.resid**2), first.model.data.orig_exog).fit().fittedvalues
    return fitted(sm.WLS(first.model.endog, first.model.data.orig_exog, np.exp(-logs)).fit())


def nonlinear(frame: pd.DataFrame) -> Figures:
    rows = frame.dropna()
    columns = rows.x1.to_numpy(), rows.x2.to_numpy()
    values, _ = optimize.curve_fit(lambda x, a, b, c: a * np.exp(b * x[0] + c * x[1]), columns, rows.y, [1, 0.1, 0.1])
    return dict(zip("abc", values, strict=True))


def describe(frame: pd.DataFrame) -> Figures:
    wanted = ["count", "mean", "var", "min", "median", "max", "skew", "kurt"]
    assert len(frame.groupby("region").agg(wanted))
    return dict(frame.drop(columns="region").agg(wanted).loc["var"])


def weighted_summary(frame: pd.DataFrame) -> Figures:
    figures = {}
    for name in ("y", "x1", "x2"):
        rows = frame[[name, "w"]].dropna()
        summary = sm.stats.DescrStatsW(rows[name], rows.w)
        assert summary.var > 0
        figures[name] = summary.quantile([0.1, 0.5, 0.9])[0.9]
    assert len(frame.groupby("region").w.sum())
    return figures


def balance(frame: pd.DataFrame) -> Figures:
    names = ["x1", "x2", "x3"]
    assert len(frame.groupby("treated")[names].agg(["count", "mean", "std"]))
    fits = {name: smf.ols(f"{name} ~ treated", frame).fit(cov_type="HC2") for name in names}
    joint = smf.ols("treated ~ x1 + x2 + x3", frame).fit(cov_type="HC2")
    return {name: fit.bse["treated"] for name, fit in fits.items()} | {"joint": joint.fvalue}


def balance_figures(answer: Mapping[str, Any]) -> Figures:
    return {row["name"]: row["std_error"] for row in answer["differences"]} | {"joint": answer["joint"][0]["statistic"]}


def augmented_weighting(frame: pd.DataFrame) -> Figures:
    rows = frame.dropna()
    scores = smf.logit("d ~ x1 + x2 + x3", rows).fit(disp=False)
    effect = TreatmentEffect(smf.ols("y ~ x1 + x2 + x3", rows), rows.d.to_numpy(), results_select=scores)
    return {"ate": effect.aipw(return_results=False)[0]}


def lin(frame: pd.DataFrame) -> Figures:
    rows = frame.dropna()
    fits = {name: smf.ols(f"{name} ~ treated * center(x2)", rows).fit(cov_type="HC2") for name in ("y", "visits")}
    return {name: fit.bse["treated"] for name, fit in fits.items()}


def binned(frame: pd.DataFrame) -> Figures:
    rows = frame.dropna()
    bins, controls = pd.qcut(rows.x1, 20, labels=False), rows[["x2", "x3"]]
    assert len(rows.x1.groupby(bins).mean())
    columns = np.column_stack([pd.get_dummies(bins), controls - controls.mean()])
    return {str(place): height for place, height in enumerate(sm.OLS(rows.y.to_numpy(), columns).fit().params[:20])}


def welch(frame: pd.DataFrame) -> Figures:
    samples = (frame.x2[frame.treated == level].dropna() for level in (0, 1))
    return {"t": stats.ttest_ind(*samples, equal_var=False).statistic}


def normal_fit(frame: pd.DataFrame) -> Figures:
    values = frame.x2.dropna()
    mean, spread = stats.norm.fit(values)
    assert stats.norm.logpdf(values, mean, spread).sum() < 0
    return {"mu": mean, "sigma2": spread**2}


def margins(model: Any) -> Callable[[pd.DataFrame], Figures]:
    def peer(frame: pd.DataFrame) -> Figures:
        fit = model("d ~ x1 + x2 + x3 + region", frame).fit(disp=False)
        assert len(fit.get_margeff(dummy=True).margeff_se)
        return fitted(fit)

    return peer


def three_stage(frame: pd.DataFrame) -> Figures:
    formulas = {"a": "y ~ 1 + x2 + x3 + [x1 ~ z1 + z2]", "b": "x1 ~ 1 + z1 + z2 + [y ~ x2 + x3]"}
    return {"x1": fitted(linearmodels.IV3SLS.from_formula(formulas, frame.dropna()).fit(cov_type="unadjusted"))["a_x1"]}


def distributed_lags(frame: pd.DataFrame) -> Figures:
    rows = frame.sort_values("t")
    x = pd.DataFrame({"Intercept": 1.0, "x": rows.x, "x1": rows.x.shift(), "x2": rows.x.shift(2), "y1": rows.y.shift()})
    return fitted(sm.OLS(rows.y, x, missing="drop").fit(cov_type="HAC", cov_kwds={"maxlags": 8}))


def in_time_order(frame: pd.DataFrame, name: str) -> Any:
    return frame.sort_values("t")[name].to_numpy()


def correlogram(frame: pd.DataFrame) -> Figures:
    correlations, statistics, _ = stattools.acf(in_time_order(frame, "u"), nlags=20, qstat=True)
    # Its pacf takes time in the square of the length, so the recursion is called directly.
    assert len(stattools.levinson_durbin(correlations, 20, isacov=True)[2])
    return {"ljung_box": statistics[-1]}


def unit_roots(frame: pd.DataFrame) -> Figures:
    series = in_time_order(frame, "x")
    tests = {"adf": unitroot.ADF, "phillips_perron": unitroot.PhillipsPerron, "kpss": unitroot.KPSS}
    return {name: test(series, lags=4).stat for name, test in tests.items()}


def responses(fit: Any) -> Figures:
    responses = fit.irf(12)
    return {"last": responses.orth_irfs[-1, -1, -1], "se last": responses.stderr(orth=True)[-1, -1, -1]}


def last_response(answer: Mapping[str, Any]) -> Figures:
    row = answer["impulse_responses"][-1]
    return {"last": row["estimate"], "se last": row["std_error"]}


def error_correction(frame: pd.DataFrame) -> Figures:
    rows = frame.sort_values("t")
    gap = sm.OLS(rows.y, sm.add_constant(rows.x)).fit().resid
    assert fitted(sm.OLS(rows.y.diff(), sm.add_constant(np.column_stack([rows.x.diff(), gap.shift()])), "drop").fit())
    return {"engle_granger": stattools.coint(rows.y, rows.x, maxlag=0, autolag=None)[0]}


def negative_binomial(frame: pd.DataFrame) -> Figures:
    """Without alpha, which the peer only approaches where it is zero."""
    figures = fitted(smf.negativebinomial("visits ~ x1 + x2 + x3 + region", frame).fit(disp=False))
    return {name: value for name, value in figures.items() if name != "alpha"}
