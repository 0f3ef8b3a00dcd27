"""/v1/tables"""

from fastapi import APIRouter, Request, Response

from estimators.core.display.markup import grid_html, grid_latex, grid_markdown
from estimators.core.display.text import grid_text
from service.analyses.answers import JSON, json_response
from service.analyses.openapi import FormOf, SchemaOf
from service.data.sources import sources_of
from service.http.bodies import FORM, receive_fields
from service.http.compute import compute
from service.http.negotiation import header_list, preferred
from service.schemas.tables import TablesRequest
from service.schemas.validation import validate
from service.tables.comparison import Comparison, compare
from service.tables.side_by_side import comparison_csv, comparison_grid

_MEDIA_TYPES = {
    "json": JSON,
    "text": "text/plain",
    "markdown": "text/markdown",
    "latex": "text/x-tex",
    "html": "text/html",
    "csv": "text/csv",
}
_WRITERS = {"text/plain": grid_text, "text/markdown": grid_markdown, "text/x-tex": grid_latex, "text/html": grid_html}
_ANSWERS = {
    kind: {"schema": SchemaOf(Comparison) if kind == JSON else {"type": "string"}} for kind in _MEDIA_TYPES.values()
}
_BODIES = {JSON: {"schema": SchemaOf(TablesRequest)}, FORM: {"schema": FormOf(TablesRequest)}}
_OPERATION = {
    "requestBody": {"required": True, "content": _BODIES},
    "responses": {"200": {"description": "The table", "content": _ANSWERS}},
}

router = APIRouter(tags=["tables"])


@router.post("/v1/tables", operation_id="tables", summary="Models side by side", openapi_extra=_OPERATION)
async def tables(request: Request) -> Response:
    """Fit several models to one dataset, and set them side by side for a paper, a page or a spreadsheet."""
    decode, sources = await receive_fields(request, TablesRequest), sources_of(request)
    accept = header_list(request, "accept")

    def work() -> Response:
        fields = validate(TablesRequest, decode())
        kind = _MEDIA_TYPES[fields.format] if fields.format else preferred(accept, list(_MEDIA_TYPES.values()))
        comparison = compare(fields, sources)
        if kind == JSON:
            return json_response(comparison)
        if kind == "text/csv":
            return Response(comparison_csv(comparison, fields), media_type=kind)
        return Response(_WRITERS[kind](comparison_grid(comparison, fields)), media_type=kind)

    return await compute(request, work)
