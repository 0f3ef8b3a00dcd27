"""Columns whose cells have types of their own: lists of JSON or spreadsheet values, and Arrow arrays."""

import struct
from contextlib import suppress
from dataclasses import replace
from types import NoneType
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from estimators.arrays import Floats, Ints
from estimators.data.column import MILLISECONDS_A_DAY, Column, Fault, Traits, level_text
from service.data.cells.numerals import has_long_integers, number_column
from service.data.cells.rules import Rules, type_cells, with_spellings
from service.data.cells.text_arrays import trimmed

_TICKS_A_MILLISECOND = {"s": 0.001, "ms": 1, "us": 1000, "ns": 1_000_000}


def unusable(rows: int, reason: str, row: int | None = None) -> Column:
    return Column("text", np.full(rows, np.nan), [], Fault(reason, row, fatal=True))


def list_column(cells: list[Any], rules: Rules) -> Column:
    if rules.wanted in (None, "number"):
        try:
            # Unlike numpy, msgspec takes neither true nor "007" for a number.
            column = Column(
                "number", np.frombuffer(struct.pack(f"{len(cells)}d", *msgspec.convert(cells, list[float])))
            )
        except msgspec.ValidationError:
            pass
        else:
            if not has_long_integers(column):
                return column
    kinds = set(map(type, cells)) - {NoneType}
    if kinds & {list, dict}:
        row = next(row for row, cell in enumerate(cells, 1) if isinstance(cell, list | dict))
        reason = f"holds a list or an object in row {row}. A cell is a number, text, true, false or null."
        return unusable(len(cells), reason, row)
    if kinds == {str}:
        return type_cells(_strings(cells), rules)
    if kinds == {bool} and rules.wanted in (None, "boolean"):
        return Column("boolean", np.array(cells, np.float64))
    if bool not in kinds and rules.wanted in (None, "number") and (mixed := _numbers_and_text(cells, kinds, rules)):
        return mixed
    return type_cells(_strings([_written(cell) for cell in cells]), replace(rules, decimal="."))


def _numbers_and_text(cells: list[Any], kinds: set[type], rules: Rules) -> Column | None:
    """Numbers stay as they are, whatever decimal mark the text beside them has."""
    with suppress(OverflowError):
        values = np.array(
            [None if type(cell) is str else cell for cell in cells] if str in kinds else cells, np.float64
        )
        if str in kinds:
            texts = _strings([cell if type(cell) is str else None for cell in cells])
            read = type_cells(texts, replace(rules, markers="missing"))
            if read.kind != "number" or read.labels is not None:
                return read if read.fault and read.fault.fatal else None
            values = np.where(np.isnan(values), read.values, values)
        column = Column("number", values)
        if int in kinds and has_long_integers(column):
            return None
        if str not in kinds or rules.wanted is not None:
            return column
        return with_spellings(column, ~np.isnan(read.values), lambda rows: _spelt(cells, rows))
    return None


def _written(cell: Any) -> str | None:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16:
        return str(int(cell))
    return None if cell is None else level_text(cell)


def _spelt(cells: list[Any], rows: Ints) -> pa.ChunkedArray:
    return trimmed(_strings([_written(cells[row]) for row in rows.tolist()]))


def _strings(cells: list[Any]) -> pa.ChunkedArray:
    return pa.chunked_array([cells], pa.string())


def arrow_column(cells: pa.ChunkedArray, rules: Rules) -> Column:
    kind = cells.type
    if isinstance(kind, pa.BaseExtensionType):
        return arrow_column(pa.chunked_array([chunk.storage for chunk in cells.chunks], kind.storage_type), rules)
    if pa.types.is_dictionary(kind):
        return _dictionary_column(cells, rules)
    try:
        column = _typed_column(cells)
        if column is not None and rules.wanted in (None, column.kind):
            return column
        text = cells.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return unusable(len(cells), f"has the type {str(kind)[:80]}. Convert it to numbers, booleans, dates or text.")
    return type_cells(text, rules if column is None else replace(rules, decimal=".", declared=False))


def _dictionary_column(cells: pa.ChunkedArray, rules: Rules) -> Column:
    """Each distinct value is read once, so a long text that many rows share is never spelt out for each."""
    if pa.types.is_string_view(cells.type.value_type) or not pa.types.is_signed_integer(cells.type.index_type):
        # Arrow can neither take from nor join the dictionaries that polars writes.
        plain = pa.string() if pa.types.is_string_view(cells.type.value_type) else cells.type.value_type
        parts = [
            pa.DictionaryArray.from_arrays(chunk.indices.cast(pa.int64()), chunk.dictionary.cast(plain))
            for chunk in cells.chunks
        ]
        cells = pa.chunked_array(parts, pa.dictionary(pa.int64(), plain))
    whole = cells.combine_chunks()
    used = whole.indices.unique().drop_null()
    distinct = arrow_column(pa.chunked_array([whole.dictionary.take(used)]), rules)
    positions = pc.index_in(whole.indices, used).fill_null(-1).to_numpy()
    column = distinct.holding(np.append(distinct.values, np.nan)[positions])
    column.offsets = None if distinct.offsets is None else np.append(distinct.offsets, np.nan)[positions]
    if distinct.fault is not None and distinct.fault.row is not None:
        row = int(np.argmax(positions == distinct.fault.row - 1)) + 1
        reason = distinct.fault.reason.replace(f"row {distinct.fault.row}", f"row {row}", 1)
        column.fault = Fault(reason, row, distinct.fault.fatal)
    return column


def _typed_column(cells: pa.ChunkedArray) -> Column | None:
    """None for text, and for types that are read through their text."""
    kind = cells.type
    if pa.types.is_date(kind):
        return _typed_column(cells.cast(pa.timestamp("ms")))
    if pa.types.is_timestamp(kind):
        days = _days(cells)
        if not kind.tz:
            return Column("date", days)
        local = _days(pc.local_timestamp(cells))
        return Column.zoned(local, np.rint((local - days) * 86_400) / 86_400)
    if pa.types.is_boolean(kind):
        return Column("boolean", _floats(cells))
    if pa.types.is_floating(kind):
        return Column("number", _floats(cells), traits=Traits(float32=pa.types.is_float32(kind)))
    if pa.types.is_decimal(kind):
        text = cells.cast(pa.string())
        return number_column(_floats(text), text)
    if pa.types.is_integer(kind):
        column = Column("number", _floats(cells))
        return number_column(column.values, cells.cast(pa.string())) if has_long_integers(column) else column
    return None


def _days(stamps: pa.ChunkedArray) -> Floats:
    return np.rint(_floats(stamps.cast(pa.int64())) / _TICKS_A_MILLISECOND[stamps.type.unit]) / MILLISECONDS_A_DAY


def _floats(cells: pa.ChunkedArray) -> Any:
    return np.require(cells.cast(pa.float64(), safe=False).to_numpy(), requirements=["C", "A"])
