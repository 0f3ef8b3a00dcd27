"""Whether Poisson estimates exist, settled before the fit (Santos Silva and Tenreyro, 2010).

They do not when some direction leaves the index alone wherever the outcome is positive, and lowers it in some zero
row without raising it in another.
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
from estimators.core.linear.fit import factor_design
from estimators.core.ml.separation import (
    Cone,
    free_directions,
    loose_moves,
    separating_terms,
    separation_error,
    typical_sizes,
)
from estimators.data.groups import Groups, combine
from estimators.discrete.count_starts import rows_of_few_levels
from estimators.errors import NotConverged
from estimators.formula.design import Design, without_singletons
from estimators.formula.sample import Sample
from estimators.formula.terms import Formula
from estimators.notes import Note, counted
from estimators.runtime.budget import check_deadline, check_size

# Absorbing is solved to a tolerance, so what it leaves of a column is trusted less than the data.
_ABSORBED_ROUNDING = 1e-8
_PROBES_A_BATCH, _MOST_BATCHES = 8, 16
# A multiple of every whole number up to 12.
_DENOMINATOR = 27_720


def without_empty_groups(sample: Sample, formula: Formula, singletons: bool) -> Sample:
    """Drop the levels of absorbed effects whose outcomes are all zero: their effect is minus infinity.

    Dropping a singleton can leave another such level, so the two take turns.
    """
    while True:
        check_deadline()
        sizes = np.abs(sample.numbers(formula.outcome))
        if not sizes.any():
            return sample
        keep, causes = np.ones(sample.size, dtype=bool), []
        for groups in (sample.groups(*term) for term in formula.effects):
            empty = groups.totals(sizes) == 0
            if empty.any():
                keep &= ~empty[groups.codes]
                causes.append(f"{counted(empty.sum(), 'level')} of '{groups.name}'")
        message = f"Dropped {counted((~keep).sum(), 'row')} in {' and '.join(causes)} whose outcomes are all zero."
        sample = sample.narrowed(keep, Note("zero_groups_dropped", message)) if causes else sample
        fewer = without_singletons(sample, formula.effects) if singletons else sample
        if fewer is sample:
            return sample
        sample = fewer


def identified_columns(design: Design) -> Solution:
    """A solve that says which regressors are kept, once separation is ruled out."""
    positive, everything = design.y > 0, range(design.regressors)
    loose = len(design.effects) > 1 and not positive.all() and _effects_are_loose(design.effects, positive)
    lengths = _whole_lengths(design)
    if not loose and (solution := _full_rank_in_few_levels(design, positive, lengths)) is not None:
        return solution
    factored, _, absorbed, _ = factor_design(dataclasses.replace(design, weights=positive.astype(np.float64)), lengths)
    solution = factored.solve(everything)
    if positive.all() or (len(solution.kept) == design.regressors and not loose):
        return solution
    design.sample.table.require_single()
    solution = factor_design(design)[0].solve(everything)
    kept = solution.kept.tolist()
    aliases, sizes = free_directions(factored.solve(kept), kept, design.regressors), typical_sizes(design.x, positive)
    x, rounding = design.x, design.rounding[:-1]
    if absorbed is not None:
        x, rounding = absorbed.matrix[:-1], np.maximum(rounding, _ABSORBED_ROUNDING)
    moves = -loose_moves(x, positive, sizes, aliases, rounding)
    terms = separating_terms(moves.copy(), aliases, sizes, design.terms)
    if terms is not None:
        raise separation_error(terms, design.names[-1], "in some rows where it is zero")
    if loose:
        _refuse_separating_effects(design, positive, moves, aliases * sizes[:, None])
    return solution


def _full_rank_in_few_levels(design: Design, positive: Bools, lengths: Lengths) -> Solution | None:
    """More rows can only raise the rank, so a solve on some positive rows that keeps every column settles it."""
    rows = rows_of_few_levels(Effects(design.effects).largest) if design.effects else None
    if rows is None:
        return None
    rows = rows[positive[rows]]
    effects = tuple(effect.take(rows) for effect in design.effects)
    few = dataclasses.replace(design, matrix=design.matrix.take(rows, axis=1), weights=None, effects=effects)
    try:
        solution = factor_design(few, lengths)[0].solve(range(design.regressors))
    except NotConverged:
        # Few rows connect the levels less well than all do.
        return None
    return solution if len(solution.kept) == design.regressors and not len(solution.ill_conditioned) else None


def _whole_lengths(design: Design) -> Lengths:
    """A column that is zero in the positive rows leaves rounding there, which only its length in all rows exposes."""
    squares, rows = np.vecdot(design.matrix, design.matrix), design.sample.size
    centred = np.sqrt(np.maximum(squares - design.matrix.sum(axis=-1) ** 2 / rows, 0))
    return Lengths(centred, np.sqrt(squares), _ABSORBED_ROUNDING if design.effects else RANK_TOLERANCE)


def _effects_are_loose(groups: Sequence[Groups], positive: Bools) -> bool:
    """Whether the positive rows leave the sum of the effects open in some other row.

    Two effects are pinned when those rows connect all their levels. Otherwise, random effects show it.
    """
    if len(groups) == 2:
        first, second = (dataclasses.replace(effect, codes=effect.codes.compress(positive)) for effect in groups)
        if np.ptp(components(first, second)) == 0:
            return False
    return bool(next(_probes(groups, positive, 1)).any())


def _probes(groups: Sequence[Groups], positive: Bools, count: int) -> Iterator[Floats]:
    """Batches (count, z) of what the positive rows leave open of random effects, in the z other rows."""
    random, absorber = np.random.default_rng(0), Effects(groups).weighted(positive.astype(np.float64))
    check_size(count, len(positive))
    while True:
        sums = sum(random.normal(size=(count, effect.count))[:, effect.codes] for effect in groups)
        left = absorber.absorb(np.ascontiguousarray(sums)).matrix[:, ~positive]
        yield left * (np.abs(left).max(axis=0) > 1e-6)


def _loose_moves_of_effects(groups: Sequence[Groups], positive: Bools) -> Any:
    """(z, d), sparse: a basis of the ways in which the effects can move the zero rows alone. None if there are many.

    Probes span those ways once more of them add no rank. That leaves a programme of d unknowns, and not one a level.
    """
    found = np.empty((0, np.count_nonzero(~positive)))
    for batch in itertools.islice(_probes(groups, positive, _PROBES_A_BATCH), _MOST_BATCHES):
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


def _refuse_separating_effects(design: Design, positive: Bools, moves: Floats, directions: Floats) -> None:
    """The same programme, with the effects among its unknowns."""
    zero, loose = np.flatnonzero(~positive), _loose_moves_of_effects(design.effects, positive)
    if loose is None:
        cells, loose = combine(design.effects), -_dummies(design.effects, zero)
        pinned = _dummies(design.effects, cells.examples[cells.totals(positive.astype(np.float64)) > 0])
    else:
        pinned = sparse.csr_array((0, loose.shape[1]))
    lengths = np.maximum(np.abs(moves).max(axis=1, keepdims=True), 1e-300)
    # The effects alone come first, so that no regressor is blamed without need.
    for count in sorted({0, len(moves)}):
        own = sparse.csr_array((moves / lengths)[:count].T)
        cone = Cone(
            sparse.hstack((own, loose), format="csr"),
            sparse.hstack((sparse.csr_array((pinned.shape[0], count)), pinned), format="csr"),
        )
        ray = cone.ray()
        if ray is not None:
            involved = np.abs(directions[:, :count] @ (ray[:count] / lengths[:count, 0]))
            terms = [design.terms[term] for term in np.flatnonzero(involved > 1e-6 * involved.max(initial=0))]
            row = design.sample.row_number(zero[np.argmax(cone.moves @ ray)])
            names = [*terms, *(effect.name for effect in design.effects)]
            raise separation_error(names, design.names[-1], f"in some rows where it is zero, such as row {row}")


def _dummies(effects: Sequence[Groups], rows: Ints) -> "sparse.csr_array[np.float64]":
    ones, places = np.ones(len(rows)), np.arange(len(rows))
    blocks = [sparse.csr_array((ones, (places, effect.codes[rows])), (len(rows), effect.count)) for effect in effects]
    return sparse.hstack(blocks, format="csr")
