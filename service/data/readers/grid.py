"""Finding the header and the column names in a grid of cells: a text file or a sheet."""

import re
import statistics
from collections import Counter
from collections.abc import Sequence
from itertools import count
from typing import Any

from estimators.data.column import level_text
from estimators.errors import InvalidData, listing
from service.data.cells.rules import MARKERS
from service.data.cells.values import unusable
from service.data.readers.raw import Cells
from service.schemas.reading import ReadOptions

# The header is looked for among this many filled rows.
SAMPLED_ROWS = 60
_VALUE = re.compile(r"[-+($€£]*\.?[0-9][-+0-9.,:/ eET]*[%)€Z]?|true|false", re.IGNORECASE)


def cell_text(cell: Any) -> str:
    """A sheet's error cell is {}."""
    return "" if cell is None else "#N/A" if cell == {} else level_text(cell).strip()


def is_word(text: str) -> bool:
    return bool(text) and text not in MARKERS and not _VALUE.fullmatch(text)


def find_header(rows: Sequence[Sequence[str]], options: ReadOptions) -> int:
    """The header's index among the first rows, as `cell_text`. Titles and notes above it are narrower than it."""
    widths = {index: width for index, row in enumerate(rows) if (width := len(row) - row.count(""))}
    if not widths:
        raise InvalidData("The file holds no table. Send one with a row of column names, and rows of data below.")
    if options.header_row is not None:
        if options.header_row - 1 not in widths:
            raise InvalidData(f"Row {options.header_row} is empty. Set read.header_row to the row of column names.")
        return options.header_row - 1
    usual = max(statistics.median_high(widths.values()), widths[max(widths)] if len(widths) < SAMPLED_ROWS else 0)
    header = next(index for index, width in widths.items() if width >= usual)
    if not _all_words(rows[header]):
        # This may be a row of data, under a header that leaves some columns unnamed.
        above = [index for index in widths if index < header]
        indexed = [index for index in above if rows[index][0] == "" and widths[index] == usual - 1]
        worded = [index for index in above if 2 * widths[index] > usual and _all_words(rows[index])]
        header = [*indexed, *reversed(worded), header][0]
    header = _below_notes(rows, header, usual)
    if not any(map(is_word, rows[header])) and rows[header][0]:
        raise InvalidData(
            f"Row {header + 1} holds values where the column names should be. Add a row of names, or set "
            "read.header_row to the row that has them. If the cells are split wrongly, set read.separator."
        )
    return header


def _all_words(row: Sequence[str]) -> bool:
    return all(is_word(cell) for cell in row if cell)


def _below_notes(rows: Sequence[Sequence[str]], header: int, usual: int) -> int:
    """Above a narrow table, notes are as wide as it. An empty row ends them, and none looks like its data."""
    gap = next((index for index in range(header, min(header + 10, len(rows))) if not any(rows[index])), len(rows))
    below = [index for index in range(gap, len(rows)) if any(rows[index])][:2]
    if len(below) < 2:
        return header
    names, first = (rows[index] for index in below)
    if sum(map(is_word, names)) < usual or _all_words(first):
        return header
    like_data = any(list(map(is_word, row)) == list(map(is_word, first)) for row in rows[header + 1 : gap])
    return header if like_data else below[0]


def distinct_names(named: Sequence[tuple[str, Cells]], rows: int) -> dict[str, Cells]:
    """Columns that share the name x become x_1 and x_2, and x itself explains that when it is used."""
    uses, columns = Counter(name for name, _ in named), {}
    renamed: dict[str, list[str]] = {}
    for name, cells in named:
        if uses[name] > 1:
            earlier = renamed.setdefault(name, [])
            candidates = (f"{name}_{number}" for number in count(len(earlier) + 1))
            earlier.append(name := next(new for new in candidates if new not in uses and new not in columns))
        columns[name] = cells
    for name, parts in renamed.items():
        mend = f"Write one of {listing(parts)}, rename them, or set read.header_row if the names are in another row."
        columns[name] = unusable(rows, f"is repeated: {len(parts)} columns have that name. {mend}")
    return columns
