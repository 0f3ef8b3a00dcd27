"""Writes a workbook's sheets as JSON Lines: an object opens a sheet, an array is a row, and {} is an error cell.

A sheet's object lists its merged ranges, and for each column the first formula that was never computed.

This runs as a script, in a process of its own with capped memory. The reader lays a sheet out as a dense grid and
aborts when that cannot be allocated, so a tiny file with one far-off cell would otherwise end the server.
"""

import contextlib
import datetime
import io
import re
import resource
import sys
import zipfile
from typing import Any
from xml.etree import ElementTree

import msgspec
from python_calamine import CalamineWorkbook, CellError, PasswordError, SheetTypeEnum, SheetVisibleEnum

PROTECTED, UNREADABLE = 3, 4
_BOOK, _LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_FORMULA = re.compile(rb"<c(?P<tag> [^<>]*)>\s*<f\b[^<>]*?(?:/>|>[^<]*</f>)\s*(?:<v>(?P<value>[^<]*))?")
_PLACE = re.compile(rb' r="([A-Z]{1,3})([0-9]{1,7})"')


def _plain(cell: Any) -> Any:
    if type(cell) is float:
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else cell
    if isinstance(cell, CellError):
        return {}
    return str(cell) if isinstance(cell, datetime.timedelta) else cell


def _uncomputed(content: bytes) -> dict[str, dict[int, int]]:
    """By sheet and then by column, the first row of a formula that has no value. All count from 0.

    A library that writes formulas leaves their values out, or writes 0 for each and asks for them to be computed.
    """
    archive = zipfile.ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else None
    if archive is None or not {_BOOK, _LINKS} <= set(archive.namelist()):
        return {}
    book = ElementTree.fromstring(archive.read(_BOOK))
    paths = {link.get("Id"): link.get("Target", "") for link in ElementTree.fromstring(archive.read(_LINKS))}
    stale = any(part.get("fullCalcOnLoad") in ("1", "true") for part in book.iterfind("{*}calcPr"))
    found = {}
    for sheet in book.iterfind("{*}sheets/{*}sheet"):
        path = paths.get(next((link for key, link in sheet.items() if key.endswith("}id")), None), "")
        member = path[1:] if path.startswith("/") else f"xl/{path}"
        xml = archive.read(member) if member in archive.namelist() else b""
        formulas = list(_FORMULA.finditer(xml)) if b"</f>" in xml else []
        zeros = stale and all(formula["value"] == b"0" for formula in formulas)
        blank = [cell for cell in formulas if zeros or not (cell["value"] or b't="str"' in cell["tag"])]
        places = [place for cell in blank if (place := _PLACE.search(cell["tag"]))]
        found[sheet.get("name", "")] = {_column_index(place[1]): int(place[2]) - 1 for place in reversed(places)}
    return found


def _column_index(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters))) - 1


def _dump(content: bytes) -> None:
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    uncomputed = _uncomputed(content)
    encode, write = msgspec.json.Encoder().encode, sys.stdout.buffer.write
    for about in book.sheets_metadata:
        if about.typ != SheetTypeEnum.WorkSheet:
            continue
        sheet = book.get_sheet_by_name(about.name, load_merged_cells=True)
        # Rows are written from the top of the sheet, but columns from the first filled one.
        left = sheet.start[1] if sheet.start else 0
        opening = {
            "name": about.name,
            "visible": about.visible == SheetVisibleEnum.Visible,
            "merged": [(first[1] - left, first[0], last[0]) for first, last in sheet.merged_cell_ranges or ()],
            "uncomputed": [(column - left, row) for column, row in uncomputed.get(about.name, {}).items()],
        }
        write(encode(opening) + b"\n")
        for row in sheet.iter_rows(preserve_errors=True, empty_as_none=True) if sheet.start else ():
            write(b"[]\n" if row.count(None) == len(row) else encode(list(map(_plain, row))) + b"\n")


def _main(memory: int) -> int:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    try:
        _dump(sys.stdin.buffer.read())
    except PasswordError:
        return PROTECTED
    except MemoryError:
        raise
    # A panic in the reader is no Exception.
    except BaseException as error:
        print(error, file=sys.stderr)
        return UNREADABLE
    return 0


if __name__ == "__main__":
    sys.exit(_main(int(sys.argv[1])))
