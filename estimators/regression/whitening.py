"""Transforms after which the errors are uncorrelated and share one variance."""

import dataclasses
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from estimators.arrays import Bools, Floats
from estimators.core.algebra.least_squares import Factored, least_squares
from estimators.core.algebra.qr import triangle
from estimators.core.algebra.view import View
from estimators.core.linear.fit import LinearFit
from estimators.core.linear.subset import restricted
from estimators.core.records import Number
from estimators.errors import InvalidData, InvalidRequest, NotConverged, TooFewObservations, Unbatchable
from estimators.formula.design import Design
from estimators.notes import Note, counted
from estimators.runtime.budget import check_deadline, check_size

_MOST_ITERATIONS = 2000
_RHO_ERROR = 1e-8


@dataclass(frozen=True, slots=True)
class Whitened:
    """The transformed design. `log_jacobian` is the log determinant of the transform, apart from any weights."""

    design: Design
    log_jacobian: Number = 0.0
    rho: Number | None = None
    iterations: int | None = None
    notes: tuple[Note, ...] = ()


def heteroskedastic(fit: LinearFit) -> Whitened:
    """Weights of 1 / exp(g), where g is the fit of log e^2 on a constant and the regressors (Wooldridge, 8.4).

    Analytic weights are a known part of the variance, so e^2 is multiplied by them. Other kinds weight both fits.
    """
    design, residuals = fit.design, fit.solution.residuals
    if _perfect(fit):
        return Whitened(design)
    # The log of a residual that is zero but for rounding would be a huge, arbitrary number.
    exact = np.abs(residuals) <= 0.1 * fit.factored.resolution[..., -1:] / np.sqrt(design.nobs)
    precisions, counts = (design.weights, None) if design.weight_type == "analytic" else (None, design.weights)
    sizes = np.abs(residuals if precisions is None else residuals * np.sqrt(precisions))
    logs = 2 * np.log(np.where(exact, np.asarray(fit.sigma)[..., None], sizes))[..., None, :]
    matrix = np.concatenate([np.ones_like(logs)] * (not design.constant) + [design.x, logs], axis=-2)
    if exact.any():
        counts = ~exact * (1.0 if counts is None else counts)
    solution = least_squares(matrix, counts, constant=True)
    log_variances = logs[..., 0, :] - solution.residuals
    if (np.ptp(log_variances, axis=-1) > np.log(1e16)).any():
        raise InvalidData(
            "The estimated variances differ by more than 16 orders of magnitude, so a few rows would decide the fit. "
            "Take logs of skewed regressors, or use OLS with vcov 'robust'."
        )
    message = f"Left {counted(exact.sum(), 'row')} with a residual of zero out of the regression for the variance."
    notes = (Note("zero_residuals", message),) if exact.any() else ()
    return dataclasses.replace(_reweighted(design, log_variances), notes=notes)


def _reweighted(design: Design, log_variances: Floats) -> Whitened:
    if design.weights is None or design.weight_type != "frequency":
        kind = "analytic" if design.weights is None else design.weight_type
        weights = np.exp(-log_variances) * (1 if design.weights is None else design.weights)
        return Whitened(dataclasses.replace(design, weights=weights, weight_type=kind))
    # Frequencies count the rows, so the variances go into the columns.
    matrix = design.matrix * np.exp(-log_variances / 2)[..., None, :]
    transformed = dataclasses.replace(design, matrix=matrix, constant=False)
    return Whitened(transformed, -np.vecdot(log_variances, design.weights) / 2)


def autoregressive(fit: LinearFit, *, cochrane_orcutt: bool) -> Whitened:
    """Quasi-differences. A row with no previous period starts a run: it is rescaled, or Cochrane-Orcutt drops it."""
    design = fit.design
    previous = design.sample.timeline.earlier(1)
    later = previous >= 0
    # rho is one more parameter, with which Cochrane-Orcutt would fit one more row exactly.
    if np.count_nonzero(later) <= 1 + (fit.parameters if cochrane_orcutt else 0):
        raise TooFewObservations(
            f"Only {counted(later.sum(), 'row')} follow a previous period, too few to estimate rho. "
            "Add periods, or check time and frequency."
        )
    if _perfect(fit):
        return Whitened(design, rho=np.nan)
    check_size(len(design.names), 4 * design.nobs)
    earlier = design.matrix.take(previous, axis=-1)
    # A batch counts the iterations of its slowest sample.
    design.sample.table.skips_details()
    rho, iterations = _iterate(fit, earlier, later, cochrane_orcutt=cochrane_orcutt)
    earlier *= -rho[..., None, None]
    matrix, notes = np.add(earlier, design.matrix, out=earlier), []
    if design.has_lagged_outcome:
        message = "With a lagged outcome the iteration may find a wrong root, and the errors ignore that of rho."
        notes.append(Note("lagged_outcome", message))
    starts, entities = np.count_nonzero(~later), design.sample.timeline.entities
    if holes := starts - (1 if entities is None else entities.count):
        notes.append(Note("holes", f"The series has {counted(holes, 'hole')}, and starts afresh after each."))
    if cochrane_orcutt:
        return Whitened(_without_starts(fit, matrix, later), 0.0, rho, iterations, tuple(notes))
    shrink = np.sqrt(1 - rho**2)
    matrix[..., ~later] = design.matrix[..., ~later] * shrink[..., None, None]
    transformed = dataclasses.replace(design, matrix=matrix, constant=False)
    return Whitened(transformed, starts * np.log(shrink), rho, iterations, tuple(notes))


def known(design: Design, covariance: ArrayLike) -> Whitened:
    """By the Cholesky factor of a covariance that has a row and a column for each row of the table."""
    from scipy.linalg import solve_triangular  # Only this needs it, and it is slow to import.

    count, rows = design.sample.table.rows, design.sample.rows
    check_size(count, count)
    try:
        matrix = np.asarray(covariance, dtype=np.float64)
    except ValueError:
        raise _refused("has rows of different lengths. Give a square matrix") from None
    if matrix.shape != (count, count) or not np.isfinite(matrix).all():
        raise _refused(f"must be {count:,} by {count:,} finite numbers, a row and a column for each row of the data")
    matrix = matrix[np.ix_(rows, rows)]
    if (flat := np.diag(matrix) <= 0).any():
        raise _refused(f"is not positive definite: the variance of row {design.sample.first_row(flat)} is not above 0")
    scale = np.sqrt(np.diag(matrix))
    root = _correlation_root(matrix / scale / scale[:, None], design)
    columns = solve_triangular(root, (design.matrix / scale).reshape(-1, len(rows)).T, lower=True, check_finite=False)
    transformed = dataclasses.replace(design, matrix=columns.T.reshape(design.matrix.shape), constant=False)
    return Whitened(transformed, -np.log(np.diag(root) * scale).sum())


def _correlation_root(correlation: Floats, design: Design) -> Floats:
    if (uneven := np.abs(correlation - correlation.T) > 1e-8).any():
        first, second = map(design.sample.row_number, np.argwhere(uneven)[0])
        raise _refused(f"is not symmetric: row {first}, column {second} differs from row {second}, column {first}")
    try:
        root: Floats = np.linalg.cholesky(correlation).astype(np.float64, copy=False)
    except np.linalg.LinAlgError:
        root = np.zeros((1, 1))
    if np.diag(root).min() < 1e-6:
        raise _refused(
            "is singular or not positive semidefinite: it gives a combination of the errors a variance of zero or "
            "less. Give a positive definite matrix"
        )
    return root


def _iterate(fit: LinearFit, earlier: Floats, later: Bools, *, cochrane_orcutt: bool) -> tuple[Floats, int]:
    """The rows are read once: every step works on the triangle of the columns beside their lags."""
    design, view, width = fit.design, fit.factored.view, len(fit.design.names)
    both = View.of(np.concatenate((design.matrix, earlier), axis=-2))
    pairs = triangle(dataclasses.replace(both, shift=np.tile(view.shift, 2)), later.astype(np.float64))
    now, before = pairs[..., :width, :], pairs[..., width:, :]
    starts = triangle(View.of(view.block(np.flatnonzero(~later))))
    weights, rho, change = view.shaped(fit.solution.residual_weights), np.zeros(view.batch), np.inf
    for iteration in range(1, _MOST_ITERATIONS + 1):
        check_deadline()
        lagged = np.vecmat(weights, before)
        with np.errstate(divide="ignore", invalid="ignore"):
            previous, rho = rho, np.vecdot(np.vecmat(weights, now), lagged) / np.vecdot(lagged, lagged)
        if not (np.abs(rho) < 1 - 1e-6).all():
            raise NotConverged(
                f"rho reached {np.ravel(rho)[np.argmax(np.abs(rho))]:.4g}, so the errors are not stationary. "
                "Fit the model in differences, with D()."
            )
        # On badly conditioned columns, rounding stops the steps from shrinking further.
        last, change = change, float(np.abs(rho - previous).max())
        if change < 1e-12 or last <= change < _RHO_ERROR:
            return rho, iteration
        kept = 0 if cochrane_orcutt else np.sqrt(1 - rho**2)[..., None, None]
        columns = np.concatenate((now - rho[..., None, None] * before, kept * starts), axis=-1)
        solution = Factored(columns, constant=False).solve(fit.solution.kept.tolist())
        weights = np.zeros_like(weights)
        weights[..., [*fit.solution.kept, -1]] = view.shaped(solution.residual_weights)
    raise NotConverged(f"rho still moves after {_MOST_ITERATIONS:,} iterations. Use OLS with vcov 'hac'.")


def _without_starts(fit: LinearFit, matrix: Floats, later: Bools) -> Design:
    """Errors that follow the autoregression exactly leave only rho's own error, which counts as rounding."""
    design = fit.design
    note = Note("rows_dropped", f"Cochrane-Orcutt drops {counted((~later).sum(), 'row')} with no previous period.")
    kept = restricted(design, np.flatnonzero(later), matrix.compress(later, axis=-1))
    shares = np.sqrt(fit.solution.ssr / np.maximum(np.vecdot(kept.y, kept.y), 1e-200))
    rounding = np.append(design.rounding[:-1], design.rounding[-1] + _RHO_ERROR * shares.max())
    return dataclasses.replace(kept, constant=False, rounding=rounding, notes=(*design.notes, note))


def _perfect(fit: LinearFit) -> bool:
    if fit.solution.perfect.any() and fit.solution.perfect.ndim:
        raise Unbatchable
    return bool(fit.solution.perfect.any())


def _refused(fault: str) -> InvalidRequest:
    return InvalidRequest(f"error_covariance {fault}.", field="error_covariance")
