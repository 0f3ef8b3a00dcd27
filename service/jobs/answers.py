"""Jobs over HTTP: making one of a call, waiting for it, following it, and answering with its result."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec
from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool

from estimators.core.display.plain import encode_json
from estimators.errors import EstimandError, InvalidRequest
from service.analyses.answers import JSON, MEDIA_TYPES, WRITERS, flat_answer, negotiated, part_in
from service.analyses.calls import Call
from service.analyses.endpoints import delivered
from service.data.sources import sources_of
from service.errors import Conflict
from service.http.bodies import Decode
from service.http.compute import compute
from service.http.negotiation import header_list, idempotency_key
from service.jobs.call_tasks import call_of
from service.jobs.documents import job_digest, job_document, job_plots, study_part
from service.jobs.packed_records import unpack_record
from service.jobs.plan import read_plan
from service.jobs.records import UNFINISHED
from service.jobs.service import JobService
from service.jobs.store import FORMAT, JobRow
from service.problems import PROBLEM_JSON, error_response
from service.render.flat_files import ARROW, CSV, PARQUET
from service.render.images import IMAGE_TYPES, Drawing, require_renderer

JOB_TYPES = (JSON, "text/plain", "text/markdown")
_WAIT = re.compile(r'(?:^|[,;])\s*wait\s*=\s*"?([0-9]{1,9})', re.IGNORECASE)
_QUIET_SECONDS = 10


@dataclass(frozen=True)
class JobAnswers:
    service: JobService

    async def defer(self, request: Request, decode: Decode, make: Callable[[Any], Call]) -> Response:
        sources, accept, part = sources_of(request), header_list(request, "accept"), part_in(request)
        key = idempotency_key(request)

        def submit(decode: Decode) -> JobRow:
            fields = decode()
            call = make(fields)
            return self.service.submit_call(sources, call, fields, call.negotiate(accept, part), key)

        job = await compute(request, partial(submit, decode))
        # The job's blocks may need the memory that reading its data took.
        del decode
        request.scope["state"]["ticket"].release()
        waits = _WAIT.search(header_list(request, "prefer")) is not None
        job = await self.after_waiting(request, job)
        if waits and job.state in ("succeeded", "failed"):
            try:
                response = await self.result(request, job)
            except EstimandError as error:
                response = error_response(error)
            # Nobody would know of the job, and it would keep its data. One with a key may be asked for again.
            if key is None and response.status_code < 429 and not await request.is_disconnected():
                await run_in_threadpool(self.service.delete, job.owner, job.id)
                return response
        else:
            response = await compute(request, lambda: job_answer(job, JSON, 202))
            response.headers["Preference-Applied"] = "respond-async"
        response.headers["Location"] = f"{request.scope['root_path']}/v1/jobs/{job.id}"
        return response

    async def result(self, request: Request, job: JobRow) -> Response:
        """As the job's endpoint would answer."""
        if job.state == "failed":
            return Response(job.error, msgspec.json.decode(job.error)["status"], media_type=PROBLEM_JSON)
        if job.state != "succeeded":
            mend = (
                "Ask once it has ended, or add Prefer: wait=30."
                if job.state in UNFINISHED
                else "Send the request again."
            )
            raise Conflict(f"The job is {job.state}, and has no result. {mend}")
        accept, part = header_list(request, "accept"), part_in(request)
        reply = _study_reply if job.kind == "simulation" else self._call_reply
        return await delivered(request, await compute(request, lambda: reply(job, accept, part)))

    async def after_waiting(self, request: Request, job: JobRow) -> JobRow:
        wait = _WAIT.search(header_list(request, "prefer"))
        if wait is None or job.state not in UNFINISHED:
            return job
        with suppress(TimeoutError):
            async with asyncio.timeout(int(wait[1])), aclosing(self.service.follow(job.owner, job.id)) as statuses:
                async for _ in statuses:
                    if await request.is_disconnected():
                        break
        return await run_in_threadpool(self.service.store.get, job.owner, job.id)

    async def events(self, owner: str, job_id: str) -> AsyncIterator[bytes]:
        clock = asyncio.get_running_loop().time
        last, sent = None, clock()
        # The stream just ends if the job is deleted or the database fails; the client's next request is told why.
        with suppress(EstimandError):
            async with aclosing(self.service.follow(owner, job_id)) as statuses:
                async for status in statuses:
                    # Proxies close a connection that stays silent.
                    if (status.state, status.done) != last or clock() - sent > _QUIET_SECONDS:
                        job = await run_in_threadpool(self.service.store.get, owner, job_id)
                        yield b"data: " + encode_json(await run_in_threadpool(job_document, job)) + b"\n\n"
                        if job.state not in UNFINISHED:
                            return
                        last, sent = (job.state, job.done), clock()

    def _call_reply(self, job: JobRow, accept: str, part: str | None) -> Response | Drawing:
        if job.format != FORMAT:
            raise Conflict("Another version of the server stored this result. Run the job's request again.")
        plan = read_plan(job.plan)
        assert plan.reserved is not None
        call = call_of(plan)
        form = call.negotiate(accept, part)
        tables = partial(self.service.held.open, job.id, plan.tables)
        return call.reply(call.completed(unpack_record(job.result), form, tables, plan.reserved), form)


def job_answer(job: JobRow, kind: str, status: int = 200) -> Response:
    if kind == JSON:
        return Response(encode_json(job_document(job)), status, media_type=JSON)
    return Response(WRITERS[kind](job_digest(job)), status, media_type=kind)


def study_drawing(job: JobRow, kind: str) -> Drawing:
    require_renderer()
    if not job.result:
        raise Conflict(f"The job is {job.state}, and has no result to draw. Ask once it has succeeded.")
    if not (plots := job_plots(job)):
        raise InvalidRequest("The job has no plot, since no replication gave an estimate. Read its notes as JSON.")
    return Drawing(plots, kind)


def _study_reply(job: JobRow, accept: str, part: str | None) -> Response | Drawing:
    form = negotiated(accept, part, (*MEDIA_TYPES, *IMAGE_TYPES))
    if form.kind in IMAGE_TYPES:
        return study_drawing(job, form.kind)
    if part is None and form.kind not in (CSV, PARQUET, ARROW):
        return Response(job.result, media_type=JSON) if form.kind == JSON else job_answer(job, form.kind)
    return flat_answer(None, study_part(job, part or "summaries"), form.kind)
