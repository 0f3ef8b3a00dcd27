"""Newton steps on an ARMA likelihood, by central differences along the axes of each climber's last Hessian.

Near a unit root or a shared factor, curvatures differ by many powers of ten, and no fixed step would suit them all.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from estimators.arrays import Bools, Floats, Ints
from estimators.runtime.budget import check_size
from estimators.runtime.compiled import In1, In2, In3, InInts, Out1, Out2, Out3, kernel
from estimators.time_series.arma.likelihood import ArmaLikelihood

# Differences are taken over this many standard errors, and never over a longer distance than the second.
_STEP, _LONGEST_STEP = 5e-3, 1e-3
_LONGEST_MOVE, _PATIENCE = 0.6, 5.0
# The curvature of an axis that a climber lacks, which so stays last among the eigenvalues.
_RIGID = 1e30


@dataclass(frozen=True, slots=True)
class _Outlook:
    value: Floats
    concave: Bools
    step: Floats
    decrement: Floats

    def newton(self, free: Floats | None = None) -> tuple[Floats, Floats]:
        """No direction is ever restricted."""
        return self.step, self.decrement


class Surface:
    """The maximiser's objective, for c climbers. Their Hessians have the eigenvalues minus `curvature` (c, k), along
    the rows of `axes` (c, k, k), and are next differenced over `steps` (c, k).

    Models of lower orders can climb together, each with the parameters that are `free` (c, k) in it. A climb ends
    early if it cannot reach its entry in `floors` (c,) or, without those, the best value yet.
    """

    def __init__(
        self, likelihood: ArmaLikelihood, starts: Floats, free: Bools | None = None, floors: Floats | None = None
    ) -> None:
        free = np.ones(starts.shape, dtype=bool) if free is None else free
        self._sizes = free.sum(axis=1)
        count, size = len(starts), max(int(self._sizes.max()), 1)
        check_size(size * size, count * (size * size + size + 1))
        self._likelihood, self._best, self._floors = likelihood, -np.inf, floors
        # The free parameters take the first axes, and any others are zero.
        self.axes = ((free.cumsum(axis=1) * free)[:, None] == np.arange(1, size + 1)[:, None]).astype(np.float64)
        self.curvature = np.empty((count, size))
        self.steps = np.full((count, size), _difference_step(10.0 * likelihood.nobs, likelihood.nobs))
        self._at, self._value = np.full(starts.shape, np.nan), np.empty(count)
        self._step, self._decrement = np.empty(starts.shape), np.empty(count)

    def __call__(self, parameters: Floats) -> _Outlook:
        moved = (parameters != self._at).any(axis=1).nonzero()[0]
        self._at = parameters.copy()
        if len(moved):
            self._survey(moved)
        return _Outlook(self._value.copy(), self.curvature[:, 0] > -1e-3, self._step.copy(), self._decrement.copy())

    def _survey(self, moved: Ints) -> None:
        size = self.steps.shape[1]
        offsets, weights, reach = _stencil(size)
        around = self._at[moved, None] + offsets @ (self.axes * self.steps[..., None])[moved]
        needed = reach <= self._sizes[moved, None]
        values = np.zeros(needed.shape)
        values[needed] = self._likelihood.values(around[needed])
        gradient, hessian = np.zeros((len(moved), size)), np.zeros((len(moved), size, size))
        differences = (values - values[:, :1]) @ weights
        self._best = _differentiate(
            moved, self._sizes, values, differences, self.steps, self._best, self._value, gradient, hessian
        )
        self.curvature[moved], turns = np.linalg.eigh(hessian)
        self.axes[moved] = turns.mT @ self.axes[moved]
        behind = (self._best if self._floors is None else self._floors) - self._value
        _plan(
            moved,
            np.vecmat(gradient, turns),
            self.axes,
            self.curvature,
            behind,
            self._likelihood.nobs,
            self.steps,
            self._step,
            self._decrement,
        )


@cache
def _stencil(size: int) -> tuple[Floats, Floats, Ints]:
    """Offsets (m, k), zero first; weights (m, k + k^2) that give the gradient and the negative Hessian from the
    changes in value at them; and how many axes each offset needs."""
    first, second = np.triu_indices(size)
    eye, own = np.eye(size), first == second
    offsets = np.maximum(eye[first], eye[second])
    slopes, curvature = offsets * own[:, None] / 2, np.zeros((len(first), size, size))
    pairs = np.arange(len(first))
    curvature[own] = (eye[:, :, None] + eye[:, None, :]) / 2 * (1 - eye)
    curvature[pairs, first, second] = curvature[pairs, second, first] = np.where(own, -1, -0.5)
    half = curvature.reshape(len(first), -1)
    weights = np.block([[np.zeros(size + size * size)], [slopes, half], [-slopes, half]])
    return (
        np.concatenate((np.zeros((1, size)), offsets, -offsets)),
        weights,
        np.concatenate(([0], second + 1, second + 1)),
    )


@kernel
def _difference_step(curvature: float, nobs: int) -> float:
    """Rounding grows with the series. It passes for curvature, so steps that were too short would shrink for ever."""
    errors = min(_STEP * np.sqrt(max(nobs / 500, 1.0)), 0.1)
    return max(errors / np.sqrt(abs(curvature) + (errors / _LONGEST_STEP) ** 2), 1e-4 / nobs)


@kernel
def _differentiate(
    moved: InInts,
    sizes: InInts,
    values: In2,
    differences: In2,
    steps: In2,
    best: float,
    value: Out1,
    gradient: Out2,
    hessian: Out3,
) -> float:
    """The gradient and negative Hessian along the old axes, left at zero where undefined; and the best value yet."""
    size = steps.shape[1]
    for place, climber in enumerate(moved):
        total = 0.0
        for point in range(values.shape[1]):
            total += values[place, point]
        value[climber] = values[place, 0] if np.isfinite(total) else np.nan
        for axis in range(sizes[climber], size):
            hessian[place, axis, axis] = _RIGID
        if np.isfinite(total):
            best = max(best, values[place, 0])
            for axis in range(sizes[climber]):
                gradient[place, axis] = differences[place, axis] / steps[climber, axis]
                for other in range(sizes[climber]):
                    area = steps[climber, axis] * steps[climber, other]
                    hessian[place, axis, other] = differences[place, size + axis * size + other] / area
    return best


@kernel
def _plan(
    moved: InInts, slopes: In2, axes: In3, curvature: In2, behind: In1, nobs: int, steps: Out2, step: Out2, gain: Out1
) -> None:
    """The Newton `step` and its decrement, `gain`, from the `slopes` along the new axes."""
    size = slopes.shape[1]
    for place, climber in enumerate(moved):
        gain[climber] = 0.0
        for parameter in range(step.shape[1]):
            step[climber, parameter] = 0.0
        for axis in range(size):
            slope, bend = slopes[place, axis], curvature[climber, axis]
            # Flat or convex directions would otherwise throw the climb onto another hill.
            move = slope / max(abs(bend), abs(slope) / _LONGEST_MOVE + 1e-9)
            gain[climber] += slope * move
            for parameter in range(step.shape[1]):
                step[climber, parameter] += move * axes[climber, axis, parameter]
            steps[climber, axis] = _difference_step(bend, nobs)
        # Near the top of a lower hill, the last digits are not worth the steps: a step of zero ends that climb.
        if curvature[climber, 0] > 0 and _PATIENCE * gain[climber] + 0.5 < behind[climber]:
            gain[climber] = 0.0
            for parameter in range(step.shape[1]):
                step[climber, parameter] = 0.0
