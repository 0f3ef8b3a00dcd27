"""Hypotheses written over the names of estimates: linear, joint, or nonlinear by the delta method."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from estimators.arrays import Floats
from estimators.core.inference.estimates import Estimates
from estimators.core.records import Alternative, BootstrapInference, Key, Number, Test
from estimators.data.column import Column
from estimators.data.dialects import name_advice
from estimators.data.table import Table
from estimators.errors import InvalidFormula, UnknownColumn, blame
from estimators.formula.derivative import derivative
from estimators.formula.evaluate import Scope
from estimators.formula.functions import SMOOTH
from estimators.formula.parser import Parser
from estimators.formula.syntax import (
    COMPARISONS,
    Binary,
    Call,
    Literal,
    Name,
    Names,
    Node,
    Sum,
    as_names,
    bare,
    label,
    names_in,
    walk,
    with_children,
)
from estimators.formula.terms import expand
from estimators.formula.tokens import NameFinder, syntax_error
from estimators.notes import Note
from estimators.runtime.budget import check_deadline, check_size

_IGNORED = re.compile(r"[\s`]")
_NAME_CHARACTER = re.compile(r"[\w.]")


@dataclass(frozen=True, slots=True, kw_only=True)
class Hypothesis:
    """One restriction also has an estimate, which is its left side minus its right, and that estimate's own test."""

    hypothesis: Key[str]
    estimate: Number | None = None
    std_error: Number | None = None
    statistic: Number | None = None
    p_value: Number | None = None
    conf_low: Number | None = None
    conf_high: Number | None = None
    df: Number | None = None
    wald: Test
    lr: Test | None = None
    lm: Test | None = None
    bootstrap: BootstrapInference | None = None


@dataclass(frozen=True, slots=True)
class Restrictions:
    """Expressions over the estimates that a hypothesis sets to zero."""

    text: str
    expressions: tuple[Node, ...]

    @property
    def linear(self) -> bool:
        slopes = (derivative(node, Name(name)) for node in self.expressions for name in names_in(node))
        return not any(map(names_in, slopes))

    def at(self, names: Sequence[str], values: Floats) -> tuple[Floats, Floats]:
        """The expressions (..., q) and their derivatives (..., q, k) at `values` (..., k)."""
        place = {name: position for position, name in enumerate(names)}
        scope = Scope(Table(place, lambda name: Column("number", values[..., place[name], None], missing=None), 1))
        check_size(len(self.expressions), len(names))
        levels = np.empty((*values.shape[:-1], len(self.expressions)))
        jacobian = np.zeros((*levels.shape, len(names)))
        for row, node in enumerate(self.expressions):
            levels[..., row, None] = scope.numbers(node)
            for name in names_in(node):
                check_deadline()
                jacobian[..., row, place[name], None] = scope.numbers(derivative(node, Name(name)))
        return levels, jacobian

    def estimates(self, estimates: Estimates) -> Estimates:
        names = [label(node) for node in self.expressions]
        return estimates.transformed(names, *self.at(estimates.names, estimates.values))


def parse_hypothesis(text: str, estimates: Estimates, families: Mapping[str, Sequence[str]]) -> Restrictions:
    """`a = b = 0` and `a = 0, b = 0` are both joint; a side such as `C(year)` stands for each of its terms."""
    parser = Parser(text, find_name=_name_finder(text, [*estimates.names, *families]))
    expressions: list[Node] = []
    while not expressions or parser.accept(","):
        sides = [parser.expression()]
        while parser.accept("="):
            sides.append(parser.expression())
        match sides:
            case [Binary("==", left, right)]:
                sides = [left, right]
            case [only]:
                sides = [only, Literal(0)]
        members = [member for side in sides for member in _members(side, estimates, families)]
        expressions += [_restriction(member, members[-1], estimates.names) for member in members[:-1]]
    parser.finish()
    return Restrictions(text, tuple(dict.fromkeys(expressions)))


def wald_tests(
    hypotheses: Names,
    estimates: Estimates,
    families: Mapping[str, Sequence[str]] | None = None,
    level: float = 0.95,
    alternative: Alternative = "two_sided",
    degrees: Sequence[float] | None = None,
) -> tuple[tuple[Hypothesis, ...] | None, tuple[Note, ...]]:
    """Each hypothesis tested, or None if there are none; and a note for each that cannot be.

    Where the estimates differ in their `degrees` of freedom, a hypothesis takes the fewest among those that it names.
    """
    results, notes = [], []
    for index, text in enumerate(as_names(hypotheses)):
        with blame(f"hypotheses.{index}"):
            restrictions = parse_hypothesis(text, estimates, families or {})
            restricted = restrictions.estimates(estimates)
        if degrees is not None:
            named = {name for node in restrictions.expressions for name in names_in(node)}
            fewest = min(df for name, df in zip(estimates.names, degrees, strict=True) if name in named)
            restricted = replace(restricted, df=fewest)
        wald = restricted.wald(text)
        columns = restricted.rows(level, alternative).columns if len(restricted.names) == 1 else {}
        row = {name: column[..., 0][()] for name, column in columns.items() if name != "term"}
        results.append(Hypothesis(hypothesis=text, wald=wald, **row))
        if np.isnan(wald.statistic).any():
            cause = (
                "it rests on a dropped term, or is not finite at the estimates"
                if not np.isfinite(restricted.values).all()
                else "its restrictions repeat each other, or the covariance has too little rank for them"
            )
            notes.append(Note("degenerate_inference", f"'{text}' cannot be tested: {cause}."))
    return tuple(results) or None, tuple(notes)


def _members(side: Node, estimates: Estimates, families: Mapping[str, Sequence[str]]) -> list[Node]:
    node = bare(side)
    if isinstance(node, Call) and node.function == "L":
        return [Name(label(term[0]), position=node.position) for term in expand(node)[0]]
    if not (isinstance(node, Name) and node.name in families and node.name not in estimates.names):
        return [side]
    family = set(families[node.name])
    positions = [position for position, name in enumerate(estimates.names) if name in family]
    return [Name(estimates.names[position]) for position in estimates.estimated(positions) or positions]


def _restriction(left: Node, right: Node, names: Sequence[str]) -> Node:
    def resolved(part: Node) -> Node:
        return Literal(math.pi, "pi") if part == Name("pi") and "pi" not in names else with_children(part, resolved)

    node = resolved(Sum((("+", left), ("-", right))))
    for part in walk(node):
        match part:
            case Name(name) if name not in names:
                raise _unknown_term(name, part.position, names)
            case Call(function) if function not in (*SMOOTH, "ifelse"):
                raise _unknown_term(label(part), part.position, names)
            case Binary(":"):
                raise _unknown_term(label(part), part.position, names)
            case Binary(operator) if operator in COMPARISONS:
                mend = "Write '=', and set alternative to 'less' or 'greater' for a one-sided test."
                raise syntax_error(f"A hypothesis has '{operator}'", part.position, mend)
            case Binary("^", Name(name), power) if f"I({label(part)})" in names:
                mend = (
                    f"Write I({label(part)}) for the term, or ({name})^{label(power)} for a power of the coefficient."
                )
                raise syntax_error(f"'{label(part)}' has two readings", part.position, mend)
    if not names_in(node):
        raise InvalidFormula(f"A restriction names no term. Write one such as: {names[-1] if names else 'x'} = 0.")
    return node


def _unknown_term(name: str, position: int | None, names: Sequence[str]) -> UnknownColumn:
    return UnknownColumn(f"The model has no term '{name}'. {name_advice(name, names)}", position=position, column=name)


def _name_finder(text: str, names: Sequence[str]) -> NameFinder:
    """Terms such as `C(year)[1981]` lie outside the grammar, so are matched whole, ignoring spaces and backticks."""
    spellings: dict[str, list[str]] = {}
    for name in names:
        parts = name.split(":")
        for spelling in (name, re.sub(r"\bC\(", "factor(", name), ":".join(parts[::-1]) if len(parts) == 2 else name):
            spellings.setdefault(_IGNORED.sub("", spelling), []).append(name)
    lengths = sorted({len(spelling) for spelling in spellings if spelling}, reverse=True)
    places = [place for place, character in enumerate(text) if not _IGNORED.match(character)]
    squeezed, index = "".join(text[place] for place in places), {place: rank for rank, place in enumerate(places)}

    def find(start: int) -> tuple[str, int] | None:
        first = index.get(start + (text[start] == "`"))
        for length in lengths if first is not None else ():
            assert first is not None
            matches = spellings.get(squeezed[first : first + length]) if first + length <= len(places) else None
            if matches is None:
                continue
            end = places[first + length - 1] + 1
            typed = text[start:end]
            if typed.count("`") % 2:
                if text[end : end + 1] != "`":
                    continue
                end += 1
            elif _NAME_CHARACTER.match(text, end - 1) and _NAME_CHARACTER.match(text, end):
                continue
            # A bare numeral is a number, even beside a column named 2020.
            if re.fullmatch(r"[0-9.]+", typed):
                continue
            exact = typed.replace("`", "")
            if text[end : end + 1] == "[":
                closing = text.find("]", end)
                raise _unknown_term(exact + text[end : closing + 1], start + 1, names)
            return (exact if exact in matches else matches[0]), end
        return None

    return find
