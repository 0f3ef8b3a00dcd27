"""Writes an SPSS or SAS file as MessagePack: for each column its name, type, cells and value labels.

This runs as a script, in a process of its own: the reader is written in C, and a damaged file may crash it.
"""

import array
import datetime
import io
import math
import sys
from typing import Any

import msgspec

UNREADABLE = 4


def _column(cells: list[Any]) -> tuple[str, Any]:
    first = next((cell for cell in cells if cell is not None and cell == cell), 0.0)
    if isinstance(first, int | float):
        return "number", array.array("d", [math.nan if cell is None else cell for cell in cells]).tobytes()
    kind = "date" if isinstance(first, datetime.date) else "text"
    return kind, [None if cell is None or cell != cell else str(cell) for cell in cells]


def _dump(kind: str, encoding: str) -> None:
    import pyreadstat

    readers: dict[str, Any] = {
        "sav": pyreadstat.read_sav,
        "sas7bdat": pyreadstat.read_sas7bdat,
        "xport": pyreadstat.read_xport,
    }
    source = io.BytesIO(sys.stdin.buffer.read())
    columns, about = readers[kind](source, output_format="dict", encoding=encoding or None)
    labels = about.variable_value_labels
    written = [(name, *_column(list(cells)), list(labels.get(name, {}).items())) for name, cells in columns.items()]
    sys.stdout.buffer.write(msgspec.msgpack.encode(written))


if __name__ == "__main__":
    try:
        _dump(*sys.argv[2:4])
    except Exception as error:
        print(error, file=sys.stderr)
        sys.exit(UNREADABLE)
