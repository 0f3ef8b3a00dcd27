"""How often to difference a series, by Hyndman and Khandakar's (2008) rules, with D from the seasonal strength."""

import math
from dataclasses import replace

import numpy as np

from estimators.arrays import Floats
from estimators.time_series.arma.orders import Differences
from estimators.time_series.arma.regression import Regression, Timetable
from estimators.time_series.arma.seasons import seasonal_strength
from estimators.time_series.series import rounding_in
from estimators.time_series.unit_root import stationarity_test

_STRONG_SEASON = 0.64
_MOST_REGULAR = 2


def choose_differences(data: Timetable, period: int, seasonal: int | None, most: float) -> Differences:
    """Of what least squares leaves of the series. `seasonal` fixes D, and `most` limits d + D."""
    errors = Regression(data.with_terms(mean=True, drift=False), Differences()).changes
    regressors = data.regressors[:, : len(errors)]
    differences = Differences(0, seasonal or 0, period)
    if (
        seasonal is None
        and _every_season_is_seen(errors, period)
        and seasonal_strength(errors, period) > _STRONG_SEASON
    ):
        differences = _unless_lost(regressors, replace(differences, seasonal=1), differences)
    chosen = differences
    while chosen.regular < _MOST_REGULAR and chosen.count < most and _wanders(chosen.of(errors), data.values):
        chosen, differences = replace(chosen, regular=chosen.regular + 1), chosen
    return _unless_lost(regressors, chosen, differences)


def _every_season_is_seen(values: Floats, period: int) -> bool:
    """Twice, and with a value to spare."""
    seasons = np.bincount(np.flatnonzero(~np.isnan(values)) % period, minlength=period)
    return period > 1 and bool(seasons.min() >= 2 and seasons.sum() > 2 * period)


def _wanders(changes: Floats, levels: Floats) -> bool:
    """Whether KPSS rejects stationarity at 5%."""
    changes = changes[~np.isnan(changes)]
    if len(changes) < 3:
        return False
    lags = int(3 * math.sqrt(len(changes)) / 13)
    test = stationarity_test(changes - changes.mean(), "constant", lags, 4 * rounding_in(levels[~np.isnan(levels)]))
    assert test.critical_values is not None
    return bool(test.statistic > test.critical_values["5%"])


def _unless_lost(regressors: Floats, wanted: Differences, otherwise: Differences) -> Differences:
    """A difference is not taken if it makes a regressor that varies constant."""
    for levels in regressors:
        changes, rounding = wanted.of(levels), 8 * rounding_in(levels[~np.isnan(levels)])
        changes = changes[~np.isnan(changes)]
        if np.nanmax(levels) - np.nanmin(levels) > rounding and (not len(changes) or np.ptp(changes) <= rounding):
            return otherwise
    return wanted
