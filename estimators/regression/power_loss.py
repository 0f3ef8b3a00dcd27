"""Minimising the sum of |e|^p over the parameters of a curve, by posing the maximiser a series of easier problems."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats
from estimators.core.algebra.least_squares import Factored, Solution
from estimators.core.algebra.qr import merged, triangle
from estimators.core.algebra.view import View
from estimators.core.inference.estimates import row_norms
from estimators.core.optimise.maximiser import Maximum, Point, maximise
from estimators.core.records import Number
from estimators.errors import InvalidData, Unbatchable
from estimators.formula.curve import SampledCurve
from estimators.formula.evaluate import Scope

# Each attempt takes hundreds of passes over the rows, so large data gets fewer.
_ATTEMPTS, _FEW_ROWS = 5, 20_000
# Data of eight times as many rows is first fitted on about this many.
_PILOT_ROWS = 16_384
_DAMPINGS = 10.0 ** -np.arange(-0.5, 6, 0.25)
# Against the median absolute residual.
_SMOOTHINGS = 10.0 ** -np.arange(10)


@dataclass(frozen=True)
class PowerLoss:
    """Minus half the squared p-norm of the residuals: it has the loss's minimum, and no power makes it overflow.

    Each |e| is taken as sqrt(e^2 + `smoothing`^2). Curvature is Gauss-Newton's, plus the square of `damping` (k,) on
    the diagonal (Marquardt, 1963); or `exact`, with the curve's second derivatives.
    """

    curve: SampledCurve
    y: Floats
    weights: Floats | None
    power: float
    smoothing: Number = 0.0
    damping: Floats | None = None
    exact: bool = False

    def __call__(self, parameters: Floats) -> Point:
        point = self._squares(parameters) if self.is_plain else self._powers(parameters)
        if self.damping is None:
            return point
        return dataclasses.replace(point, root=np.hstack((point.root, np.diag(self.damping))))

    @property
    def is_plain(self) -> bool:
        """Whether a point's root is that of the weighted slopes alone."""
        return self.power == 2 and not self.exact

    def _squares(self, parameters: Floats) -> Point:
        """The triangle of the slopes beside the residuals holds the value, the gradient and the curvature."""
        curve = self.curve.curve

        def reduce(scope: Scope, rows: slice) -> Floats:
            block = np.empty((*parameters.shape[:-1], len(curve.slopes) + 1, scope.table.rows))
            for place, slope in enumerate(curve.slopes):
                block[..., place, :] = scope.numbers(slope)
            np.subtract(self.y[..., rows], scope.numbers(curve.mean), out=block[..., -1, :])
            return triangle(View.of(block), None if self.weights is None else np.sqrt(self.weights[..., rows]))

        whole = merged(self.curve.by_block(reduce, parameters))
        root, errors = whole[..., :-1, :-1], whole[..., -1, :]
        value = -np.vecdot(errors, errors) / 2 + 0 * root.sum(axis=(-1, -2))
        return Point(value, np.matvec(root, errors[..., :-1]), root)

    def _powers(self, parameters: Floats) -> Point:
        mean, slopes = self.curve.at(parameters)
        errors, power, weights = self.y - mean, self.power, 1.0 if self.weights is None else self.weights
        sizes = np.hypot(errors, self.smoothing)
        norm = self.norm(sizes)
        sizes = np.where(sizes > 0, sizes, 1e-300)
        bends = (sizes / np.where(norm > 0, norm, 1e-300)[..., None]) ** (power - 2) * weights
        pulls, bends = errors * bends, bends * (1 + (power - 2) * (errors / sizes) ** 2).clip(1e-30)
        root = triangle(View.of(slopes), np.sqrt(bends))
        value, gradient = -(norm**2) / 2 + 0 * root.sum(axis=(-1, -2)), np.matvec(slopes, pulls)
        if self.exact:
            return Point.from_hessian(value, gradient, self.curve.curvature(parameters, pulls) - root @ root.mT)
        return Point(value, gradient, root)

    def norm(self, values: Floats) -> Floats:
        if self.power == 2:
            return np.sqrt(np.vecdot(values, values if self.weights is None else values * self.weights))
        sizes = np.abs(values)
        largest = sizes.max(axis=-1, keepdims=True)
        shares = (sizes / np.where(largest > 0, largest, 1)) ** self.power
        return largest[..., 0] * (shares if self.weights is None else shares * self.weights).sum(-1) ** (1 / self.power)

    def residuals(self, parameters: Floats) -> Floats:
        return self.y - self.curve.evaluate([self.curve.curve.mean], parameters)[..., 0, :]

    def dependent(self, parameters: Floats) -> set[int]:
        """The parameters whose slopes repeat those of earlier ones."""
        return _dependent(self._squares(parameters).root)


def _dependent(root: Floats) -> set[int]:
    """Slopes that overflow determine nothing."""
    try:
        kept = linearised(root, None).kept.tolist()
    except InvalidData:
        kept = []
    return set(range(root.shape[-2])) - set(kept)


def linearised(slopes: Floats, weights: Floats | None) -> Solution:
    """The rank and the bread of a linear model in `slopes` (..., k, n). No outcome matters, so the last one serves."""
    return Factored(slopes, weights, constant=False).solve(range(slopes.shape[-2]))


def minimise(loss: PowerLoss, start: Floats) -> tuple[Floats, bool]:
    """The parameters (..., k) reached from `start`, and whether they are a minimum.

    Newton's method is slow on a high power and fails at the kink of a low one, so the first is raised by stages, and
    the second is smoothed by less and less: at last by a billionth of the typical residual.
    """
    floor = 1e-12 * np.median(np.abs(loss.y), axis=-1, keepdims=True) if loss.power < 2 else 0
    powers = *2.0 ** np.arange(1, math.ceil(math.log2(loss.power))), loss.power
    for setting in powers if loss.power >= 2 else _SMOOTHINGS:
        if loss.power >= 2:
            stage = dataclasses.replace(loss, power=setting)
        else:
            typical = np.median(np.abs(loss.residuals(start)), axis=-1, keepdims=True)
            stage = dataclasses.replace(loss, smoothing=np.maximum(setting * typical, floor))
        start, converged = _descend(stage, start)
        if not converged:
            break
    return start, converged


def _descend(loss: PowerLoss, start: Floats) -> tuple[Floats, bool]:
    """Gauss-Newton, and then Newton where large residuals slow that. If both fail, damped steps find a better start."""
    if (piloted := _after_pilot(loss, start)) is not None:
        return piloted, True
    for attempt in range(_ATTEMPTS if loss.y.size <= _FEW_ROWS else 2):
        before, start = start, _damped(loss, start) if attempt else start
        found = maximise(loss, start, most_steps=100 * 2**attempt)
        if _settled(loss, found):
            return found.parameters, True
        if start.ndim > 1:
            raise Unbatchable
        if not np.isfinite(found.point.value):
            break
        newton = dataclasses.replace(loss, exact=True)
        found = maximise(newton, found.parameters, most_steps=100)
        # On a plateau that the parameters have run out on, the gains vanish but the steps do not.
        if _settled(newton, found) and (np.abs(found.step) <= 1e-5 * np.abs(found.parameters)).all():
            return found.parameters, True
        if attempt and not loss(start).value > loss(before).value * (1 - 1e-9):
            break
    return found.parameters, False


def _after_pilot(loss: PowerLoss, start: Floats) -> Floats | None:
    """The minimum over all rows, if a few steps reach it from that of a random part, where the long walk is cheap."""
    count = loss.curve.rows
    if count < 8 * _PILOT_ROWS or start.ndim > 1 or not loss.is_plain:
        return None
    rows = np.sort(np.random.default_rng(0).integers(count, size=_PILOT_ROWS))
    weights = None if loss.weights is None else loss.weights[rows]
    for stage in (dataclasses.replace(loss, curve=loss.curve.take(rows), y=loss.y[rows], weights=weights), loss):
        found = maximise(stage, start, most_steps=20 if stage is loss else 100)
        if not _settled(stage, found):
            return None
        start = found.parameters
    return start


def _damped(loss: PowerLoss, parameters: Floats) -> Floats:
    """Steps are damped against each parameter's own size, so none can run off where its slope is faint."""
    for damping in _DAMPINGS:
        point = loss(parameters)
        lengths = np.where(parameters == 0, row_norms(point.root), np.sqrt(-2 * point.value) / np.abs(parameters))
        parameters = maximise(
            dataclasses.replace(loss, damping=damping * lengths), parameters, most_steps=15
        ).parameters
    return parameters


def _settled(loss: PowerLoss, found: Maximum[Point]) -> bool:
    """Where the fit is nearly exact, rounding in the residuals hides gains that the maximiser would still seek."""
    rounding = 1e-14 * loss.norm(loss.y)
    hidden = rounding * (np.sqrt(-2 * found.point.value) + rounding)
    still = (found.converged | (found.decrement <= hidden)) & np.isfinite(hidden)
    if not still.all():
        return False
    return not (_dependent(found.point.root) if loss.is_plain else loss.dependent(found.parameters))
