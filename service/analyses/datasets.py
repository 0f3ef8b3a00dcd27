"""Keeping the dataset that a call made."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from estimators.core.display.plain import to_plain
from estimators.data.column import Column
from estimators.data.table import Table, folded
from estimators.derive import StepReport
from service.analyses.storing import Provenance
from service.data.stored.description import Dataset, Recipe, describe_columns, preview
from service.data.stored.storage import Lifetime, Storage
from service.errors import NotFound


@dataclass(frozen=True, slots=True, kw_only=True)
class PendingDataset:
    """`origins` gives, for a column that was only carried along, the field of its table and its name there."""

    id: str
    columns: Mapping[str, Column]
    steps: Sequence[StepReport]
    origins: Mapping[str, Sequence[str]]
    expires_in: float | None


def store_dataset(pending: PendingDataset, provenance: Provenance, storage: Storage, owner: str) -> dict[str, Any]:
    """Returns its description. One that is there already was stored by an earlier try."""
    with suppress(NotFound):
        return storage.datasets.describe(owner, pending.id)
    table, lifetime = Table.of(pending.columns), Lifetime.of(pending.expires_in)
    dataset = Dataset(
        id=pending.id,
        rows=table.rows,
        columns=describe_columns(table),
        preview=preview(table),
        steps=pending.steps,
        meaning=_inherited(pending.origins, provenance.meaning) or None,
        request=Recipe(**provenance.request["request"]),
        sha256=provenance.request["sha256"],
        **lifetime.stamps,
    )
    description: dict[str, Any] = to_plain(dataset)
    storage.put_dataset(owner, table, description, lifetime.deadline)
    return description


def _inherited(origins: Mapping[str, Sequence[str]], meanings: Mapping[str, Any]) -> dict[str, Any]:
    """A column keeps its type and missing codes. They would be wrong for one that was computed."""
    meaning = {key: own[key] for own in reversed(list(meanings.values())) for key in ("labels", "flags") if key in own}
    for key in ("missing", "types"):
        given = {field: own[key] for field, own in meanings.items() if key in own}
        by_column = {
            field: {folded(name): value for name, value in own.items()}
            for field, own in given.items()
            if isinstance(own, dict)
        }
        for name, (field, source) in origins.items():
            value = by_column[field].get(folded(source)) if field in by_column else given.get(field)
            if value is not None:
                meaning.setdefault(key, {})[name] = value
    return meaning
