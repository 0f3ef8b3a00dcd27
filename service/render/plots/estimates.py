"""Plots of estimates with their intervals."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from estimators.core.report.fit import Fit
from estimators.formula.encoding import INTERCEPT
from service.render.plots import chart
from service.render.plots.chart import BLUE, DASHED, GREY, RED, SPAN, Spec, X, Y, layer, plot, quantity, rows, rule
from service.render.plots.inputs import PlotInputs

_MOST_TERMS = 40


def coefficients(subject: PlotInputs) -> Iterator[Spec]:
    table = subject.result.coefficients.columns
    estimated = np.flatnonzero(np.isfinite(table["estimate"])).tolist()
    nuisances = _nuisances(subject.fit)
    wanted = [place for place in estimated if table["term"][place] not in nuisances] or estimated
    shown = wanted[:_MOST_TERMS]
    terms = [table["term"][place] for place in shown]
    notes = [f"Lines are {chart.percent(subject.level)} confidence intervals."]
    if len(shown) < len(wanted):
        notes.append(f"The first {len(shown)} of {len(wanted):,} terms are shown.")
    axis = {"field": "term", "type": "nominal", "title": None, "scale": {"domain": list(map(chart.printable, terms))}}
    intervals = rows(term=terms, low=table["conf_low"][shown], high=table["conf_high"][shown])
    points = rows(term=terms, estimate=table["estimate"][shown])
    layers = [
        rule("x", 0),
        layer("rule", intervals, {"y": axis, "x": quantity("low"), "x2": {"field": "high"}}, color=BLUE, size=2),
        layer("circle", points, {"y": axis, "x": quantity("estimate", "Estimate")}, color=BLUE, size=60, opacity=1),
    ]
    yield plot("coefficients", "Coefficients", layers, notes, height=max(22 * len(shown), 40 * min(len(shown), 6), 80))


def _nuisances(fit: Fit) -> set[str]:
    """An intercept, cuts and a variance. Their scale would dwarf the slopes."""
    names, bounds = fit.estimates.names, fit.likelihood and fit.likelihood.bounds
    intercepts = (name for name in names if name.rpartition(".")[2] == INTERCEPT)
    return {*intercepts, *(names[max(fit.slopes) + 1 :] if fit.slopes else ()), *([bounds.name] if bounds else [])}


def did_means(subject: PlotInputs) -> Iterator[Spec]:
    means, names = subject.result.means, ("Treated", "Control", "Treated, on the control's trend")
    parallel = means.treated_before + means.control_after - means.control_before
    period = {"field": "period", "type": "ordinal", "title": None, "axis": {"labelAngle": 0}}
    encoding = {
        "x": period | {"scale": {"domain": ["Before", "After"], "padding": 0.25}},
        "y": quantity("y", f"Mean of {subject.result.heading['outcome']}"),
        "color": chart.colours(names, (RED, BLUE, GREY)),
    }
    paths: tuple[tuple[str, float, float, Spec], ...] = (
        (names[2], means.treated_before, parallel, {"strokeDash": DASHED["strokeDash"]}),
        (names[1], means.control_before, means.control_after, {}),
        (names[0], means.treated_before, means.treated_after, {}),
    )
    layers = [
        layer("line", rows(period=["Before", "After"], y=[before, after], series=name), encoding, point=True, **style)
        for name, before, after, style in paths
    ]
    notes = [f"The difference in differences of the means is {means.treated_after - parallel:.4g}."]
    if subject.design.regressors > len(dataclasses.fields(means)):
        notes.append("The means are not adjusted for the covariates.")
    yield plot("did_means", "Means before and after", layers, notes)


def event_study(subject: PlotInputs) -> Iterator[Spec]:
    times = [int(time) for time in subject.result.event_times]
    table = {name: column[: len(times)] for name, column in subject.result.coefficients.columns.items()}
    axes = {
        "x": chart.whole_numbers("x", "Periods since treatment", min([*times, -1]), max([*times, 0])),
        "y": quantity("y", f"Effect on {subject.result.heading['outcome']}"),
    }
    layers = [
        rule("y", 0),
        rule("x", -0.5),
        layer("rule", rows(x=times, low=table["conf_low"], high=table["conf_high"]), SPAN, color=BLUE, size=2),
        layer("circle", rows(x=times, y=table["estimate"]), axes, color=BLUE, size=50, opacity=1),
        layer("point", rows(x=-1, y=0), {"x": X, "y": Y}, color=BLUE, fill="white", size=50, opacity=1),
    ]
    note = f"Lines are pointwise {chart.percent(subject.level)} confidence intervals. Period -1 is the base."
    yield plot("event_study", "Event study", layers, [note])
