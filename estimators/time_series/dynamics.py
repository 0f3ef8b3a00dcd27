"""What a change in a regressor does over time, in y = b(L) x + ar_1 L y + ... + ar_p L^p y."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Bools, Floats
from estimators.core.display.result import Result
from estimators.core.records import FromLagZero, Number
from estimators.errors import InvalidRequest
from estimators.notes import Note
from estimators.runtime.budget import check_deadline, check_size
from estimators.runtime.compiled import In1, In2, Out1, kernel
from estimators.time_series.polynomials import flattened, given_coefficients, is_stable, padded, response
from estimators.time_series.series import check_count

UNSTABLE = Note(
    "unstable_process",
    "The lags of the outcome have a root on or inside the unit circle, so effects never settle: "
    "the long run and the mean and median lags are null.",
)
# Against the long run, a weight this small is rounding.
_NEGLIGIBLE = 1e-12
# Multiplications after which the search for the median lag gives up, shared by a batch.
_MOST_WORK = 50_000_000


@dataclass(frozen=True, kw_only=True)
class LagDistribution:
    """From lag 0: `multipliers` follows a unit change that lasts one period, and `cumulative` one that stays."""

    impact: Number
    mean_lag: Number
    median_lag: Number
    multipliers: FromLagZero
    cumulative: FromLagZero


@dataclass(frozen=True, kw_only=True)
class MultipliersResult(LagDistribution, Result):
    """The dynamics that given coefficients imply."""

    main_part = "multipliers"

    long_run: Number
    notes: Sequence[Note]


def multipliers(lag_coefficients: Sequence[float], ar: Sequence[float] = (), horizon: int = 12) -> MultipliersResult:
    """The dynamics of `lag_coefficients` on a regressor, from lag 0, and `ar` on the outcome, from lag 1."""
    check_count("horizon", horizon)
    weights, feedback = given_coefficients("lag_coefficients", lag_coefficients), given_coefficients("ar", ar)
    if not len(weights):
        raise InvalidRequest("lag_coefficients is empty. Give at least that of lag 0.", field="lag_coefficients")
    return lag_dynamics("The lag weights", weights, feedback, is_stable(feedback), horizon)


def lag_dynamics(subject: str, weights: Floats, ar: Floats, stable: Bools, horizon: int) -> MultipliersResult:
    """The long run is b(1) / (1 - sum of ar). The mean and median lag cover all lags, whatever the horizon.

    `weights` is b (..., m), and `subject` names it in notes.
    """
    check_size(2, stable.size * horizon)
    path = response(padded(weights, horizon + 1), ar)
    speed, total = np.where(stable, 1 - ar.sum(axis=-1), np.nan), weights.sum(axis=-1)
    long_run = total / speed
    median = np.empty(stable.shape)
    check_deadline()
    _find_median(flattened(weights), flattened(ar), np.ravel(long_run), _MOST_WORK // stable.size, median.ravel())
    mixed, slow = median == -1, median == -2
    with np.errstate(all="ignore"):
        mean = weights @ np.arange(weights.shape[-1]) / total + ar @ np.arange(1, ar.shape[-1] + 1) / speed
        cumulative = path.cumsum(axis=-1)
    notes = [] if stable.all() or np.isnan(ar).any() else [UNSTABLE]
    if mixed.any():
        message = f"{subject} change sign or sum to zero, so they are no distribution: mean and median lag are null."
        notes.append(Note("lag_weights_change_sign", message))
    if slow.any():
        notes.append(Note("slow_adjustment", f"{subject} die out too slowly to find their mean and median lag."))
    return MultipliersResult(
        impact=path[..., 0][()],
        long_run=long_run[()],
        mean_lag=np.where(median >= 0, mean, np.nan)[()],
        median_lag=np.where(median >= 0, median, np.nan)[()],
        multipliers=path,
        cumulative=cumulative,
        notes=tuple(notes),
    )


@kernel
def _find_median(weights: In2, ar: In2, long_run: In1, work: int, out: Out1) -> None:
    """The first lag that reaches half of the long run: -1 if the weights change sign, -2 if they outlast `work`."""
    count, order = weights.shape[1], ar.shape[1]
    recent = np.empty(order + 1)
    for sample in range(len(out)):
        out[sample] = -1.0 if long_run[sample] == 0 else np.nan
        if not 0 < abs(long_run[sample]) < np.inf:
            continue
        positive = True
        for lag in range(order):
            recent[lag] = 0.0
            positive &= ar[sample, lag] >= 0
        median, reached, out[sample] = -2.0, 0.0, -2.0
        for step in range(count + work // (order + 1)):
            share, left = weights[sample, step] / long_run[sample] if step < count else 0.0, 0.0
            for lag in range(order - 1, -1, -1):
                share += ar[sample, lag] * recent[lag]
                left += abs(recent[lag])
                recent[lag + 1] = recent[lag]
            recent[0] = share
            reached += share
            if share < -_NEGLIGIBLE:
                out[sample] = -1.0
                break
            if median < 0 and reached >= 0.5 - _NEGLIGIBLE:
                median = step
            # Positive coefficients keep positive weights positive, so the tail need not be followed.
            if median >= 0 and step >= count - 1 and (positive or left + share < _NEGLIGIBLE):
                out[sample] = median
                break
