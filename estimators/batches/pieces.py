"""What some fits of a batch leave behind, and joining that of many."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from estimators.arrays import Floats, Ints
from estimators.data.column import Column
from estimators.errors import ErrorCode, EstimandError
from estimators.notes import Note

Objects: TypeAlias = NDArray[np.object_]


@dataclass(frozen=True, slots=True)
class FitError:
    """Why one fit failed."""

    code: ErrorCode
    detail: str
    field: str | None = None
    position: int | None = None
    column: str | None = None
    row: int | None = None

    @classmethod
    def of(cls, error: EstimandError) -> "FitError":
        return cls(error.code, error.message, error.field, error.position, error.column, error.row)

    def raised(self) -> EstimandError:
        kind = next(kind for kind in EstimandError.__subclasses__() if kind.code == self.code)
        return kind(self.detail, field=self.field, position=self.position, column=self.column, row=self.row)


@dataclass(frozen=True, slots=True)
class Piece:
    """Rows of one part. `fits` says whose each is, and `families` which are tests of the same thing."""

    fits: Ints
    columns: Mapping[str, Any]
    families: Objects | None = None


@dataclass(slots=True)
class Harvest:
    """Each list pairs some fits with what they share. `lacking` says why a fit had no such part."""

    nobs: list[tuple[Ints, Floats]] = field(default_factory=list)
    notes: list[tuple[Ints, Sequence[Note]]] = field(default_factory=list)
    errors: list[tuple[Ints, FitError]] = field(default_factory=list)
    models: list[tuple[int, Any]] = field(default_factory=list)
    parts: dict[str, list[Piece]] = field(default_factory=dict)
    lacking: dict[str, str] = field(default_factory=dict)
    # Those of the request's terms that some fit had, and a few of the fits' own for a suggestion.
    terms_found: dict[str, None] = field(default_factory=dict)
    terms_seen: dict[str, None] = field(default_factory=dict)
    # The levels that each category's dummies were set against.
    references: dict[str, dict[str, None]] = field(default_factory=dict)
    # Whether all the rows of a part are adjusted together, whatever they test.
    one_family: bool = False

    def add(self, other: "Harvest") -> None:
        self.nobs += other.nobs
        self.notes += other.notes
        self.errors += other.errors
        self.models += other.models
        for path, pieces in other.parts.items():
            self.parts.setdefault(path, []).extend(pieces)
        self.lacking = other.lacking | self.lacking
        self.terms_found |= other.terms_found
        for name, levels in other.references.items():
            self.references.setdefault(name, {}).update(levels)
        self.terms_seen = self.terms_seen or other.terms_seen
        self.one_family = self.one_family or other.one_family

    def compacted(self) -> "Harvest":
        """Many small arrays would take several times the memory of their numbers."""
        self.parts = {path: [joined_pieces(pieces)] for path, pieces in self.parts.items()}
        if len(self.nobs) > 1:
            fits, counts = zip(*self.nobs, strict=True)
            self.nobs = [(np.concatenate(fits), np.concatenate(counts))]
        return self


def objects(cells: Sequence[Any]) -> Objects:
    """Even cells that are lists stay whole."""
    return np.fromiter(cells, dtype=object, count=len(cells))


def joined_pieces(pieces: Sequence[Piece]) -> Piece:
    """A column that a piece lacks is missing in its rows."""
    if len(pieces) == 1:
        return pieces[0]
    names, sizes = dict.fromkeys(name for piece in pieces for name in piece.columns), [len(p.fits) for p in pieces]
    columns = {name: joined_cells([piece.columns.get(name) for piece in pieces], sizes) for name in names}
    families = [piece.families for piece in pieces]
    grouped = joined_cells(families, sizes) if any(own is not None for own in families) else None
    return Piece(np.concatenate([piece.fits for piece in pieces]), columns, grouped)


def joined_cells(columns: Sequence[Any], sizes: Iterable[int]) -> Any:
    """Each is an array, a `Column`, or None for missing cells. However they are grouped, joining gives the same."""
    given = [column for column in columns if column is not None]
    first = given[0] if given else None
    if isinstance(first, Column) and all(_is_like(column, first) for column in given):
        values = [
            np.full(size, np.nan) if own is None else own.values for own, size in zip(columns, sizes, strict=True)
        ]
        return first.holding(np.concatenate(values))
    if all(isinstance(column, np.ndarray) and column.dtype == np.float64 for column in given):
        return np.concatenate(
            [np.full(size, np.nan) if own is None else own for own, size in zip(columns, sizes, strict=True)]
        )
    if all(isinstance(column, np.ndarray) and column.dtype == np.int64 for column in columns):
        return np.concatenate(columns)
    return np.concatenate([_as_objects(column, size) for column, size in zip(columns, sizes, strict=True)])


def _is_like(column: Any, first: Column) -> bool:
    plain = isinstance(column, Column) and column.labels is None and column.offsets is None
    return plain and (column.kind, column.traits) == (first.kind, first.traits)


def _as_objects(column: Any, size: int) -> Objects:
    if column is None:
        return np.full(size, None)
    if isinstance(column, np.ndarray) and column.dtype == object:
        return column
    cells = column.cells() if isinstance(column, Column) else column.tolist()
    return objects([None if cell != cell else cell for cell in cells])
