"""The statistics under a table's estimates, found by their paths in the results."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from estimators.core.display.labels import label_of, name_of_test
from estimators.core.display.shapes import is_a, is_records, is_scalar, name_of
from estimators.core.inference.hypotheses import Hypothesis
from estimators.core.records import INTERNAL, Row, Test
from estimators.errors import InvalidRequest, suggestion
from estimators.formula.syntax import squeezed
from service.schemas.tables import TablesRequest
from service.tables.columns import ComparedModel
from service.tables.terms import Labels

_USUAL = ("nobs", "r_squared", "adj_r_squared", "r_squared_within", "pseudo_r_squared", "log_likelihood")
# A path may leave out these first steps.
_OWNERS = ("", "fit.", "tests.", "vcov.", "hypotheses.")
# The number that stands for a whole record.
_MAIN = ((Test, "statistic"), (Row, "estimate"))
_RELATION = re.compile("[=<>]")


@dataclass(frozen=True, slots=True, kw_only=True)
class TableStatistic:
    """A row under the estimates, with a value for each column. `name` is as in the request."""

    name: str
    label: str
    values: Sequence[float | int | str | bool | None]
    is_p_value: bool = field(metadata=INTERNAL)


@dataclass(frozen=True, slots=True)
class _Found:
    """`words` say what it is, and `entries` whose: a first stage's term, or a clustering's column."""

    value: Any
    words: tuple[str, ...] = ()
    entries: tuple[str, ...] = ()
    is_p_value: bool = False

    def under(self, word: str) -> "_Found":
        return _Found(self.value, (word, *self.words) if word else self.words, self.entries, self.is_p_value)

    def of(self, entry: str) -> "_Found":
        return _Found(self.value, self.words, (entry, *self.entries), self.is_p_value)


def statistics_of(models: Sequence[ComparedModel], request: TablesRequest) -> list[TableStatistic]:
    """A path through a list gives a row for each of its entries."""
    labels, rows = Labels(request.labels), list[TableStatistic]()
    for index, path in enumerate(_USUAL if request.statistics is None else request.statistics):
        by_model = [{found.entries: found for found in _in_model(model, path)} for model in models]
        examples = {entries: found for own in by_model for entries, found in own.items()}
        if not examples and request.statistics is not None:
            raise InvalidRequest(_absence(models, path), field=f"statistics.{index}")
        for entries, example in examples.items():
            words = request.labels.get(path, " ".join(example.words))
            # Alone, an entry goes without saying once the user has named the row.
            whose = () if path in request.labels and len(examples) == 1 else entries
            label = f"{words} ({', '.join(map(labels.of, whose))})" if whose else words
            values = [own[entries].value if entries in own else None for own in by_model]
            rows.append(TableStatistic(name=path, label=label, values=values, is_p_value=example.is_p_value))
    return rows


def _in_model(model: ComparedModel, path: str) -> list[_Found]:
    if path == "outcome_mean":
        return [] if model.outcome_mean is None else [_Found(model.outcome_mean, ("Mean of the outcome",))]
    return next(filter(None, (list(_follow(model.result, squeezed(owner + path))) for owner in _OWNERS)), [])


def _follow(value: Any, path: str) -> Iterator[_Found]:
    if is_records(value):
        yield from _among({name_of(entry): entry for entry in value}, path)
    elif isinstance(value, Mapping) and not path:
        yield from _whole(value)
    elif isinstance(value, Mapping):
        for key, rest in _steps(value, path):
            item = value[key]
            word = name_of_test("", key, item) if is_a(item, Test) else label_of(key)
            for found in _follow(item, rest):
                if key == "p_value":
                    found = _Found(found.value, is_p_value=True)
                yield found.under("" if f"{key}." in _OWNERS else word)
    elif is_scalar(value) and not path:
        yield _Found(value)


def _among(entries: Mapping[str, Any], path: str) -> Iterator[_Found]:
    """The entry that the path names, or else each of them."""
    for name, rest in _steps(entries, path) or [(name, path) for name in entries]:
        yield from (found.of(name) for found in _follow(entries[name], rest))


def _whole(record: Mapping[str, Any]) -> Iterator[_Found]:
    if is_a(record, Hypothesis):
        # The test that the stars would follow: the wild bootstrap's, or that of the model's alternative.
        p_value = record.get("bootstrap", {}).get("p_value", record.get("p_value", record["wald"]["p_value"]))
        yield _Found(p_value, ("p-value",), is_p_value=True)
    elif main := [name for kind, name in _MAIN if is_a(record, kind)]:
        yield _Found(record[main[0]])
    elif type(record) is dict:
        yield from _among(record, "")


def _steps(names: Mapping[str, Any], path: str) -> list[tuple[str, str]]:
    """The name that the path starts with, and the rest of it. Names may hold dots, so the longest is taken."""
    starts = [name for name in names if name and f"{path}.".startswith(f"{squeezed(name)}.")]
    return [(name, path[len(squeezed(name)) + 1 :]) for name in sorted(starts, key=len)[-1:]]


def _absence(models: Sequence[ComparedModel], path: str) -> str:
    if _RELATION.search(path):
        return f"No model tests '{path[:80]}'. Add it to the hypotheses of each model that should."
    if path == "outcome_mean":
        return "No model has a mean of its outcome: it is text, or was not stored. Remove it, or fit them again."
    known = dict.fromkeys(name for model in models for name in _paths(model.result))
    return f"No model has the statistic '{path[:80]}'. {suggestion(path, [*known, 'outcome_mean'])}"


def _paths(result: Mapping[str, Any]) -> Iterator[str]:
    for key, value in result.items():
        inner = value[0] if is_records(value) else value
        if is_scalar(value):
            yield key
        elif isinstance(inner, Mapping):
            yield from (f"{key}.{name}" for name in inner)
