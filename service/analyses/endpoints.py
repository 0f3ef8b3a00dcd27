"""An analysis, as an HTTP endpoint."""

from collections.abc import Awaitable, Callable, Iterable

from fastapi import APIRouter, Request, Response

from service.analyses.analysis import Analysis
from service.analyses.answers import answer
from service.data.sources import sources_of
from service.http.bodies import receive_fields
from service.http.compute import compute
from service.http.negotiation import header_list
from service.render.images import Drawing, draw
from service.schemas.validation import validate


def analysis_router(topic: str, analyses: Iterable[Analysis]) -> APIRouter:
    router = APIRouter(tags=[topic])
    for analysis in analyses:
        operation = analysis.path.replace("/", "_").replace("-", "_")
        router.add_api_route(f"/v1/{analysis.path}", _endpoint(analysis), methods=["POST"], operation_id=operation)
    return router


def _endpoint(analysis: Analysis) -> Callable[[Request], Awaitable[Response]]:
    # The body is not a FastAPI parameter: that would parse and validate it, cell by cell, on the event loop.
    async def fit(request: Request) -> Response | Drawing:
        decode = await receive_fields(request, analysis.schema)
        sources, accept = sources_of(request), header_list(request, "accept")

        def work() -> Response | Drawing:
            fields = validate(analysis.schema, decode())
            arguments = analysis.arguments(fields)
            tables = sources.tables(fields)
            table = tables.pop("data", None)
            return answer(analysis, table, arguments | tables, accept, with_plots=analysis.asks_for_plots(fields))

        return await compute(request, work)

    async def endpoint(request: Request) -> Response:
        # The body is freed when `fit` returns, so an image does not hold it while it waits.
        reply = await fit(request)
        return await draw(request, reply) if isinstance(reply, Drawing) else reply

    return endpoint
