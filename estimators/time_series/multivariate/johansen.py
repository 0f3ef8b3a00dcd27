"""Johansen's (1991) reduced-rank regression, and his tests of the rank.

P-values come from the gamma distribution with the mean and variance of the statistic's limit. The response surfaces for
those are Doornik's (1998). Their constants were checked against gretl's p-values, and not against the paper.
"""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy import special

from estimators.arrays import Floats
from estimators.core.records import Key, Number, Test
from estimators.time_series.multivariate.regression import Stacked

Trend: TypeAlias = Literal["constant", "restricted_constant", "restricted_trend", "none"]

# For the mean and then the variance, with n common trends: the coefficients of n^2, n, root n, 1, [n = 1] and [n = 2].
_SURFACES: dict[str, dict[str, tuple[tuple[float, ...], ...]]] = {
    "trace": {
        "none": ((2, -1.0, 0, 0.07, 0.07, 0), (3, -0.33, 0, -0.55, 0, 0)),
        "restricted_constant": ((2, 2.01, 0, 0, 0.06, 0.05), (3, 3.6, 0, 0.75, -0.4, -0.3)),
        "constant": ((2, 1.05, 0, -1.55, -0.5, -0.23), (3, 1.8, 0, 0, -2.8, -1.1)),
        "restricted_trend": ((2, 4.05, 0, 0.5, -0.23, -0.07), (3, 5.7, 0, 3.2, -1.3, -0.5)),
    },
    "max_eigenvalue": {
        "none": ((0, 6.0019, -2.7764, -2.7558, 0.67185, 0.1149), (0, 1.8806, 14.714, -15.499, 1.1136, 0.070508)),
        "restricted_constant": (
            (0, 5.9498, -2.3669, 0.43402, 0.04836, 0.018198),
            (0, 2.2231, 12.058, -7.9064, 0.58592, -0.034324),
        ),
        "constant": ((0, 5.8271, -1.5666, -1.6487, -1.6118, -0.25949), (0, 2.0785, 13.074, -9.7846, -3.368, -0.24528)),
        "restricted_trend": (
            (0, 5.8658, -1.7552, 2.5595, -0.34443, -0.077991),
            (0, 1.9955, 12.841, -5.5428, 1.2425, 0.41949),
        ),
    },
}


@dataclass(frozen=True, slots=True, kw_only=True)
class RankTest:
    """That there are `rank` relations at most: against any more by `trace`, and one more by `max_eigenvalue`."""

    rank: Key[int]
    eigenvalue: Number
    trace: Test
    max_eigenvalue: Test


@dataclass(frozen=True)
class Johansen:
    """The squared canonical correlations (..., K) of the changes with the m levels, net of the short-run terms.

    They fall, and the `vectors` (..., m, K) are the levels' combinations that reach them.
    """

    eigenvalues: Floats
    vectors: Floats
    nobs: int

    @classmethod
    def of(cls, stacked: Stacked, levels: int, changes: int) -> "Johansen":
        """The last of the stacked columns are the levels and then the changes. No cross product is formed."""
        reduction, shaped = stacked.independent(range(len(stacked.names))), stacked.factored.view.shaped
        rank, both = len(reduction.kept), levels + changes
        # In this basis, the first axes span the levels.
        whitened = np.linalg.qr(shaped(reduction.rotated[:, -changes:, rank - both : rank]).mT).Q
        axes, correlations, _ = np.linalg.svd(whitened[..., :levels, :], full_matrices=False)
        vectors = shaped(reduction.inverse[:, -both:-changes, -both:-changes]) @ axes
        return cls(np.minimum(correlations**2, 1 - np.finfo(float).eps), vectors, stacked.nobs)

    def tests(self, trend: Trend) -> list[RankTest]:
        gains, count = -self.nobs * np.log1p(-self.eigenvalues), self.eigenvalues.shape[-1]
        return [
            RankTest(
                rank=rank,
                eigenvalue=self.eigenvalues[..., rank][()],
                trace=_test("trace", trend, gains[..., rank:].sum(axis=-1), rank, count),
                max_eigenvalue=_test("max_eigenvalue", trend, gains[..., rank][()], rank, count),
            )
            for rank in range(count)
        ]


def _test(kind: str, trend: Trend, statistic: Floats, rank: int, variables: int) -> Test:
    n = variables - rank
    mean, variance = np.array(_SURFACES[kind][trend]) @ (n * n, n, math.sqrt(n), 1, n == 1, n == 2)
    p_value = special.gammaincc(mean**2 / variance, statistic * mean / variance)
    return Test(
        null=f"the rank is {rank} at most", statistic=statistic, distribution="johansen", df=(), p_value=p_value
    )
