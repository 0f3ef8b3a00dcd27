"""From any form of `data` to a table."""

import hashlib
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from fastapi import Request

from estimators.data.column import Column, level_text
from estimators.data.table import Table
from estimators.errors import InvalidData, InvalidRequest, UnknownColumn, blame, suggestion
from service.access import owner_of
from service.data.examples import example_table
from service.data.readers.files import Upload, read_file
from service.data.readers.inline import json_table
from service.data.readers.raw import NO_OPTIONS, RawTable, without_codes
from service.data.stored.model_file import OpenModel
from service.data.stored.storage import Storage
from service.errors import NotFound
from service.schemas.base import TABLE_FIELDS, Schema
from service.schemas.reading import ReadOptions
from service.settings import Settings

_SENT = "(sent with the request)"
# The formats that each of these options applies to. The others apply to all.
_FORMATS = {
    "sheet": {"excel"},
    "separator": {"csv"},
    "member": {"zip"},
    "encoding": {"csv", "json", "json_lines", "spss", "sas"},
    **{option: {"csv", "excel"} for option in ("header_row", "footer_rows", "skip_rows", "last_row")},
}


@dataclass(frozen=True, slots=True)
class Sources:
    """The tables that one caller can reach."""

    storage: Storage
    owner: str
    settings: Settings

    def tables(self, fields: Schema, like: Table | None = None) -> dict[str, Table]:
        """The tables in a request's fields. Text in `data`, or else in `like`, is text in `predict` and `future`."""
        values, tables, sent = vars(fields), dict[str, Table](), list[RawTable]()
        options = values.get("read") or NO_OPTIONS
        for name in TABLE_FIELDS:
            if name in values and (name == "data" or values[name] is not None):
                with blame(name):
                    if isinstance(values[name], str):
                        tables[name] = self._named(values[name])
                    else:
                        read = self.read if name == "data" else partial(self._read_new, beside_data=bool(sent))
                        sent.append(read(values[name], options))
                        inherited = _with_defaults(options, self.meaning(values["data"]))
                        tables[name] = sent[-1].typed(inherited, like=tables.get("data", like))
        if options is not NO_OPTIONS:
            check_options(options, sent)
        return tables

    def several(self, data: Mapping[str, Any], options: ReadOptions | None) -> dict[str, Table]:
        """Tables that are each typed on their own, by their fields. The options apply to all that were sent."""
        tables, sent = dict[str, Table](), list[RawTable]()
        for field, own in data.items():
            with blame(field):
                if isinstance(own, str):
                    tables[field] = self._named(own)
                else:
                    sent.append(self.read(own, options or NO_OPTIONS))
                    tables[field] = sent[-1].typed(options or NO_OPTIONS)
        if options is not None:
            check_options(options, sent)
        return tables

    def new_rows(self, data: Any, options: ReadOptions | None, model: OpenModel) -> Table:
        """Rows for a stored model. Their cells are read as the fit's were, unless the request says otherwise."""
        with blame("data"):
            sent = [] if isinstance(data, str) else [self.read(data, options or NO_OPTIONS, keep_empty=True)]
            if options is not None:
                check_options(options, sent)
            options = _with_defaults(options or NO_OPTIONS, model.read)
            if not sent:
                return without_missing_codes(self._named(data), options)
            templates = {} if model.model.predictor is None else model.model.predictor.templates
            return sent[0].typed(options, like=Table(templates, templates.__getitem__, 0))

    def meaning(self, data: Any) -> dict[str, Any]:
        """What a stored dataset's cells were declared to mean. It may have been deleted since it was opened."""
        with suppress(NotFound):
            if isinstance(data, str):
                return self.storage.datasets.describe(self.owner, data).get("meaning", {})
        return {}

    def read(self, data: Any, options: ReadOptions, *, keep_empty: bool = False) -> RawTable:
        if isinstance(data, Upload):
            return read_file(data.content, options, self.settings, keep_empty=keep_empty)
        return json_table(data, self.settings)

    def _read_new(self, data: Any, options: ReadOptions, *, beside_data: bool) -> RawTable:
        """Rows to predict at. The rows that are cut from `data` are cut from these only if they are refused whole."""
        if beside_data and (options.skip_rows or options.last_row):
            with suppress(InvalidData):
                return self.read(
                    data, options.model_copy(update={"skip_rows": None, "last_row": None}), keep_empty=True
                )
        return self.read(data, options, keep_empty=True)

    def _named(self, name: str) -> Table:
        if name.startswith("example:"):
            return example_table(name.removeprefix("example:"))
        if name.startswith("ds_"):
            return self.storage.datasets.open(self.owner, name)
        raise InvalidRequest(
            "Text must be a dataset's id or 'example:<name>'. With curl, send a file as -F data=@file."
        )


def _with_defaults(options: ReadOptions, defaults: Mapping[str, Any]) -> ReadOptions:
    return ReadOptions(**{**defaults, **options.model_dump(exclude_none=True)}) if defaults else options


def without_missing_codes(table: Table, options: ReadOptions) -> Table:
    """For a table that was read before the codes were known."""
    listed = options.missing if isinstance(options.missing, dict) else dict.fromkeys(table.names, options.missing)
    codes = {table.find(name): tuple(map(level_text, cells)) for name, cells in listed.items() if cells}

    def cleared(name: str) -> Column:
        return without_codes(table.stored(name), codes[name])

    return table.with_columns({name: partial(cleared, name) for name in codes if name is not None})


def check_options(options: ReadOptions, sent: Collection[RawTable]) -> None:
    """An option that applies to none of the tables that were sent is refused, never ignored."""
    formats: set[str] = {table.reading.format for table in sent}
    packed = {table.reading.compression for table in sent}
    for option in options.model_dump(exclude_none=True):
        if not sent:
            raise InvalidRequest(
                "A stored dataset or an example has been read already. Give 'read' when you upload the file.",
                field="read",
            )
        if (formats | packed).isdisjoint(_FORMATS.get(option, formats)):
            message = f"read.{option} does not apply to data in the format {' or '.join(sorted(formats))}. Remove it."
            raise InvalidRequest(message, field=f"read.{option}")
    tables = [table.typed(NO_OPTIONS) for table in sent]
    by_column = {"types": options.types or (), "missing": options.missing if isinstance(options.missing, dict) else ()}
    for option, names in by_column.items():
        for name in names:
            if not any(name in table for table in tables):
                message = f"read.{option} names '{name[:80]}', which is no column. {suggestion(name, tables[0].names)}"
                raise UnknownColumn(message, field=f"read.{option}", column=name)


def without_tables(fields: dict[str, Any]) -> dict[str, Any]:
    """A request as it is saved. A table's name stays."""
    sent = {name: _SENT for name in TABLE_FIELDS if not isinstance(fields.get(name), str | None)}
    inner = {"models": without_tables, "steps": _step_without_table}
    lists = {
        name: list(map(strip, fields[name])) for name, strip in inner.items() if isinstance(fields.get(name), list)
    }
    return fields | sent | lists


def _step_without_table(step: Any) -> Any:
    # Other calls save their fields before all of them are validated.
    if not isinstance(step, dict):
        return step
    if isinstance(step.get("join"), dict):
        return step | {"join": without_tables(step["join"])}
    return step if isinstance(step.get("append"), str | None) else step | {"append": _SENT}


def sent_digest(table: Any) -> str:
    """Stands in a request's fingerprint for a file, or for a long column that is still text."""
    return hashlib.sha256(table.content if isinstance(table, Upload) else table.raw).hexdigest()


def sources_of(request: Request) -> Sources:
    return Sources(request.app.state.storage, owner_of(request), request.app.state.settings)
