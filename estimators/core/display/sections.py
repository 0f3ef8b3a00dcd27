"""Any result, laid out as tables. The layout follows its records' annotations, so it knows no analysis."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

from estimators.core.display.grid import STAR_LEVELS, Cell, Grid, Series, shown_cell, star_legend, stars, text_of
from estimators.core.display.labels import (
    distribution_label,
    interval_labels,
    label_in,
    label_of,
    name_of_test,
    statistic_labels,
)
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
from estimators.core.records import Interval, Margin, Role, Row, Test, VcovInfo
from estimators.notes import Note
from estimators.runtime.budget import check_deadline

Fields: TypeAlias = Mapping[str, Any]
Kind: TypeAlias = Literal["table", "matrix", "facts", "prose", "notes"]

_TEST_FIELDS = ("statistic", "distribution", "df", "p_value", "null")


@dataclass(frozen=True, slots=True)
class Section:
    """`path` is its place in the JSON. `facts`, `prose` and `notes` have a column of names and a column of values."""

    path: str
    kind: Kind
    grid: Grid

    @property
    def sentences(self) -> list[str]:
        pairs = zip(*(column.cells for column in self.grid.columns), strict=True)
        return [f"{name}: {text_of(value)}" if name else text_of(value) for name, value in pairs]


@dataclass(frozen=True, slots=True)
class Report:
    title: str
    sections: Sequence[Section]


@dataclass(frozen=True, slots=True)
class _Place:
    """`titles` has the steps of the `path` as a person calls them."""

    request: Fields | None
    for_people: bool
    path: tuple[str, ...] = ()
    titles: tuple[str, ...] = ()

    def at(self, step: str, title: str) -> "_Place":
        return replace(self, path=(*self.path, step), titles=(*self.titles, title))

    def field(self, record: Fields, key: str) -> "_Place":
        return self.at(key, label_in(record, key) if self.path else label_of(key))

    def marked(self, record: Fields, role: Role) -> list[str]:
        """Marks that are for people alone."""
        return marked(record, role) if self.for_people else []

    def without_details(self, record: Fields) -> Fields:
        if not (isinstance(record, Document) and (details := self.marked(record, Role.DETAIL))):
            return record
        return Document(record.kind, {key: value for key, value in record.items() if key not in details})

    def section(self, kind: Kind, columns: Sequence[Series], footer: Sequence[str] = ()) -> Section:
        return Section(".".join(self.path), kind, Grid(": ".join(self.titles), columns, footer=footer))

    def pairs(self, kind: Kind, names: Sequence[str], values: Sequence[Cell]) -> Section:
        heading = "Note" if kind == "notes" else "Value"
        return self.section(kind, [Series("term", "", names), Series("value", heading, values)])


def report_of(document: Fields, request: Fields | None = None, *, for_people: bool = True) -> Report:
    """The request, where there is one, gives the title its formula and the columns their level and alternative.

    A report that is not `for_people` has every field, under its name in the JSON.
    """
    method = str(document.get("method") or (request or {}).get("method", ""))
    subject = (request or {}).get("formula") or (request or {}).get("variable") or (request or {}).get("outcome")
    in_title = ["variable"] if for_people and subject and document.get("variable") == subject else []
    sections = _record(document, _Place(request, for_people), skipped=("method", "version", *in_title))
    return Report(f"{method}: {subject}" if subject else method, list(sections))


def _record(record: Fields, place: _Place, skipped: Collection[str] = ()) -> Iterator[Section]:
    """What leads comes first, then the estimates, the record's own numbers, its other parts, and notes last."""
    shown = place.without_details(record)
    parts = {key: value for key, value in shown.items() if key not in skipped and value not in (None, [], {})}
    vcov = next((value for value in record.values() if is_a(value, VcovInfo)), None)
    inference = statistic_labels(vcov, place.request)
    silent = [key for key in marked(record, Role.SILENT) if key in parts]
    estimates = [key for key in parts if _holds_estimates(parts[key]) and (place.for_people or key in silent)]
    for key in (*place.marked(record, Role.LEAD), *estimates):
        if parts.pop(key, None) is not None:
            yield from _part(record, key, place.field(record, key), inference)
    notes = [key for key, value in parts.items() if is_records(value) and is_a(value[0], Note)]
    own = sorted((key for key in parts if _is_fact(record, key, place)), key=lambda key: is_a(parts[key], VcovInfo))
    yield from _facts(record, own, place)
    vectors = [key for key in parts if is_vector(parts[key]) and key not in own]
    yield from _vectors(record, vectors, place)
    # The statistics of fit, and the tests, come before the longer parts.
    others = (key for key in parts if key not in (*own, *vectors, *notes))
    for key in sorted(others, key=lambda key: (key != "fit", place.for_people and key not in silent)):
        yield from _part(record, key, place.field(record, key), inference)
    for key in notes:
        codes, messages = ([note[field] for note in parts[key]] for field in ("code", "message"))
        yield place.field(record, key).pairs("notes", codes, messages)


def _holds_estimates(value: Any) -> bool:
    first = value[0] if is_records(value) else value
    return is_a(first, Row) or is_a(first, Interval)


def _is_fact(record: Fields, key: str, place: _Place) -> bool:
    value = record[key]
    if isinstance(value, list):
        return key in place.marked(record, Role.FACTS) or (place.for_people and isinstance(value[0], str))
    return key in marked(record, Role.FACTS) or (is_scalar(value) and key not in place.marked(record, Role.PROSE))


def _facts(record: Fields, names: Sequence[str], place: _Place) -> Iterator[Section]:
    # Normal inference has no degrees of freedom to show.
    flat = _flat({name: record[name] for name in names})
    facts = {key: value for key, value in flat if value != math.inf or key in names}
    if facts and place.for_people:
        bounds = interval_labels(place.request)
        labels = [bounds.get(key) or label_in(record, key) for key in facts]
        yield place.pairs("facts", labels, [shown_cell(value, key) for key, value in facts.items()])
    elif facts:
        yield place.pairs("facts", list(facts), list(facts.values()))


def _part(record: Fields, key: str, place: _Place, inference: Mapping[str, str]) -> Iterator[Section]:
    check_deadline()
    value = record[key]
    if isinstance(value, str):
        yield place.pairs("prose", [""], [value])
    elif is_a(value, Test):
        yield from _tests([("", key, value)], place)
    elif _holds_estimates(value):
        rows = value if is_records(value) else [value]
        # Other rows, such as odds ratios, have a statistic that is not their estimate over their error.
        usual = key in (*marked(record, Role.SILENT), *marked(record, Role.LEAD)) or is_a(rows[0], Margin)
        yield from _records(rows, place, inference if usual else {})
    elif isinstance(value, Mapping):
        if all(is_a(item, Test) for item in value.values()):
            yield from _tests([("", name, test) for name, test in value.items()], place)
        else:
            yield from _record(value, place)
    elif is_records(value) and is_a(value[0], Test):
        keys = marked(value[0], Role.KEY)
        tests = [(name_of(test), "", {name: test[name] for name in test if name not in keys}) for test in value]
        yield from _tests(tests, place)
    elif is_records(value):
        yield from _records(value, place, {})
    else:
        down, across = matrix_names(record, key)
        columns = [Series("value", name, cells) for name, cells in zip(across, zip(*value, strict=True), strict=True)]
        yield place.section("matrix", [Series("term", "", down), *columns])


def _records(records: Sequence[Fields], place: _Place, labels: Mapping[str, str]) -> Iterator[Section]:
    """One table of the flat fields, their prose, a table of all the tests, and then what else each record holds."""
    rows: list[dict[str, Cell]] = []
    prose: list[tuple[str, str]] = []
    tests: list[tuple[str, str, Fields]] = []
    nested: list[tuple[str, Fields, list[str]]] = []
    for number, record in enumerate(map(place.without_details, records), 1):
        said = place.marked(record, Role.PROSE)
        flat = [key for key, value in record.items() if _is_flat(value) and key not in said]
        rows.append(dict(_flat({key: record[key] for key in flat})))
        if len(flat) < len(record):
            name = name_of(record) or str(number)
            own = [key for key in record if is_a(record[key], Test)]
            prose += [(name, record[key]) for key in said]
            tests += [(name, key, record[key]) for key in own]
            nested.append((name, record, [*flat, *said, *own]))
    table = _table(records, rows, place, labels)
    parts = [part for name, record, shown in nested for part in _record(record, place.at(name, name), skipped=shown)]
    # Where each record has estimates of its own, as an equation has, its statistics follow them.
    last = place.for_people and any(map(_holds_estimates, (records[0][key] for key in marked(records[0], Role.SILENT))))
    if last:
        yield from parts
    if len(table.grid.columns) > 1:
        yield table
    if prose:
        yield place.pairs("prose", *zip(*prose, strict=True))
    if tests:
        yield from _tests(tests, place.at("tests", "Tests"))
    if not last:
        yield from parts


def _table(
    records: Sequence[Fields], rows: Sequence[Mapping[str, Cell]], place: _Place, labels: Mapping[str, str]
) -> Section:
    keys = list(dict.fromkeys(key for row in rows for key in row))
    # A list that is empty in some records, and nested in the others, makes no column.
    keys = [key for key in keys if not place.for_people or any(row.get(key, "") != "" for row in rows)] or keys
    labels = {"term": "", **interval_labels(place.request), **labels}
    columns = [Series(key, labels.get(key, label_in(records[0], key)), [row.get(key) for row in rows]) for key in keys]
    footer = []
    if "p_value" in keys and "std_error" in keys:
        marks = ["*" * stars(record.get("p_value"), STAR_LEVELS) for record in records]
        columns.insert(keys.index("p_value") + 1, Series("", "", marks))
        footer = [star_legend(STAR_LEVELS)] if any(marks) else []
    # A plain mapping has no keys to declare, and is named by its first field.
    if isinstance(records[0], Document) and not marked(records[0], Role.KEY):
        columns.insert(0, Series("row", "", range(1, len(records) + 1)))
    return place.section("table", columns, footer)


def _tests(tests: Sequence[tuple[str, str, Fields]], place: _Place) -> Iterator[Section]:
    """Each test comes with the name of the record that owns it, if any, and its own."""

    def degrees(test: Fields) -> str:
        given = (df for df in test.get("df", ()) if df is not None)
        return ", ".join(f"{round(df, 2) if place.for_people else df:.10g}" for df in given)

    rows = [dict(_flat({**test, "df": degrees(test)})) for _, _, test in tests]
    more = list(dict.fromkeys(key for row in rows for key in row if key not in _TEST_FIELDS))

    def table(at: _Place, names: Sequence[str], keys: Sequence[str], own: Sequence[Mapping[str, Cell]]) -> Section:
        columns = [Series(key, label_of(key), [row.get(key) for row in own]) for key in keys]
        return at.section("table", [Series("term", "", names), *columns])

    if not place.for_people:
        names = [": ".join(filter(None, (owner, name))) for owner, name, _ in tests]
        yield table(place, names, [*_TEST_FIELDS[:-1], *more, "null"], rows)
        return
    names = [name_of_test(owner, name, test) for owner, name, test in tests]
    for row in rows:
        row["distribution"] = distribution_label(str(row["distribution"]), str(row["df"]))
    # One more figure that every test has needs no table of its own.
    beside = more if len(more) == 1 and all(more[0] in row for row in rows) else []
    yield table(place, names, ["statistic", "distribution", "p_value", *beside, "null"], rows)
    if more and not beside:
        places = [index for index, row in enumerate(rows) if not row.keys().isdisjoint(more)]
        yield table(place.at("details", "Details"), [names[at] for at in places], more, [rows[at] for at in places])


def _vectors(record: Fields, names: Sequence[str], place: _Place) -> Iterator[Section]:
    for axis, keys in vector_groups(record, names):
        positions = range(axis.first, axis.first + len(record[keys[0]]))
        columns = [Series(key, label_in(record, key), record[key]) for key in keys]
        title = columns[0].label if len(keys) == 1 else f"By {axis.name}"
        yield place.at(keys[0], title).section("table", [Series(axis.name, label_of(axis.name), positions), *columns])


def _flat(record: Fields, prefix: str = "") -> Iterator[tuple[str, Cell]]:
    for key, value in record.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", _listed(value) if isinstance(value, list) else value


def _listed(items: Collection[Any]) -> str:
    return ", ".join(f"[{_listed(item.values())}]" if isinstance(item, Mapping) else text_of(item) for item in items)


def _is_flat(value: Any) -> bool:
    """Whether a field of a record can stand in that record's row."""
    if isinstance(value, dict):
        return not is_a(value, Row) and all(map(is_scalar, value.values()))
    return not isinstance(value, list) or all(isinstance(item, str) for item in value)
