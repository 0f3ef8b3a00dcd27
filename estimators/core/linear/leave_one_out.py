"""The cluster jackknife where leaving a cluster out changes more than its own rows.

That is so with instruments, whose first stage moves, and with effects that cross clusters.
"""

import dataclasses
from collections.abc import Callable

import numpy as np

from estimators.arrays import Floats
from estimators.core.algebra.effects import loose_effects
from estimators.core.algebra.least_squares import Solution
from estimators.core.inference.jackknife import jackknife_changes
from estimators.core.inference.scores import Scores
from estimators.errors import NotIdentified
from estimators.formula.design import Design
from estimators.runtime.budget import check_deadline, check_size


def refitted_changes(
    design: Design, full: Solution, solve: Callable[[Design], Solution]
) -> tuple[Floats, Floats | None]:
    """As `jackknife_changes`. Crossing effects become dummies if that costs less than a fit for each cluster."""
    design.sample.table.require_single()
    clusters, loose = design.clusters[0], loose_effects(design.effects, design.clusters)
    width = sum(effect.count for effect in loose) + design.regressors
    few_levels = width**2 * (design.matrix.shape[1] + 10 * width * clusters.count) < clusters.count * (
        50 * design.matrix.size + 1e7
    )
    as_dummies = few_levels and design.exogenous == design.regressors and not design.trends
    changes, blind = (_through_dummies if as_dummies else _cluster_by_cluster)(design, full, solve)
    basis = full.basis[full.kept]
    whitened = [np.linalg.solve(basis, part[full.kept]).astype(np.float64) for part in (changes, blind)]
    lengths = np.linalg.norm(whitened[1], axis=0)
    return whitened[0], whitened[1][:, lengths > 1e-7] / lengths[lengths > 1e-7] if (lengths > 1e-7).any() else None


def _through_dummies(design: Design, full: Solution, solve: Callable[[Design], Solution]) -> tuple[Floats, Floats]:
    loose = loose_effects(design.effects, design.clusters)
    added = sum(effect.count for effect in loose)
    check_size(added + len(design.matrix), design.matrix.shape[1])
    dummies = [effect.codes == np.arange(effect.count)[:, None] for effect in loose]
    wide = dataclasses.replace(
        design,
        matrix=np.concatenate((*dummies, design.matrix[[*full.kept, -1]]), dtype=np.float64),
        rounding=np.concatenate((np.zeros(added), design.rounding[[*full.kept, -1]])),
        exogenous=added + len(full.kept),
        regressors=added + len(full.kept),
        effects=tuple(effect for effect in design.effects if effect not in loose),
    )
    solution = solve(wide)
    scores = Scores(solution.instruments, solution.residuals, solution.whitener, solution.basis, parameters=0)
    changes, blind = jackknife_changes(scores, wide)
    basis = np.zeros((design.regressors, solution.basis.shape[1]))
    basis[full.kept] = solution.basis[added:]
    return basis @ changes, basis[:, :0] if blind is None else basis @ blind


def _cluster_by_cluster(design: Design, full: Solution, solve: Callable[[Design], Solution]) -> tuple[Floats, Floats]:
    clusters, changes, blind = design.clusters[0], [], [np.empty((design.regressors, 0))]
    dropped = np.setdiff1d(np.arange(design.regressors), full.kept)
    for cluster in range(clusters.count):
        check_deadline()
        rows = np.flatnonzero(clusters.codes != cluster)
        matrix = design.matrix.take(rows, axis=1)
        matrix[dropped] = 0
        weights = None if design.weights is None else design.weights[rows]
        effects = tuple(effect.take(rows) for effect in design.effects)
        trends = tuple(trend.take(rows) for trend in design.trends)
        try:
            solution = solve(
                dataclasses.replace(design, matrix=matrix, weights=weights, effects=effects, trends=trends)
            )
        except NotIdentified:
            raise NotIdentified(
                f"Without {clusters.name} '{clusters.level(cluster)}' the instruments identify nothing, so there is no "
                "jackknife. Use vcov 'cluster'.",
                field="vcov",
            ) from None
        changes.append(solution.coefficients - full.coefficients)
        # An alias has a one on its dropped column, whose own scale makes it a direction of unit length or so.
        lost = np.setdiff1d(np.arange(design.regressors), solution.kept)
        blind.append(solution.aliases * np.linalg.norm(full.basis[lost], axis=1))
    return np.array(changes).T, np.concatenate(blind, axis=1)
