"""The Dickey-Fuller regression: the change on deterministic terms, the lagged level and lagged changes."""

import math

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.core.algebra.least_squares import Solution, least_squares
from estimators.core.algebra.qr import merged, triangle
from estimators.core.algebra.view import View
from estimators.core.inference.estimates import row_norms
from estimators.runtime.budget import check_size
from estimators.runtime.threads import parallel_map
from estimators.time_series.null_distributions import Trend

DETERMINISTIC_TERMS = {"none": 0, "constant": 1, "trend": 2}
_BLOCK_ROWS = 8192


def schwert_lags(count: int) -> int:
    return math.ceil(12 * (count / 100) ** 0.25)


def shortest_series(trend: Trend, lags: int) -> int:
    """The length that leaves the regression one degree of freedom."""
    return 2 * lags + DETERMINISTIC_TERMS[trend] + 3


def regression_rows(values: Floats, trend: Trend, lags: int, start: int, stop: int) -> Floats:
    """(..., k + 1, stop - start), for the changes from period `start` on; the change itself is last."""
    terms = DETERMINISTIC_TERMS[trend]
    matrix = np.empty((*values.shape[:-1], terms + lags + 2, stop - start))
    matrix[..., :terms, :] = np.arange(start, stop) ** np.arange(terms)[:, None]
    matrix[..., terms, :] = values[..., start:stop]
    changes = np.diff(values[..., start - lags : stop + 1])
    for lag in range(lags + 1):
        matrix[..., terms + lag if lag else -1, :] = changes[..., lags - lag : changes.shape[-1] - lag]
    return matrix


def level_statistic(solution: Solution, trend: Trend, nobs: int, rounding: Floats) -> tuple[Floats, Floats]:
    """The lagged level's t statistic, and its error over sigma. NaN where the fit leaves only `rounding`."""
    level = DETERMINISTIC_TERMS[trend]
    sigma, unit_error = np.sqrt(solution.ssr / (nobs - len(solution.kept))), row_norms(solution.basis[..., level, :])
    usable = (sigma > rounding) & ~solution.perfect & (level in solution.kept)
    return solution.coefficients[..., level] / np.where(usable, sigma * unit_error, np.nan), unit_error


def augmented_statistic(values: Floats, trend: Trend, lags: int | None, rounding: Floats) -> tuple[Floats, Ints]:
    """The statistic and the lags that it used. Without `lags`, AIC chooses on a common sample, up to Schwert's bound.

    The common sample is factored once. Each chosen model then adds the early rows that its fewer lags set free.
    """
    count, terms = values.shape[-1], DETERMINISTIC_TERMS[trend]
    most = lags if lags is not None else max(min(schwert_lags(count), count // 2 - max(terms, 1) - 1), 0)
    flat, floor = values.reshape(-1, count), np.ravel(rounding)
    common = _compressed(flat, trend, most)
    chosen = np.full(len(flat), most) if lags is not None else _best_by_aic(common, terms, count - 1 - most)
    statistic = np.empty(len(flat))
    for used in np.unique(chosen).tolist():
        samples = chosen == used
        early = regression_rows(flat[samples], trend, used, used, most)
        matrix = np.concatenate((common[samples][:, [*range(terms + used + 1), -1]], early), axis=-1)
        solution = least_squares(matrix, constant=False)
        statistic[samples] = level_statistic(solution, trend, count - 1 - used, floor[samples])[0]
    return statistic.reshape(values.shape[:-1]), chosen.reshape(values.shape[:-1])


def _compressed(values: Floats, trend: Trend, lags: int) -> Floats:
    """The triangle of the regression's rows, a block at a time, so that the matrix of lags is never held whole."""
    changes, width = values.shape[-1] - 1, lags + 4
    step = max(_BLOCK_ROWS, 16 * width)
    check_size(width, len(values) * min(step, changes))

    def factor(start: int) -> Floats:
        return triangle(View.of(regression_rows(values, trend, lags, start, min(start + step, changes))))

    return merged(parallel_map(factor, range(lags, changes, step), values.size * width))


def _best_by_aic(common: Floats, terms: int, nobs: int) -> Ints:
    """The change's coordinates past the first k columns are the residual of the regression on those k."""
    ssr = np.square(common[:, -1, :terms:-1]).cumsum(axis=-1)[:, ::-1]
    with np.errstate(divide="ignore"):
        return np.argmin(nobs * np.log(ssr) + 2 * np.arange(ssr.shape[-1]), axis=-1)
