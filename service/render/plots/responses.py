"""Responses to shocks, and the forecasts of several series."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from estimators.time_series.series import ordered_series
from service.render.plots import chart
from service.render.plots.chart import BLUE, Spec, band, layer, plot, quantity, rows, rule
from service.render.plots.forecasts import forecast_in_its_band
from service.render.plots.inputs import PlotInputs

_MOST_VARIABLES = 6
_SMALLEST_PANEL = 130


def grid(subject: PlotInputs) -> Iterator[Spec]:
    """A row for each response and a column for each impulse. A row shares its scale, since it has one unit."""
    names = [equation.name for equation in subject.result.equations]
    shown, count = names[:_MOST_VARIABLES], len(names)
    listed = subject.result.impulse_responses.columns
    paths = {name: listed[name].reshape(count, count, -1) for name in ("estimate", "conf_low", "conf_high")}
    width = max(chart.WIDTH // len(shown), _SMALLEST_PANEL)
    lines = []
    for response, name in enumerate(shown):
        panels = []
        for impulse, cause in enumerate(shown):
            own = {field: values[impulse, response] for field, values in paths.items()}
            layers = _path(own, "Step" * (name == shown[-1]), name * (impulse == 0))
            title = {"text": chart.printable(f"Shock to {cause}"), "fontSize": 11, "anchor": "middle", "limit": width}
            panel = {"width": width, "height": 3 * width // 4, "layer": layers}
            panels.append(panel | {"title": title} if response == 0 else panel)
        lines.append({"hconcat": panels, "spacing": 12, "resolve": {"scale": {"y": "shared"}}})
    notes = [
        "Each row responds to shocks of one standard deviation, by Cholesky in this order.",
        f"Bands are pointwise {chart.percent(subject.level)} confidence intervals.",
    ]
    if len(shown) < count:
        notes.append(f"The first {len(shown)} of {count} variables are shown.")
    yield chart.framed("impulse_responses", "Impulse responses", notes) | {"vconcat": lines, "spacing": 12}


def forecasts(subject: PlotInputs) -> Iterator[Spec]:
    result, design = subject.result, subject.design
    if result.forecast is None or not len(result.forecast):
        return
    count = len(result.equations)
    for place, name in enumerate(design.names[: min(count, _MOST_VARIABLES)]):
        series = ordered_series(name, design.matrix[place], design.sample, 0.0)
        columns = result.forecast.columns
        ahead = {field: columns[field].reshape(count, -1)[place] for field in ("estimate", "conf_low", "conf_high")}
        yield forecast_in_its_band(series, ahead, subject.level)


def projection(subject: PlotInputs) -> Iterator[Spec]:
    result = subject.result
    outcome = result.heading["outcome"]
    layers = _path(result.coefficients.columns, "Step", outcome)
    note = f"To one unit of {result.shock}. The band has pointwise {chart.percent(subject.level)} confidence intervals."
    yield plot("local_projection", f"Response of {outcome}", layers, [note])


def _path(columns: Mapping[str, Any], across: str, up: str) -> list[Spec]:
    """From step 0. Where a response has no error, the band closes on it."""
    values = columns["estimate"]
    steps = np.arange(len(values))
    low, high = (np.where(np.isnan(columns[name]), values, columns[name]) for name in ("conf_low", "conf_high"))
    x = chart.whole_numbers("x", across, 0, len(values) - 1)
    x["axis"]["tickCount"] = min(len(values), 6)
    axes = {"x": x, "y": quantity("y", up, axis={"tickCount": 5})}
    line = layer("line", rows(x=steps, y=values), axes, color=BLUE, point=len(values) == 1)
    return [rule("y", 0), band(steps, low, high), line]
