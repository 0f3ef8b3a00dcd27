"""Results as they are saved: MessagePack, in which a record is an object whose `$` is the name of its class.

Nothing in it is code. Renaming a record or a field of one changes the format, and needs the old name mapped here.
"""

import dataclasses
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, get_args, get_type_hints

import msgspec
import numpy as np
from numpy.typing import NDArray

from estimators.batches.pieces import Harvest, objects
from estimators.batches.results import BatchResult
from estimators.core.display.plain import Document
from estimators.core.records import Listing
from estimators.core.report.model import Model
from estimators.data.column import Column, Traits
from service.analyses.calls import Product
from service.catalogue import analyses
from service.data.stored.model_file import model_bytes, model_from
from service.tables.comparison import Comparison

# These hold the rows that were fitted.
_UNSAVED = ("source", "estimates")
_COLUMN_FIELDS = ("kind", "values", "labels", "fault", "traits", "offsets")
_LONGEST_INTEGER = 2**63


def pack_record(value: Any) -> bytes:
    return msgspec.msgpack.encode(_packed(value))


def unpack_record(content: bytes) -> Any:
    return _unpacked(msgspec.msgpack.decode(content))


def _packed(value: Any) -> Any:
    if value is None or type(value) in (str, float, bool):
        return value
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, int):
        return value if abs(value) < _LONGEST_INTEGER else {"$": "integer", "text": str(value)}
    if isinstance(value, np.ndarray):
        return _packed_array(value)
    if isinstance(value, Mapping):
        kind = {"kind": _name_of(value.kind)} if isinstance(value, Document) else {}
        return {"$": "mapping", "items": {key: _packed(item) for key, item in value.items()}} | kind
    if isinstance(value, Sequence):
        return list(map(_packed, value))
    if isinstance(value, Listing):
        return {"$": "listing", "kind": _name_of(value.kind), "columns": _packed(value.columns)}
    if isinstance(value, Column):
        return {"$": "column"} | {name: _packed(getattr(value, name)) for name in _COLUMN_FIELDS}
    if isinstance(value, Model):
        return {"$": "model", "bytes": model_bytes(value)}
    names = [field.name for field in dataclasses.fields(value) if field.name not in _UNSAVED]
    return {"$": _name_of(type(value))} | {name: _packed(getattr(value, name)) for name in names}


def _packed_array(value: NDArray[Any]) -> dict[str, Any]:
    if value.dtype.kind in "biuf":
        cells = np.ascontiguousarray(value, value.dtype.newbyteorder("<")).reshape(-1)
        return {"$": "array", "type": cells.dtype.str, "shape": value.shape, "bytes": cells.view(np.uint8).data}
    # Most cells are one of a few objects: a term, or the notes that many fits share.
    cells = value.tolist()
    _, firsts, places = np.unique(np.fromiter(map(id, cells), np.int64, len(cells)), True, True)
    return {"$": "objects", "cells": [_packed(cells[first]) for first in firsts], "places": _packed_array(places)}


def _unpacked(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_unpacked, value))
    if not isinstance(value, dict):
        return value
    match value.pop("$"):
        case "integer":
            return int(value["text"])
        case "array":
            return np.frombuffer(value["bytes"], value["type"]).reshape(value["shape"])
        case "objects":
            return objects(_unpacked(value["cells"]))[_unpacked(value["places"])]
        case "mapping":
            items = {key: _unpacked(item) for key, item in value["items"].items()}
            return Document(_kinds()[value["kind"]], items) if "kind" in value else items
        case "listing":
            return Listing(_kinds()[value["kind"]], **_unpacked(value["columns"]))
        case "column":
            return Column(**{name: _unpacked(item) for name, item in value.items()})
        case "model":
            return model_from(value["bytes"])
        case name:
            return _record(_kinds()[name], value)


def _record(kind: Any, saved: Mapping[str, Any]) -> Any:
    """A field that was added since is None, and so does not apply."""
    record = object.__new__(kind)
    for field in dataclasses.fields(kind):
        object.__setattr__(record, field.name, _unpacked(saved.get(field.name)))
    return record


def _name_of(kind: type) -> str:
    if _kinds().get(kind.__name__) is not kind:
        raise TypeError(f"No result declares a record {kind.__qualname__}.")
    return kind.__name__


@cache
def _kinds() -> dict[str, type]:
    """Every record that a result's annotations lead to, with its subclasses."""
    found: dict[str, type] = {}
    pending: list[Any] = [Product, Comparison, BatchResult, Harvest, Traits]
    pending += [get_type_hints(analysis.function)["return"] for analysis in analyses().values()]
    while pending:
        hint = pending.pop()
        pending += get_args(hint)
        if (
            isinstance(hint, type)
            and dataclasses.is_dataclass(hint)
            and hint is not Model
            and hint.__name__ not in found
        ):
            found[hint.__name__] = hint
            pending += [kind for name, kind in get_type_hints(hint).items() if name not in _UNSAVED]
            # A dataclass with slots is made twice, and its first form may linger.
            pending += [
                kind for kind in hint.__subclasses__() if vars(sys.modules[kind.__module__]).get(kind.__name__) is kind
            ]
    return found
