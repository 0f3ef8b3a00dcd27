"""Least squares on all the rows of a panel."""

from estimators.core.estimator import estimator
from estimators.core.linear.entities import clustered_by_entity
from estimators.core.linear.fit import fit_linear
from estimators.core.linear.results import linear_model, linear_statistics
from estimators.data.table import Table
from estimators.formula.terms import model_formula
from estimators.panel.results import PanelResult, panel_report
from estimators.panel.structure import Panel, PanelSpec
from estimators.panel.variation import Variation


@estimator(PanelSpec)
def pooled(table: Table, spec: PanelSpec) -> PanelResult:
    """The linear projection over entities and periods alike. Errors are clustered by entity, with t(G - 1)."""
    spec = clustered_by_entity(spec)
    panel = Panel.of(table, model_formula(spec.formula, table, trends=True), spec)
    fit = fit_linear(panel.design)
    model = linear_model("pooled", fit, spec)
    return panel_report(PanelResult, model, panel, Variation.of(panel), spec, fit=linear_statistics(fit))
