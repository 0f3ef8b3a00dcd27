"""A derivation, as a call."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec
from fastapi import Response

from estimators.derive import derive
from estimators.derive.steps import action_of
from estimators.errors import EstimandError, InvalidRequest, blame
from service.analyses.answers import JSON, json_response
from service.analyses.calls import CallKind, Form, Product, Reserved, Tables
from service.analyses.datasets import PendingDataset
from service.analyses.storing import Provenance
from service.data.sources import Sources, sent_digest, without_tables
from service.derive.inputs import Inputs, Room, SavedInputs, Scorer
from service.derive.origins import origins_of, table_field
from service.errors import NotFound
from service.http.negotiation import preferred
from service.schemas.derive import DeriveRequest, DeriveStep
from service.schemas.validation import validate


class DeriveCall:
    """It gets its models and limits when it reads its tables or, in a job, from what was `saved` then."""

    kind: CallKind = "derivation"
    path = "datasets/derive"

    def __init__(self, given: Any, saved: SavedInputs | None = None) -> None:
        self._fields = validate(DeriveRequest, given)
        self._steps = [_plain_step(index, step) for index, step in enumerate(self._fields.steps)]
        self._saved = saved
        self._inputs: Inputs | None = None

    def negotiate(self, accept: str, part: str | None) -> Form:
        if part is not None:
            raise InvalidRequest("A dataset has no parts. Get its rows from /v1/datasets/{id}/rows.", field="part")
        return Form(preferred(accept, [JSON]))

    def tables(self, sources: Sources) -> Tables:
        tables, scorers = sources.several(self._data(), self._fields.read), {}
        for index, step in enumerate(self._fields.steps):
            if step.predict is not None:
                with blame(f"steps.{index}.predict.model"):
                    stored = sources.storage.models.open(sources.owner, step.predict.model)
                scorers[step.predict.model] = Scorer(stored.model, stored.read)
        self._inputs = Inputs(Room.of(sources), scorers)
        return tables

    def inputs(self) -> Inputs:
        if self._inputs is None:
            assert self._saved is not None
            self._inputs = Inputs.restored(self._saved)
        return self._inputs

    def provenance(self, sources: Sources) -> Provenance:
        """The `request` has the fields of the description, and the `meaning` is each table's, by its field."""
        read, data = self._fields.read, self._data()
        meaning = {
            field: sources.meaning(own) if isinstance(own, str) or read is None else read.meaning
            for field, own in data.items()
        }
        request = {"data": self._fields.data, "steps": self._steps}
        request |= {} if read is None else {"read": read.model_dump(exclude_none=True)}
        contents = {field: _content(own, sources) for field, own in data.items()}
        recipe = [self._with_tables(contents), contents["data"], request.get("read")]
        sha256 = hashlib.sha256(msgspec.json.encode(recipe, enc_hook=sent_digest, order="sorted")).hexdigest()
        return Provenance({"request": without_tables(request), "sha256": sha256}, meaning)

    def compute(self, tables: Tables, form: Form, reserved: Reserved) -> Product:
        inputs, steps = self.inputs(), self._with_tables(tables)
        for step in steps:
            if "predict" in step:
                step["predict"] = step["predict"] | {"model": inputs.scorers[step["predict"]["model"]]}
        room = inputs.room
        derived = derive(tables["data"], steps, check_step=room.check_step, check_result=room.check_result)
        dataset = PendingDataset(
            id=reserved.dataset_id,
            columns={name: derived.table.stored(name) for name in derived.table.names},
            steps=derived.steps,
            origins=origins_of(derived.table, self._steps, tables),
            expires_in=self._fields.expires_in,
        )
        return Product(result=None, dataset=dataset)

    def completed(self, product: Product, form: Form, tables: Callable[[], Tables], reserved: Reserved) -> Product:
        return product

    def reply(self, product: Product, form: Form) -> Response:
        return json_response(product.result, 201, {"Location": f"/v1/datasets/{product.result['id']}"})

    def _data(self) -> dict[str, Any]:
        """Each table as the request gives it, by its field."""
        data = {"data": self._fields.data}
        for index, step in enumerate(self._steps):
            if field := table_field(index, step):
                data[field] = step["append"] if "append" in step else step["join"]["data"]
        return data

    def _with_tables(self, tables: Any) -> list[dict[str, Any]]:
        """The steps, with what `tables` has under each one's field in the place of its table."""
        steps = [dict(step) for step in self._steps]
        for index, step in enumerate(steps):
            if field := table_field(index, step):
                step |= (
                    {"append": tables[field]} if "append" in step else {"join": step["join"] | {"data": tables[field]}}
                )
        return steps


def _plain_step(index: int, step: DeriveStep) -> dict[str, Any]:
    """Its tables are not dumped, which would copy them cell by cell."""
    plain = step.model_dump(exclude_none=True, exclude_unset=True, exclude={"append": True, "join": {"data"}})
    if step.append is not None:
        plain["append"] = step.append
    if step.join is not None:
        plain["join"]["data"] = step.join.data
    try:
        action_of(plain)
    except EstimandError as error:
        error.place_in(f"steps.{index}")
        raise
    return plain


def _content(data: Any, sources: Sources) -> Any:
    """What tells a table apart: for a stored dataset, not its id but its file and how that was read."""
    # An example has only its name, and a dataset may have been deleted since it was opened.
    with suppress(NotFound):
        if isinstance(data, str):
            description = sources.storage.datasets.describe(sources.owner, data)
            return [sources.storage.sha256(sources.owner, data), description.get("read"), description.get("meaning")]
    return data
