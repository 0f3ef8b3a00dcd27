"""Columns that are computed: by expressions, or by a fitted model."""

from typing import Protocol

import numpy as np

from estimators.core.report.model import Predictions
from estimators.core.spec import OnInvalid
from estimators.data.column import Column, level_text
from estimators.data.table import Table
from estimators.derive.draft import Draft, carried, ready, require_distinct
from estimators.errors import EstimandError, InvalidRequest, blame
from estimators.formula.definitions import parse_definition, with_definitions
from estimators.formula.evaluate import Scope
from estimators.formula.ordering import RowSpec
from estimators.formula.sample import not_finite
from estimators.formula.syntax import Name, Names, Node, as_names
from estimators.notes import Note


class Predicts(Protocol):
    """A `Model`, or whatever reads the rows for one."""

    def predict(self, data: Table, *, on_invalid: OnInvalid) -> Predictions: ...


def define(table: Table, order: RowSpec, lines: Names) -> Draft:
    """Each line sees the columns as the lines before it left them."""
    makers, notes = carried(table), list[Note]()
    for index, line in enumerate(as_names(lines)):
        name, expression = parse_definition(line, f"define.{index}")
        with blame(f"define.{index}"):
            _refuse_near_name(table, name)
            scope = ordered_scope(table, order)
            makers = makers | {name: ready(_evaluated(scope, expression))}
        notes += remarks_of(scope.table)
        table = Draft(makers, table.rows, table)
    check_order(table, order)
    return Draft(makers, table.rows, table, notes)


def predict(table: Table, model: Predicts, name: str = "prediction", on_invalid: OnInvalid = "refuse") -> Draft:
    """A model of several outcomes gives a column for each: `name_outcome`."""
    try:
        scored = model.predict(table, on_invalid=on_invalid)
    except EstimandError as error:
        # The model's own fields are not those of this request.
        error.field = error.field if (error.field or "").startswith("steps.") else None
        raise
    columns = scored.predictions.columns
    estimates = columns["estimate"].reshape(table.rows, -1)
    names = [name]
    if (outcomes := columns.get("outcome")) is not None:
        names = [f"{name}_{level_text(outcomes.level_name(value))}" for value in outcomes.values[: estimates.shape[1]]]
    require_distinct([*table.names, *names], "Give the prediction another name.", "name")
    added = {own: ready(Column("number", values.copy())) for own, values in zip(names, estimates.T, strict=True)}
    notes = [note for note in scored.notes if note.code != "prediction_errors_omitted"]
    return Draft(carried(table) | added, table.rows, table, notes)


def ordered_scope(table: Table, order: RowSpec, grouped_by: str | None = None) -> Scope:
    return Scope(with_definitions(table.remarking(), order), order, grouped_by)


def check_order(table: Table, order: RowSpec) -> None:
    """A misspelt entity or time is refused even if no line lags."""
    ordered = with_definitions(table, order)
    for field, name in (("entity", order.entity), ("time", order.time)):
        if name is not None:
            with blame(field):
                ordered[name]


def remarks_of(table: Table) -> list[Note]:
    return sorted(table.remarks or (), key=lambda note: (note.code, note.message))


def settled(column: Column, rows: int) -> tuple[Column, int | None]:
    """A computed column as it can be stored, and its first row that is neither finite nor missing, if there is one.

    Once stored, the log of a negative number could not be told from a gap.
    """
    values = np.broadcast_to(column.values, rows)
    undefined = ~np.isfinite(values)
    if column.missing is not None:
        undefined &= ~column.missing
        values = np.where(column.missing, np.nan, values)
    offsets = None if column.offsets is None else np.ascontiguousarray(np.broadcast_to(column.offsets, rows))
    values = np.ascontiguousarray(values, np.float64)
    stored = Column(column.kind, values, column.labels, column.fault, traits=column.traits, offsets=offsets)
    return stored, int(np.argmax(undefined)) if undefined.any() else None


def _evaluated(scope: Scope, expression: Node) -> Column:
    column, undefined = settled(scope.evaluate(expression), scope.table.rows)
    if undefined is not None and not isinstance(expression, Name):
        mend = "or leave such rows empty with ifelse(condition, value, missing)"
        raise not_finite(scope.table, expression, undefined, undefined + 1, mend)
    return column


def _refuse_near_name(table: Table, name: str) -> None:
    found = table.find(name)
    if found is not None and found != name:
        message = f"The data has a column '{found}'. Write that name exactly to replace it, or choose another."
        raise InvalidRequest(message, column=name)
