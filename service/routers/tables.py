"""/v1/tables"""

from fastapi import APIRouter, Request, Response

from service.analyses.answers import JSON
from service.analyses.endpoints import answer_call
from service.analyses.openapi import ASYNC_HEADERS, FormOf, SchemaOf
from service.http.bodies import FORM
from service.schemas.tables import TablesRequest
from service.tables.call import TABLE_TYPES, TableCall
from service.tables.comparison import Comparison

_ANSWERS = {
    kind: {"schema": SchemaOf(Comparison) if kind == JSON else {"type": "string"}} for kind in TABLE_TYPES.values()
}
_BODIES = {JSON: {"schema": SchemaOf(TablesRequest)}, FORM: {"schema": FormOf(TablesRequest)}}
_OPERATION = {
    "requestBody": {"required": True, "content": _BODIES},
    "parameters": ASYNC_HEADERS,
    "responses": {"200": {"description": "The table", "content": _ANSWERS}},
}

router = APIRouter(tags=["tables"])


@router.post("/v1/tables", operation_id="tables", summary="Models side by side", openapi_extra=_OPERATION)
async def tables(request: Request) -> Response:
    """Fit several models to one dataset, and set them side by side for a paper, a page or a spreadsheet."""
    return await answer_call(request, TablesRequest, TableCall)
