"""Any result, laid out as tables. The layout follows the shapes in its plain document, so it knows no analysis."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

from estimators.core.display.grid import Cell, Grid, Series, stars
from estimators.core.display.labels import interval_labels, label_of, statistic_labels, vector_index
from estimators.runtime.budget import check_deadline

Document: TypeAlias = Mapping[str, Any]

_MARKS = ("", ".", "*", "**", "***")
_LEVELS = (0.1, 0.05, 0.01, 0.001)
_LEGEND = "Signif. codes: 0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"
_NOT_TABLES = ("version", "plots", "histogram")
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
    method: str
    request: Document | None

    def at(self, *steps: object) -> "_Place":
        return replace(self, path=(*self.path, *map(str, steps)))

    def section(self, kind: Any, columns: Sequence[Series], footer: Sequence[str] = ()) -> Section:
        # Only the first step is ours; later ones may be users' names.
        title = ": ".join([*(step.replace("_", " ").capitalize() for step in self.path[:1]), *self.path[1:]])
        return Section(".".join(self.path), kind, Grid(title, columns, footer=footer))


def report_of(document: Document, request: Document | None = None) -> Report:
    """The request, where there is one, gives the title its formula and the columns their level and alternative."""
    method = str(document.get("method", ""))
    subject = (request or {}).get("formula") or (request or {}).get("variable") or (request or {}).get("outcome")
    body = {key: value for key, value in document.items() if key != "method"}
    return Report(f"{method}: {subject}" if subject else method, list(_record(body, _Place((), method, request))))


def is_test(value: Any) -> bool:
    return isinstance(value, Mapping) and isinstance(value.get("null"), str) and "statistic" in value


def is_row(value: Any) -> bool:
    return isinstance(value, Mapping) and isinstance(value.get("term"), str) and "estimate" in value


def _record(record: Document, place: _Place) -> Iterator[Section]:
    """Coefficients come first, then the record's own numbers, then each of its parts, and notes last."""
    parts = {key: value for key, value in record.items() if key not in _NOT_TABLES and value not in (None, [], {})}
    inference = statistic_labels(record.get("vcov"), place.request)
    if _is_records(parts.get("coefficients")):
        yield from _records(parts.pop("coefficients"), place.at("coefficients"), inference)
    if vcov := parts.pop("vcov", None):
        parts["vcov"] = {key: value for key, value in vcov.items() if value != math.inf}
    own = {key: parts.pop(key) for key in list(parts) if key in ("vcov", "absorbed") or _is_scalar(parts[key])}
    if own:
        facts = dict(_flat(own))
        yield place.section("facts", [Series("term", "", list(facts)), Series("value", "", list(facts.values()))])
    notes = parts.pop("notes", None)
    yield from _vectors({key: parts.pop(key) for key in list(parts) if _is_vector(parts[key])}, place)
    for key in sorted(parts, key="fit".__ne__):
        yield from _part(parts[key], place.at(key), record, inference if key == "margins" else {})
    if notes:
        codes, messages = ([note[key] for note in notes] for key in ("code", "message"))
        yield place.at("notes").section("notes", [Series("term", "", codes), Series("value", "", messages)])


def _part(value: Any, place: _Place, parent: Document, labels: Mapping[str, str]) -> Iterator[Section]:
    check_deadline()
    if is_test(value):
        yield _tests({place.path[-1]: value}, place)
    elif is_row(value):
        yield from _records([value], place, labels)
    elif isinstance(value, Mapping):
        if all(map(is_test, value.values())):
            yield _tests(value, place)
        else:
            yield from _record(value, place)
    elif _is_records(value):
        yield from _records(value, place, labels)
    else:
        yield _matrix(value, place, parent)


def _records(records: Sequence[Document], place: _Place, labels: Mapping[str, str]) -> Iterator[Section]:
    """One table of the flat fields, one of all the tests, and then what else each record holds."""
    first = next(iter(records[0]), "")
    named = isinstance(records[0].get(first), str) or first in ("level", "step", "row", "lag")
    names = [record.get(first) for record in records] if named else range(1, len(records) + 1)
    rows: list[dict[str, Cell]] = []
    tests: dict[str, Document] = {}
    nested: list[tuple[object, Document]] = []
    for name, record in zip(names, records, strict=True):
        deep = {key: value for key, value in record.items() if not _is_flat(value)}
        rows.append(dict(_flat({key: value for key, value in record.items() if key not in deep})))
        tests |= {f"{name}: {key}": deep.pop(key) for key in list(deep) if is_test(deep[key])}
        nested += [(name, deep)] if deep else []
    keys = list(dict.fromkeys(key for row in rows for key in row))
    labels = {**interval_labels(place.request), **labels}
    columns = [Series(key, labels.get(key, label_of(key)), [row.get(key) for row in rows]) for key in keys]
    if not named:
        columns.insert(0, Series("row", "row", names))
    footer = []
    if "p_value" in keys and "std_error" in keys:
        marks = [_MARKS[stars(record.get("p_value"), _LEVELS)] for record in records]
        columns.insert(keys.index("p_value") + 1 + (not named), Series("", "", marks))
        footer = [_LEGEND] if any(marks) and place.path[-1] == "coefficients" else []
    if len(columns) > 1:
        yield place.section("table", columns, footer)
    if tests:
        yield _tests(tests, place.at("tests"))
    for owner, inner in nested:
        yield from _record(inner, place.at(owner))


def _tests(tests: Mapping[str, Document], place: _Place) -> Section:
    rows = [
        dict(_flat({**test, "df": ", ".join(f"{df:.10g}" for df in test.get("df", ()) if df is not None)}))
        for test in tests.values()
    ]
    keys = dict.fromkeys([*_TEST_FIELDS[:-1], *(key for row in rows for key in row if key != "null"), "null"])
    columns = [Series(key, label_of(key), [row.get(key) for row in rows]) for key in keys]
    return place.section("table", [Series("term", "", list(tests)), *columns])


def _vectors(vectors: Mapping[str, Sequence[Cell]], place: _Place) -> Iterator[Section]:
    """Lists that run along the same index stand side by side. One with no index of its own joins one as long."""
    groups: dict[tuple[str, int, int], list[str]] = {}
    known = {len(cells): index for key, cells in vectors.items() if (index := vector_index(key, place.method))}
    for key, cells in vectors.items():
        index = vector_index(key, place.method) or known.get(len(cells), ("position", 1))
        groups.setdefault((*index, len(cells)), []).append(key)
    for (axis, start, length), keys in groups.items():
        columns = [Series(key, label_of(key), vectors[key]) for key in keys]
        yield place.at(keys[0]).section("table", [Series(axis, axis, range(start, start + length)), *columns])


def _matrix(rows: Sequence[Sequence[Cell]], place: _Place, parent: Document) -> Section:
    width = len(rows[0])
    known = [row["term"] for row in parent.get("coefficients", ())] or parent.get("variables") or ()
    if len(known) == len(rows) == width and _is_vector(known):
        down = across = list(map(str, known))
    else:
        down, across = ([str(position + 1) for position in range(count)] for count in (len(rows), width))
    columns = [Series("value", name, cells) for name, cells in zip(across, zip(*rows, strict=True), strict=True)]
    return place.section("matrix", [Series("term", "", down), *columns])


def _flat(record: Document, prefix: str = "") -> Iterator[tuple[str, Cell]]:
    for key, value in record.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", ", ".join(map(str, value)) if isinstance(value, list) else value


def _is_scalar(value: Any) -> bool:
    return not isinstance(value, list | dict)


def _is_flat(value: Any) -> bool:
    """Whether a field of a record can stand in that record's row."""
    if isinstance(value, dict):
        return not is_row(value) and all(map(_is_scalar, value.values()))
    return not isinstance(value, list) or all(isinstance(item, str) for item in value)


def _is_vector(value: Any) -> bool:
    return isinstance(value, list) and _is_scalar(value[0])


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and isinstance(value[0], Mapping)
