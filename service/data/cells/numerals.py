"""Numbers, from cells of text: as programs write them, and as people do."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from estimators.arrays import Bools, Floats
from estimators.data.column import LARGEST_EXACT_INTEGER, Column
from estimators.runtime.compiled import In1, OutBools, kernel
from estimators.runtime.threads import parallel_map
from service.data.cells.text_arrays import Bytes, Offsets, buffers

Mark: TypeAlias = Literal[".", ","]

MARKS: tuple[Mark, Mark] = (".", ",")
CODE = r"^0[0-9]"
_CURRENCIES = "$€£¥₹₩₽₺₪"
_SPACERS = " '\N{RIGHT SINGLE QUOTATION MARK}"
_SWAP_MARKS = bytes.maketrans(b",.", b".,")
_PROBE = 4
_NO_CELLS, _UNEVEN = -1, -2


def _pattern(mark: str, group: str) -> str:
    # The second grouping is India's: 12,34,567.
    whole = (
        rf"(\d+|[1-9]\d{{0,2}}(([{group}]\d{{3}})+|([{_SPACERS}]\d{{3}})+)|[1-9]\d?([{group}]\d\d)+[{group}]\d{{3}})"
    )
    digits = rf"({whole}([{mark}]\d*)?|[{mark}]\d+)"
    money = f"[{_CURRENCIES}]"
    amount = rf"({money} ?{digits}|{digits}( ?({money}|%))?)"
    signed = rf"[-+]?{amount}|{amount}-|\({amount}\)|{money} ?(-{digits}|\({digits}\))"
    return rf"^({signed}|[-+]?({digits}[eE][-+]?\d+|(?i:inf|infinity)))$"


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


@dataclass(frozen=True, slots=True)
class Plain:
    """A column of bare numbers. `doubtful`: its mark could as well separate thousands, as in 1.234 throughout.

    `unusual` marks the cells that may be a second spelling of some value, if any can be.
    """

    column: Column
    doubtful: bool
    unusual: Bools | None


def matching(cells: Any, pattern: str) -> Bools:
    return pc.match_substring_regex(cells, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def plain_numbers(cells: pa.ChunkedArray, mark: Mark) -> Plain | None:
    """None unless every cell is a bare number with no leading zero. There must be some cell."""
    values, chunks = np.empty(len(cells)), [chunk for chunk in cells.chunks if len(chunk)]
    starts = list(accumulate(map(len, chunks), initial=0))
    unusual = np.zeros(len(cells), dtype=bool)

    def read(index: int) -> tuple[bool, bool, bool, int]:
        pointed, rows = _pointed(chunks[index], mark), slice(starts[index], starts[index + 1])
        values[rows] = pointed.cast(pa.float64()).to_numpy(zero_copy_only=False)
        offsets, text = buffers(pointed)
        return *_spellings(offsets, text), _mark_unusual(offsets, text, values[rows], unusual[rows])

    try:
        # A cast that fails still visits every cell, and slowly, so the first few are tried alone.
        for cell in cells[:_PROBE].to_pylist():
            float(b"0" if cell is None else cell.encode().translate(_SWAP_MARKS if mark == "," else None))
        spellings = parallel_map(read, range(len(chunks)), len(cells))
    except ValueError:
        return None
    padded, grouped, ungrouped, decimals = zip(*spellings, strict=True)
    if any(padded):
        return None
    # With one number of decimals throughout, no value has two spellings.
    fixed = len(set(decimals) - {_NO_CELLS}) == 1 and _UNEVEN not in decimals
    return Plain(number_column(values, cells), any(grouped) and not any(ungrouped), None if fixed else unusual)


def has_long_integers(column: Column) -> bool:
    """Whether some value is so large that a float may have rounded it."""
    if column.missing is None:
        return column.largest >= LARGEST_EXACT_INTEGER
    return bool((np.abs(column.values) >= LARGEST_EXACT_INTEGER).any())


def number_column(values: Floats, cells: Any) -> Column:
    """`values` were read from `cells`, whose digits are kept when they are integers too long for a float."""
    column = Column("number", values)
    if not has_long_integers(column):
        return column
    present = pc.if_else(np.isnan(values), None, cells)
    distinct = present.unique().drop_null()
    if not matching(distinct, r"^[-+]?\d{1,300}([.,]0*)?$").all():
        return column
    integers = [int(text) for text in pc.replace_substring_regex(distinct, "[.,]0*$", "").to_pylist()]
    labels = sorted(set(integers))
    position = dict(zip(labels, range(len(labels)), strict=True))
    by_cell = np.array([*map(position.get, integers), np.nan])
    return Column("number", by_cell[pc.index_in(present, distinct).fill_null(-1).to_numpy()], labels)


def written_with(cells: pa.Array, mark: Mark) -> Bools:
    """Which cells are numbers if `mark` is the decimal mark."""
    return matching(_hyphenated(cells), _PATTERNS[mark])


def marks_shown(cells: pa.Array) -> frozenset[Mark]:
    """The decimal marks of the cells that can be read in only one way."""
    point, comma = (written_with(cells, mark) for mark in MARKS)
    # Dollars and pounds go with a decimal point.
    comma = comma & ~(point & matching(cells, "^[-(]?[$£]"))
    return frozenset(mark for mark, only in zip(MARKS, (point & ~comma, comma & ~point), strict=True) if only.any())


def bare_numerals(cells: pa.Array, mark: Mark) -> pa.Array:
    """Cells that are `written_with` the mark, as a program would write them. 12% is 0.12, as in a spreadsheet."""
    cells = _hyphenated(cells)
    digits = pc.utf8_trim(cells, f"{_CURRENCIES}%()+- ")
    for grouping in _SPACERS + ("," if mark == "." else "."):
        digits = pc.replace_substring(digits, grouping, "")
    sign = pc.if_else(matching(cells, r"^[^0-9]*[-(]|-$"), "-", "")
    scale = pc.if_else(pc.match_substring(cells, "%"), "e-2", "")
    return pc.binary_join_element_wise(sign, pc.replace_substring(digits, ",", "."), scale, "")


def odd_units(cells: pa.Array) -> Bools | None:
    """Where numbers are in different units ($5 and €5, or 5% and 5), the cells that are in the first of them."""
    signs = [sign for sign in _CURRENCIES + "%" if pc.any(pc.match_substring(cells, sign)).as_py()]
    if len(signs) > 1:
        return matching(cells, f"[{signs[0]}]")
    percent_or_zero = matching(cells, "%|^[0.,]*$") if signs == ["%"] else None
    return None if percent_or_zero is None or percent_or_zero.all() else percent_or_zero


def _hyphenated(cells: pa.Array) -> pa.Array:
    return pc.replace_substring(cells, "\N{MINUS SIGN}", "-")


def _pointed(chunk: pa.Array, mark: Mark) -> pa.Array:
    if mark == ".":
        return chunk
    validity, offsets, text = chunk.buffers()
    swapped = pa.py_buffer(bytes(text or b"").translate(_SWAP_MARKS))
    return pa.Array.from_buffers(pa.string(), len(chunk), [validity, offsets, swapped], offset=chunk.offset)


@kernel
def _spellings(offsets: Offsets, text: Bytes) -> tuple[bool, bool, bool]:
    """Whether some numeral has a leading zero, some is like 1.234, and some has a point that is surely decimal."""
    minus, point, zero, nine = 45, 46, 48, 57
    padded = grouped = ungrouped = False
    for cell in range(len(offsets) - 1):
        start, stop = np.int64(offsets[cell]), np.int64(offsets[cell + 1])
        if stop - start < 2:
            continue
        padded |= (text[start] == zero) & (text[start + 1] >= zero) & (text[start + 1] <= nine)
        if not ungrouped:
            start += text[start] <= minus
            for place in range(start, stop):
                if text[place] == point:
                    if stop - place == 4 and 1 <= place - start <= 3 and text[start] != zero:
                        grouped = True
                    else:
                        ungrouped = True
    return padded, grouped, ungrouped


@kernel
def _mark_unusual(offsets: Offsets, text: Bytes, values: In1, unusual: OutBools) -> int:
    """Marks the numerals that are not the shortest spelling of their value: 2.50, 2., .5, +2 and 2e3.

    Returns the number of decimals, if all have the same. Only the ends of most cells are read.
    """
    plus, minus, point, zero, nine = 43, 45, 46, 48, 57
    # Unsigned positions spare numba its check for negative ones.
    decimals, one, lettered = _NO_CELLS, np.uint64(1), False
    for place in range(np.uint64(offsets[0]), np.uint64(offsets[len(values)])):
        lettered |= text[place] > nine
    for cell in range(len(values)):
        start, stop = np.uint64(offsets[cell]), np.uint64(offsets[cell + 1])
        if np.isnan(values[cell]):
            continue
        first, last = text[start + np.uint64(text[start] == minus)], text[stop - one]
        odd = (first == plus) | (first == point) | (last == point)
        if lettered:
            for back in range(2, 6):
                odd |= text[max(np.int64(stop) - back, np.int64(start))] > nine
        if last == zero or decimals != _UNEVEN:
            digit = start
            while digit < stop and text[digit] != point:
                digit += one
            own = int(np.int64(stop - digit - one)) if digit < stop else 0
            decimals = own if not odd and decimals in (_NO_CELLS, own) else _UNEVEN
            odd |= (last == zero) & (own > 0)
        unusual[cell] = odd
    return decimals
