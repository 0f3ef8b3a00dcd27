"""The means of a normal outcome that is censored at limits (Tobin, 1958; McDonald and Moffitt, 1980).

With the limits at a and b standard deviations from the index, they and their derivatives are made of P, the
probability between the limits, and of D_j = a^j phi(a) - b^j phi(b).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeAlias

import numpy as np
from scipy import special

from estimators.arrays import Floats
from estimators.core.report.responses import ROOT_TWO_PI, Mean, Reader, Response
from estimators.formula.syntax import Node

CensoredResponse: TypeAlias = Literal["observed", "uncensored", "probability"]
Limit: TypeAlias = Floats | float | None


@dataclass(frozen=True, kw_only=True)
class CensoredMean(Mean):
    """Of a latent outcome x'b + e. The standard deviation of e follows the slopes among the estimates."""

    kind: CensoredResponse
    lower: Node | None
    upper: Node | None

    @property
    def linear(self) -> bool:
        return False

    @property
    def is_probability(self) -> bool:
        return self.kind == "probability"

    @property
    def parameters(self) -> int:
        return len(self.encoding.columns) + 1

    @property
    def limits(self) -> tuple[Node, ...]:
        return tuple(node for node in (self.lower, self.upper) if node is not None)

    def responses(self, values: Floats, read: Reader | None = None) -> list[Callable[[Floats], Response]]:
        assert read is not None
        lower, upper = (None if node is None else read(node) for node in (self.lower, self.upper))
        return [partial(censored_response, self.kind, lower, upper, float(values[self.parameters - 1]))]


def censored_response(kind: CensoredResponse, lower: Limit, upper: Limit, sigma: float, index: Floats) -> Response:
    """It is NaN where the limits cross."""
    low = None if lower is None else (lower - index) / sigma
    high = None if upper is None else (upper - index) / sigma
    start, width = _tail_bounds(low, high)
    if kind == "uncensored":
        return _truncated(index, sigma, _moments(low, high, 4, _log_probability(start, width)))
    inside = special.ndtr(start) if width is None else special.ndtr(start) - special.ndtr(start - width)
    d = _moments(low, high, 3 if kind == "probability" else 2)
    if kind == "probability":
        return Response(inside, d[0] / sigma, d[1] / sigma**2, {0: (d[1] / sigma, (d[2] - d[0]) / sigma**2)})
    mean = index * inside + sigma * d[0]
    if low is not None:
        mean = mean + lower * special.ndtr(low)
    if high is not None:
        mean = mean + upper * special.ndtr(-high)
    return Response(mean, inside, d[0] / sigma, {0: (d[0], d[1] / sigma)})


def _tail_bounds(low: Floats | None, high: Floats | None) -> tuple[Floats, Floats | None]:
    """The upper end and the width of the interval, mirrored into the left tail, where probabilities keep digits."""
    if low is None:
        assert high is not None
        return high, None
    if high is None:
        return -low, None
    return np.minimum(high, -low), np.where(high > low, high - low, np.nan)


def _log_probability(end: Floats, width: Floats | None) -> Floats:
    whole: Floats = special.log_ndtr(end)
    return whole if width is None else whole + np.log(-np.expm1(special.log_ndtr(end - width) - whole))


def _moments(low: Floats | None, high: Floats | None, count: int, log_divisor: Floats | float = 0.0) -> list[Floats]:
    """D_0 and those after it, over exp(`log_divisor`)."""
    moments = [np.zeros(())] * count
    for sign, edge in ((1, low), (-1, high)):
        if edge is not None:
            term = np.exp(-0.5 * edge * edge - log_divisor) * (sign / ROOT_TWO_PI)
            for power in range(count):
                moments[power] = moments[power] + term
                term = term * edge
    return moments


def _truncated(index: Floats, sigma: float, r: list[Floats]) -> Response:
    """`r` holds D_j / P. The slope is the variance of the truncated standard normal."""
    spread = r[1] - r[0] ** 2
    shift = r[2] - r[0] * r[1]
    bend = (shift - r[0] - 2 * r[0] * spread) / sigma
    cross = (r[3] - r[1] - r[1] ** 2 - 2 * r[0] * shift) / sigma
    return Response(index + sigma * r[0], 1 + spread, bend, {0: (r[0] + shift, cross)})
