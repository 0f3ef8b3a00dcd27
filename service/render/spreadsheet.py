"""Tables as CSV: one rectangle, with numbers at full precision and no text that a spreadsheet would run."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence

from estimators.core.display.grid import Cell, visible
from estimators.core.display.sections import Fields, Section, report_of

# Where commas are decimal marks, a spreadsheet starts a cell after each semicolon. It also reads the full-width signs.
_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")


def result_csv(document: Fields, request: Fields | None = None) -> str:
    """Every table of the result, stacked. `section` says which a row is from, and `term` names the row."""
    report = report_of(document, request, for_people=False)
    keys = (key for section in report.sections for key in _keys(section))
    header = list(dict.fromkeys(["section", "term", *keys]))
    records = (record for section in report.sections for record in _records(section))
    return write_csv(header, ([record.get(key) for key in header] for record in records))


def write_csv(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> str:
    sheet = io.StringIO()
    writer = csv.writer(sheet)
    writer.writerow(map(inert, header))
    writer.writerows(map(inert, row) for row in rows)
    return sheet.getvalue()


def _keys(section: Section) -> list[str]:
    if section.kind == "table":
        return [column.key for column in section.grid.columns[1:] if column.key]
    return ["column", "value"] if section.kind == "matrix" else ["value", "text"]


def _records(section: Section) -> Iterator[dict[str, Cell]]:
    names, *columns = section.grid.columns
    for index, name in enumerate(names.cells):
        start: dict[str, Cell] = {"section": section.path or "summary", "term": name}
        if section.kind == "table":
            record = {column.key: column.cells[index] for column in columns}
            # A table whose rows are named by something else may have terms too.
            yield record | start | ({"term": f"{name}: {record['term']}"} if "term" in record else {})
        elif section.kind == "matrix":
            yield from (start | {"column": column.label, "value": column.cells[index]} for column in columns)
        else:
            value = columns[0].cells[index]
            yield start | {"text" if isinstance(value, str | bool) else "value": value}


def inert(cell: Cell) -> Cell:
    if isinstance(cell, str):
        return _FORMULA.sub(r"\1'", visible(cell))
    if isinstance(cell, bool):
        return str(cell).lower()
    return None if isinstance(cell, float) and not math.isfinite(cell) else cell
