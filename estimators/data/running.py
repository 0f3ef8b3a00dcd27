"""Sums and means over each entity's past."""

import numpy as np
import pandas as pd

from estimators.arrays import Bools, Floats, Ints
from estimators.data.timeline import Timeline
from estimators.runtime.compiled import InInts, Out2, sequential_kernel


def running(values: Floats, gaps: Bools | None, timeline: Timeline, width: int | None) -> tuple[Floats, Bools]:
    """The mean of `width` periods up to each row's own or, without one, the sum of all; and where that is missing.

    A sum passes over holes and missing values, and a mean is missing beside any.
    """
    rows, shape = timeline.rows[timeline.order], values.shape
    ordered = np.atleast_2d(values.take(rows, axis=-1))
    absent = np.zeros(ordered.shape, bool) if gaps is None else np.atleast_2d(np.broadcast_to(gaps, shape)[..., rows])
    if width is None:
        ordered[absent] = 0
        entities = np.zeros(len(rows), np.int64) if timeline.entities is None else timeline.entities.codes
        _accumulate(ordered, entities[timeline.order])
    elif width > len(rows):
        absent = np.ones(ordered.shape, bool)
    else:
        absent = _beside_a_gap(absent, timeline.keys(width)[timeline.order], width)
        ordered = pd.DataFrame(ordered.T).rolling(width).mean().to_numpy().T
    result, missing = np.full((len(ordered), shape[-1]), np.nan), np.ones((len(ordered), shape[-1]), bool)
    result[:, rows], missing[:, rows] = np.where(absent, np.nan, ordered), absent
    return result.reshape(shape), missing.reshape(shape)


def _beside_a_gap(absent: Bools, keys: Ints, width: int) -> Bools:
    counts, complete = np.cumsum(np.pad(absent, ((0, 0), (1, 0))), axis=1), np.zeros(absent.shape, bool)
    unbroken = keys[width - 1 :] - keys[: len(keys) - width + 1] == width - 1
    complete[:, width - 1 :] = unbroken & (counts[:, width:] == counts[:, :-width])
    return ~complete


@sequential_kernel
def _accumulate(values: Out2, entities: InInts) -> None:
    """Each entity starts from zero, so that none inherits the rounding of those before it."""
    for sample in range(len(values)):
        for row in range(1, len(entities)):
            if entities[row] == entities[row - 1]:
                values[sample, row] += values[sample, row - 1]
