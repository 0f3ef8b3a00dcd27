"""An analysis, as an HTTP endpoint."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Any

import numpy as np
from fastapi import APIRouter, Request, Response

from estimators.core.display.flat import Rectangle, part_of, row_outputs
from estimators.core.report.prediction import copied_columns
from estimators.data.table import Table
from estimators.errors import InvalidRequest
from estimators.formula.syntax import Names
from service.analyses.analysis import Analysis
from service.analyses.answers import FLAT_TYPES, JSON, MODEL_HEADER, flat_answer, media_types, part_in, whole_answer
from service.analyses.storing import pending_model
from service.data.sources import Sources, sources_of
from service.http.bodies import receive_fields
from service.http.compute import compute
from service.http.negotiation import header_list, preferred
from service.render.flat_files import ARROW, PARQUET
from service.render.images import IMAGE_TYPES, Drawing, draw, require_renderer
from service.render.plots.kinds import draw_plots
from service.schemas.base import Schema
from service.schemas.shared import DataRequest
from service.schemas.validation import validate

_ROWS = "rows"


def analysis_router(topic: str, analyses: Iterable[Analysis]) -> APIRouter:
    router = APIRouter(tags=[topic])
    for analysis in analyses:
        operation = analysis.path.replace("/", "_").replace("-", "_")
        router.add_api_route(f"/v1/{analysis.path}", _endpoint(analysis), methods=["POST"], operation_id=operation)
    return router


def _endpoint(analysis: Analysis) -> Callable[[Request], Awaitable[Response]]:
    # The body is not a FastAPI parameter: that would parse and validate it, cell by cell, on the event loop.
    async def fit(request: Request) -> Response | Drawing:
        decode = await receive_fields(request, analysis.schema, in_url=["part"])
        sources, accept, part = sources_of(request), header_list(request, "accept"), part_in(request)
        return await compute(
            request, lambda: _answer(analysis, validate(analysis.schema, decode()), sources, accept, part)
        )

    async def endpoint(request: Request) -> Response:
        # The body is freed when `fit` returns, so an image does not hold it while it waits.
        reply = await fit(request)
        return await draw(request, reply) if isinstance(reply, Drawing) else reply

    return endpoint


def _answer(analysis: Analysis, fields: Schema, sources: Sources, accept: str, part: str | None) -> Response | Drawing:
    kind, arguments = _negotiate(analysis, accept, part), analysis.arguments(fields)
    keep = getattr(fields, "keep", None) or ()
    if keep and part != _ROWS and "keep" not in arguments:
        raise InvalidRequest("keep applies to predictions, and to ?part=rows. Ask for one of them.", field="keep")
    if part == _ROWS:
        per_row = [name for name in ("residuals", "fitted") if name in analysis.includable]
        arguments |= {"include": [*arguments.get("include", ()), *per_row]} if per_row else {}
    tables = sources.tables(fields)
    table = tables.pop("data", None)
    result = analysis.run(table, arguments | tables)
    model = (
        pending_model(analysis, fields, fields, arguments, result, sources) if isinstance(fields, DataRequest) else None
    )
    reply: Response | Drawing
    if kind in IMAGE_TYPES:
        reply = Drawing(draw_plots(analysis.plots, result), kind)
    elif part == _ROWS:
        reply = flat_answer(result, _rows(result, table, keep), kind)
    elif part is not None or kind in (PARQUET, ARROW):
        reply = flat_answer(result, part_of(result, part or result.main_part), kind)
    else:
        plots = draw_plots(analysis.plots, result) if kind == JSON and analysis.asks_for_plots(fields) else None
        reply = whole_answer(result, kind, analysis.method, model=model and model.id, plots=plots)
    if model is not None:
        model.store()
        reply.headers[MODEL_HEADER] = model.id
    return reply


def _negotiate(analysis: Analysis, accept: str, part: str | None) -> str:
    if not analysis.plots and all(entry.strip().lower().startswith("image/") for entry in accept.split(",")):
        raise InvalidRequest(f"/v1/{analysis.path} has no plot to draw as an image. Accept {JSON} or text/plain.")
    kind = preferred(accept, media_types(analysis) if part is None else FLAT_TYPES)
    if kind in IMAGE_TYPES:
        require_renderer()
    return kind


def _rows(result: Any, table: Table | None, keep: Names) -> Rectangle:
    """A row for each of the input's."""
    outputs = dict(sorted(row_outputs(result), key=lambda output: output[0] != "fitted"))
    if table is None or not outputs:
        raise InvalidRequest("This analysis has no output for each row. Choose another part.", field="part")
    # The fit's own table has the defined columns too.
    fit = getattr(result, "source", None)
    copied = copied_columns(table if fit is None else fit.design.sample.table, keep)
    if clash := copied.keys() & {"row", *outputs}:
        raise InvalidRequest(f"The rows have their own column '{min(clash)}'. Rename yours.", field="keep")
    return {"row": np.arange(1, table.rows + 1), **copied, **outputs}
