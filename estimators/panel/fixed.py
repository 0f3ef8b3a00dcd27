"""The within estimator."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from estimators.core.algebra.least_squares import Factored, Solution
from estimators.core.estimator import estimator
from estimators.core.inference.p_values import f_test
from estimators.core.linear.entities import clustered_by_entity
from estimators.core.linear.fit import LinearFit, fit_linear, with_gaps
from estimators.core.linear.results import linear_model, linear_statistics
from estimators.core.records import Detail, Number, Test
from estimators.data.table import Table
from estimators.errors import listing
from estimators.formula.syntax import Name
from estimators.formula.terms import model_formula
from estimators.panel.results import FixedEffectsStatistics, PanelResult, panel_report, with_correlations
from estimators.panel.structure import Panel, PanelSpec
from estimators.panel.variation import Variation


@dataclass(frozen=True, kw_only=True)
class FixedEffectsSpec(PanelSpec):
    effects: Literal["entity", "time", "both"] = "entity"


@dataclass(frozen=True, kw_only=True)
class FixedEffectsResult(PanelResult):
    """`pooled_slopes` are the estimates with one intercept in place of the effects."""

    fit: FixedEffectsStatistics
    pooled_slopes: Detail[Mapping[str, Number]]


@estimator(FixedEffectsSpec)
def fixed_effects(table: Table, spec: FixedEffectsSpec) -> FixedEffectsResult:
    """The regression with an intercept for each entity, each period or both, and for any effects after `|`.

    Singletons are kept. Errors are clustered by entity, with t(G - 1); classical ones count every effect in k.
    """
    names = {"entity": [spec.entity], "time": [spec.time], "both": [spec.entity, spec.time]}[spec.effects]
    formula = model_formula(spec.formula, table, trends=True)
    effects = tuple(dict.fromkeys((*((Name(name),) for name in names), *formula.effects)))
    options = dataclasses.replace(clustered_by_entity(spec), drop_singletons=bool(spec.drop_singletons))
    panel = Panel.of(table, dataclasses.replace(formula, effects=effects), options)
    if spec.effects != "time":
        panel.require_repeats()
    return within_result(panel, fit_linear(panel.design), options)


def within_result(panel: Panel, fit: LinearFit, spec: PanelSpec) -> FixedEffectsResult:
    design = fit.design
    if design.effects == (panel.entities,) and not design.trends:
        variation = Variation.absorbed_in(fit)
        # Cross products within and between entities add up to the overall ones.
        overall = np.concatenate((fit.factored.triangle, variation.between), axis=-1)
    else:
        variation = Variation.of(panel)
        overall = variation.overall(panel)
    common = Factored(overall, constant=False, rounding=design.rounding, before=variation.lengths)
    pooled = common.solve(range(design.regressors))
    notes = [note for groups in design.effects for note in panel.absorbed_notes(fit, groups)]
    slopes = np.moveaxis(with_gaps(pooled), -1, 0)
    return panel_report(
        FixedEffectsResult,
        linear_model("fixed_effects", fit, spec).adding(tests={"effects": _effects_test(fit, pooled)}, notes=notes),
        panel,
        variation,
        spec,
        fit=with_correlations(linear_statistics(fit), fit.solution.coefficients, variation, overall),
        pooled_slopes=dict(zip(design.terms, slopes, strict=True)),
    )


def _effects_test(fit: LinearFit, pooled: Solution) -> Test:
    """The classical F against one intercept. Terms that the effects absorb stay in that model, as in plm."""
    restrictions = fit.parameters - len(pooled.kept) - 1
    variance = np.where(fit.solution.perfect | (restrictions < 1), np.nan, fit.sigma**2)
    statistic = np.maximum(pooled.ssr - fit.solution.ssr, 0) / max(restrictions, 1) / variance
    null = f"the effects of {listing(fit.design.absorbed)} are all equal"
    return f_test(null, statistic, restrictions, fit.df_residual)
