"""A stored job, written out."""

import datetime
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from fastapi import Response

from estimators.core.display.flat import Rectangle, flat_cells
from estimators.core.display.plain import Document
from estimators.core.spec import check_choice
from estimators.notes import Note
from service.analyses.answers import JSON
from service.analyses.calls import Form
from service.jobs.call_tasks import call_of
from service.jobs.packed_records import unpack_record
from service.jobs.plan import SIMULATIONS, read_plan
from service.jobs.store import JobRow
from service.render.plots.chart import Spec
from service.render.plots.histograms import incidental_terms, study_plots

_COLUMNS = {
    "summaries": "estimator sample_size term truth mean median bias coverage rejection_rate "
    "std_dev mean_std_error rmse failures",
    "tests": "estimator sample_size test hypothesis rejection_rate mean quantiles.0.05 quantiles.0.95 failures",
    "efficiency": "estimator baseline sample_size term relative_efficiency mse_ratio",
    "convergence": "estimator term rate",
}
_LABELS = {"quantiles.0.05": "5% point", "quantiles.0.95": "95% point"}
_MOST_ROWS_WITHOUT_TRUTH = 12


def status_document(row: JobRow) -> dict[str, Any]:
    """The fields of `JobStatus`."""
    return {
        "id": row.id,
        "kind": row.kind,
        "state": row.state,
        "progress": {"done": row.done, "total": row.total},
        "created_at": _moment(row.created_at),
        "finished_at": _moment(row.finished_at),
        "error": row.error and msgspec.json.decode(row.error),
    }


def job_document(row: JobRow) -> dict[str, Any]:
    """The fields of `AnyJob`. A simulation's result goes out as the bytes that were stored."""
    plan = read_plan(row.plan)
    document = status_document(row) | {"path": f"/v1/{plan.path}"}
    if plan.path == SIMULATIONS:
        result = row.result and msgspec.Raw(row.result)
        return document | {"seed": plan.request["seed"], "request": plan.request, "result": result}
    answer = row.result and call_of(plan).reply(unpack_record(row.result), Form(JSON))
    return document | {
        "request": plan.request,
        "result": msgspec.Raw(answer.body) if isinstance(answer, Response) else None,
    }


def job_plots(row: JobRow) -> list[Spec]:
    return study_plots(msgspec.json.decode(row.result)) if row.result else []


def job_digest(row: JobRow) -> dict[str, Any]:
    """What the text formats show of a job."""
    document: dict[str, Any] = {"method": row.kind, "id": row.id, "state": row.state}
    simulation = row.kind == "simulation"
    if simulation:
        document["seed"] = str(read_plan(row.plan).request["seed"])
    document["progress"] = f"{row.done:,} of {row.total:,}"
    if row.error:
        document["error"] = msgspec.json.decode(row.error)["detail"]
    result = msgspec.json.decode(row.result) if row.result and simulation else {}
    hidden = incidental_terms(result.get("summaries", ()))
    for section, columns in _COLUMNS.items():
        rows = [own for own in result.get(section) or () if (own["estimator"], own.get("term")) not in hidden]
        if rows:
            document[section] = [_cells(own, columns.split()) for own in rows]
    _set_apart_other_terms(document)
    if hidden:
        document["terms_left_out"] = f"{len(hidden):,} with no truth. JSON and CSV have them"
    notes = [Document(Note, note) for note in result.get("notes", ())]
    return document | {"notes": notes}


def _set_apart_other_terms(document: dict[str, Any]) -> None:
    """Many rows with no truth would bury the few that the study is about, so they go to a last table."""
    summaries = document.get("summaries", ())
    others = [row for row in summaries if row.get("truth") is None]
    if _MOST_ROWS_WITHOUT_TRUTH < len(others) < len(summaries):
        document["summaries"] = [row for row in summaries if row.get("truth") is not None]
        document["other_terms"] = [{name: cell for name, cell in row.items() if cell is not None} for row in others]


def _cells(record: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    cells = dict(flat_cells(record))
    return {_LABELS.get(name, name): cells[name] for name in names if name in cells}


def study_part(row: JobRow, path: str) -> Rectangle:
    """One list of a simulation's result, less whatever does not fit in a cell."""
    check_choice("part", path, _COLUMNS)
    records = msgspec.json.decode(row.result).get(path) or []
    rows = [dict(flat_cells(record)) for record in records]
    return {name: [own.get(name) for own in rows] for name in dict.fromkeys(name for own in rows for name in own)}


def _moment(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return datetime.datetime.fromtimestamp(seconds, datetime.UTC).isoformat(timespec="milliseconds")
