"""The result of a batch."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from estimators.arrays import Floats
from estimators.batches.pieces import Objects, Piece, objects
from estimators.core.display.flat import Rectangle
from estimators.core.display.plain import records_of, to_plain
from estimators.core.display.text import result_text
from estimators.core.records import frame_of
from estimators.data.column import Column
from estimators.errors import InvalidRequest, listing
from estimators.notes import Note

FITS = "fits"


@dataclass(frozen=True, kw_only=True)
class BatchResult:
    """`keys`, `nobs`, `fit_notes`, `errors` and `models` run along the fits. `seed` was drawn for the bootstrap."""

    keys: Mapping[str, Any]
    nobs: Floats
    fit_notes: Objects
    errors: Objects
    models: Objects | None
    parts: Mapping[str, Piece]
    notes: Sequence[Note]
    seed: int | None

    @property
    def main_part(self) -> str:
        return next(iter(self.parts))

    def part(self, path: str) -> Rectangle:
        """One of `parts`, or `fits`, with a column for each entry of the key."""
        if path == FITS:
            return _listed({**self.keys, **self._fit_columns()})
        if path not in self.parts:
            message = (
                f"The batch has no part '{path[:80]}'. Name it in parts, or choose from {listing([*self.parts, FITS])}."
            )
            raise InvalidRequest(message, field="part")
        piece = self.parts[path]
        return _listed({**{name: key.take(piece.fits) for name, key in self.keys.items()}, **piece.columns})

    def to_frame(self, part: str | None = None) -> pd.DataFrame:
        """One of its parts, or `fits`. Without one, the first."""
        return frame_of(self.part(part or self.main_part))

    def document(self) -> dict[str, Any]:
        """As plain values, with each key as one object."""
        keys = records_of(self.keys) if self.keys else [{}] * len(self.nobs)
        errors = [error and {"code": error.code, "detail": error.detail} for error in self.errors]
        fits = {"key": keys, "nobs": Column("number", self.nobs), "notes": self.fit_notes.tolist(), "error": errors}
        rows = {FITS: records_of(fits | ({} if self.models is None else {"model": self.models}))}
        for path, piece in self.parts.items():
            own = zip(piece.fits.tolist(), records_of(piece.columns), strict=True)
            rows[path] = [{"key": keys[fit], **row} for fit, row in own]
        return self._own_fields() | rows | {"notes": to_plain(self.notes)}

    def digest(self) -> dict[str, Any]:
        """What the text formats show: the parts, and the fits that have more to say than their rows do."""
        rows = {path: records_of(self.part(path)) for path in self.parts}
        listed = zip(records_of(self.part(FITS)), self.errors, strict=True)
        fits = [fit for fit, error in listed if fit["notes"] or error or fit.get("model")]
        return self._own_fields() | rows | {FITS: fits, "notes": to_plain(self.notes, typed=True)}

    def __str__(self) -> str:
        return result_text({"method": "batch"} | self.digest())

    def _own_fields(self) -> dict[str, Any]:
        return {} if self.seed is None else {"seed": self.seed}

    def _fit_columns(self) -> dict[str, Any]:
        return {
            "nobs": Column("number", self.nobs),
            "notes": [", ".join(dict.fromkeys(note.code for note in notes)) for notes in self.fit_notes],
            "error.code": _texts([error and error.code for error in self.errors]),
            "error.detail": _texts([error and error.detail for error in self.errors]),
        } | ({} if self.models is None else {"model": self.models})


def _texts(cells: Sequence[str | None]) -> Column:
    """Text even where every cell is missing, so that a flat file's types are the same every night."""
    codes, labels = pd.factorize(objects(cells))
    return Column("text", np.where(codes < 0, np.nan, codes), labels.tolist())


def _listed(columns: Mapping[str, Any]) -> Rectangle:
    """A cell of a flat file holds no list or object, so such a value of `vary` is written as JSON."""

    def listed(column: Any) -> Any:
        if not (isinstance(column, np.ndarray) and column.dtype == object):
            return column
        cells = column.tolist()
        if set(map(type, cells)).isdisjoint((list, tuple, dict)):
            return cells
        return [json.dumps(cell, ensure_ascii=False) for cell in cells]

    return {name: listed(column) for name, column in columns.items()}
