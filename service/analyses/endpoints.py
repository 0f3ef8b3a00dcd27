"""Calls, as HTTP endpoints."""

import re
from collections.abc import Awaitable, Callable, Collection, Iterable
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response

from service.analyses.analysis import Analysis
from service.analyses.answers import part_in
from service.analyses.calls import Call, Deferrer, Product, Reserved
from service.analyses.datasets import store_dataset
from service.analyses.single import AnalysisCall
from service.analyses.storing import store_models
from service.data.sources import sources_of
from service.http.bodies import Decode, receive_fields
from service.http.compute import compute
from service.http.negotiation import header_list
from service.render.images import Drawing, draw
from service.schemas.base import Schema

_ASYNC = re.compile(r"(?:^|,)\s*respond-async\s*(?:$|[,;])", re.IGNORECASE)


def analysis_router(topic: str, analyses: Iterable[Analysis]) -> APIRouter:
    router = APIRouter(tags=[topic])
    for analysis in analyses:
        operation = analysis.path.replace("/", "_").replace("-", "_")
        router.add_api_route(f"/v1/{analysis.path}", _endpoint(analysis), methods=["POST"], operation_id=operation)
    return router


def _endpoint(analysis: Analysis) -> Callable[[Request], Awaitable[Response]]:
    # The body is not a FastAPI parameter: that would parse and validate it, cell by cell, on the event loop.
    async def endpoint(request: Request) -> Response:
        return await answer_call(request, analysis.schema, partial(AnalysisCall, analysis), in_url=["part"])

    return endpoint


async def answer_call(
    request: Request, schema: type[Schema], make: Callable[[Any], Call], in_url: Collection[str] = ()
) -> Response:
    """At once or, if the client prefers, as a job."""
    if _ASYNC.search(header_list(request, "prefer")):
        jobs: Deferrer = request.app.state.jobs
        return await jobs.defer(request, await receive_fields(request, schema, in_url), make)
    # The body is freed before an image waits for its turn.
    return await delivered(request, await _computed(request, await receive_fields(request, schema, in_url), make))


async def delivered(request: Request, reply: Response | Drawing) -> Response:
    return await draw(request, reply) if isinstance(reply, Drawing) else reply


async def _computed(request: Request, decode: Decode, make: Callable[[Any], Call]) -> Response | Drawing:
    sources, accept, part = sources_of(request), header_list(request, "accept"), part_in(request)

    def work() -> Response | Drawing:
        call = make(decode())
        form = call.negotiate(accept, part)
        product = call.compute(call.tables(sources), form, Reserved.new(sources.storage))
        if product.dataset is not None:
            provenance = call.provenance(sources)
            product = Product(result=store_dataset(product.dataset, provenance, sources.storage, sources.owner))
        reply = call.reply(product, form)
        if product.models:
            store_models(product.models, call.provenance(sources), sources.storage, sources.owner)
        return reply

    return await compute(request, work)
