"""Inference on one endogenous regressor that holds however weak the instruments are (Anderson and Rubin, 1949).

At the true coefficient b, the excluded instruments explain nothing of y - b x. Their coefficients g are linear in b
and their covariance V is quadratic, so the ends of the set of accepted b solve det(c V - g g') = 0. No grid is needed.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from estimators.arrays import Floats
from estimators.core.inference.covariance import Inference
from estimators.core.inference.estimates import row_norms
from estimators.core.records import Facts, Number
from estimators.notes import Note
from estimators.regression.stages import Stages
from estimators.runtime.budget import check_deadline

# The eigenvalue problem takes time cubic in the instruments, and cannot be interrupted.
_MOST_INSTRUMENTS = 500


@dataclass(frozen=True, slots=True, kw_only=True)
class AcceptedInterval:
    """An end that is null is infinite."""

    conf_low: Number
    conf_high: Number


@dataclass(frozen=True, slots=True, kw_only=True)
class AndersonRubinSet:
    """The coefficients of `term` that the Anderson-Rubin test accepts: the union of `intervals`."""

    term: str
    level: float
    shape: Literal["interval", "two_rays", "whole_line", "empty", "union"]
    intervals: Facts[Sequence[AcceptedInterval]]


def confidence_set(stages: Stages, reduced: Inference, level: float) -> tuple[AndersonRubinSet | None, list[Note]]:
    """`reduced` is what the excluded instruments explain of the outcome. For a single sample."""
    (column,), (first,), count = stages.endogenous, stages.first_stages, stages.instruments.tested
    if stages.kind != "classical" and count > _MOST_INSTRUMENTS:
        return _omitted(f"a robust set takes at most {_MOST_INSTRUMENTS} instruments")
    if np.isnan([part.estimates.wald_statistic() for part in (first, reduced)]).any():
        return _omitted("the first stage or the reduced form has a degenerate covariance")
    # In b = centre + scale * t the two parts of the residual are orthogonal and equally long, so little cancels.
    x, y = stages.unit(column), stages.unit(-1)
    x_left, y_left = (stages.instruments.split(target)[1] for target in (x, y))
    slope = x_left @ y_left / (x_left @ x_left)
    scale = row_norms(y_left - slope * x_left) / row_norms(x_left)
    centre = slope if abs(slope) > scale else np.copysign(scale, slope)
    third = stages.excluded(y - centre * x)
    if np.isnan(third.estimates.wald_statistic()):
        return _omitted("the outcome is an exact function of the regressors and instruments")
    if any(note.code == "covariance_repaired" for part in (first, reduced, third) for note in part.notes):
        return _omitted("the covariance of the instruments is indefinite. Cluster by one column to get it")
    square, at_zero, at_centre = (part.estimates.root @ part.estimates.root.T for part in (first, reduced, third))
    variance = np.array([at_centre, scale * ((at_centre - at_zero) / centre + centre * square), scale**2 * square])
    values = np.array([third.estimates.values, -scale * first.estimates.values])
    limit = count * special.fdtri(count, reduced.estimates.test_df, level)
    pieces = _accepted(values, limit * variance, spherical=stages.kind == "classical")
    intervals = [
        AcceptedInterval(conf_low=centre + scale * low, conf_high=centre + scale * high) for low, high in pieces
    ]
    term = stages.fit.design.names[column]
    return AndersonRubinSet(term=term, level=level, shape=_shape(pieces), intervals=intervals), []


def _accepted(values: Floats, variance: Floats, *, spherical: bool) -> list[tuple[float, float]]:
    """Where g' V^-1 g <= 1, for polynomials g (2, q) and V (3, q, q) with the lowest power first."""
    level, slope = values
    outer = np.array([np.outer(level, level), np.outer(level, slope) + np.outer(slope, level), np.outer(slope, slope)])
    pencil = variance - outer
    if spherical:
        pencil = variance[:, :1, :1] - np.trace(outer, axis1=1, axis2=2)[:, None, None]
    size = pencil.shape[-1]
    companion = np.vstack((np.eye(size, 2 * size, size), -np.linalg.solve(pencil[2], np.hstack(pencil[:2]))))
    roots = np.linalg.eigvals(companion)
    ends = [-np.inf, *np.sort(roots[roots.imag == 0].real).tolist(), np.inf]
    pieces: list[tuple[float, float]] = []
    for low, high in itertools.pairwise(ends):
        check_deadline()
        # A stretch that reaches infinity is judged there, by the first stage alone.
        middle = (low + high) / 2
        form = np.tensordot([1, middle, middle**2], pencil, 1) if np.isfinite(middle) else pencil[2]
        if np.linalg.eigvalsh(form)[0] >= 0:
            joined = pieces and pieces[-1][1] == low
            pieces.append((pieces.pop()[0] if joined else low, high))
    return pieces


def _shape(pieces: list[tuple[float, float]]) -> Literal["interval", "two_rays", "whole_line", "empty", "union"]:
    if not pieces:
        return "empty"
    unbounded = np.isinf(pieces[0][0])
    if len(pieces) == 1:
        return "whole_line" if unbounded else "interval"
    return "two_rays" if unbounded and len(pieces) == 2 else "union"


def _omitted(cause: str) -> tuple[None, list[Note]]:
    return None, [Note("anderson_rubin_omitted", f"There is no Anderson-Rubin set: {cause}.")]
