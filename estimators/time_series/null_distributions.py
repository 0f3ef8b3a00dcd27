"""The distributions of unit-root statistics under their nulls.

MacKinnon's coefficients are as statsmodels tabulates them, but for three of its critical-value coefficients that
differ from the paper: -22.527, -8.5631 and -14.0406 are the paper's. His p-values are from
"Approximate asymptotic distribution
functions for unit-root and cointegration tests" (Journal of Business and Economic Statistics 12, 1994), and his
critical values from "Critical values for cointegration tests" (Queen's University working paper 1227, 2010). KPSS's
critical values are from Kwiatkowski, Phillips, Schmidt and Shin (Journal of Econometrics 54, 1992).
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Literal, TypeAlias

import numpy as np
from scipy import special

from estimators.arrays import Floats, Ints
from estimators.core.records import Dimensions, Number, Test

Trend: TypeAlias = Literal["constant", "trend", "none"]
Count: TypeAlias = Annotated[int | Ints, Dimensions(0)]

MOST_VARIABLES = 6
_SIZES = ("1%", "5%", "10%")
# By the number of variables: the lowest, switching and highest statistic; then the normal quantile of the p-value as a
# polynomial in the statistic, below the switch and above it.
_P_VALUES = {
    "none": (
        ((-19.04, -1.04, math.inf), (0.6344, 1.2378, 0.032496), (0.4797, 0.93557, -0.06999, 0.033066)),
        ((-19.62, -1.53, 1.51), (1.9129, 1.3857, 0.035322), (1.5578, 0.8558, -0.2083, -0.033549)),
        ((-21.21, -2.68, 0.86), (2.7648, 1.4502, 0.034186), (2.2268, 0.68093, -0.32362, -0.054448)),
        ((-23.25, -3.09, 0.88), (3.4336, 1.4835, 0.0319), (2.7654, 0.64502, -0.30811, -0.044946)),
        ((-21.63, -3.07, 1.05), (4.0999, 1.5533, 0.0359), (3.2684, 0.68051, -0.26778, -0.034972)),
        ((-25.74, -3.77, 1.24), (4.5388, 1.5344, 0.029807), (3.7268, 0.7167, -0.23648, -0.028288)),
    ),
    "constant": (
        ((-18.83, -1.61, 2.74), (2.1659, 1.4412, 0.038269), (1.7339, 0.93202, -0.12745, -0.010368)),
        ((-18.86, -2.62, 0.92), (2.92, 1.5012, 0.039796), (2.1945, 0.64695, -0.29198, -0.042377)),
        ((-23.48, -3.13, 0.55), (3.4699, 1.4856, 0.03164), (2.5893, 0.45168, -0.36529, -0.050074)),
        ((-28.07, -3.47, 0.61), (3.9673, 1.4777, 0.026315), (3.0387, 0.45452, -0.33666, -0.041921)),
        ((-25.96, -3.78, 0.79), (4.5509, 1.5338, 0.029545), (3.5049, 0.52098, -0.29158, -0.033468)),
        ((-23.27, -3.93, 1.0), (5.1399, 1.6036, 0.034445), (3.9489, 0.58933, -0.25359, -0.02721)),
    ),
    "trend": (
        ((-16.18, -2.89, 0.7), (3.2512, 1.6047, 0.049588), (2.5261, 0.61654, -0.37956, -0.060285)),
        ((-21.15, -3.19, 0.63), (3.6646, 1.5419, 0.036448), (2.85, 0.5272, -0.36622, -0.051695)),
        ((-25.37, -3.5, 0.71), (4.0983, 1.5173, 0.029898), (3.221, 0.5255, -0.32685, -0.041501)),
        ((-26.63, -3.65, 0.93), (4.5844, 1.5338, 0.028796), (3.652, 0.59758, -0.27483, -0.032081)),
        ((-26.53, -3.8, 1.19), (5.0722, 1.5634, 0.029472), (4.0712, 0.66428, -0.23464, -0.02546)),
        ((-26.18, -4.36, 1.42), (5.53, 1.5914, 0.030392), (4.4735, 0.71757, -0.20681, -0.021196)),
    ),
}
# By the number of variables, then by size: a polynomial in one over the number of observations.
_CRITICAL_VALUES = {
    "none": (
        ((-2.56574, -2.2358, -3.627, 0.0), (-1.941, -0.2686, -3.365, 31.223), (-1.61682, 0.2656, -2.714, 25.364)),
    ),
    "constant": (
        ((-3.43035, -6.5393, -16.786, -79.433), (-2.86154, -2.8903, -4.234, -40.04), (-2.56677, -1.5384, -2.809, 0.0)),
        ((-3.89644, -10.9519, -22.527, 0.0), (-3.33613, -6.1101, -6.823, 0.0), (-3.04445, -4.2412, -2.72, 0.0)),
        ((-4.29374, -14.4354, -33.195, 47.433), (-3.74066, -8.5631, -10.852, 27.982), (-3.45218, -6.2143, -3.718, 0.0)),
        ((-4.64332, -18.1031, -37.972, 0.0), (-4.096, -11.2349, -11.175, 0.0), (-3.8102, -8.3931, -4.137, 0.0)),
        ((-4.95756, -21.8883, -45.142, 0.0), (-4.41519, -14.0406, -12.575, 0.0), (-4.13157, -10.7417, -3.784, 0.0)),
        (
            (-5.24568, -25.6688, -57.737, 88.639),
            (-4.70693, -16.9178, -17.492, 60.007),
            (-4.42501, -13.1875, -5.104, 27.877),
        ),
    ),
    "trend": (
        (
            (-3.95877, -9.0531, -28.428, -134.155),
            (-3.41049, -4.3904, -9.036, -45.374),
            (-3.12705, -2.5856, -3.925, -22.38),
        ),
        ((-4.32762, -15.4387, -35.679, 0.0), (-3.78057, -9.5106, -12.074, 0.0), (-3.49631, -7.0815, -7.538, 21.892)),
        (
            (-4.66305, -18.7688, -49.793, 104.244),
            (-4.1189, -11.8922, -19.031, 77.332),
            (-3.83511, -9.0723, -8.504, 35.403),
        ),
        (
            (-4.9694, -22.4694, -52.599, 51.314),
            (-4.42871, -14.5876, -18.228, 39.647),
            (-4.14633, -11.25, -9.873, 54.109),
        ),
        (
            (-5.25276, -26.2183, -59.631, 50.646),
            (-4.71537, -17.3569, -22.66, 91.359),
            (-4.43422, -13.6078, -10.238, 76.781),
        ),
        (
            (-5.51727, -29.976, -75.222, 202.253),
            (-4.98228, -20.305, -25.224, 132.03),
            (-4.70233, -16.1253, -9.836, 94.272),
        ),
    ),
}
_KPSS_CRITICAL_VALUES = {"constant": (0.739, 0.463, 0.347), "trend": (0.216, 0.146, 0.119)}


@dataclass(frozen=True, slots=True, kw_only=True)
class UnitRootTest(Test):
    """A test with its own distribution. `p_value` is asymptotic; `nobs` counts the rows of the test's regression."""

    lags: Count
    nobs: Count
    critical_values: Mapping[str, Number] | None = None


def tau_test(null: str, statistic: Floats, trend: Trend, variables: int, lags: Ints, nobs: Ints) -> UnitRootTest:
    """Dickey and Fuller's test for one variable, and Engle and Granger's for more. A small statistic rejects."""
    p_value, critical = statistic * np.nan, None
    if variables <= MOST_VARIABLES:
        (lowest, switch, highest), left, right = _P_VALUES[trend][variables - 1]
        quantile = np.where(statistic <= switch, _polynomial(left, statistic), _polynomial(right, statistic))
        p_value = np.where(statistic < lowest, 0.0, np.where(statistic > highest, 1.0, special.ndtr(quantile)))
    if variables <= len(_CRITICAL_VALUES[trend]):
        surfaces = zip(_SIZES, _CRITICAL_VALUES[trend][variables - 1], strict=True)
        critical = {size: _polynomial(surface, 1 / nobs) for size, surface in surfaces}
    return UnitRootTest(
        null=null,
        statistic=statistic[()],
        distribution="dickey_fuller" if variables == 1 else "engle_granger",
        df=(),
        p_value=p_value[()],
        lags=lags[()],
        nobs=nobs[()],
        critical_values=critical,
    )


def kpss_test(statistic: Floats, trend: Trend, lags: Ints, nobs: Ints) -> UnitRootTest:
    """A large statistic rejects. The p-value is the limiting distribution's own, so it is not cut off at 1% and 10%."""
    rates, weights = _kpss_quadrature(trend)
    # Below this the series converges slowly, and the p-value is one to ten digits.
    tail = np.exp(-np.maximum(statistic, 0.003)[..., None] * rates) @ weights
    return UnitRootTest(
        null=f"the series is stationary around a {trend}",
        statistic=statistic[()],
        distribution="kpss",
        df=(),
        p_value=np.minimum(tail, 1),
        lags=lags[()],
        nobs=nobs[()],
        critical_values=dict(zip(_SIZES, _KPSS_CRITICAL_VALUES[trend], strict=True)),
    )


def _polynomial(coefficients: tuple[float, ...], point: Floats) -> Floats:
    total = 0 * point
    for coefficient in reversed(coefficients):
        total = total * point + coefficient
    return total


@cache
def _kpss_quadrature(trend: Trend) -> tuple[Floats, Floats]:
    """Smirnov's formula for the tail of the integral of a squared Brownian bridge, as a sum of exponentials.

    With D the Fredholm determinant, it alternates integrals of 2 exp(-x u^2 / 2) / (pi u sqrt(-D(u^2))) over the
    stretches where D is negative. Chebyshev's nodes take care of the poles at their ends.
    """
    index, nodes = np.arange(1.0, 31)[:, None], 24
    if trend == "constant":
        low, high = (2 * index - 1) * np.pi, 2 * index * np.pi
    else:
        low = high = 2 * index * np.pi
        for _ in range(20):
            high = low + 2 * np.arctan(high / 2)
    u = (low + high) / 2 + (high - low) / 2 * np.cos((np.arange(nodes) + 0.5) * np.pi / nodes)
    determinant = np.sin(u) / u if trend == "constant" else 12 * (2 - u * np.sin(u) - 2 * np.cos(u)) / u**4
    weights = (-1) ** (index + 1) * 2 / (nodes * u) * np.sqrt((u - low) * (u - high) / determinant)
    return np.ravel(u * u / 2), np.ravel(weights)
