"""Stored datasets: one immutable file each, in its owner's folder.

The folder is the only state, so any number of processes may share it.
"""

import fcntl
import math
import os
import re
import secrets
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from estimators.data.table import Table
from estimators.errors import InvalidRequest, LimitExceeded
from service.data.stored.layout import Head, map_table, read_description, read_head, write_dataset
from service.errors import Conflict, NotFound

_ID = re.compile(r"ds_[0-9a-f]{32}")
_FINISHED, _UNFINISHED = ".table", ".part"
_KEPT_OPEN = 16


def new_id() -> str:
    """Ids sort by age."""
    return f"ds_{time.time_ns() // 1000:014x}{secrets.token_hex(9)}"


class DatasetStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._tables: OrderedDict[Path, Table] = OrderedDict()
        self._lock = threading.Lock()
        self.sweep()

    def writable(self) -> bool:
        with suppress(OSError):
            _make_folder(self._folder)
        return os.access(self._folder, os.W_OK)

    def stored_bytes(self, owner: str) -> int:
        return _folder_bytes(self._folder / owner)

    def put(
        self,
        owner: str,
        table: Table,
        description: dict[str, Any],
        expires: float | None,
        quota: int,
        job_bytes: Callable[[], int] = int,
    ) -> None:
        """Store the table under the `id` in its description. Once this returns, it survives a crash or power cut.

        The owner's jobs share the quota, and `job_bytes` tells what they take.
        """
        folder = self._folder / owner
        _make_folder(folder)
        _sweep_folder(folder)
        _check_quota(folder, job_bytes() + 8 * table.rows * len(table.names), quota)
        path = self._path(owner, description["id"])
        part = path.with_suffix(_UNFINISHED)
        with _locked(folder, fcntl.LOCK_SH):
            try:
                with open(part, "xb", opener=_private) as file:
                    write_dataset(file, table, description, math.inf if expires is None else expires)
                    file.flush()
                    # Unfinished files count, so of two uploads that race the later sees the earlier.
                    _check_quota(folder, job_bytes(), quota)
                    os.fsync(file.fileno())
                part.rename(path)
                _sync(folder)
            except BaseException:
                part.unlink(missing_ok=True)
                path.unlink(missing_ok=True)
                raise

    def open(self, owner: str, dataset_id: str) -> Table:
        path = self._path(owner, dataset_id)
        # The file is opened even when its table is at hand: another process may have deleted it.
        with self._reading(path) as (file, head), self._lock:
            table = self._tables[path] = self._tables.get(path) or map_table(file, head)
            self._tables.move_to_end(path)
            if len(self._tables) > _KEPT_OPEN:
                self._tables.popitem(last=False)
            return table

    def describe(self, owner: str, dataset_id: str) -> dict[str, Any]:
        with self._reading(self._path(owner, dataset_id)) as (file, head):
            return read_description(file, head)

    def descriptions(self, owner: str, cursor: str | None = None) -> Iterator[dict[str, Any]]:
        """Newest first, starting after the id in `cursor`."""
        if cursor is not None and not _ID.fullmatch(cursor):
            raise InvalidRequest("The cursor is not valid. Send the last page's next_cursor.", field="cursor")
        for path in sorted((self._folder / owner).glob(f"*{_FINISHED}"), reverse=True):
            if cursor is None or path.stem < cursor:
                with suppress(NotFound, Conflict):
                    yield self.describe(owner, path.stem)

    def delete(self, owner: str, dataset_id: str) -> None:
        path = self._path(owner, dataset_id)
        # A file that cannot be read can still be deleted.
        with suppress(Conflict), self._reading(path):
            pass
        path.unlink(missing_ok=True)
        _sync(path.parent)
        self._forget(path)

    def sweep(self) -> None:
        """Free the space of expired datasets, of uploads that a crash cut short, and of files deleted elsewhere."""
        for folder in self._folder.glob("*/"):
            with suppress(OSError):
                _sweep_folder(folder)
        with self._lock:
            self._tables = OrderedDict((path, table) for path, table in self._tables.items() if path.exists())

    def _path(self, owner: str, dataset_id: str) -> Path:
        if not _ID.fullmatch(dataset_id):
            raise _not_found(dataset_id)
        return self._folder / owner / (dataset_id + _FINISHED)

    def _forget(self, path: Path) -> None:
        with self._lock:
            self._tables.pop(path, None)

    @contextmanager
    def _reading(self, path: Path) -> Iterator[tuple[BinaryIO, Head]]:
        with suppress(FileNotFoundError), path.open("rb", buffering=0) as file:
            head = read_head(file)
            if head.expires > time.time():
                yield file, head
                return
            path.unlink()
        self._forget(path)
        raise _not_found(path.stem)


def _sweep_folder(folder: Path) -> None:
    for path in folder.glob(f"*{_FINISHED}"):
        with suppress(FileNotFoundError, Conflict), path.open("rb", buffering=0) as file:
            if read_head(file).expires <= time.time():
                path.unlink()
    # Writers share the lock, and lose it when they die: whoever holds it alone sees only abandoned files.
    with suppress(BlockingIOError), _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
        for path in folder.glob(f"*{_UNFINISHED}"):
            path.unlink()


def _folder_bytes(folder: Path) -> int:
    sizes = {}
    # In this order, a file that is renamed meanwhile is seen under one name or the other.
    for suffix in (_UNFINISHED, _FINISHED):
        for path in folder.glob(f"*{suffix}"):
            with suppress(FileNotFoundError):
                sizes[path.stem] = path.stat().st_size
    return sum(sizes.values())


def _check_quota(folder: Path, besides: int, quota: int) -> None:
    if _folder_bytes(folder) + besides > quota:
        raise LimitExceeded(
            f"This dataset would take your stored data past the limit of {quota:,} bytes (max_stored_bytes). "
            "Delete datasets or jobs that you no longer need."
        )


@contextmanager
def _locked(folder: Path, mode: int) -> Iterator[None]:
    with open(folder / ".lock", "a+b", opener=_private) as file:
        fcntl.flock(file, mode)
        yield


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(0o700, exist_ok=True)
        _sync(folder.parent)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _not_found(dataset_id: str) -> NotFound:
    return NotFound(f"There is no dataset '{dataset_id[:80]}'. It may have been deleted or expired; upload it again.")
