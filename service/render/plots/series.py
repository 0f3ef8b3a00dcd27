"""Plots along lags and time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from estimators.arrays import Floats
from estimators.core.inference.p_values import critical_value
from service.render.plots import chart
from service.render.plots.chart import BLUE, GREY, SPAN, Spec, Y, layer, plot, quantity, rows, rule
from service.render.plots.inputs import PlotInputs
from service.render.plots.residuals import against_fitted, normal_quantiles

_MOST_REGRESSORS = 4
_CORRELATIONS = (
    ("correlogram", "autocorrelations", "Autocorrelation"),
    ("partial_correlogram", "partial_autocorrelations", "Partial autocorrelation"),
)


def lag_distributions(subject: PlotInputs) -> Iterator[Spec]:
    result = subject.result
    critical, notes = critical_value(subject.level, result.estimates.df), []
    notes.append(f"Lines are {chart.percent(subject.level)} confidence intervals.")
    if len(result.dynamics) > _MOST_REGRESSORS:
        notes.append(f"The first {_MOST_REGRESSORS} of {len(result.dynamics)} regressors are drawn.")
    for path in result.dynamics[:_MOST_REGRESSORS]:
        margins = critical * path.multiplier_std_errors, critical * path.cumulative_std_errors
        yield from _multipliers(path, path.long_run.estimate, f" of {path.term}", margins, notes)


def given_multipliers(subject: PlotInputs) -> Iterator[Spec]:
    yield from _multipliers(subject.result, subject.result.long_run, "", (np.nan, np.nan), [])


def _multipliers(path: Any, long_run: float, of: str, margins: tuple[Any, Any], notes: list[str]) -> Iterator[Spec]:
    layers = _stems(path.multipliers, 0, "Multiplier", margins[0])
    yield plot("lag_distribution", f"Lag distribution{of}", layers, ["The effect of a one-period unit change.", *notes])
    layers = [*_stems(path.cumulative, 0, "Cumulative multiplier", margins[1]), rule("y", long_run)]
    limit = f"The dashed line is the long run, {long_run:.4g}." if np.isfinite(long_run) else ""
    notes = ["The effect of a lasting unit change.", limit, *notes]
    yield plot("cumulative_multipliers", f"Cumulative effect{of}", layers, notes)


def correlogram(subject: PlotInputs) -> Iterator[Spec]:
    result = subject.result
    note = f"White noise stays between the dashed lines with probability {chart.percent(subject.level)}."
    for name, field, title in _CORRELATIONS:
        layers = [*_stems(getattr(result, field), 1, title), rule("y", result.band), rule("y", -result.band)]
        yield plot(name, f"{title}s of {result.variable}", layers, [note])


def process(subject: PlotInputs) -> Iterator[Spec]:
    result = subject.result
    if result.stationary:
        for (name, field, title), first in zip(_CORRELATIONS, (0, 1), strict=True):
            yield plot(name, f"{title}s of the process", _stems(getattr(result, field), first, title))
    yield plot("impulse_response", "Response to a unit shock", _stems(result.ma_weights, 0, "MA weight"))


def innovations(subject: PlotInputs) -> Iterator[Spec]:
    """Differencing leaves the first observations without one."""
    known = ~np.isnan(subject.residuals)
    yield against_fitted(subject.fitted[known], subject.residuals[known], None)
    yield normal_quantiles(subject.residuals[known], None)


def _stems(values: Floats, first: int, title: str, margin: Floats | float = np.nan) -> list[Spec]:
    """Values by lag from `first`: with their intervals if they have a `margin`, and otherwise on stems."""
    lags = first + np.arange(len(values))
    axes = {"x": chart.whole_numbers("x", "Lag", first, first + max(len(values) - 1, 0)), "y": quantity("y", title)}
    low, high = (0.0, values) if np.isnan(margin).all() else (values - margin, values + margin)
    few = len(values) <= 60
    return [
        layer("rule", rows(y=0), {"y": Y}, color=GREY),
        layer("rule", rows(x=lags, low=low, high=high), SPAN, color=BLUE, size=2 if few else 1),
        layer("circle", rows(x=lags, y=values), axes, color=BLUE, size=45 if few else 6, opacity=1),
    ]
