"""How long a series' seasonal cycle is, and how strong."""

import math

import numpy as np

from estimators.arrays import Floats
from estimators.errors import InvalidData
from estimators.formula.sample import Sample

_BY_FREQUENCY = {"quarter": 4, "month": 12, "week": 52, "day": 7}
# The days in a step, and the steps in its cycle: a year, a week of days, or a day of hours and their parts.
_BY_DAYS = {365.25 / steps: steps for steps in (2, 4, 12, 13, 26, 52)} | {1: 7, 1 / 24: 24, 1 / 48: 48, 1 / 96: 96}
_WORKING_WEEK = 5
_SEASONAL_WINDOW, _PASSES = 11, 2
_REFILLS = 5


def season_length(sample: Sample, period: int | None) -> int | None:
    """The `period` that was asked for, or else the calendar's."""
    if period == _WORKING_WEEK and sample.timeline.trading_days and not _keeps_weekdays(sample):
        raise InvalidData(
            f"'{sample.spec.time}' skips some weekdays, so a season of {_WORKING_WEEK} periods slips at each. Give "
            "those days rows with an empty value, or set frequency to 'consecutive' to count the rows as they stand.",
            field="period",
            column=sample.spec.time,
        )
    return period or _calendar_period(sample)


def _keeps_weekdays(sample: Sample) -> bool:
    """Whether trading days that are five periods apart always share a weekday."""
    days = np.floor(sample.table[sample.spec.time or ""].local[sample.rows]).astype("datetime64[D]")
    weekdays = np.busday_count(days.min(), days)
    return not np.ptp((weekdays - sample.timeline.periods) % _WORKING_WEEK)


def _calendar_period(sample: Sample) -> int | None:
    """None for years, for plain counts, and for trading days whose weeks differ in length."""
    spec, timeline = sample.spec, sample.timeline
    if spec.time is None:
        return None
    if timeline.trading_days:
        return _WORKING_WEEK if _keeps_weekdays(sample) else None
    if spec.frequency not in (None, "consecutive"):
        return _BY_FREQUENCY.get(spec.frequency or "")
    column = sample.table[spec.time]
    times = column.values[sample.rows[[timeline.periods.argmin(), timeline.periods.argmax()]]]
    if column.traits.scale is not None:
        times = np.array(column.traits.scale)[times.astype(np.int64)]
    days = float(times[1] - times[0]) / int(np.ptp(timeline.periods))
    if column.kind == "number" and column.labels is None and 1500 < times[0] < times[1] < 2300:
        # Decimal years.
        days = days * 365.25 if days > 1 / 60 else math.nan
    elif column.kind != "date" and column.traits.period is None:
        return None
    return next((period for step, period in _BY_DAYS.items() if abs(days / step - 1) < 0.025), None)


def seasonal_strength(values: Floats, period: int) -> float:
    """The share of the detrended variance that is seasonal (Wang, Smith and Hyndman, 2006). Holes are NaN."""
    seen, time = ~np.isnan(values), np.arange(len(values))
    centred = values - values[seen].mean()
    filled = np.interp(time, time[seen], centred[seen])
    for _ in range(1 if seen.all() else _REFILLS):
        trend, seasonal = _decomposed(filled, period)
        filled = np.where(seen, centred, trend + seasonal)
    detrended = (centred - trend)[seen]
    return float(1 - np.var(detrended - seasonal[seen]) / np.var(detrended)) if np.ptp(detrended) else 0.0


def _decomposed(values: Floats, period: int) -> tuple[Floats, Floats]:
    """The trend and the seasonal part by STL (Cleveland, Cleveland, McRae and Terpenning, 1990), without robustness."""
    count, trend = len(values), np.zeros(len(values))
    trend_window = math.ceil(1.5 * period / (1 - 1.5 / _SEASONAL_WINDOW)) | 1
    years, longer = divmod(count, period)
    for _ in range(_PASSES):
        table = np.resize(values - trend, (years + 1, period)).T
        # Each season's own values are smoothed, to a year beyond either end.
        cycles = np.zeros((period, years + 3))
        cycles[:longer] = _loess(table[:longer], _SEASONAL_WINDOW, linear=False, beyond=1)
        cycles[longer:, :-1] = _loess(table[longer:, :-1], _SEASONAL_WINDOW, linear=False, beyond=1)
        extended = low = cycles.T.ravel()[: count + 2 * period]
        for width in (period, period, 3):
            low = np.convolve(low, np.full(width, 1 / width), mode="valid")
        seasonal = extended[period:-period] - _loess(low, period | 1, linear=True)
        trend = _loess(values - seasonal, trend_window, linear=True)
    return trend, seasonal


def _loess(values: Floats, window: int, *, linear: bool, beyond: int = 0) -> Floats:
    """(..., n + 2 beyond): local means or lines under tricube weights, a tenth of a window apart and joined up."""
    count = values.shape[-1]
    inner = np.append(np.arange(0, count - 1, min(math.ceil(window / 10), count - 1)), count - 1)
    knots = np.concatenate((np.arange(-beyond, 0), inner, np.arange(count, count + beyond)))
    width = min(window, count)
    places = (knots - window // 2).clip(0, count - width)[:, None] + np.arange(width)
    offsets = places - knots[:, None]
    reach = np.abs(offsets).max(axis=1, keepdims=True) + (window - width) // 2
    weights = (1 - (np.abs(offsets) / reach) ** 3) ** 3
    weights /= weights.sum(axis=1, keepdims=True)
    if linear:
        centre = np.vecdot(weights, offsets)[:, None]
        spread = np.vecdot(weights, (offsets - centre) ** 2)[:, None]
        weights *= 1 - centre * (offsets - centre) / np.where(spread > 0, spread, np.inf)
    fitted = np.vecdot(weights, values[..., places])
    position = np.interp(np.arange(-beyond, count + beyond), knots, np.arange(len(knots)))
    before = np.minimum(position.astype(np.int64), len(knots) - 2)
    return fitted[..., before] + (position - before) * (fitted[..., before + 1] - fitted[..., before])
