"""The names of a table's terms: which share a row, which were asked for, and how they are labelled."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from estimators.errors import UnknownColumn, suggestion
from estimators.formula.syntax import squeezed
from service.tables.columns import ComparedModel

_DUMMY = re.compile(r"(.+?)\[(.*)\]", re.DOTALL)
_CATEGORY = re.compile(r"C\((.*)\)", re.DOTALL)
_POWER = re.compile(r"I\((\w+\^\d+)\)")
_TIMES = " \N{MULTIPLICATION SIGN} "


def factors_of(name: str, joins: str = ":") -> list[str]:
    """The parts of an interaction's name. A join inside brackets belongs to a call or a level."""
    parts, depth, start = [], 0, 0
    for place, character in enumerate(name):
        depth += (character in "([") - (character in ")]")
        if character in joins and depth == 0:
            parts.append(name[start:place])
            start = place + 1
    return [*parts, name[start:]]


def column_of(factor: str) -> str:
    """`state` for `C(state)`."""
    found = _CATEGORY.fullmatch(factor)
    return found[1] if found else factor


def with_shared_names(models: Sequence[ComparedModel]) -> list[ComparedModel]:
    """`a:b` and `b:a` take the name that came first. So do the dummies of `region` and of `C(region)`."""
    first: dict[tuple[str, ...], str] = {}
    renamed = []
    for model in models:
        # A column's own name may hold a colon.
        quoted = set(re.findall("`([^`]*)`", model.settings.get("formula", "")))
        names = {term: term if term in quoted else first.setdefault(_identity(term), term) for term in model.rows}
        if len(set(names.values())) < len(names):
            names = {term: term for term in names}
        rows = {names[term]: row for term, row in model.rows.items()}
        families = {family: [names.get(term, term) for term in terms] for family, terms in model.families.items()}
        renamed.append(replace(model, rows=rows, families=families))
    return renamed


def chosen_terms(models: Sequence[ComparedModel], wanted: Sequence[str] | None) -> list[str]:
    terms = dict.fromkeys(term for model in models for term in model.rows)
    spellings = {_spelling(term): term for term in terms} if wanted else {}
    for name in wanted or ():
        if name not in terms and _spelling(name) not in spellings:
            raise UnknownColumn(f"No model has the term '{name[:80]}'. {suggestion(name, terms)}", field="terms")
    return list(dict.fromkeys(name if name in terms else spellings[_spelling(name)] for name in wanted or terms))


class Labels:
    """The user's names for things. An interaction or a dummy with no label of its own takes those of its parts."""

    def __init__(self, given: Mapping[str, str]) -> None:
        self._given = given
        self._by_spelling = {_spelling(name): text for name, text in given.items()}

    def of(self, name: str, joins: str = ":") -> str:
        if (own := self._own(name)) is not None:
            return own
        factors = factors_of(name, joins)
        parts = list(map(self._factor, factors))
        return name if parts == factors else _TIMES.join(parts)

    def _own(self, name: str) -> str | None:
        return self._given.get(name, self._by_spelling.get(_spelling(name))) if self._given else None

    def _factor(self, factor: str) -> str:
        if (own := self._own(factor)) is not None:
            return own
        dummy = _DUMMY.fullmatch(factor)
        variable = dummy and (self._own(dummy[1]) or self._own(column_of(dummy[1])))
        return f"{variable}: {dummy[2]}" if dummy and variable else factor


def _identity(term: str) -> tuple[str, ...]:
    dummies = ((_DUMMY.fullmatch(factor), factor) for factor in factors_of(term))
    return tuple(sorted(f"{column_of(dummy[1])}[{dummy[2]}]" if dummy else factor for dummy, factor in dummies))


def _spelling(name: str) -> tuple[str, ...]:
    """What a user may type for a term: any order, any spaces, and `x^2` as the formula has it."""
    return _identity(_POWER.sub(r"\1", squeezed(name)))
