"""Text whose columns are lined up with runs of spaces, as R, pandas and Stata print them."""

import re
from itertools import islice
from typing import Any

import numpy as np

from service.data.readers.grid import SAMPLED_ROWS, is_word
from service.data.readers.raw import Content

_LINE = re.compile(rb"[^\r\n]*\S[^\r\n]*")
_QUOTED = rb'("[^"\r\n]*")'
_MARGINS = re.compile(rb"(?<![^\r\n]) ++|(?<! ) ++(?![^\r\n])")
# Any run parts the cells; or, where names hold single spaces, only a longer one does.
_GAPS = (rb" +", rb" {2,}")
_SAMPLED_BYTES = 2**18


def aligned_as_tabs(text: Content) -> bytes | None:
    """The text with a tab for each gap between cells, or None if its columns are not lined up."""
    lines = [line[0] for line in islice(_LINE.finditer(text, 0, _SAMPLED_BYTES), SAMPLED_ROWS)]
    if len(lines) < 2 or not any(b"  " in line.rstrip() or line.startswith(b" ") for line in lines):
        return None
    # Single spaces that give every line the header's cells are separators, with empty cells between some.
    if b"" not in lines[0].split(b" ") and len({line.count(b" ") for line in lines}) == 1:
        return None
    if len(set(map(len, lines))) == 1 and (cut := _cut_at_blank_columns(text)) is not None:
        return cut
    for gap in _GAPS:
        rows = [_with_tabs(line, gap).split(b"\t") for line in lines]
        width = len(rows[-1])
        first = min(place for place in range(len(rows)) if all(len(row) == width for row in rows[place:]))
        if width < 2 or 2 * first > len(rows) or all(is_word(cell.decode(errors="replace")) for cell in rows[-1]):
            continue
        if first and len(rows[first - 1]) == width - 1 and _leaves_row_names_out(lines[first - 1], rows[first]):
            header = _with_tabs(lines[first - 1], gap)
            return _with_tabs(text, gap).replace(header, b"\t" + header, 1)
        if all(is_word(cell.decode(errors="replace")) for cell in rows[first]):
            return _with_tabs(text, gap)
    return None


def _cut_at_blank_columns(text: Content) -> bytes | None:
    """pandas pads all lines to one width, and may leave a single space both between cells and inside them."""
    lines = _LINE.findall(text)
    if len(set(map(len, lines))) > 1 or b'"' in text:
        return None
    grid = np.frombuffer(bytearray().join(line + b"\n" for line in lines), np.uint8).reshape(len(lines), -1)
    blank = (grid == ord(" ")).all(axis=0)
    # Cells are set right, so a gap is one between cells only where a name ends just before it.
    cuts = 1 + np.flatnonzero(blank[1:] & (grid[0, :-1] != ord(" ")))
    if not len(cuts) or (grid[1:, [*(cuts - 1), -2]] == ord(" ")).any() or not _starts_with_a_name(grid, cuts[0]):
        return None
    grid[:, cuts] = ord("\t")
    return re.sub(rb"(?<![^\t\n]) +", b"", grid.tobytes())


def _starts_with_a_name(grid: Any, width: int) -> bool:
    """Whether the first cells are the first name's own, and hold no row label besides."""
    filled = (grid[1:, :width] != ord(" ")).any(axis=0)
    return bool(filled[np.argmax(filled) :].all())


def _with_tabs(text: Content, gap: bytes) -> bytes:
    text = _MARGINS.sub(b"", text)
    if b'"' not in text:
        return re.sub(gap, b"\t", text)
    return re.sub(_QUOTED + b"|" + gap, lambda found: found[1] or b"\t", text)


def _leaves_row_names_out(header: bytes, row: list[bytes]) -> bool:
    return header.startswith(b" " * len(row[0]))
