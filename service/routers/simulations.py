"""/v1/simulations"""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Annotated, Any, Literal

from fastapi import APIRouter, FastAPI, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from estimators.core.display.plain import encode_json, to_json
from estimators.errors import EstimandError, InvalidRequest
from service.access import owner_of
from service.analyses.answers import JSON, WRITERS
from service.analyses.openapi import PLOT_LIST, SchemaOf, body_schema, returns
from service.errors import Conflict
from service.http.bodies import receive_fields
from service.http.compute import compute
from service.http.negotiation import header_list, preferred
from service.jobs.documents import job_digest, job_document, job_plots, status_document
from service.jobs.export import draws_csv
from service.jobs.presets import PresetList, all_presets
from service.jobs.records import UNFINISHED, Job, JobPage, State
from service.jobs.service import JobService
from service.jobs.store import JobRow
from service.operation.metrics import Reading
from service.render.images import IMAGE_TYPES, Drawing, draw, require_renderer
from service.schemas.simulations import SimulationRequest

_WAIT = re.compile(r'(?:^|,)\s*wait\s*=\s*"?([0-9]{1,9})', re.IGNORECASE)
_QUIET_SECONDS = 10
_TEXT = {"type": "string"}
_JOB = {JSON: SchemaOf(Job), "text/plain": _TEXT, "text/markdown": _TEXT}
_PLOTTED_JOB = _JOB | {JSON: {"allOf": [SchemaOf(Job), {"type": "object", "properties": {"plots": PLOT_LIST}}]}}
_DRAWN_JOB = _PLOTTED_JOB | {kind: body_schema(kind) for kind in IMAGE_TYPES}

Include = Annotated[
    Literal["plots"] | None, Query(description="`plots` adds histograms of the draws, as Vega-Lite specifications.")
]
Prefer = Annotated[
    str | None, Header(description="`wait=30` holds the answer until the job ends, for up to 30 seconds.")
]


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    desk = app.state.jobs = JobService(app.state.settings, app.state.storage.stored_bytes)
    app.state.storage.job_bytes = desk.store.stored_bytes
    app.state.checks |= {"database": desk.store.reachable, "workers": desk.runner.healthy}
    app.state.metrics.registry.register(Reading("estimand_jobs", "Jobs by state.", "state", desk.store.count_by_state))
    with desk.running():
        yield


router = APIRouter(prefix="/v1/simulations", tags=["simulations"], lifespan=lifespan)


def _answers(schemas: dict[str, Any], status: int = 200, description: str = "Success") -> dict[str, Any]:
    content = {media_type: {"schema": schema} for media_type, schema in schemas.items()}
    return {"responses": {str(status): {"description": description, "content": content}}}


_EXAMPLE: Any = SimulationRequest.model_config["json_schema_extra"]
_CREATION = {
    "requestBody": {
        "required": True,
        "content": {JSON: {"schema": SchemaOf(SimulationRequest), "example": _EXAMPLE["examples"][0]}},
    },
    "responses": _answers(_JOB, 200, "The job has ended")["responses"] | _answers(_JOB, 202, "Accepted")["responses"],
}


@router.post("", operation_id="create_simulation", status_code=202, openapi_extra=_CREATION)
async def create_simulation(
    request: Request,
    prefer: Prefer = None,
    idempotency_key: Annotated[
        str | None, Header(min_length=1, description="A retry with the same key and body gets the same job.")
    ] = None,
) -> Response:
    """Start a Monte Carlo study. It is tried on a sample first, and refused if it cannot run."""
    # No job is made for a client that could not take the answer.
    preferred(header_list(request, "accept"), list(_JOB))
    decode, desk = await receive_fields(request, SimulationRequest), _desk(request)
    job = await compute(request, lambda: desk.submit(owner_of(request), decode(), idempotency_key))
    job = await _after_waiting(request, job)
    response = _answer(request, job, 202 if job.state in UNFINISHED else 200)
    response.headers["Location"] = f"{request.scope['root_path']}{router.prefix}/{job.id}"
    return response


@router.get("", operation_id="list_simulations", openapi_extra=returns(JobPage))
def list_simulations(
    request: Request,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    cursor: str | None = None,
    state: State | None = None,
) -> Response:
    """Your jobs, newest first."""
    rows = _desk(request).store.page(owner_of(request), limit + 1, cursor, state)
    items = [status_document(row) for row in rows[:limit]]
    page = {"items": items, "next_cursor": items[-1]["id"] if len(rows) > limit else None}
    return Response(encode_json(page), media_type=JSON)


@router.get("/presets", operation_id="list_simulation_presets", openapi_extra=returns(PresetList))
def list_presets() -> Response:
    """Ready requests for the classic lessons."""
    return Response(to_json(all_presets()), media_type=JSON)


@router.get("/{id}", operation_id="get_simulation", openapi_extra=_answers(_DRAWN_JOB))
async def get_simulation(request: Request, id: str, include: Include = None, prefer: Prefer = None) -> Response:
    """A job's progress, and its result once it has one. As an image, the histograms of its draws."""
    job = await run_in_threadpool(_desk(request).store.get, owner_of(request), id)
    job = await _after_waiting(request, job)
    if (kind := preferred(header_list(request, "accept"), list(_DRAWN_JOB))) in IMAGE_TYPES:
        return await draw(request, await compute(request, lambda: _drawing(job, kind)))
    if include is None or kind != JSON:
        return _answer(request, job)
    body = await compute(request, lambda: encode_json(job_document(job) | {"plots": job_plots(job)}))
    return Response(body, media_type=JSON)


@router.get(
    "/{id}/events",
    operation_id="follow_simulation",
    response_class=StreamingResponse,
    openapi_extra=_answers({"text/event-stream": {"type": "object", "properties": {"data": _TEXT}}}),
)
async def follow_simulation(request: Request, id: str) -> Response:
    """Server-sent events. Each one's data is the job: as it progresses, and last with its result or error."""
    await run_in_threadpool(_desk(request).store.get, owner_of(request), id, whole=False)
    headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return StreamingResponse(_events(request, id), media_type="text/event-stream", headers=headers)


@router.get(
    "/{id}/draws",
    operation_id="get_simulation_draws",
    response_class=StreamingResponse,
    openapi_extra=_answers({"text/csv": _TEXT}),
)
def get_simulation_draws(request: Request, id: str, of: Literal["terms", "tests"] = "terms") -> Response:
    """Every replication's estimates, or its tests, as CSV."""
    store = _desk(request).store
    chunks = draws_csv(store, store.get(owner_of(request), id), tests=of == "tests")
    headers = {"Content-Disposition": f'attachment; filename="{id}-{of}.csv"'}
    return StreamingResponse(chunks, media_type="text/csv", headers=headers)


@router.post("/{id}/cancel", operation_id="cancel_simulation", openapi_extra=_answers(_JOB))
def cancel_simulation(request: Request, id: str) -> Response:
    """Stop a job, and keep its record."""
    job = _desk(request).store.cancel(owner_of(request), id)
    _desk(request).changed(id)
    return _answer(request, job)


@router.delete("/{id}", operation_id="delete_simulation", status_code=204)
def delete_simulation(request: Request, id: str) -> Response:
    """Delete a job and its draws. One that is running stops."""
    _desk(request).store.delete(owner_of(request), id)
    _desk(request).changed(id)
    return Response(status_code=204)


def _desk(request: Request) -> JobService:
    desk: JobService = request.app.state.jobs
    return desk


def _answer(request: Request, job: JobRow, status: int = 200) -> Response:
    kind = preferred(header_list(request, "accept"), list(_JOB))
    if kind == JSON:
        return Response(encode_json(job_document(job)), status, media_type=JSON)
    return Response(WRITERS[kind](job_digest(job)), status, media_type=kind)


def _drawing(job: JobRow, kind: str) -> Drawing:
    require_renderer()
    if not job.result:
        raise Conflict(f"The job is {job.state}, and has no result to draw. Ask once it has succeeded.")
    if not (plots := job_plots(job)):
        raise InvalidRequest("The job has no plot, since no replication gave an estimate. Read its notes as JSON.")
    return Drawing(plots, kind)


async def _after_waiting(request: Request, job: JobRow) -> JobRow:
    wait, desk = _WAIT.search(header_list(request, "prefer")), _desk(request)
    if wait is None or job.state not in UNFINISHED:
        return job
    with suppress(TimeoutError):
        async with asyncio.timeout(int(wait[1])), aclosing(desk.follow(job.owner, job.id)) as statuses:
            async for _ in statuses:
                if await request.is_disconnected():
                    break
    return await run_in_threadpool(desk.store.get, job.owner, job.id)


async def _events(request: Request, job_id: str) -> AsyncIterator[bytes]:
    desk, clock = _desk(request), asyncio.get_running_loop().time
    last, sent = None, clock()
    # The stream just ends if the job is deleted or the database fails; the client's next request is told why.
    with suppress(EstimandError):
        async with aclosing(desk.follow(owner_of(request), job_id)) as statuses:
            async for status in statuses:
                # Proxies close a connection that stays silent.
                if (status.state, status.done) != last or clock() - sent > _QUIET_SECONDS:
                    job = await run_in_threadpool(desk.store.get, status.owner, job_id)
                    yield b"data: " + encode_json(job_document(job)) + b"\n\n"
                    if job.state not in UNFINISHED:
                        return
                    last, sent = (job.state, job.done), clock()
