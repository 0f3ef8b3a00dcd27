"""The Bartlett kernel (Newey and West, 1987), as sums over moving windows.

Two periods j apart share L + 1 - j windows of length L + 1. So the weighted sum of lagged cross products equals the
cross products of the window sums over L + 1, which cost the same for any L and are never indefinite.
"""

import math

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.core.algebra.qr import merged, triangle
from estimators.core.algebra.view import View, row_values
from estimators.runtime.compiled import In1, In2, In3, InInts, Out1, Out3, OutInts, kernel, sequential_kernel
from estimators.runtime.threads import parallel_map

# Few enough for their window sums to stay in the cache.
_BLOCK_ROWS = 8000


def default_lags(periods: int) -> int:
    return math.floor(4 * (periods / 100) ** (2 / 9))


def bartlett_root(view: View, multipliers: Floats | None, keys: Ints, order: Ints, lags: int) -> Floats:
    """(..., l, l): a root of the kernel's sum. `keys` (n,) are distinct periods, sorted by `order`."""
    ranked, scale = keys[order], row_values(multipliers)
    step = max(_BLOCK_ROWS, 8 * lags, 64 * len(view.pick))

    def factor(first: int) -> Floats:
        last = min(first + step, len(keys))
        most = 2 * (last - first) + min(lags, len(keys)) + 1
        starts, stops, weights = np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most)
        count = _find_windows(ranked, lags + 1, first, last, starts, stops, weights)
        sums = np.empty((*view.shift.shape, count))
        _sum_windows(view.data, view.pick, view.shift, scale, order[first:], starts, stops, weights, sums)
        return triangle(View.of(view.shaped(sums)))

    return merged(parallel_map(factor, range(0, len(keys), step), view.size))


@kernel
def _find_windows(
    keys: InInts, width: int, first: int, last: int, starts: OutInts, stops: OutInts, weights: Out1
) -> int:
    """The windows whose earliest row is `first` up to `last`, with their ends counted from `first`.

    Windows that hold the same rows are one entry, weighted by their number, so long holes cost nothing.
    """
    start, stop, count = first, first, 0
    now = keys[first - 1] + width if first else keys[0] - 1
    while stop < len(keys) and keys[stop] <= now:
        stop += 1
    while start < last:
        leaving = keys[np.uint64(start)] + width
        entering = keys[np.uint64(stop)] if stop < len(keys) else leaving + 1
        change = min(entering, leaving)
        if start < stop:
            slot, count = np.uint64(count), count + 1
            starts[slot], stops[slot], weights[slot] = start - first, stop - first, change - now
        if entering == change:
            stop += 1
        if leaving == change:
            start += 1
        now = change
    for window in range(count):
        weights[window] = np.sqrt(weights[window] / width)
    return count


@sequential_kernel
def _sum_windows(
    data: In3,
    pick: InInts,
    shift: In2,
    scale: In2,
    order: InInts,
    starts: InInts,
    stops: InInts,
    weights: In1,
    out: Out3,
) -> None:
    running, scaled = np.zeros(stops[out.shape[2] - 1] + 1), scale.shape[1] > 0
    for sample in range(len(data)):
        for column in range(len(pick)):
            source, centre, own, total = pick[column], shift[sample, column], sample % len(scale), 0.0
            for position in range(len(running) - 1):
                row = np.uint64(order[position])
                total += (data[sample, source, row] - centre) * (scale[own, row] if scaled else 1.0)
                running[position + 1] = total
            for window in range(out.shape[2]):
                start, stop = np.uint64(starts[window]), np.uint64(stops[window])
                out[sample, column, window] = (running[stop] - running[start]) * weights[window]
