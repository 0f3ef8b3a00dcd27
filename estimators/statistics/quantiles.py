"""Quantiles of sorted values, under weights."""

import numpy as np

from estimators.arrays import Floats


def interpolated_quantiles(ordered: Floats, shares: Floats, counts: Floats | None = None) -> Floats:
    """R's type 7, of the values each repeated `counts` times."""
    ends = None if counts is None else np.cumsum(counts)
    positions = shares * ((len(ordered) if ends is None else ends[-1]) - 1)
    sides = np.array([np.floor(positions), np.ceil(positions)])
    below, above = ordered[sides.astype(np.int64) if ends is None else np.searchsorted(ends, sides, side="right")]
    quantiles: Floats = below + (positions - sides[0]) * (above - below)
    return quantiles


def weighted_quantiles(ordered: Floats, shares: Floats, weights: Floats) -> Floats:
    """Stata's: the first value whose cumulative share passes p or, at exactly p, its midpoint with the next."""
    ends = np.cumsum(weights)
    targets = shares * ends[-1]
    # "Exactly" allows for the rounding of the running sum, so that the unit of the weights does not matter.
    slack = (len(ordered) + 4) * np.finfo(np.float64).eps * ends[-1] * np.where((shares > 0) & (shares < 1), 1, 0)
    sides = np.searchsorted(ends[:-1], [targets - slack, targets + slack], side="right")
    return np.where(shares == 1, ordered[-1], ordered[sides].mean(axis=0))
