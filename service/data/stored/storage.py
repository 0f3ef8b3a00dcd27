"""Everything that callers keep on disk. An owner's datasets, models and jobs share one quota."""

import hashlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from estimators.data.table import Table
from service.data.stored.dataset_file import DATASETS, write_dataset
from service.data.stored.files import FileStore
from service.data.stored.model_file import MODELS, OpenModel, write_model
from service.data.stored.upload_keys import UploadKeys
from service.errors import StorageFull, Unavailable
from service.settings import Settings

_SMALLEST_MODEL = 1000


@dataclass(frozen=True, slots=True)
class Lifetime:
    created: datetime
    expires: datetime | None

    @classmethod
    def of(cls, seconds: float | None) -> "Lifetime":
        now = datetime.now(UTC)
        return cls(now, None if seconds is None else now + timedelta(seconds=seconds))

    @property
    def deadline(self) -> float | None:
        return None if self.expires is None else self.expires.timestamp()

    @property
    def stamps(self) -> dict[str, Any]:
        moments = {"created_at": self.created, "expires_at": self.expires}
        return {name: moment and moment.isoformat(timespec="milliseconds") for name, moment in moments.items()}


class Storage:
    """The jobs' database sets `job_bytes` and `sweep_jobs` once it runs."""

    def __init__(self, settings: Settings) -> None:
        self.datasets = FileStore(settings.data_dir / "datasets", DATASETS)
        self.models = FileStore(settings.data_dir / "models", MODELS)
        self.upload_keys = UploadKeys(settings.data_dir / "datasets", self.datasets)
        self.job_bytes: Callable[[str], int] = lambda _: 0
        self.sweep_jobs: Callable[[], None] = lambda: None
        self._quota = settings.max_stored_bytes

    def stored_bytes(self, owner: str) -> int:
        return self.datasets.stored_bytes(owner) + self.models.stored_bytes(owner)

    def free_bytes(self, owner: str) -> int:
        return max(self._quota - self.datasets.stored_bytes(owner) - self._beside_jobs(self.models, owner), 0)

    def put_dataset(self, owner: str, table: Table, description: dict[str, Any], expires: float | None) -> None:
        """Under the `id` in its description."""
        write, others = partial(write_dataset, table, description), partial(self._beside_jobs, self.models, owner)
        self.datasets.put(
            owner, {description["id"]: write}, expires, self._quota, others, 8 * table.rows * len(table.names)
        )

    def put_models(self, owner: str, models: Iterable[tuple[OpenModel, dict[str, Any]]], expires: float | None) -> None:
        """Each under the `id` in its description. One that is there already was stored by an earlier try."""
        writers = {own["id"]: partial(write_model, model, own) for model, own in models}
        new = {model_id: write for model_id, write in writers.items() if not self.models.has(owner, model_id)}
        self.models.put(owner, new, expires, self._quota, partial(self._beside_jobs, self.datasets, owner))

    def require_room_for_models(self, owner: str, count: int) -> None:
        self.models.check_quota(owner, self._beside_jobs(self.datasets, owner) + count * _SMALLEST_MODEL, self._quota)

    def sha256(self, owner: str, dataset_id: str) -> str:
        """Of what was uploaded or, for a dataset that did not record that, of its stored file."""
        if recorded := self.datasets.describe(owner, dataset_id).get("sha256"):
            return str(recorded)
        with self.datasets.reading(owner, dataset_id) as (file, _):
            file.seek(0)
            return hashlib.file_digest(file, "sha256").hexdigest()

    def sweep(self) -> None:
        self.datasets.sweep()
        self.models.sweep()
        self.upload_keys.sweep()
        self.sweep_jobs()

    def _beside_jobs(self, files: FileStore[Any], owner: str) -> int:
        size = files.stored_bytes(owner)
        # Files are stored even while the jobs' database is down.
        with suppress(Unavailable, StorageFull):
            size += self.job_bytes(owner)
        return size
