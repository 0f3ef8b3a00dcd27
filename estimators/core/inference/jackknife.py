"""The change in the estimates when each cluster is left out, without refitting (MacKinnon, Nielsen and Webb, 2023)."""

from collections.abc import Iterator

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.core.inference.scores import Scores
from estimators.data.groups import Groups
from estimators.errors import Unbatchable
from estimators.formula.design import Design
from estimators.runtime.budget import check_deadline

# A share of the information this small, left by the other clusters, is none.
_NOTHING_LEFT = 1e-9
_BLOCK_CELLS = 2_000_000


def jackknife_changes(scores: Scores, design: Design) -> tuple[Floats, Floats | None]:
    """The changes (..., r, G) in the whitened parameters, and the directions (r, m) that rest on a single cluster.

    Effects must lie within clusters, so that leaving one out does not change how the others are demeaned.
    """
    clusters, view = design.clusters[0], scores.view
    weights = np.ones(view.rows) if design.weights is None else design.weights
    rank, whitener = scores.basis.shape[-1], scores.whitener.swapaxes(-1, -2)
    changes, blind = np.empty((*view.batch, rank, clusters.count)), []
    for members, rows in cluster_blocks(clusters, len(view.pick), len(view.data)):
        check_deadline()

        def by_cluster(columns: Floats, shape: tuple[int, ...] = rows.shape) -> Floats:
            return np.moveaxis(columns.reshape(*columns.shape[:-1], *shape), -2, -3)

        flat = rows.ravel()
        root = np.sqrt(weights[..., None, flat])
        whitened = by_cluster(whitener @ view.block(flat) * root)
        own = whitened @ by_cluster(scores.weighted(None)[..., None, flat] * root).swapaxes(-1, -2)
        values, vectors = np.linalg.eigh(np.eye(rank) - whitened @ whitened.swapaxes(-1, -2))
        lost = values < _NOTHING_LEFT
        if lost.any():
            if view.batch:
                raise Unbatchable
            blind.append(vectors.swapaxes(-1, -2)[lost])
        step = vectors @ (vectors.swapaxes(-1, -2) @ own / np.where(lost, np.inf, values)[..., None])
        changes[..., members] = step[..., 0].swapaxes(-1, -2)
    return changes, np.concatenate(blind).T if blind else None


def cluster_blocks(clusters: Groups, width: int, samples: int = 1) -> Iterator[tuple[Ints, Ints]]:
    """Clusters of one size, and their rows (clusters, size), a few million cells of `width` columns at a time."""
    for size in np.unique(clusters.sizes):
        members = np.flatnonzero(clusters.sizes == size)
        step = max(1, _BLOCK_CELLS // (samples * width * max(int(size), width) + 1))
        for start in range(0, len(members), step):
            block = members[start : start + step]
            yield block, clusters.order[clusters.starts[block, None] + np.arange(size)]
