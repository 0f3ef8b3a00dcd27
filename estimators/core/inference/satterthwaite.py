"""Satterthwaite's degrees of freedom for any contrast of a CR2 fit (Bell and McCaffrey, 2002).

A contrast's estimated variance is a sum over clusters of (p_g'u)^2, in the errors u. With P_gh = p_g'p_h, the
chi-squared of the same mean and variance has tr(P)^2 / tr(P^2) degrees of freedom.
"""

from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats
from estimators.runtime.budget import check_deadline

_RUN_CLUSTERS = 64
_BLOCK_CELLS = 2_000_000


@dataclass(frozen=True, slots=True)
class Satterthwaite:
    """For a contrast c of the r whitened parameters, P_gg is c' own[g] c, with `own` (G, r, r).

    Between clusters, P_gh is (loadings[g] c)' coupling (loadings[h] c), with `loadings` (G, m, r).
    """

    own: Floats
    loadings: Floats
    coupling: Floats

    def degrees(self, contrasts: Floats) -> Floats:
        """(q,), of the rows of `contrasts` (q, r), each at any scale."""
        count, width, _ = self.loadings.shape
        step = max(_BLOCK_CELLS // ((count + width) * max(width, _RUN_CLUSTERS)), 1)
        found = np.empty(len(contrasts))
        with np.errstate(divide="ignore", invalid="ignore"):
            units = contrasts / np.linalg.norm(contrasts, axis=1, keepdims=True)
            for start in range(0, len(units), step):
                found[start : start + step] = self._degrees(units[start : start + step])
        return found

    def _degrees(self, contrasts: Floats) -> Floats:
        diagonal = np.vecdot(_each_times(self.own, contrasts), contrasts[:, None])
        # Degrees of freedom ignore the scale, and fourth powers of it might overflow.
        trace = diagonal.sum(axis=1, keepdims=True)
        loadings = _each_times(self.loadings, contrasts) / np.sqrt(trace)[..., None]
        degrees: Floats = 1 / (np.square(diagonal / trace).sum(axis=1) + 2 * self._pairs(loadings))
        return degrees

    def _pairs(self, loadings: Floats) -> Floats:
        """The sum of P_gh^2 over h < g. Taking the diagonal out of a whole sum would cancel at high leverage."""
        contrasts, count, width = loadings.shape
        total, earlier = np.zeros(contrasts), np.zeros((contrasts, width, width))
        for start in range(0, count, _RUN_CLUSTERS):
            check_deadline()
            run = loadings[:, start : start + _RUN_CLUSTERS]
            coupled = run @ self.coupling
            total += np.square(np.tril(coupled @ run.mT, -1)).sum(axis=(1, 2))
            total += (coupled @ earlier * coupled).sum(axis=(1, 2))
            earlier += run.mT @ run
        return total


def _each_times(matrices: Floats, contrasts: Floats) -> Floats:
    """(q, G, m), from (G, m, r) and (q, r)."""
    count, width, rank = matrices.shape
    return (contrasts @ matrices.reshape(count * width, rank).T).reshape(len(contrasts), count, width)
