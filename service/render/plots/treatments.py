"""Plots of treatments: the balance and overlap of two arms, and the lifts of an experiment."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from estimators.data.column import level_text
from service.render.plots import chart
from service.render.plots.chart import BLUE, GREY, RED, Spec, layer, plot, quantity, rows, rule
from service.render.plots.inputs import PlotInputs

_MOST_LINES, _BINS = 40, 40
# A common rule of thumb for a standardized difference that matters.
_BALANCED = 0.1


def balance(subject: PlotInputs) -> Iterator[Spec]:
    table = subject.result.balance.columns
    known = np.flatnonzero(np.isfinite(table["raw"]))
    if not len(known):
        return
    shown = known[np.argsort(-np.abs(table["raw"][known]), kind="stable")][:_MOST_LINES]
    terms = [table["term"][place] for place in shown]
    series = {"Raw": table["raw"][shown], "Adjusted": table["adjusted"][shown]}
    series = {name: values for name, values in series.items() if np.isfinite(values).any()}
    encoding = {
        "y": _names_axis(terms),
        "x": quantity("x", "Standardized difference, treated less control"),
        "color": chart.colours(list(series), (GREY, BLUE)),
    }
    points = [
        layer("circle", rows(name=terms, x=values, series=name), encoding, size=60, opacity=1)
        for name, values in series.items()
    ]
    notes = [f"The dashed lines are at {_BALANCED:g}, a common bound for a small difference."]
    if len(shown) < len(known):
        notes.append(f"The {len(shown)} largest of {len(known):,} raw differences are shown.")
    layers = [rule("x", -_BALANCED), rule("x", _BALANCED), *points]
    yield plot("balance", "Balance of the covariates", layers, notes, height=_height(len(terms)))


def overlap(subject: PlotInputs) -> Iterator[Spec]:
    """The fit's fitted values are the propensity scores, and its residuals are positive in the treated rows."""
    scores, treated, weights = subject.fitted, subject.residuals > 0, subject.sample.weights
    names, edges = ("Treated", "Control"), np.linspace(0, 1, _BINS + 1)
    encoding = {
        "x": quantity("x", "Propensity score", scale={"domain": [0, 1]}),
        "y": quantity("y", "Share of the arm", zero=True, axis={"format": "%"}, stack=None),
        "color": chart.colours(names, (RED, BLUE)),
    }
    layers = []
    for name, members in zip(names, (treated, ~treated), strict=True):
        counts = np.histogram(scores[members], edges, weights=None if weights is None else weights[members])[0]
        steps = rows(x=edges, y=np.append(counts, 0) / counts.sum(), series=name)
        layers.append(layer("area", steps, encoding, interpolate="step-after", opacity=0.25))
        layers.append(layer("line", steps, encoding, interpolate="step-after", strokeWidth=1.25))
    note = "Where one arm has hardly any rows, the estimate leans on the model."
    yield plot("overlap", "Overlap of the arms", layers, [note])


def lifts(subject: PlotInputs) -> Iterator[Spec]:
    known = [row for row in subject.result.lifts if math.isfinite(row.estimate)]
    shown = known[:_MOST_LINES]
    names = [f"{row.outcome}: {level_text(row.arm)}" for row in shown]
    axis, control = _names_axis(names), level_text(subject.result.control)
    intervals = rows(name=names, low=[row.conf_low for row in shown], high=[row.conf_high for row in shown])
    points = rows(name=names, x=[row.estimate for row in shown])
    lift = quantity("x", f"Lift over {control}", axis={"format": "~%"})
    layers = [
        layer("circle", points, {"y": axis, "x": lift}, color=BLUE, size=60, opacity=1),
        layer("rule", intervals, {"y": axis, "x": quantity("low"), "x2": {"field": "high"}}, color=BLUE, size=2),
        rule("x", 0),
    ]
    notes = [f"Lines are {chart.percent(subject.level)} confidence intervals, not adjusted for their number."]
    if len(shown) < len(subject.result.lifts):
        notes.append(f"{len(shown)} of {len(subject.result.lifts):,} lifts are shown.")
    yield plot("lifts", "Lifts", layers, notes, height=_height(len(names)))


def _names_axis(names: Sequence[str]) -> Spec:
    return {"field": "name", "type": "nominal", "title": None, "scale": {"domain": list(map(chart.printable, names))}}


def _height(lines: int) -> int:
    return max(22 * lines, chart.HEIGHT)
