"""A table of named columns."""

import copy
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Protocol, SupportsInt, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from estimators.arrays import Floats, Ints
from estimators.data.column import Column
from estimators.data.dialects import name_advice
from estimators.data.frames import arrow_series, series_column
from estimators.data.labels import in_calendar_order
from estimators.errors import InvalidData, Unbatchable, UnknownColumn, listing
from estimators.notes import Note
from estimators.runtime.threads import parallel_map

if TYPE_CHECKING:
    from estimators.data.statistics import Remembered
    from estimators.data.window import Window

_IN_PYTHON = "read is an option of the service; in Python, convert the column itself."


class Table:
    """Columns are loaded on first use, so a wide table costs only what a model names.

    A batch of samples has `batch == (B,)`; each column is then (B, n), or (n,) where all samples share it.
    `is_numeric` tells of a column, without loading it, that it surely holds no dates. `rereading` follows an error
    whose mend is an option of `read`, where the table cannot simply be sent again with it.
    """

    def __init__(
        self,
        names: Iterable[str],
        load: Callable[[str], Column],
        rows: int,
        batch: tuple[int, ...] = (),
        *,
        is_numeric: Callable[[str], bool] = lambda _: False,
        rereading: str = "",
    ) -> None:
        self._columns: dict[str, Column | None] = dict.fromkeys(names)
        self._load = load
        self.rows = rows
        self.batch = batch
        self.is_numeric = is_numeric
        self.rereading = rereading
        # The lines of `define` that added columns, and those of the columns that read other rows.
        self.definitions: tuple[str, ...] = ()
        self.lagged: frozenset[str] = frozenset()
        self.remarks: set[Note] | None = None
        self.statistics: Remembered | None = None
        # A column that was sent as strings, as it was before the typing rules read it; otherwise None.
        self.as_sent: Callable[[str], Column | None] = lambda _: None
        # For rows that were taken from a larger table: their positions in it, and the window of time that they serve.
        self.origin: Ints | None = None
        self.window: Window | None = None
        # Whether a batch is wanted only for its numbers, as in a simulation.
        self.numbers_suffice = True

    @classmethod
    def of(cls, columns: Mapping[str, Column | Floats]) -> "Table":
        """From typed columns or arrays of numbers, which may have a leading batch axis."""
        typed = {
            name: column if isinstance(column, Column) else Column("number", np.asarray(column, dtype=np.float64))
            for name, column in columns.items()
        }
        rows = common_length({name: column.values.shape[-1] for name, column in typed.items()})
        batch = max((column.values.shape[:-1] for column in typed.values()), default=())
        return cls(typed, typed.__getitem__, rows, batch)

    @property
    def names(self) -> list[str]:
        return list(self._columns)

    def remarking(self) -> "Table":
        """The table for one analysis, which gathers notes on how its data was understood. It shares the columns."""
        table = copy.copy(self)
        table.remarks = set(self.remarks or ())
        return table

    def remembering(self, statistics: "Remembered") -> "Table":
        table = copy.copy(self)
        table.statistics = statistics
        return table

    def remark(self, *notes: Note | None) -> None:
        if self.remarks is not None:
            self.remarks.update(note for note in notes if note is not None)

    def with_columns(self, added: Mapping[str, Callable[[], Column]]) -> "Table":
        """Each new column is made when it is first used."""
        table = copy.copy(self)
        table._columns = dict.fromkeys([*self._columns, *added])
        table._load = lambda name: added[name]() if name in added else self.stored(name)
        table.is_numeric = lambda name: self.is_numeric(name) if name in self._columns else True
        return table

    def part(self, start: int, stop: int) -> "Table":
        """A run of rows, which shares their memory."""
        if stop - start == self.rows:
            return self
        return Table(self._columns, lambda name: self.stored(name).part(slice(start, stop)), stop - start)

    def require_single(self) -> None:
        """For a method with no batched form: a simulation then fits its samples one by one."""
        if self.batch:
            raise Unbatchable

    def skips_details(self) -> bool:
        """For a remark or a part that has no batched form: whether to leave it out. Raises if it is wanted."""
        if not self.numbers_suffice:
            self.require_single()
        return bool(self.batch)

    def row_number(self, position: SupportsInt) -> int:
        """How messages number a row: by its place in the caller's table, from 1."""
        return int(position if self.origin is None else self.origin[int(position)]) + 1

    def find(self, name: str) -> str | None:
        """The column meant by `name`: itself, or the only one that differs in letter case or outer spaces."""
        if name in self._columns:
            return name
        matches = self._alike(name)
        return matches[0] if len(matches) == 1 else None

    def stored(self, name: str) -> Column:
        """A column by its exact name, even if it has a fault."""
        column = self._columns[name]
        if column is None:
            column = self._columns[name] = in_calendar_order(self._load(name))
        return column

    def preload(self, names: Iterable[str]) -> None:
        """Load several columns at once."""
        wanted = [name for name in dict.fromkeys(names) if self._columns.get(name, True) is None]
        parallel_map(self.stored, wanted, self.rows * len(wanted))

    def __contains__(self, name: str) -> bool:
        return self.find(name) is not None

    def __getitem__(self, name: str) -> Column:
        found = self.find(name)
        if found is None:
            alike = self._alike(name)
            mend = f"Write one of {listing(alike)} exactly." if alike else name_advice(name, self._columns)
            raise UnknownColumn(f"The data has no column '{name}'. {mend}", column=name)
        column = self.stored(found)
        if column.fault is not None and column.fault.fatal:
            raise column.fault.error(found)
        return column

    def _alike(self, name: str) -> list[str]:
        wanted = folded(name)
        return [other for other in self._columns if folded(other) == wanted]


class ArrowStream(Protocol):
    """A table of polars, pyarrow or any other library that exports Arrow."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Data: TypeAlias = Table | pd.DataFrame | Mapping[str, Any] | ArrowStream


def as_table(data: Data) -> Table:
    """A DataFrame, an Arrow table or a mapping of columns, as a Table."""
    if isinstance(data, Table):
        return data
    if isinstance(data, pd.DataFrame):
        return _frame_table(data)
    if isinstance(data, Mapping):
        if not all(map(pd.api.types.is_list_like, data.values())):
            raise TypeError("data is a dict, but not of columns. Put each value in a list.")
        rows = common_length({name: len(cells) for name, cells in data.items()})
        return Table(data, lambda name: series_column(pd.Series(data[name])), rows, rereading=_IN_PYTHON)
    if isinstance(data, pd.Series) or not hasattr(data, "__arrow_c_stream__"):
        raise TypeError(f"data is a {type(data).__name__}. Pass a DataFrame, an Arrow table or a dict of columns.")
    arrow = pa.table(data)
    names = _distinct_names(arrow.column_names)
    return Table(names, lambda name: series_column(arrow_series(arrow[name])), len(arrow), rereading=_IN_PYTHON)


def _frame_table(frame: pd.DataFrame) -> Table:
    """Named index levels, or an index of dates, are columns too."""
    keys = frame.columns.tolist()
    own = dict(zip(_distinct_names(keys), keys, strict=True))
    levels = {str(name): level for level, name in enumerate(frame.index.names) if name is not None}
    if not levels and isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex):
        levels = {"index": 0}

    def load(name: str) -> Column:
        if name in own:
            return series_column(frame[own[name]])
        return series_column(pd.Series(frame.index.get_level_values(levels[name])))

    def is_numeric(name: str) -> bool:
        return name in own and frame[own[name]].dtype.kind in "biuf"

    return Table([*own, *levels], load, len(frame), is_numeric=is_numeric, rereading=_IN_PYTHON)


def _distinct_names(keys: Iterable[object]) -> list[str]:
    names = [str(key) for key in keys]
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise InvalidData(f"Two columns are named '{repeated}'. Rename one.", column=repeated)
    return names


def common_length(lengths: Mapping[str, int]) -> int:
    first = next(iter(lengths), "")
    for name, length in lengths.items():
        if length != lengths[first]:
            raise InvalidData(
                f"Column '{name}' has {length:,} values, but '{first}' has {lengths[first]:,}. "
                "Give every column one value a row, with null for a missing one.",
                column=name,
            )
    return lengths.get(first, 0)


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()
