"""What the equations alone say: their terms, and which of these the system determines."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NotRequired, TypeAlias, TypedDict

from estimators.data.table import Table
from estimators.errors import EstimandError, InvalidFormula, InvalidRequest, blame, listing
from estimators.formula.definitions import definitions_in
from estimators.formula.encoding import INTERCEPT
from estimators.formula.evaluate import CONSTANTS, lag_of
from estimators.formula.parser import parse_expression
from estimators.formula.syntax import Call, Name, Names, Node, as_names, children, label, names_in
from estimators.formula.terms import Formula, Term, expand, model_formula, parse_formula
from estimators.notes import Note, counted

# A column, and how many periods back it is read.
Dated: TypeAlias = tuple[str, int]


class Equation(TypedDict):
    """The name defaults to the outcome's."""

    formula: str
    name: NotRequired[str]


@dataclass(frozen=True)
class Structure:
    """`instruments` are exogenous terms from outside the equations; the empty term is the constant.

    `unused` lists the endogenous terms that stand in no equation. `determined` holds the columns that are endogenous.
    """

    names: tuple[str, ...]
    formulas: tuple[Formula, ...]
    instruments: tuple[Term, ...]
    unused: tuple[Term, ...]
    determined: frozenset[Dated]
    table: Table | None

    def is_endogenous(self, term: Iterable[Node]) -> bool:
        """Any function of an endogenous column is endogenous, and so is its lead. Its lag is predetermined."""
        return any(
            name == column and (lag == own or lag < min(own, 0))
            for name, lag in _reads(term, self.table)
            for column, own in self.determined
        )

    @property
    def endogenous_lag(self) -> bool:
        """Whether an outcome's own lag is declared endogenous, as in Koyck's model with its MA(1) error."""
        return any(
            formula.lags_outcome(filter(self.is_endogenous, formula.terms), self.table) for formula in self.formulas
        )

    @property
    def notes(self) -> list[Note]:
        message = f"Listed as endogenous, but in no equation: {listing(map(term_name, self.unused))}."
        return [Note("unused_endogenous", f"{message} Check the spelling.")] if self.unused else []

    def require_enough_endogenous(self) -> None:
        """Supply and demand with the price left unlisted would otherwise be fitted as if it were exogenous."""
        if len(self.names) > len(self.determined):
            raise InvalidRequest(
                f"The system has {counted(len(self.names), 'equation')}, but only "
                f"{listing(sorted({name for name, _ in self.determined}))} as endogenous. Each equation determines one "
                "variable: list the others in endogenous, such as the price in supply and demand.",
                field="endogenous",
            )

    def require_roles(self) -> None:
        """A column defined from an endogenous one may be its square, or be exogenous by an identity."""
        made, terms = self, [term for formula in self.formulas for term in formula.terms]
        exogenous = [term for term in terms if not self.is_endogenous(term)]
        for name, expression in definitions_in(self.table):
            term = (Name(name),)
            if made.is_endogenous([expression]) and not (self.is_endogenous(term) or term in self.instruments):
                made = replace(made, determined=made.determined | {(name, 0)})
                if any(map(made.is_endogenous, exogenous)):
                    raise InvalidRequest(
                        f"'{name}' is defined from an endogenous variable. List it in endogenous, or in instruments if "
                        "an identity makes it exogenous.",
                        field="endogenous",
                    )


def read_structure(
    equations: Sequence[Equation], endogenous: Names, instruments: Names, table: Table | None = None
) -> Structure:
    """With a table, names that differ only in letter case mean one column, as they do everywhere else."""
    names, formulas = _parse_equations(equations, table)
    known = {column for formula in formulas for column in formula.columns}
    listed, outside = _listed("endogenous", endogenous, known, table), _listed("instruments", instruments, known, table)
    determined = _determined(formulas, listed, outside, table)
    inside = {
        dated for formula in formulas for term in ((formula.outcome,), *formula.terms) for dated in _reads(term, table)
    }
    unused = tuple(term for term in listed if inside.isdisjoint(_latest(_reads(term, table))))
    structure = Structure(names, formulas, outside, unused, determined, table)
    for term in outside:
        if structure.is_endogenous(term):
            message = f"'{term_name(term)}' is endogenous, so it cannot be an instrument. Remove it, or use its lag."
            raise InvalidRequest(message, field="instruments")
    return structure


def term_name(term: Term) -> str:
    return ":".join(map(label, term)) or INTERCEPT


def formula_field(position: int) -> str:
    return f"equations.{position}.formula"


@contextmanager
def in_equation(position: int) -> Iterator[None]:
    """Attribute errors to one equation's formula."""
    try:
        yield
    except EstimandError as error:
        if error.field in (None, "formula"):
            error.field = formula_field(position)
        raise


def _parse_equations(equations: Sequence[Equation], table: Table | None) -> tuple[tuple[str, ...], tuple[Formula, ...]]:
    if not equations:
        raise InvalidRequest("equations is empty. Give at least one name and formula.", field="equations")
    formulas: dict[str, Formula] = {}
    for position, equation in enumerate(equations):
        with in_equation(position):
            if parse_formula(equation["formula"], table).endogenous:
                raise InvalidFormula(
                    "An equation of a system has no part 'endogenous ~ instruments'. Write every regressor after '~', "
                    "and use the fields endogenous and instruments."
                )
            formula = model_formula(equation["formula"], table, effects=False)
            if not names_in(formula.outcome):
                raise InvalidFormula("The outcome names no variable. Put one before '~'.")
        name = equation.get("name", label(formula.outcome))
        if name in formulas:
            message = f"Two equations are named '{name}'. Give each its own name."
            raise InvalidRequest(message, field=f"equations.{position}.name")
        formulas[name] = formula
    return tuple(formulas), tuple(formulas.values())


def _listed(field: str, entries: Names, known: set[str], table: Table | None) -> tuple[Term, ...]:
    """Each entry is a column's name, or terms such as `L(z, 1:2)`; `1` is the constant."""
    terms: list[Term] = []
    with blame(field):
        for text in as_names(entries):
            if text in known or (table is not None and text in table):
                terms.append((Name(text),))
            else:
                found, intercept = expand(parse_expression(text), () if table is None else table.names)
                terms += found or [()] * intercept
    return tuple(dict.fromkeys(terms))


def _determined(
    formulas: Sequence[Formula], listed: Sequence[Term], instruments: Sequence[Term], table: Table | None
) -> frozenset[Dated]:
    """Every column of an outcome such as spending / people, unless `instruments` declares one of them exogenous."""
    if () in listed:
        raise InvalidRequest("The constant cannot be endogenous. Name a variable.", field="endogenous")
    exogenous = {dated for term in instruments for dated in _reads(term, table)}
    determined: set[Dated] = set()
    for formula in formulas:
        current = _latest(_reads([formula.outcome], table))
        determined |= current - exogenous or current
    # Listing p:x beside p says nothing against x.
    for current in sorted((_latest(_reads(term, table)) for term in listed), key=len):
        if determined.isdisjoint(current):
            determined |= current - exogenous or current
    return frozenset(determined)


def _reads(nodes: Iterable[Node], table: Table | None, lags: frozenset[int] = frozenset([0])) -> set[Dated]:
    found: set[Dated] = set()
    for node in nodes:
        match node:
            case Name(name) if name in CONSTANTS and table is not None and name not in table:
                pass
            case Name(name):
                found.update(((table and table.find(name)) or name, lag) for lag in lags)
            case Call("L"):
                found |= _reads([node.first], table, frozenset(lag + lag_of(node) for lag in lags))
            case Call("D"):
                found |= _reads([node.first], table, lags.union(lag + lag_of(node) for lag in lags))
            case Call("C"):
                found |= _reads([node.first], table, lags)
            case _:
                found |= _reads(children(node), table, lags)
    return found


def _latest(reads: set[Dated]) -> set[Dated]:
    """The outcome D(y) determines this period's y, and not the last one's."""
    latest = min((lag for _, lag in reads), default=0)
    return {(name, lag) for name, lag in reads if lag == latest}
