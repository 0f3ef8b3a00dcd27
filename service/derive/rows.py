"""A stored table's rows, as a file or a page of records."""

import re
from dataclasses import dataclass
from typing import Literal

from fastapi import Response

from estimators.core.display.plain import encode_json, records_of
from estimators.data.column import Level
from estimators.data.matching import as_labels
from estimators.data.table import Table
from estimators.errors import InvalidRequest
from service.analyses.answers import JSON, flat_answer
from service.render.flat_files import CSV

ROWS_A_PAGE, MOST_ROWS_A_PAGE = 1000, 100_000
_CURSOR = re.compile(r"[0-9]{1,18}")


@dataclass(frozen=True, slots=True)
class RowPage:
    """Send `next_cursor` as `cursor` for the next page. It is null on the last."""

    items: list[dict[str, Level | None]]
    next_cursor: str | Literal[None]


def rows_answer(table: Table, kind: str, cursor: str | None, limit: int | None) -> Response:
    """Without a `limit`, a file has all the rows."""
    if cursor is not None and not (_CURSOR.fullmatch(cursor) and int(cursor) < table.rows):
        raise InvalidRequest("The cursor is not valid. Send the last page's next_cursor.", field="cursor")
    start = int(cursor or 0)
    stop = min(start + (limit or (ROWS_A_PAGE if kind == JSON else table.rows)), table.rows)
    part = table.part(start, stop)
    columns = {name: part.stored(name) for name in part.names}
    if kind == JSON:
        page = {"items": records_of(columns), "next_cursor": str(stop) if stop < table.rows else None}
        return Response(encode_json(page), media_type=JSON)
    if kind == CSV:
        # Stata's periods would otherwise be written as their first days.
        columns |= {name: as_labels(own) for name, own in columns.items() if own.kind == "date" and own.traits.period}
    return flat_answer(None, columns, kind)
