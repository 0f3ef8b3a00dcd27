"""/v1/jobs, and the routes that /v1/simulations shares with it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from estimators.core.display.plain import encode_json
from service.access import owner_of
from service.analyses.answers import JSON
from service.analyses.openapi import PART, SchemaOf, body_schema, returns
from service.batches.call import BATCH_TYPES
from service.http.compute import compute
from service.http.negotiation import header_list, preferred
from service.jobs.answers import JOB_TYPES, JobAnswers, job_answer
from service.jobs.documents import status_document
from service.jobs.records import AnyJob, JobKind, JobPage, State
from service.jobs.service import JobService
from service.jobs.store import JobRow, no_such_job
from service.operation.metrics import Reading
from service.tables.call import TABLE_TYPES

TEXT = {"type": "string"}
Prefer = Annotated[
    str | None, Header(description="`wait=30` holds the answer until the job ends, for up to 30 seconds.")
]


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    service = JobService(app.state.settings, app.state.storage, app.state.ledger)
    app.state.jobs = JobAnswers(service)
    app.state.storage.job_bytes = service.store.stored_bytes
    app.state.storage.sweep_jobs = service.sweep
    app.state.checks |= {"database": service.store.reachable, "workers": service.runner.healthy}
    app.state.metrics.registry.register(
        Reading("estimand_jobs", "Jobs by state.", "state", service.store.count_by_state)
    )
    with service.running():
        yield


router = APIRouter(prefix="/v1/jobs", tags=["jobs"], lifespan=lifespan)


def jobs_of(request: Request) -> JobAnswers:
    jobs: JobAnswers = request.app.state.jobs
    return jobs


def answers(schemas: dict[str, Any], status: int = 200, description: str = "Success") -> dict[str, Any]:
    content = {media_type: {"schema": schema} for media_type, schema in schemas.items()}
    return {"responses": {str(status): {"description": description, "content": content}}}


def job_schemas(record: type) -> dict[str, Any]:
    return {kind: SchemaOf(record) if kind == JSON else TEXT for kind in JOB_TYPES}


def owned_job(request: Request, job_id: str, kind: JobKind | None, *, whole: bool = True) -> JobRow:
    job = jobs_of(request).service.store.get(owner_of(request), job_id, whole=whole)
    if kind not in (None, job.kind):
        raise no_such_job(job_id)
    return job


def job_page(request: Request, limit: int, cursor: str | None, state: State | None, kind: JobKind | None) -> Response:
    rows = jobs_of(request).service.store.page(owner_of(request), limit + 1, cursor, state, kind)
    items = [status_document(row) for row in rows[:limit]]
    page = {"items": items, "next_cursor": items[-1]["id"] if len(rows) > limit else None}
    return Response(encode_json(page), media_type=JSON)


def add_controls(routes: APIRouter, noun: str, record: type, kind: JobKind | None) -> None:
    """Events, cancel and delete, for the jobs of one kind or of all."""

    @routes.get(
        "/{id}/events",
        operation_id=f"follow_{noun}",
        summary=f"Follow {noun.title()}",
        response_class=StreamingResponse,
        openapi_extra=answers({"text/event-stream": {"type": "object", "properties": {"data": TEXT}}}),
    )
    def follow(request: Request, id: str) -> Response:
        """Server-sent events. Each one's data is the job: as it progresses, and last with its result or error."""
        owned_job(request, id, kind, whole=False)
        events, headers = (
            jobs_of(request).events(owner_of(request), id),
            {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"},
        )
        return StreamingResponse(events, media_type="text/event-stream", headers=headers)

    @routes.post(
        "/{id}/cancel",
        operation_id=f"cancel_{noun}",
        summary=f"Cancel {noun.title()}",
        openapi_extra=answers(job_schemas(record)),
    )
    def cancel(request: Request, id: str) -> Response:
        """Stop a job, and keep its record."""
        media_type = preferred(header_list(request, "accept"), JOB_TYPES)
        owned_job(request, id, kind, whole=False)
        return job_answer(jobs_of(request).service.cancel(owner_of(request), id), media_type)

    @routes.delete("/{id}", operation_id=f"delete_{noun}", summary=f"Delete {noun.title()}", status_code=204)
    def delete(request: Request, id: str) -> Response:
        """Delete a job, with its data and results. One that is running stops."""
        owned_job(request, id, kind, whole=False)
        jobs_of(request).service.delete(owner_of(request), id)
        return Response(status_code=204)


@router.get("", operation_id="list_jobs", openapi_extra=returns(JobPage))
def list_jobs(
    request: Request,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    cursor: str | None = None,
    state: State | None = None,
    kind: JobKind | None = None,
) -> Response:
    """Your jobs of all kinds, newest first. `Prefer: respond-async` on an analysis, a table or a batch makes one."""
    return job_page(request, limit, cursor, state, kind)


@router.get("/{id}", operation_id="get_job", openapi_extra=answers(job_schemas(AnyJob)))
async def get_job(request: Request, id: str, prefer: Prefer = None) -> Response:
    """A job's progress, and its result once it has one."""
    kind = preferred(header_list(request, "accept"), JOB_TYPES)
    job = await jobs_of(request).after_waiting(request, await run_in_threadpool(owned_job, request, id, None))
    return await compute(request, lambda: job_answer(job, kind))


_RESULTS: dict[str, Any] = {kind: body_schema(kind) for kind in (*BATCH_TYPES, *TABLE_TYPES.values())} | {JSON: {}}


@router.get("/{id}/result", operation_id="get_job_result", openapi_extra=answers(_RESULTS) | {"parameters": [PART]})
async def get_job_result(request: Request, id: str, prefer: Prefer = None) -> Response:
    """The answer of the job's endpoint, under any `Accept` and `part`, or its error. Until the job ends, 409."""
    jobs = jobs_of(request)
    job = await jobs.after_waiting(request, await run_in_threadpool(owned_job, request, id, None))
    return await jobs.result(request, job)


add_controls(router, "job", AnyJob, None)
