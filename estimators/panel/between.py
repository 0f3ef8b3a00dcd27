"""Least squares on the entities' means."""

import dataclasses
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from estimators.core.algebra.least_squares import Lengths
from estimators.core.estimator import estimator
from estimators.core.linear.entities import clustered_by_entity, require_nested, require_one_place
from estimators.core.linear.fit import LinearFit, fit_linear
from estimators.core.linear.results import linear_statistics, transformed_model
from estimators.core.linear.subset import restricted
from estimators.core.report.fit import PerRow, index_rows
from estimators.core.spec import CLUSTERED, EVERY_VCOV, KERNELS
from estimators.data.table import Table
from estimators.errors import TooFewObservations
from estimators.formula.design import Design
from estimators.formula.terms import model_formula
from estimators.notes import counted
from estimators.panel.results import PanelResult, panel_report
from estimators.panel.structure import Panel, TransformSpec
from estimators.panel.variation import Variation


@dataclass(frozen=True, kw_only=True)
class BetweenSpec(TransformSpec):
    @property
    def covariances(self) -> Collection[str]:
        """A kernel needs periods, which means do not have."""
        return [kind for kind in EVERY_VCOV if kind not in KERNELS]


@estimator(BetweenSpec)
def between(table: Table, spec: BetweenSpec) -> PanelResult:
    """The regression of each entity's mean outcome on its mean terms, with t(N - k) for N entities.

    Entities count alike, however many rows they have. Weights enter the means, and then an entity has the mean of its
    weights; frequency weights only enter the means, as repeating the rows would.
    """
    if spec.vcov in CLUSTERED or (spec.vcov is None and spec.bootstrap is not None):
        spec = clustered_by_entity(spec)
    panel = Panel.of(table, model_formula(spec.formula, table, effects=False), spec)
    if spec.vcov == "conley":
        require_one_place(panel.design.sample, panel.entities)
    variation = Variation.of(panel)
    fit = fit_means(_of_means(panel, variation), panel, variation)
    model = transformed_model("between", fit, panel.design, spec)

    def of_entities() -> PerRow:
        """Each row has its entity's."""
        means = index_rows(dataclasses.replace(panel.design, matrix=variation.means), model.estimates)
        return PerRow(*(values.take(panel.entities.codes, axis=-1) for values in means))

    model = dataclasses.replace(model, per_row=of_entities)
    return panel_report(PanelResult, model, panel, variation, spec, fit=linear_statistics(fit))


def fit_means(design: Design, panel: Panel, variation: Variation) -> LinearFit:
    """Fit a design of the entities' means. A column whose means differ only by rounding is dropped."""
    total = panel.entities.count if design.weights is None else design.weights.sum()
    scale, lengths = np.sqrt(total / variation.sizes.sum()), variation.lengths
    try:
        return fit_linear(design, Lengths(scale * lengths.centred, scale * lengths.raw))
    except TooFewObservations:
        raise TooFewObservations(
            f"The regression on the entities' means has {counted(design.regressors, 'term')}, and "
            f"'{panel.entities.name}' has only {panel.entities.count} values. Add entities, or remove terms.",
            field="entity",
            column=panel.entities.name,
        ) from None


def _of_means(panel: Panel, variation: Variation) -> Design:
    design, entities = panel.design, panel.entities
    for clusters in design.clusters:
        require_nested(design.sample, entities, clusters)
    # One row stands for each entity, and the design's rows must ascend.
    order = np.argsort(entities.examples)
    means = restricted(design, entities.examples[order], variation.means.take(order, axis=-1))
    if design.weight_type in (None, "frequency"):
        return dataclasses.replace(means, weights=None, weight_type=None)
    return dataclasses.replace(means, weights=(variation.sizes / entities.sizes)[order])
