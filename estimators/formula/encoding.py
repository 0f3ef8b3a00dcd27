"""How terms become columns of numbers, on the sample or on new data."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from estimators.arrays import Floats
from estimators.data.column import Column, Level, level_text
from estimators.data.comparison import find_level
from estimators.data.groups import Groups
from estimators.data.labels import suffix_advice
from estimators.errors import InvalidData, InvalidFormula, listing
from estimators.formula.sample import Sample
from estimators.formula.syntax import Call, Name, Node, constant, label
from estimators.formula.terms import Term
from estimators.lazy import lazy
from estimators.runtime.budget import check_size
from estimators.runtime.threads import parallel_map

INTERCEPT = "Intercept"
_FEW_LONE_LEVELS = 10


@dataclass(frozen=True, eq=False)
class Factor:
    """A quantity, or a category with its `levels`. `node` is what to evaluate: the inside of C().

    `distinct` holds the values behind the levels. `named_reference` says that the user chose the reference.
    """

    name: str
    node: Node
    levels: Sequence[Level] | None = None
    distinct: Column | None = None
    reference: int = 0
    named_reference: bool = False

    @classmethod
    def of(cls, node: Node, sample: Sample) -> "Factor":
        inner = variable_of(node)
        column = sample.whole(inner)
        if inner is node and (column.kind != "text" or column.fault is not None):
            return cls(label(node), node)
        name = label(node) if inner is node else f"C({label(inner)})"
        groups = sample.groups(inner)
        if inner is node:
            _refuse_a_level_a_row(sample, groups)
        check_size(groups.count - 1, 0)
        distinct = groups.distinct
        assert distinct is not None
        levels = [distinct.level_name(value) for value in distinct.values]
        wanted = node.argument(1) if isinstance(node, Call) and inner is not node else None
        if wanted is None:
            return cls(name, inner, levels, distinct)
        value = wanted.name.lower() if isinstance(wanted, Name) and column.kind == "boolean" else constant(wanted)
        reference = None if value is None else find_level(distinct, value)
        if reference is not None:
            return cls(name, inner, levels, distinct, reference, named_reference=True)
        raise InvalidData(
            f"The reference {label(wanted)} is not a level of '{label(inner)}' in the rows used. "
            f"Choose from {listing(map(level_text, levels))}, with text in quotes.",
            column=label(inner),
            position=wanted.position,
        )


def _refuse_a_level_a_row(sample: Sample, groups: Groups) -> None:
    """Such text is far more often a quantity that could not be read, such as 186.90K, than a category."""
    alone = groups.sizes == 1
    if np.count_nonzero(alone) > max(_FEW_LONE_LEVELS, sample.size / 2):
        position = int(np.argmax(alone[groups.codes]))
        row, cell = sample.row_number(position), level_text(groups.level(int(groups.codes[position])))
        labels = [level_text(level) for level in groups.levels]
        raise InvalidData(
            f"Column '{groups.name}' holds text, and most rows have a value of their own: row {row} holds "
            f"'{cell[:80]}'. If it is a quantity, write it as plain numbers. {suffix_advice(labels)} "
            f"For a dummy a level, write C({groups.name}).",
            column=groups.name,
            row=row,
        )


# One column is a product of parts: a quantity (level None) or the dummy of one level. The intercept has no parts.
Part: TypeAlias = tuple[Factor, int | None]
PartValues: TypeAlias = Callable[[Factor, int | None], NDArray[Any] | float]


@dataclass(frozen=True)
class Encoding:
    """The recipe of each column."""

    columns: tuple[tuple[Part, ...], ...]

    @lazy
    def names(self) -> tuple[str, ...]:
        return tuple(":".join(_part_name(*part) for part in parts) or INTERCEPT for parts in self.columns)

    @lazy
    def factors(self) -> tuple[Factor, ...]:
        return tuple(dict.fromkeys(factor for parts in self.columns for factor, _ in parts))

    @property
    def families(self) -> dict[str, list[str]]:
        """The names of the dummies of each term that has some: `C(year)` to `C(year)[1981]` and the rest."""
        families: dict[str, list[str]] = {}
        for name, parts in zip(self.names, self.columns, strict=True):
            if any(level is not None for _, level in parts):
                families.setdefault(":".join(factor.name for factor, _ in parts), []).append(name)
        return families

    def fill(self, values: PartValues, out: Floats) -> Floats:
        """Write the columns into `out`, (..., k, n)."""

        def write(index: int) -> None:
            parts, target = self.columns[index], out[..., index, :]
            target[...] = values(*parts[0]) if parts else 1.0
            for part in parts[1:]:
                target *= values(*part)

        parallel_map(write, range(len(self.columns)), out.size)
        return out

    def matrix(self, sample: Sample) -> Floats:
        """(..., k, n) on the sample that fixed the levels."""
        batch, width = sample.table.batch, len(self.columns)
        check_size(width, math.prod(batch) * sample.size)
        codes = {factor: sample.groups(factor.node).codes for factor in self.factors if factor.levels is not None}

        def values(factor: Factor, level: int | None) -> NDArray[Any]:
            return sample.numbers(factor.node) if level is None else codes[factor] == level

        return self.fill(values, np.empty((*batch, width, sample.size)))


def plain_column(node: Node) -> tuple[Part, ...]:
    """The recipe of a column that is one quantity."""
    return ((Factor(label(node), node), None),)


def variable_of(node: Node) -> Node:
    """What a factor reads from the data."""
    return node.first if isinstance(node, Call) and node.function == "C" else node


def encode(
    terms: Sequence[Term], factors: Mapping[Node, Factor], *, has_constant: bool, beside: Iterable[Term] = ()
) -> tuple[tuple[Part, ...], ...]:
    """The columns of some terms, given the terms `beside` them and whether the model has a constant.

    As in R, a category leaves out its reference level when the term without that category is already spanned.
    """
    spanned: set[frozenset[Node]] = {frozenset()} if has_constant else set()
    columns: list[tuple[Part, ...]] = []
    for term, wanted in (*((term, False) for term in beside), *((term, True) for term in terms)):
        choices = [_levels(factors[node], frozenset(term) - {node} in spanned) for node in term]
        spanned.add(frozenset(term))
        spanned.update(frozenset(term) - {node} for node in term if factors[node].levels is not None)
        if wanted:
            count = math.prod(map(len, choices))
            if count > 1:
                check_size(len(columns) + count, 0)
            # The first factor varies fastest, as in R.
            products = [parts[::-1] for parts in itertools.product(*choices[::-1])]
            # Of collinear columns the last is dropped, so that place goes to a reference that the user named.
            columns += sorted(products, key=_holds_named_reference)
    return tuple(columns)


def _holds_named_reference(parts: tuple[Part, ...]) -> bool:
    return any(factor.named_reference and level == factor.reference for factor, level in parts)


def check_distinct(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise InvalidFormula(f"Two terms would both be named '{repeated}'. Remove one, or rename its column.")


def _levels(factor: Factor, contrast: bool) -> list[Part]:
    if factor.levels is None:
        return [(factor, None)]
    return [(factor, level) for level in range(len(factor.levels)) if not (contrast and level == factor.reference)]


def _part_name(factor: Factor, level: int | None) -> str:
    if level is None or factor.levels is None:
        return factor.name
    return f"{factor.name}[{level_text(factor.levels[level])}]"
