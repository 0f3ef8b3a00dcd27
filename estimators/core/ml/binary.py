"""Logit and probit on plain arrays: a fit that exists and has converged, or an error."""

from collections.abc import Sequence

import numpy as np

from estimators.arrays import Bools, Floats
from estimators.core.algebra.least_squares import Factored, Solution
from estimators.core.ml.families import LOGIT, Family
from estimators.core.ml.index_model import IndexFit, IndexModel, kept_columns
from estimators.core.ml.separation import Separated, find_separation, separated_rows, separation_error
from estimators.core.optimise.maximiser import TOLERANCE
from estimators.errors import InvalidData, Unbatchable

# A healthy sample needs fewer steps. One that drifts would hold up its whole batch.
_STEPS_IN_A_BATCH = 16
# A row whose score is larger than this at the end is not being predicted perfectly.
_PINNED = 1e-4


def fit_binary(
    matrix: Floats,
    weights: Floats | None = None,
    *,
    names: Sequence[str],
    constant: bool,
    family: Family = LOGIT,
    rounding: Floats | None = None,
    checked: bool = True,
) -> IndexFit:
    """The last column of `matrix` (..., k + 1, n), which holds zeros and ones or shares, on the others.

    `names` and `rounding` run along the columns, and `constant` says that the first is all ones. Weights are positive.
    Unless `checked`, rows that are predicted perfectly drift to zero or one, and the caller judges convergence.
    """
    outcome, count = matrix[..., -1, :], matrix.shape[-2] - 1
    ones = outcome.sum(axis=-1)
    if ((ones == 0) | (ones == outcome.shape[-1])).any():
        raise InvalidData(
            f"'{names[-1]}' never varies in the rows used. Use rows with both outcomes.", column=names[-1]
        )
    solution = Factored(matrix, weights, constant=constant, rounding=rounding).solve(range(count))
    view, mapping = kept_columns(solution, constant)
    model = IndexModel(family, view, outcome, weights)
    start = _start(model, solution) if constant else np.zeros((*view.batch, len(solution.kept)))
    steps = _STEPS_IN_A_BATCH if view.batch else 200
    maximum = model.climb(model.improved(start), steps)
    fit = IndexFit(model, maximum, solution, mapping)
    if not checked:
        return fit
    if not is_interior(fit):
        if view.batch:
            raise Unbatchable
        pinned = pinned_rows(fit)
        refuse_separation(matrix, pinned, solution.kept.tolist(), names, constant=constant, rounding=rounding)
    maximum.checked()
    return fit


def _start(model: IndexModel, solution: Solution) -> Floats:
    """The first scoring step from the intercept alone is least squares, rescaled. For a rare outcome it overshoots."""
    share, view = np.asarray(model.total(model.outcome) / model.total_weight)[..., None], model.view
    level, coefficients = model.family.link(share), solution.coefficients[..., solution.kept]
    coefficients[..., :1] += np.vecdot(coefficients, view.shaped(view.shift))[..., None] - share
    start: Floats = coefficients / model.family.mean(level).slope * (np.abs(share - 0.5) < 0.4)
    start[..., :1] += level
    return start


def is_interior(fit: IndexFit, basis: Floats | None = None) -> bool:
    """Whether the maximum is provably finite, which needs no pass over the rows.

    Under separation, every Newton step moves some row's index by about one. The square of that move is at most the
    decrement times x' H^-1 x, and the sum of those over the rows follows from the two information matrices. A model
    with m indices in the same k regressors gives the `basis` (m, k, r) of the coefficients of each.
    """
    model, kept, basis = fit.model, fit.solution.kept, fit.basis if basis is None else basis
    with np.errstate(all="ignore"):
        relative = np.linalg.solve(fit.solution.basis[..., kept, :], basis[..., kept, :])
        lightest = 1 if model.weights is None else model.weights.min(axis=-1)
        decrement = np.maximum(fit.maximum.decrement, TOLERANCE * model.total_weight)
        squared_move = decrement * np.square(relative).sum(axis=(-1, -2)) / lightest
    return bool((fit.maximum.converged & (squared_move < 1e-5)).all())


def pinned_rows(fit: IndexFit) -> Bools:
    """Those that still pull on the estimates. A share between zero and one always does."""
    model, parameters = fit.model, fit.maximum.parameters
    index = model.index(parameters)
    lightness = None if model.weights is None else np.minimum(model.weights / model.weights.mean(), 1)

    def pinned(rows: slice) -> Bools:
        scores, outcome = np.abs(model.terms(parameters, index, rows).scores[0]), model.outcome[rows]
        return (scores * (1 if lightness is None else lightness[rows]) > _PINNED) | ((outcome > 0) & (outcome < 1))

    with np.errstate(all="ignore"):
        return np.concatenate(model.over_rows(pinned))


def refuse_separation(
    matrix: Floats, pinned: Bools, kept: Sequence[int], names: Sequence[str], *, constant: bool, rounding: Floats | None
) -> None:
    """Raise if the `kept` regressors separate the zeros from the ones, in rows that are not `pinned`."""
    sides = 2 * matrix[-1, ~pinned] - 1
    terms, moves = find_separation(matrix, pinned, sides, kept, names, constant=constant, rounding=rounding)
    if terms is not None:
        # With several equations, a term has a column in each.
        terms = list(dict.fromkeys(terms))
        error = separation_error(terms, names[-1], "in some rows" if pinned.any() else "in every row")
        raise Separated(error, separated_rows(moves, pinned))
