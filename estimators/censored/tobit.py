"""Regression on a normal outcome that is censored at limits (Tobin, 1958)."""

import math
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

import numpy as np
from scipy import linalg

from estimators.arrays import Bools, Floats
from estimators.censored.families import SHARED, TOBIT, density_constant
from estimators.censored.limits import censor, limit_values, read_limit, unreached_limits
from estimators.core.algebra.least_squares import Factored, Solution
from estimators.core.algebra.view import View
from estimators.core.estimator import estimator
from estimators.core.inference.covariance import choose_vcov
from estimators.core.inference.lr_lm import Bounds
from estimators.core.linear.fit import check_observations
from estimators.core.ml.index_model import Block, IndexFit, IndexModel, kept_columns
from estimators.core.ml.outcomes import mentioning_dropped_rows
from estimators.core.ml.results import DiscreteStatistics, discrete_statistics, likelihood_model
from estimators.core.ml.separation import find_separation, no_finite_estimate
from estimators.core.records import INTERNAL, Facts
from estimators.core.report.censoring import CensoredMean, Limit, censored_response
from estimators.core.report.fit import PerRow
from estimators.core.report.reporting import report
from estimators.core.report.responses import Mean
from estimators.core.report.results import ModelResult
from estimators.core.spec import MarginSpec
from estimators.data.groups import factorize
from estimators.data.table import Table
from estimators.errors import InvalidRequest, Separation
from estimators.formula.design import Design, build_design
from estimators.formula.syntax import Literal as Constant
from estimators.formula.syntax import label
from estimators.formula.terms import model_formula

_SIGMA = Bounds("sigma")
_SCALE = (Block(0, SHARED),)


@dataclass(frozen=True, kw_only=True)
class TobitSpec(MarginSpec):
    """A limit is a number, a column or an expression. `response` is the mean that margins and predictions are of."""

    lower: float | str | None = None
    upper: float | str | None = None
    response: Literal["observed", "latent", "uncensored", "probability"] = "observed"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.lower is None and self.upper is None:
            message = "A Tobit needs the limit at which its outcome is censored. Give lower, upper or both."
            raise InvalidRequest(message, field="lower")


@dataclass(frozen=True, kw_only=True)
class TobitStatistics(DiscreteStatistics):
    """`left_censored` counts the rows at or below `lower`, and `right_censored` those at or above `upper`."""

    left_censored: int
    right_censored: int


@dataclass(frozen=True, kw_only=True)
class TobitResult(ModelResult):
    """The slopes are those of the latent outcome, and the last coefficient is `sigma`."""

    response: Facts[str]
    fit: TobitStatistics
    # For plots: the lower and the upper limit, averaged over the rows.
    limits: tuple[float | None, ...] = field(metadata=INTERNAL, repr=False)


@estimator(TobitSpec)
def tobit(table: Table, spec: TobitSpec) -> TobitResult:
    """y* = x'b + e with normal errors, and y is y* held between the limits. Inference is normal."""
    table.require_single()
    nodes = {name: read_limit(table, name, given) for name, given in (("lower", spec.lower), ("upper", spec.upper))}
    needs = [(name, node) for name, node in nodes.items() if not isinstance(node, Constant | None)]
    formula = model_formula(spec.formula, table, effects=False)
    design = build_design(table, formula, spec, needs=needs, weight_type="probability")
    lower, upper = (limit_values(design, name, node) for name, node in nodes.items())
    side = censor(design, lower, upper)
    with mentioning_dropped_rows(design):
        fit = _fit(design, side)
    mean = Mean(design.encoding)
    if spec.response != "latent":
        mean = CensoredMean(design.encoding, kind=spec.response, lower=nodes["lower"], upper=nodes["upper"])
    null, kind = _null_maximum(fit.model, design.constant), choose_vcov(spec, design)
    model = likelihood_model(
        "tobit", design, fit, mean, spec, kind, ancillary=["sigma"], bounds=_SIGMA, null=lambda: null
    )
    constant = fit.model.total(side == 0) * density_constant(fit.mapping[-1, -1])
    statistics = TobitStatistics(
        **discrete_statistics(model, fit.maximum.point.value + constant, null + constant),
        left_censored=design.count(side < 0),
        right_censored=design.count(side > 0),
    )
    model = replace(model, per_row=partial(_per_row, design, fit, lower, upper))
    model = model.adding(notes=unreached_limits(design, side, lower, upper))
    limits = tuple(None if limit is None else float(np.mean(limit)) for limit in (lower, upper))
    return report(TobitResult, model, spec, response=spec.response, fit=statistics, limits=limits)


def _fit(design: Design, side: Floats) -> IndexFit:
    """The outcome is fitted in a unit near sigma, which the last entry of the mapping holds."""
    seen, name = side == 0, label(design.formula.outcome)
    if not seen.any():
        raise Separation(
            f"'{name}' is censored in every row, so no finite estimate exists. Check the limits, or use "
            "discrete/probit for the side that each row is on.",
            field="lower" if side[0] < 0 else "upper",
            column=name,
        )
    weights = seen * (1.0 if design.weights is None else design.weights)
    factored = Factored(design.matrix, weights, constant=design.constant, rounding=design.rounding)
    # If the uncensored rows alone determine the slopes and sigma, the maximum is finite.
    solution = uncensored = factored.solve(range(design.regressors))
    if len(uncensored.kept) < design.regressors or uncensored.perfect:
        factored = Factored(design.matrix, design.weights, constant=design.constant, rounding=design.rounding)
        solution = factored.solve(range(design.regressors))
    check_observations(design, len(solution.kept) + 1)
    if len(uncensored.kept) < len(solution.kept):
        _refuse_separation(design, solution, seen, side)
    if solution.perfect:
        raise _exact_fit(name)
    view, mapping = kept_columns(solution, design.constant)
    slopes = linalg.solve_triangular(mapping[solution.kept], solution.coefficients[solution.kept])
    unit = _rough_sigma(solution, design.weights)
    model = IndexModel(TOBIT, view, np.array([design.y / unit, side]), design.weights, further=_SCALE)
    maximum = model.climb(model.improved(np.append(slopes / unit, 1.0)))
    if uncensored.perfect and not (maximum.converged and maximum.parameters[-1] > 1e-7):
        raise _exact_fit(name)
    return IndexFit(model, maximum.checked(), solution, unit * linalg.block_diag(mapping, 1.0))


def _rough_sigma(solution: Solution, weights: Floats | None) -> float:
    """From least squares. It counts every row's miss, so that a few uncensored rows cannot make it tiny."""
    return math.sqrt(np.average(np.square(solution.residuals), weights=weights))


def _exact_fit(name: str) -> Separation:
    return Separation(
        f"The terms fit the uncensored values of '{name}' exactly, so the likelihood rises for ever as sigma falls to "
        "zero. Use fewer terms, or add uncensored rows.",
        field="formula",
        column=name,
    )


def _refuse_separation(design: Design, solution: Solution, seen: Bools, side: Floats) -> None:
    """A direction that moves no uncensored row, and takes censored ones only further past their limits."""
    kept, matrix, names = solution.kept.tolist(), design.matrix, design.names
    terms, _ = find_separation(
        matrix, seen, side[~seen], kept, names, constant=design.constant, rounding=design.rounding
    )
    if terms:
        raise no_finite_estimate(terms, f"pick out rows in which '{names[-1]}' is always censored")


def _null_maximum(model: IndexModel, constant: bool) -> Floats:
    """With no slopes, two points stand for the uncensored rows, and one for all those at each limit."""
    y, side = model.outcome
    weights = np.ones(len(y)) if model.weights is None else model.weights
    seen = weights * (side == 0)
    total = seen.sum()
    centre = seen @ y / total
    spread = math.sqrt(seen @ np.square(y - centre) / total)
    parts = [np.array([[centre - spread, centre + spread], [0, 0], [total / 2, total / 2]])]
    for sign in (-1, 1):
        if len(rows := np.flatnonzero(side == sign)):
            codes, limits = factorize(y[rows])
            parts.append(np.array([limits, np.full(len(limits), sign), np.bincount(codes, weights[rows])]))
    points = np.hstack(parts)
    view = View.of(np.ones((int(constant), points.shape[1])))
    null = IndexModel(TOBIT, view, points[:2], points[2], further=_SCALE)
    level = centre if constant else 0.0
    sigma = math.sqrt(np.average(np.square(points[0] - level), weights=points[2]))
    return null.climb(np.array([level, sigma] if constant else [sigma])).checked().point.value


def _per_row(design: Design, fit: IndexFit, lower: Limit, upper: Limit) -> PerRow:
    """The mean of the censored outcome, whatever the `response`."""
    index, sigma = fit.index * fit.mapping[-1, -1], float(fit.coefficients[-1])
    fitted = censored_response("observed", lower, upper, sigma, index).mean
    return PerRow(fitted, design.y - fitted)
