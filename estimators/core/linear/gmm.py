"""The second step of linear GMM (Hansen, 1982), from the moments at the first.

The moments are turned so that the first r just identify the coefficients, and move one for one with a step along the
first solution's basis. The others are the surplus. Efficient weighting takes from the first what the surplus predicts
of them, so only the covariance of the surplus is inverted.
"""

from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats
from estimators.core.inference.estimates import Estimates, row_norms
from estimators.lazy import lazy

# Against the largest, a combination of the surplus with a smaller standard error has none but rounding.
_SINGULAR = 1e-10


@dataclass(frozen=True)
class Moments:
    """l turned moments with their covariance, of which the first `rank` just identify."""

    estimates: Estimates
    rank: int

    @lazy
    def surplus(self) -> Estimates:
        return self.estimates.select(range(self.rank, len(self.estimates.names)))

    @lazy
    def _whitener(self) -> Floats:
        """(..., s, s): a root of the inverse covariance of the surplus, with a zero row for each rank that it lacks."""
        vectors, values, _ = np.linalg.svd(self.surplus.root, full_matrices=False)
        whitener: Floats = vectors.mT / np.where(values > _SINGULAR * values[..., :1], values, np.inf)[..., None]
        return whitener

    @property
    def first_influence(self) -> Floats:
        """(r, l): how the first step's solution moves with the moments."""
        return np.eye(self.rank, len(self.estimates.names))

    @lazy
    def influence(self) -> Floats:
        """(..., r, l): how the second step's solution moves with the moments, at a fixed weight."""
        overlap = self.estimates.root[..., : self.rank, :] @ (self._whitener @ self.surplus.root).mT
        prediction = overlap @ self._whitener
        own = np.broadcast_to(np.eye(self.rank), (*prediction.shape[:-1], self.rank))
        return np.concatenate((own, -prediction), axis=-1)

    @property
    def step(self) -> Floats:
        """(..., r): from the first solution to the second."""
        return np.matvec(self.influence[..., self.rank :], self.surplus.values)

    @property
    def criterion(self) -> Floats:
        """Hansen's J. NaN if the covariance of the surplus is singular."""
        whitened = np.matvec(self._whitener, self.surplus.values)
        return np.where(self._whitener.any(axis=-1).all(axis=-1), row_norms(whitened) ** 2, np.nan)[()]

    @property
    def weighted_surplus(self) -> Floats:
        """(..., s): the weight times the moments at the second solution, which is zero but for the surplus."""
        return np.vecmat(np.matvec(self._whitener, self.surplus.values), self._whitener)

    def windmeijer_influence(self, drift: Floats) -> Floats:
        """`influence`, and what reaches the second solution through a weight that rests on the first.

        Column j of `drift` (..., l, r) is minus the derivative of the moments' covariance along direction j, times the
        weighted moments. The sandwich of this influence is Windmeijer's (2005) covariance.
        """
        return self.influence + self.influence @ drift @ self.first_influence


def complement(directions: Floats) -> Floats:
    """(..., l, l - r): an orthonormal basis of what the independent `directions` (..., l, r) leave out."""
    return np.linalg.qr(directions, mode="complete").Q[..., directions.shape[-1] :]
