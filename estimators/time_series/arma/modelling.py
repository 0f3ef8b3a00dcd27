"""The model that a request names, or that its data picks."""

import math
from dataclasses import dataclass

from estimators.errors import InvalidRequest, LimitExceeded, TooFewObservations, blame
from estimators.formula.encoding import check_distinct
from estimators.formula.sample import Sample
from estimators.notes import counted
from estimators.time_series.arma.differencing import choose_differences
from estimators.time_series.arma.estimation import ArimaFit, estimate
from estimators.time_series.arma.orders import Differences, Orders, model_name
from estimators.time_series.arma.regression import Regression, Timetable
from estimators.time_series.arma.seasons import season_length
from estimators.time_series.arma.selection import Selection, select
from estimators.time_series.arma.spec import ArimaSpec

# The filter's work for each period grows with the square of this.
_LONGEST_LAG = 800
# The highest orders that the automatic search tries.
_MOST_REGULAR, _MOST_SEASONAL = 5, 2


@dataclass(frozen=True)
class ArimaModel:
    """All that it takes to fit again on other data."""

    orders: Orders
    differences: Differences
    mean: bool
    drift: bool

    @classmethod
    def of(cls, fit: ArimaFit) -> "ArimaModel":
        return cls(fit.orders, fit.regression.differences, fit.regression.data.mean, fit.regression.data.drift)

    @property
    def name(self) -> str:
        name = model_name(self.orders, self.differences)
        constant = " with drift" if self.drift else "" if self.mean or self.differences.count else " with zero mean"
        return name + constant

    def regression(self, data: Timetable) -> Regression:
        orders, used = self.orders, self.differences.periods
        data = data.with_terms(mean=self.mean, drift=self.drift)
        with blame("regressors"):
            check_distinct([*data.names, *orders.names])
        # A seasonal coefficient needs values that are as far apart as its lag.
        apart = orders.period * max(orders.seasonal_ar, orders.seasonal_ma)
        needed = max(orders.size + max(used + len(data.names), 1), used + apart) + 2
        if data.observed < needed:
            seasonal = bool(apart or self.differences.seasonal)
            raise TooFewObservations(
                f"'{data.name}' has {counted(data.observed, 'observation')}, and an {self.name} needs {needed:,}. "
                f"Use a lower order{', or a shorter season' if seasonal else ''}.",
                column=data.name,
                field="seasonal_order" if seasonal else "order",
            )
        if max(orders.ar_lags + used, orders.ma_lags) > _LONGEST_LAG:
            raise LimitExceeded(
                f"An {self.name} reaches back past the limit of {_LONGEST_LAG} periods. Use a lower seasonal_order, or "
                "model the season with sines and cosines as regressors.",
                field="seasonal_order",
            )
        return Regression(data, self.differences)

    def fit(self, data: Timetable) -> ArimaFit:
        return estimate(self.regression(data), self.orders)


def period_of(sample: Sample, spec: ArimaSpec) -> int:
    """One where there are no seasons."""
    seasonal = spec.automatic if spec.seasonal_order is None else any(spec.seasonal_order)
    period = season_length(sample, spec.period) if seasonal else 1
    if period is None and spec.seasonal_order is not None:
        raise InvalidRequest(
            "seasonal_order needs the length of the season, and no calendar of quarters, months, weeks, days or hours "
            "tells it. Give it in period, as in 12 for months.",
            field="period",
        )
    return period or 1


def fit_requested(data: Timetable, spec: ArimaSpec, period: int) -> tuple[ArimaFit, Selection | None]:
    (p, d, q), (seasonal_p, seasonal_d, seasonal_q) = spec.regular, spec.seasonal_order or (0, 0, 0)
    orders, differences = Orders(p, q, seasonal_p, seasonal_q, period), Differences(d, seasonal_d, period)
    model = ArimaModel(orders, differences, spec.mean and not differences.count, bool(spec.drift))
    if not spec.automatic:
        return model.fit(data), None
    # Too short a series is refused before it is tested.
    model.regression(data)
    fixed = None if spec.seasonal_order is None else seasonal_d
    differences = choose_differences(data, period, fixed, 1 if spec.drift else math.inf)
    most = _most_orders(data, orders, differences, seasonal=fixed is None and period > 1)
    selection = select(_regressions(data, spec, orders, differences), orders, most)
    return selection.fit, selection


def _regressions(data: Timetable, spec: ArimaSpec, least: Orders, differences: Differences) -> dict[bool, Regression]:
    """With the constant that is open to choice, and without it."""
    count, drift = differences.count, bool(spec.drift)
    regressions = {False: ArimaModel(least, differences, False, drift).regression(data)}
    mean = spec.mean and not count
    if mean or (count == 1 and spec.drift is None):
        try:
            larger = ArimaModel(least, differences, mean, drift or not mean).regression(data)
        except TooFewObservations:
            return regressions
        # A regressor may be a constant or a trend itself.
        if len(larger.kept) > len(regressions[False].kept):
            regressions[True] = larger
    return regressions


def _most_orders(data: Timetable, least: Orders, differences: Differences, *, seasonal: bool) -> tuple[int, ...]:
    """Lags span at most a third of the series, and the regular ones stop short of the seasonal ones."""
    period, third = least.period, data.observed // 3
    years = min(_MOST_SEASONAL, third // period, (_LONGEST_LAG - differences.periods) // period - 1)
    seasons = (max(years, 0),) * 2 if seasonal else least.degrees[2:]
    regular = min(_MOST_REGULAR, third, period - 1 if any(seasons) else third)
    return regular, regular, *seasons
