"""A request that computes, in the steps between which a job can put it aside: read, compute, reply."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypeAlias

from fastapi import Request, Response

from estimators.core.display.flat import Rectangle
from estimators.data.table import Table
from service.analyses.datasets import PendingDataset
from service.analyses.storing import PendingModel, Provenance
from service.data.sources import Sources
from service.data.stored.dataset_file import DATASETS
from service.data.stored.storage import Storage
from service.http.bodies import Decode
from service.render.images import Drawing
from service.render.plots.chart import Spec

CallKind: TypeAlias = Literal["analysis", "batch", "table", "derivation"]
Tables: TypeAlias = Mapping[str, Table]


@dataclass(frozen=True, slots=True)
class Form:
    """The media type of an answer, and the one `part` that it holds, if it is a flat file."""

    kind: str
    part: str | None = None


@dataclass(frozen=True, slots=True)
class Reserved:
    """What is drawn once for a call, so that work that is repeated gives the same: its first model's id, and a seed."""

    model_id: str
    seed: int

    @classmethod
    def new(cls, storage: Storage) -> "Reserved":
        return cls(storage.models.new_id(), secrets.randbits(32))

    @property
    def dataset_id(self) -> str:
        """For a call that makes a dataset. The same digits serve, since the two kinds are stored apart."""
        return f"{DATASETS.prefix}_{self.model_id.partition('_')[2]}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Product:
    """All that answers are made of. `plots` and `rows` need the data, and are there only if the form asked for them.

    A `dataset` is stored before the reply, and its description is then the `result`.
    """

    result: Any
    plots: Sequence[Spec] | None = None
    rows: Rectangle | None = None
    model_id: str | None = None
    models: Sequence[PendingModel] = ()
    dataset: PendingDataset | None = None


class Call(Protocol):
    """It is made from the request's fields, and raises if they are not valid. `path` is its endpoint's, after /v1/."""

    @property
    def kind(self) -> CallKind: ...

    @property
    def path(self) -> str: ...

    def negotiate(self, accept: str, part: str | None) -> Form: ...

    def tables(self, sources: Sources) -> Tables:
        """By the fields that hold them."""

    def provenance(self, sources: Sources) -> Provenance: ...

    def compute(self, tables: Tables, form: Form, reserved: Reserved) -> Product: ...

    def completed(self, product: Product, form: Form, tables: Callable[[], Tables], reserved: Reserved) -> Product:
        """A product that was made for another form, with whatever this one needs."""

    def reply(self, product: Product, form: Form) -> Response | Drawing: ...


class Deferrer(Protocol):
    """Where a call goes to become a job."""

    async def defer(self, request: Request, decode: Decode, make: Callable[[Any], Call]) -> Response: ...
