"""Intervals that cover several estimates at once: the sup-t band (Montiel Olea and Plagborg-Møller, 2019)."""

import math

import numpy as np

from estimators.arrays import Floats
from estimators.core.inference.estimates import Estimates
from estimators.core.inference.p_values import critical_value, t_probability
from estimators.runtime.budget import check_deadline

_DRAWS, _RUN_DRAWS = 100_000, 5_000


def uniform_band(estimates: Estimates, level: float, seed: int) -> tuple[Floats, Floats]:
    """The lower and upper ends. The critical value is the quantile of the largest |t| in draws from the covariance.

    Estimates with no error are left out, and have no ends. For a single sample.
    """
    errors = estimates.std_errors
    usable = np.isfinite(errors)
    if not usable.any():
        return errors, errors
    directions = estimates.root[usable] / errors[usable, None]
    largest = _largest_statistics(directions @ directions.T, estimates.df, seed)
    # The level of each interval alone. It lies between the joint level and Šidák's, whatever the draws say.
    each = 1 - float(t_probability(np.quantile(largest, level), estimates.df))
    each = min(max(each, level), level ** (1 / len(directions)))
    half = critical_value(each, estimates.degrees) * errors
    return estimates.values - half, estimates.values + half


def _largest_statistics(correlations: Floats, df: float, seed: int) -> Floats:
    values, vectors = np.linalg.eigh(correlations)
    # The symmetric root is unique, so the same seed gives the same band for rows in any order.
    root = vectors * np.sqrt(np.where(values > 1e-10, values, 0)) @ vectors.T
    random, largest = np.random.default_rng(seed), np.empty((_DRAWS // _RUN_DRAWS, _RUN_DRAWS))
    for run in largest:
        check_deadline()
        run[:] = np.abs(root @ random.standard_normal((len(root), _RUN_DRAWS))).max(axis=0)
    scales = 1.0 if df == math.inf else np.sqrt(random.chisquare(df, _DRAWS) / df)
    return largest.ravel() / scales
