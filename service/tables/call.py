"""A table of models, as a call."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from fastapi import Response

from estimators.core.display.latex import grid_latex
from estimators.core.display.markup import grid_html, grid_markdown
from estimators.core.display.text import grid_text
from estimators.errors import InvalidRequest
from service.analyses.answers import JSON, LATEX, json_response
from service.analyses.calls import CallKind, Form, Product, Reserved, Tables
from service.analyses.storing import Provenance
from service.data.sources import Sources
from service.http.negotiation import HTML, preferred
from service.schemas.tables import TablesRequest
from service.schemas.validation import validate
from service.tables.comparison import compare
from service.tables.entries import Entries
from service.tables.side_by_side import comparison_csv, comparison_grid

TABLE_TYPES = {
    "json": JSON,
    "text": "text/plain",
    "markdown": "text/markdown",
    "latex": LATEX,
    "html": HTML,
    "csv": "text/csv",
}
_WRITERS = {"text/plain": grid_text, "text/markdown": grid_markdown, HTML: grid_html}


class TableCall:
    """`stored` is what a job kept of the stored models. Otherwise they are read with the tables."""

    kind: CallKind = "table"
    path = "tables"

    def __init__(self, given: Any, stored: dict[str, Any] | None = None) -> None:
        self._fields = validate(TablesRequest, given)
        self._entries = Entries(self._fields)
        self._stored = stored or {}

    def negotiate(self, accept: str, part: str | None) -> Form:
        if part is not None:
            raise InvalidRequest("A table has no parts. Remove part.", field="part")
        wanted = self._fields.format
        return Form(TABLE_TYPES[wanted] if wanted else preferred(accept, list(TABLE_TYPES.values())))

    def tables(self, sources: Sources) -> Tables:
        self._stored = self._entries.stored(sources)
        return self._entries.tables(sources)

    def provenance(self, sources: Sources) -> Provenance:
        return replace(Provenance.of(self._fields.data, self._fields.read, sources), stored=self._stored)

    def compute(self, tables: Tables, form: Form, reserved: Reserved) -> Product:
        comparison, models = compare(self._entries, tables, self._stored, reserved.model_id)
        return Product(result=comparison, models=models)

    def completed(self, product: Product, form: Form, tables: Callable[[], Tables], reserved: Reserved) -> Product:
        return product

    def reply(self, product: Product, form: Form) -> Response:
        if form.kind == JSON:
            return json_response(product.result)
        if form.kind == "text/csv":
            return Response(comparison_csv(product.result, self._fields), media_type=form.kind)
        grid = comparison_grid(product.result, self._fields)
        if form.kind == LATEX:
            return Response(grid_latex(grid, self._fields.label, self._fields.booktabs), media_type=LATEX)
        return Response(_WRITERS[form.kind](grid), media_type=form.kind)
