"""Whether estimates exist, with or without absorbed effects (Santos Silva and Tenreyro, 2010).

They do not when some direction leaves the index of the `pinned` rows alone, and moves some other row toward its outcome
without moving one away. Positive counts are pinned, which settles Poisson before the fit. A binary model's pinned rows
are known after it.
"""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import linalg, sparse

from estimators.arrays import Bools, Floats, Ints
from estimators.core.algebra.absorb import Effects
from estimators.core.algebra.effects import components
from estimators.core.algebra.least_squares import Lengths, Solution
from estimators.core.algebra.rank import RANK_TOLERANCE
from estimators.core.algebra.view import View
from estimators.core.linear.fit import factor_design
from estimators.core.ml.separation import (
    Cone,
    Separated,
    free_directions,
    loose_moves,
    separated_rows,
    separating_terms,
    separation_error,
    typical_sizes,
)
from estimators.data.groups import Groups, combine
from estimators.discrete.starts import rows_of_few_levels
from estimators.errors import NotConverged
from estimators.formula.design import Design
from estimators.runtime.budget import check_size

# Absorbing is solved to a tolerance, so what it leaves of a column is trusted less than the data.
_ABSORBED_ROUNDING = 1e-8
_PROBES_A_BATCH, _MOST_BATCHES = 8, 16
# A multiple of every whole number up to 12.
_DENOMINATOR = 27_720


def identified_columns(design: Design, pinned: Bools) -> Solution:
    """A solve that says which regressors are kept, once separation is ruled out.

    A row that is not pinned gains as its index rises if its outcome is positive, and else as it falls.
    """
    everything = range(design.regressors)
    anchored, bare = _anchored(design.effects, pinned)
    loose = len(design.effects) > 1 and not anchored.all() and _effects_are_loose(design.effects, anchored)
    lengths, settled = _whole_lengths(design), not loose and bare is None
    if settled and (solution := _full_rank_in_few_levels(design, pinned, lengths)) is not None:
        return solution
    factored, _, absorbed, _ = factor_design(dataclasses.replace(design, weights=anchored.astype(np.float64)), lengths)
    solution = factored.solve(everything)
    if pinned.all() or (len(solution.kept) == design.regressors and settled):
        return solution
    design.sample.table.require_single()
    solution = factor_design(design)[0].solve(everything)
    kept = solution.kept.tolist()
    aliases, sizes = free_directions(factored.solve(kept), kept, design.regressors), typical_sizes(design.x, pinned)
    x, rounding = design.x, design.rounding[:-1]
    if absorbed is not None:
        x, rounding = absorbed.matrix[:-1], np.maximum(rounding, _ABSORBED_ROUNDING)
    moves = loose_moves(x, pinned, sizes, aliases, rounding) * _sides(design, pinned)
    terms = separating_terms(moves.copy(), aliases, sizes, design.terms)
    if terms is not None:
        error = separation_error(terms, design.names[-1], _some_rows(design, pinned))
        raise Separated(error, separated_rows(moves, pinned))
    if not settled:
        effects = _moves_of_effects(design.effects, pinned, anchored if loose else None, bare)
        _refuse_separating_effects(design, pinned, moves, aliases * sizes[:, None], effects)
    return solution


def without_rows(solution: Solution, design: Design) -> Solution:
    """Only what the solve says of the columns is needed, and it holds an absorbed copy of them."""
    plain = View.of(design.matrix)
    return dataclasses.replace(solution, view=plain, instruments=plain)


def _sides(design: Design, pinned: Bools) -> Floats:
    return np.where(design.y[~pinned] > 0, 1.0, -1.0)


def _some_rows(design: Design, pinned: Bools) -> str:
    return "in some rows" if design.y[~pinned].any() else "in some rows where it is zero"


def _anchored(effects: Sequence[Groups], pinned: Bools) -> tuple[Bools, Any]:
    """The pinned rows with one more for each level that has none, and the dummies of those levels in the other rows.

    Absorbing needs a row in every level. The dummies, sparse or None, give back the moves that those rows rule out.
    """
    anchored, dummies = pinned.copy(), []
    for effect in effects if not pinned.all() else ():
        bare = np.flatnonzero(effect.totals(anchored.astype(np.float64)) == 0)
        if len(bare):
            anchored[effect.examples[bare]] = True
            dummies.append(_dummies([effect], np.flatnonzero(~pinned))[:, bare])
    return anchored, sparse.hstack(dummies, format="csr") if dummies else None


def _full_rank_in_few_levels(design: Design, pinned: Bools, lengths: Lengths) -> Solution | None:
    """More rows can only raise the rank, so a solve on some pinned rows that keeps every column settles it."""
    rows = rows_of_few_levels(Effects(design.effects).largest) if design.effects else None
    if rows is None:
        return None
    rows = rows[pinned[rows]]
    effects = tuple(effect.take(rows) for effect in design.effects)
    few = dataclasses.replace(design, matrix=design.matrix.take(rows, axis=1), weights=None, effects=effects)
    try:
        solution = factor_design(few, lengths)[0].solve(range(design.regressors))
    except NotConverged:
        # Few rows connect the levels less well than all do.
        return None
    return solution if len(solution.kept) == design.regressors and not len(solution.ill_conditioned) else None


def _whole_lengths(design: Design) -> Lengths:
    """A column that is zero in the pinned rows leaves rounding there, which only its length in all rows exposes."""
    squares, rows = np.vecdot(design.matrix, design.matrix), design.sample.size
    centred = np.sqrt(np.maximum(squares - design.matrix.sum(axis=-1) ** 2 / rows, 0))
    return Lengths(centred, np.sqrt(squares), _ABSORBED_ROUNDING if design.effects else RANK_TOLERANCE)


def _effects_are_loose(groups: Sequence[Groups], pinned: Bools) -> bool:
    """Whether the pinned rows leave the sum of the effects open in some other row.

    Two effects are pinned when those rows connect all their levels. Otherwise, random effects show it.
    """
    if len(groups) == 2:
        first, second = (dataclasses.replace(effect, codes=effect.codes.compress(pinned)) for effect in groups)
        if np.ptp(components(first, second)) == 0:
            return False
    return bool(next(_probes(groups, pinned, 1)).any())


def _probes(groups: Sequence[Groups], pinned: Bools, count: int) -> Iterator[Floats]:
    """Batches (count, z) of what the pinned rows leave open of random effects, in the z other rows."""
    random, absorber = np.random.default_rng(0), Effects(groups).weighted(pinned.astype(np.float64))
    check_size(count, len(pinned))
    while True:
        sums = sum(random.normal(size=(count, effect.count))[:, effect.codes] for effect in groups)
        left = absorber.absorb(np.ascontiguousarray(sums)).matrix[:, ~pinned]
        yield left * (np.abs(left).max(axis=0) > 1e-6)


def _loose_moves_of_effects(groups: Sequence[Groups], pinned: Bools) -> Any:
    """(z, d), sparse: a basis of the ways in which the effects can move the other rows alone. None if there are many.

    Probes span those ways once more of them add no rank. That leaves a programme of d unknowns, and not one a level.
    """
    found = np.empty((0, np.count_nonzero(~pinned)))
    for batch in itertools.islice(_probes(groups, pinned, _PROBES_A_BATCH), _MOST_BATCHES):
        found = np.concatenate((found, batch))
        rows = np.flatnonzero(found.any(axis=0))
        upper, order = linalg.qr(found[:, rows], mode="r", pivoting=True)
        rank = np.count_nonzero(np.abs(np.diag(upper)) > 1e-5)
        if rank < len(found):
            # In terms of some of the rows themselves, the moves are small fractions, and rounding stands out.
            basis = np.zeros((rank, found.shape[1]))
            basis[:, rows[order]] = linalg.solve_triangular(upper[:rank, :rank], upper[:rank])
            snapped = np.rint(basis * _DENOMINATOR) / _DENOMINATOR
            return sparse.csr_array(snapped.T) if np.abs(snapped - basis).max(initial=0) < 1e-7 else None
    return None


def _moves_of_effects(effects: Sequence[Groups], pinned: Bools, loose_beside: Bools | None, bare: Any) -> Cone:
    """How the effects can move the rows that are not pinned: by the `bare` levels, and by what rows leave loose."""
    free, parts = np.flatnonzero(~pinned), [] if bare is None else [bare]
    if loose_beside is not None:
        loose = _loose_moves_of_effects(effects, loose_beside)
        if loose is None:
            cells = combine(effects)
            fixed = cells.examples[cells.totals(pinned.astype(np.float64)) > 0]
            return Cone(_dummies(effects, free), _dummies(effects, fixed))
        parts.append(sparse.eye_array(len(free), format="csc")[:, np.flatnonzero(~loose_beside[free])] @ loose)
    moves = sparse.hstack(parts, format="csr")
    return Cone(moves, sparse.csr_array((0, moves.shape[1])))


def _refuse_separating_effects(design: Design, pinned: Bools, moves: Floats, directions: Floats, effects: Cone) -> None:
    """The same programme, with the effects among its unknowns."""
    toward = sparse.diags_array(_sides(design, pinned)) @ effects.moves
    lengths = np.maximum(np.abs(moves).max(axis=1, keepdims=True), 1e-300)
    # The effects alone come first, so that no regressor is blamed without need.
    for count in sorted({0, len(moves)}):
        own = sparse.csr_array((moves / lengths)[:count].T)
        cone = Cone(
            sparse.hstack((own, toward), format="csr"),
            sparse.hstack((sparse.csr_array((effects.fixed.shape[0], count)), effects.fixed), format="csr"),
        )
        ray = cone.ray()
        if ray is not None:
            involved = np.abs(directions[:, :count] @ (ray[:count] / lengths[:count, 0]))
            terms = [design.terms[term] for term in np.flatnonzero(involved > 1e-6 * involved.max(initial=0))]
            free, rows = np.flatnonzero(~pinned), np.zeros(len(pinned), dtype=bool)
            rows[free] = cone.moved_rows()
            row = design.sample.row_number(free[np.argmax(cone.moves @ ray)])
            where = f"{_some_rows(design, pinned)}, such as row {row}"
            raise Separated(separation_error([*terms, *design.absorbed], design.names[-1], where), rows)


def _dummies(effects: Sequence[Groups], rows: Ints) -> "sparse.csr_array[np.float64]":
    ones, places = np.ones(len(rows)), np.arange(len(rows))
    blocks = [sparse.csr_array((ones, (places, effect.codes[rows])), (len(rows), effect.count)) for effect in effects]
    return sparse.hstack(blocks, format="csr")
