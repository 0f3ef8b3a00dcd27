"""A table as a reader hands it over, and its way through the typing rules."""

import re
from abc import ABC, abstractmethod
from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa

from estimators.data.column import Column, Level, level_text
from estimators.data.labels import folded
from estimators.data.table import Table
from estimators.errors import InvalidData
from service.data.cells.dates import counted_dates
from service.data.cells.numerals import Mark, marks_shown
from service.data.cells.rules import MarkersInText, Rules
from service.data.cells.text_arrays import trimmed
from service.data.cells.values import arrow_column, list_column, unusable
from service.data.limits import reserve_peak
from service.schemas.reading import CellType, ReadOptions

Content: TypeAlias = bytes | bytearray
# Values, an Arrow array, cells that type themselves, a finished column, or a function that fetches one of these.
Cells: TypeAlias = Any
Format: TypeAlias = Literal["csv", "excel", "stata", "spss", "sas", "parquet", "arrow", "json", "json_lines"]

# Formats in which people type the cells, and formats that declare which columns are text.
_TYPED_BY_HAND, _DECLARING = ("csv", "excel"), ("parquet", "arrow", "stata", "spss", "sas")
NO_OPTIONS = ReadOptions.model_construct()
_SAMPLED_CELLS, _PROBED_CELLS = 20_000, 8
_NUMERAL = re.compile(r" *-?[0-9]+([.,][0-9]+)?([eE][-+]?[0-9]+)? *")
_MANY_CELLS = 4_000_000


class SelfTyping(ABC):
    """Cells that know more of themselves than a list or an Arrow array can hold."""

    @property
    def numeric(self) -> bool:
        return False

    @abstractmethod
    def column(self, rules: Rules) -> Column: ...


@dataclass(frozen=True, slots=True, kw_only=True)
class Reading:
    """How a file was read. A workbook's `error_cells` became missing values."""

    format: Format
    compression: str | None = None
    member: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header_row: int | None = None
    error_cells: int | None = None


@dataclass(slots=True)
class RawTable:
    columns: dict[str, Cells]
    rows: int
    reading: Reading
    markers: MarkersInText = "text"
    top_rows: tuple[int, ...] = ()
    # Columns that the file declares to be numbers, known without fetching them.
    numeric: Container[str] = ()
    # The filled sheets of its workbook.
    sheets: list[str] | None = None
    _heads: dict[str, Cells] = field(default_factory=dict)
    _strings: dict[str, list[Any]] = field(default_factory=dict)
    _marks: frozenset[Mark] | None = None

    def typed(self, options: ReadOptions, like: Table | None = None) -> Table:
        """Each column is typed when it is first used, and its cells are then let go.

        A column that is text in `like` is text here too: a few rows to predict at may hold only its numerals.
        """

        # Stata and SPSS hold labelled codes, which as text would lose their labels.
        guessed = self.reading.format not in ("stata", "spss")

        def load(name: str) -> Column:
            if self.rows * len(self.columns) > _MANY_CELLS and self.reading.format == "csv":
                # Arrow keeps the memory of earlier columns' text, and numpy cannot use it. For a smaller file, faulting
                # those pages in again would cost more than the memory is worth.
                pa.default_memory_pool().release_unused()
            self.reserve(len(self._heads) + 1)
            cells = self._cells(name)
            if isinstance(cells, Column):
                return cells
            self._heads[name] = self._head(cells)
            if self.reading.format in ("json", "json_lines") and isinstance(cells, list) and _starts_with_text(cells):
                self._strings[name] = cells
            kind: CellType | None = wanted.get(name) or ("text" if guessed and _is_text_in(like, name) else None)
            missing = by_column.get(name) if isinstance(options.missing, dict) else options.missing
            self.columns[name] = column = self._column(cells, self._rules(name, kind, missing, options), options)
            return column

        def is_numeric(name: str) -> bool:
            return not wanted.get(name, "").startswith("date") and self._starts_with_number(name)

        @cache
        def as_sent(name: str) -> Column | None:
            if name not in self.columns or table.stored(name).kind == "text" or table.find(name) in wanted:
                return None
            return list_column(self._strings[name], Rules(name, "text")) if name in self._strings else None

        table: Table = Table(self.columns, load, self.rows, is_numeric=is_numeric)
        table.as_sent = as_sent
        wanted: dict[str | None, CellType] = {table.find(name): kind for name, kind in (options.types or {}).items()}
        listed = options.missing.items() if isinstance(options.missing, dict) else ()
        by_column = {table.find(name): cells for name, cells in listed}
        return table

    def _rules(self, name: str, kind: CellType | None, missing: Sequence[Level] | None, options: ReadOptions) -> Rules:
        return Rules(
            name=name,
            wanted=kind,
            decimal=options.decimal,
            missing=tuple(level_text(cell).strip() for cell in missing or ()),
            markers=self.markers if missing is None else "text",
            separator=self.reading.separator,
            marks=self.marks,
            workbook=self.reading.format == "excel",
            declared=self.reading.format in _DECLARING,
            drop_flags=options.flags == "drop",
            top_rows=self.top_rows,
        )

    def _column(self, cells: Cells, rules: Rules, options: ReadOptions) -> Column:
        counted = rules.wanted in ("date_serial", "date_epoch_ms")
        column = _read(cells, replace(rules, wanted="number") if counted else rules)
        column = without_codes(column, rules.missing) if rules.missing else column
        if counted and column.kind == "number":
            return _counted_dates(column, rules)
        if column.kind != "text":
            return column
        if options.labels is None:
            return column.knowing(case="ambiguous") if self.reading.format in _TYPED_BY_HAND else column
        return folded(column) if options.labels == "fold" else column.knowing(case="exact")

    def _starts_with_number(self, name: str) -> bool:
        if name in self.numeric:
            return True
        cells = self._cells(name)
        if isinstance(cells, Column | SelfTyping):
            return cells.kind == "number" if isinstance(cells, Column) else cells.numeric
        first = cells[:_PROBED_CELLS] if isinstance(cells, list) else cells[:_PROBED_CELLS].to_pylist()
        return any(isinstance(cell, int | float) or (type(cell) is str and _NUMERAL.fullmatch(cell)) for cell in first)

    def reserve(self, columns: int) -> None:
        """Claim the memory of so many typed columns. For sparse records it is far more than the body suggests."""
        reserve_peak(8 * self.rows * columns)

    def marks(self) -> frozenset[Mark]:
        """The decimal marks that the text in the first rows shows beyond doubt."""
        if self._marks is None:
            texts: list[str] = []
            for name in self.columns:
                cells = self._cells(name)
                head = self._heads.get(name, []) if isinstance(cells, Column) else self._head(cells)
                texts += [cell for cell in (head if isinstance(head, list) else head.to_pylist()) if type(cell) is str]
            self._marks = marks_shown(trimmed(pa.array(texts, pa.string())))
        return self._marks

    def _cells(self, name: str) -> Cells:
        cells = self.columns[name]
        return cells() if callable(cells) else cells

    def _head(self, cells: Cells) -> Cells:
        textual = isinstance(cells, list) or (not isinstance(cells, SelfTyping) and cells.type == pa.string())
        return cells[: max(_SAMPLED_CELLS // len(self.columns), 10)] if textual else []


def _read(cells: Cells, rules: Rules) -> Column:
    if isinstance(cells, SelfTyping):
        return cells.column(rules)
    return list_column(cells, rules) if isinstance(cells, list) else arrow_column(cells, rules)


def _starts_with_text(cells: list[Any]) -> bool:
    return type(next((cell for cell in cells if cell is not None), None)) is str


def _counted_dates(column: Column, rules: Rules) -> Column:
    counts = column.numbers(rules.name)
    days = counted_dates(counts, serial=rules.wanted == "date_serial")
    if (lost := np.isnan(days) & ~np.isnan(counts)).any():
        row = int(np.argmax(lost)) + 1
        reason = (
            f"holds {counts[row - 1]:g} in row {row}, which is no {rules.wanted}. Correct it, or change read.types."
        )
        return unusable(len(days), reason, row)
    return Column("date", days) if rules.wanted == "date_serial" else Column.zoned(days, np.zeros(len(days)))


def _is_text_in(table: Table | None, name: str) -> bool:
    return table is not None and (found := table.find(name)) is not None and table.stored(found).kind == "text"


def without_codes(column: Column, missing: tuple[str, ...]) -> Column:
    """A missing code such as -99 also stands for the number, however that is written."""
    if column.kind != "number":
        return column
    codes = [float(text) for text in missing if text.removeprefix("-").replace(".", "", 1).isdecimal()]
    if column.labels is not None:
        codes = [position for position, label in enumerate(column.labels) if label in codes or str(label) in missing]
    elif column.is_float32:
        codes += [float(np.float32(code)) for code in codes if abs(code) < 1e38]
    return column.holding(np.where(np.isin(column.values, codes), np.nan, column.values))


def damaged(kind: str, error: object) -> InvalidData:
    cause = str(error).strip().partition("\n")[0][:200].rstrip(".")
    return InvalidData(f"The file cannot be read as {kind}: {cause}. It may be cut short or damaged; save it again.")
