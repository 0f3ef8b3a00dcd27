"""Separation: a direction of the coefficients along which the likelihood rises for ever (Albert and Anderson, 1984).

Such a direction leaves the index of the `pinned` rows alone, and moves every other row's toward its outcome, or not at
all. The rank rule finds the directions that do the first, and a linear programme asks whether one does the second.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from estimators.arrays import Bools, Floats
from estimators.core.algebra.least_squares import Factored, Solution
from estimators.core.algebra.qr import triangle
from estimators.core.algebra.view import View
from estimators.errors import NotConverged, Separation, listing
from estimators.formula.design import DOUBLE_ROUNDING
from estimators.formula.encoding import INTERCEPT
from estimators.runtime.budget import check_deadline, check_size, current_budget
from estimators.runtime.threads import row_chunks

# On rows of length one: a move backward that is only rounding, and a move forward that is surely not.
_SLACK, _CLEAR = 1e-9, 1e-6
_ROWS_A_ROUND = 500
_MOST_NAMED = 12


class Separated(Separation):
    """`rows` flags rows that are predicted perfectly. Leaving them out may bring more to light."""

    def __init__(self, error: Separation, rows: Bools) -> None:
        super().__init__(error.message, field=error.field, column=error.column)
        self.rows = rows


@dataclass(frozen=True)
class Cone:
    """The directions d with `moves` @ d >= 0 and `fixed` @ d = 0. Both may be sparse."""

    moves: Any
    fixed: Any

    def ray(self) -> Floats | None:
        """One that moves some row forward, or None. Rows join the programme only once a solution offends them."""
        # Imported here, since few fits come this far and the import is slow.
        from scipy.optimize import linprog

        gains, zeros = np.asarray(self.moves.sum(axis=0)), np.zeros(self.fixed.shape[0])
        count = self.moves.shape[0]
        rows = np.arange(0, count, 1 if sparse.issparse(self.moves) else count // _ROWS_A_ROUND + 1)
        options = {"primal_feasibility_tolerance": _SLACK / 10, "time_limit": current_budget().seconds}
        while True:
            # Zero is always feasible, but dummies make the programme so degenerate that the solver may deny it. A
            # little room then makes it regular.
            for room in (0, _SLACK / 10, _SLACK / 2):
                bounds = np.full(len(rows), room)
                answer = linprog(-gains, -self.moves[rows], bounds, self.fixed, zeros, (-1, 1), options=options)
                check_deadline()
                if answer.success:
                    break
            else:
                raise NotConverged("The check for separation did not converge. Rescale the regressors, or use fewer.")
            moved = self.moves @ answer.x
            offended = np.setdiff1d(np.flatnonzero(moved < -_SLACK), rows)
            if not len(offended):
                return np.asarray(answer.x) if moved.max() > _CLEAR else None
            rows = np.concatenate((rows, offended[np.argsort(moved[offended])[:_ROWS_A_ROUND]]))

    def moved_rows(self) -> Bools:
        """Those that some direction moves forward. A long step on one ray outweighs what the next undoes."""
        moved = np.zeros(self.moves.shape[0], dtype=bool)
        # The rows found so far stand, whatever becomes of the programme for more.
        with suppress(NotConverged):
            while len(rest := np.flatnonzero(~moved)):
                moves = self.moves[rest]
                if (ray := Cone(moves, self.fixed).ray()) is None:
                    break
                moved[rest] = moves @ ray > _CLEAR
        return moved


def find_separation(
    matrix: Floats,
    pinned: Bools,
    sides: Floats,
    kept: Sequence[int],
    names: Sequence[str],
    *,
    constant: bool,
    rounding: Floats | None,
) -> tuple[list[str] | None, Floats]:
    """The `kept` regressors that separate, if any do, and the moves (d, m) of the m rows that are not `pinned`.

    The last column of `matrix` is the outcome. `sides` (m,) is 1 where a row gains as its index rises, and else -1.
    """
    x = matrix[:-1]
    aliases = np.eye(len(x))[:, kept]
    if pinned.any():
        factored = Factored(matrix.compress(pinned, axis=1), constant=constant, rounding=rounding)
        aliases = free_directions(factored.solve(kept), kept, len(x))
    sizes = typical_sizes(x, pinned)
    errors = np.full(len(x), DOUBLE_ROUNDING) if rounding is None else rounding[:-1]
    moves = loose_moves(x, pinned, sizes * pinned.any(), aliases, errors)
    moves *= sides
    return separating_terms(moves.copy(), aliases, sizes, names), moves


def loose_moves(x: Floats, pinned: Bools, sizes: Floats, aliases: Floats, rounding: Floats) -> Floats:
    """(d, m): how each of the `aliases` (k, d) moves the index in the m rows of `x` (k, n) that are not `pinned`.

    Rounding is set to zero: `sizes` (k,) are the columns' typical magnitudes, and `rounding` their relative errors.
    """
    rows = np.flatnonzero(~pinned)
    check_size(aliases.shape[1], len(rows))
    moves, errors = np.empty((aliases.shape[1], len(rows))), np.abs(aliases.T) * np.maximum(rounding, 1e-12)
    for start, stop in row_chunks(len(rows)):
        block = x[:, rows[start:stop]]
        exact = aliases.T @ block
        moves[:, start:stop] = exact * (np.abs(exact) > errors @ (np.abs(block) + sizes[:, None]))
    return moves


def typical_sizes(x: Floats, pinned: Bools) -> Floats:
    """(k,): each column's mean magnitude in the pinned rows, or in all rows where that is zero."""
    return np.array([np.abs(column[pinned] if column[pinned].any() else column).mean() for column in x])


def free_directions(pinned: Solution, kept: Sequence[int], count: int) -> Floats:
    """(k, d): the aliases of a solve on the pinned rows and the `kept` regressors, among all `count` regressors."""
    aliases = np.zeros((count, pinned.aliases.shape[-1]))
    aliases[list(kept)] = pinned.aliases
    return aliases


def separating_terms(moves: Floats, aliases: Floats, sizes: Floats, names: Sequence[str]) -> list[str] | None:
    """The terms that separate, or None if none do. `moves` (d, m) is positive toward each row's outcome.

    A term is named only if it belongs to a set that separates and has no member to spare. `moves` is overwritten.
    """
    live, rows = moves.any(axis=1), moves.any(axis=0)
    if not rows.any():
        return None
    if not (live.all() and rows.all()):
        moves = moves[np.ix_(live, rows)]
    directions = _balance(moves, aliases[:, live] * sizes[:, None])
    lengths = np.linalg.norm(directions, axis=1)
    # A term that only rounding involves must bar no direction.
    shares = directions / np.where(lengths > 1e-9 * lengths.max(), lengths, np.inf)[:, None]
    involved: list[int] = np.flatnonzero(lengths > 1e-9 * lengths.max()).tolist()
    candidates = [term for term in involved if names[term] != INTERCEPT]

    def needed(barred: list[int]) -> list[int] | None:
        ray = Cone(moves.T, shares[barred]).ray()
        return None if ray is None else [term for term in candidates if abs(shares[term] @ ray) > _CLEAR]

    named: list[int] = []
    found = needed(named)
    if found is None:
        return None
    # Separation is proved. A programme that only sharpens the list of terms must not hide that by failing.
    with suppress(NotConverged):
        while found and len(named) < _MOST_NAMED:
            for term in found[::-1][: 4 * _MOST_NAMED]:
                if term in found and len(found) > 1:
                    found = needed([other for other in candidates if other == term or other not in found]) or found
            named += found
            found = needed(named)
    return [names[term] for term in sorted(named or found or ())] or [names[term] for term in involved]


def separated_rows(moves: Floats, pinned: Bools) -> Bools:
    """(n,): the rows that are predicted perfectly, given the `moves` (d, m) of those that are not `pinned`."""
    live, rows = moves.any(axis=1), moves.any(axis=0)
    moves = moves[np.ix_(live, rows)]
    _balance(moves, np.empty((0, len(moves))))
    separated = np.zeros(len(pinned), dtype=bool)
    separated[np.flatnonzero(~pinned)[rows]] = Cone(moves.T, np.empty((0, len(moves)))).moved_rows()
    return separated


def separation_error(terms: Sequence[str], outcome: str, rows: str) -> Separation:
    """`rows` completes "predicts the outcome perfectly"."""
    return no_finite_estimate(terms, f"predict '{outcome}' perfectly {rows}")


def no_finite_estimate(terms: Sequence[str], cause: str) -> Separation:
    """`cause` says what the terms can do."""
    return Separation(
        f"Separation: {listing(terms)} can {cause}, so no finite estimate exists. "
        "Remove or merge those terms, leave those rows out with where, or add data.",
        field="formula",
        column=terms[0],
    )


def _balance(moves: Floats, directions: Floats) -> Floats:
    """In place, give the rows length one and spread them evenly, so that an outlier cannot hide the others' overlap.

    Neither rescaling a row nor changing the basis alters the answer. Returns the directions in the new basis.
    """
    for turn in range(6):
        check_deadline()
        if turn == 0:
            change = np.diag(1 / np.maximum(moves.max(axis=1), -moves.min(axis=1)))
        else:
            vectors, values, _ = np.linalg.svd(triangle(View.of(moves)))
            change = (vectors / np.maximum(values, 1e-3 * values[0])).T
        directions = directions @ change.T
        for start, stop in row_chunks(moves.shape[1]):
            block = change @ moves[:, start:stop]
            moves[:, start:stop] = block / np.linalg.norm(block, axis=0)
    return directions
