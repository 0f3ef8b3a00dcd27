"""What a derivation needs beside its tables. A job saves it, so that its worker needs no storage."""

from dataclasses import dataclass
from typing import Any

from estimators.core.report.model import Model, Predictions
from estimators.core.spec import OnInvalid
from estimators.data.table import Table
from estimators.errors import LimitExceeded
from service.data.limits import reserve_peak
from service.data.sources import Sources, without_missing_codes
from service.data.stored.model_file import model_bytes, model_from
from service.schemas.reading import ReadOptions


@dataclass(frozen=True, slots=True)
class Room:
    """How large a table may be. `free_bytes` is what the owner's quota has left."""

    max_rows: int
    max_columns: int
    free_bytes: int

    @classmethod
    def of(cls, sources: Sources) -> "Room":
        settings = sources.settings
        return cls(settings.max_rows, settings.max_columns, sources.storage.free_bytes(sources.owner))

    def check_step(self, rows: int, columns: int) -> None:
        for count, most, noun in ((rows, self.max_rows, "rows"), (columns, self.max_columns, "columns")):
            if count > most:
                raise LimitExceeded(
                    f"The step would give {count:,} {noun}, past the limit of {most:,} (max_{noun}). "
                    "Leave rows or columns out in an earlier step."
                )

    def check_result(self, rows: int, columns: int) -> None:
        size = 8 * rows * columns
        if size > self.free_bytes:
            raise LimitExceeded(
                f"The dataset would take {size:,} bytes, and your stored data has room for {self.free_bytes:,} "
                "(max_stored_bytes). Keep fewer rows or columns, or delete datasets, models or jobs."
            )
        reserve_peak(size)


@dataclass(frozen=True, slots=True)
class Scorer:
    """A stored model, which reads the missing codes of its fit as missing."""

    model: Model
    read: dict[str, Any]

    def predict(self, data: Table, *, on_invalid: OnInvalid) -> Predictions:
        return self.model.predict(without_missing_codes(data, ReadOptions(**self.read)), on_invalid=on_invalid)


@dataclass(frozen=True, slots=True)
class SavedInputs:
    """`models` has each one's bytes and options, by its id."""

    room: Room
    models: dict[str, tuple[bytes, dict[str, Any]]]


@dataclass(frozen=True, slots=True)
class Inputs:
    room: Room
    scorers: dict[str, Scorer]

    @classmethod
    def restored(cls, saved: SavedInputs) -> "Inputs":
        scorers = {model_id: Scorer(model_from(content), read) for model_id, (content, read) in saved.models.items()}
        return cls(saved.room, scorers)

    def saved(self) -> SavedInputs:
        models = {model_id: (model_bytes(own.model), own.read) for model_id, own in self.scorers.items()}
        return SavedInputs(self.room, models)
