"""One part of a result as one rectangle, for a flat file or a DataFrame."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from estimators.core.display.plain import Document, to_plain
from estimators.core.display.shapes import is_a, is_records, is_scalar, is_vector, marked, matrix_names, vector_groups
from estimators.core.records import Axis, Listing, Role, Test, fields_with, mark_of, public_fields
from estimators.data.column import Column
from estimators.errors import InvalidRequest, listing

# Each column is a list, an array or a `Column`.
Rectangle: TypeAlias = Mapping[str, Any]
_Row: TypeAlias = dict[str, Any]

# The part that holds a result's own numbers, as one row.
SUMMARY = "summary"


def part_of(result: Any, path: str) -> Rectangle:
    """The records at that path. Those inside a list or a mapping are stacked, each with the keys of its owners."""
    direct = getattr(result, path) if path in public_fields(type(result)) else None
    # Such a list may have millions of rows, and is a rectangle already.
    if isinstance(direct, Listing) and all(isinstance(c, np.ndarray | Column) for c in direct.columns.values()):
        return direct.columns
    tables: dict[str, list[_Row]] = {}
    for place, rows in _tables(to_plain(result, typed=True), "", {}):
        tables.setdefault(place, []).extend(rows)
    for owner in fields_with(type(result), Role.SILENT):
        path = f"{owner}.{path}" if path not in tables and f"{owner}.{path}" in tables else path
    if path not in tables:
        raise InvalidRequest(
            f"The result has no part '{path[:80]}'. Ask for it in the request, or choose from {listing(tables, 30)}.",
            field="part",
        )
    names = dict.fromkeys(name for row in tables[path] for name in row)
    return {name: [row.get(name) for row in tables[path]] for name in names}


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


def _tables(record: Document, path: str, keys: _Row) -> Iterator[tuple[str, list[_Row]]]:
    """The record's own row, and the rows of all that it holds, each with the path of its table."""
    yield path or SUMMARY, [keys | dict(_cells(record))]
    keys = keys | {name: record[name] for name in marked(record, Role.KEY)}
    prefix = f"{path}." if path else ""
    for name, value in record.items():
        if is_scalar(value) or is_vector(value):
            continue
        if isinstance(value, list) and value and not is_records(value):
            down, across = matrix_names(record, name)
            rows = (dict(zip(across, cells, strict=True)) for cells in value)
            yield prefix + name, [keys | {"term": term} | row for term, row in zip(down, rows, strict=True)]
        else:
            yield from _inside(value, prefix + name, keys)
    for axis, names in vector_groups(
        record, [name for name in record if is_vector(record[name]) and not is_a(record, Test)]
    ):
        cells = enumerate(zip(*(record[name] for name in names), strict=True), axis.first)
        table = [keys | {axis.name: position} | dict(zip(names, row, strict=True)) for position, row in cells]
        yield from ((prefix + name, table) for name in names)


def _inside(value: Any, path: str, keys: _Row) -> Iterator[tuple[str, list[_Row]]]:
    yield path, []
    if isinstance(value, Document):
        yield from _tables(value, path, keys)
    elif isinstance(value, list):
        for item in value:
            yield from _inside(item, path, keys)
    elif isinstance(value, dict) and value and all(map(is_scalar, value.values())):
        yield path, [keys | value]
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _inside(item, path, keys | {"test" if is_a(item, Test) else "name": name})


def _cells(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """What fits one row. A test's degrees of freedom are `df1` and `df2`."""
    for name, value in record.items():
        if isinstance(value, Mapping):
            yield from _cells(value, f"{prefix}{name}.")
        elif is_scalar(value):
            yield prefix + name, value
        elif is_a(record, Test):
            yield from ((f"{prefix}{name}{place}", float(item)) for place, item in enumerate(value, 1))
        elif is_vector(value) and isinstance(value[0], str):
            yield prefix + name, ", ".join(value)
