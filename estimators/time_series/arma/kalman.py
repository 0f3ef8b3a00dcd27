"""The Kalman filter of an ARMA process with unit noise, in Harvey's (1989) state-space form.

One step depends on the last, so a single filter cannot use the processor's vectors. Many parameter values therefore run
side by side, as the lanes of every array's last axis.

A step costs the square of the state's length. Until a hole, though, the covariance of a stationary process changes by
a matrix of rank one, and Chandrasekhar's recursions follow that alone (Morf, Sidhu and Kailath, 1974; Melard, 1984).
"""

from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats
from estimators.runtime.budget import STEP_WORK, check_deadline
from estimators.runtime.compiled import In1, In2, Out1, Out2, Out3, kernel
from estimators.time_series.arma.orders import Differences, Orders
from estimators.time_series.polynomials import partial_autocorrelations

# Once the variance of the prediction moves less than this, the gain is kept until the next hole.
_STEADY = 1e-14
# Past this, a partial autocorrelation is within 1e-10 of one, and the state's covariance is mostly rounding.
_FURTHEST = 12.0
# The whole covariance forgets its rounding errors, which those recursions do not. So it is kept where it costs little.
_SHORT_STATE = 5


@dataclass(frozen=True)
class Filtered:
    """For each of m lanes: the cross `products` (c, c, m) of the standardised innovations, in the upper triangle; the
    `log_determinant` (m,) of the covariance; and the `coefficients` (m, k) of the four polynomials.

    `path` (c + 1, n), if it was asked for, has the first lane's one-step predictions, and then their variance.
    """

    products: Floats
    log_determinant: Floats
    coefficients: Floats
    path: Floats


def run_filter(
    columns: Floats, points: Floats, orders: Orders, summed: Differences, *, unbroken: bool, path: bool = False
) -> Filtered:
    """Filter each of `columns` (c, n), skipping the periods where the last is NaN. If it is `unbroken`, none is.

    `points` (m, k) hold the inverse hyperbolic tangents of each autoregression's partial autocorrelations, and the MA
    coefficients. The process starts in its stationary distribution, and the differences are `summed` from zero.
    """
    lanes, (count, periods) = len(points), columns.shape
    coefficients = np.array(points, order="C")
    partial, ma = np.zeros((lanes, orders.ar_lags)), np.zeros((lanes, orders.ma_lags))
    _expand(coefficients, orders.ar, orders.ma, orders.seasonal_ar, orders.period, partial, ma)
    if orders.seasonal_ar:
        partial = partial_autocorrelations(partial)
    size = max(orders.ar_lags + summed.periods, orders.ma_lags + 1)
    rank_one = unbroken and size > _SHORT_STATE and not (summed.count or path)
    ar, loading = np.zeros((size, lanes)), np.zeros((size, lanes))
    covariance = np.zeros((2 if rank_one else size + 1, size + 1, lanes))
    _start(partial, ma, ar, loading, covariance)
    if summed.count:
        polynomial = np.concatenate((np.ones((1, lanes)), -ar))
        ar = np.ascontiguousarray(-summed.from_rest(polynomial.T).T[1:])
    products, log_determinant = np.zeros((count, count, lanes)), np.zeros(lanes)
    predictions = np.empty((count + 1, periods * path))
    state, carried = np.zeros((count, size + 1, lanes)), np.zeros((size + 5, lanes))
    step = max(STEP_WORK // ((size * (len(covariance) + count) + count * count) * lanes), 16)
    for start in range(0, periods, step):
        check_deadline()
        stop = min(start + step, periods)
        _filter(columns, start, stop, ar, loading, covariance, state, carried, products, log_determinant, predictions)
    return Filtered(products, log_determinant, coefficients, predictions)


def autocovariances(partial: Floats, ma: Floats, lags: int) -> Floats:
    """(lags + 1,), of one stationary process with unit noise."""
    out = np.empty(max(lags, len(partial)) + 1)
    _autocovariances(partial, ma, np.empty(len(partial)), np.empty(len(out) + 2 * len(ma)), out)
    return out[: lags + 1]


@kernel
def _expand(points: Out2, p: int, q: int, seasonal_p: int, period: int, ar: Out2, ma: Out2) -> None:
    """Turns `points` into coefficients, and multiplies each side's two polynomials out.

    Without a seasonal autoregression, `ar` gets the partial autocorrelations, whose digits then need no recovering.
    """
    for lane in range(len(points)):
        for side in range(4):
            seasonal, moving = side >= 2, side % 2 == 1
            regular, degree = (p, q) if moving else (0, p)
            first = p + q + seasonal_p * moving if seasonal else regular
            last = (points.shape[1] if moving else first + seasonal_p) if seasonal else regular + degree
            for place in range(first, first if moving else last):
                angle = points[lane, place]
                partial = np.tanh(angle) if abs(angle) < _FURTHEST else np.nan
                for earlier in range((place - first + 1) // 2):
                    near, far = points[lane, first + earlier], points[lane, place - 1 - earlier]
                    points[lane, first + earlier] = near - partial * far
                    points[lane, place - 1 - earlier] = far - partial * near
                points[lane, place] = partial
                if not seasonal_p:
                    ar[lane, place] = partial
            product, sign = (ma, 1.0) if moving else (ar, -1.0)
            for place in range(first, last if moving or seasonal_p else first):
                lag = (place - first + 1) * (period if seasonal else 1)
                product[lane, lag - 1] += points[lane, place]
                for other in range(degree if seasonal else 0):
                    product[lane, lag + other] += sign * points[lane, place] * points[lane, regular + other]


@kernel
def _autocovariances(partial: In1, ma: In1, ar: Out1, pure: Out1, out: Out1) -> None:
    """Levinson's recursion gives the coefficients `ar` and the autoregression's own correlations, `pure`, which start
    at lag -q. The moving average's own autocovariances then weigh those."""
    order, q, remaining = len(partial), len(ma), 1.0
    pure[q] = 1.0
    for lag in range(len(pure) - q - 1):
        total = 0.0
        for earlier in range(np.uint64(min(lag, order))):
            total += ar[earlier] * pure[np.uint64(q + lag) - earlier]
        if lag < order:
            last = partial[lag] if abs(partial[lag]) < 1 else np.nan
            total += last * remaining
            remaining *= 1 - last * last
            for earlier in range(np.uint64((lag + 1) // 2)):
                mirror = np.uint64(lag - 1) - earlier
                near, far = ar[earlier], ar[mirror]
                ar[earlier], ar[mirror] = near - last * far, far - last * near
            ar[lag] = last
        pure[q + lag + 1] = total
        if lag < q:
            pure[q - lag - 1] = total
    for lag in range(len(out)):
        out[lag] = 0.0
    for gap in range(q + 1):
        weight = ma[gap - 1] if gap else 1.0
        for place in range(np.uint64(q - gap)):
            weight += ma[place] * ma[place + np.uint64(gap)]
        weight /= remaining if gap else 2 * remaining
        for lag in range(np.uint64(len(out) if weight != 0 else 0)):
            out[lag] += weight * (pure[np.uint64(q + gap) + lag] + pure[np.uint64(q - gap) + lag])


@kernel
def _start(partial: In2, ma: In2, ar: Out2, loading: Out2, covariance: Out3) -> None:
    """The stationary covariance of the state: its first row from the autocovariances, and the rest from the corner.

    Where `covariance` has no room for the rest, it gets the first row alone.
    """
    size, order, q = len(ar), partial.shape[1], ma.shape[1]
    own, psi, gamma, pure = np.empty(order), np.empty(size), np.empty(size + 1), np.empty(size + 1 + 2 * q)
    for lane in range(len(partial)):
        _autocovariances(partial[lane], ma[lane], own, pure, gamma)
        for row in range(size):
            ar[row, lane] = own[row] if row < order else 0.0
            loading[row, lane] = weight = 1.0 if row == 0 else ma[lane, row - 1] if row <= q else 0.0
            for lag in range(np.uint64(min(row, order) if row <= q else 0)):
                weight += own[lag] * psi[np.uint64(row - 1) - lag]
            psi[row] = weight
        for row in range(size):
            total = 0.0 if row else 1.0
            for lag in range(np.uint64(max(order - row, 0))):
                total += own[np.uint64(row) + lag] * gamma[lag + np.uint64(1)]
            for lag in range(np.uint64(max(row, 1)), np.uint64(q + 1)):
                total += ma[lane, lag - np.uint64(1)] * psi[lag - np.uint64(row)]
            covariance[0, row, lane] = total
        for row in range(len(covariance) - 2, 0, -1):
            for other in range(row, size):
                covariance[row, other, lane] = (
                    covariance[row + 1, other + 1, lane]
                    + loading[row, lane] * loading[other, lane]
                    + ar[row, lane] * (ar[other, lane] * gamma[0] + covariance[0, other + 1, lane])
                    + ar[other, lane] * covariance[0, row + 1, lane]
                )


@kernel
def _filter(
    columns: In2,
    start: int,
    stop: int,
    ar: In2,
    loading: In2,
    covariance: Out3,
    last_state: Out3,
    carried: Out2,
    products: Out3,
    log_determinant: Out1,
    path: Out2,
) -> None:
    """The periods from `start` up to `stop`. `carried` takes the gain, two precisions and two counts onward.

    Where `covariance` has only two rows, the second and the last of `carried` are the vector and the multiplier whose
    product is its next change.
    """
    (size, lanes), count = ar.shape, len(columns)
    errors, first_row = np.zeros((count, 2, lanes)), np.zeros((size, lanes))
    # The compiler knows that arrays made here overlap no other, and an unsigned period needs no check of its sign.
    state, gain = np.zeros((count, size + 1, lanes)), np.zeros((size, lanes))
    precision, running, earlier = np.zeros(lanes), np.zeros(lanes), np.zeros(lanes)
    rank_one = len(covariance) <= size
    for lane in range(lanes):
        precision[lane], running[lane], earlier[lane] = carried[size, lane], 1.0, carried[size + 1, lane]
        for row in range(size):
            gain[row, lane] = carried[row, lane]
        for column in range(count):
            for row in range(size + 1):
                state[column, row, lane] = last_state[column, row, lane]
    steady, repeats, unbroken = carried[size + 2, 0] > 0, 0, int(carried[size + 3, 0])
    for period in range(np.uint64(start), np.uint64(stop)):
        seen = not np.isnan(columns[count - 1, period])
        steady &= seen
        unbroken = unbroken + 1 if seen else 0
        if path.shape[1]:
            path[count, period] = covariance[0, 0, 0]
        if steady:
            repeats += 1
        else:
            # Logarithms are slow, so variances are multiplied up in between.
            if repeats or period % np.uint64(16) == 0:
                for lane in range(lanes):
                    log_determinant[lane] += np.log(running[lane])
                    if repeats:
                        log_determinant[lane] -= repeats * np.log(precision[lane])
                    running[lane] = 1.0
                repeats = 0
            if rank_one and period:
                for lane in range(lanes):
                    lead, before = covariance[1, 0, lane], covariance[0, 0, lane]
                    covariance[0, 0, lane] += carried[size + 4, lane] * lead * lead
                    carried[size + 4, lane] *= before / covariance[0, 0, lane]
                    first_row[0, lane], first_row[1, lane] = lead, carried[size + 4, lane] * lead * precision[lane]
                for row in range(size):
                    for lane in range(lanes):
                        change = covariance[1, row + 1, lane] + (ar[row, lane] - gain[row, lane]) * first_row[0, lane]
                        covariance[1, row, lane] = change
                        gain[row, lane] += first_row[1, lane] * change
            for lane in range(lanes):
                precision[lane] = 1 / covariance[0, 0, lane]
                running[lane] *= covariance[0, 0, lane] if seen else 1.0
            # After an observed period, the last state is the newest shock alone, and the next leaves it so.
            moving = size if unbroken < 2 else size - 1
            for row in range(0 if rank_one and period else moving):
                for lane in range(lanes):
                    first_row[row, lane] = covariance[0, row + 1, lane]
                    gain[row, lane] = ar[row, lane] + first_row[row, lane] * precision[lane]
            for row in range(size if rank_one and not period else 0):
                for lane in range(lanes):
                    covariance[1, row, lane], carried[size + 4, lane] = gain[row, lane], -covariance[0, 0, lane]
            for row in range(0 if rank_one else moving):
                for other in range(row, moving):
                    for lane in range(lanes):
                        covariance[row, other, lane] = (
                            covariance[row + 1, other + 1, lane]
                            + loading[row, lane] * loading[other, lane]
                            - first_row[row, lane] * first_row[other, lane] * precision[lane]
                        )
                    if not seen:
                        for lane in range(lanes):
                            covariance[row, other, lane] += gain[row, lane] * gain[other, lane] / precision[lane]
            # A seasonal process can rest for as many steps as its state is long, so compare across more than that.
            if unbroken % (size + 8) == 0:
                steady = unbroken > size + 8
                for lane in range(lanes):
                    steady &= not abs(precision[lane] - earlier[lane]) > _STEADY * precision[lane]
                    earlier[lane] = precision[lane]
        for column in range(count):
            value = columns[column, period]
            if path.shape[1]:
                path[column, period] = state[column, 0, 0]
            for lane in range(lanes):
                errors[column, 0, lane] = value - state[column, 0, lane] if seen else 0.0
                errors[column, 1, lane] = state[column, 0, lane]
            for row in range(size):
                for lane in range(lanes):
                    state[column, row, lane] = (
                        state[column, row + 1, lane]
                        + ar[row, lane] * errors[column, 1, lane]
                        + gain[row, lane] * errors[column, 0, lane]
                    )
            for other in range(column + 1):
                for lane in range(lanes):
                    products[other, column, lane] += errors[other, 0, lane] * errors[column, 0, lane] * precision[lane]
    for lane in range(lanes):
        log_determinant[lane] += np.log(running[lane]) - repeats * np.log(precision[lane])
        carried[size, lane], carried[size + 1, lane] = precision[lane], earlier[lane]
        for row in range(size):
            carried[row, lane] = gain[row, lane]
        for column in range(count):
            for row in range(size + 1):
                last_state[column, row, lane] = state[column, row, lane]
    carried[size + 2, 0], carried[size + 3, 0] = steady, unbroken
