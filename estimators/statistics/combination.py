"""The mean and variance of a weighted sum of random variables."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats
from estimators.core.display.result import Result
from estimators.errors import InvalidRequest
from estimators.statistics.given import given_list, given_table

# On the scale of correlations, so that a variable's units cannot hide a fault.
_TOLERANCE = 1e-9


@dataclass(frozen=True, kw_only=True)
class LinearCombination(Result):
    """The moments of a weighted sum."""

    main_part = "summary"

    method: str
    mean: float
    variance: float
    std_dev: float


def linear_combination(
    weights: Sequence[float], means: Sequence[float], covariance: Sequence[Sequence[float]], *, constant: float = 0.0
) -> LinearCombination:
    """Of constant + w'X: the mean constant + w'E(X), and the variance w' Var(X) w."""
    factors = given_list("weights", weights)
    size = "weights", len(factors)
    centres, matrix = given_list("means", means, size), given_table("covariance", covariance, size, size)
    _check_covariance(matrix)
    variance = max(float(factors @ matrix @ factors), 0.0)
    mean = math.fsum([constant, *factors * centres])
    return LinearCombination(method="linear_combination", mean=mean, variance=variance, std_dev=math.sqrt(variance))


def _check_covariance(matrix: Floats) -> None:
    variances = np.diagonal(matrix)
    if (variances < 0).any():
        raise _indefinite(f"the variance in row {np.argmin(variances) + 1} is negative")
    scale = np.sqrt(variances)
    bound = np.outer(scale, scale)
    for row, column in np.argwhere(np.abs(matrix) > (1 + _TOLERANCE) * bound)[:1] + 1:
        raise _indefinite(f"row {row}, column {column} implies a correlation outside -1 to 1")
    for row, column in np.argwhere(np.abs(matrix - matrix.T) > _TOLERANCE * bound)[:1] + 1:
        raise InvalidRequest(
            f"covariance is not symmetric: row {row}, column {column} differs from row {column}, column {row}. "
            "Make them equal.",
            field="covariance",
        )
    if np.linalg.eigvalsh(matrix / np.where(bound > 0, bound, 1))[0] < -_TOLERANCE:
        raise _indefinite("some combination of the variables would have a negative variance")


def _indefinite(cause: str) -> InvalidRequest:
    return InvalidRequest(f"covariance is not positive semidefinite: {cause}. Check its entries.", field="covariance")
