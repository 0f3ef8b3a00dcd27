"""Excel and OpenDocument workbooks."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import msgspec

from estimators.errors import InvalidData, InvalidRequest, LimitExceeded, listing, suggestion
from estimators.runtime.budget import check_deadline
from service.data.cells.values import unusable
from service.data.limits import check_shape
from service.data.readers import sheet_dump
from service.data.readers.body import grid_table
from service.data.readers.grid import SAMPLED_ROWS, cell_text, find_header
from service.data.readers.isolated import run_reader
from service.data.readers.raw import Content, RawTable, Reading, damaged
from service.schemas.reading import ReadOptions
from service.settings import Settings

COMPOUND = b"\xd0\xcf\x11\xe0"
_MEMORY_A_BYTE = 30
_EMPTY_ROW = b"[]\n"
_PROTECTED = "The workbook is protected by a password. Save a copy without one."


@dataclass(frozen=True, slots=True)
class _Sheet:
    """Each row stays JSON until its sheet is chosen.

    `merged` has the column, first row and last row of each merged range, and `uncomputed` the column and row of
    formulas that have no value. All count from 0.
    """

    name: str
    visible: bool
    rows: list[bytes]
    merged: Sequence[Sequence[int]] = ()
    uncomputed: Sequence[Sequence[int]] = ()

    def first_rows(self, skipped: int = 0) -> list[list[str]]:
        filled = (index for index, row in enumerate(self.rows) if row != _EMPTY_ROW and index >= skipped)
        stop = max(islice(filled, SAMPLED_ROWS), default=-1) + 1
        rows = map(msgspec.json.decode, self.rows[:stop])
        return [list(map(cell_text, row)) for row in rows]


def read_workbook(content: Content, size: int, options: ReadOptions, settings: Settings, keep_empty: bool) -> RawTable:
    """`size` is that of the content unpacked."""
    sheets = _sheets(content, size)
    sheet = _choose(sheets, options.sheet)
    first = sheet.first_rows((options.header_row or 1) - 1)
    header = find_header(first, options)
    names = first[header]
    rows = sheet.rows[header + 1 : _end(sheet, options)]
    check_shape(len(rows), len(names), settings)
    blank = [None] * len(names)
    decoded = (msgspec.json.decode(row) or blank for row in rows)
    columns = [list(cells) for cells in zip(*decoded, strict=True)] or [[] for _ in names]
    _fill_merged(columns, rows, sheet, header + 1)
    errors = [cells.count({}) for cells in columns]
    reading = Reading(format="excel", sheet=sheet.name, header_row=header + 1, error_cells=sum(errors))
    table = grid_table(names, columns, options, reading, keep_empty=keep_empty)
    table.sheets = [own.name for own in sheets if own.rows]
    for column, row in sheet.uncomputed:
        if 0 <= column < len(names) and header < row <= header + len(rows):
            _refuse_uncomputed(table, columns[column], row + 1)
    # A row of error cells is not an empty row, so they become missing only once those are gone.
    for name, cells in table.columns.items() if any(errors) else ():
        if isinstance(cells, list):
            table.columns[name] = [None if cell == {} else cell for cell in cells]
    return table


def _end(sheet: _Sheet, options: ReadOptions) -> int:
    """How many of the sheet's rows lie above its footer."""
    filled = [index for index, row in enumerate(sheet.rows) if row != _EMPTY_ROW]
    kept = filled[: max(len(filled) - (options.footer_rows or 0), 0)]
    return min(kept[-1] + 1 if kept else 0, options.last_row or len(sheet.rows))


def _fill_merged(columns: list[list[Any]], rows: list[bytes], sheet: _Sheet, top: int) -> None:
    """A cell merged down a column holds its value in every filled row. `top` is the sheet's row of `rows[0]`."""
    for column, first, last in sheet.merged:
        check_deadline()
        if 0 <= column < len(columns) and first >= top:
            cells = columns[column]
            for row in range(first - top + 1, min(last - top + 1, len(rows))):
                cells[row] = None if rows[row] == _EMPTY_ROW else cells[first - top]


def _refuse_uncomputed(table: RawTable, cells: list[Any], row: int) -> None:
    reason = (
        f"has a formula in the sheet's row {row} whose value was never computed, as when a program wrote the file. "
        "Open the workbook in Excel or LibreOffice and save it, or write values in place of the formulas."
    )
    for name in [name for name, own in table.columns.items() if own is cells]:
        table.columns[name] = unusable(table.rows, reason)


def _sheets(content: Content, size: int) -> list[_Sheet]:
    done = run_reader(sheet_dump.__file__, content, _MEMORY_A_BYTE * size)
    if done.returncode == sheet_dump.PROTECTED:
        raise InvalidData(_PROTECTED)
    if done.returncode == sheet_dump.UNREADABLE and b"limit exceeded" not in done.stderr:
        if "EncryptedPackage".encode("utf-16-le") in content:
            raise InvalidData(_PROTECTED)
        raise damaged("a workbook", done.stderr.decode(errors="replace").strip().rpartition("\n")[2])
    if done.returncode:
        raise LimitExceeded(
            "The workbook passes the memory limit for its size. Delete cells that lie far from the table, "
            "or save the sheet as CSV."
        )
    sheets: list[_Sheet] = []
    for line in io.BytesIO(done.stdout):
        if line.startswith(b"{"):
            sheets.append(_Sheet(**msgspec.json.decode(line), rows=[]))
        else:
            sheets[-1].rows.append(line)
    return sheets


def _choose(sheets: list[_Sheet], wanted: str | int | None) -> _Sheet:
    by_name = {sheet.name: sheet for sheet in sheets}
    if wanted is not None:
        by_position = {str(position): sheet for position, sheet in enumerate(sheets, 1)}
        folded = {name.strip().casefold(): sheet for name, sheet in by_name.items()}
        choices = folded | by_position if isinstance(wanted, int) else by_position | folded
        if (found := choices.get(str(wanted).strip().casefold())) is None:
            message = f"The workbook has no sheet '{str(wanted)[:80]}'. {suggestion(str(wanted), by_name)}"
            raise InvalidRequest(message, field="read.sheet", choices=list(by_name))
        return found
    filled = [sheet for sheet in sheets if sheet.rows]
    filled = [sheet for sheet in filled if sheet.visible] or filled
    filled = [sheet for sheet in filled if not _is_prose(sheet)] or filled
    if len(filled) > 1:
        names = [sheet.name for sheet in filled]
        message = f"The workbook has several filled sheets: {listing(names)}. Set read.sheet to one of them."
        raise InvalidData(message, field="read.sheet", choices=names)
    return filled[0] if filled else _Sheet("", True, [])


def _is_prose(sheet: _Sheet) -> bool:
    """A sheet of notes is a few lines of text in one column."""
    rows = [[cell for cell in msgspec.json.decode(row) if cell is not None] for row in sheet.rows[:SAMPLED_ROWS]]
    lines = all(len(row) <= 1 and all(isinstance(cell, str) for cell in row) for row in rows)
    return lines and len(sheet.rows) <= SAMPLED_ROWS
