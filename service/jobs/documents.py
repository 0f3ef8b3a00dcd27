"""A stored job, written out."""

import datetime
from typing import Any

import msgspec

from estimators.core.display.plain import Document
from estimators.notes import Note
from service.jobs.plan import read_plan
from service.jobs.store import JobRow
from service.render.plots.chart import Spec
from service.render.plots.histograms import study_plots

_COLUMNS = {
    "summaries": "estimator sample_size term truth mean bias std_dev mean_std_error rmse "
    "coverage rejection_rate failures",
    "tests": "estimator sample_size test hypothesis rejection_rate mean failures",
    "efficiency": "estimator baseline sample_size term relative_efficiency mse_ratio",
    "convergence": "estimator term rate",
}


def status_document(row: JobRow) -> dict[str, Any]:
    """The fields of `JobStatus`."""
    return {
        "id": row.id,
        "state": row.state,
        "progress": {"done": row.done, "total": row.total},
        "created_at": _moment(row.created_at),
        "finished_at": _moment(row.finished_at),
        "error": row.error and msgspec.json.decode(row.error),
    }


def job_document(row: JobRow) -> dict[str, Any]:
    """The fields of `Job`. The result goes out as the bytes that were stored."""
    request, result = read_plan(row.plan).request, row.result and msgspec.Raw(row.result)
    return status_document(row) | {"seed": request["seed"], "request": request, "result": result}


def job_plots(row: JobRow) -> list[Spec]:
    return study_plots(msgspec.json.decode(row.result)) if row.result else []


def job_digest(row: JobRow) -> dict[str, Any]:
    """What the text formats show of a job."""
    job = job_document(row)
    document = {"method": "simulation", "id": row.id, "state": row.state, "seed": str(job["seed"])}
    document["progress"] = f"{row.done:,} of {row.total:,}"
    if job["error"]:
        document["error"] = job["error"]["detail"]
    result = msgspec.json.decode(row.result) if row.result else {}
    for section, columns in _COLUMNS.items():
        if rows := result.get(section):
            document[section] = [{name: row[name] for name in columns.split() if name in row} for row in rows]
    notes = [Document(Note, note) for note in result.get("notes", ())]
    return document | {"notes": notes}


def _moment(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return datetime.datetime.fromtimestamp(seconds, datetime.UTC).isoformat(timespec="milliseconds")
