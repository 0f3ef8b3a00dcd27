"""Least squares on all the rows of a panel."""

from estimators.core.linear.entities import clustered_by_entity
from estimators.core.linear.fit import fit_linear
from estimators.core.linear.results import linear_result, model_formula
from estimators.core.spec import estimator
from estimators.data.table import Table
from estimators.panel.report import PanelResult, panel_result
from estimators.panel.structure import Panel, PanelSpec
from estimators.panel.variation import Variation


@estimator(PanelSpec)
def pooled(table: Table, spec: PanelSpec) -> PanelResult:
    """The linear projection over entities and periods alike. Errors are clustered by entity, with t(G - 1)."""
    spec = clustered_by_entity(spec)
    panel = Panel.of(table, model_formula(spec.formula, table), spec)
    return panel_result(linear_result("pooled", fit_linear(panel.design), spec), panel, Variation.of(panel))
