"""Long JSON lists of numbers, read by Arrow: that makes no Python object for a cell, and does not hold the GIL."""

from typing import Annotated, Any, TypeAlias

import msgspec
import numpy as np
import pyarrow as pa
from numba import types
from numpy.typing import NDArray

from estimators.data.column import Column
from estimators.errors import InvalidData
from estimators.runtime.compiled import kernel
from service.data.cells.numerals import has_long_integers
from service.data.cells.rules import Rules
from service.data.cells.text_arrays import Bytes, nulled
from service.data.cells.values import list_column
from service.data.readers.raw import SelfTyping

_OutBytes: TypeAlias = Annotated[NDArray[np.uint8], types.Array(types.uint8, 1, "C")]
_OutOffsets: TypeAlias = Annotated[NDArray[np.int32], types.Array(types.int32, 1, "C")]

# Arrow's offsets are 32 bits.
_SHORTEST, _LONGEST = 2**14, 2**31 - 1


class NumberList(SelfTyping):
    """A list of numbers and nulls that is known to be valid JSON, and stays text until its column is used."""

    def __init__(self, raw: msgspec.Raw, length: int) -> None:
        self.raw = raw
        self._length = length

    def __len__(self) -> int:
        return self._length

    @property
    def numeric(self) -> bool:
        return True

    def column(self, rules: Rules) -> Column:
        if rules.wanted in (None, "number"):
            source = _inside(self.raw)
            offsets, text = np.zeros(self._length + 1, np.int32), np.empty(len(source) + 1, np.uint8)
            _split(source, offsets, text)
            cells = pa.Array.from_buffers(pa.string(), self._length, [None, pa.py_buffer(offsets), pa.py_buffer(text)])
            column = Column("number", nulled(pa.chunked_array([cells]), ("null",)).cast(pa.float64()).to_numpy())
            if not has_long_integers(column):
                return column
        try:
            return list_column(msgspec.json.decode(self.raw), rules)
        except msgspec.DecodeError as error:
            raise InvalidData(
                f"Column '{rules.name}' cannot be read: {error}. Correct it.", column=rules.name
            ) from None


def member(raw: msgspec.Raw) -> Any:
    """The value of a member of a JSON object that may be a table."""
    commas = _count_commas(_inside(raw)) if _SHORTEST < len(raw) < _LONGEST and memoryview(raw)[0] == ord("[") else 0
    return NumberList(raw, commas + 1) if commas > 0 else msgspec.json.decode(raw)


def _inside(raw: msgspec.Raw) -> NDArray[np.uint8]:
    return np.frombuffer(raw, np.uint8)[1:-1]


@kernel
def _count_commas(text: Bytes) -> int:
    """Or -1, if the list holds text, a list, an object, true or false."""
    quote, comma, bracket, brace, letter_t, letter_f = 34, 44, 91, 123, 116, 102
    commas = 0
    for start in range(0, len(text), 4096):
        block = text[start : start + 4096]
        others = found = np.int32(0)
        for index in range(len(block)):
            byte = block[index]
            odd = (byte == quote) | (byte == bracket) | (byte == brace) | (byte == letter_t) | (byte == letter_f)
            others, found = np.int32(others + odd), np.int32(found + (byte == comma))
        if others:
            return -1
        commas += int(found)
    return commas


@kernel
def _split(source: Bytes, offsets: _OutOffsets, text: _OutBytes) -> None:
    """Copy the cells end to end. White space sorts below the comma, as does an exponent's needless plus."""
    comma, cell, size = 44, np.uint64(1), np.uint64(0)
    for index in range(len(source)):
        byte = source[index]
        text[size] = byte
        size += np.uint64(byte > comma)
        offsets[cell] = size
        cell += np.uint64(byte == comma)
