"""One analysis, as a call."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from fastapi import Response

from estimators.core.display.flat import part_of
from estimators.core.pairs.draws import is_pairs
from estimators.core.report.rows import ROWS, as_asked, asking_for_rows, rows_part
from estimators.errors import InvalidRequest
from service.analyses.analysis import Analysis
from service.analyses.answers import JSON, MODEL_HEADER, flat_answer, media_types, negotiated, whole_answer
from service.analyses.calls import CallKind, Form, Product, Reserved, Tables
from service.analyses.storing import Provenance, pending_model
from service.data.sources import Sources
from service.render.flat_files import ARROW, PARQUET
from service.render.images import IMAGE_TYPES, Drawing
from service.render.plots.kinds import draw_plots
from service.render.plots.painter import PDF
from service.schemas.validation import validate


class AnalysisCall:
    kind: CallKind = "analysis"

    def __init__(self, analysis: Analysis, given: Any) -> None:
        self.analysis = analysis
        self.path = analysis.path
        self._fields = validate(analysis.schema, given)
        self._keep = getattr(self._fields, "keep", None) or ()
        self._arguments = analysis.arguments(self._fields)

    def negotiate(self, accept: str, part: str | None) -> Form:
        analysis = self.analysis
        if not analysis.plots and all(entry.strip().lower().startswith(("image/", PDF)) for entry in accept.split(",")):
            raise InvalidRequest(f"/v1/{analysis.path} has no plot to draw as an image. Accept {JSON} or text/plain.")
        return negotiated(accept, part, media_types(analysis))

    def tables(self, sources: Sources) -> Tables:
        return sources.tables(self._fields)

    def provenance(self, sources: Sources) -> Provenance:
        return Provenance.of(getattr(self._fields, "data", None), getattr(self._fields, "read", None), sources)

    def arguments(self, tables: Tables, form: Form, reserved: Reserved) -> dict[str, Any]:
        """The function's, but for its data."""
        arguments = self._arguments
        if self._keep and form.part != ROWS and "keep" not in arguments:
            raise InvalidRequest("keep applies to predictions, and to ?part=rows. Ask for one of them.", field="keep")
        if form.part == ROWS:
            arguments = asking_for_rows(self.analysis.function, arguments)
        if "bootstrap" in arguments:
            arguments = arguments | {"bootstrap": {"seed": reserved.seed} | arguments["bootstrap"]}
        return arguments | {name: table for name, table in tables.items() if name != "data"}

    def compute(self, tables: Tables, form: Form, reserved: Reserved) -> Product:
        result = self.analysis.run(tables.get("data"), self.arguments(tables, form, reserved))
        return self.product(result, tables, form, reserved)

    def product(self, result: Any, tables: Tables, form: Form, reserved: Reserved) -> Product:
        store = getattr(self._fields, "store", None)
        if store and form.part not in (None, ROWS):
            # A part that is not there fails the call, which then must store nothing.
            part_of(result, form.part)
        return Product(
            # A job's result is also read in other forms.
            result=as_asked(result, self._arguments.get("include", ())) if form.part == ROWS else result,
            plots=draw_plots(self.analysis.plots, result) if self._wants_plots(form) else None,
            rows=rows_part(result, tables.get("data"), self._keep) if form.part == ROWS else None,
            model_id=reserved.model_id if store else None,
            models=[pending_model(reserved.model_id, self.analysis, store, self._arguments, result)] if store else (),
        )

    def completed(self, product: Product, form: Form, tables: Callable[[], Tables], reserved: Reserved) -> Product:
        if (self._wants_plots(form) and product.plots is None) or (form.part == ROWS and product.rows is None):
            # Neither plots nor rows show the bootstrap.
            held = tables()
            result = self.analysis.run(held.get("data"), self.arguments(held, form, reserved) | self._no_bootstrap)
            again = self.product(result, held, form, reserved)
            return replace(product, plots=again.plots, rows=again.rows)
        return product

    def reply(self, product: Product, form: Form) -> Response | Drawing:
        result, model = product.result, product.model_id
        reply: Response | Drawing
        if form.kind in IMAGE_TYPES:
            reply = Drawing(product.plots or (), form.kind)
        elif form.part == ROWS:
            reply = flat_answer(result, product.rows or {}, form.kind)
        elif form.part is not None or form.kind in (PARQUET, ARROW):
            reply = flat_answer(result, part_of(result, form.part or result.main_part), form.kind)
        else:
            plots = product.plots if self._wants_plots(form) else None
            reply = whole_answer(result, form.kind, self.analysis.method, model=model, plots=plots)
        if model is not None:
            reply.headers[MODEL_HEADER] = model
        return reply

    @property
    def _no_bootstrap(self) -> dict[str, None]:
        return {"bootstrap": None} if is_pairs(self._arguments) else {}

    def _wants_plots(self, form: Form) -> bool:
        return form.kind in IMAGE_TYPES or (form == Form(JSON) and self.analysis.asks_for_plots(self._fields))
