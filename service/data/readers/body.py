"""The rows under a grid's header: which are data, and which are empty, totals, codes or another table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from estimators.arrays import Bools, Ints
from estimators.data.periods import parse_period
from estimators.errors import InvalidData
from service.data.cells.dates import read_dates
from service.data.cells.text_arrays import trimmed
from service.data.readers.grid import SAMPLED_ROWS, cell_text, distinct_names, is_word
from service.data.readers.raw import Cells, RawTable, Reading
from service.schemas.reading import ReadOptions

_TOTAL = re.compile(
    r"((grand |sub)?total[es]?( ?[(,].*| (all|of|for) .*)?|sum|summe|(ins)?gesamt|totaal|all|overall):?", re.IGNORECASE
)
_AVERAGE = re.compile(r"(average|avg\.?|mean|median):?", re.IGNORECASE)
_YEAR = re.compile(r"(1[89]|20)[0-9]{2}")
# How far from the ends, or from an empty row, rows that are not data are looked for.
_TOP_ROWS, _BOTTOM_ROWS, _TITLE_ROWS, _GAPS, _LABEL_COLUMNS = 5, 40, 5, 100, 3


@dataclass(frozen=True, slots=True)
class _Body:
    """`filled` lists the rows of `columns` that are not empty. Row 0 is the file's row `header_row` + 1."""

    columns: Sequence[Cells]
    filled: Ints
    header_row: int
    missing: frozenset[str]

    def rows(self, places: slice) -> list[list[str]]:
        """Some of the filled rows, as text."""
        rows = self.filled[places].tolist()
        if not rows:
            return []
        texts = [_texts(cells[rows[0] : rows[-1] + 1], [row - rows[0] for row in rows]) for cells in self.columns]
        return [list(row) for row in zip(*texts, strict=True)]

    def is_word(self, text: str) -> bool:
        return is_word(text) and text not in self.missing

    def is_value(self, text: str) -> bool:
        return any(map(str.isdigit, text)) and not is_word(text)

    def file_row(self, place: int) -> int:
        return self.header_row + 1 + int(self.filled[place])


def grid_table(
    names: Sequence[str],
    columns: list[Cells],
    options: ReadOptions,
    reading: Reading,
    *,
    keep_empty: bool = False,
    empty: Bools | None = None,
) -> RawTable:
    """The table below a header, down to its last row. In an Arrow column, only text is blank.

    With `keep_empty`, empty rows between filled ones stay, so that results line up with the file.
    """
    assert reading.header_row is not None
    empty = _empty_rows(columns) if empty is None else empty.copy()
    empty[: options.skip_rows or 0] = True
    body = _Body(columns, np.flatnonzero(~empty), reading.header_row, frozenset(options.every_missing))
    if len(body.filled):
        _refuse_other_rows(body, names, options)
    kept = _in_place(body.filled, options.skip_rows or 0) if keep_empty else body.filled
    for index, cells in enumerate(columns) if len(kept) < len(empty) else ():
        columns[index] = _take(cells, kept)
    named = [
        (re.sub(r" ?[\r\n]\s*", " ", name) or f"column_{position}", cells)
        for position, (name, cells) in enumerate(zip(names, columns, strict=True), 1)
        if name or not (_blank(cells).all() or _counts_rows(cells))
    ]
    top_rows = tuple((kept[:_TOP_ROWS] + 1).tolist())
    return RawTable(distinct_names(named, len(kept)), len(kept), reading, "ambiguous", top_rows=top_rows)


def _refuse_other_rows(body: _Body, names: Sequence[str], options: ReadOptions) -> None:
    if options.skip_rows is None:
        _refuse_top_rows(body)
    if options.last_row is None:
        _refuse_second_table(body, names)
    if options.footer_rows != 0 and (total := _total_row(body, len(body.filled))) is not None:
        place, label = total
        raise InvalidData(
            f"Row {body.file_row(place)} is labelled '{label}', so it may sum up the others. Set read.last_row to "
            f"{body.file_row(place - 1)} to leave it out, or read.footer_rows to 0 to keep it.",
            row=place + 1,
        )


def _refuse_top_rows(body: _Body) -> None:
    """Codes or units stand under some headers. In a column of numbers, a code would be fitted as one."""
    first = _Body(body.columns[:1], body.filled, body.header_row, body.missing)
    cells = [row[0] for row in first.rows(slice(SAMPLED_ROWS))]
    dated = _are_dates(cells)
    count = int(np.argmax(dated))
    below = [flag for flag, cell in zip(dated[count:], cells[count:], strict=True) if cell]
    worded = [cell for cell in cells[:count] if is_word(cell)]
    if worded and count <= _TOP_ROWS and len(below) > max(count, 1) and all(below[: len(below) // 2 + 1]):
        label, cause = worded[0], "above dates, so it may give codes or units"
    elif _TOTAL.fullmatch(cells[0]) and len(cells) > 2 and _is_alone(body, 0, cells[0]):
        label, count, cause = cells[0], 1, "so it may sum up the others"
    else:
        return
    raise InvalidData(
        f"Row {body.file_row(cells.index(label))} is labelled '{label[:80]}', {cause}. "
        f"Set read.skip_rows to {body.filled[count - 1] + 1} to leave it out, or to 0 to keep it.",
        row=cells.index(label) + 1,
    )


def _are_dates(cells: list[str]) -> list[bool]:
    # Most first columns hold numbers or names throughout, and are spared the patterns.
    if not any(map(is_word, cells[:_TOP_ROWS])) or not any(map(str.isdigit, "".join(cells[1 : _TOP_ROWS + 1]))):
        return [False] * len(cells)
    days = np.fmax.reduce(list(read_dates(pa.array(cells, pa.string())).days.values()))
    return [
        bool(day == day or parse_period(cell) or _YEAR.fullmatch(cell)) for day, cell in zip(days, cells, strict=True)
    ]


def _refuse_second_table(body: _Body, names: Sequence[str]) -> None:
    """Below an empty row and perhaps a title, a row of names stands where the rows above have values."""
    if body.filled[-1] - body.filled[0] < len(body.filled):
        return
    starts = np.flatnonzero(np.diff(body.filled) > 1) + 1
    head = body.rows(slice(min(int(starts[0]), SAMPLED_ROWS)))
    valued = [index for index in range(len(names)) if 2 * sum(body.is_value(row[index]) for row in head) > len(head)]
    # Rows are read across a few columns only, so that a wide file with many gaps stays cheap.
    valued = valued[:8]
    narrow = _Body([body.columns[index] for index in valued], body.filled, body.header_row, body.missing)
    for start in np.union1d(starts[:_GAPS], starts[-_GAPS:]).tolist() if valued else ():
        rows = narrow.rows(slice(start, start + _TITLE_ROWS + 1))
        values = next((place for place, row in enumerate(rows) if any(map(body.is_value, row))), 0)
        words = [cell for cell in rows[values - 1] if body.is_word(cell)] if values else []
        if 2 * len(words) >= len(valued) and len(set(words)) == len(words) > 0:
            total = _total_row(body, start)
            raise InvalidData(
                f"Row {body.file_row(start + values - 1)} ('{words[0][:80]}') is a second header, below an empty row. "
                f"If another table starts there, set read.last_row to {body.file_row((total or (start,))[0] - 1)}. "
                "If the same table goes on, delete that row.",
                row=start + values,
            )


def _total_row(body: _Body, stop: int) -> tuple[int, str] | None:
    """The place and label of the first of the rows that sum up, just above the place `stop` or above notes there."""
    found = None
    for place in range(stop - 1, max(stop - _BOTTOM_ROWS, 0), -1):
        [row] = body.rows(slice(place, place + 1))
        labels = [cell for index, cell in enumerate(row[:_LABEL_COLUMNS]) if _sums_up(body, index, cell)]
        filled = [cell for cell in row if cell]
        if labels:
            found = place, labels[0]
        elif any(map(body.is_value, filled[1:])) or not any(map(is_word, filled)):
            break
    return found


def _sums_up(body: _Body, index: int, cell: str) -> bool:
    if _AVERAGE.fullmatch(cell):
        # Among a few words it is as likely a grade. In a long table, a grade would come up more than once.
        above = _texts(body.columns[index][: SAMPLED_ROWS + 1])
        numbered = 2 * sum(any(map(str.isdigit, text)) for text in above) > len(above)
        return (numbered or len(body.filled) > _BOTTOM_ROWS) and _is_alone(body, index, cell)
    return bool(_TOTAL.fullmatch(cell)) and _is_alone(body, index, cell)


def _is_alone(body: _Body, index: int, label: str) -> bool:
    cells = body.columns[index]
    if isinstance(cells, list):
        return _texts(cells).count(label) == 1
    return bool(pc.sum(pc.equal(trimmed(cells), label)).as_py() == 1)


def _in_place(filled: Ints, first: int) -> Ints:
    """Every row from `first` to the last filled one, unless the file has an empty line after each of its rows."""
    if not len(filled):
        return filled
    spaced = filled[0] == first + 1 and len(filled) > 1 and not ((filled - filled[0]) % 2).any()
    return np.arange(first + spaced, filled[-1] + 1, 1 + spaced)


def _take(cells: Cells, rows: Ints) -> Cells:
    if not len(rows) or rows[-1] - rows[0] + 1 == len(rows):
        return cells[rows[0] : rows[-1] + 1] if len(rows) else cells[:0]
    if isinstance(cells, list):
        return [cells[row] for row in rows.tolist()]
    wanted = np.zeros(len(cells), dtype=bool)
    wanted[rows] = True
    return cells.filter(wanted)


def _blank(cells: Cells) -> Bools:
    if isinstance(cells, list):
        return np.array([cell is None or (type(cell) is str and not cell.strip()) for cell in cells], dtype=bool)
    # A null has no length, and comes out as NaN.
    return pc.binary_length(trimmed(cells)).to_numpy() == 0


def _empty_rows(columns: Sequence[Cells]) -> Bools:
    empty = _blank(columns[0])
    for cells in columns[1:]:
        rows = np.flatnonzero(empty)
        if rows.size == 0:
            break
        empty[rows] = _blank(_take(cells, rows))
    return empty


def _texts(cells: Cells, rows: Sequence[int] | None = None) -> list[str]:
    if rows is not None and len(rows) < len(cells):
        cells = _take(cells, np.array(rows))
    return [cell_text(cell) for cell in (cells if isinstance(cells, list) else cells.to_pylist())]


def _counts_rows(cells: Cells) -> bool:
    """Whether this is the index that pandas or R writes: it runs from 0 or 1, one a row."""
    ends = _texts(cells[:2]) + _texts(cells[-1:])
    return any(ends == [str(start), str(start + 1), str(start + len(cells) - 1)] for start in (0, 1))
