"""The fitted mean along one variable: a line on its scatter, or a curve of probabilities or counts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.core.inference.estimates import Estimates
from estimators.core.inference.p_values import critical_value
from estimators.core.report.counterfactual import Setting, Variable, Variables
from estimators.core.report.responses import Mean
from estimators.data.column import MILLISECONDS_A_DAY, level_text
from estimators.formula.curve import Curve
from estimators.formula.sample import Sample
from estimators.formula.syntax import label, names_in
from service.render.plots import chart
from service.render.plots.chart import BLUE, DASHED, RED, Spec, X, Y, layer, plot, quantity, rows, sampled
from service.render.plots.inputs import PlotInputs
from service.render.plots.residuals import scatter

_GRID, _BINS = 101, 20


@dataclass(frozen=True)
class Slice:
    """A model's linear index as `variable` moves, with the `others` at their means and categories at their shares."""

    subject: PlotInputs
    variable: Variable
    base: Setting
    estimates: Estimates
    others: bool

    @classmethod
    def of(cls, subject: PlotInputs) -> "Slice | None":
        """Along the first quantity that has an estimate: an endogenous one if there is one, and a dummy last."""
        design, estimates, mean = subject.design, subject.fit.estimates, subject.fit.mean
        assert isinstance(mean, Mean)
        variables = Variables(design.encoding, design.sample, None)
        means = {name: one.held(_mean(subject, one)) for name, one in variables.items() if _has_mean(one)}
        # A factor that mixes the variable with a category has no one value along the line.
        usable = [
            one
            for name, one in variables.items()
            if one.levels is None
            and np.isfinite(estimates.values[variables.entered(name)]).any()
            and np.ptp(one.column.values) > 0
            and all(_others_held(variables, name, means))
        ]
        if not usable:
            return None
        variable = min(usable, key=lambda one: (variables.entered(one.name)[-1] < design.exogenous, one.binary))
        base = Setting(variables, {name: one.column for name, one in variables.items()} | means, subject.average)
        others = len(variables) > 1 or bool(design.effects) or mean.offset is not None
        return cls(subject, variable, base, estimates.select(range(design.regressors)).filled(), others)

    @property
    def values(self) -> Floats:
        return self.variable.column.values

    @property
    def grid(self) -> Floats:
        return np.linspace(self.values.min(), self.values.max(), 2 if self.variable.binary else _GRID)

    def index(self, values: Floats) -> Estimates:
        return self.estimates.combined((), self.columns(values))

    def columns(self, values: Floats) -> Floats:
        """(m, k)."""
        variables, name = self.base.variables, self.variable.name
        # A column's statistics have a value in each row, and the line has no rows.
        average = self.subject.average
        held = {key: own.holding(np.array(average(own.values))) for key, own in variables.statistics.items()}
        moved = {**held, **self.base.values, name: self.variable.held(values)}
        setting = Setting(variables, moved, None, (self.base, set(variables.factors[name])))
        columns = [np.broadcast_to(setting.column(parts), values.shape) for parts in variables.encoding.columns]
        return np.column_stack(columns)

    def level(self, index: Floats) -> float:
        """The mean of what the rows' fitted `index` holds beyond the terms: effects, or an offset."""
        return self.subject.average(index - self.estimates.values @ self.subject.design.x)

    def curve(self, mean: Callable[[Floats], Floats]) -> tuple[list[Spec], list[str]]:
        """The `mean` of the index over the variable's range, in its band, and what to say of them."""
        index, places = self.index(self.grid), self.placed(self.grid)
        layers = [layer("line", rows(x=places, y=mean(index.values)), {"x": self.axis, "y": Y}, color=RED)]
        notes = ["Everything else is held at its mean." if self.others else ""]
        # Errors would leave out the uncertainty of absorbed effects.
        if not self.subject.design.effects and np.isfinite(index.std_errors).any():
            half = critical_value(self.subject.level, index.df) * index.std_errors
            area = chart.band(places, mean(index.values - half), mean(index.values + half), RED)
            layers.insert(0, area | {"encoding": area["encoding"] | {"x": self.axis}})
            notes.append(f"The band is a pointwise {chart.percent(self.subject.level)} confidence interval.")
        return layers, notes

    @property
    def axis(self) -> Spec:
        axis = quantity("x", self.variable.name)
        return axis | {"type": "temporal", "scale": {"type": "utc"}} if self.variable.column.kind == "date" else axis

    def placed(self, values: Floats) -> Floats:
        return values * MILLISECONDS_A_DAY if self.variable.column.kind == "date" else values


def fitted_line(subject: PlotInputs) -> Iterator[Spec]:
    along = Slice.of(subject)
    if along is None:
        yield from outcome_against_fitted(subject)
        return
    level, (shown, note) = along.level(subject.fitted), sampled(len(subject.fitted))
    heights = along.index(along.values[shown]).values + level + subject.residuals[shown]
    yield _on_scatter(
        along, lambda index: index + level, shown, heights, note, "Each point is the line plus its residual."
    )


def count_curve(subject: PlotInputs) -> Iterator[Spec]:
    if along := Slice.of(subject):
        level, (shown, note) = along.level(np.log(subject.fitted)), sampled(len(subject.fitted))
        heights = np.exp(along.index(along.values[shown]).values + level) * (subject.design.y / subject.fitted)[shown]
        moved = "Each point is the curve times its count over its fitted count."
        yield _on_scatter(along, lambda index: np.exp(index + level), shown, heights, note, moved)


def probability_curve(subject: PlotInputs) -> Iterator[Spec]:
    along = Slice.of(subject)
    if along is None:
        return
    mean = subject.fit.mean
    assert isinstance(mean, Mean)
    [response], level = mean.responses(along.estimates.values), along.level(subject.fitted) if mean.linear else 0
    if not mean.linear and (shift := subject.fit.shift) is not None:
        level = subject.average(shift)
    curve, notes = along.curve(lambda index: response(index + level).mean)
    outcome, (shown, note) = subject.design.names[-1], sampled(len(subject.fitted))
    axes = {"x": along.axis, "y": quantity("y", f"Probability of {outcome}", zero=True)}
    outcomes = rows(x=along.placed(along.values[shown]), y=subject.design.y[shown])
    layers = [layer("tick", outcomes, axes, color=BLUE, opacity=0.3, orient="vertical", size=10), *curve]
    notes += ["Ticks are the outcomes.", note]
    # Raw shares also move with the other variables, so they would not be estimates of this curve.
    if not along.others:
        centres, shares = _binned(along.values, subject.design.y, subject.sample.weights)
        layers.append(layer("circle", rows(x=along.placed(centres), y=shares), axes, color=BLUE, size=45, opacity=1))
        notes.append("Circles are the shares of ones in bins of all the rows.")
    yield plot("probability_curve", f"Probability by {along.variable.name}", layers, notes)


def share_curve(subject: PlotInputs) -> Iterator[Spec]:
    along, mean = Slice.of(subject), subject.fit.mean
    assert isinstance(mean, Mean)
    if along is not None:
        [response], (shown, note) = mean.responses(along.estimates.values), sampled(len(subject.fitted))
        heights = response(along.index(along.values[shown]).values).mean + subject.residuals[shown]
        moved = "Each point is the curve plus its residual."
        yield _on_scatter(along, lambda index: response(index).mean, shown, heights, note, moved)


def outcome_curves(subject: PlotInputs) -> Iterator[Spec]:
    """The probability of each of several outcomes."""
    along, mean = Slice.of(subject), subject.fit.mean
    assert isinstance(mean, Mean) and mean.outcomes is not None
    if along is None or len(mean.outcomes.values) > len(chart.PALETTE):
        return
    names, grid = [level_text(level) for level in mean.outcomes.cells()], along.grid
    values = subject.fit.estimates.filled().values
    index, responses = mean.coefficients(values) @ along.columns(grid).T, mean.responses(values)
    outcome = subject.design.names[-1]
    axes = {"x": along.axis, "y": quantity("y", f"Probability of {outcome}", zero=True)}
    axes["color"] = chart.colours(names, chart.PALETTE)
    layers = [
        layer("line", rows(x=along.placed(grid), y=response(index).mean, series=name), axes)
        for name, response in zip(names, responses, strict=True)
    ]
    notes = ["Everything else is held at its mean." if along.others else ""]
    yield plot("outcome_probabilities", f"Probabilities by {along.variable.name}", layers, notes)


def nonlinear_curve(subject: PlotInputs) -> Iterator[Spec]:
    """With one column on the right of the formula, the fitted values trace the curve."""
    curve = subject.fit.mean
    assert isinstance(curve, Curve)
    outcome, columns = label(curve.outcome), curve.inputs
    if len(columns) != 1 or subject.sample.whole(columns[0]).kind == "text":
        yield from outcome_against_fitted(subject)
        return
    x, (shown, note) = subject.sample.numbers(columns[0]), sampled(len(subject.fitted))
    axes = {"x": quantity("x", label(columns[0])), "y": quantity("y", outcome)}
    layers = [
        scatter(x[shown], subject.fitted[shown] + subject.residuals[shown], axes, _weights(subject.sample, shown)),
        layer("line", rows(x=x[shown], y=subject.fitted[shown]), {"x": X, "y": Y}, color=RED),
    ]
    yield plot("fitted_line", f"{outcome} on {label(columns[0])}", layers, [note])


def outcome_against_fitted(subject: PlotInputs) -> Iterator[Spec]:
    shown, note = sampled(len(subject.fitted))
    fitted, axes = subject.fitted[shown], {"x": quantity("x", "Fitted value"), "y": quantity("y", "Outcome")}
    ends = [fitted.min(), fitted.max()]
    layers = [
        scatter(fitted, fitted + subject.residuals[shown], axes, _weights(subject.sample, shown)),
        layer("line", rows(x=ends, y=ends), {"x": X, "y": Y}, **DASHED),
    ]
    yield plot("actual_against_fitted", "Outcome against fitted values", layers, [note])


def _on_scatter(
    along: Slice, mean: Callable[[Floats], Floats], shown: Ints, heights: Floats, note: str, moved: str
) -> Spec:
    outcome, weights = along.subject.design.names[-1], _weights(along.subject.sample, shown)
    axes = {"x": along.axis, "y": quantity("y", f"{outcome}, adjusted" if along.others else outcome)}
    curve, notes = along.curve(mean)
    notes += [moved if along.others else "", note, "" if weights is None else "Areas follow the weights."]
    layers = [scatter(along.placed(along.values[shown]), heights, axes, weights), *curve]
    return plot("fitted_line", f"{outcome} on {along.variable.name}", layers, notes)


def _has_mean(variable: Variable) -> bool:
    return variable.levels is None and not (variable.tested and variable.binary)


def _mean(subject: PlotInputs, variable: Variable) -> float:
    present = ~np.isnan(variable.column.values)
    return subject.average(np.where(present, variable.column.values, 0)) / subject.average(1.0 * present)


def _others_held(variables: Variables, name: str, means: dict[str, Any]) -> Iterator[bool]:
    for factor in variables.factors[name]:
        beside = set(names_in(variables.nodes[factor])) & set(variables) - {name}
        yield factor.levels is None and beside <= means.keys()


def _binned(x: Floats, y: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """The means of both in bins with about equally many rows."""
    edges = np.unique(np.quantile(x, np.linspace(0, 1, min(_BINS, max(len(x) // 10, 2)) + 1)))
    bins, weights = np.searchsorted(edges, x), np.ones(len(x)) if weights is None else weights
    totals = np.bincount(bins, weights)
    return np.bincount(bins, weights * x) / totals, np.bincount(bins, weights * y) / totals


def _weights(sample: Sample, shown: Ints) -> Floats | None:
    return None if sample.weights is None else sample.weights[shown]
