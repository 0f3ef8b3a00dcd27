"""Result records as plain values, and as JSON."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from estimators.core.records import Listing, length_of, public_fields
from estimators.data.column import Column
from estimators.runtime.budget import charge

# What a number takes as a Python object and then as JSON, and what a key of a row adds to that.
_BYTES_A_NUMBER, _BYTES_A_FIELD = 64, 64
_PLAIN = frozenset((type(None), str, int, float, bool))

# Numbers keep full precision, and one that is not finite becomes null.
encode_json = msgspec.json.Encoder().encode


class Document(dict[str, Any]):
    """A record's fields as plain values. Its `kind` tells it from a mapping whose keys are the user's."""

    __slots__ = ("kind",)

    def __init__(self, kind: type, fields: Mapping[str, Any]) -> None:
        super().__init__(fields)
        self.kind = kind


def to_json(value: Any) -> bytes:
    return encode_json(to_plain(value))


def to_plain(value: Any, typed: bool = False) -> Any:
    """Dicts, lists and scalars; if `typed`, records are Documents. Fields that are None or internal are left out."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, np.ndarray | np.generic):
        charge(_BYTES_A_NUMBER * value.size)
        return value.tolist()
    if isinstance(value, list | tuple | range):
        return list(value) if _PLAIN.issuperset(map(type, value)) else [to_plain(item, typed) for item in value]
    if isinstance(value, Listing):
        rows = records_of(value.columns, typed)
        if any(None in column for column in value.columns.values() if isinstance(column, list | tuple)):
            rows = [{name: cell for name, cell in row.items() if cell is not None} for row in rows]
        return [Document(value.kind, row) for row in rows] if typed else rows
    if isinstance(value, Mapping):
        return {key: to_plain(item, typed) for key, item in value.items()}
    if isinstance(value, Column):
        charge(_BYTES_A_NUMBER * value.values.size)
        return value.cells()
    kind: type = type(value)
    fields = {name: to_plain(item, typed) for name in public_fields(kind) if (item := getattr(value, name)) is not None}
    return Document(kind, fields) if typed else fields


def records_of(columns: Mapping[str, Any], typed: bool = False) -> list[dict[str, Any]]:
    charge(_BYTES_A_FIELD * sum(map(length_of, columns.values())))
    cells = [to_plain(column, typed) for column in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]
