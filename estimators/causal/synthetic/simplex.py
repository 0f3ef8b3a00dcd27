"""Least squares with weights that are not negative and sum to one, solved to the optimum.

With the target taken from each column of G, the loss is |G w|^2 + ridge^2 |w|^2. That is homogeneous in w, so its
minimum on the simplex is a multiple of the minimum, over all v >= 0, of the same loss plus (1 - sum(v))^2.
"""

import bisect

import numpy as np
from scipy import linalg, optimize

from estimators.arrays import Floats
from estimators.core.algebra.qr import triangle
from estimators.core.algebra.view import View
from estimators.errors import NotConverged
from estimators.runtime.budget import check_deadline

# Ridges, as shares of the longest column. One below the first only chooses among equal fits, and the second does so.
_LEAST_RIDGE, _TIE_BREAK = 3e-5, 1e-8
_TOLERANCE = 1e-9
_STEPS_A_COLUMN = 30


def simplex_weights(gaps: Floats, ridge: float = 0.0) -> Floats:
    """The weights (k,) of the columns of `gaps` (m, k). Of those that fit equally well, the least in norm."""
    check_deadline()
    count, scale = gaps.shape[1], float(np.linalg.norm(gaps, axis=0).max())
    if count == 1 or scale == 0:
        return np.full(count, 1 / count)
    gaps = gaps / scale
    if ridge > _LEAST_RIDGE * scale:
        # The dual is the residual over the squared ridge, and so is its rounding.
        return _with_ridge(gaps, ridge / scale, max(_TOLERANCE, 1e-14 * (scale / ridge) ** 2))
    weights = _best_fit(gaps)
    # Every best fit has the same residual, and uses only columns that could gain weight at no cost, to first order.
    residual, lengths = gaps @ weights, np.linalg.norm(gaps, axis=0)
    shifted = gaps - residual[:, None]
    costs = residual @ shifted
    if costs.min() < -_TOLERANCE:
        raise _not_converged()
    tied = (weights > 0) | (costs <= _TOLERANCE * lengths * (lengths @ weights))
    if weights[tied].all():
        return weights
    weights[tied] = _with_ridge(shifted[:, tied], _TIE_BREAK * lengths[tied].max()) if lengths[tied].any() else 1.0
    return weights / weights.sum()


def _best_fit(gaps: Floats) -> Floats:
    """Lawson and Hanson's active set method, whose columns with weight are affinely independent."""
    system, target = _homogeneous(gaps)
    try:
        weights, _ = optimize.nnls(system, target, maxiter=_STEPS_A_COLUMN * gaps.shape[1])
    except RuntimeError:
        raise _not_converged() from None
    return weights / weights.sum()


def _with_ridge(gaps: Floats, ridge: float, tolerance: float = _TOLERANCE) -> Floats:
    """Newton's method on the dual, which has as many unknowns as there are rows, however many columns have weight.

    For the system A v = b, v is the positive part of A'u, where u minimises (ridge^2 |u|^2 + |v|^2) / 2 - b'u. That is
    quadratic while the signs of A'u stay, so the step that keeps them is the last (Mangasarian, 2002).
    """
    if len(gaps) > gaps.shape[1]:
        gaps = triangle(View.of(gaps.T)).T
    system, target = _homogeneous(gaps)
    penalty = ridge * np.eye(len(system))
    dual = target / gaps.shape[1]
    for _ in range(_STEPS_A_COLUMN * gaps.shape[1]):
        check_deadline()
        active = dual @ system > 0
        root = triangle(View.of(np.hstack((system[:, active], penalty))))
        proposal = linalg.cho_solve((root, True), target, check_finite=False)
        weights = proposal @ system
        if np.where(active, -weights, weights).max() <= tolerance * weights.max():
            weights = np.where(active, np.maximum(weights, 0), 0)
            return weights / weights.sum()
        dual = _line_minimum(system, ridge, dual, proposal - dual)
    raise _not_converged()


def _line_minimum(system: Floats, ridge: float, dual: Floats, step: Floats) -> Floats:
    """The slope along the step rises, and is linear between the points at which a weight changes sign."""
    start, change = dual @ system, step @ system
    level, rise = ridge**2 * (dual @ step) - step[-1], ridge**2 * (step @ step)

    def slope(length: float) -> float:
        return float(level + length * rise + np.maximum(start + length * change, 0) @ change)

    crossing = (start > 0) != (start + change > 0)
    lengths = [0.0, *np.sort(-start[crossing] / change[crossing]).tolist(), 1.0]
    past = bisect.bisect_left(lengths, 0.0, lo=1, key=slope)
    if past == len(lengths):
        return dual + step
    ends = lengths[past - 1 : past + 1]
    return dual + np.interp(0, [slope(end) for end in ends], ends) * step


def _homogeneous(gaps: Floats) -> tuple[Floats, Floats]:
    return np.vstack((gaps, np.ones(gaps.shape[1]))), np.append(np.zeros(len(gaps)), 1.0)


def _not_converged() -> NotConverged:
    return NotConverged("The synthetic weights were not found. Leave out controls that are far from the treated.")
