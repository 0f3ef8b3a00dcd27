"""The result of a model whose coefficients are not those of OLS on its design, with x'b in the data's own units."""

import dataclasses
from typing import TypeVar

import numpy as np

from estimators.arrays import Floats
from estimators.core.linear.fit import LinearFit
from estimators.core.linear.results import LinearResult, LinearSpec, linear_result
from estimators.core.report.margins import margins
from estimators.core.report.prediction import linear_index
from estimators.core.report.results import ModelResult
from estimators.core.spec import MarginSpec
from estimators.formula.design import Design

Result = TypeVar("Result", bound=ModelResult)

INDEX_PARTS = ("covariance", "residuals", "fitted")


def transformed_result(method: str, fit: LinearFit, design: Design, spec: LinearSpec) -> LinearResult:
    """For least squares on a transform of `design`. Inference and the statistics of fit are the transformed rows'.

    Where the intercept's column is no longer ones, R-squared is against the fit on that column alone (Buse, 1973).
    """
    include = [part for part in spec.included(INDEX_PARTS) if part == "covariance"]
    inferred = dataclasses.replace(spec, predict=None, margins=None, at=None, change=None, include=include)
    result = linear_result(method, fit, inferred)
    if design.constant and not fit.design.constant:
        null = fit.factored.solve([0])
        unexplained = result.fit.ssr / np.where(null.perfect, np.nan, null.ssr)
        adjusted = 1 - unexplained * (fit.design.nobs - 1) / fit.df_residual
        statistics = dataclasses.replace(result.fit, r_squared=1 - unexplained, adj_r_squared=adjusted)
        result = dataclasses.replace(result, fit=statistics)
    return with_index(result, design, fit.solution.aliases, spec)


def with_index(result: Result, design: Design, aliases: Floats, spec: MarginSpec) -> Result:
    """Add the residuals, fitted values, predictions and margins asked for. `aliases` come from the solve."""
    estimates, include = result.estimates, spec.included(INDEX_PARTS)
    if {"residuals", "fitted"} & set(include):
        fitted = np.vecmat(estimates.filled().values, design.x)
        result = dataclasses.replace(
            result,
            residuals=design.sample.spread(design.y - fitted) if "residuals" in include else None,
            fitted=design.sample.spread(fitted) if "fitted" in include else None,
        )
    if spec.predict is not None:
        index = linear_index(design, estimates, aliases, spec.predict)
        low, high = index.bounds(spec.level)
        predictions = index.listing(estimate=index.values, std_error=index.errors, conf_low=low, conf_high=high)
        result = dataclasses.replace(result, predictions=predictions, notes=(*result.notes, *index.notes))
    if spec.margins is not None:
        rows, notes = margins(design, estimates, spec)
        result = dataclasses.replace(result, margins=rows, notes=(*result.notes, *notes))
    return result
