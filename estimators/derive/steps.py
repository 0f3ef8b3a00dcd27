"""Steps, run in order."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import pandas as pd

from estimators.data.column import Column
from estimators.data.frames import column_series
from estimators.data.table import Data, Table, as_table
from estimators.derive import selecting
from estimators.derive.aggregating import aggregate
from estimators.derive.combining import append, join
from estimators.derive.computing import check_order, define, predict
from estimators.derive.draft import Draft, Maker, carried
from estimators.derive.reshaping import longer, wider
from estimators.errors import EstimandError, InvalidData, InvalidRequest, blame, listing
from estimators.formula.ordering import RowSpec
from estimators.notes import Note
from estimators.runtime.budget import check_deadline

Step: TypeAlias = Mapping[str, Any]
# It hears of a table's rows and columns before they are built, and may raise.
ShapeCheck: TypeAlias = Callable[[int, int], None]

ACTIONS = ("where", "keep", "drop", "rename", "define", "append", "join", "aggregate", "longer", "wider", "predict")
# The steps that may lag, and the fields that say how.
_LAGGING = ("where", "define", "aggregate")
_ORDER_FIELDS = {"entity", "time", "frequency"}


@dataclass(frozen=True, slots=True, kw_only=True)
class StepReport:
    """The `rows` after a step. A join tells how many rows on the left `matched`, and how many were `unmatched`."""

    rows: int
    matched: int | None = None
    unmatched: int | None = None
    notes: Sequence[Note] | None = None


@dataclass(frozen=True, slots=True)
class Derived:
    """Any estimator takes the `table` as its data."""

    table: Table
    steps: Sequence[StepReport]

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame({name: column_series(self.table.stored(name)) for name in self.table.names})


def _any_shape(rows: int, columns: int) -> None:
    """The library sets no limit."""


def derive(
    data: Data, steps: Sequence[Step], *, check_step: ShapeCheck = _any_shape, check_result: ShapeCheck = _any_shape
) -> Derived:
    """The table that the steps make of the data. They are written as in a request, with tables and models for ids."""
    with blame("data"):
        table = _filled(data)
    reports = []
    for index, step in enumerate(steps):
        with _inside(f"steps.{index}"):
            check_deadline()
            draft = _run(table, step, f"steps.{index}", check_step)
            check_step(draft.rows, len(draft.names))
        unmatched = None if draft.matched is None else table.rows - draft.matched
        reports.append(
            StepReport(rows=draft.rows, matched=draft.matched, unmatched=unmatched, notes=draft.notes or None)
        )
        table = draft
    with blame(f"steps.{len(steps) - 1}" if steps else "data"):
        check_result(table.rows, len(table.names))
    table.preload(table.names)
    # A table of its own lets go of all that the steps held.
    result = Table.of({name: table.stored(name) for name in table.names})
    result.rereading = table.rereading
    return Derived(result, reports)


def action_of(step: Step) -> str:
    actions = [action for action in ACTIONS if action in step]
    if len(actions) != 1:
        cause = f"has {listing(actions)}" if actions else "does nothing"
        raise InvalidRequest(f"The step {cause}. Give each step one of {listing(ACTIONS)}.")
    for field in sorted(step.keys() - {actions[0], *(_ORDER_FIELDS if actions[0] in _LAGGING else ())}):
        raise InvalidRequest(f"'{field}' does not apply to a step of {actions[0]}. Remove it.", field=field)
    return actions[0]


def _run(table: Table, step: Step, place: str, check_shape: ShapeCheck) -> Draft:
    action = action_of(step)
    given = step[action]
    order = RowSpec(**{field: step[field] for field in step.keys() & _ORDER_FIELDS})
    match action:
        case "where":
            return selecting.where(table, order, given)
        case "keep":
            return selecting.keep(table, given)
        case "drop":
            return selecting.drop(table, given)
        case "rename":
            return selecting.rename(table, given)
        case "define":
            return define(table, order, given)
    check_order(table, order)
    with _inside(action):
        match action:
            case "append":
                return _failing_at(append(table, _filled(given)), f"{place}.append")
            case "longer":
                return _failing_at(_with_options(partial(longer, table), given), f"{place}.longer")
            case "join":
                return _with_options(partial(_join, table), given)
            case "aggregate":
                return _with_options(partial(aggregate, table, order), given)
            case "wider":
                return _with_options(partial(wider, table, check_shape), given)
        return _with_options(partial(predict, table), given)


def _join(table: Table, data: Data, on: Any, how: Any = "left") -> Draft:
    with blame("data"):
        other = _filled(data)
    return join(table, other, on, how)


def _with_options(function: Callable[..., Draft], options: Mapping[str, Any]) -> Draft:
    signature = inspect.signature(function)
    try:
        signature.bind(**options)
    except TypeError as error:
        raise InvalidRequest(f"The step takes {listing(signature.parameters)}: {error}.") from None
    return function(**options)


def _filled(data: Data) -> Table:
    table = as_table(data)
    if table.rows == 0 or not table.names:
        raise InvalidData("The table has no rows of data. Send at least one.")
    return table


def _failing_at(draft: Draft, field: str) -> Draft:
    """For a step whose columns may fail when they are built, which is during a later one."""

    def built(make: Maker) -> Column:
        with blame(field):
            return make()

    return Draft({name: partial(built, make) for name, make in carried(draft).items()}, draft.rows, draft, draft.notes)


@contextmanager
def _inside(field: str) -> Iterator[None]:
    """An error that names an earlier step stays as it is."""
    try:
        yield
    except EstimandError as error:
        if not (error.field or "").startswith("steps."):
            error.place_in(field)
        raise
