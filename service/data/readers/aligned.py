"""Text whose columns are lined up with runs of spaces, as R, pandas and Stata print them."""

import re
from itertools import islice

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


def _with_tabs(text: Content, gap: bytes) -> bytes:
    text = _MARGINS.sub(b"", text)
    if b'"' not in text:
        return re.sub(gap, b"\t", text)
    return re.sub(_QUOTED + b"|" + gap, lambda found: found[1] or b"\t", text)


def _leaves_row_names_out(header: bytes, row: list[bytes]) -> bool:
    return header.startswith(b" " * len(row[0]))
