"""JSON, and the three shapes in which it holds a table."""

from functools import partial
from itertools import chain
from typing import Any

from estimators.data.table import common_length
from estimators.errors import InvalidData
from service.data.limits import check_shape
from service.data.readers.json_numbers import NumberList
from service.data.readers.raw import RawTable, Reading
from service.settings import Settings

_JSON = Reading(format="json")


def json_failure(error: Exception) -> str:
    return str(error).removeprefix("JSON is malformed: ")


def json_table(data: Any, settings: Settings) -> RawTable:
    shapes = set(map(type, data.values() if isinstance(data, dict) else data if isinstance(data, list) else [data]))
    columns: dict[str, Any]
    if isinstance(data, dict) and shapes <= {list, NumberList}:
        columns, rows = dict(data), common_length({name: len(cells) for name, cells in data.items()})
    elif isinstance(data, dict) and shapes == {dict}:
        keys = _row_keys(data)
        columns, rows = {name: partial(_by_key, cells, keys) for name, cells in data.items()}, len(keys)
    elif isinstance(data, list) and shapes <= {dict}:
        names = dict.fromkeys(chain.from_iterable(data))
        check_shape(len(data), len(names), settings)
        columns, rows = {name: partial(_field, data, name) for name in names}, len(data)
    else:
        raise InvalidData('The data is not a table. Send columns, {"x": [1, 2]}, or records, [{"x": 1}, {"x": 2}].')
    check_shape(rows, len(columns), settings)
    return RawTable(columns, rows, _JSON)


def _field(records: list[dict[str, Any]], name: str) -> list[Any]:
    return [record.get(name) for record in records]


def _by_key(cells: dict[str, Any], keys: list[str]) -> list[Any]:
    return list(map(cells.get, keys))


def _row_keys(columns: dict[str, dict[str, Any]]) -> list[str]:
    """In the order given, unless that is an accident: a first column with gaps, or keys sorted as text (1, 10, 2)."""
    keys = list(dict.fromkeys(chain.from_iterable(columns.values())))
    accidental = len(keys) > len(next(iter(columns.values()))) or keys == sorted(keys)
    return sorted(keys, key=lambda key: (len(key), key)) if accidental and all(map(str.isdecimal, keys)) else keys
