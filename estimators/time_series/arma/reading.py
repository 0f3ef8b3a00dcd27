"""From a table to a series on its calendar, with its regressors in the past and the future."""

from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats
from estimators.data.column import Level
from estimators.data.table import Table
from estimators.errors import InvalidData, InvalidFormula, InvalidRequest, blame
from estimators.formula.definitions import columns_read, spelt_out
from estimators.formula.design import Design, assemble
from estimators.formula.encoding import Encoding, Factor, encode, plain_column, variable_of
from estimators.formula.functions import column_calls
from estimators.formula.sample import Sample, variable
from estimators.formula.syntax import label, names_in
from estimators.formula.terms import Formula
from estimators.notes import counted
from estimators.runtime.budget import check_size
from estimators.time_series.arma.regression import Timetable
from estimators.time_series.arma.spec import ArimaSpec
from estimators.time_series.future import future_of
from estimators.time_series.series import Series, ordered_series
from estimators.time_series.terms import terms_in

# Beyond this many holes for each observation, or with no two observations in a row, the calendar has been misread.
_MOST_HOLES = 50


@dataclass(frozen=True)
class Reading:
    """`times` names the steps of the forecast."""

    design: Design
    series: Series
    timetable: Timetable
    times: list[Level | None] | None


def read(table: Table, spec: ArimaSpec) -> Reading:
    design = _design(table, spec)
    with blame("variable"):
        series = ordered_series(design.names[-1], design.y, design.sample, design.rounding[-1])
    future = future_of(design, design.encoding, spec.future, spec.horizon)
    past = _on_the_calendar(series, design.matrix)
    regressors = np.hstack((past[:-1], future.values))
    timetable = Timetable(series.name, past[-1], design.terms, regressors, design.rounding)
    return Reading(design, series, timetable, future.times)


def _design(table: Table, spec: ArimaSpec) -> Design:
    outcome = variable(table, spec.variable)
    formula = Formula(outcome, terms_in(table, "regressors", spec.regressors, unmatched=list(names_in(outcome))))
    needs = [("variable", outcome), *(("regressors", variable_of(node)) for node in formula.factors)]
    sample = Sample(table, spec, needs)
    _refuse_foresight(table, formula, spec)
    with blame("variable"):
        sample.numbers(outcome)
    with blame("regressors"):
        factors = {node: Factor.of(node, sample) for node in formula.factors}
        columns = Encoding((*encode(formula.terms, factors, has_constant=spec.mean), plain_column(outcome)))
        count = len(columns.columns) - 1
        return assemble(formula, sample, columns, (count, count), factors=factors.values())


def _refuse_foresight(table: Table, formula: Formula, spec: ArimaSpec) -> None:
    """What is computed from the series' own later values would pass them off as known."""
    if (formula.outcome,) in formula.terms:
        raise InvalidFormula(f"'{label(formula.outcome)}' is also a regressor. Remove it there.", field="regressors")
    if formula.terms and (spec.horizon > 1 or spec.backtest is not None):
        own = columns_read([formula.outcome], table)[0]
        for node in (node for node in formula.factors if own <= columns_read([node], table)[0]):
            raise InvalidRequest(
                f"'{label(node)}' is made from the series itself, whose future is unknown. Remove it, and put the "
                "series' own lags in order or seasonal_order.",
                field="regressors",
            )
    for call in column_calls(spelt_out(formula.outcome, table)) if spec.backtest is not None else ():
        raise InvalidRequest(
            f"'{label(call)}' reads the whole series, so a backtest would see its own future. Write its value out.",
            field="backtest",
        )


def _on_the_calendar(series: Series, columns: Floats) -> Floats:
    """The `columns` (c, n) of the sample in every period from the first observed to the last, NaN in the holes."""
    if series.holes > _MOST_HOLES * series.size or (series.holes and np.diff(series.periods).min() > 1):
        raise InvalidData(
            f"'{series.name}' has {counted(series.holes, 'hole')} among {series.size:,} observations, the first at "
            f"{series.first_hole()}. Correct the times, or set frequency: to 'consecutive' if each observed period "
            "follows the one before.",
            field="time",
            column=series.sample.timeline.time,
        )
    ordered = columns.take(series.order, axis=1)
    if not series.holes:
        return ordered
    check_size(len(columns), series.size + series.holes)
    values = np.full((len(columns), series.size + series.holes), np.nan)
    values[:, series.periods - series.periods[0]] = ordered
    return values
