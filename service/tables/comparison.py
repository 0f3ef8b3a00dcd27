"""Fitting several models to one table, to set them side by side."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from estimators import __version__
from estimators.core.display.shapes import is_a, is_records, marked, name_of
from estimators.core.records import INTERNAL, Alternative, Role, Row
from estimators.data.table import Table
from estimators.errors import EstimandError, InvalidRequest, UnknownColumn, blame, suggestion
from estimators.formula.parser import Parser, parse_expression
from estimators.formula.syntax import label
from service.analyses.answers import document_of
from service.analyses.calls import Tables
from service.analyses.storing import PendingModel, pending_model
from service.catalogue import find_analysis
from service.data.sources import Sources
from service.data.stored.files import id_after
from service.schemas.shared import DataRequest
from service.schemas.tables import TableModel, TablesRequest
from service.schemas.validation import validate


@dataclass(frozen=True, slots=True, kw_only=True)
class ComparedModel:
    """A column of the table: a model, or one equation of a system. `result` is what its own endpoint answers."""

    name: str
    analysis: str
    outcome: str | None
    alternative: Alternative
    result: Mapping[str, Any]
    # The rows that the table shows, by their names.
    rows: Mapping[str, Mapping[str, Any]] = field(metadata=INTERNAL)


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    """`terms` are the table's rows, in order."""

    method: str = "tables"
    version: str = __version__
    terms: Sequence[str]
    models: Sequence[ComparedModel]


def tables_of(request: TablesRequest, sources: Sources) -> dict[str, Table]:
    """The data, and each model's rows to predict at."""
    tables = sources.tables(request)
    for index, model in enumerate(request.models):
        if (new := (model.model_extra or {}).get("predict")) is not None:
            with _in_model(index, model), blame("predict"):
                found = sources.tables(DataRequest.model_construct(data=new), like=tables["data"])
            tables[f"models.{index}.predict"] = found["data"]
    return tables


def compare(request: TablesRequest, tables: Tables, model_id: str) -> tuple[Comparison, list[PendingModel]]:
    """The models that are to be stored are numbered on from `model_id`."""
    _check_where(request.where)
    models, pending = list[ComparedModel](), list[PendingModel]()
    for index, model in enumerate(request.models):
        with _in_model(index, model) as name:
            own = tables["data"], tables.get(f"models.{index}.predict")
            models += _columns(name, model, *own, request, id_after(model_id, index), pending)
    terms = list(dict.fromkeys(term for model in models for term in model.rows))
    for term in request.terms or ():
        if term not in terms:
            raise UnknownColumn(f"No model has the term '{term[:80]}'. {suggestion(term, terms)}", field="terms")
    return Comparison(terms=request.terms or terms, models=models), pending


@contextmanager
def _in_model(index: int, model: TableModel) -> Iterator[str]:
    name = model.name or f"({index + 1})"
    try:
        yield name
    except EstimandError as error:
        error.place_in(f"models.{index}")
        error.message = f"In model '{name}': {error.message}"
        raise


def _columns(
    name: str,
    model: TableModel,
    table: Table,
    new: Table | None,
    request: TablesRequest,
    model_id: str,
    pending: list[PendingModel],
) -> Iterator[ComparedModel]:
    """Adds to `pending` if the model is to be stored."""
    analysis, given = find_analysis(model.analysis, "analysis"), model.model_extra or {}
    if not analysis.takes_data:
        raise InvalidRequest(f"{analysis.path} takes no data. Choose one that does.", field="analysis")
    for shared in given.keys() & {"data", "read"}:
        raise InvalidRequest(f"The models share one '{shared}'. Give it beside models.", field=shared)
    fields = validate(analysis.schema, given | {"data": "shared"})
    if analysis.asks_for_plots(fields):
        raise InvalidRequest(f"A table has no plots. Ask /v1/{analysis.path} for them.", field="include")
    arguments = analysis.arguments(fields)
    if request.define:
        arguments["define"] = [*request.define, *arguments.get("define", ())]
    if request.where is not None:
        own = arguments.get("where")
        _check_where(own)
        arguments["where"] = request.where if own is None else f"({own}) and ({request.where})"
    fitted = analysis.run(table, arguments if new is None else arguments | {"predict": new})
    store = getattr(fields, "store", None)
    kept = pending_model(model_id, analysis, store, arguments, fitted) if store else None
    pending += [kept] if kept else []
    result = document_of(fitted, analysis.method, typed=True, model=kept and kept.id)
    common = {key: value for key, value in result.items() if key in ("method", "nobs", "vcov", "model", "notes")}
    # A result may be made of several, as a system is of its equations.
    members = [part for key in marked(result, Role.SILENT) if is_records(result[key]) for part in result[key]]
    parts = [(f"{name}: {name_of(part)}", common | part) for part in members if not is_a(part, Row)] or [(name, result)]
    for heading, part in parts:
        if request.show not in part:
            mend = "Set margins in it" if request.show == "margins" else "Choose an analysis that has some"
            raise InvalidRequest(f"{analysis.path} gave no {request.show} to show. {mend}.", field="analysis")
        yield ComparedModel(
            name=heading,
            analysis=analysis.path,
            outcome=_outcome(part, arguments),
            alternative=arguments.get("alternative", "two_sided"),
            result=part,
            rows=_rows(part, request.show),
        )


def _rows(result: Mapping[str, Any], show: str) -> dict[str, Mapping[str, Any]]:
    """A row that stands on its own in the result, as an overall effect does, is shown too."""
    return {name_of(row): row for row in (*result[show], *(value for value in result.values() if is_a(value, Row)))}


def _check_where(text: str | None) -> None:
    """Alone, before it is joined to another, whose brackets could close its own and would shift its positions."""
    if text is not None:
        with blame("where"):
            parse_expression(text)


def _outcome(result: Mapping[str, Any], arguments: Mapping[str, Any]) -> str | None:
    equations = (equation for equation in arguments.get("equations", ()) if equation.get("name") == result.get("name"))
    fields = next(equations, arguments)
    if "formula" in fields:
        return label(Parser(fields["formula"], formula=True).expression())
    return fields.get("outcome", fields.get("variable"))
