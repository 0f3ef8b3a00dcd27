"""The variables behind a model's columns, and what those columns become when the variables take other values."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from estimators.arrays import Floats
from estimators.data.column import Column, Level, level_text
from estimators.data.comparison import find_date, find_level
from estimators.data.matching import level_places, unseen_level
from estimators.data.table import Table
from estimators.errors import InvalidData, InvalidRequest, UnknownColumn, listing, suggestion
from estimators.formula.column_functions import statistics_by_row
from estimators.formula.derivative import ONE, ZERO, derivative
from estimators.formula.design import Design
from estimators.formula.encoding import Encoding, Factor, Part
from estimators.formula.evaluate import Scope
from estimators.formula.functions import STEPS, SUMMARIES, is_of_a_column
from estimators.formula.sample import Sample
from estimators.formula.syntax import (
    COMPARISONS,
    Binary,
    Call,
    Group,
    Name,
    Node,
    Sum,
    Unary,
    is_lag,
    label,
    names_in,
    walk,
    with_children,
)
from estimators.lazy import lazy


@dataclass(frozen=True)
class FittedVariable:
    """What the fitted rows showed of a variable, which a few new rows cannot: a category's `levels`, whether it is
    0 or 1, and whether absorbed effects hold its main effect."""

    levels: Column | None
    binary: bool
    absorbed: bool


@dataclass(frozen=True)
class Variable:
    """`column` has the sample's rows. A category has `levels`, each with its value in the column.

    `title` names it in results. A variable that is `tested` stands in a condition, where its mean would make no sense.
    """

    name: str
    title: str
    column: Column
    levels: Mapping[str, float] | None
    reference: int
    tested: bool
    fitted: FittedVariable | None = None

    @lazy
    def binary(self) -> bool:
        return self.levels is None and (_is_binary(self.column) if self.fitted is None else self.fitted.binary)

    @property
    def distinct(self) -> Column | None:
        return None if self.levels is None else self.column.holding(np.array(list(self.levels.values())), missing=None)

    def absorbed(self, design: Design | None) -> bool:
        """Whether the effects hold its main effect: it never varies within the levels of one, or has slopes there."""
        if self.fitted is not None or design is None:
            return self.fitted is not None and self.fitted.absorbed
        trending = {design.sample.table.find(name) for _, node in design.formula.trends for name in names_in(node)}
        return self.name in trending or any(effect.fixes(self.column.values) for effect in design.effects)

    def held(self, values: Floats | float) -> Column:
        return self.column.holding(np.asarray(values, dtype=np.float64))

    def read(self, value: Level) -> Column:
        """A value as a user wrote it."""
        if self.levels is not None and (distinct := self.distinct) is not None:
            place = find_level(distinct, value)
            if place is None:
                cause = f"'{level_text(value)}' is not a level of '{self.name}' in the rows used."
                raise InvalidData(f"{cause} Choose from {listing(self.levels)}.", field="at", column=self.name)
            return self.held(distinct.values[place])
        dated = self.column.kind == "date"
        if isinstance(value, str):
            codes = {label: code for code, label in self.column.traits.value_labels}
            number = find_date(self.column, value) if dated else codes.get(value)
        else:
            number = None if dated else float(value)
        if number is None or not math.isfinite(number):
            wanted = "a date such as '2020-01-31'" if dated else "a number"
            raise InvalidRequest(f"at gives '{self.name}' the value '{value}'. Give {wanted}.", field="at")
        return self.held(number)


class Variables(Mapping[str, Variable]):
    """The variables of an encoding, in order of appearance. `nodes` has each factor written over their names.

    A lag or a difference is a variable of its own. So is a comparison, when it is the only way in which a quantity
    enters and that quantity is not among those `moved` (None for all): the quantity has no derivative to report.
    On new rows, the variables keep what was `fitted`. Functions of a column are written over their `statistics`,
    which hold still as the variables move.
    """

    def __init__(
        self,
        encoding: Encoding,
        sample: Sample,
        moved: Sequence[str] | None,
        fitted: Mapping[str, FittedVariable] | None = None,
    ) -> None:
        self.encoding, self.sample, self._fitted = encoding, sample, fitted or {}
        self._sources: dict[str, Node] = {}
        self.statistics: dict[str, Column] = {}
        self._nodes_with(set())
        if moved is not None:
            self._nodes_with(self._flat() - {sample.table.find(name) for name in moved})

    def __getitem__(self, name: str) -> Variable:
        return self._variables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables)

    def __len__(self) -> int:
        return len(self._variables)

    def named(self, text: str) -> Variable:
        """The variable that a key of `at` means."""
        name = self.sample.table.find(text) or text.replace(" ", "")
        if name not in self:
            mend = suggestion(text, self) if self else "Remove it."
            raise UnknownColumn(f"The model has no variable '{text}'. {mend}", field="at", column=text)
        return self[name]

    def entered(self, name: str) -> list[int]:
        """The positions of the columns that a variable enters."""
        factors = set(self.factors[name])
        return [place for place, parts in enumerate(self.encoding.columns) if any(f in factors for f, _ in parts)]

    def jumps(self, name: str) -> bool:
        """Whether a variable stands in a comparison, or in a function that moves in steps."""
        parts = (part for factor in self.factors[name] for part in walk(self.nodes[factor]))
        jumps = (
            part for part in parts if _is_test(part) and not (isinstance(part, Call) and part.function == "is_missing")
        )
        return any(name in names_in(part) for part in jumps)

    def _nodes_with(self, flat: set[str]) -> None:
        def leaf(node: Node) -> Node | None:
            if isinstance(node, Name):
                name = self.sample.table.find(node.name)
                if name is None or self.sample.scope.is_constant(node.name):
                    return node
            elif _stands_alone(node) or (flat and _is_test(node) and flat.intersection(moving_in(node))):
                name = label(node)
            elif isinstance(node, Call) and is_of_a_column(node):
                return self._over_statistics(node, leaf)
            else:
                return None
            self._sources.setdefault(name, node)
            return Name(name)

        def moving_in(node: Node) -> list[str]:
            return names_in(
                _rewritten(node.first, leaf) if isinstance(node, Call) else _rewritten(node, leaf, inside=True)
            )

        self.nodes = {factor: _rewritten(factor.node, leaf) for factor in self.encoding.factors}
        self.factors: dict[str, list[Factor]] = {}
        for factor, node in self.nodes.items():
            for name in filter(self._sources.__contains__, names_in(node)):
                self.factors.setdefault(name, []).append(factor)
        self._variables = {name: self._variable(name) for name in self.factors}

    def _over_statistics(self, node: Call, leaf: Callable[[Node], Node | None]) -> Node:
        names = []
        for place, values in enumerate(statistics_by_row(self.sample.scope, node)):
            names.append(Name(f"{label(node)} {place}"))
            self.statistics[names[-1].name] = Column("number", values[self.sample.rows])
        if node.function in SUMMARIES:
            if (like := self.sample.whole(node)).kind != "number" or like.labels is not None:
                self.statistics[names[0].name] = self.sample.column(node)
            return names[0]
        x = Group(_rewritten(node.first, leaf))
        if node.function == "standardize":
            return Group(Binary("/", Group(Sum((("+", x), ("-", names[0])))), names[1]))
        if node.function == "winsorize":
            return Call("least", (Call("greatest", (x, names[0])), names[1]))
        return Group(Sum((("+", ONE), *(("+", Group(Binary(">", x, edge))) for edge in names))))

    def _flat(self) -> set[str]:
        return {
            name
            for name, variable in self.items()
            if variable.tested
            and all(f.levels or derivative(self.nodes[f], Name(name)) == ZERO for f in self.factors[name])
            and not (variable.levels or variable.binary)
        }

    def _variable(self, name: str) -> Variable:
        source, factors = self._sources[name], self.factors[name]
        column, fitted = self.sample.column(source), self._fitted.get(name)
        tested = any(name in names_in(test) for factor in factors for test in _conditions(self.nodes[factor]))
        own = next((factor for factor in factors if factor.levels and self.nodes[factor] == Name(name)), None)
        inside = (_rewritten(self.nodes[f], lambda node: ZERO if _is_test(node) else None) for f in factors if f.levels)
        known = None if fitted is None else fitted.levels
        if known is not None:
            column = self._recoded(name, column, known)
        elif fitted is not None and column.kind == "text":
            # Where the fit had numbers, this names the cell that is none.
            column.numbers(name)
        if column.kind == "text" or any(name in names_in(node) for node in inside):
            # A level keeps its dummy when its rows were dropped as separated.
            present = (known or (own and own.distinct) or column.distinct()).values
            levels = {level_text(column.level_name(value)): float(value) for value in present}
            title, reference = (own.name, own.reference) if own else (name, 0)
            return Variable(name, title, column, levels, reference, tested, fitted)
        if column.labels is not None:
            column = Column("number", column.numbers(name))
        term = next((f.name for f in factors if _is_test(source) and self.nodes[f] == Call("I", (Name(name),))), name)
        return Variable(name, term, column, None, 0, tested, fitted)

    def _recoded(self, name: str, column: Column, known: Column) -> Column:
        places, present = level_places(column, known), ~np.isnan(column.values)
        if (unseen := present & (places < 0)).any():
            level = level_text(column.level_name(column.values[np.argmax(unseen)]))
            raise unseen_level(name, level, self.sample.first_row(unseen), known)
        return known.holding(np.where(present, known.values[places], np.nan))


def fitted_variables(encoding: Encoding, design: Design) -> dict[str, FittedVariable]:
    """Of every variable that margins may report, whichever are moved."""
    variables = {**Variables(encoding, design.sample, None), **Variables(encoding, design.sample, ())}
    return {
        name: FittedVariable(variable.distinct, variable.binary, variable.absorbed(design))
        for name, variable in variables.items()
    }


class Setting:
    """The columns when the variables hold `values`. Each is (n,), or one number where it is the same in every row.

    With `average`, each factor that still varies is replaced by that average of it: a category by its shares.
    """

    def __init__(
        self,
        variables: Variables,
        values: Mapping[str, Column],
        average: Callable[[Floats], float] | None = None,
        parent: "tuple[Setting, set[Factor]] | None" = None,
    ) -> None:
        self.variables, self.values, self._average, self._parent = variables, values, average, parent
        columns = {**variables.statistics, **values}
        self._scope = Scope(Table(columns, columns.__getitem__, variables.sample.size))
        self._factors: dict[Factor, Floats] = {}
        self._shares: dict[Part, float] = {}

    def changed(self, name: str, column: Column) -> "Setting":
        parent = self, set(self.variables.factors[name])
        return Setting(self.variables, {**self.values, name: column}, self._average, parent)

    def column(self, parts: Sequence[Part]) -> Floats | float:
        product: Floats | float = 1.0
        for position, part in enumerate(parts):
            values = self.part(*part)
            product = product * values if position else values
            if np.ndim(product) == 0 and product == 0:
                break
        return product

    def slope(self, parts: Sequence[Part], name: str) -> Floats | float:
        """The derivative of a column in a variable, by the product rule."""
        total: Floats | float = 0.0
        for position, (factor, level) in enumerate(parts):
            node = ZERO if level is not None else derivative(self.variables.nodes[factor], Name(name))
            if node != ZERO:
                others = self.column([*parts[:position], *parts[position + 1 :]])
                total = total + self._settled(self._scope.numbers(node)) * others
        return total

    def part(self, factor: Factor, level: int | None) -> Floats | float:
        if self._parent is not None and factor not in self._parent[1]:
            return self._parent[0].part(factor, level)
        if (factor, level) in self._shares:
            return self._shares[factor, level]
        if factor not in self._factors:
            node = self.variables.nodes[factor]
            self._factors[factor] = self._scope.numbers(node) if level is None else self._codes(factor, node)
        values = self._settled(self._factors[factor] if level is None else 1.0 * (self._factors[factor] == level))
        if isinstance(values, float):
            self._shares[factor, level] = values
        return values

    def _settled(self, values: Floats) -> Floats | float:
        if values.ndim == 0:
            return np.float64(values)
        return values if self._average is None else self._average(values)

    def _codes(self, factor: Factor, node: Node) -> Any:
        column = self._scope.evaluate(node)
        assert factor.distinct is not None
        codes = level_places(column, factor.distinct).reshape(column.values.shape)
        if (codes < 0).any():
            raise InvalidData(
                f"Margins would take '{factor.name}' to a level that the model was not fitted on. "
                "Put that category in a column of its own.",
                field="margins",
            )
        return codes


def _is_binary(column: Column) -> bool:
    # A few rows rule out most quantities.
    parts = column.values[:64], column.values
    return column.kind != "date" and all(((part == 0) | (part == 1) | np.isnan(part)).all() for part in parts)


def _stands_alone(node: Node) -> bool:
    return is_lag(node) or (isinstance(node, Call) and node.function == "rank")


def _is_test(node: Node) -> bool:
    if isinstance(node, Call):
        return node.function in STEPS
    return isinstance(node, Binary) and node.operator in (*COMPARISONS, "in")


def _conditions(node: Node) -> Iterator[Node]:
    for part in walk(node):
        if isinstance(part, Call) and part.function == "ifelse":
            yield part.first
        elif _is_test(part) or (isinstance(part, Unary | Binary) and part.operator in ("not", "and", "or")):
            yield part


def _rewritten(node: Node, replace: Callable[[Node], Node | None], inside: bool = False) -> Node:
    """With each outermost node that `replace` answers for replaced; `inside` spares the node itself."""
    replacement = None if inside else replace(node)
    return replacement or with_children(node, lambda child: _rewritten(child, replace))
