"""The result that panel models share."""

from dataclasses import dataclass
from typing import Any

from estimators.arrays import Floats
from estimators.core.linear.repeats import repeat_notes
from estimators.core.linear.results import LinearResult, LinearStatistics
from estimators.core.records import Number
from estimators.core.report.fit import Fit
from estimators.core.report.reporting import Reported, report
from estimators.notes import Note
from estimators.panel.structure import Panel, PanelSpec
from estimators.panel.variation import PanelDescription, Variation, describe, squared_correlation


@dataclass(frozen=True, kw_only=True)
class PanelResult(LinearResult):
    """A linear model, with a description of its panel."""

    panel: PanelDescription


@dataclass(frozen=True, kw_only=True)
class FixedEffectsStatistics(LinearStatistics):
    """The R-squared between and overall are squared correlations of the outcome with the terms' index, as in xtreg."""

    r_squared_between: Number
    r_squared_overall: Number


def panel_report(
    kind: type[Reported], fit: Fit, panel: Panel, variation: Variation, spec: PanelSpec, /, **own: Any
) -> Reported:
    """The report, with a description of the panel."""
    description = describe(panel, variation)
    repeats = [] if description.balanced else repeat_notes(panel.design.sample, panel.entities, panel.periods.codes)
    return report(kind, fit.adding(notes=[*panel.notes, *repeats]), spec, panel=description, **own)


def with_correlations(
    fit: LinearStatistics, slopes: Floats, variation: Variation, overall: Floats
) -> FixedEffectsStatistics:
    """`overall` (..., p, m) has the centred cross products of the columns in all the rows."""
    noise = variation.noise
    return FixedEffectsStatistics(
        **vars(fit),
        r_squared_between=squared_correlation(variation.among_entities, slopes, noise / variation.sizes.mean() ** 0.5),
        r_squared_overall=squared_correlation(overall, slopes, noise),
    )


def dynamic_bias_notes(panel: Panel, where: str) -> list[Note]:
    message = f"A lagged outcome {where} is correlated with the error, so the estimates are biased. Use panel/dynamic."
    return [Note("dynamic_panel_bias", message)] if panel.design.has_lagged_outcome else []
