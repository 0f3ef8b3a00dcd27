"""The Kalman filter of an ARMA process with unit noise, in Harvey's (1989) state-space form.

One step depends on the last, so a single filter cannot use the processor's vectors. Many parameter values therefore run
side by side, as the lanes of every array's last axis.
"""

from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats
from estimators.runtime.budget import STEP_WORK, check_deadline
from estimators.runtime.compiled import In1, In2, Out1, Out2, Out3, kernel

# Once the variance of the prediction moves less than this, the gain is kept until the next hole.
_STEADY = 1e-14


@dataclass(frozen=True)
class Filtered:
    """For each of m lanes: the cross `products` (c, c, m) of the standardised innovations, in the upper triangle; the
    `log_determinant` (m,) of the covariance; and the coefficients `ar` (p, m) of the stationary part.

    `path` (c + 1, n), if it was asked for, has the first lane's one-step predictions, and then their variance.
    """

    products: Floats
    log_determinant: Floats
    ar: Floats
    path: Floats


def run_filter(columns: Floats, partial: Floats, ma: Floats, differences: int, *, path: bool = False) -> Filtered:
    """Filter each of `columns` (c, n), skipping the periods where the last is NaN.

    `partial` (m, p) holds the partial autocorrelations of the autoregression, and `ma` is (m, q). The process starts
    in its stationary distribution, and is summed `differences` times from zero.
    """
    (lanes, order), count = partial.shape, len(columns)
    size = max(order + differences, ma.shape[1] + 1)
    ar, loading, covariance = np.zeros((size, lanes)), np.zeros((size, lanes)), np.zeros((size + 1, size + 1, lanes))
    _start(np.ascontiguousarray(partial), np.ascontiguousarray(ma), ar, loading, covariance)
    transition = ar
    for _ in range(differences):
        transition = np.diff(transition, axis=0, prepend=-1)
    products, log_determinant = np.zeros((count, count, lanes)), np.zeros(lanes)
    predictions = np.empty((count + 1, columns.shape[1] * path))
    state, carried = np.zeros((count, size + 1, lanes)), np.zeros((size + 4, lanes))
    periods, step = columns.shape[1], max(STEP_WORK // (size * (size + count) * lanes), 16)
    for start in range(0, periods, step):
        check_deadline()
        stop = min(start + step, periods)
        _filter(
            columns,
            start,
            stop,
            transition,
            loading,
            covariance,
            state,
            carried,
            products,
            log_determinant,
            predictions,
        )
    return Filtered(products, log_determinant, ar[:order], predictions)


def autocovariances(partial: Floats, ma: Floats, lags: int) -> Floats:
    """(lags + 1,), of one stationary process with unit noise."""
    out = np.empty(max(lags, len(partial)) + 1)
    _autocovariances(partial, ma, np.empty(len(partial)), np.empty(len(out) + len(ma)), out)
    return out[: lags + 1]


@kernel
def _autocovariances(partial: In1, ma: In1, ar: Out1, pure: Out1, out: Out1) -> None:
    """Levinson's recursion gives the coefficients `ar` and the autoregression's own correlations, `pure`."""
    order, remaining = len(partial), 1.0
    pure[0] = 1.0
    for lag in range(len(pure) - 1):
        total = 0.0
        for earlier in range(min(lag, order)):
            total += ar[earlier] * pure[lag - earlier]
        if lag < order:
            last = partial[lag]
            total += last * remaining
            remaining *= 1 - last * last
            for earlier in range((lag + 1) // 2):
                near, far = ar[earlier], ar[lag - 1 - earlier]
                ar[earlier], ar[lag - 1 - earlier] = near - last * far, far - last * near
            ar[lag] = last
        pure[lag + 1] = total
    for lag in range(len(out)):
        total = 0.0
        for first in range(len(ma) + 1):
            for second in range(len(ma) + 1):
                weight = (ma[first - 1] if first else 1.0) * (ma[second - 1] if second else 1.0)
                total += weight * pure[abs(lag + first - second)]
        out[lag] = total / remaining


@kernel
def _start(partial: In2, ma: In2, ar: Out2, loading: Out2, covariance: Out3) -> None:
    """The stationary covariance of the state: its first row from the autocovariances, and the rest from the corner."""
    size, order = len(ar), partial.shape[1]
    own, psi, gamma, pure = np.empty(order), np.empty(size), np.empty(size + 1), np.empty(2 * size + 1)
    for lane in range(len(partial)):
        _autocovariances(partial[lane], ma[lane], own, pure, gamma)
        for row in range(size):
            ar[row, lane] = own[row] if row < order else 0.0
            loading[row, lane] = 1.0 if row == 0 else ma[lane, row - 1] if row <= ma.shape[1] else 0.0
            psi[row] = loading[row, lane]
            for lag in range(row):
                psi[row] += ar[lag, lane] * psi[row - 1 - lag]
        for row in range(size):
            for lag in range(row, size):
                covariance[0, row, lane] += ar[lag, lane] * gamma[lag - row + 1] + loading[lag, lane] * psi[lag - row]
        for row in range(size - 1, 0, -1):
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
    """The periods from `start` up to `stop`. `carried` takes the gain, two precisions and two counts onward."""
    (size, lanes), count = ar.shape, len(columns)
    errors, first_row = np.zeros((count, 2, lanes)), np.zeros((size, lanes))
    # The compiler knows that arrays made here overlap no other, and an unsigned period needs no check of its sign.
    state, gain = np.zeros((count, size + 1, lanes)), np.zeros((size, lanes))
    precision, running, earlier = np.zeros(lanes), np.zeros(lanes), np.zeros(lanes)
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
            for lane in range(lanes):
                precision[lane] = 1 / covariance[0, 0, lane]
                running[lane] *= covariance[0, 0, lane] if seen else 1.0
            # After an observed period, the last state is the newest shock alone, and the next leaves it so.
            moving = size if unbroken < 2 else size - 1
            for row in range(moving):
                for lane in range(lanes):
                    first_row[row, lane] = covariance[0, row + 1, lane]
                    gain[row, lane] = ar[row, lane] + first_row[row, lane] * precision[lane]
            for row in range(moving):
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
