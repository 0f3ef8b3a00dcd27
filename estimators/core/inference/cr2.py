"""Bell and McCaffrey's (2002) clustered errors, in Pustejovsky and Tipton's (2018) form for weights and effects.

With H the hat matrix, a cluster's residuals are multiplied by the inverse root of its block of (I - H)(I - H)'. That
makes the variance unbiased for independent errors of equal variance. The block is the identity outside the span of
the cluster's columns, so the work is done in a basis of that span, and never in its rows by its rows.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.core.algebra.absorb import Effects
from estimators.core.algebra.effects import finest_effects, loose_effects
from estimators.core.algebra.least_squares import Factored
from estimators.core.algebra.trends import Trends
from estimators.core.inference.jackknife import cluster_blocks
from estimators.core.inference.satterthwaite import Satterthwaite
from estimators.core.inference.scores import Scores
from estimators.data.groups import Groups
from estimators.errors import LimitExceeded
from estimators.formula.design import Design, Trend
from estimators.runtime.budget import check_deadline, check_size, current_budget

# Of a block's eigenvalues, which are about one. Below this, the model fits that direction of the cluster exactly.
_EXACT_FIT = 1e-10
_MOST_DUMMIES = 2_000
_OTHER_VCOV = "Use vcov 'cluster_jackknife' or 'cluster'."


def adjusted_scores(scores: Scores, design: Design) -> tuple[Floats, Satterthwaite]:
    """Each cluster's adjusted score (r, G) in the whitened parameters, and their degrees of freedom."""
    design.sample.table.require_single()
    clusters, weights, rank = design.clusters[0], design.weights, scores.basis.shape[-1]
    columns, residuals = scores.whitener.T @ scores.view.block(slice(None)), scores.weighted(None)
    if loose_effects(design.effects, design.clusters) or _trends(design, nested=False):
        columns = np.vstack((columns, _crossing_columns(design)))
    if weights is not None and design.weight_type == "frequency":
        columns, residuals, weights = columns * np.sqrt(weights), residuals * np.sqrt(weights), None
    width, nested = len(columns), _NestedColumns.of(design, weights)
    if weights is None:
        spread, coupling = np.eye(width), -np.eye(width)
    else:
        spread = (columns * weights**2) @ columns.T
        coupling = np.block([[spread, -np.eye(width)], [-np.eye(width), np.zeros((width, width))]])
    _check_size(rank, clusters.count * (rank + len(coupling)), f"{clusters.count:,} clusters of {width:,} columns")
    sums, own = np.empty((clusters.count, rank)), np.empty((clusters.count, rank, rank))
    loadings = np.empty((clusters.count, len(coupling), rank))
    for members, rows in cluster_blocks(clusters, 2 * (width + (0 if nested is None else nested.width)) + 1):
        check_deadline()
        local = columns.T[rows] if nested is None else np.concatenate((columns.T[rows], nested.at(rows)), axis=-1)
        parts = _in_span(local, None if weights is None else weights[rows], residuals[rows])
        sums[members], own[members], loadings[members] = _adjusted(*parts, spread, rank)
    return sums.T, Satterthwaite(own, loadings, coupling)


def _in_span(columns: Floats, weights: Floats | None, residuals: Floats) -> tuple[Floats, Floats | None, Floats]:
    """Some clusters' columns (c, m, l), those times the weights, and the residuals, in a basis of their span."""
    width = columns.shape[-1]
    weighted = [] if weights is None else [columns * weights[..., None]]
    joined = np.concatenate((columns, *weighted, residuals[..., None]), axis=-1)
    if joined.shape[1] > joined.shape[2]:
        joined = np.asarray(np.linalg.qr(joined, mode="r"))
    return joined[..., :width], None if weights is None else joined[..., width:-1], joined[..., -1]


def _adjusted(
    columns: Floats, weighted: Floats | None, residuals: Floats, spread: Floats, rank: int
) -> tuple[Floats, Floats, Floats]:
    """The clusters' scores, and their parts of `Satterthwaite`.

    The first columns are the Z that all clusters share, with Z'WZ = I and Z'WWZ = `spread`. Any others are nested.
    """
    width, pulls = len(spread), columns if weighted is None else weighted
    common, common_pulls = columns[..., :width], pulls[..., :width]
    block = np.eye(columns.shape[1]) - columns @ pulls.mT
    if weighted is not None:
        block = block @ block.mT + common @ (spread - common_pulls.mT @ common_pulls) @ common.mT
    values, vectors = np.linalg.eigh(block)
    free = values > _EXACT_FIT
    turned = vectors.mT @ pulls[..., :rank] * free[..., None]
    adjusted = vectors @ (turned / np.sqrt(np.where(free, values, 1))[..., None])
    loadings = common.mT @ adjusted
    if weighted is not None:
        within = adjusted - pulls[..., width:] @ (columns[..., width:].mT @ adjusted)
        loadings = np.concatenate((loadings, common_pulls.mT @ within), axis=1)
    return np.vecmat(residuals, adjusted), turned.mT @ turned, loadings


def _trends(design: Design, *, nested: bool) -> list[Trend]:
    return [trend for trend in design.trends if design.effects[trend.effect].nested_in(design.clusters[0]) == nested]


def _centred(groups: Groups, trend: Trend) -> Floats:
    """A trend about the mean of each level, and zero in a level where only rounding moves it."""
    values = trend.values - (groups.totals(trend.values) / groups.sizes)[groups.codes]
    varies = groups.totals(values**2) > (10 * trend.rounding) ** 2 * groups.totals(trend.values**2)
    return values * varies[groups.codes]


def _dummy_terms(design: Design, effects: Sequence[Groups], trends: Sequence[Trend]) -> list[tuple[Groups, Floats]]:
    """Effects and slopes alike have a column for each level, which holds these values in its rows."""
    sloped = [(design.effects[trend.effect], trend) for trend in trends]
    return [(effect, np.ones(len(effect.codes))) for effect in effects] + [(own, _centred(own, t)) for own, t in sloped]


def _crossing_columns(design: Design) -> Floats:
    """(L, n): the dummies of what crosses the clusters, less what is nested in them, and orthonormal."""
    terms = _dummy_terms(design, loose_effects(design.effects, design.clusters), _trends(design, nested=False))
    count, rows = sum(groups.count for groups, _ in terms), design.matrix.shape[-1]
    _check_size(count, rows, f"{count:,} absorbed levels that cross the clusters", _MOST_DUMMIES)
    matrix, start, before = np.zeros((count, rows)), 0, None
    for groups, values in terms:
        matrix[start + groups.codes, np.arange(rows)] = values
        start += groups.count
    if nested := [effect for effect in design.effects if effect.nested_in(design.clusters[0])]:
        absorber = Effects(nested).weighted(design.weights)
        trends = [replace(own, effect=nested.index(design.effects[own.effect])) for own in _trends(design, nested=True)]
        absorbed = Trends(absorber, trends).absorb(matrix)[0] if trends else absorber.absorb(matrix)
        matrix, before = absorbed.matrix, absorbed.before
    whitener = Factored(matrix, design.weights, constant=False, before=before).reduce(range(count)).inverse[0]
    columns: Floats = whitener.T @ matrix
    return columns


class _NestedColumns:
    """The dummies of the effects that lie within clusters. Each cluster numbers its own levels from zero."""

    def __init__(self, terms: Sequence[tuple[Groups, Floats]], clusters: Groups, weights: Floats) -> None:
        self._weights = weights
        self._terms: list[tuple[Ints, Floats]] = []
        counts = np.zeros(clusters.count, dtype=np.int64)
        for groups, values in terms:
            owners = replace(clusters, codes=clusters.codes[groups.examples])
            places = np.empty(groups.count, dtype=np.int64)
            places[owners.order] = np.arange(groups.count) - np.repeat(owners.starts[:-1] - counts, owners.sizes)
            lengths = np.sqrt(groups.totals(weights * values**2))
            self._terms.append((places[groups.codes], values / np.where(lengths > 0, lengths, 1)[groups.codes]))
            counts += owners.sizes
        self.width = int(counts.max())
        cause = f"{self.width:,} absorbed levels in one cluster, within which the weights vary"
        _check_size(2 * self.width, int(clusters.sizes.max()), cause, _MOST_DUMMIES)

    @classmethod
    def of(cls, design: Design, weights: Floats | None) -> "_NestedColumns | None":
        """None where they change nothing: H splits them off exactly, unless the weights vary within their levels."""
        nested = [effect for effect in design.effects if effect.nested_in(design.clusters[0])]
        if weights is None or all(effect.fixes(weights) for effect in nested):
            return None
        terms = _dummy_terms(design, finest_effects(nested), _trends(design, nested=True))
        return cls(terms, design.clusters[0], weights)

    def at(self, rows: Ints) -> Floats:
        """(c, m, l), for clusters whose `rows` are (c, m). Columns are orthonormal under the weights, or zero."""
        columns = np.zeros((*rows.shape, max(int(places[rows].max()) for places, _ in self._terms) + 1))
        for places, values in self._terms:
            np.put_along_axis(columns, places[rows, None], values[rows, None], axis=-1)
        if len(self._terms) == 1:
            return columns
        squares, vectors = np.linalg.eigh(columns.mT @ (columns * self._weights[rows, None]))
        whitened: Floats = columns @ (vectors / np.sqrt(np.where(squares > _EXACT_FIT, squares, np.inf))[:, None])
        return whitened


def _check_size(columns: int, rows: int, cause: str, most: float = np.inf) -> None:
    """The usual mend, to absorb more, would not help here."""
    refusal = LimitExceeded(f"The model is too large for vcov 'CR2', with {cause}. {_OTHER_VCOV}", field="vcov")
    if columns > most or columns * rows > current_budget().design_cells:
        raise refusal
    check_size(columns, rows)
