"""What callers are told of a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from estimators.data.column import Column, Kind, Level
from estimators.data.labels import group_fault
from estimators.data.table import Table
from estimators.derive import StepReport
from service.data.readers.raw import Reading

_PREVIEW_ROWS = 5
_PREVIEW_CHARACTERS = 200


@dataclass(frozen=True, slots=True, kw_only=True)
class Recipe:
    """The request that derived a dataset, less its inline tables."""

    data: str | None = None
    steps: Sequence[Mapping[str, Any]]
    read: Mapping[str, Any] | None = None


@dataclass(frozen=True, slots=True)
class DatasetColumn:
    """`missing` counts cells. `problem` is the error that a model would meet, if it used the column as a number or
    as a group."""

    name: str
    type: Kind
    missing: int
    problem: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class TableOutline:
    id: str
    rows: int
    columns: list[DatasetColumn]
    preview: list[dict[str, Level | None]] | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Dataset(TableOutline):
    """A stored table. Send its id as `data`. `preview` holds its first rows as they were read; lists leave it out.

    `sha256` is that of the file or body that was uploaded. `meaning` has the `missing`, `types`, `labels` and `flags`
    that it was read with, which also apply to rows that a model of it predicts at. `sheets` names the filled sheets of
    a workbook.

    A derived dataset has no `read`, but its `request` without the tables, and a report on each of its `steps`. Its
    `sha256` is that of those steps and of all that they were given.
    """

    filename: str | None = None
    sha256: str | None = None
    read: Reading | None = None
    sheets: list[str] | None = None
    request: Recipe | None = None
    steps: Sequence[StepReport] | None = None
    meaning: Mapping[str, Any] | None = None
    created_at: str
    expires_at: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Example(TableOutline):
    """A bundled table. Send its id as `data`. `model` suits it: an `analysis`, and that endpoint's own fields."""

    name: str
    description: str
    source: str
    licence: str
    model: Mapping[str, Any] | None = None


@dataclass(frozen=True, slots=True)
class DatasetPage:
    """Send `next_cursor` as `cursor` for the next page. It is null on the last."""

    items: list[Dataset]
    next_cursor: str | Literal[None]


@dataclass(frozen=True, slots=True)
class ExampleList:
    items: list[Example]


def describe_columns(table: Table) -> list[DatasetColumn]:
    table.preload(table.names)
    return [_describe(name, table.stored(name)) for name in table.names]


def preview(table: Table) -> list[dict[str, Level | None]]:
    columns = {name: table.stored(name) for name in table.names}
    rows = range(min(table.rows, _PREVIEW_ROWS))
    return [{name: _cell(column, float(column.values[row])) for name, column in columns.items()} for row in rows]


def _describe(name: str, column: Column) -> DatasetColumn:
    missing = 0 if column.missing is None else int(np.count_nonzero(column.missing))
    fault = column.fault or group_fault(column)
    return DatasetColumn(name, column.kind, missing, fault.error(name).message if fault else None)


def _cell(column: Column, value: float) -> Level | None:
    level = column.level(value) if np.isfinite(value) else None
    return level[:_PREVIEW_CHARACTERS] if isinstance(level, str) else level
