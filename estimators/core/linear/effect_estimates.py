"""The absorbed effects themselves, as the regression on dummies would give them."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from estimators.arrays import Bools, Floats
from estimators.core.algebra.absorb import Absorber
from estimators.core.algebra.effects import components
from estimators.core.algebra.schur import DENSE_LEVELS, Matrix
from estimators.core.inference.estimates import row_norms
from estimators.core.linear.fit import LinearFit
from estimators.core.records import Listing, Number
from estimators.core.report.fit import EffectLevel
from estimators.errors import Unbatchable
from estimators.notes import Note
from estimators.runtime.threads import parallel_map


def level_values(fit: LinearFit) -> list[Floats]:
    """Each effect's levels, (..., G), up to constants that cancel in their sum."""
    if fit.absorbed is None:
        return []
    values = [_of_residual(fit, levels) for levels in fit.absorbed.levels]
    return values if fit.trends is None else list(map(np.add, values, _in_own_units(fit)[0]))


def trend_values(fit: LinearFit) -> list[tuple[Floats, Bools]]:
    """Each absorbed slope (G,), and the levels whose rows determine it."""
    return [] if fit.trends is None else list(zip(_in_own_units(fit)[1], fit.trends.solver.determined, strict=True))


def _in_own_units(fit: LinearFit) -> tuple[list[Floats], list[Floats]]:
    assert fit.trends is not None
    return fit.trends.solver.in_own_units([_of_residual(fit, amounts) for amounts in fit.trends.amounts])


def _of_residual(fit: LinearFit, amounts: Floats) -> Floats:
    """From what was taken from each column, (..., p, G), to what was taken from y - x'b."""
    slopes, count = fit.solution.coefficients[..., None, :], fit.design.regressors
    own: Floats = amounts[..., -1, :] - (slopes @ amounts[..., :count, :])[..., 0, :]
    return own


def linear_effects(fit: LinearFit) -> tuple[dict[str, Listing[EffectLevel]], list[Note]]:
    assert fit.absorber is not None and fit.absorbed is not None
    parts = [levels[..., : fit.design.regressors, :] for levels in fit.absorbed.levels]
    return effect_levels(fit.absorber, level_values(fit), parts, fit.solution.basis, fit.scores(residuals=False).sigma)


def effect_levels(
    absorber: Absorber, levels: Sequence[Floats], parts: Sequence[Floats], basis: Floats, sigma: Number
) -> tuple[dict[str, Listing[EffectLevel]], list[Note]]:
    """The first effect holds the intercepts, and each later one is zero at its first level.

    Where rows connect the first two effects into several sets, the second is zero at its first level in each.
    Each effect has its `levels` (..., G), and the `parts` (..., k, G) of the other parameters' columns that it absorbs.
    `basis` (..., k, r) times `sigma` is a root of those parameters' covariance.
    """
    groups = absorber.effects.groups
    values, means = np.concatenate(levels, axis=-1), np.concatenate(parts, axis=-1).swapaxes(-1, -2)
    own, notes = 1 / absorber.sizes, list[Note]()
    if len(groups) > 1:
        if values.ndim > 1:
            raise Unbatchable
        contrasts = _contrasts(absorber)
        values, means = contrasts @ values, contrasts @ means
        own, notes = _own_variances(absorber, contrasts)
    errors = np.asarray(sigma)[..., None] * np.sqrt(own + row_norms(means @ basis) ** 2)
    errors[errors == 0] = np.nan
    cuts = np.cumsum([effect.count for effect in groups])[:-1]
    tables = zip(groups, np.split(values, cuts, axis=-1), np.split(errors, cuts, axis=-1), strict=True)
    return {
        effect.name: Listing(EffectLevel, level=effect.levels, estimate=estimate, std_error=error)
        for effect, estimate, error in tables
    }, notes


def _contrasts(absorber: Absorber) -> Matrix:
    """The map from any solution for all the levels to the reported one."""
    groups = absorber.effects.groups
    starts = np.cumsum([0, *(effect.count for effect in groups)])
    labels = components(groups[0], groups[1])
    reference = np.full(len(labels), len(labels))
    np.minimum.at(reference, labels[starts[1] :], np.arange(starts[1], starts[2]))
    contrasts = sparse.eye_array(starts[-1], format="csr")
    for index in range(1, len(groups)):
        rows = np.concatenate((np.arange(starts[1]), np.arange(starts[index], starts[index + 1])))
        columns = reference[labels] if index == 1 else np.full(len(rows), starts[index])
        contrasts += sparse.csr_array((np.where(rows < starts[1], 1.0, -1.0), (rows, columns)), shape=contrasts.shape)
    return contrasts


def _own_variances(absorber: Absorber, contrasts: Matrix) -> tuple[Floats, list[Note]]:
    """The diagonal of the inverse of the dummies' cross products, from its blocks around the largest effect."""
    effects, unknown = absorber.effects, np.full(contrasts.shape[0], np.nan)
    if sum(effect.count for effect in effects.others) > DENSE_LEVELS:
        message = f"The effects have null errors: beyond the largest effect, they have over {DENSE_LEVELS:,} levels."
        return unknown, [Note("effect_errors_omitted", message)]
    matrix = absorber.schur.matrix
    values, vectors = np.linalg.eigh(matrix.toarray() if sparse.issparse(matrix) else matrix)
    positive = values > 1e-10
    if effects.largest.count + positive.sum() < effects.parameters:
        message = "The effects overlap beyond a shared constant, so these are one solution of many, with null errors."
        return unknown, [Note("effects_not_unique", message)]
    root = absorber.schur.scale[:, None] * vectors[:, positive] / np.sqrt(values[positive])
    is_largest = np.concatenate([np.full(effect.count, effect is effects.largest) for effect in effects.groups])
    on_largest, on_others = contrasts[:, np.flatnonzero(is_largest)], contrasts[:, np.flatnonzero(~is_largest)]
    shares = sparse.diags_array(1 / absorber.sizes) @ sparse.csr_array(absorber.cross)
    starts = range(0, contrasts.shape[0], 4096)

    def lengths(start: int) -> Floats:
        rows = slice(start, start + starts.step)
        return row_norms((on_others[rows] - on_largest[rows] @ shares) @ root)

    through_others = np.concatenate(parallel_map(lengths, starts, contrasts.shape[0] * len(root)))
    return on_largest.power(2) @ (1 / absorber.sizes) + through_others**2, []
