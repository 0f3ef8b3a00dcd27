"""CSV and its kin. Python's reader looks at the first rows to find the layout; Arrow's splits the rest into text."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from estimators.errors import InvalidData, LimitExceeded
from estimators.runtime.budget import check_deadline
from service.data.cells.rules import MARKERS
from service.data.cells.text_arrays import empty_lines
from service.data.limits import check_shape, check_unpacked
from service.data.readers.aligned import aligned_as_tabs
from service.data.readers.body import grid_table
from service.data.readers.grid import SAMPLED_ROWS, find_header, is_word
from service.data.readers.raw import Content, RawTable, Reading, damaged
from service.schemas.reading import ReadOptions
from service.settings import Settings

# On a tie the earlier wins: a comma is the likeliest to stand inside a cell.
_SEPARATORS = "\t;|,"
_SEPARATOR_LINE = re.compile(rb'"?sep=([\t -!#-~])"?[\t,; ]*(?:\r\n?|\n)', re.IGNORECASE)
_LINE = re.compile(rb"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n")
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')
_QUOTED_GAP = re.compile(rb'[\r\n]""(?![^\r\n])')
_SAMPLED_BYTES, _MOST_SAMPLED_ROWS = 2**21, 20_000
_BLOCK = 2**20
_SPARE_LINES = 100_000


@dataclass(frozen=True, slots=True)
class _Sample:
    """The first rows under one separator, trimmed, and the byte at which each ends."""

    separator: str
    rows: list[list[str]]
    ends: list[int]

    def usual_width(self, start: int = 0) -> tuple[int, int]:
        """The commonest number of cells in a filled row, and how many rows have it."""
        widths = Counter(len(row) for row in self.rows[start:] if any(row))
        return max(widths.items(), key=lambda item: (item[1], item[0]), default=(0, 0))

    def span(self, row: int) -> slice:
        return slice(self.ends[row - 1] if row else 0, self.ends[row])


class _BlankRow(Exception):
    """A row holds nothing but spaces or separators, and has too few or too many cells."""


def read_delimited(text: Content, options: ReadOptions, settings: Settings, keep_empty: bool = False) -> RawTable:
    if options.footer_rows:
        text = text[: _footer_start(text, options.footer_rows)]
    sample = _choose_separator(text, options)
    shown = sample.separator
    spaced = shown == " " or (options.separator is None and sample.usual_width()[0] <= 1)
    if spaced and (aligned := aligned_as_tabs(text)) is not None:
        text, sample, shown = aligned, _sample(aligned, "\t", options), " "
    if options.last_row is not None:
        text = text[: _row_end(text, sample.separator, options.last_row)]
        sample = _sample(text, sample.separator, options)
    if _pads_quotes(text, sample):
        padding = rb'("(?:[^"]|"")*+")|(?<=%s) +' % re.escape(sample.separator.encode())
        text = re.sub(padding, rb"\1", text)
        sample = _sample(text, sample.separator, options)
    header = _header(text, sample, options)
    if options.skip_rows:
        # They become empty rows, so that they may be ragged, and later rows keep their numbers.
        end = _row_end(text, sample.separator, header + 1 + options.skip_rows)
        ending = text[sample.span(header)][-2:].lstrip(bytes(range(14, 256)) + b"\t")
        text = b"".join((text[: sample.ends[header]], ending * options.skip_rows, text[end:]))
        sample = _sample(text, sample.separator, options)
    check_shape(0, len(sample.rows[header]), settings)
    _check_lines(text, sample.ends[header], settings)
    quotes_text = _quotes_text(text, sample, header)
    names = _column_names(text, sample, header)
    # In a table of one column, "" is a missing value, and Arrow cannot tell it from an empty line that it keeps.
    quoted_gaps = len(names) == 1 and not keep_empty and _QUOTED_GAP.search(text) is not None
    if not quoted_gaps:
        check_unpacked(empty_lines(np.frombuffer(text, np.uint8)) * len(names) * 4, settings)
    try:
        columns = _split(text, sample, header, len(names), quotes_text, quoted_gaps)
    except _BlankRow:
        blank = rb'(?<=[\r\n])(?:[ \t\x1a%s]|"")++(?![^\r\n])' % re.escape(sample.separator.encode())
        start = sample.ends[header]
        text = text[: start - 1] + re.sub(blank, b"", text[start - 1 :])
        columns = _split(text, sample, header, len(names), quotes_text, quoted_gaps)
    reading = Reading(format="csv", separator=shown, header_row=header + 1)
    empty = pc.utf8_is_space(columns[0]).fill_null(False).to_numpy() if quoted_gaps else None
    table = grid_table(names, columns, options, reading, keep_empty=keep_empty, empty=empty)
    check_shape(table.rows, len(names), settings)
    table.markers = "text" if quotes_text else "ambiguous"
    return table


def _check_lines(text: Content, start: int, settings: Settings) -> None:
    """Refuse far too many rows before they are split. Blank lines and cells of several lines get the benefit."""
    most, lines = 2 * settings.max_rows + _SPARE_LINES, 0
    for low in range(start, len(text), 16 * _BLOCK) if len(text) > 2 * most else ():
        lines += _lines(text, low, low + 16 * _BLOCK)
        if lines > most:
            raise LimitExceeded(
                f"The file has far more lines than the limit of {settings.max_rows:,} rows (max_rows). Send fewer rows."
            )


def _rows(text: Content, separator: str, stop: int) -> Iterator[tuple[list[str], int]]:
    """Each row that ends before the byte `stop`, trimmed, and the byte at which it ends."""
    end = 0
    if declared := _SEPARATOR_LINE.match(text):
        end = declared.end()
        yield [], end

    def lines() -> Iterator[str]:
        nonlocal end
        for line in _LINE.finditer(text, end, stop):
            if line.end() < stop or end == 0:
                end = line.end()
                yield line[0].decode(errors="replace")

    # A very long cell ends the rows. If it is a quote that never closes, splitting the file will tell.
    with suppress(csv.Error):
        for row in csv.reader(lines(), delimiter=separator, skipinitialspace=separator != " "):
            yield [cell.strip() for cell in row], end


def _sample(text: Content, separator: str, options: ReadOptions) -> _Sample:
    sample, filled = _Sample(separator, [], []), 0
    for cells, end in _rows(text, separator, _SAMPLED_BYTES):
        sample.rows.append(cells)
        sample.ends.append(end)
        filled += any(cells) and len(sample.rows) >= (options.header_row or 0)
        if filled == SAMPLED_ROWS or len(sample.rows) == _MOST_SAMPLED_ROWS:
            break
    return sample


def _row_end(text: Content, separator: str, row: int) -> int:
    """The byte at which a row ends, counting rows from 1."""
    for number, (_, end) in enumerate(_rows(text, separator, len(text) + 1), 1):
        if number == row:
            return end
        if number % 10_000 == 0:
            check_deadline()
    return len(text)


def _choose_separator(text: Content, options: ReadOptions) -> _Sample:
    declared = _SEPARATOR_LINE.match(text)
    if given := options.separator or (declared and declared[1].decode()):
        return _sample(text, given, options)
    present = [separator for separator in _SEPARATORS if text.find(separator.encode(), 0, _SAMPLED_BYTES // 32) >= 0]
    samples = [_sample(text, separator, options) for separator in present]
    if splitting := [sample for sample in samples if sample.usual_width()[0] > 1]:
        return max(splitting, key=lambda sample: sample.usual_width()[1])
    spaced = _sample(text, " ", options)
    width = spaced.usual_width()[0]
    if width > 1 and len(spaced.rows[0]) >= max(width - 1, 2) and not all(map(is_word, spaced.rows[-1])):
        return spaced
    return samples[-1] if samples else _sample(text, ",", options)


def _header(text: Content, sample: _Sample, options: ReadOptions) -> int:
    """A title such as "Wages, 2021" may split into as many cells as the table. The space or a # gives it away."""
    header = find_header(sample.rows, options)
    spaced = f"{sample.separator} ".encode()
    for row in range(header, len(sample.rows) - 1) if options.header_row is None else ():
        line, cells = text[sample.span(row)], sample.rows[row]
        titled = (spaced in line or line.startswith(b"#") or len(cells) == 1) and any(map(is_word, cells))
        if any(cells) and not titled:
            return row if all(map(is_word, cells)) and not all(map(is_word, sample.rows[row + 1])) else header
    return header


def _pads_quotes(text: Content, sample: _Sample) -> bool:
    """Whether spaces stand before opening quotes, which Arrow would then take for part of the cell."""
    head = text[: sample.ends[-1]].decode(errors="replace") if sample.ends else ""
    return (
        sample.separator != " " and re.search(f'{re.escape(sample.separator)} +"', _QUOTED.sub('"', head)) is not None
    )


def _quotes_text(text: Content, sample: _Sample, header: int) -> bool:
    """Whether no word in the data is bare, and some cell is in quotes that it does not need."""
    names = text[sample.span(header)].decode(errors="replace")
    body = text[sample.ends[header] : sample.ends[-1]].decode(errors="replace")
    special = {sample.separator, '"', "\r", "\n"}
    if not any(cell and special.isdisjoint(cell) for cell in _QUOTED.findall(names + body)):
        return False
    bare = {cell.strip() for cell in re.split(f"[\r\n{re.escape(sample.separator)}]", _QUOTED.sub("", body))}
    return not any(map(is_word, bare - {"Inf", "-Inf"}))


def _column_names(text: Content, sample: _Sample, header: int) -> list[str]:
    """One name for each cell of a row of data."""
    names = sample.rows[header]
    width = sample.usual_width(header + 1)[0]
    full = [index for index in range(header + 1, len(sample.rows)) if len(sample.rows[index]) == width]
    if width > len(names) and not any(any(sample.rows[index][len(names) :]) for index in full):
        return names + [""] * (width - len(names))
    # R's write.table leaves the name of its row names out. Without its quotes, a stray separator is as likely.
    if width == len(names) + 1 and all(text[sample.span(index)].startswith(b'"') for index in (header, *full)):
        return ["", *names]
    return names[:width] if 0 < width < len(names) and not any(names[width:]) else names


def _split(
    text: Content, sample: _Sample, header: int, width: int, quotes_text: bool, skip_empty: bool
) -> list[pa.ChunkedArray]:
    """Every cell as text, but for the bare markers of a file that quotes its text, which are null."""
    start, ragged = sample.ends[header], []
    if not re.compile(rb"[^\r\n]").search(text, start):
        return [pa.chunked_array([], pa.string())] * width

    def judge(row: Any) -> str:
        ragged.append(row)
        return "error"

    names, has_quotes = [str(position) for position in range(width)], text.find(b'"', start) >= 0
    longest = max(sample.span(row).stop - sample.span(row).start for row in range(len(sample.ends)))
    try:
        columns = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(text).slice(start)),
            pyarrow.csv.ReadOptions(
                column_names=names, block_size=min(max(_BLOCK, 256 * longest), 2**27), use_threads=len(text) > _BLOCK
            ),
            pyarrow.csv.ParseOptions(
                delimiter=sample.separator,
                newlines_in_values=has_quotes,
                ignore_empty_lines=skip_empty,
                invalid_row_handler=judge,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=MARKERS,
                strings_can_be_null=quotes_text,
                quoted_strings_can_be_null=False,
            ),
        ).columns
    except pa.ArrowInvalid as error:
        if any(not row.text.replace('""', "").strip(f" \t\x1a{sample.separator}") for row in ragged):
            raise _BlankRow from None
        if ragged:
            raise _ragged(text, sample.separator, start, ragged, width) from None
        raise _unclosed() if "straddl" in str(error) else damaged("CSV", error) from None
    last = (columns[-1][-1].as_py() or "") if has_quotes and len(columns[-1]) else None
    opened = f'"{last.replace(chr(34), 2 * chr(34))}'.encode() if last else None
    if opened and text.endswith(opened) and text[-len(opened) - 1] in (sample.separator + "\r\n").encode():
        raise _unclosed()
    if has_quotes and _lines(text, start, len(text) - 1) >= len(columns[0]):
        _refuse_stray_quote(text, start, sample.separator)
    return columns


def _lines(text: Content, start: int, stop: int) -> int:
    return text.count(b"\n", start, stop) or text.count(b"\r", start, stop)


def _refuse_stray_quote(text: Content, start: int, separator: str) -> None:
    """Two stray quotes make one cell of the rows between them. The second then stands in the middle of a cell."""
    edge = rb"\r\n" + re.escape(separator.encode())
    one_line, several = rb'"(?:[^"\r\n]++|"")*+"', rb'"(?:[^"]++|"")*+"(?= *(?:[%s]|\Z))' % edge
    sound = re.compile(rb'(?:[^"]++|(?<=[^%s])"|%s|%s){1,10000}+' % (edge, one_line, several))
    while stretch := sound.match(text, start):
        check_deadline()
        start = stretch.end()
    if start < len(text):
        raise InvalidData(
            f"A quote opens a cell in line {_lines(text, 0, start) + 1}, and takes in the rows below it. "
            "Close or remove the quote."
        )


def _ragged(text: Content, separator: str, start: int, rows: list[Any], width: int) -> InvalidData:
    # Blocks are split at once, so the rows come in any order, and without their numbers.
    def place(row: Any) -> int:
        line = re.compile(rb"[\r\n]%s(?![^\r\n])" % re.escape(row.text.encode()[:1000])).search(text, start - 1)
        return line.start() + 1 if line else text.find(row.text.encode(), start)

    row = min(rows, key=place)
    offset = place(row)
    line = _lines(text, 0, offset) + 1
    last = line - 1
    # Only quoted line ends make rows differ from lines, and counting rows is slow.
    if text.find(b'"', 0, offset) >= 0:
        last = sum(1 for _ in _rows(text, separator, offset + 1))
    if offset == start:
        mend = "If it gives units, set read.skip_rows to 1."
    else:
        mend = f"If the table ends above it, set read.last_row to {last}."
    return InvalidData(
        f"The rows are ragged: line {line} has {row.actual_columns} cells, and the header has {width} "
        f"('{row.text[:80]}'). {mend} If not, mend that line, with quotes round any cell that holds the separator, "
        "or set read.separator or read.header_row.",
        row=line - _lines(text, 0, start),
    )


def _unclosed() -> InvalidData:
    return InvalidData(
        "A quote opens a cell and never closes, or a cell is over a megabyte long. The file may be cut short; "
        "close or remove the quote."
    )


def _footer_start(text: Content, rows: int) -> int:
    start = max(len(text) - _SAMPLED_BYTES, 0)
    filled = [line.start() for line in _LINE.finditer(text, start) if line[0].strip(b' \t\r\n,;|"')]
    return filled[-rows] if rows <= len(filled) else start
