"""ARIMA models by exact maximum likelihood, with forecasts."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from estimators.arrays import Floats
from estimators.core.estimator import estimator
from estimators.core.inference.covariance import Inference
from estimators.core.inference.estimates import Estimates
from estimators.core.inference.hypotheses import Hypothesis
from estimators.core.inference.lr_lm import criteria
from estimators.core.inference.p_values import critical_value
from estimators.core.records import (
    Alternative,
    BetweenTerms,
    ByRow,
    Facts,
    Interval,
    Key,
    Listing,
    Number,
    ResidualByRow,
    Rows,
    Silent,
    Test,
    VcovInfo,
)
from estimators.core.report.fit import Fit, PerRow
from estimators.core.report.reporting import report
from estimators.core.report.results import FittedResult
from estimators.core.spec import ROW_PARTS, InferenceSpec, check_choice, check_level
from estimators.data.column import Level
from estimators.data.table import Table
from estimators.errors import InvalidData, InvalidRequest, NotConverged
from estimators.formula.design import assemble
from estimators.formula.encoding import Encoding, plain_column
from estimators.formula.sample import variable
from estimators.formula.syntax import Names, as_names
from estimators.formula.terms import Formula
from estimators.notes import Note, counted
from estimators.time_series.arma.kalman import Filtered
from estimators.time_series.arma.likelihood import ArmaLikelihood
from estimators.time_series.arma.search import ArmaMaximum, highest_maximum
from estimators.time_series.correlogram import autocorrelations, lagged_products, ljung_box
from estimators.time_series.polynomials import Complexes, inverse_roots
from estimators.time_series.process import PolynomialRoot, root_listing
from estimators.time_series.series import Series, SeriesSpec, check_count, read_series, rounding_in

_DEFAULT_LAGS = 10
# Beyond this many holes for each observation, or with no two observations in a row, the calendar has been misread.
_MOST_HOLES = 50
# A fit that leaves less than this share of the variation has found an exact rule, and its likelihood has no top.
_LEAST_NOISE = 1e-11


@dataclass(frozen=True)
class ArimaSpec(SeriesSpec):
    """`order` is (p, d, q), and `lags` those of the residual test."""

    parts: ClassVar[Collection[str]] = ROW_PARTS

    order: Sequence[int]
    horizon: int = field(default=12, kw_only=True)
    lags: int | None = field(default=None, kw_only=True)
    level: float = field(default=0.95, kw_only=True)
    alternative: Alternative = field(default="two_sided", kw_only=True)
    hypotheses: Names = field(default=(), kw_only=True)
    include: Names = field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.order) != 3 or min(self.order) < 0:
            raise InvalidRequest("order must be [p, d, q], none negative. [1, 0, 1] is an ARMA(1,1).", field="order")
        check_level(self.level)
        check_count("horizon", self.horizon)
        check_count("lags", self.lags, self.order[0] + self.order[2] + 1)
        for part in as_names(self.include):
            check_choice("include", part, self.parts)


@dataclass(frozen=True, slots=True, kw_only=True)
class Forecast(Interval):
    """`step` periods after the last observation. `time` names that period, where the calendar can."""

    step: Key[int]
    time: Level | None = None


@dataclass(frozen=True, kw_only=True)
class ArimaStatistics:
    """`intercept` is the mean times one minus the sum of the AR coefficients. The criteria count `sigma2` too."""

    sigma2: Number
    log_likelihood: Number
    intercept: Number
    aic: Number
    aicc: Number
    bic: Number


@dataclass(frozen=True, kw_only=True)
class ArimaResult(FittedResult):
    """`nobs` leaves out the d observations that differencing uses up. `fitted` holds one-step predictions."""

    variable: str
    order: Facts[Sequence[int]]
    nobs: int
    coefficients: Silent[Rows]
    vcov: Facts[VcovInfo]
    fit: ArimaStatistics
    tests: Silent[Mapping[str, Test]]
    hypotheses: Sequence[Hypothesis] | None = None
    ar_roots: Listing[PolynomialRoot]
    ma_roots: Listing[PolynomialRoot]
    forecast: Listing[Forecast]
    covariance: BetweenTerms | None = None
    residuals: ResidualByRow | None = None
    fitted: ByRow | None = None
    notes: Sequence[Note]


@estimator(ArimaSpec)
def arima(table: Table, spec: ArimaSpec) -> ArimaResult:
    """The highest maximum of the exact Gaussian likelihood, with normal inference from the observed Hessian.

    Holes are filtered through. Forecast errors take the coefficients as known, as in R and Stata.
    """
    table.require_single()
    series, (p, d, q) = read_series(table, spec), spec.order
    series.require_length(p + q + max(d, 1) + 2, f"an ARIMA({p},{d},{q})", "Use a lower order.", "order")
    values, places = _on_the_calendar(series), series.periods - series.periods[0]
    levels = ArmaLikelihood.of(np.append(values, np.full(spec.horizon, np.nan)), p, d)
    changes = _stationary_part(series, values, levels)
    likelihood = ArmaLikelihood.of(values, p, d) if series.holes or not d else ArmaLikelihood.of_changes(changes, p)
    with np.errstate(all="ignore"):
        maximum = highest_maximum(likelihood, changes, q)
        filtered, around = levels.filtered(maximum.parameters[None], path=True), likelihood.filtered(maximum.neighbours)
        log_likelihood, variance = (float(number[0]) for number in likelihood.concentrated(around))
    ar, ma, nobs = filtered.ar[:, 0], maximum.parameters[p:], levels.nobs
    ar_inverses, ma_inverses = inverse_roots(ar), inverse_roots(-ma)
    least = _LEAST_NOISE * float(np.nansum(changes**2))
    fault = _inference_fault(maximum, ma_inverses, nobs, noisy=variance * nobs > least)
    estimates = _estimates(likelihood, maximum, around, variance, usable=fault is None)
    prediction, spread = levels.one_step(filtered)
    errors = values - prediction[: len(values)]
    tests, test_notes = _residual_test(series, errors / np.sqrt(spread[: len(values)]), spec)
    notes = [fault] if fault else _shared_factor(ar_inverses, ma_inverses, nobs)

    def per_row() -> PerRow:
        in_rows = places[np.argsort(series.order)]
        return PerRow(prediction[in_rows], errors[in_rows])

    outcome = variable(table, spec.variable)
    fit = Fit(
        method="arima",
        design=assemble(Formula(outcome, ()), series.sample, Encoding((plain_column(outcome),)), (0, 0)),
        inference=Inference(estimates, VcovInfo(type="classical", df=math.inf), ()),
        nobs=nobs,
        df_residual=nobs - len(estimates.names),
        notes=(*series.sample.notes, *_hole_notes(series), *notes, *test_notes),
        explained=True,
        tests=tests,
        per_row=per_row,
        refusal="An ARIMA model forecasts from the end of its own series. Fit it again on the new data, with horizon.",
    )
    return report(
        ArimaResult,
        fit,
        InferenceSpec(level=spec.level, alternative=spec.alternative, hypotheses=spec.hypotheses, include=spec.include),
        variable=series.name,
        order=(p, d, q),
        fit=_statistics(log_likelihood, variance, 0.0 if d else estimates.values[0] * (1 - ar.sum()), estimates, nobs),
        ar_roots=root_listing(ar_inverses),
        ma_roots=root_listing(ma_inverses),
        forecast=_forecast(series, prediction[len(values) :], np.sqrt(variance * spread[len(values) :]), spec.level),
    )


def _on_the_calendar(series: Series) -> Floats:
    """A value for every period from the first observed to the last, NaN in the holes."""
    if series.holes > _MOST_HOLES * series.size or (series.holes and np.diff(series.periods).min() > 1):
        raise InvalidData(
            f"'{series.name}' has {counted(series.holes, 'hole')} among {series.size:,} observations, the first at "
            f"{series.first_hole()}. Correct the times, or set frequency: to 'consecutive' if each observed period "
            "follows the one before.",
            field="time",
            column=series.sample.timeline.time,
        )
    values = np.full(series.size + series.holes, np.nan)
    values[series.periods - series.periods[0]] = series.values
    return values


def _stationary_part(series: Series, values: Floats, levels: ArmaLikelihood) -> Floats:
    """The series less its mean, or its differences, which must leave something to explain."""
    count = levels.differences
    if not count:
        return levels.columns[-1, : len(values)]
    changes = np.diff(values, count)
    rest = levels.columns[-1] if series.holes else changes - changes[0]
    if np.nanmax(np.abs(rest)) <= 2**count * rounding_in(series.values):
        raise InvalidData(
            f"'{series.name}' is constant after {counted(count, 'difference')}, so it has no noise to model. "
            "Choose a series that is not an exact trend.",
            column=series.name,
        )
    return changes


def _inference_fault(maximum: ArmaMaximum, ma_inverses: Complexes, nobs: int, *, noisy: bool) -> Note | None:
    # The likelihood tells roots apart on a scale of 1 / n. A pair of AR and MA roots can also creep towards the circle.
    creeping = not maximum.converged or (maximum.curvature < 0.1).any()
    if noisy and (np.abs(ma_inverses) > 1 - (1 if creeping else 0.1) / nobs).any():
        return Note(
            "boundary_estimate",
            "The MA part has a root on the unit circle, the boundary of invertibility, where the usual theory fails: "
            "inference on the coefficients is null. The series may be differenced too often, or the order too high.",
        )
    if not (noisy and maximum.converged):
        raise NotConverged(
            "The likelihood has no maximum among stationary processes: the series may be an exact trend or cycle. "
            "Difference it, or use a lower order.",
            field="order",
        )
    if (maximum.curvature <= 1e-3).any():
        return Note("degenerate_inference", "The likelihood is flat at its top, so errors are null. Use a lower order.")
    return None


def _estimates(
    likelihood: ArmaLikelihood, maximum: ArmaMaximum, filtered: Filtered, variance: float, *, usable: bool
) -> Estimates:
    """The coefficients and the mean move with the parameters along each axis; the mean also has noise of its own."""
    p, size, steps = likelihood.ar_order, len(maximum.parameters), maximum.steps
    names = [*(f"ar{lag + 1}" for lag in range(p)), *(f"ma{lag + 1}" for lag in range(size - p))]
    found, own, offset = np.concatenate((filtered.ar, maximum.neighbours[:, p:].T)), np.zeros(size), np.zeros(size)
    if likelihood.has_mean:
        (weight, total), names = filtered.products[0], ["mean", *names]
        found = np.concatenate(([total / weight], found))
        own, offset = np.append(math.sqrt(variance / weight[0]), own), np.append(likelihood.baseline[0], offset)
    root = np.full((len(names), size + 1), np.nan)
    if usable:
        slopes = (found[:, 1 : size + 1] - found[:, size + 1 :]) / (2 * steps)
        root = np.column_stack((slopes / np.sqrt(maximum.curvature), own))
    return Estimates(names, found[:, 0] + offset, root)


def _statistics(value: float, variance: float, intercept: float, estimates: Estimates, nobs: int) -> ArimaStatistics:
    count = len(estimates.names) + 1
    usual = criteria(value, count, nobs)
    aicc = usual["aic"] + 2 * count * (count + 1) / (nobs - count - 1) if nobs > count + 1 else math.nan
    return ArimaStatistics(sigma2=variance, intercept=intercept, aicc=aicc, **usual)


def _residual_test(series: Series, residuals: Floats, spec: ArimaSpec) -> tuple[dict[str, Test], list[Note]]:
    """Ljung and Box's test of the standardised innovations, over the pairs that were both observed."""
    fitted, seen = spec.order[0] + spec.order[2], ~np.isnan(residuals)
    count = int(seen.sum())
    if spec.lags is not None:
        needed = spec.lags + spec.order[1] + 1
        series.require_length(needed, f"a residual test of {counted(spec.lags, 'lag')}", "Use fewer lags.", "lags")
    lags = spec.lags or min(_DEFAULT_LAGS if fitted < _DEFAULT_LAGS else fitted + _DEFAULT_LAGS, count - 1)
    pairs = lagged_products(seen.astype(np.float64), lags)[1:]
    with np.errstate(divide="ignore", invalid="ignore"):
        correlations = autocorrelations(np.where(seen, residuals - residuals[seen].mean(), 0), lags)
        test = ljung_box("the residuals", correlations, count, pairs, lags - fitted)
    message = "At some lag no two residuals were both observed, so the residual test is null."
    return {"ljung_box": test}, [] if pairs.all() else [Note("degenerate_inference", message)]


def _forecast(series: Series, values: Floats, errors: Floats, level: float) -> Listing[Forecast]:
    steps, half, timeline = range(1, len(values) + 1), critical_value(level, math.inf) * errors, series.sample.timeline
    return Listing(
        Forecast,
        step=steps,
        time=[timeline.label(int(series.periods[-1]) + step) for step in steps] if timeline.time else None,
        estimate=values,
        std_error=errors,
        conf_low=values - half,
        conf_high=values + half,
    )


def _hole_notes(series: Series) -> list[Note]:
    if not series.holes:
        return []
    message = (
        f"Filtered through {counted(series.holes, 'missing period')}, the first at {series.first_hole()}. "
        "If such periods do not exist, as with weekends, set frequency to 'consecutive'."
    )
    return [Note("holes_filtered", message)]


def _shared_factor(ar_inverses: Complexes, ma_inverses: Complexes, nobs: int) -> list[Note]:
    # Two roots differ by less than about two standard errors.
    spreads = np.sqrt(np.abs((1 - np.abs(ar_inverses[:, None]) ** 2) * (1 - np.abs(ma_inverses) ** 2)))
    if not (nobs * np.abs(ar_inverses[:, None] - ma_inverses) ** 2 < 4 * spreads).any():
        return []
    message = "An AR root nearly cancels an MA root, so their coefficients are barely identified. Try a lower order."
    return [Note("common_factor", message)]
