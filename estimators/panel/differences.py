"""Least squares on the changes from one period to the next."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Ints
from estimators.core.estimator import estimator
from estimators.core.inference.p_values import f_test
from estimators.core.linear.entities import clustered_by_entity, describe_group
from estimators.core.linear.fit import LinearFit, fit_linear
from estimators.core.linear.results import linear_model, linear_statistics
from estimators.core.linear.subset import restricted
from estimators.core.records import Number, Prose, Test
from estimators.data.groups import Groups
from estimators.data.table import Table
from estimators.errors import InvalidRequest, TooFewObservations, blame
from estimators.formula.design import DOUBLE_ROUNDING, Design
from estimators.formula.terms import model_formula
from estimators.notes import Note, counted
from estimators.panel.results import PanelResult, dynamic_bias_notes, panel_report
from estimators.panel.structure import Panel, TransformSpec
from estimators.panel.variation import Variation
from estimators.runtime.threads import parallel_map

_NO_LEVELS = "First differences leave the level unknown. Use fixed effects to predict."
# The correlation of neighbouring differenced errors under each null.
_NULLS = {
    "serial_correlation": (-0.5, "the errors in levels are serially uncorrelated"),
    "serial_correlation_differences": (0.0, "the differenced errors are serially uncorrelated"),
}
# By whether each null is rejected.
_READINGS = {
    (False, True): "The errors in levels look serially uncorrelated, so fixed effects are the more precise.",
    (True, False): "The errors in levels look like a random walk, so first differences are the more precise.",
    (True, True): "The errors are serially correlated both in levels and in differences, so neither estimator is "
    "efficient. Keep clustered errors, and compare with fixed effects.",
    (False, False): "The data cannot tell uncorrelated errors from a random walk, so it favours neither estimator.",
}


@dataclass(frozen=True, kw_only=True)
class FirstDifferenceResult(PanelResult):
    """`residual_autocorrelation` is -0.5 if the errors in levels are uncorrelated, and 0 if they are a random walk."""

    residual_autocorrelation: Number
    reading: Prose | None = None


@estimator(TransformSpec)
def first_difference(table: Table, spec: TransformSpec) -> FirstDifferenceResult:
    """The regression of changes on changes, between rows of an entity that are one step apart.

    The intercept is not differenced, so it is a trend. A change has the weight and the cluster of its later row.
    Errors are clustered by entity, with t(G - 1).
    """
    if spec.predict is not None:
        raise InvalidRequest(_NO_LEVELS, field="predict")
    spec = clustered_by_entity(spec)
    panel = Panel.of(table, model_formula(spec.formula, table, effects=False), spec)
    with blame("time"):
        previous = panel.design.sample.timeline.earlier(1)
    panel.require_repeats()
    later = np.flatnonzero(previous >= 0)
    if not later.size:
        raise _no_neighbours(panel)
    variation = Variation.of(panel)
    fit = fit_linear(_differenced(panel.design, later, previous[later]), variation.lengths)
    slope, tests = _serial_correlation(fit, panel.entities, later, previous)
    notes = [
        *_hole_notes(panel, previous),
        *panel.absorbed_notes(fit, panel.entities),
        *dynamic_bias_notes(panel, "in first differences"),
    ]
    model = linear_model("first_difference", fit, spec)
    model = dataclasses.replace(model, refusal=_NO_LEVELS, eliminated=[panel.entities.name])
    return panel_report(
        FirstDifferenceResult,
        model.adding(tests=tests, notes=notes),
        panel,
        variation,
        spec,
        fit=linear_statistics(fit),
        residual_autocorrelation=slope,
        reading=None if table.skips_details() else _reading(tests, panel.design, 1 - spec.level),
    )


def _differenced(design: Design, later: Ints, earlier: Ints) -> Design:
    matrix = np.ones((*design.matrix.shape[:-1], len(later)))

    def subtract(column: int) -> None:
        values = design.matrix[..., column, :]
        np.subtract(values.take(later, axis=-1), values.take(earlier, axis=-1), out=matrix[..., column, :])

    parallel_map(subtract, range(design.constant, len(design.names)), matrix.size)
    return restricted(design, later, matrix)


def _serial_correlation(
    fit: LinearFit, entities: Groups, later: Ints, previous: Ints
) -> tuple[Number, dict[str, Test]]:
    """Wooldridge's test: the residuals on their own lag, with no constant and clustered by entity (Drukker, 2003)."""
    place = np.full(len(previous), -1)
    place[later] = np.arange(len(later))
    lagged = place[previous[later]]
    pairs = np.flatnonzero(lagged >= 0)
    clusters, design = entities.take(later[pairs]), fit.design
    slope = error = np.full(fit.solution.perfect.shape, np.nan)[()]
    if clusters.count > 1 and not fit.solution.perfect.any():
        auxiliary = dataclasses.replace(
            design,
            matrix=fit.solution.residuals[..., np.array([lagged[pairs], pairs])],
            names=("lag", "residual"),
            rounding=np.full(2, DOUBLE_ROUNDING),
            exogenous=1,
            regressors=1,
            constant=False,
            weights=None if design.weights is None else design.weights[..., pairs],
            clusters=(clusters,),
        )
        estimates = fit_linear(auxiliary).infer("cluster").estimates
        slope, error = estimates.values[..., 0][()], estimates.std_errors[..., 0][()]
    df = max(clusters.count - 1, 0)
    return slope, {name: f_test(null, ((slope - value) / error) ** 2, 1, df) for name, (value, null) in _NULLS.items()}


def _reading(tests: dict[str, Test], design: Design, size: float) -> str:
    if design.has_lagged_outcome:
        return "A lagged outcome biases both estimators, and these tests with them, so they cannot choose."
    levels, differences = (float(tests[name].p_value) for name in _NULLS)
    if np.isnan(levels):
        return "Serial correlation is untested: that needs residuals, and two entities with three periods in a row."
    return _READINGS[levels < size, differences < size]


def _hole_notes(panel: Panel, previous: Ints) -> list[Note]:
    """An entity's first row has no change by its nature; any other row without one follows a hole."""
    holes = np.count_nonzero(previous < 0) - panel.entities.count
    if not holes:
        return []
    sample = panel.design.sample
    order = sample.timeline.order
    follows = (np.diff(panel.entities.codes[order]) == 0) & (previous[order[1:]] < 0)
    example = describe_group(sample, panel.entities, int(order[1:][follows][0]))
    message = (
        f"No change is formed for {counted(holes, 'row')} after a hole in '{panel.periods.name}', as in {example}."
    )
    return [Note("rows_dropped", message)]


def _no_neighbours(panel: Panel) -> TooFewObservations:
    sample = panel.design.sample
    return TooFewObservations(
        f"No entity has two rows one step apart in '{panel.periods.name}', so there is no change to fit; see "
        f"{describe_group(sample, panel.entities, 0)}. The step comes from all the rows, before where: set frequency, "
        "or send only the periods wanted.",
        field="time",
        column=panel.periods.name,
        row=sample.row_number(0),
    )
