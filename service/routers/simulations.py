"""/v1/simulations"""

from typing import Annotated, Literal

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from estimators.core.display.plain import encode_json, to_json
from service.analyses.answers import JSON
from service.analyses.openapi import PLOT_LIST, FormOf, SchemaOf, body_schema, returns
from service.data.sources import sources_of
from service.http.bodies import FORM, receive_fields
from service.http.compute import compute
from service.http.negotiation import header_list, preferred
from service.jobs.answers import JOB_TYPES, job_answer, study_drawing
from service.jobs.documents import job_document, job_plots
from service.jobs.export import draws_csv
from service.jobs.presets import PresetList, all_presets
from service.jobs.records import UNFINISHED, Job, JobKind, JobPage, State
from service.render.images import IMAGE_TYPES, draw
from service.routers.jobs import TEXT, Prefer, add_controls, answers, job_page, job_schemas, jobs_of, owned_job
from service.schemas.base import example_of
from service.schemas.simulations import SimulationRequest

_KIND: JobKind = "simulation"
_JOB = job_schemas(Job)
_PLOTTED_JOB = _JOB | {JSON: {"allOf": [SchemaOf(Job), {"type": "object", "properties": {"plots": PLOT_LIST}}]}}
_DRAWN_JOB = _PLOTTED_JOB | {kind: body_schema(kind) for kind in IMAGE_TYPES}
_BODIES = {
    JSON: {"schema": SchemaOf(SimulationRequest), "example": example_of(SimulationRequest)},
    FORM: {"schema": FormOf(SimulationRequest)},
}
_CREATION = {
    "requestBody": {"required": True, "content": _BODIES},
    "responses": answers(_JOB, 200, "The job has ended")["responses"] | answers(_JOB, 202, "Accepted")["responses"],
}

Include = Annotated[
    Literal["plots"] | None, Query(description="`plots` adds histograms of the draws, as Vega-Lite specifications.")
]

router = APIRouter(prefix="/v1/simulations", tags=["simulations"])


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
    kind = preferred(header_list(request, "accept"), JOB_TYPES)
    decode, jobs, sources = await receive_fields(request, SimulationRequest), jobs_of(request), sources_of(request)
    job = await compute(request, lambda: jobs.service.submit_study(sources, decode(), idempotency_key))
    # The job's blocks may need the memory that its trial took.
    request.scope["state"]["ticket"].release()
    job = await jobs.after_waiting(request, job)
    response = job_answer(job, kind, 202 if job.state in UNFINISHED else 200)
    response.headers["Location"] = f"{request.scope['root_path']}{router.prefix}/{job.id}"
    return response


@router.get("", operation_id="list_simulations", openapi_extra=returns(JobPage))
def list_simulations(
    request: Request,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    cursor: str | None = None,
    state: State | None = None,
) -> Response:
    """Your simulations, newest first."""
    return job_page(request, limit, cursor, state, _KIND)


@router.get("/presets", operation_id="list_simulation_presets", openapi_extra=returns(PresetList))
def list_presets() -> Response:
    """Ready requests for the classic lessons."""
    return Response(to_json(all_presets()), media_type=JSON)


@router.get("/{id}", operation_id="get_simulation", openapi_extra=answers(_DRAWN_JOB))
async def get_simulation(request: Request, id: str, include: Include = None, prefer: Prefer = None) -> Response:
    """A job's progress, and its result once it has one. As an image, the histograms of its draws."""
    job = await jobs_of(request).after_waiting(request, await run_in_threadpool(owned_job, request, id, _KIND))
    if (kind := preferred(header_list(request, "accept"), list(_DRAWN_JOB))) in IMAGE_TYPES:
        return await draw(request, await compute(request, lambda: study_drawing(job, kind)))
    if include is None or kind != JSON:
        return job_answer(job, kind)
    body = await compute(request, lambda: encode_json(job_document(job) | {"plots": job_plots(job)}))
    return Response(body, media_type=JSON)


@router.get(
    "/{id}/draws",
    operation_id="get_simulation_draws",
    response_class=StreamingResponse,
    openapi_extra=answers({"text/csv": TEXT}),
)
def get_simulation_draws(request: Request, id: str, of: Literal["terms", "tests"] = "terms") -> Response:
    """Every replication's estimates, or its tests, as CSV."""
    chunks = draws_csv(jobs_of(request).service.store, owned_job(request, id, _KIND), tests=of == "tests")
    headers = {"Content-Disposition": f'attachment; filename="{id}-{of}.csv"'}
    return StreamingResponse(chunks, media_type="text/csv", headers=headers)


add_controls(router, "simulation", Job, _KIND)
