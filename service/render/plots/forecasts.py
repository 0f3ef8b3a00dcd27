"""Plots of one series and its forecasts."""

from collections.abc import Iterator, Mapping

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.time_series.series import Series, ordered_series
from service.render.plots import chart
from service.render.plots.chart import BLUE, RED, Spec, X, Y, band, layer, plot, quantity, rows, rule
from service.render.plots.inputs import PlotInputs
from service.render.plots.residuals import normal_quantiles

_HISTORY = 300
_VOLATILITY_POINTS = 1500


def forecast(subject: PlotInputs) -> Iterator[Spec]:
    yield forecast_in_its_band(_series(subject), subject.result.forecast.columns, subject.level)


def forecast_in_its_band(series: Series, ahead: Mapping[str, Floats], level: float) -> Spec:
    past, values = series.periods[-_HISTORY:], series.values[-_HISTORY:]
    # The forecast starts from the last observation, so that one step still draws a line.
    future = past[-1] + np.arange(len(ahead["estimate"]) + 1)
    path, low, high = (np.append(values[-1], ahead[name]) for name in ("estimate", "conf_low", "conf_high"))
    layers = [band(future, low, high, RED), *_lines(series, series.name, (past, values), (future, path), holes=True)]
    notes = [f"The band holds each future value with probability {chart.percent(level)}."]
    if len(past) < series.size:
        notes.append(f"The last {len(past)} of {series.size:,} observations are shown.")
    return plot("forecast", f"Forecast of {series.name}", layers, notes)


def backtest(subject: PlotInputs) -> Iterator[Spec]:
    if subject.result.backtest is None:
        return
    steps = subject.result.backtest.columns
    points = rows(x=np.array(steps["step"]), y=steps["rmse"])
    axes = {"x": chart.whole_numbers("x", "Step", 1, len(steps["step"])), "y": quantity("y", "Root mean squared error")}
    axes["y"]["scale"] |= {"zero": True}
    layers = [layer("line", points, axes, color=BLUE), layer("circle", points, axes, color=BLUE, size=45, opacity=1)]
    yield plot("backtest", "Errors of earlier forecasts", layers, ["Later steps rest on fewer forecasts."])


def volatility(subject: PlotInputs) -> Iterator[Spec]:
    series, result = _series(subject), subject.result
    values = np.sqrt(result.variances(series.values))
    shown, notes = (
        _extremes(values),
        ["The standard deviation of each period, given those before it, and its forecast."],
    )
    path = np.append(values[-1], result.forecast.columns["volatility"])
    future = series.periods[-1] + np.arange(len(path))
    layers = _lines(series, "Volatility", (series.periods[shown], values[shown]), (future, path), holes=False)
    if np.isfinite(long_run := np.sqrt(result.fit.unconditional_variance)):
        layers.append(rule("y", long_run))
        notes.append(f"The dashed line is the long run, {long_run:.4g}.")
    if len(shown) < series.size:
        notes.append(f"Of {series.size:,} periods, the highest and lowest of each short stretch are drawn.")
    yield plot("volatility", f"Volatility of {series.name}", layers, notes)
    yield normal_quantiles((series.values - result.estimates.values[0]) / values, None)


def _series(subject: PlotInputs) -> Series:
    design = subject.design
    return ordered_series(design.names[-1], design.y, design.sample, design.rounding[-1])


def _extremes(values: Floats) -> Ints:
    """Positions that keep the outline of a long series, and its ends."""
    if len(values) <= _VOLATILITY_POINTS:
        return np.arange(len(values))
    stretches = np.array_split(np.arange(len(values)), _VOLATILITY_POINTS // 2)
    found = [own[pick(values[own])] for own in stretches for pick in (np.argmin, np.argmax)]
    return np.unique([0, *found, len(values) - 1])


def _lines(
    series: Series, title: str, past: tuple[Ints, Floats], future: tuple[Ints, Floats], *, holes: bool
) -> list[Spec]:
    """Each pair is periods and their values. With `holes`, the past breaks wherever it skips a period."""
    (periods, values), timeline = past, series.sample.timeline
    # Trading days have no names beyond the data.
    last = periods[-1] if timeline.label(int(future[0][-1])) is None else future[0][-1]
    ticks = np.unique(np.linspace(periods[0], last, 6).round().astype(np.int64)).tolist()
    names = [timeline.label(tick) for tick in ticks]
    time = quantity("x", timeline.time or "Period", axis={"values": ticks, "labels": False})
    time["scale"] |= {"nice": False}
    time["axis"]["titlePadding"] = 20
    labels = rows(x=ticks, text=["" if name is None else str(name) for name in names])
    unbroken = np.cumsum((np.diff(periods, prepend=periods[0]) > 1) & holes)
    observed = {"x": time, "y": quantity("y", title), "detail": {"field": "stretch", "type": "nominal"}}
    return [
        layer("line", rows(x=periods, y=values, stretch=unbroken), observed, color=BLUE, size=1.5, strokeCap="round"),
        layer("line", rows(x=future[0], y=future[1]), {"x": X, "y": Y}, color=RED),
        layer("text", labels, {"x": X, "text": {"field": "text"}}, y="height", dy=13, fontSize=10),
    ]
