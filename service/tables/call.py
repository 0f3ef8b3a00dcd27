"""A table of models, as a call."""

from collections.abc import Callable
from typing import Any

from fastapi import Response

from estimators.core.display.markup import grid_html, grid_latex, grid_markdown
from estimators.core.display.text import grid_text
from estimators.errors import InvalidRequest
from service.analyses.answers import JSON, json_response
from service.analyses.calls import CallKind, Form, Product, Reserved, Tables
from service.analyses.storing import Provenance
from service.data.sources import Sources
from service.http.negotiation import preferred
from service.schemas.tables import TablesRequest
from service.schemas.validation import validate
from service.tables.comparison import compare, tables_of
from service.tables.side_by_side import comparison_csv, comparison_grid

TABLE_TYPES = {
    "json": JSON,
    "text": "text/plain",
    "markdown": "text/markdown",
    "latex": "text/x-tex",
    "html": "text/html",
    "csv": "text/csv",
}
_WRITERS = {"text/plain": grid_text, "text/markdown": grid_markdown, "text/x-tex": grid_latex, "text/html": grid_html}


class TableCall:
    kind: CallKind = "table"
    path = "tables"

    def __init__(self, given: Any) -> None:
        self._fields = validate(TablesRequest, given)

    def negotiate(self, accept: str, part: str | None) -> Form:
        if part is not None:
            raise InvalidRequest("A table has no parts. Remove part.", field="part")
        wanted = self._fields.format
        return Form(TABLE_TYPES[wanted] if wanted else preferred(accept, list(TABLE_TYPES.values())))

    def tables(self, sources: Sources) -> Tables:
        return tables_of(self._fields, sources)

    def provenance(self, sources: Sources) -> Provenance:
        return Provenance.of(self._fields.data, self._fields.read, sources)

    def compute(self, tables: Tables, form: Form, reserved: Reserved) -> Product:
        comparison, models = compare(self._fields, tables, reserved.model_id)
        return Product(result=comparison, models=models)

    def completed(self, product: Product, form: Form, tables: Callable[[], Tables], reserved: Reserved) -> Product:
        return product

    def reply(self, product: Product, form: Form) -> Response:
        if form.kind == JSON:
            return json_response(product.result)
        if form.kind == "text/csv":
            return Response(comparison_csv(product.result, self._fields), media_type=form.kind)
        return Response(_WRITERS[form.kind](comparison_grid(product.result, self._fields)), media_type=form.kind)
