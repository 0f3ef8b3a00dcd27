"""Fitting several models to one table, to set them side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from estimators import __version__
from estimators.errors import InvalidRequest
from estimators.notes import counted
from service.analyses.calls import Tables
from service.analyses.storing import PendingModel, pending_model
from service.data.stored.files import id_after
from service.schemas.tables import TablesRequest
from service.tables.columns import ComparedModel, Fitted
from service.tables.entries import Entries, Entry, in_model
from service.tables.statistics import TableStatistic, statistics_of
from service.tables.terms import chosen_terms, with_shared_names


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    """`terms` are the table's rows, in order."""

    method: str = "tables"
    version: str = __version__
    terms: Sequence[str]
    statistics: Sequence[TableStatistic]
    models: Sequence[ComparedModel]


def compare(
    entries: Entries, tables: Tables, stored: Mapping[str, Any], model_id: str
) -> tuple[Comparison, list[PendingModel]]:
    """The models that are to be stored are numbered on from `model_id`."""
    request = entries.request
    models, pending = list[ComparedModel](), list[PendingModel]()
    for entry in entries.all:
        with in_model(entry.index, entry.model):
            if entry.model.model is not None:
                fitted = Fitted.stored(stored[entry.model.model])
            else:
                fitted, kept = _fit(entries, entry, tables, id_after(model_id, entry.index))
                pending += [kept] if kept else []
            models += fitted.columns(entry.name, request.show)
    models = with_shared_names(models)
    _check_rows(request, len(models))
    terms = chosen_terms(models, request.terms)
    return Comparison(terms=terms, statistics=statistics_of(models, request), models=models), pending


def _fit(entries: Entries, entry: Entry, tables: Tables, model_id: str) -> tuple[Fitted, PendingModel | None]:
    analysis = entry.analysis
    new_rows = {name: tables[path] for name, path in entry.new_row_fields.items()}
    assert analysis is not None
    arguments, store = entries.arguments(analysis, entry)
    result = analysis.run(tables["data"], arguments | new_rows)
    kept = pending_model(model_id, analysis, store, arguments, result) if store else None
    return Fitted.new(analysis, arguments, result, model_id if store else None), kept


def _check_rows(request: TablesRequest, columns: int) -> None:
    for index, row in enumerate(request.rows):
        if len(row.values) != columns:
            raise InvalidRequest(
                f"The row '{row.label[:80]}' has {counted(len(row.values), 'value')}, and the table has "
                f"{counted(columns, 'column')}. Give one for each, with null for an empty cell.",
                field=f"rows.{index}.values",
            )
