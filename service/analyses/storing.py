"""Keeping the models of a call."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from estimators import __version__
from estimators.core.display.shapes import without_rows
from estimators.core.report.model import Model
from service.analyses.analysis import Analysis
from service.analyses.fitted_rows import absorbed_in, outcome_means
from service.data.sources import Sources
from service.data.stored.model_file import OpenModel
from service.data.stored.storage import Lifetime, Storage
from service.errors import NotFound
from service.schemas.base import TABLE_FIELDS
from service.schemas.reading import ReadOptions
from service.schemas.shared import StoreOptions


@dataclass(frozen=True, slots=True, kw_only=True)
class PendingModel:
    """Its id goes into the answer first, and it is stored last: a request that fails leaves nothing behind."""

    id: str
    analysis: str
    request: Mapping[str, Any]
    result: Mapping[str, Any]
    model: Model
    absorbed: Sequence[str]
    outcome_means: Mapping[str, float]
    expires_in: float | None

    def describing(self, result: Any) -> "PendingModel":
        """With a result that has since gained its bootstrap."""
        return replace(self, result={name: self.result[name] for name in ("method", "version")} | without_rows(result))


@dataclass(frozen=True, slots=True)
class Provenance:
    """What a model's description says of the data, and the options that say what its cells mean.

    `stored` has what a call reads of stored models, by their ids. A job keeps it, since they may be deleted.
    """

    request: dict[str, Any]
    meaning: dict[str, Any]
    stored: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, data: Any, read: ReadOptions | None, sources: Sources) -> "Provenance":
        request: dict[str, Any] = _named_data(data, sources)
        meaning = sources.meaning(data)
        if read is not None:
            request["read"] = read.model_dump(exclude_none=True)
            meaning |= read.meaning | read.model_dump(exclude_none=True, include={"decimal"})
        return cls(request, meaning)


def pending_model(
    model_id: str, analysis: Analysis, store: bool | StoreOptions, arguments: Mapping[str, Any], result: Any
) -> PendingModel:
    return PendingModel(
        id=model_id,
        analysis=analysis.path,
        request={
            name: value for name, value in arguments.items() if name not in TABLE_FIELDS and not _is_matrix(value)
        },
        result={"method": analysis.method, "version": __version__} | without_rows(result),
        model=result.model,
        absorbed=absorbed_in(result),
        outcome_means=outcome_means(result),
        expires_in=store.expires_in if isinstance(store, StoreOptions) else None,
    )


def store_models(models: Sequence[PendingModel], provenance: Provenance, storage: Storage, owner: str) -> None:
    for seconds in dict.fromkeys(model.expires_in for model in models):
        lifetime = Lifetime.of(seconds)
        files = (
            (OpenModel(model.model, provenance.meaning), _description(model, provenance) | lifetime.stamps)
            for model in models
            if model.expires_in == seconds
        )
        storage.put_models(owner, files, lifetime.deadline)


def _description(model: PendingModel, provenance: Provenance) -> dict[str, Any]:
    request, result = {**model.request, **provenance.request}, {**model.result, "model": model.id}
    of_rows = {"absorbed": model.absorbed, "outcome_means": model.outcome_means}
    return {"id": model.id, "analysis": model.analysis, "request": request, "result": result} | of_rows


def _is_matrix(value: Any) -> bool:
    """Such a field, as the errors' covariance is, has an entry for each row."""
    return isinstance(value, list) and bool(value) and isinstance(value[0], list)


def _named_data(data: Any, sources: Sources) -> dict[str, str]:
    if not isinstance(data, str):
        return {}
    # The dataset may have been deleted since it was opened.
    with suppress(NotFound):
        return {"data": data, "sha256": sources.storage.sha256(sources.owner, data)}
    return {"data": data}
