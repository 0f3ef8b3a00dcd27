"""Nearest-neighbour matching with replacement (Abadie and Imbens, 2006 and 2011).

Each row gives a weight of one to its matches, in equal parts. For a row, let K be the sum of the parts that it gets and
K' the sum of their squares. Over N rows with their own effects t, the variance of the mean effect is

    (sum of (t - mean t)^2  +  sum of (K^2 - K' + 2 K) s^2) / N^2,

where s^2 is a row's variance given its covariates. The term 2 K is for a row whose own effect is among the t.
"""

import math
from typing import NamedTuple

import numpy as np

from estimators.arrays import Floats
from estimators.causal.observational.neighbours import Points
from estimators.causal.observational.study import ARM_NAMES, CONTROL, TREATED, Study
from estimators.core.algebra.least_squares import Factored
from estimators.errors import NotIdentified
from estimators.runtime.budget import check_size
from estimators.runtime.threads import parallel_map

# A row's variance is that of itself and its two nearest.
_VARIANCE_ROWS = 3
# In standard deviations: the rounding of the distance itself.
_LEAST_TOLERANCE = 1e-12


class Matched(NamedTuple):
    """`balancing` (n,) is the weight that each row has in the comparison: 1 over the treated, -1 over the controls."""

    estimate: float
    variance: float
    balancing: Floats


def match(study: Study, columns: list[int], neighbours: int, bias_correction: bool) -> Matched:
    """On the design's `columns`, of which the first is the intercept."""
    for arm in study.imputing_arms:
        study.require_rows(arm, _VARIANCE_ROWS, "matching")
        study.require_rows(arm, neighbours, "this count of neighbours", "Lower neighbours.")
    coordinates, tolerance = _whitened(study, columns)
    points = parallel_map(lambda own: Points.of(coordinates, np.flatnonzero(own)), study.members, coordinates.size)
    y = study.design.y - study.design.y[0]
    uses = study.dummy.copy() if study.on_treated else np.ones(len(y))
    effects, noise = [], 0.0
    for arm in study.imputing_arms:
        donors, takers = points[arm], points[1 - arm]
        matches = donors.nearest(takers.places, neighbours, tolerance)
        sizes = matches @ donors.counts
        used = (takers.counts / sizes) @ matches
        squared = (takers.counts / sizes**2) @ matches
        uses[donors.rows] += used[donors.groups.codes]
        values = _corrected(study, columns, arm, donors, used) if bias_correction else y
        imputed = matches @ donors.totals(values) / sizes
        gaps = values[takers.rows] - imputed[takers.groups.codes]
        effects.append(gaps if arm == CONTROL else -gaps)
        factors = used**2 - squared + (0 if study.on_treated else 2 * used)
        noise += _summed_variances(donors, y, factors * donors.counts, tolerance)
    own = np.concatenate(effects)
    estimate, count = float(own.mean()), len(own)
    variance = (float(np.square(own - estimate).sum()) + noise) / count**2
    return Matched(estimate, variance, np.where(study.members[TREATED], uses, -uses) / count)


def _whitened(study: Study, columns: list[int]) -> tuple[Floats, float]:
    """(k, n) coordinates in which Mahalanobis distance is Euclidean, and the most that rounding adds to a distance."""
    design, covariates = study.design, columns[1:]
    if not covariates:
        return np.zeros((1, design.nobs)), 0.0
    check_size(len(covariates), design.nobs)
    solution = Factored(design.matrix, constant=True, rounding=design.rounding).solve(columns)
    # The first direction is the constant's.
    whitener = solution.whitener[:, 1:] * math.sqrt(design.nobs)
    coordinates = np.array([solution.instruments.combination(direction) for direction in whitener.T])
    errors = design.rounding[covariates] * [np.abs(design.matrix[column]).max() for column in covariates]
    return coordinates, float(errors @ np.linalg.norm(whitener[1:], axis=1)) + _LEAST_TOLERANCE


def _corrected(study: Study, columns: list[int], arm: int, donors: Points, used: Floats) -> Floats:
    """(n,): y less its regression within the arm, whose rows are weighted by their use as matches."""
    weights = np.zeros(study.design.nobs)
    weights[donors.rows] = used[donors.groups.codes]
    solution = study.factor(weights).solve(columns)
    rank = len(solution.kept)
    if rank < len(columns) and rank < len(study.factor(weights + study.members[1 - arm]).reduce(columns).kept):
        raise NotIdentified(
            f"The {ARM_NAMES[arm]} rows that serve as matches are too few or too alike to give every covariate a "
            "slope. Raise neighbours, use fewer covariates, or remove bias_correction.",
            field="bias_correction",
        )
    return solution.residuals


def _summed_variances(points: Points, y: Floats, factors: Floats, tolerance: float) -> float:
    """The sum of `factors` (P,) times the variance of y among the rows nearest to each point, its own included."""
    needed = np.flatnonzero(factors)
    if not len(needed):
        return 0.0
    sums = points.totals(y)
    means = sums / points.counts
    within = points.groups.totals(np.square(y[points.rows] - means[points.groups.codes]))
    near = points.nearest(points.places[needed], _VARIANCE_ROWS, tolerance)
    sizes = near @ points.counts
    centres = near @ sums / sizes
    asker, point = near.nonzero()
    squares = within[point] + points.counts[point] * np.square(means[point] - centres[asker])
    return float(factors[needed] @ (np.bincount(asker, squares) / (sizes - 1)))
