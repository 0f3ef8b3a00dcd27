"""A result, in the form that the client accepts."""

from collections.abc import Mapping, Sequence
from typing import Any

from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from estimators import __version__
from estimators.core.display.flat import Rectangle
from estimators.core.display.latex import result_latex
from estimators.core.display.markup import result_html, result_markdown
from estimators.core.display.plain import Document, encode_json, records_of, to_json, to_plain
from estimators.core.display.result import Result
from estimators.core.display.text import result_text
from estimators.errors import InvalidRequest
from service.analyses.analysis import Analysis
from service.analyses.calls import Form
from service.http.negotiation import HTML, preferred
from service.render.flat_files import ARROW, CSV, PARQUET, ROWS_A_RUN, flat_file, row_count
from service.render.images import IMAGE_TYPES, require_renderer
from service.render.spreadsheet import result_csv

JSON, LATEX = "application/json", "text/x-tex"
WRITERS = {
    "text/plain": result_text,
    "text/markdown": result_markdown,
    CSV: result_csv,
    LATEX: result_latex,
    HTML: result_html,
}
MEDIA_TYPES = (JSON, *WRITERS, PARQUET, ARROW)
FLAT_TYPES = (JSON, CSV, PARQUET, ARROW)
# A flat file has no place for these.
NOTES_HEADER, MODEL_HEADER = "Estimand-Notes", "Estimand-Model"


def json_response(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json(value), status, headers, JSON)


def document_of(result: Result, method: str | None, typed: bool = False, **added: Any) -> dict[str, Any]:
    """`method` is for a result that names none. What is `added` follows its own fields."""
    own, extra = to_plain(result, typed), {name: value for name, value in added.items() if value is not None}
    fields = ({} if method is None else {"method": method}) | {"version": __version__} | own | extra
    return Document(own.kind, fields) if typed else fields


def whole_answer(result: Result, kind: str, method: str | None = None, **added: Any) -> Response:
    if kind == JSON:
        return Response(encode_json(document_of(result, method, **added)), media_type=JSON)
    return Response(WRITERS[kind](document_of(result, method, True, **added), result.heading), media_type=kind)


def flat_answer(result: Any, columns: Rectangle, kind: str) -> Response:
    """The codes of the result's notes go in a header. Parquet and Arrow also hold the notes themselves."""
    notes = getattr(result, "notes", ())
    headers = {NOTES_HEADER: ", ".join(dict.fromkeys(note.code for note in notes))} if notes else {}
    if kind == JSON:
        return Response(encode_json(records_of(columns)), headers=headers, media_type=JSON)
    pieces = flat_file(columns, kind, {"estimand.notes": to_json(notes)})
    if row_count(columns) > ROWS_A_RUN:
        return StreamingResponse(pieces, headers=headers, media_type=kind)
    return Response(b"".join(pieces), headers=headers, media_type=kind)


def media_types(analysis: Analysis) -> tuple[str, ...]:
    return MEDIA_TYPES + IMAGE_TYPES if analysis.plots else MEDIA_TYPES


def negotiated(accept: str, part: str | None, offered: Sequence[str]) -> Form:
    kind = preferred(accept, offered if part is None else FLAT_TYPES)
    if kind in IMAGE_TYPES:
        require_renderer()
    return Form(kind, part)


def part_in(request: Request) -> str | None:
    parts = request.query_params.getlist("part") if request.scope["query_string"] else []
    if len(parts) > 1 or "" in parts:
        raise InvalidRequest("part takes one name, such as coefficients. A flat file holds one list.", field="part")
    return parts[0] if parts else None
