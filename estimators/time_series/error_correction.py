"""Engle and Granger's (1987) two steps."""

import dataclasses
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats
from estimators.core.estimator import estimator
from estimators.core.linear.fit import LinearFit, fit_linear
from estimators.core.linear.results import LinearStatistics, linear_model, linear_statistics
from estimators.core.linear.subset import restricted
from estimators.core.records import Key, Lead, Listing, Number
from estimators.core.report.reporting import report
from estimators.core.report.results import ModelResult
from estimators.core.spec import EVERY_VCOV, InferenceSpec
from estimators.data.table import Table
from estimators.errors import InvalidData, InvalidFormula, Unbatchable
from estimators.formula.design import DOUBLE_ROUNDING, Design, build_design
from estimators.formula.encoding import INTERCEPT
from estimators.formula.terms import model_formula
from estimators.notes import Note, counted
from estimators.runtime.budget import check_size
from estimators.time_series.dickey_fuller import augmented_statistic
from estimators.time_series.null_distributions import MOST_VARIABLES, Trend, UnitRootTest, tau_test
from estimators.time_series.series import Series, check_count, ordered_series, refuse_weights, rounding_in

_CORRECTION = "error_correction"


@dataclass(frozen=True)
class ErrorCorrectionSpec(InferenceSpec):
    """`formula` is the long-run relation, and `lags` counts lagged differences in both the test and the model.

    Without `lags`, the test picks its own by AIC, and the model has none.
    """

    one_series = True

    formula: str
    lags: int | None = dataclasses.field(default=None, kw_only=True)

    @property
    def covariances(self) -> Collection[str]:
        return EVERY_VCOV


@dataclass(frozen=True, slots=True, kw_only=True)
class LongRunCoefficient:
    """An estimate alone: least-squares errors are not valid in a regression of levels."""

    term: Key[str]
    estimate: Number


@dataclass(frozen=True, kw_only=True)
class ErrorCorrectionStatistics(LinearStatistics):
    """`adjustment_speed` is the share of a gap that the outcome closes in a period; `half_life` is in periods."""

    adjustment_speed: Number
    half_life: Number


@dataclass(frozen=True, kw_only=True)
class ErrorCorrectionResult(ModelResult):
    """The long-run relation, and the regression of changes on the last period's gap from it."""

    long_run: Lead[Listing[LongRunCoefficient]]
    fit: ErrorCorrectionStatistics


@estimator(ErrorCorrectionSpec)
def error_correction(table: Table, spec: ErrorCorrectionSpec) -> ErrorCorrectionResult:
    """Least squares in levels, a test of its residuals, and least squares in changes with t(n - k) inference.

    A regressor that is linear in time counts as a trend: it picks the test's table, and has no term among the changes.
    """
    refuse_weights(spec)
    check_count("lags", spec.lags)
    design = build_design(table, model_formula(spec.formula, table, effects=False), spec)
    series = ordered_series(design.names[-1], design.y, design.sample, design.rounding[-1])
    series.require_complete()
    levels = design.matrix.take(series.order, axis=-1)
    moving = _stochastic_regressors(design, levels)
    lags = spec.lags or 0
    needed = (len(moving) + 2) * (lags + 1) + 2
    mend = "Send a longer series, or use fewer lags or regressors."
    series.require_length(needed, f"this model with {counted(lags, 'lag')}", mend, "lags" if lags else None)
    relation = fit_linear(design)
    if relation.solution.perfect.any():
        message = f"'{series.name}' is an exact combination of the regressors, so there is no error to correct."
        raise InvalidData(f"{message} Remove a regressor that completes the identity.", field="formula")
    gaps = relation.solution.residuals.take(series.order, axis=-1)
    test, test_notes = _engle_granger(relation, moving, gaps, spec.lags)
    fit = fit_linear(_short_run_design(design, series, levels, moving, gaps, lags))
    speed = -fit.values[..., fit.design.names.index(_CORRECTION)]
    half_life, speed_notes = _half_life(speed)
    # The gap from the long-run relation is no column of the data, so the model has no mean to evaluate elsewhere.
    model = dataclasses.replace(linear_model("error_correction", fit, spec), mean=None)
    return report(
        ErrorCorrectionResult,
        model.adding(tests={"engle_granger": test}, notes=[*relation.notes, *test_notes, *speed_notes]),
        spec,
        long_run=Listing(LongRunCoefficient, term=design.terms, estimate=relation.values),
        fit=ErrorCorrectionStatistics(**vars(linear_statistics(fit)), adjustment_speed=speed, half_life=half_life),
    )


def _stochastic_regressors(design: Design, levels: Floats) -> list[int]:
    """The positions of the regressors that are neither constant nor linear in time."""
    for factor in design.encoding.factors:
        if factor.levels is not None:
            raise InvalidFormula(
                f"'{factor.name}' is a category, and the cointegration test has no tables for dummies. Remove it.",
                field="formula",
            )
    regressors = levels[..., :-1, :]
    moves = (np.ptp(np.diff(regressors), axis=-1) > rounding_in(regressors)).reshape(-1, design.regressors)
    if (moves != moves[0]).any():
        raise Unbatchable
    if not moves.any():
        raise InvalidFormula(
            f"The relation has no second series beside '{design.names[-1]}'. Add one, or use time-series/unit-root.",
            field="formula",
        )
    return np.flatnonzero(moves[0]).tolist()


def _engle_granger(
    relation: LinearFit, moving: Sequence[int], gaps: Floats, lags: int | None
) -> tuple[UnitRootTest, list[Note]]:
    design, kept = relation.design, relation.solution.kept.tolist()
    fixed = [position for position in kept if position not in moving]
    trending = any(np.ptp(design.x[..., position, :], axis=-1).any() for position in fixed)
    if trending and len(fixed) == 1:
        raise InvalidFormula("The test has no tables for a trend alone. Keep the intercept.", field="formula")
    trend: Trend = "trend" if trending else "constant" if fixed else "none"
    variables = len(kept) - len(fixed) + 1
    statistic, used = augmented_statistic(gaps, "none", lags, rounding_in(design.y))
    test = tau_test("the series are not cointegrated", statistic, trend, variables, used, gaps.shape[-1] - 1 - used)
    if variables > MOST_VARIABLES:
        message = f"MacKinnon's tables end at {MOST_VARIABLES} series, so the cointegration test has no p-value."
        return test, [Note("no_p_value", message)]
    if np.isnan(statistic).any():
        return test, [Note("degenerate_inference", "The gaps follow an exact rule, so the cointegration test is null.")]
    message = "The test finds no cointegration at 5%. The relation may be spurious, and the model's inference invalid."
    return test, [Note("no_cointegration", message)] if np.any(test.p_value > 0.05) else []


def _short_run_design(
    design: Design, series: Series, levels: Floats, moving: Sequence[int], gaps: Floats, lags: int
) -> Design:
    changes, count = np.diff(levels), series.size - 1 - lags

    def change(position: int, lag: int) -> tuple[str, Floats, float]:
        name = f"D({design.names[position]})"
        # A change keeps the rounding of the levels that it came from.
        shrinkage = np.abs(levels[..., position, :]).max() / np.abs(changes[..., position, :]).max()
        values = changes[..., position, lags - lag : lags - lag + count]
        return f"L({name},{lag})" if lag else name, values, DOUBLE_ROUNDING * shrinkage

    check_size((len(moving) + 1) * (lags + 1) + 2, gaps.size)
    names, columns, rounding = zip(
        (INTERCEPT, np.ones((*gaps.shape[:-1], count)), DOUBLE_ROUNDING),
        *(change(position, 0) for position in moving),
        (_CORRECTION, gaps[..., lags:-1], DOUBLE_ROUNDING),
        *(change(position, lag) for position in (-1, *moving) for lag in range(1, lags + 1)),
        change(-1, 0),
        strict=True,
    )
    used = series.order[lags + 1 :]
    ascending = np.argsort(used)
    return dataclasses.replace(
        restricted(design, used[ascending], np.stack(columns, axis=-2).take(ascending, axis=-1)),
        names=names,
        rounding=np.array(rounding),
        exogenous=len(names) - 1,
        regressors=len(names) - 1,
        constant=True,
        notes=(),
    )


def _half_life(speed: Floats) -> tuple[Floats, list[Note]]:
    """The periods until a gap is halved in size, if nothing but the correction moves."""
    # A speed of zero comes out as rounding, of either sign.
    closes = np.abs(1 - speed) < 1 - 1e-10
    with np.errstate(divide="ignore"):
        periods = np.log(0.5) / np.log(np.where(closes, np.abs(1 - speed), np.nan))
    message = f"The coefficient on {_CORRECTION} is not between -2 and 0, so gaps do not close: the half-life is null."
    return periods, [] if closes.all() else [Note("no_error_correction", message)]
