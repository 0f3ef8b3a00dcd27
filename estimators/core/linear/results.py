"""A linear fit as a `Fit`, and the options and statistics that linear models share."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from estimators.core.inference.covariance import choose_vcov
from estimators.core.linear.effect_estimates import level_values, linear_effects, trend_values
from estimators.core.linear.fit import LinearFit
from estimators.core.linear.wild_bootstrap import wild_bootstrap
from estimators.core.records import Facts, Number
from estimators.core.report.fit import Fit, PerRow, index_rows
from estimators.core.report.responses import Mean
from estimators.core.report.results import ModelResult
from estimators.core.spec import EVERY_VCOV, ROW_PARTS, InferenceSpec, MarginSpec, Vcov
from estimators.formula.design import Design
from estimators.notes import Note


@dataclass(frozen=True, kw_only=True)
class LinearSpec(MarginSpec):
    """The options of every linear model."""

    parts: ClassVar[Collection[str]] = (*ROW_PARTS, "effects")
    wild: ClassVar[bool] = True

    @property
    def covariances(self) -> Collection[str]:
        return EVERY_VCOV


@dataclass(frozen=True, kw_only=True)
class LinearStatistics:
    """How well a linear model fits. With absorbed effects, `r_squared` counts them and `r_squared_within` does not."""

    r_squared: Number
    adj_r_squared: Number
    r_squared_within: Number | None = None
    sigma: Number
    ssr: Number
    log_likelihood: Number | None = None


@dataclass(frozen=True, kw_only=True)
class LinearResult(ModelResult):
    """A fitted linear model. `absorbed` counts the levels of each absorbed effect."""

    fit: LinearStatistics
    absorbed: Facts[dict[str, int]] | None = None


def linear_model(method: str, fit: LinearFit, spec: InferenceSpec, default: Vcov = "classical") -> Fit:
    """`default` is the model's own default covariance."""
    design, notes, bootstrap = fit.design, fit.notes, None
    inference = fit.infer(choose_vcov(spec, design, default), spec.hac_lags)
    if not (design.formula.intercept or design.constant or design.effects):
        notes.append(Note("uncentred_r_squared", "Without an intercept, R-squared is measured around zero."))
    if isinstance(spec, LinearSpec) and spec.bootstrap is not None:
        bootstrap = wild_bootstrap(fit, inference.estimates, spec.bootstrap, spec.level, spec.alternative)
    plain = inference.info.type == "classical" and design.exogenous == design.regressors
    return Fit(
        method=method,
        design=design,
        inference=inference,
        nobs=design.nobs,
        df_residual=fit.df_residual,
        notes=notes,
        slopes=design.slopes,
        per_row=lambda: PerRow(design.y - fit.solution.residuals, fit.solution.residuals),
        bootstrap=bootstrap,
        mean=Mean(design.encoding),
        aliases=fit.solution.aliases,
        variance=fit.sigma**2 if plain else None,
        effect_values=partial(level_values, fit),
        trend_values=partial(trend_values, fit),
        effect_levels=partial(linear_effects, fit),
    )


def transformed_model(method: str, fit: LinearFit, design: Design, spec: LinearSpec) -> Fit:
    """For least squares on a transform of `design`. Inference is the transformed rows', and x'b the original ones'."""
    model = linear_model(method, fit, spec)
    return replace(model, design=design, per_row=partial(index_rows, design, model.estimates), variance=None)


def linear_statistics(fit: LinearFit) -> LinearStatistics:
    design, solution, nobs = fit.design, fit.solution, fit.design.nobs
    total = solution.total if fit.absorbed is None else fit.absorbed.before.centred[..., -1] ** 2
    # A constant outcome leaves only rounding to explain, and a perfect fit only rounding unexplained.
    ssr = np.where(solution.perfect, 0, solution.ssr)[()]
    varies = np.ptp(design.y, axis=-1) > 0 if solution.perfect.any() and (design.constant or design.effects) else True
    with np.errstate(divide="ignore", invalid="ignore"):
        unexplained = ssr / np.where(varies, total, np.nan)
        within = 1 - ssr / solution.total if design.effects else None
        log_likelihood = -nobs / 2 * (np.log(2 * np.pi / nobs * ssr) + 1)
    if design.weights is not None and design.weight_type != "frequency":
        log_likelihood += np.log(design.weights).sum(axis=-1) / 2
    return LinearStatistics(
        r_squared=1 - unexplained,
        adj_r_squared=1 - unexplained * (nobs - (design.constant or bool(design.effects))) / fit.df_residual,
        r_squared_within=within,
        sigma=np.sqrt(ssr / fit.df_residual),
        ssr=ssr,
        log_likelihood=log_likelihood if design.exogenous == design.regressors else None,
    )


def transformed_statistics(fit: LinearFit, design: Design) -> LinearStatistics:
    """Where the intercept's column is no longer ones, R-squared is against the fit on it alone (Buse, 1973)."""
    statistics = linear_statistics(fit)
    if fit.design.constant or not design.constant:
        return statistics
    null = fit.factored.solve([0])
    unexplained = statistics.ssr / np.where(null.perfect, np.nan, null.ssr)
    adjusted = 1 - unexplained * (fit.design.nobs - 1) / fit.df_residual
    return replace(statistics, r_squared=1 - unexplained, adj_r_squared=adjusted)
