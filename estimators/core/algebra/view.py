"""Some columns of a matrix, read in place by compiled loops."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.data.groups import Groups
from estimators.runtime.compiled import In2, In3, InInts, Out2, Out3, kernel
from estimators.runtime.threads import parallel_map, row_chunks

_NO_WEIGHTS = np.empty((1, 0))


@dataclass(frozen=True, slots=True)
class View:
    """The columns `pick` (l,) of `data` (B, p, n), each less its `shift` (B, l). Nothing is copied or changed.

    Methods take and return arrays with the leading axes `batch`, which `data` has flattened into one.
    """

    data: Floats
    pick: Ints
    shift: Floats
    batch: tuple[int, ...]

    @classmethod
    def of(cls, matrix: Floats, pick: Iterable[int] | None = None) -> "View":
        """`matrix` is (..., p, n)."""
        batch = matrix.shape[:-2]
        data = np.ascontiguousarray(matrix if batch else matrix[None])
        chosen = np.arange(data.shape[1]) if pick is None else np.fromiter(pick, np.int64)
        return cls(data, chosen, np.zeros((len(data), len(chosen))), batch)

    @property
    def rows(self) -> int:
        return int(self.data.shape[2])

    @property
    def size(self) -> int:
        return self.shift.size * self.rows

    def centred(self, skip: int = 0) -> "View":
        """Shifted near the means, except for the first `skip` columns.

        A constant in the model takes up whatever remains, so two thousand rows give a good enough mean.
        """
        shift = np.empty_like(self.shift)
        _rough_means(self.data, self.pick, shift)
        shift[:, :skip] = 0
        return View(self.data, self.pick, shift, self.batch)

    def part(self, columns: Ints | slice) -> "View":
        return View(self.data, self.pick[columns], np.ascontiguousarray(self.shift[:, columns]), self.batch)

    def shaped(self, flat: Floats) -> Floats:
        """An array whose first axis is B, given the caller's batch axes."""
        return flat if self.batch else flat[0]

    def combination(self, coefficients: Floats) -> Floats:
        """The sum of the columns times `coefficients` (..., l), as (..., n)."""
        out = np.empty((len(self.data), self.rows))
        flat = np.ascontiguousarray(coefficients).reshape(self.shift.shape)
        parallel_map(
            lambda chunk: _combine(self.data, self.pick, self.shift, flat, *chunk, out),
            row_chunks(self.rows, 1 << 17),
            self.size,
        )
        return self.shaped(out)

    def block(self, rows: slice | Ints) -> Floats:
        """A copy of some rows, (..., l, m)."""
        return self.shaped(self.data[:, :, rows][:, self.pick] - self.shift[:, :, None])

    def group_sums(self, groups: Groups, multipliers: Floats | None = None) -> Floats:
        """Each column times `multipliers` (..., n), summed by group: (..., l, G)."""
        return self.group_moments(groups, multipliers)[0]

    def group_moments(self, groups: Groups, multipliers: Floats | None) -> tuple[Floats, Floats]:
        """`group_sums`, and each column's sum of squares times the multipliers, (..., l)."""
        sums, squares = np.zeros((*self.shift.shape, groups.count)), np.empty(self.shift.shape)
        scale = row_values(multipliers)
        parallel_map(
            lambda column: _sum_by_group(self.data, self.pick, self.shift, column, scale, groups.codes, sums, squares),
            range(len(self.pick)),
            self.size,
        )
        return self.shaped(sums), self.shaped(squares)


def row_values(values: Floats | None) -> Floats:
    """Per-row numbers as kernels take them: (1, n) if the batch shares them, (B, n) if not, and (1, 0) for none."""
    return _NO_WEIGHTS if values is None else np.ascontiguousarray(values if values.ndim == 2 else values[None])


@kernel
def _rough_means(data: In3, pick: InInts, out: Out2) -> None:
    rows = data.shape[2]
    for sample in range(len(data)):
        for column in range(len(pick)):
            source, total, count = pick[column], 0.0, 0
            # Sixteen runs of neighbouring rows: a run vectorises, where skipping rows would not.
            for start in range(0, rows, max(rows // 16, 128)):
                run = min(128, rows - start)
                for row in range(run):
                    total += data[sample, source, np.uint64(start + row)]
                count += run
            out[sample, column] = total / count


@kernel
def _combine(data: In3, pick: InInts, shift: In2, coefficients: In2, start: int, stop: int, out: Out2) -> None:
    for sample in range(len(data)):
        for low in range(start, stop, 2048):
            target = out[sample, low : min(low + 2048, stop)]
            for row in range(len(target)):
                target[row] = 0.0
            for column in range(len(pick)):
                values = data[sample, pick[column], low:stop]
                centre, coefficient = shift[sample, column], coefficients[sample, column]
                for row in range(len(target)):
                    target[row] += coefficient * (values[row] - centre)


@kernel
def _sum_by_group(
    data: In3, pick: InInts, shift: In2, column: int, scale: In2, codes: InInts, sums: Out3, squares: Out2
) -> None:
    scaled = scale.shape[1] > 0
    for sample in range(len(data)):
        values, centre, target = data[sample, pick[column]], shift[sample, column], sums[sample, column]
        multipliers = scale[sample % len(scale)]
        total = 0.0
        for row in range(len(values)):
            value = values[row] - centre
            term = value * multipliers[row] if scaled else value
            target[np.uint64(codes[row])] += term
            total += term * value
        squares[sample, column] = total
