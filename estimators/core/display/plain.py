"""Result records as plain values, and as JSON."""

import dataclasses
from collections.abc import Mapping
from functools import cache
from typing import Any

import msgspec
import numpy as np

from estimators.core.records import Listing
from estimators.runtime.budget import charge

# What a number takes as a Python object and then as JSON, and what a key of a row adds to that.
_BYTES_A_NUMBER, _BYTES_A_FIELD = 64, 64

# Numbers keep full precision, and one that is not finite becomes null.
encode_json = msgspec.json.Encoder().encode


def to_json(value: Any) -> bytes:
    return encode_json(to_plain(value))


def to_plain(value: Any) -> Any:
    """Dicts, lists and scalars. A record's fields that are None or internal are left out."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, np.ndarray | np.generic):
        charge(_BYTES_A_NUMBER * value.size)
        return value.tolist()
    if isinstance(value, list | tuple | range):
        return [to_plain(item) for item in value]
    if isinstance(value, Listing):
        charge(_BYTES_A_FIELD * len(value) * len(value.columns))
        columns = [to_plain(column) for column in value.columns.values()]
        rows = [dict(zip(value.columns, cells, strict=True)) for cells in zip(*columns, strict=True)]
        if any(None in column for column in columns):
            return [{name: cell for name, cell in row.items() if cell is not None} for row in rows]
        return rows
    if isinstance(value, Mapping):
        return {key: to_plain(item) for key, item in value.items()}
    kind: type = type(value)
    return {name: to_plain(item) for name in public_fields(kind) if (item := getattr(value, name)) is not None}


@cache
def public_fields(kind: type) -> tuple[str, ...]:
    """Notes go last, after whatever a subclass adds."""
    names = [field.name for field in dataclasses.fields(kind) if not field.metadata.get("internal")]
    return tuple(sorted(names, key="notes".__eq__))
