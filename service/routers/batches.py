"""/v1/batches"""

from functools import partial

from fastapi import APIRouter, Request, Response

from service.analyses.answers import JSON
from service.analyses.endpoints import answer_call
from service.analyses.openapi import ASYNC_HEADERS, PART, FormOf, SchemaOf, body_schema
from service.batches.call import BATCH_TYPES, BatchCall
from service.batches.records import BatchAnswer
from service.data.sources import sources_of
from service.http.bodies import FORM
from service.schemas.base import example_of
from service.schemas.batches import BatchRequest

_ANSWERS = {kind: {"schema": SchemaOf(BatchAnswer) if kind == JSON else body_schema(kind)} for kind in BATCH_TYPES}
_BODIES = {
    JSON: {"schema": SchemaOf(BatchRequest), "example": example_of(BatchRequest)},
    FORM: {"schema": FormOf(BatchRequest)},
}
_OPERATION = {
    "parameters": [PART, *ASYNC_HEADERS],
    "requestBody": {"required": True, "content": _BODIES},
    "responses": {"200": {"description": "The fits", "content": _ANSWERS}},
}

router = APIRouter(tags=["batches"])


@router.post("/v1/batches", operation_id="batches", summary="One analysis, many times", openapi_extra=_OPERATION)
async def batches(request: Request) -> Response:
    """Run an analysis for each group, each combination of values and each window of time."""
    sources = sources_of(request)
    reserve = partial(sources.storage.require_room_for_models, sources.owner)
    make = partial(BatchCall, most_fits=sources.settings.max_batch_fits, reserve=reserve)
    return await answer_call(request, BatchRequest, make, in_url=["part"])
