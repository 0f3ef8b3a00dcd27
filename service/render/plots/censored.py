"""Censored and selected outcomes along one variable, and survival curves."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from estimators.arrays import Floats
from estimators.core.report.censoring import censored_response
from estimators.data.column import Column, level_text
from service.render.plots import chart
from service.render.plots.chart import BLUE, PALETTE, RED, SPAN, Spec, layer, plot, quantity, rows, sampled
from service.render.plots.curves import Slice
from service.render.plots.inputs import PlotInputs
from service.render.plots.residuals import scatter

_MOST_STEPS = 400


def censored_curve(subject: PlotInputs) -> Iterator[Spec]:
    """The latent mean, and the mean of the censored outcome."""
    along = Slice.of(subject)
    if along is None:
        return
    lower, upper = subject.result.limits
    index, (shown, note) = along.index(along.grid).values, sampled(subject.sample.size)
    observed = censored_response("observed", lower, upper, float(subject.fit.estimates.values[-1]), index).mean
    outcome, names = subject.design.names[-1], ("Mean of the censored outcome", "Latent mean")
    axes = {"x": along.axis, "y": quantity("y", outcome)}
    coloured = axes | {"color": chart.colours(names, (RED, chart.GREY))}
    places = along.placed(along.grid)
    layers = [
        scatter(along.placed(along.values[shown]), subject.design.y[shown], axes, None),
        layer("line", rows(x=places, y=index, series=names[1]), coloured, strokeDash=[4, 3]),
        layer("line", rows(x=places, y=observed, series=names[0]), coloured),
    ]
    notes = ["The lines hold everything else at its mean." if along.others else "", note]
    yield plot("censored_curve", f"{outcome} on {along.variable.name}", layers, notes)


def selected_line(subject: PlotInputs) -> Iterator[Spec]:
    """The line of all rows, which the selected ones may lie above or below."""
    along = Slice.of(subject)
    if along is None:
        return
    outcome, (shown, note) = subject.design.names[-1], sampled(subject.sample.size)
    heights = along.index(along.values[shown]).values + subject.residuals[shown]
    axes = {"x": along.axis, "y": quantity("y", f"{outcome}, adjusted" if along.others else outcome)}
    curve, notes = along.curve(lambda index: index)
    layers = [scatter(along.placed(along.values[shown]), heights, axes, None), *curve]
    notes = ["Points are the selected rows, and the line is the mean whether selected or not.", *notes, note]
    yield plot("fitted_line", f"{outcome} on {along.variable.name}", layers, notes)


def survival_curves(subject: PlotInputs) -> Iterator[Spec]:
    result = subject.result
    points, medians = result.curves.columns, result.medians.columns
    names = _names(medians["group"]) if "group" in medians else ["All"]
    groups = np.array(_names(points["group"]) if "group" in points else names * len(result.curves))
    curves = {}
    for name, end in list(zip(names, medians["last_time"], strict=True))[: len(PALETTE)]:
        own = [points[field][groups == name] for field in ("time", "estimate", "conf_low", "conf_high")]
        curves[f"{result.by} = {name}" if result.by else name] = _steps(np.array(own), end)
    notes = [f"Bands are pointwise {chart.percent(subject.level)} confidence intervals."]
    yield _survival_plot("Survival curves", result.duration, curves, len(names), notes)


def baseline_curves(subject: PlotInputs) -> Iterator[Spec]:
    """Of a Cox model, in each stratum."""
    design, curves = subject.design, {}
    # On a calendar's clock, no spell runs from the origin.
    if subject.sample.whole(design.formula.outcome).kind == "date":
        return
    strata, times, shares = subject.result.baseline
    count = design.effects[0].count if design.effects else 1
    for code in np.unique(strata)[: len(PALETTE)].tolist():
        name = f"{design.effects[0].name} = {level_text(design.effects[0].level(code))}" if design.effects else "All"
        own = strata == code
        curves[name] = _steps(np.array([times[own], shares[own]]), times[own][-1])
    yield _survival_plot("Fitted survival", design.names[-1], curves, count, ["Every term is held at its mean."])


def _names(levels: Any) -> list[str]:
    return [level_text(level) for level in (levels.cells() if isinstance(levels, Column) else levels)]


def _steps(points: Floats, end: float) -> Floats:
    """The lines of `points` are times, and then shares. They start at one, and run on to the `end`."""
    first = np.ones(len(points))
    first[0] = points[0].min(initial=min(end, 0))
    if points.shape[1] > _MOST_STEPS:
        points = points[:, np.linspace(0, points.shape[1] - 1, _MOST_STEPS).astype(np.int64)]
    steps = np.column_stack((first, points))
    steps = np.column_stack((steps, np.append(end, steps[1:, -1])))
    # A curve at zero has no interval, and its band closes there.
    return np.nan_to_num(steps)


def _survival_plot(title: str, duration: str, curves: dict[str, Floats], count: int, notes: list[str]) -> Spec:
    colour = {"color": chart.colours(list(curves))} if count > 1 else {}
    axes = {"x": quantity("x", duration), "y": quantity("y", "Share with no event yet", scale={"domain": [0, 1]})}
    style = {"color": BLUE, "interpolate": "step-after"}
    layers = []
    for name, (times, shares, *band) in curves.items():
        if band:
            data = rows(x=times, low=band[0], high=band[1], series=name)
            layers.append(layer("area", data, SPAN | colour, opacity=0.18, **style))
        layers.append(layer("line", rows(x=times, y=shares, series=name), axes | colour, **style))
    if len(curves) < count:
        notes = [*notes, f"{len(curves)} of the {count:,} curves are drawn."]
    return plot("survival_curves", title, layers, notes)
