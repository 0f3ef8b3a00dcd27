"""GARCH and GJR models by maximum likelihood, with forecasts of the variance."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, TypeAlias

import numpy as np

from estimators.arrays import Bools, Floats
from estimators.core.algebra.view import View
from estimators.core.estimator import estimator
from estimators.core.inference.covariance import Inference, infer
from estimators.core.inference.hypotheses import Hypothesis
from estimators.core.inference.lr_lm import LikelihoodStatistics, criteria
from estimators.core.inference.scores import Scores
from estimators.core.records import (
    Alternative,
    BetweenTerms,
    ByRow,
    Facts,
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
from estimators.errors import InvalidRequest, listing
from estimators.formula.design import Design, assemble
from estimators.formula.encoding import Encoding, plain_column
from estimators.formula.sample import variable
from estimators.formula.syntax import Names, as_names
from estimators.formula.terms import Formula
from estimators.notes import Note
from estimators.runtime.budget import check_size
from estimators.time_series.correlogram import autocorrelations, ljung_box
from estimators.time_series.future import future_of
from estimators.time_series.series import SeriesSpec, check_count, read_series
from estimators.time_series.volatility.likelihood import GarchLikelihood
from estimators.time_series.volatility.recursion import GarchOrders, Variances
from estimators.time_series.volatility.search import MOST_DF, BoundedPoint, highest_maximum

Distribution: TypeAlias = Literal["normal", "student_t"]

_PERIODS_A_PARAMETER = 5
_TEST_LAGS = 10
# Returns and growth rates stay well under this first autocorrelation, and prices are near one.
_LEVEL_CORRELATION = 0.6
# At this df, the t's variance is five times its squared scale, and the ratio grows without bound towards 2.
_HEAVY_DF = 2.5


@dataclass(frozen=True, kw_only=True)
class GarchSpec(SeriesSpec):
    """`order` counts the ARCH terms, and then the GARCH terms."""

    parts: ClassVar[Collection[str]] = (*ROW_PARTS, "volatility")

    order: Sequence[int] = (1, 1)
    asymmetric: bool = False
    distribution: Distribution = "normal"
    horizon: int = 12
    vcov: Literal["robust", "classical"] = "robust"
    level: float = 0.95
    alternative: Alternative = "two_sided"
    hypotheses: Names = ()
    include: Names = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.order) != 2 or self.order[0] < 1 or self.order[1] < 0:
            message = "order must be [ARCH terms, GARCH terms], with at least one ARCH term. [1, 1] is the usual model."
            raise InvalidRequest(message, field="order")
        check_level(self.level)
        check_count("horizon", self.horizon)
        for part in as_names(self.include):
            check_choice("include", part, self.parts)


@dataclass(frozen=True, slots=True, kw_only=True)
class VarianceForecast:
    """The expected variance `step` periods after the last observation, and its square root."""

    step: Key[int]
    time: Level | None = None
    variance: Number
    volatility: Number


@dataclass(frozen=True, kw_only=True)
class GarchStatistics(LikelihoodStatistics):
    """`persistence` sums alpha, half of gamma, and beta. `unconditional_variance` is where forecasts tend."""

    persistence: Number
    unconditional_variance: Number


@dataclass(frozen=True, kw_only=True)
class GarchResult(FittedResult):
    """`volatility` is each row's standard deviation, given the rows before it. `residuals` are not standardised."""

    variable: str
    order: Facts[Sequence[int]]
    asymmetric: bool
    distribution: str
    nobs: int
    coefficients: Silent[Rows]
    vcov: Facts[VcovInfo]
    fit: GarchStatistics
    tests: Silent[Mapping[str, Test]]
    hypotheses: Sequence[Hypothesis] | None = None
    forecast: Listing[VarianceForecast]
    covariance: BetweenTerms | None = None
    residuals: ResidualByRow | None = None
    fitted: ByRow | None = None
    volatility: ByRow | None = None
    notes: Sequence[Note]

    def variances(self, series: Floats) -> Floats:
        """The conditional variances (n,) of a series in the order of time."""
        orders, terms = GarchOrders(self.order[0], self.order[1], self.asymmetric), self.estimates.values
        return Variances(series, orders, np.linalg.inv(orders.to_terms(len(terms))) @ terms).values


@estimator(GarchSpec)
def garch(table: Table, spec: GarchSpec) -> GarchResult:
    """A constant mean, and a variance that follows past squared residuals and its own past.

    Errors are Bollerslev and Wooldridge's by default, and hold if the residuals do not follow the distribution.
    """
    table.require_single()
    series, orders = read_series(table, spec), GarchOrders(spec.order[0], spec.order[1], spec.asymmetric)
    series.require_complete()
    student, nobs = spec.distribution == "student_t", series.size
    names = [*orders.names, *(["df"] if student else [])]
    series.require_length(_PERIODS_A_PARAMETER * len(names), "this model", "Send a longer series.", "order")
    check_size(2 * len(names), nobs)
    # The search runs on the standardised series, so that its units change nothing.
    centre, scale = float(series.values.mean()), float(series.values.std())
    likelihood = GarchLikelihood((series.values - centre) / scale, orders, student)
    parameters, point = highest_maximum(likelihood)
    path, outcome = Variances(likelihood.series, orders, parameters), variable(table, spec.variable)
    design = assemble(Formula(outcome, ()), series.sample, Encoding((plain_column(outcome),)), (0, 0))
    inference = _inference(names, orders, parameters, point, design, spec.vcov, (centre, scale))
    mean, omega = inference.estimates.values[:2]
    notes = [
        *_level_notes(likelihood.series),
        *_boundary_notes(names, orders, point.free),
        *(_tail_notes(inference.estimates.values[-1]) if student else ()),
        *_persistence_notes(path),
    ]
    fit = Fit(
        method="garch",
        design=design,
        inference=inference,
        nobs=nobs,
        df_residual=nobs - len(names),
        notes=(*series.sample.notes, *notes),
        explained=not point.free.all(),
        tests=_residual_tests(path),
        per_row=lambda: PerRow(np.full(nobs, mean), design.y - mean),
        refusal="A GARCH model forecasts from the end of its own series. Fit it again on the new data, with horizon.",
    )
    with np.errstate(over="ignore"):
        forecasts = scale**2 * path.forecasts(spec.horizon)
    volatility = None
    if "volatility" in as_names(spec.include):
        volatility = series.sample.spread(scale * np.sqrt(path.values[np.argsort(series.order)]))
    shared = [part for part in as_names(spec.include) if part in ROW_PARTS]
    return report(
        GarchResult,
        fit,
        InferenceSpec(level=spec.level, alternative=spec.alternative, hypotheses=spec.hypotheses, include=shared),
        variable=series.name,
        order=tuple(spec.order),
        asymmetric=spec.asymmetric,
        distribution=spec.distribution,
        fit=GarchStatistics(
            persistence=path.persistence,
            unconditional_variance=omega / (1 - path.persistence) if path.persistence < 1 else math.nan,
            **criteria(float(point.value) - nobs * math.log(scale), len(names), nobs),
        ),
        forecast=Listing(
            VarianceForecast,
            step=range(1, spec.horizon + 1),
            time=future_of(design, design.encoding, None, spec.horizon).times,
            variance=forecasts,
            volatility=np.sqrt(forecasts),
        ),
        volatility=volatility,
    )


def _inference(
    names: list[str],
    orders: GarchOrders,
    parameters: Floats,
    point: BoundedPoint,
    design: Design,
    vcov: Literal["robust", "classical"],
    units: tuple[float, float],
) -> Inference:
    """In the data's own `units`: its centre and its scale."""
    centre, scale = units
    jacobian = orders.to_terms(len(names))
    jacobian[0, 0], jacobian[1, 1] = scale, scale**2
    values = jacobian @ parameters
    values[0] += centre
    if len(names) > orders.size:
        values[-1] = 1 / parameters[-1]
        jacobian[-1, -1] = -(values[-1] ** 2)
    scores = Scores(View.of(point.scores), None, point.basis, jacobian @ point.basis, int(point.free.sum()))
    inference = infer(names, values, scores, design, vcov)
    positive = tuple(name for name, free in zip(names, point.free, strict=True) if free and name in ("omega", "df"))
    return replace(inference, estimates=replace(inference.estimates, positive=positive))


def _level_notes(centred: Floats) -> list[Note]:
    correlation = autocorrelations(centred, 1)[0]
    message = (
        f"The series has a first autocorrelation of {correlation:.2f}, so its mean moves, and these variances "
        "mostly measure its distance from the average. For a price, fit its returns: 100 * D(log(price))."
    )
    return [Note("autocorrelated_series", message)] if correlation > _LEVEL_CORRELATION else []


def _tail_notes(df: float) -> list[Note]:
    message = (
        f"df is {df:.3f}, and at 2 the variance is infinite, so omega, alpha and the variances may be many times too "
        "large. Use a longer series, or the normal distribution with robust errors."
    )
    return [Note("undefined_moments", message)] if df < _HEAVY_DF else []


def _boundary_notes(names: list[str], orders: GarchOrders, free: Bools) -> list[Note]:
    if free.all():
        return []
    spelt = {name: f"alpha{name[5:]} + {name}" for name in names if name.startswith("gamma")}
    zeros = [spelt.get(name, name) for name, moves in zip(names, free, strict=True) if not moves and name != "df"]
    causes = [f"The likelihood is highest with {listing(zeros)} at the bound of zero."] if zeros else []
    if not free[orders.shocks].any():
        causes = ["The series shows no ARCH effect, without which no GARCH term is identified: all are held at zero."]
    if len(names) > orders.size and not free[-1]:
        causes.append(f"The tails are no heavier than the normal's, so df stops at its limit of {MOST_DF}.")
    return [
        Note("boundary_estimate", f"{' '.join(causes)} What is on a bound has no error, and the others hold it fixed.")
    ]


def _persistence_notes(path: Variances) -> list[Note]:
    if path.persistence < 1:
        return []
    message = (
        f"The persistence is {path.persistence:.4f}, so forecasts of the variance do not settle, and the unconditional "
        "variance is null. A break in the variance, or an outlier, often causes this."
    )
    return [Note("unstable_process", message)]


def _residual_tests(path: Variances) -> dict[str, Test]:
    """Whether the standardised residuals are white noise, as a constant mean needs."""
    residuals = path.residuals / np.sqrt(path.values)
    count = len(residuals)
    correlations = autocorrelations(residuals - residuals.mean(), _TEST_LAGS)
    pairs = count - np.arange(1, _TEST_LAGS + 1)
    return {"ljung_box": ljung_box("the standardised residuals", correlations, count, pairs, _TEST_LAGS)}
