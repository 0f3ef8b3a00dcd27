"""The normal likelihood of a regression.

The working parameters are u and the variance, with the coefficients at their estimates plus `basis` u. The sum of
squares is then its minimum plus u'u, so after least squares no evaluation touches the rows.
"""

from collections.abc import Sequence

import numpy as np

from estimators.arrays import Floats
from estimators.core.algebra.view import View
from estimators.core.linear.fit import LinearFit
from estimators.core.optimise.maximiser import Point
from estimators.likelihood.model import ClosedForm
from estimators.runtime.budget import check_size


def normal_model(fit: LinearFit, names: Sequence[str]) -> ClosedForm:
    """Analytic weights divide each row's variance; other weights multiply its log-density."""
    design, solution, rank = fit.design, fit.solution, len(fit.solution.kept)
    precisions = design.weights if design.weight_type == "analytic" else None
    counted = design.weights is not None and precisions is None
    total = design.weights.sum(axis=-1) if counted and design.weights is not None else np.float64(design.nobs)
    constant = 0.0 if precisions is None else np.log(precisions).sum(axis=-1) / 2
    # A perfect fit has no maximum: the likelihood grows without end as the variance shrinks.
    ssr = np.where(solution.perfect, np.nan, solution.ssr)
    estimate = (ssr / total)[..., None]

    def at(parameters: Floats) -> Point:
        u, variance = parameters[..., :-1], parameters[..., -1]
        squares = (ssr + np.vecdot(u, u)) / variance
        value = constant - (total * np.log(2 * np.pi * variance) + squares) / 2
        gradient = np.concatenate((-u, ((squares - total) / 2)[..., None]), axis=-1) / variance[..., None]
        root = _bordered(np.eye(rank) / np.sqrt(variance)[..., None, None], np.sqrt(total / 2) / variance)
        return Point(value, gradient, root)

    def observed(parameters: Floats) -> Floats:
        u, variance = parameters[..., :-1], parameters[..., -1]
        corner = ((ssr + np.vecdot(u, u)) / variance - total / 2) / variance**2
        matrix = _bordered(np.eye(rank) / variance[..., None, None], corner)
        matrix[..., -1, :-1] = matrix[..., :-1, -1] = -u / variance[..., None] ** 2
        return matrix

    def scores() -> tuple[View, Floats]:
        check_size(design.regressors + 1, solution.residuals.size)
        scaled, rows = solution.residuals / estimate, np.empty_like(design.matrix)
        shift = solution.instruments.shaped(solution.instruments.shift)
        np.subtract(design.x, shift[..., None], out=rows[..., :-1, :])
        rows[..., :-1, :] *= scaled[..., None, :]
        rows[..., -1, :] = (scaled**2 - 1 / (estimate if precisions is None else estimate * precisions)) / 2
        rows[solution.perfect] = 0
        return View.of(rows), _bordered(solution.whitener, 1.0)

    return ClosedForm(
        names=(*names, "sigma2"),
        values=np.concatenate((fit.values, np.nan_to_num(estimate)), axis=-1),
        parameters=np.concatenate((np.zeros((*ssr.shape, rank)), estimate), axis=-1),
        mapping=_bordered(solution.basis, 1.0),
        at=at,
        observed=observed,
        scores=scores,
        total_weight=np.asarray(total),
        null=lambda: constant - total * (np.log(2 * np.pi * (solution.total + 0 * ssr) / total) + 1) / 2,
    )


def _bordered(matrix: Floats, corner: Floats | float) -> Floats:
    """With one more row and column, which are zero but for their `corner`."""
    out = np.zeros((*matrix.shape[:-2], matrix.shape[-2] + 1, matrix.shape[-1] + 1))
    out[..., :-1, :-1], out[..., -1, -1] = matrix, corner
    return out
