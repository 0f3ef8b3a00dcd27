"""The linear probability model."""

import dataclasses
from dataclasses import dataclass
from typing import Literal

import numpy as np

from estimators.arrays import Floats
from estimators.core.estimator import estimator
from estimators.core.linear.fit import LinearFit, fit_linear
from estimators.core.linear.results import LinearResult, LinearSpec, LinearStatistics, linear_model, linear_statistics
from estimators.core.ml.outcomes import require_binary
from estimators.core.records import Number
from estimators.core.report.reporting import report
from estimators.data.table import Table
from estimators.errors import InvalidRequest
from estimators.formula.design import build_design
from estimators.formula.terms import model_formula
from estimators.notes import Note, counted

# A cell whose outcomes are all one is fitted at one, give or take this.
_ROUNDING = 1e-9
_CLIP = 0.01


@dataclass(frozen=True, kw_only=True)
class LinearProbabilitySpec(LinearSpec):
    method: Literal["ols", "wls"] = "ols"


@dataclass(frozen=True, kw_only=True)
class LinearProbabilityStatistics(LinearStatistics):
    """`outside_unit_interval` counts the rows that OLS fits below zero or above one, under either method."""

    outside_unit_interval: int | Number


@dataclass(frozen=True, kw_only=True)
class LinearProbabilityResult(LinearResult):
    """A fitted linear probability model."""

    fit: LinearProbabilityStatistics


@estimator(LinearProbabilitySpec)
def lpm(table: Table, spec: LinearProbabilitySpec) -> LinearProbabilityResult:
    """The linear projection of a 0/1 outcome, with robust errors by default and t inference.

    `wls` refits with weights 1 / (p (1 - p)), where p is the OLS fit.
    """
    design = build_design(table, model_formula(spec.formula, table, trends=True), spec)
    require_binary(design)
    fit = fit_linear(design)
    fitted = design.y - fit.solution.residuals
    copies = design.weights if design.weights is not None and design.weight_type == "frequency" else 1
    outside = ((np.abs(fitted - 0.5) > 0.5 + _ROUNDING) * copies).sum(axis=-1)
    fit, notes = _reweighted(fit, fitted) if spec.method == "wls" else (fit, [])
    model = linear_model("lpm", fit, spec, "robust").adding(notes=notes)
    if spec.method == "wls":
        # The interval for a new observation rests on a variance of sigma squared over its weight, which WLS denies.
        model = dataclasses.replace(model, variance=None)
    count = outside.astype(np.int64) if table.batch else int(outside)
    statistics = LinearProbabilityStatistics(**vars(linear_statistics(fit)), outside_unit_interval=count)
    return report(LinearProbabilityResult, model, spec, fit=statistics)


def _reweighted(first: LinearFit, fitted: Floats) -> tuple[LinearFit, list[Note]]:
    design, notes = first.design, []
    if design.weight_type == "frequency":
        raise InvalidRequest("method 'wls' takes no frequency weights. Use 'ols', or repeat the rows.", field="method")
    improper = np.abs(fitted - 0.5) > 0.5 - _ROUNDING
    if improper.any():
        # Rows just inside would otherwise outweigh all the rest.
        fitted = np.where(improper.any(axis=-1, keepdims=True), np.clip(fitted, _CLIP, 1 - _CLIP), fitted)
        message = (
            f"OLS fits {counted(improper.sum(), 'row')} at or beyond 0 or 1, where p (1 - p) is no variance. "
            f"Those rows are kept: for the weights, every fitted value is clipped to [{_CLIP}, {1 - _CLIP}]."
        )
        notes.append(Note("fitted_values_clipped", message))
    weights = (1 if design.weights is None else design.weights) / (fitted * (1 - fitted))
    return fit_linear(dataclasses.replace(design, weights=weights, weight_type=design.weight_type or "analytic")), notes
