"""/v1/models: models that were fitted once, and are used by id."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from estimators.core.display.flat import part_of
from estimators.core.display.result import Result
from estimators.core.report.model import Margins, Model, Predictions, TestedHypotheses
from service.access import owner_of
from service.analyses.answers import FLAT_TYPES, JSON, MEDIA_TYPES, flat_answer, json_response, part_in, whole_answer
from service.analyses.openapi import PART, FormOf, SchemaOf, body_schema, returns
from service.data.sources import sources_of
from service.http.bodies import FORM, receive_fields
from service.http.compute import compute
from service.http.negotiation import header_list, preferred
from service.render.flat_files import ARROW, CSV, PARQUET
from service.schemas.base import Schema
from service.schemas.models import HypothesesRequest, MarginsRequest, ModelPage, NewData, PredictRequest, StoredModel
from service.schemas.validation import validate

router = APIRouter(prefix="/v1/models", tags=["models"])


def _operation(schema: type[Schema], result: type[Result]) -> dict[str, Any]:
    bodies: dict[str, Any] = {JSON: {"schema": SchemaOf(schema)}}
    if "data" in schema.__pydantic_fields__:
        bodies[FORM] = {"schema": FormOf(schema)}
    answers = {kind: {"schema": SchemaOf(result) if kind == JSON else body_schema(kind)} for kind in MEDIA_TYPES}
    return {
        "parameters": [PART],
        "requestBody": {"required": True, "content": bodies},
        "responses": {"200": {"description": "The result", "content": answers}},
    }


@router.get("", operation_id="list_models", openapi_extra=returns(ModelPage))
def list_models(
    request: Request, limit: Annotated[int, Query(ge=1, le=1000)] = 50, cursor: str | None = None
) -> Response:
    """Your models, newest first. Set `store` in an analysis to make one."""
    return json_response(request.app.state.storage.models.page(owner_of(request), cursor, limit))


@router.get("/{id}", operation_id="get_model", openapi_extra=returns(StoredModel))
def get_model(request: Request, id: str) -> Response:
    """How a model was fitted, and its result."""
    return json_response(request.app.state.storage.models.describe(owner_of(request), id))


@router.delete("/{id}", operation_id="delete_model", status_code=204)
def delete_model(request: Request, id: str) -> Response:
    """Delete a model. Calls that have begun on it finish."""
    request.app.state.storage.models.delete(owner_of(request), id)
    return Response(status_code=204)


@router.post("/{id}/predict", operation_id="model_predict", openapi_extra=_operation(PredictRequest, Predictions))
async def predict(request: Request, id: str) -> Response:
    """The mean at each row, as `predict` in the fit gives it."""
    return await _call(request, id, PredictRequest, Model.predict)


@router.post(
    "/{id}/hypotheses", operation_id="model_hypotheses", openapi_extra=_operation(HypothesesRequest, TestedHypotheses)
)
async def hypotheses(request: Request, id: str) -> Response:
    """Wald tests, under the covariance of the fit."""
    return await _call(request, id, HypothesesRequest, Model.test)


@router.post("/{id}/margins", operation_id="model_margins", openapi_extra=_operation(MarginsRequest, Margins))
async def margins(request: Request, id: str) -> Response:
    """Marginal effects over the rows that are sent, with the model's weights but not its `where`."""
    return await _call(request, id, MarginsRequest, Model.margins)


async def _call(request: Request, model_id: str, schema: type[Schema], method: Callable[..., Result]) -> Response:
    decode = await receive_fields(request, schema, in_url=["part"])
    sources, accept, part = sources_of(request), header_list(request, "accept"), part_in(request)

    def work() -> Response:
        stored = sources.storage.models.open(sources.owner, model_id)
        fields = validate(schema, decode())
        kind = preferred(accept, MEDIA_TYPES if part is None else FLAT_TYPES)
        arguments = fields.model_dump(exclude_unset=True, exclude_none=True, exclude={"data", "read"})
        if isinstance(fields, NewData):
            arguments["data"] = sources.new_rows(fields.data, fields.read, stored)
        result = method(stored.model, **arguments)
        # These results have one list, so their CSV is that list.
        if part is not None or kind in (CSV, PARQUET, ARROW):
            return flat_answer(result, part_of(result, part or result.main_part), kind)
        return whole_answer(result, kind)

    return await compute(request, work)
