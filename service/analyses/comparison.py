"""Fitting several models to one table, to set them side by side."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from estimators import __version__
from estimators.core.records import Alternative
from estimators.data.table import Table
from estimators.errors import EstimandError, InvalidRequest, UnknownColumn, blame, suggestion
from estimators.formula.parser import Parser, parse_expression
from estimators.formula.syntax import label
from service.analyses.answers import document_of
from service.catalogue import find_analysis
from service.data.sources import Sources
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


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    """`terms` are the table's rows, in order."""

    method: str = "tables"
    version: str = __version__
    terms: Sequence[str]
    models: Sequence[ComparedModel]


def compare(request: TablesRequest, sources: Sources) -> Comparison:
    _check_where(request.where)
    table, models = sources.tables(request)["data"], list[ComparedModel]()
    for index, model in enumerate(request.models):
        name = model.name or f"({index + 1})"
        try:
            models += _columns(name, model, table, request, sources)
        except EstimandError as error:
            error.place_in(f"models.{index}")
            error.message = f"In model '{name}': {error.message}"
            raise
    terms = list(dict.fromkeys(row["term"] for model in models for row in rows_of(model, request.show)))
    for term in request.terms or ():
        if term not in terms:
            raise UnknownColumn(f"No model has the term '{term[:80]}'. {suggestion(term, terms)}", field="terms")
    return Comparison(terms=request.terms or terms, models=models)


def rows_of(model: ComparedModel, show: str) -> list[Mapping[str, Any]]:
    """An event study's overall effect is a row too."""
    return [*model.result[show], *([model.result["att"]] if "att" in model.result else [])]


def _columns(
    name: str, model: TableModel, table: Table, request: TablesRequest, sources: Sources
) -> Iterator[ComparedModel]:
    analysis, given = find_analysis(model.analysis, "analysis"), model.model_extra or {}
    if not analysis.takes_data:
        raise InvalidRequest(f"{analysis.path} takes no data. Choose one that does.", field="analysis")
    for field in given.keys() & {"data", "read"}:
        raise InvalidRequest(f"The models share one '{field}'. Give it beside models.", field=field)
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
    if (new := getattr(fields, "predict", None)) is not None:
        with blame("predict"):
            arguments["predict"] = sources.tables(DataRequest.model_construct(data=new), like=table)["data"]
    result = document_of(analysis, analysis.run(table, arguments))
    shared = {key: value for key, value in result.items() if key in ("method", "nobs", "vcov", "notes")}
    parts = [(f"{name}: {part['name']}", shared | part) for part in result.get("equations", ())] or [(name, result)]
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
        )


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
