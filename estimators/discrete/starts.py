"""Where the search for a maximum starts, in Poisson and binary models."""

import dataclasses
from collections.abc import Callable

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.core.algebra.absorb import Effects
from estimators.core.ml.absorbed import AbsorbedModel
from estimators.core.ml.index_model import MANY_ROWS, THINNING, IndexModel
from estimators.data.groups import Groups

_SWEEPS = 2
# A step from where a level has little curvature would overshoot.
_LONGEST_STEP = 2.0
# Slopes that spread the index wider than this have met outliers which their own rows lacked.
_WIDEST_START = 30.0


def log_level(model: IndexModel) -> Floats:
    """(...,): the intercept of the model that has nothing else but the offset."""
    if model.offset is None:
        return np.log(model.scale / model.total_weight)
    top = model.offset.max(axis=-1)
    return np.log(model.scale / model.total(np.exp(model.offset - top[..., None]))) - top


def absorbed_start(model: AbsorbedModel) -> Floats:
    """Rough slopes, and effects that match each level's total in turn."""
    slopes, weights = _rough_slopes(model, absorbed_start), 1.0 if model.weights is None else model.weights
    level, groups = log_level(model), model.effects.groups
    mean = model.view.combination(slopes)
    mean += level if model.offset is None else level + model.offset
    np.maximum(np.exp(mean, out=mean), 1e-100, out=mean)
    mean *= weights
    counts = [effect.totals(weights * model.outcome) for effect in groups]
    levels = [np.zeros(effect.count) for effect in groups]
    for _ in range(_SWEEPS if len(groups) > 1 else 1):
        for effect, count, values in zip(groups, counts, levels, strict=True):
            ratios = count / effect.totals(mean)
            mean *= ratios.take(effect.codes)
            values += np.log(ratios)
    levels[0] += level
    return np.concatenate((slopes, *levels))


def binary_start(model: AbsorbedModel) -> Floats:
    """Rough slopes, and a Newton step in each effect in turn, which costs a fraction of one in them all."""
    slopes, groups = _rough_slopes(model, binary_start), model.effects.groups
    index, scores, curvature = model.view.combination(slopes), *np.empty((2, model.view.rows))
    level = model.family.link(model.total(model.outcome) / model.total_weight)
    index += level

    def differentiate(rows: slice) -> None:
        run = model.run(slopes, index, model.view, rows)
        scores[rows], curvature[rows] = run.scores, run.curvature

    levels = []
    for effect in groups:
        model.over_rows(differentiate)
        levels.append(np.clip(effect.totals(scores) / effect.totals(curvature), -_LONGEST_STEP, _LONGEST_STEP))
        index += levels[-1].take(effect.codes)
    levels[0] += level
    return np.concatenate((slopes, *levels))


def rows_of_few_levels(effect: Groups) -> Ints | None:
    """Those of one level in THINNING, or None where that would save little."""
    if len(effect.codes) < MANY_ROWS or effect.count < THINNING:
        return None
    rows = np.flatnonzero((np.arange(effect.count) % THINNING == 0).take(effect.codes))
    return rows if 2 * len(rows) <= len(effect.codes) else None


def _rough_slopes(model: AbsorbedModel, start: Callable[[AbsorbedModel], Floats]) -> Floats:
    """From the rows of a few levels, which saves about half of the passes; zero where those are no guide."""
    zero, rows = np.zeros(model.slopes), rows_of_few_levels(model.effects.largest)
    if rows is None or not len(zero):
        return zero
    # A level whose outcomes are all at a limit in these rows would have no finite effect.
    groups, outcome = (effect.take(rows) for effect in model.effects.groups), model.outcome[rows]
    distances = [outcome] if model.family.counts else [outcome, 1 - outcome]
    finite = [effect for effect in groups if all(effect.totals(distance).all() for distance in distances)]
    thin = dataclasses.replace(model.thinned(rows), effects=Effects(finite))
    rough = thin.rough_maximum(start(thin))
    slopes, step = rough.parameters[: len(zero)], rough.step[: len(zero)]
    if not (rough.converged and model.is_settled(step)):
        return zero
    return slopes + step if np.ptp(model.view.combination(slopes)) < _WIDEST_START else zero
