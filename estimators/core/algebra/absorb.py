"""Taking group effects out of columns, without a matrix of dummies (Frisch, Waugh and Lovell)."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from estimators.arrays import Floats
from estimators.core.algebra.effects import CrossTable, count_parameters
from estimators.core.algebra.least_squares import Lengths
from estimators.core.algebra.rank import RANK_TOLERANCE
from estimators.core.algebra.schur import DENSE_LEVELS, Difficulty, Matrix, Schur
from estimators.core.algebra.view import View, row_values
from estimators.data.groups import Groups, shared
from estimators.lazy import lazy
from estimators.runtime.compiled import In1, In2, In3, InInts, Out2, Out3, kernel
from estimators.runtime.threads import parallel_map

# Several effects are solved for only to a tolerance, so what is left of a column is trusted less.
ITERATED_TOLERANCE = 100 * RANK_TOLERANCE


class Effects:
    """Effects to absorb. What does not depend on the weights is worked out once, so reweighting is cheap."""

    def __init__(self, groups: Sequence[Groups]) -> None:
        self.groups = tuple(groups)
        self.largest = max(self.groups, key=lambda effect: effect.count)
        self.others = tuple(effect for effect in self.groups if effect is not self.largest)
        levels = sum(effect.count for effect in self.others)
        cells = len(self.largest.codes) * len(self.others)
        self._dense = levels <= DENSE_LEVELS and self.largest.count * levels <= 4 * cells + 50_000
        self.difficulty = Difficulty()

    @lazy
    def parameters(self) -> int:
        return count_parameters(self.groups)

    def weighted(self, weights: Floats | None) -> "Absorber":
        """A batch must share its weights."""
        return Absorber(self, None if weights is None else shared(weights))

    def subtract(self, view: View, levels: Sequence[Floats], rows: slice = slice(None)) -> Floats:
        """(..., l, m): a run of the view's rows, less the `levels` (..., l, G) of each effect."""
        start, stop, _ = rows.indices(view.rows)
        out, amounts = np.empty((*view.shift.shape, stop - start)), dict(zip(self.groups, levels, strict=True))

        def subtract(place: int) -> None:
            source = view.data, view.pick[place], start, view.shift[:, place].copy()
            for effect in (self.largest, *self.others):
                _subtract(*source, amounts[effect].reshape(*view.shift.shape, -1), effect.codes[rows], place, out)
                source = out, place, 0, np.zeros(len(out))

        parallel_map(subtract, range(len(view.pick)), out.size)
        return view.shaped(out)

    def against_others(self, effects: Sequence[Groups], weights: Floats | None) -> Matrix:
        """The weight in each pair of a level of `effects` and a level of the smaller effects."""
        blocks = [[self._table(first, second, weights) for second in self.others] for first in effects]
        if len(blocks) == len(self.others) == 1:
            return blocks[0][0]
        return np.block(blocks) if self._dense else sparse.block_array(blocks, format="csr")

    def _table(self, first: Groups, second: Groups, weights: Floats | None) -> Matrix:
        if first is second:
            totals = first.totals(weights)
            return np.diag(totals) if self._dense else sparse.diags_array(totals, format="csr")
        if self._dense:
            totals = np.zeros((first.count, second.count))
            _tabulate(first.codes, second.codes, row_values(weights), totals)
            return totals
        if (second, first) in self._tables:
            return self._tables[second, first].matrix(weights).T.tocsr()
        return self._tables[first, second].matrix(weights)

    @lazy
    def _tables(self) -> dict[tuple[Groups, Groups], CrossTable]:
        pairs = list(itertools.combinations((self.largest, *self.others), 2))
        tables = parallel_map(lambda pair: CrossTable(*pair), pairs, len(self.largest.codes) * len(pairs))
        return dict(zip(pairs, tables, strict=True))


@dataclass(frozen=True, slots=True)
class Absorbed:
    """`matrix` (..., p, n) is what the effects leave of each column. `levels` has, for each effect in order, the
    amounts (..., p, G) taken away; with several effects only their sums are meaningful."""

    matrix: Floats
    levels: tuple[Floats, ...]
    before: Lengths


class Absorber:
    """Effects under given weights. The largest is removed exactly, and the others by solving their `schur` system."""

    def __init__(self, effects: Effects, weights: Floats | None) -> None:
        self.effects = effects
        self.weights = weights
        self.sizes = effects.largest.totals(weights)

    @lazy
    def cross(self) -> Matrix:
        return self.effects.against_others([self.effects.largest], self.weights)

    @lazy
    def schur(self) -> Schur:
        others = self.effects.others
        among = self.effects.against_others(others, self.weights)
        return Schur(self.cross, self.sizes, among, [effect.count for effect in others], self.effects.difficulty)

    def absorb(self, matrix: Floats) -> Absorbed:
        view = View.of(matrix).centred()
        levels, before = self.project(view)
        remainder = self.effects.subtract(view, levels)
        levels[self.effects.groups.index(self.effects.largest)][...] += view.shaped(view.shift)[..., None]
        return Absorbed(remainder, levels, before)

    def project(self, view: View) -> tuple[tuple[Floats, ...], Lengths]:
        """The levels (..., l, G) of each effect that fit the view's columns best, and those columns' lengths."""
        sums, totals, squares = self.sums(view)
        total, shift = self.sizes.sum(), view.shaped(view.shift)
        offset = sums.sum(axis=-1) / total
        centred = np.sqrt(np.maximum(squares - total * offset**2, 0))
        raw = np.sqrt(centred**2 + total * (offset + shift) ** 2)
        before = Lengths(centred, raw, ITERATED_TOLERANCE if totals else RANK_TOLERANCE)
        return self.solve(sums, totals, np.sqrt(squares)), before

    def sums(self, view: View) -> tuple[Floats, list[Floats], Floats]:
        """The columns' weighted sums in the largest effect and in each of the others, and their sums of squares."""
        sums, squares = view.group_moments(self.effects.largest, self.weights)
        return sums, [view.group_sums(effect, self.weights) for effect in self.effects.others], squares

    def solve(self, sums: Floats, totals: Sequence[Floats], lengths: Floats) -> tuple[Floats, ...]:
        """As `project`, from the columns' weighted `sums` (..., l, G) in the largest effect, which are overwritten, and
        their `totals` in each of the others."""
        largest, others = self.effects.largest, self.effects.others
        sums /= self.sizes
        levels = {largest: sums}
        if others:
            means = sums.reshape(-1, largest.count)
            remaining = np.concatenate(totals, axis=-1).reshape(len(means), -1).T - self.cross.T @ means.T
            solution = self.schur.solve(remaining, lengths.ravel())
            means -= (solution.T @ self.cross.T) / self.sizes
            parts = np.split(solution.T, np.cumsum([effect.count for effect in others])[:-1], axis=1)
            for effect, part in zip(others, parts, strict=True):
                levels[effect] = np.ascontiguousarray(part).reshape(*sums.shape[:-1], effect.count)
        return tuple(levels[effect] for effect in self.effects.groups)


@kernel
def _subtract(
    source: In3, column: int, start: int, centres: In1, amounts: In3, codes: InInts, place: int, out: Out3
) -> None:
    for sample in range(len(source)):
        values, centre, target = source[sample, column, start:], centres[sample], out[sample, place]
        levels = amounts[sample, place]
        for row in range(len(target)):
            target[row] = (values[row] - centre) - levels[np.uint64(codes[row])]


@kernel
def _tabulate(first: InInts, second: InInts, weights: In2, out: Out2) -> None:
    for row in range(len(first)):
        out[np.uint64(first[row]), np.uint64(second[row])] += weights[0, row] if weights.shape[1] else 1.0
