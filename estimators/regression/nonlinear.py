"""Nonlinear regression, under squared errors or any other power of them."""

import dataclasses
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from estimators.arrays import Bools, Floats
from estimators.core.estimator import estimator
from estimators.core.inference.covariance import Inference, choose_vcov, infer
from estimators.core.inference.scores import Scores
from estimators.core.linear.fit import check_observations
from estimators.core.records import Number
from estimators.core.report.fit import Fit, PerRow
from estimators.core.report.reporting import report
from estimators.core.report.results import ModelResult
from estimators.core.spec import SANDWICHES, ModelSpec
from estimators.data.table import Table
from estimators.errors import InvalidRequest, NotConverged, NotIdentified, UnknownColumn, blame, listing
from estimators.formula.curve import Curve
from estimators.formula.design import Design, build_design
from estimators.formula.terms import Formula
from estimators.notes import PERFECT_FIT, Note
from estimators.regression.power_loss import PowerLoss, linearised, minimise


@dataclass(frozen=True)
class NonlinearSpec(ModelSpec):
    start: Mapping[str, float] = field(kw_only=True)
    power: float = field(default=2, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.start or not all(map(math.isfinite, self.start.values())):
            raise InvalidRequest('start needs a number for each parameter, as in {"a": 1, "b": 0}.', field="start")
        if not 1 <= self.power <= 100:
            cause = " Below 1, every fit through k rows is a local minimum." if self.power < 1 else ""
            raise InvalidRequest(f"power is {self.power:g}.{cause} Give one from 1 to 100.", field="power")

    @property
    def covariances(self) -> Collection[str]:
        """Squared errors have the leverage of their linearisation."""
        return (*SANDWICHES, "HC2", "HC3") if self.power == 2 else SANDWICHES


@dataclass(frozen=True, kw_only=True)
class NonlinearStatistics:
    """`objective` is the least sum of abs(e)^power. The rest describe squared residuals, whatever the power."""

    power: float
    objective: Number
    ssr: Number
    sigma: Number
    r_squared: Number


@dataclass(frozen=True, kw_only=True)
class NonlinearResult(ModelResult):
    """A fitted curve, with a row for each parameter."""

    fit: NonlinearStatistics


@estimator(NonlinearSpec)
def nonlinear(table: Table, spec: NonlinearSpec) -> NonlinearResult:
    """The parameters that minimise the sum of abs(e)^power: the local minimum that is reached from `start`.

    Inference is that of a linear model in the Jacobian J, with t on n - k degrees of freedom. For power 2 the
    classical covariance is SSR / (n - k) times the inverse of J'J; for others it is an M-estimator's (Huber, 1973).
    """
    curve = Curve.parse(spec.formula, tuple(spec.start))
    design = _design(table, curve, spec)
    loss = PowerLoss(curve.on(design.sample.column, design.sample.size), design.y, design.weights, spec.power)
    with np.errstate(all="ignore"):
        values = _estimate(loss, design, np.tile(np.array([*spec.start.values()], float), (*table.batch, 1)))
    fitted, slopes = loss.curve.at(values)
    errors = design.y - fitted
    perfect = loss.norm(errors) <= 1e-14 * loss.norm(design.y)
    notes = [*design.notes, *_notes(table, curve, bool(perfect.any()))]
    cleaned = np.where(perfect[..., None], 0, errors) if perfect.any() else errors
    fit = Fit(
        method="nonlinear",
        design=design,
        inference=_inference(design, spec, values, slopes, cleaned, perfect),
        nobs=design.nobs,
        df_residual=design.nobs - len(curve.parameters),
        notes=notes,
        per_row=lambda: PerRow(fitted, errors),
        mean=curve,
    )
    return report(NonlinearResult, fit, spec, fit=_statistics(loss, cleaned, fit.df_residual))


def _design(table: Table, curve: Curve, spec: NonlinearSpec) -> Design:
    """The rows, weights and clusters, with the outcome."""
    try:
        design = build_design(table, Formula(curve.outcome, ()), spec, needs=[("formula", x) for x in curve.inputs])
    except UnknownColumn as error:
        error.message += " If it is a parameter, give it a value in start." * (error.field == "formula")
        raise
    check_observations(design, len(curve.parameters))
    return design


def _estimate(loss: PowerLoss, design: Design, start: Floats) -> Floats:
    values, converged = minimise(loss, start)
    if converged:
        return values
    mean, slopes = loss.curve.at(start)
    if (undefined := ~np.isfinite(mean + slopes.sum(axis=-2))).any():
        with blame("formula"):
            for node in loss.curve.curve.inputs:
                design.sample.numbers(node)
        row = design.sample.first_row(undefined)
        message = f"The fit cannot start: the formula or its derivative is not finite in row {row}. Change start."
        raise NotConverged(message, field="start", row=row)
    names = loss.curve.curve.parameters
    # Slopes that depend on each other at an arbitrary point do so everywhere.
    nearby = start + (0.1 * np.abs(start) + 0.01 * (start == 0)) * np.random.default_rng(0).random(len(names))
    if lost := loss.dependent(nearby) & loss.dependent(values):
        raise NotIdentified(
            f"The data cannot determine {listing(names[place] for place in sorted(lost))}: near start, the fit "
            "does not move with it, or moves alike with others. Remove the parameter, or change start.",
            field="formula",
        )
    reached = ", ".join(f"{name} = {value:.4g}" for name, value in zip(names[:12], values.tolist(), strict=False))
    raise NotConverged(
        f"The fit did not converge from this start, and stopped at {reached}. "
        "Start nearer the solution; if a parameter keeps growing, the model has no minimum on this data.",
        field="start",
    )


def _inference(
    design: Design, spec: NonlinearSpec, values: Floats, slopes: Floats, errors: Floats, perfect: Bools
) -> Inference:
    """Weights other than frequencies scale the errors, as they do in the loss."""
    kind, count, power = choose_vcov(spec, design), values.shape[-1], spec.power
    counts = design.weights if design.weight_type == "frequency" else None
    if power == 2:
        weights, multipliers = design.weights, errors
        squares = np.vecdot(errors, errors if weights is None else errors * weights) / design.nobs
    else:
        scale = 1.0 if design.weights is None or counts is not None else design.weights ** (1 / power)
        pulls, bends = _derivatives(errors * scale, power, counts, design.nobs)
        typical = _mean(bends, counts)
        pulls, bends = pulls / typical, bends / typical if kind != "classical" else np.ones(errors.shape[-1])
        weights, multipliers = scale**2 * bends * (1 if counts is None else counts), pulls * scale ** (1 - power)
        squares = _mean(pulls**2, counts)[..., 0]
    bread, squares = linearised(slopes, weights), np.where(perfect, np.nan, squares)
    scores = Scores(
        view=bread.instruments,
        multipliers=multipliers,
        whitener=bread.whitener,
        basis=bread.basis,
        parameters=count,
        sigma=np.sqrt(squares * design.nobs / (design.nobs - count if len(bread.kept) == count else np.nan)),
        linear=True,
    )
    return infer(list(spec.start), values, scores, design, kind, spec.hac_lags)


def _derivatives(errors: Floats, power: float, counts: Floats | None, nobs: int) -> tuple[Floats, Floats]:
    """The loss's first and second derivatives, up to a common factor.

    Under power 2 the second is unbounded at zero, so it is averaged over a window, as in Powell's sandwich for the
    median. The window's half-width is 3 n^(-1/3) median absolute residuals.
    """
    unit = np.abs(errors).max(axis=-1, keepdims=True)
    exact = unit == 0
    errors = errors / (unit + exact)

    def slope(values: Floats) -> Floats:
        return np.sign(values) * np.abs(values) ** (power - 1)

    if power > 2:
        return unit * slope(errors), (power - 1) * np.abs(errors) ** (power - 2) + exact
    middle = np.quantile(np.abs(errors), 0.5, axis=-1, keepdims=True, method="inverted_cdf", weights=counts)
    window = 3 * nobs ** (-1 / 3) * np.where(middle > 1e-14, middle, 1e-14)
    return unit * slope(errors), (slope(errors + window) - slope(errors - window)) / (2 * window)


def _mean(values: Floats, weights: Floats | None) -> Floats:
    if weights is None:
        return values.mean(axis=-1, keepdims=True)
    return (np.vecdot(values, weights) / weights.sum(axis=-1))[..., None]


def _statistics(loss: PowerLoss, errors: Floats, df_residual: int) -> NonlinearStatistics:
    squares = dataclasses.replace(loss, power=2)
    centred = loss.y - _mean(loss.y, loss.weights)
    ssr, total = squares.norm(errors) ** 2, np.where(np.ptp(loss.y, axis=-1) > 0, squares.norm(centred) ** 2, np.nan)
    with np.errstate(over="ignore"):
        objective = ssr if loss.power == 2 else loss.norm(errors) ** loss.power
    return NonlinearStatistics(
        power=loss.power, objective=objective, ssr=ssr, sigma=np.sqrt(ssr / df_residual), r_squared=1 - ssr / total
    )


def _notes(table: Table, curve: Curve, perfect: bool) -> list[Note]:
    notes = []
    if hidden := [name for name in curve.parameters if name in table.names]:
        notes.append(Note("column_hidden", f"{listing(hidden)} is taken as a parameter, and not as the data's column."))
    if perfect:
        notes.append(PERFECT_FIT)
    return notes
