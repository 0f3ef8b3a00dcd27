"""A rectangle as CSV, Parquet or Arrow. A long one is written a run of rows at a time."""

import io
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from numpy.typing import NDArray

from estimators.arrays import Floats
from estimators.core.display.flat import Rectangle
from estimators.core.records import length_of
from estimators.data.column import MILLISECONDS_A_DAY, Column, level_text
from estimators.data.frames import holds_integers
from service.render.spreadsheet import inert

CSV, PARQUET, ARROW = "text/csv", "application/vnd.apache.parquet", "application/vnd.apache.arrow.stream"
# A run stays in the cache, and is sent while the next is written.
ROWS_A_RUN = 2**16


class _Sink(io.RawIOBase):
    """Hands on what has been written, so that the whole file is never in memory."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []
        self._size = 0

    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        self._pieces.append(bytes(content))
        self._size += len(self._pieces[-1])
        return len(self._pieces[-1])

    def tell(self) -> int:
        return self._size

    def drain(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)


def row_count(columns: Rectangle) -> int:
    return max(map(length_of, columns.values()), default=0)


def flat_file(columns: Rectangle, kind: str, metadata: Mapping[str, bytes]) -> Iterator[bytes]:
    """The pieces of the file. Parquet and Arrow hold the `metadata` in their schema."""
    readers = [_reader(cells, inert_text=kind == CSV) for cells in columns.values()]
    names = [inert(name) if kind == CSV else name for name in columns]
    empty = pa.table([read(slice(0)) for read in readers], names=names, metadata=dict(metadata))

    def pieces() -> Iterator[bytes]:
        sink = _Sink()
        with _writer(kind, sink, empty.schema) as writer:
            for start in range(0, row_count(columns), ROWS_A_RUN):
                writer.write_table(
                    pa.table([read(slice(start, start + ROWS_A_RUN)) for read in readers], schema=empty.schema)
                )
                yield sink.drain()
        yield sink.drain()

    return pieces()


def _writer(kind: str, sink: _Sink, schema: pa.Schema) -> Any:
    if kind == CSV:
        return pyarrow.csv.CSVWriter(sink, schema)
    if kind == ARROW:
        return pa.ipc.new_stream(sink, schema)
    # Estimates neither repeat nor compress, and trying both would take most of the time.
    texts = [field.name for field in schema if pa.types.is_string(field.type)]
    return pyarrow.parquet.ParquetWriter(
        sink,
        schema,
        use_dictionary=texts,
        compression={name: "snappy" if name in texts else "none" for name in schema.names},
        write_statistics=False,
        write_batch_size=ROWS_A_RUN,
    )


def _reader(cells: Any, *, inert_text: bool) -> Callable[[slice], pa.Array]:
    """A function that gives a run of the cells, always in the same type."""
    if isinstance(cells, np.ndarray):
        return lambda rows: _numbers(cells[rows])
    if not isinstance(cells, Column):
        return _listed(cells, inert_text=inert_text).__getitem__
    if cells.labels is not None:
        labels = _listed(list(cells.labels), inert_text=inert_text) if len(cells.labels) else pa.array([], pa.string())
        return lambda rows: labels.take(_numbers(cells.values[rows]).cast(pa.int64()))
    if cells.kind == "date":
        stamp = _date_type(cells)
        return lambda rows: _dates(cells.values[rows], stamp)
    kind = pa.bool_() if cells.kind == "boolean" else pa.int64() if holds_integers(cells) else pa.float64()
    return lambda rows: _numbers(cells.values[rows]).cast(kind)


def _numbers(values: NDArray[Any]) -> pa.Array:
    """As in JSON, one that is not finite is null."""
    finite = np.isfinite(values)
    return pa.array(values, mask=None if finite.all() else ~finite)


def _date_type(column: Column) -> pa.DataType:
    if column.offsets is None and holds_integers(column):
        return pa.date32()
    return pa.timestamp("ms", tz=None if column.offsets is None else "UTC")


def _dates(days: Floats, kind: pa.DataType) -> pa.Array:
    if kind == pa.date32():
        return _numbers(days).cast(pa.int32()).cast(kind)
    return _numbers(np.rint(days * MILLISECONDS_A_DAY)).cast(pa.int64()).cast(kind)


def _listed(cells: list[Any], *, inert_text: bool) -> pa.Array:
    """Cells of several types, and integers too long for the file, become text."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds in ({float}, {float, int}, set()):
        return _numbers(np.array(cells, dtype=np.float64))
    if kinds in ({int}, {bool}):
        with suppress(OverflowError):
            return pa.array(cells)
    texts = cells if kinds == {str} else [None if cell is None else level_text(cell) for cell in cells]
    return pa.array(list(map(inert, texts)) if inert_text else texts, pa.string())
