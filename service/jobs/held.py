"""The tables that jobs hold on to, so that a job outlives the deletion of its dataset.

Each job has a folder of dataset files. A stored dataset's file is linked there, and any other table is written.
"""

import copy
import math
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from estimators.data.table import Table
from service.analyses.calls import Tables
from service.data.stored.dataset_file import DATASETS, write_dataset
from service.data.stored.files import FileStore
from service.errors import Conflict, NotFound
from service.settings import Settings

# A job's folder is made before its row is.
_ORPHANED_SECONDS = 3600


class HeldTables:
    def __init__(self, settings: Settings, datasets: FileStore[Table]) -> None:
        self._files = FileStore(settings.data_dir / "jobs", replace(DATASETS, expires=False))
        self._datasets = datasets

    def hold(self, job_id: str, owner: str, tables: Tables, request: Mapping[str, Any]) -> int:
        """Returns their bytes. Beside each table go those columns that were sent as text."""
        for place, (field, table) in enumerate(tables.items()):
            if not self._linked(job_id, _file(place), owner, _value_at(request, field)):
                self._write(job_id, _file(place), table, table.rereading)
                sent = {name: own for name in table.names if (own := table.as_sent(name)) is not None}
                if sent:
                    self._write(job_id, _file(place, as_sent=True), Table.of(sent))
        return self._files.stored_bytes(job_id)

    def open(self, job_id: str, fields: Sequence[str]) -> dict[str, Table]:
        try:
            return {field: self._opened(job_id, place) for place, field in enumerate(fields)}
        except NotFound:
            raise Conflict(
                "The job's data is not in this server's data folder. Replicas must share that folder. "
                "Send the request again."
            ) from None

    def release(self, job_id: str) -> None:
        self._files.delete_all(job_id)

    def sweep(self, in_use: Callable[[Collection[str]], Collection[str]]) -> None:
        """Remove what a crash left of jobs that never began, or have ended."""
        old = [job_id for job_id, changed in self._files.owners().items() if changed < time.time() - _ORPHANED_SECONDS]
        for job_id in set(old).difference(in_use(old) if old else ()):
            self.release(job_id)

    def _linked(self, job_id: str, file: str, owner: str, data: Any) -> bool:
        # The dataset may have been deleted since it was opened, and not every file system has links.
        with suppress(OSError, NotFound):
            if isinstance(data, str):
                self._files.link(job_id, file, self._datasets.path(owner, data))
                return True
        return False

    def _write(self, job_id: str, file: str, table: Table, rereading: str = "") -> None:
        table.preload(table.names)
        self._files.put(job_id, {file: partial(write_dataset, table, {"rereading": rereading})}, None, math.inf)

    def _opened(self, job_id: str, place: int) -> Table:
        table = copy.copy(self._files.open(job_id, _file(place)))
        table.rereading = self._files.describe(job_id, _file(place)).get("rereading", table.rereading)
        if self._files.has(job_id, _file(place, as_sent=True)):
            sent = self._files.open(job_id, _file(place, as_sent=True))
            table.as_sent = lambda name: sent.stored(name) if name in sent.names else None
        return table


def _value_at(request: Any, field: str) -> Any:
    """For a field such as `steps.2.join.data`."""
    for key in field.split("."):
        request = request[int(key)] if isinstance(request, list) else request and request.get(key)
    return request


def _file(place: int, as_sent: bool = False) -> str:
    return f"{DATASETS.prefix}_{2 * place + as_sent:032x}"
