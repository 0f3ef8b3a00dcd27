"""A table's models, each with the fields that it shares, and what they need from storage."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from estimators.data.table import Table
from estimators.errors import EstimandError, InvalidRequest, blame, suggestion
from estimators.formula.parser import parse_expression
from service.analyses.analysis import Analysis
from service.catalogue import find_analysis
from service.data.sources import Sources
from service.schemas.base import NEW_ROW_FIELDS
from service.schemas.shared import DataRequest
from service.schemas.tables import TableModel, TablesRequest
from service.schemas.validation import validate

_LATEX_LABEL = re.compile(r"[A-Za-z0-9:._-]+")
_KEPT = ("analysis", "request", "result", "absorbed", "outcome_means")


@dataclass(frozen=True, slots=True)
class Entry:
    """One of `models`. A stored one has no `analysis` to run, and no `fields`."""

    index: int
    model: TableModel
    analysis: Analysis | None
    fields: Mapping[str, Any]

    @property
    def name(self) -> str:
        return _name(self.index, self.model)

    @property
    def new_row_fields(self) -> dict[str, str]:
        """Its fields that hold a table, each with its path in the request."""
        given = (name for name in NEW_ROW_FIELDS if self.fields.get(name) is not None)
        return {name: f"models.{self.index}.{name}" for name in given}


class Entries:
    """It refuses what can be told from the request alone."""

    def __init__(self, request: TablesRequest) -> None:
        self.request = request
        _check_layout(request)
        _check_where(request.where)
        self.all: list[Entry] = []
        for index, model in enumerate(request.models):
            with in_model(index, model):
                self.all.append(_stored_entry(index, model) if model.model is not None else self._entry(index, model))
        self._check_shared([entry.analysis for entry in self.all if entry.analysis])
        for entry in self.all:
            if entry.analysis:
                with in_model(entry.index, entry.model):
                    self.arguments(entry.analysis, entry)

    def tables(self, sources: Sources) -> dict[str, Table]:
        """The data, and each model's rows to predict or forecast at."""
        if self.request.data is None:
            return {}
        tables = sources.tables(self.request)
        for entry in self.all:
            for name, path in entry.new_row_fields.items():
                with in_model(entry.index, entry.model), blame(name):
                    found = sources.tables(DataRequest.model_construct(data=entry.fields[name]), like=tables["data"])
                tables[path] = found["data"]
        return tables

    def stored(self, sources: Sources) -> dict[str, Any]:
        """What the table needs of each stored model, by its id, as plain values."""
        models, found = sources.storage.models, dict[str, Any]()
        for entry in self.all:
            if (model_id := entry.model.model) is not None and model_id not in found:
                with in_model(entry.index, entry.model), blame("model"):
                    description = models.describe(sources.owner, model_id)
                    families = models.open(sources.owner, model_id).model.families
                found[model_id] = {name: description.get(name) for name in _KEPT} | {"families": dict(families)}
        return found

    def arguments(self, analysis: Analysis, entry: Entry) -> tuple[dict[str, Any], Any]:
        """Of the model's function; and its `store`."""
        request = self.request
        fields = validate(analysis.schema, {**entry.fields, "data": "shared"})
        if analysis.asks_for_plots(fields):
            raise InvalidRequest(f"A table has no plots. Ask /v1/{analysis.path} for them.", field="include")
        arguments = analysis.arguments(fields)
        if request.define:
            arguments["define"] = [*request.define, *arguments.get("define", ())]
        if request.where is not None:
            own = arguments.get("where")
            _check_where(own)
            arguments["where"] = request.where if own is None else f"({own}) and ({request.where})"
        return arguments, getattr(fields, "store", None)

    def _entry(self, index: int, model: TableModel) -> Entry:
        analysis = find_analysis(self.request.analysis if model.analysis is None else model.analysis, "analysis")
        if not analysis.takes_data:
            raise InvalidRequest(f"{analysis.path} takes no data. Choose one that does.", field="analysis")
        own = model.model_extra or {}
        for name in own.keys() & {"data", "read"}:
            raise InvalidRequest(f"The models share one '{name}'. Give it beside models.", field=name)
        known = analysis.schema.__pydantic_fields__
        shared = {name: value for name, value in (self.request.model_extra or {}).items() if name in known}
        # Null turns a shared field off, even one that cannot be null.
        fields = {name: value for name, value in (shared | own).items() if value is not None or name not in shared}
        return Entry(index, model, analysis, fields)

    def _check_shared(self, analyses: list[Analysis]) -> None:
        request = self.request
        known = [name for analysis in analyses for name in analysis.schema.__pydantic_fields__]
        for name in (request.model_extra or {}).keys() - known:
            mend = suggestion(name, dict.fromkeys([*TablesRequest.__pydantic_fields__, *known]))
            message = f"There is no field '{name[:80]}' in a table, or in any model that this one fits. {mend}"
            raise InvalidRequest(message, field=name[:80])
        if analyses and request.data is None:
            raise InvalidRequest("The field 'data' is missing. Add it, or name only stored models.", field="data")
        for name in () if analyses else ("where", "define", "read"):
            if getattr(request, name) is not None:
                message = f"Stored models are shown as they were fitted, so '{name}' applies to none. Remove it."
                raise InvalidRequest(message, field=name)


@contextmanager
def in_model(index: int, model: TableModel) -> Iterator[None]:
    try:
        yield
    except EstimandError as error:
        error.place_in(f"models.{index}")
        error.message = f"In model '{_name(index, model)}': {error.message}"
        raise


def _name(index: int, model: TableModel) -> str:
    return model.name or f"({index + 1})"


def _stored_entry(index: int, model: TableModel) -> Entry:
    for name in [*(model.model_extra or ()), *(["analysis"] if model.analysis is not None else [])]:
        message = f"A stored model is shown as it was fitted. Remove '{name[:80]}', or fit it again without 'model'."
        raise InvalidRequest(message, field=name[:80])
    return Entry(index, model, None, {})


def _check_layout(request: TablesRequest) -> None:
    if request.decimals is not None and "digits" in request.model_fields_set:
        raise InvalidRequest("decimals and digits both set the rounding. Give one of them.", field="decimals")
    # LaTeX reads a label as it stands, so it cannot be escaped.
    if request.label is not None and not _LATEX_LABEL.fullmatch(request.label):
        raise InvalidRequest("A label holds only letters, digits and ':._-'. Write one like tab:wages.", field="label")


def _check_where(text: str | None) -> None:
    """Alone, before it is joined to another, whose brackets could close its own and would shift its positions."""
    if text is not None:
        with blame("where"):
            parse_expression(text)
