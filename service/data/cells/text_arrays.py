"""Arrow text, looked at through its buffers. A glance at each cell's ends spares most columns a costly pass."""

from functools import lru_cache
from typing import Annotated, Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numba import types
from numpy.typing import NDArray

from estimators.runtime.compiled import OutBools, kernel

Bytes: TypeAlias = Annotated[NDArray[np.uint8], types.Array(types.uint8, 1, "C", readonly=True)]
Offsets: TypeAlias = Annotated[NDArray[np.int32], types.Array(types.int32, 1, "C", readonly=True)]

_PADDING = " \t\r\n\v\f\0\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{ZERO WIDTH SPACE}\ufeff\u3000"


def buffers(chunk: pa.Array) -> tuple[Any, Any]:
    _, offsets, text = chunk.buffers()
    return np.frombuffer(offsets, np.int32, len(chunk) + 1, 4 * chunk.offset), np.frombuffer(text or b"", np.uint8)


def trimmed(cells: Any) -> Any:
    chunks = cells.chunks if isinstance(cells, pa.ChunkedArray) else [cells]
    padded = any(_may_be_padded(*buffers(chunk)) for chunk in chunks if len(chunk))
    return pc.utf8_trim(cells, _PADDING) if padded else cells


def nulled(cells: pa.ChunkedArray, markers: tuple[str, ...]) -> pa.ChunkedArray:
    """With nulls in place of the markers. The text is not copied."""
    return pa.chunked_array([_nulled(chunk, markers) for chunk in cells.chunks if len(chunk)], pa.string())


def _nulled(chunk: pa.Array, markers: tuple[str, ...]) -> pa.Array:
    present = np.ones(len(chunk), dtype=bool)
    offsets, text = buffers(chunk)
    if not _find_markers(offsets, text, *_packed(markers), present):
        return chunk
    if chunk.null_count:
        present &= chunk.is_valid().to_numpy(zero_copy_only=False)
    parts = (np.packbits(present, bitorder="little"), offsets, text)
    return pa.Array.from_buffers(pa.string(), len(chunk), list(map(pa.py_buffer, parts)))


@lru_cache(16)
def _packed(markers: tuple[str, ...]) -> tuple[Any, Any]:
    return buffers(pa.array(markers, pa.string()))


@kernel
def _may_be_padded(offsets: Offsets, text: Bytes) -> bool:
    """Padding is ASCII space or control characters, or is not ASCII."""
    found = False
    for cell in range(len(offsets) - 1):
        if offsets[cell] < offsets[cell + 1]:
            first, last = text[offsets[cell]], text[offsets[cell + 1] - 1]
            found |= (first <= 32) | (first > 127) | (last <= 32) | (last > 127)
    return found


@kernel
def _find_markers(offsets: Offsets, text: Bytes, ends: Offsets, markers: Bytes, present: OutBools) -> bool:
    """Few cells start as a marker does, so few are compared."""
    starts, blank, found = np.zeros(256, np.uint8), False, False
    for marker in range(len(ends) - 1):
        if ends[marker] == ends[marker + 1]:
            blank = True
        else:
            starts[markers[ends[marker]]] = 1
    for cell in range(len(present)):
        start, length = offsets[cell], offsets[cell + 1] - offsets[cell]
        if length == 0:
            present[cell] = not blank
        elif starts[text[start]]:
            for marker in range(len(ends) - 1):
                if ends[marker + 1] - ends[marker] == length:
                    same = 0
                    while same < length and text[start + same] == markers[ends[marker] + same]:
                        same += 1
                    present[cell] &= same < length
        found |= not present[cell]
    return found


@kernel
def empty_lines(text: Bytes) -> int:
    """How many line ends follow another at once. A carriage return and the line feed after it are one."""
    feed, carriage_return, count = 10, 13, 0
    # A count of one byte lets the compiler compare many more bytes at a time.
    for start in range(1, len(text), 192):
        found = np.uint8(0)
        for index in range(np.uint64(start), np.uint64(min(start + 192, len(text)))):
            before, byte = text[index - np.uint64(1)], text[index]
            ended = (before == feed) | (before == carriage_return)
            found = np.uint8(found + ((ended & (byte == carriage_return)) | ((before == feed) & (byte == feed))))
        count += int(found)
    return count
