"""The file of a stored model.

After the head come the model, and then a directory that describes it. Each is JSON behind its CRC-32, since a changed
digit would still parse. A record of the model is an object whose `$` names its kind; nothing in it is code.
"""

import base64
import dataclasses
import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

import msgspec
import numpy as np

from estimators.core.inference.estimates import Estimates
from estimators.core.inference.satterthwaite import Satterthwaite
from estimators.core.report.censoring import CensoredMean
from estimators.core.report.counterfactual import FittedVariable
from estimators.core.report.model import Model
from estimators.core.report.predictor import AbsorbedEffect, Identification, Predictor
from estimators.core.report.responses import Mean
from estimators.data.column import Column, Fault, Traits
from estimators.data.matching import template_of
from estimators.data.statistics import Statistics
from estimators.formula import syntax
from estimators.formula.curve import Curve
from estimators.formula.encoding import Encoding, Factor
from estimators.formula.sample import SampleSpec
from estimators.notes import Note
from service.data.stored.files import Damaged, FileFormat, Head

# These names, and the fields of these records, are the format: a change to them needs a new version.
_RECORDS: dict[str, Any] = {
    "model": Model,
    "estimates": Estimates,
    "satterthwaite": Satterthwaite,
    "predictor": Predictor,
    "mean": Mean,
    "censored_mean": CensoredMean,
    "curve": Curve,
    "rows": SampleSpec,
    "effect": AbsorbedEffect,
    "identification": Identification,
    "variable": FittedVariable,
    "statistics": Statistics,
    "factor": Factor,
    "traits": Traits,
    "fault": Fault,
    "note": Note,
    "literal": syntax.Literal,
    "name": syntax.Name,
    "group": syntax.Group,
    "unary": syntax.Unary,
    "binary": syntax.Binary,
    "sum": syntax.Sum,
    "items": syntax.Items,
    "call": syntax.Call,
}
_TAGS = {kind: tag for tag, kind in _RECORDS.items()}
_DTYPES = {"f": "<f8", "i": "<i8", "b": "|b1"}
_CHECK_BYTES = 4


@dataclass(frozen=True, slots=True)
class OpenModel:
    """`read` holds those of the fit's options that say what cells mean, and so apply to new rows too."""

    model: Model
    read: dict[str, Any]


def write_model(content: OpenModel, description: dict[str, Any], file: BinaryIO) -> int:
    _write_checked(file, {"model": _encoded(content.model), "read": content.read})
    directory = file.tell()
    _write_checked(file, description)
    return directory


def model_bytes(model: Model) -> bytes:
    return msgspec.json.encode(_encoded(model))


def model_from(content: bytes) -> Model:
    model: Model = _decoded(msgspec.json.decode(content))
    return model


def _load(file: BinaryIO, head: Head) -> OpenModel:
    found = _read_checked(file.read(head.directory - file.tell()))
    return OpenModel(_decoded(found["model"]), found["read"])


def _describe(file: BinaryIO, head: Head) -> dict[str, Any]:
    file.seek(head.directory)
    return _read_checked(file.read())


def _write_checked(file: BinaryIO, value: dict[str, Any]) -> None:
    text = msgspec.json.encode(value)
    file.write(zlib.crc32(text).to_bytes(_CHECK_BYTES, "little") + text)


def _read_checked(content: bytes) -> dict[str, Any]:
    text = content[_CHECK_BYTES:]
    if not text or zlib.crc32(text) != int.from_bytes(content[:_CHECK_BYTES], "little"):
        raise Damaged
    return msgspec.json.decode(text)


def _encoded(value: Any) -> Any:
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else {"$": "float", "text": str(value)}
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, np.ndarray):
        kind = value.dtype.kind
        return {"$": "array", "kind": kind, "shape": value.shape, "bytes": value.astype(_DTYPES[kind]).tobytes()}
    if isinstance(value, Mapping):
        return {"$": "mapping", "items": {key: _encoded(item) for key, item in value.items()}}
    if isinstance(value, Sequence):
        return list(map(_encoded, value))
    if isinstance(value, Column):
        return {"$": "column"} | _column_fields(value)
    if isinstance(value, Encoding):
        # Columns share their factors, which are told apart by identity.
        places = {factor: place for place, factor in enumerate(value.factors)}
        columns = [[(places[factor], level) for factor, level in parts] for parts in value.columns]
        return {"$": "encoding", "factors": _encoded(value.factors), "columns": columns}
    # A position is one in the fit's own formula, which a later request does not have.
    names = [field.name for field in dataclasses.fields(value) if field.name != "position"]
    return {"$": _TAGS[type(value)]} | {name: _encoded(getattr(value, name)) for name in names}


def _column_fields(column: Column) -> dict[str, Any]:
    """A column of levels shares the labels of its whole table. Those of rows that were not fitted stay behind."""
    values, labels, traits = column.values, column.labels, dataclasses.replace(column.traits, merged=None)
    if labels is not None and len(values):
        used, places = np.unique(values.astype(np.int64), return_inverse=True)
        values = places.astype(np.float64)
        labels = [labels[place] for place in used.tolist()]
        traits = dataclasses.replace(traits, scale=traits.scale and tuple(traits.scale[place] for place in used))
    fields = {"values": values, "fault": template_of(column).fault, "traits": traits}
    encoded = {name: _encoded(item) for name, item in (fields | {"offsets": column.offsets}).items()}
    return encoded | {"kind": column.kind, "labels": labels and list(labels)}


def _decoded(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_decoded, value))
    if not isinstance(value, dict):
        return value
    match value.pop("$"):
        case "float":
            return float(value["text"])
        case "array":
            cells = np.frombuffer(base64.b64decode(value["bytes"]), _DTYPES[value["kind"]])
            return cells.reshape(value["shape"]).copy()
        case "mapping":
            return {key: _decoded(item) for key, item in value["items"].items()}
        case "column":
            return Column(labels=value.pop("labels"), **{name: _decoded(item) for name, item in value.items()})
        case "encoding":
            factors = _decoded(value["factors"])
            return Encoding(
                tuple(tuple((factors[place], level) for place, level in parts) for parts in value["columns"])
            )
        case tag:
            return _RECORDS[tag](**{name: _decoded(item) for name, item in value.items()})


MODELS = FileFormat(
    noun="model", prefix="md", suffix=".model", version=1, again="fit it again", load=_load, describe=_describe
)
