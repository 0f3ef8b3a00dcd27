"""The Idempotency-Keys of uploads. Each is a small file in its owner's folder, that names a dataset and its request."""

import fcntl
import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from estimators.data.table import Table
from estimators.runtime.budget import check_deadline
from service.data.stored.files import FileStore, make_folder, private
from service.errors import Conflict, NotFound

_SUFFIX = ".key"
_POLL_SECONDS = 0.02


class UploadKeys:
    """A key lasts as long as its dataset."""

    def __init__(self, folder: Path, datasets: FileStore[Table]) -> None:
        self._folder = folder
        self._datasets = datasets

    @contextmanager
    def claimed(self, owner: str, key: str, request: Any) -> Iterator[str]:
        """The id of the key's dataset, which may be yet to be stored. A second upload with the key waits its turn."""
        fingerprint = hashlib.sha256(msgspec.json.encode(request, order="sorted")).hexdigest()
        path = self._folder / owner / (hashlib.sha256(key.encode()).hexdigest() + _SUFFIX)
        make_folder(path.parent)
        with _exclusively(path, waits=True) as file:
            dataset_id, earlier = self._entry(owner, file)
            if dataset_id is None:
                dataset_id = self._datasets.new_id()
                file.truncate(0)
                file.write(f"{dataset_id} {fingerprint}".encode())
                os.fsync(file.fileno())
            elif earlier != fingerprint:
                raise Conflict(f"This Idempotency-Key was used for a different upload, {dataset_id}. Use a new key.")
            yield dataset_id

    def sweep(self) -> None:
        for path in self._folder.glob(f"*/*{_SUFFIX}"):
            with suppress(OSError, Conflict), _exclusively(path, waits=False) as file:
                if self._entry(path.parent.name, file)[0] is None:
                    path.unlink()

    def _entry(self, owner: str, file: BinaryIO) -> tuple[str | None, str]:
        """No id if the dataset was never stored, or is gone."""
        file.seek(0)
        dataset_id, _, fingerprint = file.read().decode(errors="replace").partition(" ")
        with suppress(NotFound), self._datasets.reading(owner, dataset_id):
            return dataset_id, fingerprint
        return None, ""


@contextmanager
def _exclusively(path: Path, *, waits: bool) -> Iterator[BinaryIO]:
    while True:
        with open(path, "a+b", buffering=0, opener=private) as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if not waits:
                    raise
                check_deadline()
                time.sleep(_POLL_SECONDS)
                continue
            # A sweep may have removed the file while this waited for it.
            if os.fstat(file.fileno()).st_nlink:
                yield file
                return
