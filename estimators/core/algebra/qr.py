"""The R of a QR factorisation, by Householder reflections over blocks of rows that fit the cache.

R'R equals the cross products, which are never formed: that would square the condition number.
"""

from collections.abc import Sequence

import numpy as np

from estimators.arrays import Floats
from estimators.core.algebra.view import View, row_values
from estimators.runtime.budget import STEP_WORK, check_deadline
from estimators.runtime.compiled import In2, In3, InInts, Out1, Out2, Out3, kernel
from estimators.runtime.threads import parallel_map, row_chunks

_BLOCK_ROWS = 384
_PANEL_COLUMNS = 16
# Each of a run of like columns leaves the rounding of the last. Near underflow, its reflection would not be orthogonal.
_UNDERFLOW = 1e-290


def triangle(view: View, scale: Floats | None = None) -> Floats:
    """(..., l, l), whose row j is column j of R, for the view with each row times `scale` (..., n).

    Like every matrix here it holds one variable a row, so it is lower triangular and T T' gives the cross products.
    """
    width, multipliers = len(view.pick), row_values(scale)
    step = max(_BLOCK_ROWS, STEP_WORK // (width * width + 1))

    def factor(chunk: tuple[int, int]) -> Floats:
        out = np.zeros((len(view.data), width, width))
        for start in range(*chunk, step):
            check_deadline()
            _fold_rows(view.data, view.pick, view.shift, multipliers, start, min(start + step, chunk[1]), out)
        return view.shaped(out)

    return merged(parallel_map(factor, row_chunks(view.rows, 64 * width), view.size))


def merged(parts: Sequence[Floats]) -> Floats:
    """The triangle of all the rows, from those of their parts."""
    return parts[0] if len(parts) == 1 else triangle(View.of(np.concatenate(parts, axis=-1)))


@kernel
def _reflect(block: Out2, out: Out2, first: int, last: int, mixer: Out2, overlaps: Out1) -> None:
    """Zero the block's columns first to last into the triangle, leaving the reflectors in their place.

    The pass that reflects a column also takes its overlap with the next pivot, which saves reading it again.
    """
    rows = block.shape[1]
    for other in range(first, last):
        total = 0.0
        for row in range(rows):
            total += block[first, row] * block[other, row]
        overlaps[other] = total
    for column in range(first, last):
        corner, weight, shrink = out[column, column], 0.0, 0.0
        if not overlaps[column] < _UNDERFLOW:
            length = out[column, column] = -np.copysign(np.sqrt(corner * corner + overlaps[column]), corner)
            weight, shrink = (length - corner) / length, 1.0 / (corner - length)
        mixer[column - first, column - first] = weight
        for other in range(column + 1, last):
            amount, total = weight * (shrink * overlaps[other] + out[other, column]), 0.0
            out[other, column] -= amount
            # A loop that might read what it writes is not vectorised, so the pivot has its own.
            if other == column + 1:
                for row in range(rows):
                    block[other, row] -= amount * shrink * block[column, row]
                    total += block[other, row] * block[other, row]
            else:
                for row in range(rows):
                    block[other, row] -= amount * shrink * block[column, row]
                    total += block[other, row] * block[column + 1, row]
            overlaps[other] = total
        if last < len(block):
            for row in range(rows):
                block[column, row] *= shrink


@kernel
def _reflect_rest(block: Out2, out: Out2, first: int, last: int, mixer: Out2) -> None:
    """Apply a panel's reflectors to the later columns at once (Schreiber and Van Loan's compact form)."""
    panel, rest = block[first:last], block[last:]
    overlaps = np.dot(block[first:], panel.T)
    for column in range(last - first):
        for earlier in range(column):
            total = 0.0
            for between in range(earlier, column):
                total += mixer[earlier, between] * overlaps[column, between]
            mixer[earlier, column] = -mixer[column, column] * total
    trailing = overlaps[last - first :]
    for other in range(len(rest)):
        for column in range(last - first):
            trailing[other, column] += out[last + other, first + column]
    amounts = np.dot(trailing, mixer)
    change = np.dot(amounts, panel)
    for other in range(len(rest)):
        for column in range(last - first):
            out[last + other, first + column] -= amounts[other, column]
        for row in range(rest.shape[1]):
            rest[other, row] -= change[other, row]


@kernel
def _fold_rows(data: In3, pick: InInts, shift: In2, scale: In2, start: int, stop: int, out: Out3) -> None:
    # Each column of the block starts on a cache line, since a vector that straddles two costs a quarter more.
    width, height = len(pick), (min(_BLOCK_ROWS, stop - start) + 31) // 32 * 32
    memory = np.empty(width * height + 8)
    skipped = -np.int64(memory.ctypes.data) % 64 // 8
    block = memory[skipped : skipped + width * height].reshape(width, height)
    mixer, overlaps = np.zeros((_PANEL_COLUMNS, _PANEL_COLUMNS)), np.empty(width)
    scaled = scale.shape[1] > 0
    for sample in range(len(data)):
        for low in range(start, stop, _BLOCK_ROWS):
            rows = min(_BLOCK_ROWS, stop - low)
            for column in range(width):
                source, centre, own = pick[column], shift[sample, column], sample % len(scale)
                for row in range(rows):
                    place = np.uint64(low + row)
                    block[column, row] = (data[sample, source, place] - centre) * (scale[own, place] if scaled else 1.0)
                for row in range(rows, height):
                    block[column, np.uint64(row)] = 0.0
            for first in range(0, width, _PANEL_COLUMNS):
                last = min(first + _PANEL_COLUMNS, width)
                _reflect(block, out[sample], first, last, mixer, overlaps)
                if last < width:
                    _reflect_rest(block, out[sample], first, last, mixer)
