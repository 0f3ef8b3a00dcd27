"""Which plots each analysis has."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any, get_args

from estimators.data.table import Table
from estimators.formula.definitions import with_definitions
from estimators.formula.ordering import RowSpec
from service.analyses.analysis import Analysis
from service.render.plots import curves, estimates, likelihood, panel, residuals, series
from service.render.plots.chart import Spec
from service.render.plots.inputs import PlotInputs

_MODEL = (estimates.coefficients, residuals.residual_plots)
_LINEAR = (curves.fitted_line, *_MODEL)
_BINARY = (curves.probability_curve, estimates.coefficients)
_PER_ROW = ("residuals", "fitted")

PLOTS: Mapping[str, tuple[Callable[[PlotInputs], Iterator[Spec]], ...]] = {
    "regression/ols": _LINEAR,
    "regression/iv": _LINEAR,
    "regression/diagnostics": _LINEAR,
    "regression/gls": _LINEAR,
    "regression/quantile": _LINEAR,
    "regression/nonlinear": (curves.nonlinear_curve, *_MODEL),
    "panel/pooled": _LINEAR,
    "panel/between": (estimates.coefficients, residuals.entity_residuals),
    "panel/first-difference": _MODEL,
    "panel/fixed-effects": (panel.pooled_against_within, *_MODEL),
    "panel/random-effects": _LINEAR,
    "causal/did": (estimates.did_means, estimates.coefficients),
    "causal/event-study": (estimates.event_study,),
    "discrete/lpm": _BINARY,
    "discrete/logit": (*_BINARY, likelihood.tested_curve),
    "discrete/probit": (*_BINARY, likelihood.tested_curve),
    "discrete/poisson": (
        curves.count_curve,
        estimates.coefficients,
        residuals.count_residuals,
        likelihood.tested_curve,
    ),
    "likelihood/distribution": (likelihood.likelihood_curve, estimates.coefficients),
    "likelihood/regression": (likelihood.likelihood_curve, *_LINEAR),
    "time-series/distributed-lag": (series.lag_distributions, *_MODEL),
    "time-series/multipliers": (series.given_multipliers,),
    "time-series/arma-process": (series.process,),
    "time-series/arima": (series.forecast, estimates.coefficients, series.innovations),
    "time-series/correlogram": (series.correlogram,),
}


def includable(analysis: Analysis) -> set[str]:
    """What the analysis's `include` accepts."""
    field = analysis.schema.model_fields.get("include")
    return set(_choices(field and field.annotation))


def _choices(hint: Any) -> Iterator[str]:
    for part in get_args(hint):
        yield from [part] if isinstance(part, str) else _choices(part)


def run_with_plots(analysis: Analysis, table: Table | None, arguments: Mapping[str, Any]) -> tuple[Any, list[Spec]]:
    """The result as it was asked for, and its plots, from one fit."""
    asked = arguments.get("include", [])
    added = [part for part in _PER_ROW if part in includable(analysis) and part not in asked]
    result = analysis.run(table, {**arguments, "include": [*asked, *added]} if added else arguments)
    if table is not None:
        names = [field.name for field in dataclasses.fields(RowSpec)]
        table = with_definitions(table, RowSpec(**{name: arguments[name] for name in names if name in arguments}))
    subject = PlotInputs(analysis, table, arguments, result)
    plots = [plot for draw in PLOTS[analysis.path] for plot in draw(subject)]
    return dataclasses.replace(result, **dict.fromkeys(added)), plots
