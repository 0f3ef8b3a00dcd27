"""Stored things of one kind: one immutable file each, in its owner's folder.

The folder is the only state, so any number of processes may share it. A file starts with a fixed head, and ends with a
directory that describes it.
"""

import fcntl
import io
import math
import os
import re
import secrets
import shutil
import struct
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, Generic, TypeVar

from estimators.errors import InvalidRequest, LimitExceeded
from estimators.runtime.budget import check_deadline
from service.errors import Conflict, NotFound

Content = TypeVar("Content")

_MAGIC = b"ESTIMAND"
# Magic, format version, time of expiry (infinite for never), and where the directory starts.
_HEAD = struct.Struct("<8sQdQ")
_UNFINISHED = ".part"
_KEPT_OPEN = 16


@dataclass(frozen=True, slots=True)
class Head:
    expires: float
    directory: int


@dataclass(frozen=True, slots=True, kw_only=True)
class FileFormat(Generic[Content]):
    """`again` says how to make a lost one anew. `load` and `describe` may raise `Damaged`."""

    noun: str
    prefix: str
    suffix: str
    version: int
    again: str
    load: Callable[[BinaryIO, Head], Content]
    describe: Callable[[BinaryIO, Head], dict[str, Any]]
    expires: bool = True


class Damaged(Exception):
    """A file does not hold what its format says."""


def id_after(first: str, steps: int) -> str:
    """Things that are stored together are numbered on from one new id."""
    prefix, _, digits = first.partition("_")
    return f"{prefix}_{int(digits, 16) + steps:032x}"


class FileStore(Generic[Content]):
    def __init__(self, folder: Path, file_format: FileFormat[Content]) -> None:
        self._folder = folder
        self._format = file_format
        self._ids = re.compile(rf"{file_format.prefix}_[0-9a-f]{{32}}")
        self._loaded: OrderedDict[Path, Content] = OrderedDict()
        self._lock = threading.Lock()
        self.sweep()

    def new_id(self) -> str:
        """Ids sort by age."""
        return f"{self._format.prefix}_{time.time_ns() // 1000:014x}{secrets.token_hex(9)}"

    def writable(self) -> bool:
        with suppress(OSError):
            make_folder(self._folder)
        return os.access(self._folder, os.W_OK)

    def stored_bytes(self, owner: str) -> int:
        sizes = {}
        # In this order, a file that is renamed meanwhile is seen under one name or the other.
        for suffix in (_UNFINISHED, self._format.suffix):
            for path in (self._folder / owner).glob(f"*{suffix}"):
                with suppress(FileNotFoundError):
                    sizes[path.stem] = path.stat().st_size
        return sum(sizes.values())

    def put(
        self,
        owner: str,
        items: Mapping[str, Callable[[BinaryIO], int]],
        expires: float | None,
        quota: float,
        other_bytes: Callable[[], int] = int,
        least_bytes: int = 0,
    ) -> None:
        """All the items, by id, or none. Once this returns, their files survive a crash or power cut.

        Each function writes all but the head, and returns where the directory starts. Together they write at least
        `least_bytes`. `other_bytes` tells what else of the owner's shares the quota.
        """
        folder, paths = self._folder / owner, [self.path(owner, item_id) for item_id in items]
        make_folder(folder)
        self.check_quota(owner, other_bytes() + least_bytes, quota)
        with _locked(folder, fcntl.LOCK_SH):
            try:
                for path, write in zip(paths, items.values(), strict=True):
                    check_deadline()
                    self._write(path.with_suffix(_UNFINISHED), write, expires)
                # Unfinished files count, so of two calls that race the later sees the earlier.
                self.check_quota(owner, other_bytes(), quota)
                for path in paths:
                    path.with_suffix(_UNFINISHED).rename(path)
                _sync(folder)
            except BaseException:
                for path in paths:
                    path.with_suffix(_UNFINISHED).unlink(missing_ok=True)
                    path.unlink(missing_ok=True)
                raise

    def link(self, owner: str, item_id: str, source: Path) -> None:
        """Another store's file, which then outlives its name there. Raises OSError if it cannot be shared."""
        make_folder(self._folder / owner)
        os.link(source, self.path(owner, item_id))
        _sync(self._folder / owner)

    def has(self, owner: str, item_id: str) -> bool:
        return self.path(owner, item_id).exists()

    def owners(self) -> dict[str, float]:
        """Each with the time of the last change to their folder."""
        found = {}
        for folder in self._folder.glob("*/"):
            with suppress(FileNotFoundError):
                found[folder.name] = folder.stat().st_mtime
        return found

    def delete_all(self, owner: str) -> None:
        folder = self._folder / owner
        shutil.rmtree(folder, ignore_errors=True)
        with self._lock:
            self._loaded = OrderedDict(item for item in self._loaded.items() if item[0].parent != folder)

    def open(self, owner: str, item_id: str) -> Content:
        path = self.path(owner, item_id)
        # The file is opened even when its content is at hand: another process may have deleted it.
        with self.reading(owner, item_id) as (file, head):
            content = self._loaded.get(path) or self._format.load(file, head)
        with self._lock:
            content = self._loaded.setdefault(path, content)
            self._loaded.move_to_end(path)
            if len(self._loaded) > _KEPT_OPEN:
                self._loaded.popitem(last=False)
        return content

    def describe(self, owner: str, item_id: str) -> dict[str, Any]:
        with self.reading(owner, item_id) as (file, head):
            return self._format.describe(file, head)

    def page(self, owner: str, cursor: str | None, limit: int) -> dict[str, Any]:
        """Descriptions, newest first, starting after the id in `cursor`."""
        if cursor is not None and not self._ids.fullmatch(cursor):
            raise InvalidRequest("The cursor is not valid. Send the last page's next_cursor.", field="cursor")
        items = list(islice(self._descriptions(owner, cursor), limit + 1))
        return {"items": items[:limit], "next_cursor": items[limit - 1]["id"] if len(items) > limit else None}

    def delete(self, owner: str, item_id: str) -> None:
        path = self.path(owner, item_id)
        # A file that cannot be read can still be deleted.
        with suppress(Conflict), self.reading(owner, item_id):
            pass
        path.unlink(missing_ok=True)
        _sync(path.parent)
        self._forget(path)

    def sweep(self) -> None:
        """Free the space of what has expired, of writes that a crash cut short, and of files deleted elsewhere."""
        for folder in self._folder.glob("*/"):
            with suppress(OSError):
                self._sweep_folder(folder)
        with self._lock:
            self._loaded = OrderedDict((path, content) for path, content in self._loaded.items() if path.exists())

    @contextmanager
    def reading(self, owner: str, item_id: str) -> Iterator[tuple[io.FileIO, Head]]:
        path, noun = self.path(owner, item_id), self._format.noun
        try:
            with suppress(FileNotFoundError), path.open("rb", buffering=0) as file:
                head = self._read_head(file)
                if head.expires > time.time() or not self._format.expires:
                    yield file, head
                    return
                path.unlink()
        except Damaged:
            raise Conflict(f"The {noun}'s file is damaged. Delete the {noun}, and {self._format.again}.") from None
        self._forget(path)
        raise self._not_found(item_id)

    def _write(self, path: Path, write: Callable[[BinaryIO], int], expires: float | None) -> None:
        with open(path, "wb", opener=private) as file:
            file.write(bytes(_HEAD.size))
            directory = write(file)
            file.seek(0)
            file.write(_HEAD.pack(_MAGIC, self._format.version, expires or math.inf, directory))
            file.flush()
            os.fsync(file.fileno())

    def _descriptions(self, owner: str, cursor: str | None) -> Iterator[dict[str, Any]]:
        for path in sorted((self._folder / owner).glob(f"*{self._format.suffix}"), reverse=True):
            if cursor is None or path.stem < cursor:
                with suppress(NotFound, Conflict):
                    yield self.describe(owner, path.stem)

    def _read_head(self, file: BinaryIO) -> Head:
        magic, version, expires, directory = _HEAD.unpack(file.read(_HEAD.size).ljust(_HEAD.size))
        if magic != _MAGIC:
            raise Damaged
        if not 1 <= version <= self._format.version:
            raise Conflict(
                f"The {self._format.noun} is stored in format {version}, and this server reads formats up to "
                f"{self._format.version}. Use the version of Estimand that stored it, or {self._format.again}."
            )
        # A damaged time must not pass for one that has expired.
        if not (expires > 1e9 and _HEAD.size <= directory < os.fstat(file.fileno()).st_size):
            raise Damaged
        return Head(expires, directory)

    def _sweep_folder(self, folder: Path) -> None:
        for path in folder.glob(f"*{self._format.suffix}"):
            with suppress(NotFound, Conflict), self.reading(folder.name, path.stem):
                pass
        # Writers share the lock, and lose it when they die: whoever holds it alone sees only abandoned files.
        with suppress(BlockingIOError), _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
            for path in folder.glob(f"*{_UNFINISHED}"):
                path.unlink()

    def check_quota(self, owner: str, besides: int, quota: float) -> None:
        if self.stored_bytes(owner) + besides > quota:
            with suppress(FileNotFoundError):
                self._sweep_folder(self._folder / owner)
            if self.stored_bytes(owner) + besides > quota:
                raise LimitExceeded(
                    f"This {self._format.noun} would take your stored data past the limit of {quota:,} bytes "
                    "(max_stored_bytes). Delete datasets, models or jobs that you no longer need."
                )

    def path(self, owner: str, item_id: str) -> Path:
        if not self._ids.fullmatch(item_id):
            raise self._not_found(item_id)
        return self._folder / owner / (item_id + self._format.suffix)

    def _forget(self, path: Path) -> None:
        with self._lock:
            self._loaded.pop(path, None)

    def _not_found(self, item_id: str) -> NotFound:
        noun, again = self._format.noun, self._format.again
        return NotFound(f"There is no {noun} '{item_id[:80]}'. It may have been deleted or expired; {again}.")


@contextmanager
def _locked(folder: Path, mode: int) -> Iterator[None]:
    with open(folder / ".lock", "a+b", opener=private) as file:
        fcntl.flock(file, mode)
        yield


def private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(0o700, exist_ok=True)
        _sync(folder.parent)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
