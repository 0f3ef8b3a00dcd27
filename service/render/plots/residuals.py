"""Plots of a model's residuals."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from estimators.arrays import Floats
from estimators.formula.syntax import Name
from service.render.plots.chart import BLUE, DASHED, Spec, X, Y, layer, plot, quantity, rows, rule, sampled
from service.render.plots.inputs import PlotInputs

_QUANTILES, _TAIL = 400, 50


def scatter(x: Floats, y: Floats, axes: Spec, weights: Floats | None = None) -> Spec:
    """Points, whose areas follow their `weights`."""
    style = {"color": BLUE, "opacity": 0.55 if len(x) < 500 else 0.3}
    if weights is None:
        return layer("circle", rows(x=x, y=y), axes, size=28 if len(x) < 500 else 16, **style)
    size = quantity("weight", legend=None, scale={"range": [4, 120]})
    return layer("circle", rows(x=x, y=y, weight=weights), axes | {"size": size}, **style)


def residual_plots(subject: PlotInputs) -> Iterator[Spec]:
    fitted, residuals, weights = subject.fitted, subject.residuals, subject.sample.weights
    yield against_fitted(fitted, residuals, weights)
    if weights is not None and subject.design.weight_type == "analytic":
        yield normal_quantiles(residuals * np.sqrt(weights), None, "Each is scaled by the root of its weight.")
    else:
        yield normal_quantiles(residuals, weights)


def count_residuals(subject: PlotInputs) -> Iterator[Spec]:
    pearson = subject.residuals / np.sqrt(subject.fitted)
    yield against_fitted(subject.fitted, pearson, subject.sample.weights, title="Pearson residual")


def entity_residuals(subject: PlotInputs) -> Iterator[Spec]:
    """The between estimator repeats an entity's residual in each of its rows."""
    first = subject.sample.groups(Name(subject.sample.spec.entity or "")).examples
    yield against_fitted(subject.fitted[first], subject.residuals[first], None, "entities")
    yield normal_quantiles(subject.residuals[first], None)


def against_fitted(
    fitted: Floats, residuals: Floats, weights: Floats | None, unit: str = "rows", title: str = "Residual"
) -> Spec:
    shown, note = sampled(len(fitted), unit)
    axes = {"x": quantity("x", "Fitted value"), "y": quantity("y", title)}
    points = scatter(fitted[shown], residuals[shown], axes, None if weights is None else weights[shown])
    notes = [note, "" if weights is None else "Areas follow the weights."]
    return plot("residuals", "Residuals against fitted values", [points, rule("y", 0)], notes)


def normal_quantiles(residuals: Floats, weights: Floats | None, note: str = "") -> Spec:
    """The line is that of a normal distribution with the residuals' mean and variance."""
    count, notes = len(residuals), ["Normal residuals would follow the line.", note]
    ranks = np.arange(count)
    if count > _QUANTILES + 2 * _TAIL:
        middle = np.linspace(_TAIL, count - 1 - _TAIL, _QUANTILES)
        near_tails = np.geomspace(_TAIL, count / 2, _TAIL)
        chosen = (ranks[:_TAIL], near_tails, middle, count - 1 - near_tails, ranks[-_TAIL:])
        ranks = np.unique(np.concatenate(chosen).astype(np.int64))
        notes.append(f"A sample of {len(ranks)} quantiles of the {count:,} is shown, with both extremes.")
    if weights is None:
        ordered, shares = np.sort(residuals)[ranks], (ranks + 0.5) / count
    else:
        order = np.argsort(residuals)
        ordered, shares = residuals[order[ranks]], (np.cumsum(weights[order]) - weights[order] / 2)[ranks]
        shares = shares / weights.sum()
    normal, mean = ndtri(shares), np.average(residuals, weights=weights)
    spread = np.sqrt(np.average((residuals - mean) ** 2, weights=weights))
    ends = normal[[0, -1]]
    layers = [
        scatter(normal, ordered, {"x": quantity("x", "Normal quantile"), "y": quantity("y", "Residual")}),
        layer("line", rows(x=ends, y=mean + spread * ends), {"x": X, "y": Y}, **DASHED),
    ]
    return plot("qq", "Normal QQ plot of the residuals", layers, notes)
