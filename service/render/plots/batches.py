"""One term across the fits of a batch: its path over windows, or its estimates in order of size."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from estimators.arrays import Floats, Ints
from estimators.batches.pieces import Objects, objects
from estimators.batches.results import BatchResult
from estimators.core.display.plain import records_of
from estimators.data.column import MILLISECONDS_A_DAY, Column, level_text
from estimators.data.labels import in_calendar_order
from estimators.formula.encoding import INTERCEPT
from service.render.plots import chart
from service.render.plots.chart import BLUE, MOST_POINTS, PALETTE, SPAN, Spec, layer, plot, quantity, rows, rule

_MOST_TERMS = 6
_MOST_NAMED = 40
_NUMBERS = ("estimate", "conf_low", "conf_high")


def batch_plots(result: BatchResult, rolling: bool, level: float | None) -> list[Spec]:
    """Of the first part that has estimates. The intercept is drawn only if it stands alone."""
    piece = next(
        (own for own in result.parts.values() if own.families is not None and {*_NUMBERS} <= own.columns.keys()), None
    )
    if piece is None or piece.families is None:
        return []
    numbers = {name: np.asarray(piece.columns[name], dtype=np.float64) for name in _NUMBERS}
    estimated = np.isfinite(numbers["estimate"])
    terms = pd.unique(piece.families[estimated]).tolist()
    terms = [term for term in terms if term != INTERCEPT] or terms
    intervals = (
        f"{chart.percent(level) + ' ' if level else ''}confidence intervals, not adjusted for the number of fits"
    )
    more = f"The first {_MOST_TERMS} of {len(terms):,} terms are drawn." if len(terms) > _MOST_TERMS else ""
    plots = []
    for term in terms[:_MOST_TERMS]:
        own = np.flatnonzero(estimated & (piece.families == term))
        keys = {name: key.take(piece.fits[own]) for name, key in result.keys.items()}
        draw = _path if rolling else _sorted_curve
        name = term.replace("\n", ": ") or "the estimate"
        plots.append(draw(name, keys, {name: values[own] for name, values in numbers.items()}, intervals, more))
    return plots


def _sorted_curve(term: str, keys: Mapping[str, Any], numbers: Mapping[str, Floats], intervals: str, more: str) -> Spec:
    count = len(numbers["estimate"])
    ranks = _evenly(count)
    shown = np.argsort(numbers["estimate"], kind="stable")[ranks]
    estimate, low, high = (numbers[name][shown] for name in _NUMBERS)
    notes = [
        f"Lines are {intervals}.",
        f"{len(shown):,} of {count:,} fits are drawn." if len(shown) < count else "",
        more,
    ]
    if keys and count <= _MOST_NAMED:
        names = _names(keys, shown)
        axis = {
            "field": "fit",
            "type": "nominal",
            "title": None,
            "scale": {"domain": list(map(chart.printable, names))},
        }
        spans = {"y": axis, "x": quantity("low"), "x2": {"field": "high"}}
        points = {"y": axis, "x": quantity("estimate", "Estimate")}
        layers = [
            rule("x", 0),
            layer("rule", rows(fit=names, low=low, high=high), spans, color=BLUE, size=2),
            layer("circle", rows(fit=names, estimate=estimate), points, color=BLUE, size=50, opacity=1),
        ]
        return plot("sorted_estimates", f"{term} across fits", layers, notes, height=max(18 * count, 80))
    axes = {"x": quantity("x", "Fits, by estimate"), "y": quantity("y", "Estimate")}
    layers = [
        layer("rule", rows(x=ranks + 1, low=low, high=high), SPAN, color=BLUE, opacity=0.2),
        rule("y", 0),
        layer("circle", rows(x=ranks + 1, y=estimate), axes, color=BLUE, size=10, opacity=1),
    ]
    return plot("sorted_estimates", f"{term} across fits", layers, notes)


def _path(term: str, keys: Mapping[str, Any], numbers: Mapping[str, Floats], intervals: str, more: str) -> Spec:
    others = {name: key for name, key in keys.items() if name not in ("start", "end")}
    count = len(numbers["estimate"])
    codes, names = pd.factorize(objects(_names(others, np.arange(count)) if others else [""] * count))
    places, axis = _time_axis(keys["end"])
    layers, drawn = [rule("y", 0)], names[: len(PALETTE)].tolist()
    for code, name in enumerate(drawn):
        own = np.flatnonzero(codes == code)
        own = own[_evenly(len(own), MOST_POINTS // len(drawn))]
        x, (estimate, low, high) = places[own], (numbers[number][own] for number in _NUMBERS)
        encoding = {"x": axis, "y": quantity("y", "Estimate")} | ({"color": chart.colours(drawn)} if others else {})
        layers.append(
            layer("area", rows(x=x, low=low, high=high), SPAN | {"x": axis}, color=PALETTE[code], opacity=0.18)
        )
        layers.append(layer("line", rows(x=x, y=estimate, series=name), encoding, color=BLUE, point=len(own) < 30))
    left_out = f"The first {len(drawn)} of {len(names):,} series are drawn." if len(drawn) < len(names) else ""
    return plot("rolling_estimates", f"{term} over time", layers, [f"Bands are {intervals}.", left_out, more])


def _time_axis(ends: Column | Objects) -> tuple[Any, Spec]:
    """Where each window's end stands, and the axis. Periods that are text stand evenly, in the calendar's order."""
    title = "End of the window"
    if not isinstance(ends, Column):
        cells = [str(cell) for cell in ends]
        labels = list(in_calendar_order(Column("text", np.zeros(0), sorted(set(cells)))).labels or ())
        ticks = [chart.printable(labels[place]) for place in _evenly(len(labels), 6)]
        scale = {"domain": list(map(chart.printable, labels))} if len(labels) <= MOST_POINTS else {}
        axis = {"values": ticks, "labelAngle": 0}
        return objects(list(map(chart.printable, cells))), {
            "field": "x",
            "type": "ordinal",
            "title": title,
            "scale": scale,
            "axis": axis,
        }
    if ends.kind == "date":
        return ends.values * MILLISECONDS_A_DAY, {
            "field": "x",
            "type": "temporal",
            "title": title,
            "scale": {"type": "utc"},
        }
    return ends.values, quantity("x", title, axis={"format": "~f"})


def _names(keys: Mapping[str, Any], places: Ints) -> list[str]:
    records = records_of({name: key.take(places) for name, key in keys.items()})
    return [", ".join(map(level_text, record.values())) for record in records]


def _evenly(count: int, most: int = MOST_POINTS) -> Ints:
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(np.int64))
