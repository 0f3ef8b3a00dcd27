"""Files of JSON and JSON Lines.

Decoded values take several times the memory of their text, so a column stays JSON until it is used.
"""

import re
from functools import partial
from typing import Any

import msgspec

from estimators.data.table import common_length
from estimators.errors import InvalidData
from estimators.runtime.budget import check_deadline
from service.data.limits import check_shape, reserve_peak
from service.data.readers.inline import json_failure, json_table
from service.data.readers.json_numbers import member
from service.data.readers.json_survey import check_json
from service.data.readers.raw import Content, Format, RawTable, Reading
from service.settings import Settings

_OBJECT = re.compile(rb"\s*\{")
_BATCH = 4096
_decode = msgspec.json.decode


def read_json(text: Content, settings: Settings) -> RawTable:
    check_json(text, settings, request=False)
    try:
        if not _OBJECT.match(text):
            return _records(_decode(text, type=list[msgspec.Raw]), "json", settings)
        lines = msgspec.json.Decoder(msgspec.Raw).decode_lines(text)
        members = _decode(lines[0], type=dict[str, msgspec.Raw])
        openings = {bytes(memoryview(cells)[:1]) for cells in members.values()}
        if len(lines) > 1 or openings.isdisjoint((b"[", b"{")):
            return _records(lines, "json_lines", settings)
        if openings != {b"["}:
            return json_table(_decode(text), settings)
        # One column at a time is decoded, to check it and to count its rows.
        rows = common_length({name: len(member(cells)) for name, cells in members.items()})
        check_shape(rows, len(members), settings)
        return RawTable({name: partial(member, cells) for name, cells in members.items()}, rows, Reading(format="json"))
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InvalidData(
            f"The file cannot be read as JSON: {json_failure(error)}. "
            "Mend it there: JSON has no comments, and null for NaN."
        ) from None


def _records(records: list[msgspec.Raw], kind: Format, settings: Settings) -> RawTable:
    """Each batch of records is turned into a piece of JSON for each of its columns."""
    pieces: dict[str, dict[int, bytes]] = {}
    for start in range(0, len(records), _BATCH):
        check_deadline()
        batch = json_table([_decode(record) for record in records[start : start + _BATCH]], settings)
        width = len(pieces.keys() | batch.columns.keys())
        check_shape(len(records), width, settings)
        # A key that a record leaves out is written here as "null,".
        reserve_peak(5 * len(records) * width)
        for name, cells in batch.columns.items():
            pieces.setdefault(name, {})[start] = msgspec.json.encode(cells())
    columns = {name: partial(_joined, parts, len(records)) for name, parts in pieces.items()}
    return RawTable(columns, len(records), Reading(format=kind))


def _joined(pieces: dict[int, bytes], rows: int) -> list[Any]:
    cells: list[Any] = [None] * rows
    for start, piece in pieces.items():
        cells[start : start + _BATCH] = _decode(piece)
    return cells
