"""Tail probabilities and tests. Tails come from survival functions, so a tiny p-value keeps its digits."""

import math

import numpy as np
from scipy import special

from estimators.arrays import Floats
from estimators.core.records import Alternative, Number, Test


def critical_value(level: float, df: Number) -> Number:
    """The t quantile that leaves (1 - level) / 2 above it; the normal one when `df` is infinite."""
    tail = (1 - level) / 2
    return -special.ndtri(tail) if _is_normal(df) else -special.stdtrit(df, tail)


def t_probability(statistic: Number, df: Number, alternative: Alternative = "two_sided") -> Floats:
    if alternative == "two_sided":
        # The square of t is F, whose tail is the quicker to compute.
        return 2 * special.ndtr(-np.abs(statistic)) if _is_normal(df) else special.fdtrc(1, df, np.square(statistic))
    point = statistic if alternative == "less" else -statistic
    return special.ndtr(point) if _is_normal(df) else special.stdtr(df, point)


def t_test(null: str, statistic: Number, df: Number, alternative: Alternative = "two_sided") -> Test:
    p_value = t_probability(statistic, df, alternative)
    distribution, degrees = ("normal", ()) if _is_normal(df) else ("t", (df,))
    return Test(null=null, statistic=statistic, distribution=distribution, df=degrees, p_value=p_value)


def f_test(null: str, statistic: Number, numerator: float, denominator: float) -> Test:
    p_value = special.fdtrc(numerator, denominator, np.maximum(statistic, 0))
    return Test(null=null, statistic=statistic, distribution="F", df=(numerator, denominator), p_value=p_value)


def chi_squared_test(null: str, statistic: Number, df: float) -> Test:
    p_value = special.chdtrc(df, np.maximum(statistic, 0))
    return Test(null=null, statistic=statistic, distribution="chi_squared", df=(df,), p_value=p_value)


def _is_normal(df: Number) -> bool:
    return isinstance(df, float) and df == math.inf
