"""A batch, as a call."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, cast

from fastapi import Response

from estimators import __version__
from estimators.batches.batch import Batch
from estimators.batches.pieces import objects
from estimators.batches.reading import MAIN
from estimators.batches.results import FITS, BatchResult
from estimators.batches.variants import Variant, Variants
from estimators.batches.windows import Rolling
from estimators.core.display.plain import encode_json, records_of
from estimators.core.report.rows import ROWS
from estimators.errors import InvalidRequest
from estimators.runtime.units import run_all
from service.analyses.answers import JSON, MEDIA_TYPES, WRITERS, flat_answer, negotiated
from service.analyses.calls import CallKind, Form, Product, Reserved, Tables
from service.analyses.storing import PendingModel, Provenance, pending_model
from service.catalogue import analyses, find_analysis, warm_up
from service.data.sources import Sources
from service.data.stored.files import id_after
from service.render.flat_files import ARROW, CSV, PARQUET
from service.render.images import IMAGE_TYPES, Drawing
from service.render.plots.batches import batch_plots
from service.render.plots.chart import Spec
from service.schemas.base import TABLE_FIELDS
from service.schemas.batches import BatchRequest
from service.schemas.shared import StoreOptions
from service.schemas.validation import validate

BATCH_TYPES = MEDIA_TYPES + IMAGE_TYPES


class BatchCall:
    """`reserve` hears how many models it would store, before it fits any."""

    kind: CallKind = "batch"
    path = "batches"

    def __init__(self, given: Any, most_fits: int, reserve: Callable[[int], None] = lambda _: None) -> None:
        self._fields = fields = validate(BatchRequest, given)
        self._most_fits = most_fits
        self._reserve = reserve
        self._own = {"analysis": fields.analysis, **(fields.model_extra or {}), "terms": fields.terms}
        if include := [part for part in fields.include or () if part != "plots"]:
            self._own["include"] = include

    def negotiate(self, accept: str, part: str | None) -> Form:
        return negotiated(accept, part, BATCH_TYPES)

    def tables(self, sources: Sources) -> Tables:
        return sources.tables(self._fields) if self._fields.data is not None else {}

    def provenance(self, sources: Sources) -> Provenance:
        return Provenance.of(self._fields.data, self._fields.read, sources)

    def work(self, tables: Tables, form: Form, reserved: Reserved) -> Batch:
        fields = self._fields
        parts = [*(fields.parts or [MAIN]), *([form.part] if form.part else [])]
        batch = Batch(
            Variants(fields.vary or {}, self._own, partial(self._resolve, ROWS in parts)),
            tables.get("data"),
            tables.get("predict"),
            future=tables.get("future"),
            split=fields.split or (),
            rolling=None if fields.rolling is None else cast(Rolling, fields.rolling.model_dump()),
            parts=parts,
            adjust=fields.adjust,
            export=partial(_exported, fields.store) if fields.store else None,
            seed=reserved.seed,
            most_fits=self._most_fits,
        )
        if fields.store:
            self._reserve(batch.total)
        return batch

    def compute(self, tables: Tables, form: Form, reserved: Reserved) -> Product:
        batch = self.work(tables, form, reserved)
        return self.product(batch.combine(run_all(batch, warm_up)), reserved)

    def product(self, result: BatchResult, reserved: Reserved) -> Product:
        if result.models is None:
            return Product(result=result)
        keys = records_of(result.keys) if result.keys else [{}]
        models = [
            model and replace(model, id=id_after(reserved.model_id, fit), request={**model.request, "key": keys[fit]})
            for fit, model in enumerate(result.models)
        ]
        ids = objects([model and model.id for model in models])
        return Product(result=replace(result, models=ids), models=list(filter(None, models)))

    def completed(self, product: Product, form: Form, tables: Callable[[], Tables], reserved: Reserved) -> Product:
        if form.part is None or form.part in (FITS, *product.result.parts):
            return product
        return self.compute(tables(), form, reserved)

    def reply(self, product: Product, form: Form) -> Response | Drawing:
        result: BatchResult = product.result
        if form.part is None:
            # A job's result may hold one more part, which its request named in the query.
            asked = len(set(self._fields.parts or [MAIN]))
            result = replace(result, parts=dict(islice(result.parts.items(), asked)))
        if form.kind in IMAGE_TYPES:
            if not (plots := self._plots(result)):
                raise InvalidRequest("These parts have no estimates of terms to draw. Accept JSON, or name others.")
            return Drawing(plots, form.kind)
        if form.part is not None or form.kind in (CSV, PARQUET, ARROW):
            return flat_answer(result, result.part(form.part or result.main_part), form.kind)
        heading = {"method": "batch", "version": __version__}
        if form.kind != JSON:
            return Response(WRITERS[form.kind](heading | result.digest(), self._heading), media_type=form.kind)
        plotted = {"plots": self._plots(result)} if "plots" in (self._fields.include or ()) else {}
        return Response(encode_json(heading | result.document() | plotted), media_type=JSON)

    @property
    def _heading(self) -> dict[str, Any] | None:
        """None where the fits may differ in their level, so that none is claimed."""
        level = self._own.get("level", 0.95)
        with suppress(ValueError, TypeError):
            return {"level": float(level), "formula": self._own.get("formula")}
        return None

    def _plots(self, result: BatchResult) -> list[Spec]:
        return batch_plots(result, self._fields.rolling is not None, (self._heading or {}).get("level"))

    def _resolve(self, by_row: bool, own: dict[str, Any]) -> tuple[Callable[..., Any], Mapping[str, Any]]:
        analysis = find_analysis(str(own.pop("analysis")), "analysis")
        # The analysis's schema says whether it takes these, and needs only to know that they are there.
        given = {name: "given" for name in TABLE_FIELDS if getattr(self._fields, name) is not None}
        fields = validate(analysis.schema, own | given | ({"store": True} if self._fields.store else {}))
        arguments = analysis.arguments(fields)
        if (keep := getattr(fields, "keep", None)) and "keep" not in arguments:
            if not by_row:
                raise InvalidRequest("keep applies to predictions, and to the part 'rows'. Ask for one.", field="keep")
            arguments["keep"] = keep
        return analysis.function, arguments


def _exported(store: bool | StoreOptions, result: Any, variant: Variant) -> PendingModel:
    """Its id waits for the order of the fits."""
    analysis = next(analysis for analysis in analyses().values() if analysis.function is variant.function)
    return pending_model("", analysis, store, variant.arguments, result)
