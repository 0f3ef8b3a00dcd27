"""The one maximiser: Newton's method with a line search, for a batch of problems at once.

Progress is measured by the Newton decrement g' H^-1 g, which no rescaling of the parameters changes.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Generic, Protocol, TypeVar

import numpy as np

from estimators.arrays import Bools, Floats
from estimators.core.algebra.qr import triangle
from estimators.core.algebra.view import View
from estimators.core.optimise.line_search import LineSearch
from estimators.core.records import Number
from estimators.errors import NotConverged
from estimators.runtime.budget import check_deadline
from estimators.runtime.compiled import In3, Out3, kernel

# For the decrement, against the objective's size.
TOLERANCE = 1e-18


@dataclass(frozen=True)
class Point:
    """An objective at some parameters: its `value` (...), `gradient` (..., k), and a `root` (..., k, m).

    root @ root' is the negative Hessian, or a stand-in such as the expected information or Gauss-Newton's J'J.
    Outside the parameter space, give a value that is not finite; the rest is then ignored. Where curvature
    had to be reversed, `convex` (..., k, m) is a root of that part.
    """

    value: Floats
    gradient: Floats
    root: Floats
    concave: Bools | bool = True
    convex: Floats | None = field(default=None, kw_only=True)

    @classmethod
    def from_hessian(cls, value: Floats, gradient: Floats, hessian: Floats) -> "Point":
        """Curvature of the wrong sign is reversed, so the step still climbs; such a point is never a maximum."""
        finite = np.asarray(np.isfinite(hessian).all(axis=(-1, -2)))
        curvature = np.where(finite[..., None, None], -hessian, 0)
        scale = np.sqrt(np.abs(np.diagonal(curvature, axis1=-2, axis2=-1)))[..., None]
        scale = np.where(scale > 0, scale, 1)
        values, vectors = np.linalg.eigh(curvature / scale / scale.swapaxes(-1, -2))
        root = scale * vectors * np.sqrt(np.maximum(np.abs(values), 1e-14))[..., None, :]
        concave = np.asarray((values > -1e-8).all(axis=-1))
        convex = None if concave.all() else root * (values <= -1e-8)[..., None, :]
        return cls(np.where(finite, value, np.nan), gradient, root, concave, convex=convex)

    def along(self, free: Floats) -> "Point":
        """For moves along the columns of `free` alone, in which it may be concave though it is not in all."""
        if self.convex is None or not np.isfinite(self.root).all():
            return self
        whole, convex = free.mT @ self.root, free.mT @ self.convex
        inner = Point.from_hessian(self.value, self.gradient, 2 * convex @ convex.mT - whole @ whole.mT)
        return replace(self, root=self.root @ np.linalg.pinv(whole) @ inner.root, concave=inner.concave, convex=None)

    def basis(self, free: Floats | None = None) -> Floats:
        """(..., k, f): a root of the inverse information, for moves along the columns of `free`, or for all."""
        root = self.root if free is None else free.swapaxes(-1, -2) @ self.root
        lower = View.of(triangle(View.of(np.where(np.isfinite(root), root, 0))))
        inverse = np.zeros_like(lower.data)
        _invert(lower.data, inverse)
        basis = lower.shaped(inverse).mT
        return basis if free is None else free @ basis

    def newton(self, free: Floats | None = None) -> tuple[Floats, Floats]:
        """The step (..., k), and the decrement (...): twice the gain that the step promises."""
        basis = self.basis(free)
        whitened = np.vecmat(self.gradient, basis)
        return np.matvec(basis, whitened), np.vecdot(whitened, whitened)


class NewtonPoint(Protocol):
    """What the maximiser needs of a `Point`."""

    @property
    def value(self) -> Floats: ...

    @property
    def concave(self) -> Bools | bool: ...

    def newton(self, free: Floats | None = None) -> tuple[Floats, Floats]: ...


Evaluated = TypeVar("Evaluated", bound=NewtonPoint)


@dataclass(frozen=True)
class Maximum(Generic[Evaluated]):
    """`point` is the objective at `parameters`. Adding `step`, the one not taken, gives the last digits."""

    parameters: Floats
    point: Evaluated
    step: Floats
    decrement: Floats
    converged: Bools
    evaluations: int

    def checked(self, mend: str = "Use a simpler model, or more data.") -> "Maximum[Evaluated]":
        if not self.converged.all():
            raise NotConverged(f"The fit did not converge in {self.evaluations} steps. {mend}")
        return self


def maximise(
    objective: Callable[[Floats], Evaluated],
    start: Floats,
    *,
    scale: Number = 0.0,
    free: Floats | None = None,
    tolerance: float = TOLERANCE,
    most_steps: int = 200,
) -> Maximum[Evaluated]:
    """Climb from `start` (..., k), along the columns of `free` (..., k, f) if given. Call `checked` on the answer.

    `scale` is the objective's natural size: the number of rows for a log-likelihood. Without one the value itself
    serves, as suits a sum of squares. A problem is solved when its decrement is under `tolerance` times that size, or
    is small and no step improves on it. Each problem of a batch takes the steps that it would take alone.
    """
    with np.errstate(all="ignore"):
        point, evaluations = objective(start), 1
        search = LineSearch(start, point.value, *point.newton(free), scale, tolerance)
        while (trial := search.propose()) is not None and evaluations < most_steps:
            check_deadline()
            # A point may hold arrays as large as the data.
            del point
            point, evaluations = objective(trial), evaluations + 1
            search.judge(point.value, partial(point.newton, free))
        point = point if search.at_trial else objective(search.parameters)
        converged = search.solved & point.concave
        return Maximum(search.parameters, point, search.step, search.decrement, converged, evaluations)


def restrict(slopes: Floats, gaps: Floats, basis: Floats) -> tuple[Floats, Floats]:
    """Reparametrise under q independent linear restrictions, which now miss by `gaps` (..., q).

    `slopes` (..., q, k) are their derivatives, and `basis` (..., k, k) is a root of the estimates' covariance. Returns
    the move (..., k) that meets them at least cost, and the directions (..., k, k - q) that keep them: `free`.
    """
    count = slopes.shape[-2]
    rotation, upper = np.linalg.qr((slopes @ basis).swapaxes(-1, -2), mode="complete")
    directions = basis @ rotation
    amounts = np.linalg.solve(upper[..., :count, :].swapaxes(-1, -2), -gaps[..., None])
    return (directions[..., :count] @ amounts)[..., 0], directions[..., count:]


@kernel
def _invert(lower: In3, out: Out3) -> None:
    """A direction with no curvature gets a long step, which the line search cuts down."""
    for sample in range(len(lower)):
        for row in range(lower.shape[1]):
            out[sample, row, row], squares = 1.0, lower[sample, row, row] ** 2
            for earlier in range(row):
                entry = lower[sample, row, earlier]
                squares += entry * entry
                for place in range(earlier + 1):
                    out[sample, row, place] -= entry * out[sample, earlier, place]
            floor = 1e-15 * np.sqrt(squares) if squares > 0 else 1.0
            corner = lower[sample, row, row] if abs(lower[sample, row, row]) > floor else floor
            for place in range(row + 1):
                out[sample, row, place] /= corner
