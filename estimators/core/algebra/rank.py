"""The one rank rule, and the solve that follows from it."""

from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.errors import Unbatchable
from estimators.runtime.compiled import In2, Out2, Out3, kernel

# Against a column's centred length. NIST's Filip leaves 6e-8 and is kept; exact collinearity leaves under 1e-11.
RANK_TOLERANCE = 1e-10


@dataclass(frozen=True, slots=True)
class Reduction:
    """Each of p columns regressed on the candidates that were kept before it. Arrays keep a flat batch axis.

    `coefficients` is (B, p, k), zero on dropped candidates; `remainder` (B, p) is the length left over; `margin`
    (B, p) is that length over the largest that rounding could explain. `rotated` (B, p, m) has the columns in an
    orthonormal basis whose first r vectors span the kept candidates. `inverse` (B, k, r) is R's inverse, so
    inverse @ inverse' inverts the cross products of the kept candidates.
    """

    kept: Ints
    coefficients: Floats
    remainder: Floats
    margin: Floats
    rotated: Floats
    inverse: Floats


def reduce_columns(columns: Floats, candidates: int, floor: Floats, noise: Floats) -> Reduction:
    """Keep each of the first `candidates` of `columns` (B, p, m) unless the earlier ones explain it.

    A column is explained when what is left is under its own `floor` (B, p), or under the rounding `noise` (B, p) in it
    and in the columns that explain it. So a duration goes with the two time stamps whose difference it is.
    """
    rotated = np.array(columns, order="C")
    samples, width, _ = rotated.shape
    coefficients, inverse = np.zeros((samples, width, candidates)), np.zeros((samples, candidates, candidates))
    remainder, margin = np.empty((samples, width)), np.empty((samples, width))
    floor, noise = np.ascontiguousarray(floor), np.ascontiguousarray(noise)
    _reduce(rotated, floor, noise, coefficients, inverse, remainder, margin)
    keep = margin[:, :candidates] > 1
    if samples > 1 and (keep != keep[0]).any():
        raise Unbatchable
    kept = keep[0].nonzero()[0]
    return Reduction(kept, coefficients, remainder, margin, rotated, inverse[:, :, : len(kept)])


@kernel
def _pivot(matrix: Out2, column: int, rank: int, length: float) -> None:
    """Reflect so that the column is zero past `rank`, and carry the later columns along."""
    vector = matrix[column]
    end = len(vector)
    while end > rank + 1 and vector[end - 1] == 0.0:
        end -= 1
    if end == rank + 1:
        return
    length = -np.copysign(length, vector[rank])
    vector[rank] -= length
    for other in range(column + 1, len(matrix)):
        overlap = 0.0
        for row in range(rank, end):
            overlap += vector[row] * matrix[other, row]
        overlap /= length * vector[rank]
        for row in range(rank, end):
            matrix[other, row] += overlap * vector[row]
    for row in range(rank, end):
        vector[row] = length if row == rank else 0.0


@kernel
def _reduce(
    columns: Out3, floor: In2, noise: In2, coefficients: Out3, inverse: Out3, remainder: Out2, margin: Out2
) -> None:
    samples, width, rows = columns.shape
    candidates = coefficients.shape[2]
    kept, work = np.empty(candidates, np.int64), np.empty(rows)
    for sample in range(samples):
        matrix, rank = columns[sample], 0
        for column in range(width):
            squares, allowed = 0.0, noise[sample, column]
            for row in range(rank, rows):
                squares += matrix[column, row] * matrix[column, row]
            for row in range(rank):
                work[row] = matrix[column, row]
            for step in range(rank - 1, -1, -1):
                earlier = kept[step]
                slope = work[step] / matrix[earlier, step]
                coefficients[sample, column, earlier] = slope
                allowed += abs(slope) * noise[sample, earlier]
                for row in range(step):
                    work[row] -= slope * matrix[earlier, row]
            remainder[sample, column] = np.sqrt(squares)
            margin[sample, column] = remainder[sample, column] / max(allowed, floor[sample, column], 1e-300)
            if column < candidates and margin[sample, column] > 1:
                _pivot(matrix, column, rank, remainder[sample, column])
                inverse[sample, column, rank] = 1 / matrix[column, rank]
                for earlier in range(column):
                    inverse[sample, earlier, rank] = -coefficients[sample, column, earlier] / matrix[column, rank]
                kept[rank] = column
                rank += 1
