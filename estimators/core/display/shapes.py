"""What the values in a typed document are, by the annotations of their records."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from estimators.core.display.plain import Document, to_plain
from estimators.core.records import Along, Axis, Listing, Role, fields_with, mark_of, public_fields
from estimators.data.column import level_text

_UNMARKED = Axis("position", 1)


def is_a(value: Any, kind: type) -> bool:
    return isinstance(value, Document) and issubclass(value.kind, kind)


def is_scalar(value: Any) -> bool:
    return not isinstance(value, list | dict)


def is_vector(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and is_scalar(value[0])


def is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], Mapping)


def marked(record: Mapping[str, Any], role: Role) -> list[str]:
    """The fields of that role which the record has."""
    fields = fields_with(record.kind, role) if isinstance(record, Document) else ()
    return [name for name in fields if name in record]


def name_of(record: Mapping[str, Any]) -> str:
    return ": ".join(level_text(record[key]) for key in marked(record, Role.KEY))


def without_rows(value: Any) -> Any:
    """As plain values, less everything that has an entry for a row of data."""
    if isinstance(value, Listing):
        return None if "row" in fields_with(value.kind, Role.KEY) else to_plain(value)
    if isinstance(value, list | tuple):
        return list(map(without_rows, value))
    if not dataclasses.is_dataclass(value):
        return to_plain(value)
    axes = {name: mark_of(type(value), name, Axis) for name in public_fields(type(value))}
    kept = {name: without_rows(getattr(value, name)) for name, axis in axes.items() if not axis or axis.name != "row"}
    return {name: item for name, item in kept.items() if item is not None}


def vector_groups(record: Mapping[str, Any], names: Sequence[str]) -> Iterator[tuple[Axis, list[str]]]:
    """The vectors among a record's fields that run along the same axis, and so can stand side by side."""
    groups: dict[tuple[str, int, int], list[str]] = {}
    for name in names:
        axis = (mark_of(record.kind, name, Axis) if isinstance(record, Document) else None) or _UNMARKED
        groups.setdefault((axis.name, axis.first, len(record[name])), []).append(name)
    return ((Axis(axis, first), members) for (axis, first, _), members in groups.items())


def matrix_names(record: Mapping[str, Any], name: str) -> tuple[list[str], list[str]]:
    """Of its rows and of its columns. They are numbered where nothing names them."""
    rows = record[name]
    along = mark_of(record.kind, name, Along) if isinstance(record, Document) else None
    entries = record.get(along.field, ()) if along else ()
    if len(entries) == len(rows):
        names = [name_of(entry) if isinstance(entry, Mapping) else str(entry) for entry in entries]
        return names, names
    down, across = ([str(position + 1) for position in range(count)] for count in (len(rows), len(rows[0])))
    return down, across
