"""Files whose columns have types: Parquet and Arrow."""

from collections.abc import Container, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.ipc
import pyarrow.parquet

from estimators.data.column import Column
from estimators.data.frames import as_category, ranked, series_column
from service.data.cells.rules import Rules
from service.data.cells.values import arrow_column, unusable
from service.data.limits import check_shape, check_unpacked, reserve
from service.data.readers.grid import distinct_names
from service.data.readers.raw import Cells, Content, Format, RawTable, Reading, SelfTyping, damaged, without_codes
from service.settings import Settings

ARROW_FILE, ARROW_STREAM = b"ARROW1", b"\xff\xff\xff\xff"
_FAILURES = (pa.ArrowException, OSError, ValueError)
# How LZ4 and Zstandard frames start.
_FRAMES = (0x184D2204, 0xFD2FB528)


@dataclass(frozen=True, slots=True)
class _Category(SelfTyping):
    """Cells that the file declares a category, which is text even if it looks like numbers."""

    cells: pa.ChunkedArray
    ordered: bool

    def column(self, rules: Rules) -> Column:
        kind = self.cells.type
        coded = pa.types.is_dictionary(kind)
        if rules.wanted is not None:
            return arrow_column(self.cells, rules)
        if pa.types.is_primitive(kind.value_type if coded else kind):
            return as_category(without_codes(arrow_column(self.cells, rules), rules.missing))
        column = arrow_column(self.cells, replace(rules, wanted="text"))
        if not (self.ordered and coded and self.cells.num_chunks):
            return column
        return ranked(column, [str(label).strip() for label in self.cells.chunk(0).dictionary.to_pylist()])


@dataclass(frozen=True, slots=True)
class _Periods(SelfTyping):
    """pandas writes a Period as its count from 1970, with the frequency beside it."""

    cells: pa.ChunkedArray
    frequency: bytes

    def column(self, rules: Rules) -> Column:
        try:
            chunks = [getattr(chunk, "storage", chunk) for chunk in self.cells.chunks]
            ordinals = pa.chunked_array(chunks, pa.int64()).fill_null(pd.NaT.value).to_numpy()
            periods = pd.PeriodIndex.from_ordinals(ordinals, freq=msgspec.json.decode(self.frequency)["freq"])
            if rules.wanted in (None, "date"):
                return series_column(pd.Series(periods))
            names = [None if pd.isna(period) else str(period) for period in periods]
        except (*_FAILURES, TypeError, LookupError, OverflowError):
            return unusable(len(self.cells), "holds periods that cannot be read. Convert it to dates or text.")
        return arrow_column(pa.chunked_array([names], pa.string()), rules)


def read_parquet(content: Content, settings: Settings) -> RawTable:
    """A column is unpacked only when it is used."""
    source = pa.py_buffer(content)
    try:
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(source))
        categories = _pandas_categories(file.schema_arrow)
        about, fields = file.metadata, list(file.schema_arrow)
        groups = [about.row_group(index) for index in range(about.num_row_groups)]
        rows = max(sum(group.num_rows for group in groups), 0)
        check_shape(rows, len(fields), settings)
        check_unpacked(size := max(8 * rows * len(fields), sum(group.total_byte_size for group in groups)), settings)
        reserve(size // 2)
        counters = _named_ranges(file.schema_arrow, rows)
    except _FAILURES as error:
        raise damaged("Parquet", error) from None

    def read(position: int) -> Cells:
        field = fields[position]
        if pa.types.is_nested(field.type):
            return unusable(rows, "holds lists or records. Convert it to numbers, booleans, dates or text.")
        try:
            # Text stays a dictionary: spelt out, a small file could fill the memory.
            reader = pyarrow.parquet.ParquetFile(
                pa.BufferReader(source),
                metadata=about,
                read_dictionary=[field.name],
                # In nanoseconds, Spark's 9999-12-31 wraps round to 1816.
                coerce_int96_timestamp_unit="ms",
            )
            cells = reader.reader.read_column(position)
            cells.validate(full=True)
        except _FAILURES as error:
            raise damaged("Parquet", error) from None
        if len(cells) != rows:
            raise damaged("Parquet", f"column '{field.name[:80]}' has {len(cells)} of {rows} rows")
        return _described(cells, field, categories)

    columns = [(field.name, partial(read, position)) for position, field in enumerate(fields)]
    return _table([*columns, *counters], rows, "parquet", fields)


def _pandas_categories(schema: pa.Schema) -> set[str]:
    """Parquet keeps a category of numbers as plain numbers, and only pandas' note says what they were."""
    with suppress(ValueError, TypeError, LookupError):
        return {
            entry["field_name"] for entry in schema.pandas_metadata["columns"] if entry["pandas_type"] == "categorical"
        }
    return set()


def _described(cells: pa.ChunkedArray, field: pa.Field, categories: Container[str] = ()) -> Cells:
    """The cells, with what their field says of them."""
    about = field.metadata or {}
    if about.get(b"ARROW:extension:name") == b"pandas.period":
        return _Periods(cells, about.get(b"ARROW:extension:metadata", b""))
    if getattr(field.type, "extension_name", None) == "pandas.period":
        return _Periods(cells, field.type.__arrow_ext_serialize__())
    if pa.types.is_dictionary(field.type):
        return _Category(cells, field.type.ordered)
    return _Category(cells, ordered=False) if field.name in categories else cells


def _named_ranges(schema: pa.Schema, rows: int) -> list[tuple[str, Cells]]:
    """pandas writes an evenly spaced index, such as years, as a note and no column."""
    with suppress(ValueError, TypeError, LookupError, OverflowError):
        [index] = schema.pandas_metadata["index_columns"]
        if index["name"] is not None and index["name"] not in schema.names:
            return [
                (str(index["name"]), pa.chunked_array([int(index["start"]) + int(index["step"]) * np.arange(rows)]))
            ]
    return []


def read_arrow(content: Content, settings: Settings) -> RawTable:
    check_unpacked(size := _declared_size(content), settings)
    reserve(size)
    opened = pyarrow.ipc.open_file if content.startswith(ARROW_FILE) else pyarrow.ipc.open_stream
    try:
        table = opened(pa.py_buffer(content)).read_all()
        check_shape(table.num_rows, table.num_columns, settings)
        table.validate(full=True)
        columns = [(field.name, _described(table.column(place), field)) for place, field in enumerate(table.schema)]
        return _table([*columns, *_named_ranges(table.schema, table.num_rows)], table.num_rows, "arrow", table.schema)
    except _FAILURES as error:
        raise damaged("Arrow", error) from None


def _declared_size(content: Content) -> int:
    """What an Arrow file's compressed buffers unpack to. Each is aligned to 8 bytes, and follows its own length."""
    words = np.frombuffer(content, "<u8", len(content) // 8)
    low, high = words[1:].view("<u4").reshape(-1, 2).T
    lengths = words[:-1][((low == _FRAMES[0]) | (low == _FRAMES[1])) & (high != 0)]
    # No frame unpacks to 2^16 times its size: such a length is data that happens to stand before those bytes.
    return sum(length for length in lengths.tolist() if length < len(content) << 16)


def _table(columns: list[tuple[str, Cells]], rows: int, kind: Format, fields: Iterable[pa.Field]) -> RawTable:
    numeric = {field.name for field in fields if pa.types.is_floating(field.type)}
    return RawTable(distinct_names(columns, rows), rows, Reading(format=kind), numeric=numeric)
