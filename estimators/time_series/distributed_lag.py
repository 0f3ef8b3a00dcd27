"""Distributed lags: finite, with a lagged outcome, or Koyck's by instruments."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Bools, Floats
from estimators.core.estimator import estimator
from estimators.core.inference.estimates import Estimates
from estimators.core.linear.fit import LinearFit, fit_linear, instrument_columns
from estimators.core.linear.results import LinearResult, LinearSpec, LinearStatistics, linear_model, linear_statistics
from estimators.core.records import FromLagZero, Key, Number, Row
from estimators.core.report.reporting import report
from estimators.data.table import Table
from estimators.errors import blame, listing
from estimators.formula.design import build_design
from estimators.formula.terms import model_formula
from estimators.notes import Note
from estimators.runtime.budget import check_size
from estimators.time_series.dynamics import UNSTABLE, LagDistribution, lag_dynamics
from estimators.time_series.lag_structure import LaggedVariable, lag_structure
from estimators.time_series.polynomials import is_stable, padded, response
from estimators.time_series.series import check_count, require_variation

_WEAK_F = 10


@dataclass(frozen=True, kw_only=True)
class DistributedLagSpec(LinearSpec):
    horizon: int = 12


@dataclass(frozen=True, kw_only=True)
class _Named:
    term: Key[str]


@dataclass(frozen=True, kw_only=True)
class RegressorDynamics(LagDistribution, _Named):
    """The outcome's response to one regressor, with errors by the delta method."""

    long_run: Row
    multiplier_std_errors: FromLagZero
    cumulative_std_errors: FromLagZero


@dataclass(frozen=True, kw_only=True)
class DistributedLagStatistics(LinearStatistics):
    """`adjustment_speed` is one minus the sum on the outcome's lags; `long_run_intercept` is the intercept over it."""

    adjustment_speed: Number
    long_run_intercept: Number | None = None


@dataclass(frozen=True, kw_only=True)
class DistributedLagResult(LinearResult):
    """A regression on lags, and the dynamics that it implies."""

    fit: DistributedLagStatistics
    dynamics: Sequence[RegressorDynamics]


@dataclass(frozen=True)
class _Feedback:
    """The outcome's own lags, with their coefficients `ar` (..., p)."""

    variable: LaggedVariable
    ar: Floats
    stable: Bools
    speed: Floats


@estimator(DistributedLagSpec)
def distributed_lag(table: Table, spec: DistributedLagSpec) -> DistributedLagResult:
    """Least squares or 2SLS on lagged terms, with each regressor's multipliers. Inference uses t, as in OLS.

    Koyck's transform leaves an MA(1) error, so `hac` is the default where the lagged outcome is instrumented.
    """
    check_count("horizon", spec.horizon)
    design = build_design(table, model_formula(spec.formula, table, instruments=True, trends=True), spec)
    with blame("time"):
        _ = design.sample.timeline.order
    structure, fit = lag_structure(design), fit_linear(design)
    require_variation(design.names[-1], design.y, design.rounding[-1])
    own = structure.outcome
    koyck = any(position >= design.exogenous for position in own.positions)
    model = linear_model("distributed_lag", fit, spec, "hac" if koyck else "classical")
    estimates = model.estimates
    ar = (estimates.values[..., own.positions] @ own.lags - structure.left)[..., 1:]
    feedback = _Feedback(own, ar, is_stable(ar), 1 - ar.sum(axis=-1))
    paths = [_dynamics(regressor, feedback, estimates, spec) for regressor in structure.regressors]
    notes = [
        *_instrument_notes(fit),
        *structure.notes,
        *(note for _, notes in paths for note in notes),
    ]
    if not feedback.stable.all() and not np.isnan(ar).any():
        notes.append(UNSTABLE)
    intercept = estimates.values[..., 0] / np.where(feedback.stable, feedback.speed, np.nan)
    statistics = DistributedLagStatistics(
        **vars(linear_statistics(fit)),
        adjustment_speed=feedback.speed,
        long_run_intercept=intercept if design.constant else None,
    )
    dynamics = tuple(path for path, _ in paths)
    return report(DistributedLagResult, model.adding(notes=notes), spec, fit=statistics, dynamics=dynamics)


def _instrument_notes(fit: LinearFit) -> list[Note]:
    """Staiger and Stock's rule, on the classical first stage."""
    design, instruments = fit.design, instrument_columns(fit.design)
    if instruments is None:
        return []
    endogenous = range(design.exogenous, design.regressors)
    short, long = (fit.factored.reduce(columns, endogenous) for columns in (range(design.exogenous), instruments))
    excluded = len(long.kept) - len(short.kept)
    before, after = (stage.remainder[:, -len(endogenous) :] ** 2 for stage in (short, long))
    weak = ((before - after) * (fit.df_residual + len(endogenous) - excluded) < _WEAK_F * excluded * after).any(axis=0)
    message = (
        f"The instruments for {listing(design.names[design.exogenous + index] for index in np.flatnonzero(weak))} are "
        f"weak (first-stage F under {_WEAK_F}), so the dynamics are unreliable. regression/iv has the full diagnosis."
    )
    return [Note("weak_instruments", message)] if weak.any() else []


def _dynamics(
    regressor: LaggedVariable, feedback: _Feedback, estimates: Estimates, spec: DistributedLagSpec
) -> tuple[RegressorDynamics, Sequence[Note]]:
    own, steps = feedback.variable, spec.horizon + 1
    weights = estimates.values[..., regressor.positions] @ regressor.lags
    found = lag_dynamics(f"The lag weights of '{regressor.name}'", weights, feedback.ar, feedback.stable, spec.horizon)
    used, count = estimates.select([*regressor.positions, *own.positions]), len(regressor.positions)
    check_size(len(used.names) + used.root.shape[-1], 2 * steps * feedback.stable.size)
    # A coefficient moves the path by its own column's response; the outcome's columns are lags of the path itself.
    moved = np.zeros((*used.values.shape, steps))
    moved[..., :count, :] = padded(regressor.lags, steps)
    with np.errstate(all="ignore"):
        for row, lag in zip(*np.nonzero(own.lags[:, :steps]), strict=True):
            moved[..., count + row, lag:] += own.lags[row, lag] * found.multipliers[..., : steps - lag]
        slopes = response(moved, feedback.ar).swapaxes(-1, -2)
        paths = used.transformed(
            [regressor.name] * 2 * steps,
            np.concatenate((found.multipliers, found.cumulative), axis=-1),
            np.concatenate((slopes, slopes.cumsum(axis=-2)), axis=-2),
        )
        errors = paths.std_errors
        long_run = np.asarray(found.long_run)[..., None]
        gradient = np.empty(used.values.shape)
        gradient[..., :count], gradient[..., count:] = regressor.lags.sum(axis=1), long_run * own.lags.sum(axis=1)
        total = used.transformed([regressor.name], long_run, (gradient / feedback.speed[..., None])[..., None, :])
        dynamics = RegressorDynamics(
            term=regressor.name,
            impact=found.impact,
            long_run=total.rows(spec.level, spec.alternative)[0],
            mean_lag=found.mean_lag,
            median_lag=found.median_lag,
            multipliers=found.multipliers,
            cumulative=found.cumulative,
            multiplier_std_errors=errors[..., :steps],
            cumulative_std_errors=errors[..., steps:],
        )
    return dynamics, found.notes
