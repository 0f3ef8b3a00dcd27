"""One part of a result as one rectangle, for a flat file or a DataFrame."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from estimators.core.display.plain import Document, to_plain
from estimators.core.display.shapes import is_a, is_records, is_scalar, is_vector, marked, matrix_names, vector_groups
from estimators.core.records import Axis, Dimensions, Listing, Role, Test, fields_with, mark_of, public_fields
from estimators.data.column import Column
from estimators.errors import InvalidRequest, Unbatchable, listing
from estimators.lazy import lazy

# Each column is a list, an array or a `Column`.
Rectangle: TypeAlias = Mapping[str, Any]
_Row: TypeAlias = dict[str, Any]
# Its path, the names of its keys, and its rows.
_Table: TypeAlias = tuple[str, Iterable[str], list[_Row]]

# The part that holds a result's own numbers, as one row.
SUMMARY = "summary"


class Part(NamedTuple):
    """`keys` are the columns that tell its rows apart."""

    columns: Rectangle
    keys: tuple[str, ...]


def part_of(result: Any, path: str) -> Rectangle:
    """The records at that path. Those inside a list or a mapping are stacked, each with the keys of its owners."""
    return Parts(result).at(path).columns


class Parts:
    """In the result of a batch of `samples`, a column or a cell that differs among them is an array along them."""

    def __init__(self, result: Any, samples: int | None = None) -> None:
        self._result = result
        self._samples = samples

    def at(self, path: str) -> Part:
        kind = type(self._result)
        direct = getattr(self._result, path) if path in public_fields(kind) else None
        # Such a list may have millions of rows, and is a rectangle already.
        if isinstance(direct, Listing) and all(map(_is_flat, direct.columns.values())):
            return Part(
                direct.columns, tuple(key for key in fields_with(direct.kind, Role.KEY) if key in direct.columns)
            )
        tables = self._tables
        for owner in fields_with(kind, Role.SILENT):
            path = f"{owner}.{path}" if path not in tables and f"{owner}.{path}" in tables else path
        if path not in tables:
            raise InvalidRequest(
                f"The result has no part '{path[:80]}'. Ask for it in the request, or choose from "
                f"{listing(tables, 30)}.",
                field="part",
            )
        keys, rows = tables[path]
        names = dict.fromkeys(name for row in rows for name in row)
        return Part({name: [row.get(name) for row in rows] for name in names}, tuple(keys))

    @lazy
    def _tables(self) -> dict[str, tuple[dict[str, None], list[_Row]]]:
        result, samples = self._result, self._samples
        document = to_plain(result, typed=True) if samples is None else _by_sample(result, samples, None)
        tables: dict[str, tuple[dict[str, None], list[_Row]]] = {}
        for place, keys, rows in _tables(document, "", {}):
            known, stacked = tables.setdefault(place, ({}, []))
            known.update(dict.fromkeys(keys))
            stacked.extend(rows)
        return tables


def _is_flat(column: Any) -> bool:
    return isinstance(column, np.ndarray | Column) or all(type(cell) is str for cell in column)


def _by_sample(value: Any, samples: int, axes: int | None) -> Any:
    """As `to_plain`, but a number that differs among the samples stays an array. It would have `axes` in one."""
    if isinstance(value, np.ndarray) and value.ndim:
        if axes is None and len(value) == samples:
            raise Unbatchable
        if axes is None or value.ndim == axes:
            return value.tolist()
        return value if axes == 0 else [_by_sample(part, samples, axes - 1) for part in value.swapaxes(0, 1)]
    if isinstance(value, Listing):
        cells = [_by_sample(column, samples, int(isinstance(column, np.ndarray))) for column in value.columns.values()]
        rows = (zip(value.columns, row, strict=True) for row in zip(*cells, strict=True))
        return [Document(value.kind, {name: cell for name, cell in row if cell is not None}) for row in rows]
    if isinstance(value, list | tuple):
        return [_by_sample(item, samples, axes) for item in value]
    if isinstance(value, Mapping):
        return {key: _by_sample(item, samples, axes) for key, item in value.items()}
    if not dataclasses.is_dataclass(value):
        return to_plain(value)
    kind: type = type(value)
    given = ((name, item) for name in public_fields(kind) if (item := getattr(value, name)) is not None)
    marks = ((name, item, mark_of(kind, name, Dimensions)) for name, item in given)
    return Document(
        kind, {name: _by_sample(item, samples, None if mark is None else mark.count) for name, item, mark in marks}
    )


def row_outputs(record: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every vector that runs along the input rows. One inside a list is named for its record: `demand.fitted`."""
    for name in public_fields(type(record)):
        value, axis = getattr(record, name), mark_of(type(record), name, Axis)
        if value is not None and axis is not None and axis.name == "row":
            yield prefix + (axis.column or name), value
        elif dataclasses.is_dataclass(value):
            yield from row_outputs(value, f"{prefix}{name}.")
        elif isinstance(value, list | tuple):
            for item in filter(dataclasses.is_dataclass, value):
                keys = "".join(f"{getattr(item, key)}." for key in fields_with(type(item), Role.KEY))
                yield from row_outputs(item, prefix + keys)


def _tables(record: Document, path: str, keys: _Row) -> Iterator[_Table]:
    """The record's own row, and the rows of all that it holds."""
    own = keys | {name: record[name] for name in marked(record, Role.KEY)}
    yield path or SUMMARY, own, [keys | dict(flat_cells(record))]
    prefix = f"{path}." if path else ""
    for name, value in record.items():
        if is_scalar(value) or is_vector(value):
            continue
        if isinstance(value, list) and value and not is_records(value):
            down, across = matrix_names(record, name)
            rows = (dict(zip(across, cells, strict=True)) for cells in value)
            table = [own | {"term": term} | row for term, row in zip(down, rows, strict=True)]
            yield prefix + name, [*own, "term"], table
        else:
            yield from _inside(value, prefix + name, own)
    for axis, names in vector_groups(
        record, [name for name in record if is_vector(record[name]) and not is_a(record, Test)]
    ):
        cells = enumerate(zip(*(record[name] for name in names), strict=True), axis.first)
        table = [own | {axis.name: position} | dict(zip(names, row, strict=True)) for position, row in cells]
        yield from ((prefix + name, [*own, axis.name], table) for name in names)


def _inside(value: Any, path: str, keys: _Row) -> Iterator[_Table]:
    yield path, keys, []
    if isinstance(value, Document):
        yield from _tables(value, path, keys)
    elif isinstance(value, list):
        for item in value:
            yield from _inside(item, path, keys)
    elif isinstance(value, dict) and value and all(map(is_scalar, value.values())):
        yield path, keys, [keys | value]
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _inside(item, path, keys | {"test" if is_a(item, Test) else "name": name})


def flat_cells(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """What fits one row. A test's degrees of freedom are `df1` and `df2`."""
    for name, value in record.items():
        if isinstance(value, Mapping):
            yield from flat_cells(value, f"{prefix}{name}.")
        elif is_scalar(value):
            yield prefix + name, value
        elif is_a(record, Test):
            yield from ((f"{prefix}{name}{place}", 1.0 * item) for place, item in enumerate(value, 1))
        elif is_vector(value) and isinstance(value[0], str):
            yield prefix + name, ", ".join(value)
