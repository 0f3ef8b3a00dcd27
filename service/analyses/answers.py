"""Running an analysis, and answering in the form that the client accepts."""

from collections.abc import Mapping
from typing import Any

from fastapi import Response

from estimators import __version__
from estimators.core.display.markup import result_markdown
from estimators.core.display.plain import encode_json, to_json, to_plain
from estimators.core.display.text import result_text
from estimators.data.table import Table
from estimators.errors import InvalidRequest
from service.analyses.analysis import Analysis
from service.http.negotiation import preferred
from service.render.images import IMAGE_TYPES, Drawing, require_renderer
from service.render.plots.catalogue import PLOTS, run_with_plots
from service.render.spreadsheet import result_csv

JSON = "application/json"
WRITERS = {"text/plain": result_text, "text/markdown": result_markdown, "text/csv": result_csv}
MEDIA_TYPES = (JSON, *WRITERS)


def json_response(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json(value), status, headers, JSON)


def answer(
    analysis: Analysis, table: Table | None, arguments: Mapping[str, Any], accept: str, *, with_plots: bool
) -> Response | Drawing:
    if analysis.path not in PLOTS and _only_images(accept):
        raise InvalidRequest(f"/v1/{analysis.path} has no plot to draw as an image. Accept {JSON} or text/plain.")
    kind = preferred(accept, media_types(analysis))
    if kind in IMAGE_TYPES:
        require_renderer()
        return Drawing(run_with_plots(analysis, table, arguments)[1], kind)
    if with_plots and kind == JSON:
        result, plots = run_with_plots(analysis, table, arguments)
        return Response(encode_json(document_of(analysis, result) | {"plots": plots}), media_type=JSON)
    document = document_of(analysis, analysis.run(table, arguments))
    if kind == JSON:
        return Response(encode_json(document), media_type=JSON)
    return Response(WRITERS[kind](document, arguments), media_type=kind)


def media_types(analysis: Analysis) -> tuple[str, ...]:
    return MEDIA_TYPES + IMAGE_TYPES if analysis.path in PLOTS else MEDIA_TYPES


def document_of(analysis: Analysis, result: Any) -> dict[str, Any]:
    return {"method": analysis.path.rpartition("/")[2], "version": __version__} | to_plain(result)


def _only_images(accept: str) -> bool:
    return all(entry.strip().lower().startswith("image/") for entry in accept.split(","))
