"""Keeping the model of an analysis."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from estimators import __version__
from estimators.core.display.shapes import without_rows
from service.analyses.analysis import Analysis
from service.data.sources import Sources
from service.data.stored.model_file import OpenModel
from service.data.stored.storage import Lifetime
from service.errors import NotFound
from service.schemas.base import Schema
from service.schemas.shared import DataRequest, StoreOptions


@dataclass(frozen=True, slots=True)
class PendingModel:
    """Its id goes into the answer first, and it is stored last: a request that fails leaves nothing behind."""

    id: str
    store: Callable[[], None]


def pending_model(
    analysis: Analysis, fields: Schema, shared: DataRequest, arguments: Mapping[str, Any], result: Any, sources: Sources
) -> PendingModel | None:
    """None unless the `fields` ask for it. `shared` has the request's `data` and `read`."""
    wanted = getattr(fields, "store", None)
    if not wanted:
        return None
    lifetime = Lifetime.of(wanted.expires_in if isinstance(wanted, StoreOptions) else None)
    request = {name: value for name, value in arguments.items() if name != "predict" and not _is_matrix(value)}
    request |= _named_data(shared.data, sources)
    meaning = sources.meaning(shared.data)
    if shared.read is not None:
        request["read"] = shared.read.model_dump(exclude_none=True)
        meaning |= shared.read.meaning | shared.read.model_dump(exclude_none=True, include={"decimal"})
    model_id = sources.storage.models.new_id()
    document = {"method": analysis.method, "version": __version__} | without_rows(result) | {"model": model_id}
    description = {"id": model_id, "analysis": analysis.path, "request": request, "result": document} | lifetime.stamps
    content = OpenModel(result.model, meaning)
    return PendingModel(
        model_id, partial(sources.storage.put_model, sources.owner, content, description, lifetime.deadline)
    )


def _is_matrix(value: Any) -> bool:
    """Such a field, as the errors' covariance is, has an entry for each row."""
    return isinstance(value, list) and bool(value) and isinstance(value[0], list)


def _named_data(data: Any, sources: Sources) -> dict[str, str]:
    if not isinstance(data, str):
        return {}
    # The dataset may have been deleted since the fit began.
    with suppress(NotFound):
        return {"data": data, "sha256": sources.storage.sha256(sources.owner, data)}
    return {"data": data}
