"""The building blocks of results.

A result is a frozen dataclass. A field that is None does not apply; a number that is NaN could not be computed. In a
batch every `Number`, `Vector` and `Matrix` gains a leading axis. The service derives both its JSON and the schema of
that JSON from the annotations. Marks in them say what a field means to text, flat files and simulations.
"""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from types import MappingProxyType
from typing import Annotated, Any, Generic, Literal, TypeAlias, TypeVar, cast, get_args, get_type_hints

import numpy as np
import pandas as pd

from estimators.arrays import Floats
from estimators.data.column import Column, Level
from estimators.data.frames import column_series

Record = TypeVar("Record")
Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True, slots=True)
class Dimensions:
    """How many axes an array has in a single sample."""

    count: int


Number: TypeAlias = Annotated[float | Floats, Dimensions(0)]
Vector: TypeAlias = Annotated[Floats, Dimensions(1)]
Matrix: TypeAlias = Annotated[Floats, Dimensions(2)]

# Metadata of a field that is for library users, and is not sent out.
INTERNAL: Mapping[str, bool] = MappingProxyType({"internal": True})


class Role(Enum):
    # It names its record among the others of a list.
    KEY = auto()
    # It holds what its record is mainly about, so it adds nothing to the names of the quantities in it.
    SILENT = auto()
    # Its entries are shown among its record's own numbers.
    FACTS = auto()
    # It is for programs, and the formats for people leave it out.
    DETAIL = auto()
    # It is what the user came for, so the formats for people show it first.
    LEAD = auto()
    # It holds sentences, which the formats for people set as a paragraph.
    PROSE = auto()


@dataclass(frozen=True, slots=True)
class Axis:
    """What the positions of a vector count, and from where. `column` is its name in a flat file, if that differs."""

    name: str
    first: int
    column: str | None = None


@dataclass(frozen=True, slots=True)
class Along:
    """The field of the same record whose entries name both the rows and the columns of a matrix."""

    field: str


Key: TypeAlias = Annotated[Record, Role.KEY]
Silent: TypeAlias = Annotated[Record, Role.SILENT]
Facts: TypeAlias = Annotated[Record, Role.FACTS]
Detail: TypeAlias = Annotated[Record, Role.DETAIL]
Lead: TypeAlias = Annotated[Record, Role.LEAD]
Prose: TypeAlias = Annotated[str, Role.PROSE]
ByRow: TypeAlias = Annotated[Vector, Axis("row", 1)]
ResidualByRow: TypeAlias = Annotated[Vector, Axis("row", 1, "residual")]
FromLagZero: TypeAlias = Annotated[Vector, Axis("lag", 0)]
FromLagOne: TypeAlias = Annotated[Vector, Axis("lag", 1)]
ByOrder: TypeAlias = Annotated[Record, Axis("order", 1)]
BetweenTerms: TypeAlias = Annotated[Matrix, Along("coefficients")]


class Listing(Generic[Record]):
    """A list of flat records, held as columns: a list, a `Column`, or an array whose last axis runs along them.

    Columns that are no fields of the record are the user's own, and show in JSON and frames.
    """

    __slots__ = ("columns", "kind")

    def __init__(self, kind: type[Record], /, **columns: Any) -> None:
        self.kind = kind
        self.columns: Mapping[str, Any] = {name: column for name, column in columns.items() if column is not None}

    def __len__(self) -> int:
        return length_of(next(iter(self.columns.values())))

    def __getitem__(self, key: int | str) -> Record:
        """By position, or by the value in the first column: `coefficients["educ"]`."""
        if isinstance(key, str):
            names = list(next(iter(self.columns.values())))
            if key not in names:
                raise KeyError(key)
            key = names.index(key)
        fields = public_fields(self.kind)
        return self.kind(**{name: _cell(column, key) for name, column in self.columns.items() if name in fields})

    def __iter__(self) -> Iterator[Record]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        return f"Listing({self.kind.__name__}, {self.columns})"

    def to_frame(self) -> pd.DataFrame:
        return frame_of(self.columns)


def length_of(column: Any) -> int:
    values = column.values if isinstance(column, Column) else column
    return int(values.shape[-1]) if isinstance(values, np.ndarray) else len(values)


def frame_of(columns: Mapping[str, Any]) -> pd.DataFrame:
    return pd.DataFrame({name: column_series(c) if isinstance(c, Column) else c for name, c in columns.items()})


def _cell(column: Any, position: int) -> Any:
    if isinstance(column, Column):
        value = column.values[position]
        return None if np.isnan(value) else column.level(value)
    return column[..., position][()] if isinstance(column, np.ndarray) else column[position]


@dataclass(frozen=True, slots=True, kw_only=True)
class Interval:
    """An estimate with its standard error and confidence interval."""

    estimate: Number
    std_error: Number
    conf_low: Number
    conf_high: Number


@dataclass(frozen=True, slots=True, kw_only=True)
class BootstrapInference:
    """Wild: the test of zero, and the interval from inverting it. Pairs: the draws' spread, and their percentiles."""

    p_value: Number | None = None
    std_error: Number | None = None
    conf_low: Number
    conf_high: Number


@dataclass(frozen=True, slots=True, kw_only=True)
class Row:
    """One quantity, with its test of zero. Under CR2, each has its own `df`."""

    term: Key[str]
    estimate: Number
    std_error: Number
    statistic: Number
    p_value: Number
    conf_low: Number
    conf_high: Number
    df: Number | None = None
    bootstrap: BootstrapInference | None = None


Rows: TypeAlias = Listing[Row]


@dataclass(frozen=True, slots=True, kw_only=True)
class Margin(Row):
    """A variable's effect on the mean or, in a model with several, on the probability of one `outcome`.

    `group` is its level of `over`. Where `at` has lists, `setting` spells out this row's values, to name it by.
    """

    outcome: Key[Level] | None = None
    group: Key[Level] | None = None
    at: Mapping[str, Level] | None = None
    setting: Detail[Key[str]] | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class VcovInfo:
    """Which covariance was used. `df` is that of the t distribution, and null where inference is normal."""

    type: str
    df: float
    clusters: dict[str, int] | None = None
    lags: int | None = None
    cutoff_km: float | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Test:
    """A test of the hypothesis `null`."""

    null: str
    statistic: Number
    distribution: str
    df: Sequence[Number]
    p_value: Number


Alternative: TypeAlias = Literal["two_sided", "less", "greater"]


def once_a_kind(function: Function) -> Function:
    """`functools.cache`, which mypy will not let take a class."""
    return cast(Function, cache(function))


@once_a_kind
def public_fields(kind: Any) -> tuple[str, ...]:
    """The bootstrap and the notes go last, after whatever a subclass adds."""
    names = [field.name for field in dataclasses.fields(kind) if not field.metadata.get("internal")]
    return tuple(sorted(names, key=lambda name: (name == "notes", name == "bootstrap")))


@once_a_kind
def fields_with(kind: Any, role: Role) -> tuple[str, ...]:
    return tuple(name for name, marks in _marks(kind).items() if role in marks)


def mark_of(kind: Any, field: str, mark: type[Record]) -> Record | None:
    return next((found for found in _marks(kind).get(field, ()) if isinstance(found, mark)), None)


@once_a_kind
def _marks(kind: Any) -> dict[str, tuple[object, ...]]:
    """Of each field, also where it may be None."""
    hints = get_type_hints(kind, include_extras=True)
    return {
        name: tuple(
            mark for hint in (hints[name], *get_args(hints[name])) for mark in getattr(hint, "__metadata__", ())
        )
        for name in public_fields(kind)
    }
