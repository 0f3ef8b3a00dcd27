"""Regression with seasonal ARIMA errors by exact maximum likelihood, with forecasts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from estimators.arrays import Floats
from estimators.core.estimator import estimator
from estimators.core.inference.covariance import Inference
from estimators.core.inference.hypotheses import Hypothesis
from estimators.core.inference.lr_lm import criteria
from estimators.core.inference.p_values import critical_value
from estimators.core.records import (
    BetweenTerms,
    ByRow,
    Facts,
    Interval,
    Key,
    Lead,
    Listing,
    Number,
    Prose,
    ResidualByRow,
    Rows,
    Silent,
    Test,
    VcovInfo,
)
from estimators.core.report.fit import Fit, PerRow
from estimators.core.report.reporting import report
from estimators.core.report.results import FittedResult
from estimators.core.spec import InferenceSpec
from estimators.data.column import Level
from estimators.data.table import Table
from estimators.errors import listing
from estimators.notes import Note, counted
from estimators.time_series.arma.backtest import BacktestStep, backtest
from estimators.time_series.arma.estimation import ArimaFit, corrected_penalty
from estimators.time_series.arma.modelling import ArimaModel, fit_requested, period_of
from estimators.time_series.arma.reading import Reading, read
from estimators.time_series.arma.selection import Selection
from estimators.time_series.arma.spec import ArimaSpec
from estimators.time_series.correlogram import autocorrelations, lagged_products, ljung_box
from estimators.time_series.process import PolynomialRoot, root_listing
from estimators.time_series.series import Series, check_count

_DEFAULT_LAGS = 10


@dataclass(frozen=True, slots=True, kw_only=True)
class Forecast(Interval):
    """`step` periods after the last observation. `time` names that period, where the calendar can."""

    step: Key[int]
    time: Level | None = None


@dataclass(frozen=True, kw_only=True)
class ArimaStatistics:
    """`intercept` is the constant in the equation of the differences. The criteria count `sigma2` too.

    `chosen` names a model whose orders were automatic.
    """

    chosen: str | None = None
    sigma2: Number
    log_likelihood: Number
    intercept: Number
    aic: Number
    aicc: Number
    bic: Number


@dataclass(frozen=True, slots=True, kw_only=True)
class Candidate:
    """A model that the automatic search found to be within 4 of the least AICc."""

    name: Key[str]
    aicc: Number


@dataclass(frozen=True, kw_only=True)
class ArimaResult(FittedResult):
    """`nobs` leaves out the observations that differencing uses up. `fitted` holds one-step predictions.

    The seasonal roots are those of polynomials in the seasonal lag. `reading` says which orders were chosen.
    """

    variable: str
    reading: Lead[Prose] | None = None
    order: Facts[Sequence[int]]
    seasonal_order: Facts[Sequence[int]] | None = None
    period: int | None = None
    nobs: int
    coefficients: Silent[Rows]
    vcov: Facts[VcovInfo]
    fit: ArimaStatistics
    tests: Silent[Mapping[str, Test]]
    hypotheses: Sequence[Hypothesis] | None = None
    backtest: Listing[BacktestStep] | None = None
    candidates: Listing[Candidate] | None = None
    ar_roots: Listing[PolynomialRoot]
    ma_roots: Listing[PolynomialRoot]
    seasonal_ar_roots: Listing[PolynomialRoot] | None = None
    seasonal_ma_roots: Listing[PolynomialRoot] | None = None
    forecast: Listing[Forecast]
    covariance: BetweenTerms | None = None
    residuals: ResidualByRow | None = None
    fitted: ByRow | None = None
    notes: Sequence[Note]


@estimator(ArimaSpec)
def arima(table: Table, spec: ArimaSpec) -> ArimaResult:
    """The highest maximum of the exact Gaussian likelihood, with normal inference from the observed Hessian.

    Holes are filtered through. Forecast errors take the coefficients and the regressors as known, as in R and Stata.
    """
    table.require_single()
    reading = read(table, spec)
    series, data, period = reading.series, reading.timetable, period_of(reading.design.sample, spec)
    found, selection = fit_requested(data, spec, period)
    steps, tested, backtest_notes = (None, None, []) if spec.backtest is None else backtest(data, spec, period)
    orders, differences, nobs = found.orders, found.regression.differences, found.regression.nobs
    periods = len(data.values)
    errors = data.values - found.predictions[:periods]
    tests, test_notes = _residual_test(series, errors / found.std_errors[:periods], found, spec.lags)

    def per_row() -> PerRow:
        in_rows = (series.periods - series.periods[0])[np.argsort(series.order)]
        return PerRow(found.predictions[in_rows], errors[in_rows])

    notes = [*reading.design.notes, *_hole_notes(series), *_rank_notes(found), *found.notes]
    fit = Fit(
        method="arima",
        design=reading.design,
        inference=Inference(found.estimates, VcovInfo(type="classical", df=math.inf), ()),
        nobs=nobs,
        df_residual=nobs - found.parameters + 1,
        notes=(*notes, *test_notes, *backtest_notes),
        explained=True,
        tests=tests,
        per_row=per_row,
        refusal="An ARIMA model forecasts from the end of its own series. Fit it again on the new data, with horizon.",
    )
    seasonal = spec.automatic or spec.seasonal_order is not None
    return report(
        ArimaResult,
        fit,
        InferenceSpec(level=spec.level, alternative=spec.alternative, hypotheses=spec.hypotheses, include=spec.include),
        variable=series.name,
        reading=selection and _choice_in_words(selection, tested, spec),
        order=(orders.ar, differences.regular, orders.ma),
        seasonal_order=(orders.seasonal_ar, differences.seasonal, orders.seasonal_ma) if seasonal else None,
        period=period if period > 1 else None,
        fit=_statistics(found, spec.automatic),
        backtest=steps,
        candidates=selection and _candidates(selection),
        ar_roots=root_listing(found.inverses[0]),
        ma_roots=root_listing(found.inverses[1]),
        seasonal_ar_roots=root_listing(found.inverses[2]) if orders.seasonal_ar else None,
        seasonal_ma_roots=root_listing(found.inverses[3]) if orders.seasonal_ma else None,
        forecast=_forecast(reading, found.predictions[periods:], found.std_errors[periods:], spec.level),
    )


def _statistics(fit: ArimaFit, automatic: bool) -> ArimaStatistics:
    data, differences, nobs = fit.regression.data, fit.regression.differences, fit.regression.nobs
    intercept = 0.0
    if data.mean or (data.drift and differences.count):
        # The first term is the mean of the series, or that of a difference for each period that it spans.
        level = fit.estimates.values[0] * max(differences.periods, 1)
        intercept = level * math.prod(1 - root for roots in fit.inverses[::2] for root in roots.tolist()).real
    return ArimaStatistics(
        chosen=ArimaModel.of(fit).name if automatic else None,
        sigma2=fit.variance,
        intercept=intercept,
        aicc=corrected_penalty(fit.parameters, nobs) - 2 * fit.log_likelihood,
        **criteria(fit.log_likelihood, fit.parameters, nobs),
    )


def _choice_in_words(selection: Selection, tested: ArimaModel | None, spec: ArimaSpec) -> str:
    text = f"{ArimaModel.of(selection.fit).name} has the least AICc of the {counted(selection.tried, 'model')} tried."
    if selection.fit.orders.period == 1 and spec.period is None and spec.seasonal_order is None:
        text += " None was seasonal, since the calendar has no season. If the series has one, give period."
    return text if tested is None else f"{text} The backtest is of {tested.name}, chosen at its first origin."


def _candidates(selection: Selection) -> Listing[Candidate]:
    chosen, names = ArimaModel.of(selection.fit), []
    for choice in selection.ranking:
        data = selection.regressions[choice.constant].data
        orders = chosen.orders.with_degrees(choice.degrees)
        names.append(replace(chosen, orders=orders, mean=data.mean, drift=data.drift).name)
    return Listing(Candidate, name=names, aicc=np.array(list(selection.ranking.values())))


def _residual_test(
    series: Series, residuals: Floats, fit: ArimaFit, asked: int | None
) -> tuple[dict[str, Test], list[Note]]:
    """Ljung and Box's test of the standardised innovations, over the pairs that were both observed."""
    orders, differences, seen = fit.orders, fit.regression.differences, ~np.isnan(residuals)
    fitted, count = orders.size, int(seen.sum())
    if asked is not None:
        check_count("lags", asked, fitted + 1)
        needed = asked + differences.periods + 1
        series.require_length(needed, f"a residual test of {counted(asked, 'lag')}", "Use fewer lags.", "lags")
    usual = _DEFAULT_LAGS if fitted < _DEFAULT_LAGS else fitted + _DEFAULT_LAGS
    lags = asked or min(max(usual, min(2 * orders.period, count // 2)), count - 1)
    pairs = lagged_products(seen.astype(np.float64), lags)[1:]
    with np.errstate(divide="ignore", invalid="ignore"):
        correlations = autocorrelations(np.where(seen, residuals - residuals[seen].mean(), 0), lags)
        test = ljung_box("the residuals", correlations, count, pairs, lags - fitted)
    message = "At some lag no two residuals were both observed, so the residual test is null."
    return {"ljung_box": test}, [] if pairs.all() else [Note("degenerate_inference", message)]


def _forecast(reading: Reading, values: Floats, errors: Floats, level: float) -> Listing[Forecast]:
    half = critical_value(level, math.inf) * errors
    return Listing(
        Forecast,
        step=range(1, len(values) + 1),
        time=reading.times,
        estimate=values,
        std_error=errors,
        conf_low=values - half,
        conf_high=values + half,
    )


def _rank_notes(fit: ArimaFit) -> list[Note]:
    regression = fit.regression
    dropped = [name for place, name in enumerate(regression.data.names) if place not in regression.kept]
    if not dropped:
        return []
    cause = "removed by differencing, or collinear" if regression.differences.count else "collinear"
    return [Note("collinear", f"Dropped {listing(dropped)}: {cause} with earlier terms. Forecasts do not use it.")]


def _hole_notes(series: Series) -> list[Note]:
    if not series.holes:
        return []
    message = (
        f"Filtered through {counted(series.holes, 'missing period')}, the first at {series.first_hole()}. "
        "If such periods do not exist, as with weekends, set frequency to 'consecutive'."
    )
    return [Note("holes_filtered", message)]
