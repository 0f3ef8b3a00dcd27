"""The file of a stored dataset.

A fixed head; each column's float64 values, aligned so that they can be mapped; each column's labels as JSON; and a
directory, in JSON, that locates them and describes the dataset. Format 2 adds each column's traits and offsets from
UTC to the directory; a column of format 1 has the defaults.
"""

import mmap
import struct
from dataclasses import dataclass
from typing import Any, BinaryIO

import msgspec
import numpy as np

from estimators.data.column import PLAIN, Column, Fault, Kind, Traits
from estimators.data.table import Table
from service.errors import Conflict

VERSION = 2
_MAGIC = b"ESTIMAND"
# Magic, format version, time of expiry (infinite for never), and where the directory starts.
_HEAD = struct.Struct("<8sQdQ")
_ALIGNMENT = 64
_UPLOAD_AGAIN = "A stored dataset is read once, so upload its file again with that option."


@dataclass(frozen=True, slots=True)
class Head:
    expires: float
    directory: int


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


def write_dataset(file: BinaryIO, table: Table, description: dict[str, Any], expires: float) -> None:
    def append(content: Any) -> tuple[int, int]:
        file.write(bytes(-file.tell() % _ALIGNMENT))
        start = file.tell()
        file.write(content)
        return start, file.tell()

    file.write(bytes(_HEAD.size))
    entries = []
    for name in table.names:
        column = table.stored(name)
        start, _ = append(np.ascontiguousarray(column.values, "<f8").data)
        labels = None if column.labels is None else append(msgspec.json.encode(column.labels))
        offsets = None if column.offsets is None else append(np.ascontiguousarray(column.offsets, "<f8").data)[0]
        entries.append(_Entry(name, column.kind, start, labels, column.fault, column.traits, offsets))
    directory, _ = append(msgspec.json.encode(_Directory(table.rows, entries, description)))
    file.seek(0)
    file.write(_HEAD.pack(_MAGIC, VERSION, expires, directory))


def read_head(file: BinaryIO) -> Head:
    magic, version, expires, directory = _HEAD.unpack(file.read(_HEAD.size).ljust(_HEAD.size))
    if magic != _MAGIC:
        raise _damaged()
    if not 1 <= version <= VERSION:
        raise Conflict(
            f"The dataset is stored in format {version}, and this server reads formats 1 to {VERSION}. "
            "Use the version of Estimand that stored it, or upload it again."
        )
    return Head(expires, directory)


def read_description(file: BinaryIO, head: Head) -> dict[str, Any]:
    return _read_directory(file, head).description


def map_table(file: BinaryIO, head: Head) -> Table:
    """The table's values are the file's own pages. They stay valid after it is closed or deleted."""
    directory = _read_directory(file, head)
    pages = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    entries = {entry.name: entry for entry in directory.columns}

    def load(name: str) -> Column:
        entry = entries[name]
        labels = None if entry.labels is None else msgspec.json.decode(pages[slice(*entry.labels)])
        values = np.frombuffer(pages, "<f8", directory.rows, entry.values)
        offsets = None if entry.offsets is None else np.frombuffer(pages, "<f8", directory.rows, entry.offsets)
        return Column(entry.kind, values, labels, entry.fault, traits=entry.traits, offsets=offsets)

    def is_numeric(name: str) -> bool:
        return entries[name].kind in ("number", "boolean")

    return Table(entries, load, directory.rows, is_numeric=is_numeric, rereading=_UPLOAD_AGAIN)


def _read_directory(file: BinaryIO, head: Head) -> _Directory:
    file.seek(head.directory)
    try:
        return msgspec.json.decode(file.read(), type=_Directory)
    except msgspec.DecodeError:
        raise _damaged() from None


def _damaged() -> Conflict:
    return Conflict("The dataset's file is damaged. Delete the dataset, and upload it again.")
