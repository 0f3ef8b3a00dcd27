"""The columns of a table: from a new fit, or from a stored one."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, get_args, get_type_hints

from estimators.core.display.plain import Document
from estimators.core.display.shapes import is_a, is_records, marked, name_of
from estimators.core.records import INTERNAL, Alternative, Role, Row, once_a_kind
from estimators.errors import InvalidRequest
from estimators.formula.parser import Parser
from estimators.formula.syntax import label
from service.analyses.analysis import Analysis
from service.analyses.answers import document_of
from service.analyses.fitted_rows import absorbed_in, outcome_means
from service.catalogue import find_analysis

# The fields of a request that a table reports.
_SETTINGS = ("where", "key", "weights", "weight_type", "offset", "response", "level", "formula")


@dataclass(frozen=True, slots=True, kw_only=True)
class ComparedModel:
    """A column of the table: a model, or one equation of a system. `result` is what its own endpoint answers."""

    name: str
    analysis: str
    outcome: str | None
    alternative: Alternative
    result: Mapping[str, Any]
    # The rows that the table may show, by their names in it.
    rows: Mapping[str, Mapping[str, Any]] = field(metadata=INTERNAL)
    settings: Mapping[str, Any] = field(metadata=INTERNAL)
    absorbed: Sequence[str] = field(metadata=INTERNAL)
    # The dummies of each term that has some.
    families: Mapping[str, Sequence[str]] = field(metadata=INTERNAL)
    outcome_mean: float | None = field(metadata=INTERNAL)


@dataclass(frozen=True, slots=True, kw_only=True)
class Fitted:
    """All that a table needs of a model, however it came by it."""

    analysis: str
    request: Mapping[str, Any]
    result: Mapping[str, Any]
    absorbed: Sequence[str]
    families: Mapping[str, Sequence[str]]
    outcome_means: Mapping[str, float]

    @classmethod
    def new(cls, analysis: Analysis, arguments: Mapping[str, Any], result: Any, model_id: str | None) -> "Fitted":
        fit = getattr(result, "source", None)
        return cls(
            analysis=analysis.path,
            request=arguments,
            result=document_of(result, analysis.method, typed=True, model=model_id),
            absorbed=absorbed_in(result),
            families={} if fit is None else fit.families,
            outcome_means=outcome_means(result),
        )

    @classmethod
    def stored(cls, kept: Mapping[str, Any]) -> "Fitted":
        kind = get_type_hints(find_analysis(kept["analysis"], "model").function)["return"]
        return cls(
            analysis=kept["analysis"],
            request=kept["request"],
            result=_typed(kept["result"], kind),
            absorbed=kept["absorbed"] or (),
            families=kept["families"],
            outcome_means=kept["outcome_means"] or {},
        )

    def columns(self, name: str, show: str) -> Iterator[ComparedModel]:
        result = self.result
        # A result may be made of several, as a system is of its equations.
        members = [part for key in marked(result, Role.SILENT) if is_records(result[key]) for part in result[key]]
        equations = [part for part in members if not is_a(part, Row)]
        common = {
            key: result[key] for key in ("method", "nobs", "vcov", "hypotheses", "model", "notes") if key in result
        }
        for part in equations:
            yield self._column(
                f"{name}: {name_of(part)}", common | _own_rows(result, part) | part, show, f"{name_of(part)}."
            )
        if not equations:
            yield self._column(name, result, show, "")

    def _column(self, name: str, part: Mapping[str, Any], show: str, prefix: str) -> ComparedModel:
        """A system's own names for the terms of an equation start with `prefix`."""
        if show not in part:
            mend = "Fit it with margins" if show == "margins" else "Choose an analysis that has some"
            raise InvalidRequest(f"{self.analysis} gave no {show} to show. {mend}.", field="analysis")
        # A row that stands on its own in the result, as an overall effect does, is shown too.
        rows = (*part[show], *(value for value in part.values() if is_a(value, Row)))
        outcome = part["outcome"] if prefix else _outcome(self.request)
        means = self.outcome_means
        return ComparedModel(
            name=name,
            analysis=self.analysis,
            outcome=outcome,
            alternative=self.request.get("alternative", "two_sided"),
            result=part,
            rows={name_of(row): row for row in rows},
            settings={key: self.request[key] for key in _SETTINGS if key in self.request},
            absorbed=list(dict.fromkeys([*part.get("absorbed", ()), *self.absorbed])),
            families={
                family.removeprefix(prefix): [term.removeprefix(prefix) for term in terms]
                for family, terms in self.families.items()
                if family.startswith(prefix)
            },
            outcome_mean=means.get(outcome) if prefix else next(iter(means.values()), None),
        )


def _own_rows(result: Any, member: Mapping[str, Any]) -> dict[str, Any]:
    """Where one list holds the estimates of all the members, a member's are those that have its keys."""
    keys = {key: member[key] for key in marked(member, Role.KEY)}
    rows = [row for row in result.get(result.kind.main_part, ()) if is_a(row, Row) and keys.items() <= row.items()]
    return {"coefficients": [Document(Row, row) for row in rows]} if rows else {}


def _outcome(request: Mapping[str, Any]) -> Any:
    if "formula" in request:
        return label(Parser(request["formula"], formula=True).expression())
    return request.get("outcome", request.get("variable"))


def _typed(value: Any, hint: Any) -> Any:
    """A stored result's JSON as the document that it was. Null stood for a number that was not finite."""
    if isinstance(value, list):
        return [_typed(item, hint) for item in value]
    if not isinstance(value, dict):
        return math.nan if value is None else value
    inner = _inner(hint)
    if isinstance(inner, type) and dataclasses.is_dataclass(inner):
        return Document(inner, {key: _typed(item, _hints(inner).get(key)) for key, item in value.items()})
    return {key: _typed(item, get_args(inner)[-1] if get_args(inner) else None) for key, item in value.items()}


def _inner(hint: Any) -> Any:
    """The record or the mapping that a hint holds, within any lists and options."""
    arguments = get_args(hint)
    return _inner(arguments[0]) if arguments and getattr(hint, "__origin__", None) not in (Mapping, dict) else hint


@once_a_kind
def _hints(kind: Any) -> dict[str, Any]:
    return get_type_hints(kind)
