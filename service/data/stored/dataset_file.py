"""The file of a stored dataset.

After the head: each column's float64 values, aligned so that they can be mapped; each column's labels as JSON; and a
directory, in JSON, that locates them and describes the dataset. Format 2 adds each column's traits and offsets from
UTC to the directory; a column of format 1 has the defaults.
"""

import mmap
from typing import Any, BinaryIO

import msgspec
import numpy as np

from estimators.data.column import PLAIN, Column, Fault, Kind, Traits
from estimators.data.table import Table
from service.data.stored.files import Damaged, FileFormat, Head

_ALIGNMENT = 64
_UPLOAD_AGAIN = "A stored dataset is read once, so upload its file again with that option."


class _Entry(msgspec.Struct):
    name: str
    kind: Kind
    values: int
    labels: tuple[int, int] | None
    fault: Fault | None
    traits: Traits = PLAIN
    offsets: int | None = None


class _Directory(msgspec.Struct):
    rows: int
    columns: list[_Entry]
    description: dict[str, Any]


def write_dataset(table: Table, description: dict[str, Any], file: BinaryIO) -> int:
    def append(content: Any) -> tuple[int, int]:
        file.write(bytes(-file.tell() % _ALIGNMENT))
        start = file.tell()
        file.write(content)
        return start, file.tell()

    entries = []
    for name in table.names:
        column = table.stored(name)
        start, _ = append(np.ascontiguousarray(column.values, "<f8").data)
        labels = None if column.labels is None else append(msgspec.json.encode(column.labels))
        offsets = None if column.offsets is None else append(np.ascontiguousarray(column.offsets, "<f8").data)[0]
        entries.append(_Entry(name, column.kind, start, labels, column.fault, column.traits, offsets))
    return append(msgspec.json.encode(_Directory(table.rows, entries, description)))[0]


def _map_table(file: BinaryIO, head: Head) -> Table:
    """The table's values are the file's own pages. They stay valid after it is closed or deleted."""
    directory = _read_directory(file, head)
    pages = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    entries = {entry.name: entry for entry in directory.columns}

    def load(name: str) -> Column:
        entry = entries[name]
        labels = None if entry.labels is None else msgspec.json.decode(pages[slice(*entry.labels)])
        values = np.frombuffer(pages, "<f8", directory.rows, entry.values)
        offsets = None if entry.offsets is None else np.frombuffer(pages, "<f8", directory.rows, entry.offsets)
        traits = PLAIN if entry.traits == PLAIN else entry.traits
        return Column(entry.kind, values, labels, entry.fault, traits=traits, offsets=offsets)

    def is_numeric(name: str) -> bool:
        return entries[name].kind in ("number", "boolean")

    return Table(entries, load, directory.rows, is_numeric=is_numeric, rereading=_UPLOAD_AGAIN)


def _read_directory(file: BinaryIO, head: Head) -> _Directory:
    file.seek(head.directory)
    try:
        return msgspec.json.decode(file.read(), type=_Directory)
    except msgspec.DecodeError:
        raise Damaged from None


DATASETS = FileFormat(
    noun="dataset",
    prefix="ds",
    suffix=".table",
    version=2,
    again="upload it again",
    load=_map_table,
    describe=lambda file, head: _read_directory(file, head).description,
)
