"""Any result, laid out as tables. The layout follows its records' annotations, so it knows no analysis."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

from estimators.core.display.grid import Cell, Grid, Series, stars
from estimators.core.display.labels import interval_labels, label_of, statistic_labels
from estimators.core.display.plain import Document
from estimators.core.display.shapes import (
    is_a,
    is_records,
    is_scalar,
    is_vector,
    marked,
    matrix_names,
    name_of,
    vector_groups,
)
from estimators.core.records import Margin, Role, Row, Test, VcovInfo
from estimators.notes import Note
from estimators.runtime.budget import check_deadline

Fields: TypeAlias = Mapping[str, Any]

_MARKS = ("", ".", "*", "**", "***")
_LEVELS = (0.1, 0.05, 0.01, 0.001)
_LEGEND = "Signif. codes: 0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"
_TEST_FIELDS = ("statistic", "distribution", "df", "p_value", "null")


@dataclass(frozen=True, slots=True)
class Section:
    """`path` is its place in the JSON. `facts` and `notes` have a column of keys and a column of values."""

    path: str
    kind: Literal["table", "matrix", "facts", "notes"]
    grid: Grid


@dataclass(frozen=True, slots=True)
class Report:
    title: str
    sections: Sequence[Section]


@dataclass(frozen=True, slots=True)
class _Place:
    path: tuple[str, ...]
    request: Fields | None

    def at(self, *steps: object) -> "_Place":
        return replace(self, path=(*self.path, *map(str, steps)))

    def section(self, kind: Any, columns: Sequence[Series], footer: Sequence[str] = ()) -> Section:
        # Only the first step is ours; later ones may be users' names.
        title = ": ".join([*(step.replace("_", " ").capitalize() for step in self.path[:1]), *self.path[1:]])
        return Section(".".join(self.path), kind, Grid(title, columns, footer=footer))


def report_of(document: Fields, request: Fields | None = None) -> Report:
    """The request, where there is one, gives the title its formula and the columns their level and alternative."""
    method = str(document.get("method") or (request or {}).get("method", ""))
    subject = (request or {}).get("formula") or (request or {}).get("variable") or (request or {}).get("outcome")
    sections = _record(document, _Place((), request), skipped=("method", "version"))
    return Report(f"{method}: {subject}" if subject else method, list(sections))


def _record(record: Fields, place: _Place, skipped: Collection[str] = ()) -> Iterator[Section]:
    """Its main rows come first, then the record's own numbers, then each of its parts, and notes last."""
    parts = {
        key: value for key, value in _for_people(record).items() if key not in skipped and value not in (None, [], {})
    }
    vcov = next((value for value in parts.values() if is_a(value, VcovInfo)), None)
    inference = statistic_labels(vcov, place.request)
    for key in marked(record, Role.SILENT):
        if is_records(parts.get(key)) and is_a(parts[key][0], Row):
            yield from _records(parts.pop(key), place.at(key), inference, legend=True)
    notes = [key for key, value in parts.items() if is_records(value) and is_a(value[0], Note)]
    names = [key for key in parts if key in marked(record, Role.FACTS) or is_scalar(parts[key])]
    own = {key: parts.pop(key) for key in sorted(names, key=lambda key: is_a(parts[key], VcovInfo))}
    # Normal inference has no degrees of freedom to show.
    if facts := {key: value for key, value in _flat(own) if value != math.inf or key in own}:
        yield place.section("facts", [Series("term", "", list(facts)), Series("value", "", list(facts.values()))])
    vectors = [key for key in parts if is_vector(parts[key])]
    yield from _vectors(record, vectors, place)
    # The statistics of fit come before the longer parts.
    for key in sorted((key for key in parts if key not in (*vectors, *notes)), key="fit".__ne__):
        yield from _part(record, key, place.at(key), inference)
    for key in notes:
        codes, messages = ([note[field] for note in parts[key]] for field in ("code", "message"))
        yield place.at(key).section("notes", [Series("term", "", codes), Series("value", "", messages)])


def _part(record: Fields, key: str, place: _Place, inference: Mapping[str, str]) -> Iterator[Section]:
    check_deadline()
    value = record[key]
    if is_a(value, Test):
        yield _tests({key: value}, place)
    elif is_a(value, Row):
        yield from _records([value], place, {})
    elif isinstance(value, Mapping):
        if all(is_a(item, Test) for item in value.values()):
            yield _tests(value, place)
        else:
            yield from _record(value, place)
    elif is_records(value) and is_a(value[0], Test):
        keys = marked(value[0], Role.KEY)
        yield _tests({name_of(test): {key: test[key] for key in test if key not in keys} for test in value}, place)
    elif is_records(value):
        yield from _records(value, place, inference if is_a(value[0], Margin) else {})
    else:
        down, across = matrix_names(record, key)
        columns = [Series("value", name, cells) for name, cells in zip(across, zip(*value, strict=True), strict=True)]
        yield place.section("matrix", [Series("term", "", down), *columns])


def _records(
    records: Sequence[Fields], place: _Place, labels: Mapping[str, str], legend: bool = False
) -> Iterator[Section]:
    """One table of the flat fields, one of all the tests, and then what else each record holds."""
    # A plain mapping has no keys to declare, and is named by its first field.
    named = bool(marked(records[0], Role.KEY)) or not isinstance(records[0], Document)
    rows: list[dict[str, Cell]] = []
    tests: dict[str, Fields] = {}
    nested: list[tuple[str, Fields, list[str]]] = []
    for number, record in enumerate(map(_for_people, records), 1):
        flat = [key for key, value in record.items() if _is_flat(value)]
        rows.append(dict(_flat({key: record[key] for key in flat})))
        if len(flat) < len(record):
            name, own = name_of(record) or str(number), [key for key in record if is_a(record[key], Test)]
            tests |= {f"{name}: {key}": record[key] for key in own}
            nested.append((name, record, [*flat, *own]))
    keys = list(dict.fromkeys(key for row in rows for key in row))
    labels = {**interval_labels(place.request), **labels}
    columns = [Series(key, labels.get(key, label_of(key)), [row.get(key) for row in rows]) for key in keys]
    footer = []
    if "p_value" in keys and "std_error" in keys:
        marks = [_MARKS[stars(record.get("p_value"), _LEVELS)] for record in records]
        columns.insert(keys.index("p_value") + 1, Series("", "", marks))
        footer = [_LEGEND] if any(marks) and legend else []
    if not named:
        columns.insert(0, Series("row", "row", range(1, len(records) + 1)))
    if len(columns) > 1:
        yield place.section("table", columns, footer)
    if tests:
        yield _tests(tests, place.at("tests"))
    for name, record, shown in nested:
        yield from _record(record, place.at(name), skipped=shown)


def _tests(tests: Mapping[str, Fields], place: _Place) -> Section:
    rows = [
        dict(_flat({**test, "df": ", ".join(f"{df:.10g}" for df in test.get("df", ()) if df is not None)}))
        for test in tests.values()
    ]
    keys = dict.fromkeys([*_TEST_FIELDS[:-1], *(key for row in rows for key in row if key != "null"), "null"])
    columns = [Series(key, label_of(key), [row.get(key) for row in rows]) for key in keys]
    return place.section("table", [Series("term", "", list(tests)), *columns])


def _vectors(record: Fields, names: Sequence[str], place: _Place) -> Iterator[Section]:
    for axis, keys in vector_groups(record, names):
        positions = range(axis.first, axis.first + len(record[keys[0]]))
        columns = [Series(key, label_of(key), record[key]) for key in keys]
        yield place.at(keys[0]).section("table", [Series(axis.name, axis.name, positions), *columns])


def _for_people(record: Fields) -> Fields:
    if not (isinstance(record, Document) and (details := marked(record, Role.DETAIL))):
        return record
    return Document(record.kind, {key: value for key, value in record.items() if key not in details})


def _flat(record: Fields, prefix: str = "") -> Iterator[tuple[str, Cell]]:
    for key, value in record.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", ", ".join(map(str, value)) if isinstance(value, list) else value


def _is_flat(value: Any) -> bool:
    """Whether a field of a record can stand in that record's row."""
    if isinstance(value, dict):
        return not is_a(value, Row) and all(map(is_scalar, value.values()))
    return not isinstance(value, list) or all(isinstance(item, str) for item in value)
