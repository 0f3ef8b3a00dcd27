"""One matrix for a whole system: each distinct column once, on the rows that every equation can use."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from estimators.data.table import Table
from estimators.errors import InvalidFormula, blame
from estimators.formula.design import Design, DesignSpec, assemble, select_rows
from estimators.formula.encoding import Encoding, Factor, Part, check_distinct, encode, plain_column, variable_of
from estimators.formula.syntax import Node
from estimators.formula.terms import Formula
from estimators.systems.structure import Structure, formula_field, in_equation

Recipe: TypeAlias = tuple[Part, ...]


@dataclass(frozen=True)
class EquationColumns:
    """An equation's `outcome` and `regressors`, as columns of the system's matrix. `encoding` names the regressors."""

    name: str
    outcome: int
    regressors: tuple[int, ...]
    encoding: Encoding
    intercept: bool

    @property
    def terms(self) -> tuple[str, ...]:
        return self.encoding.names


@dataclass(frozen=True)
class Layout:
    """`design` is that of the reduced form: its regressors are the exogenous columns, and the endogenous follow."""

    design: Design
    equations: tuple[EquationColumns, ...]

    @property
    def exogenous(self) -> range:
        return range(self.design.regressors)

    @property
    def endogenous(self) -> range:
        return range(self.design.regressors, len(self.design.names))


def lay_out(table: Table, structure: Structure, spec: DesignSpec) -> Layout:
    fields = _factor_fields(structure)
    outcomes = [(formula_field(index), formula.outcome) for index, formula in enumerate(structure.formulas)]
    needs = [*outcomes, *((field, variable_of(node)) for node, field in fields.items())]
    sample, clusters = select_rows(table, spec, needs)
    factors = {}
    for node, field in fields.items():
        with blame(field):
            factors[node] = Factor.of(node, sample)
    left = [plain_column(node) for _, node in outcomes]
    right = [_regressors(index, formula, factors) for index, formula in enumerate(structure.formulas)]
    recipes = _distinct([*left, *(parts for own in right for parts in own.columns), *_outside(structure, factors)])
    determined = [structure.is_endogenous(factor.node for factor, _ in parts) for parts in recipes]
    exogenous = sorted((parts for parts, flag in zip(recipes, determined, strict=True) if not flag), key=bool)
    everything = Encoding((*exogenous, *(parts for parts, flag in zip(recipes, determined, strict=True) if flag)))
    place = {_key(parts): index for index, parts in enumerate(everything.columns)}
    with blame("equations"):
        counts = len(exogenous), len(exogenous)
        design = assemble(structure.formulas[0], sample, everything, counts, clusters, factors.values())
    equations = (
        EquationColumns(
            name, place[_key(outcome)], tuple(place[_key(parts)] for parts in own.columns), own, () in own.columns
        )
        for name, outcome, own in zip(structure.names, left, right, strict=True)
    )
    return Layout(design, tuple(equations))


def _factor_fields(structure: Structure) -> dict[Node, str]:
    """Every factor, with the first field of the request that has it."""
    sources = [(formula_field(index), formula.terms) for index, formula in enumerate(structure.formulas)]
    fields: dict[Node, str] = {}
    for field, terms in (*sources, ("endogenous", structure.unused), ("instruments", structure.instruments)):
        for node in (node for term in terms for node in term):
            fields.setdefault(node, field)
    return fields


def _regressors(position: int, formula: Formula, factors: Mapping[Node, Factor]) -> Encoding:
    with in_equation(position):
        own = Encoding(((),) * formula.intercept + encode(formula.terms, factors, has_constant=formula.intercept))
        if not own.columns:
            raise InvalidFormula("The equation has no terms. Add a regressor, or keep the intercept.")
        check_distinct(own.names)
    return own


def _outside(structure: Structure, factors: Mapping[Node, Factor]) -> tuple[Recipe, ...]:
    """The columns that stand in no equation."""
    constant = () in structure.instruments or any(formula.intercept for formula in structure.formulas)
    inside = [term for formula in structure.formulas for term in formula.terms]
    return encode((*structure.unused, *structure.instruments), factors, has_constant=constant, beside=inside)


def _key(parts: Recipe) -> frozenset[tuple[Node, int | None]]:
    """`a:b` and `b:a` are one column."""
    return frozenset((factor.node, level) for factor, level in parts)


def _distinct(recipes: Iterable[Recipe]) -> list[Recipe]:
    first: dict[object, Recipe] = {}
    for parts in recipes:
        first.setdefault(_key(parts), parts)
    return list(first.values())
