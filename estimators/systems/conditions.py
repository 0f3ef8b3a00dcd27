"""The order and rank conditions of identification by exclusion."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from scipy.sparse import csr_array
from scipy.sparse.csgraph import structural_rank

from estimators.core.display.result import Result
from estimators.core.records import Key, Prose
from estimators.errors import listing
from estimators.formula.syntax import Names, Node
from estimators.formula.terms import Term
from estimators.notes import Note, counted
from estimators.runtime.budget import check_deadline
from estimators.systems.structure import Equation, read_structure, term_name


@dataclass(frozen=True, slots=True, kw_only=True)
class EquationIdentification:
    """`endogenous` lists the equation's endogenous regressors, and `instruments` the exogenous terms that it excludes.

    The order condition needs as many of the second as of the first. The rank condition needs the other equations'
    coefficients on everything it excludes to have `rank_needed`: one less than the system has endogenous variables.
    """

    name: Key[str]
    status: Literal["under", "exact", "over"]
    order_condition: bool
    rank_condition: bool
    endogenous: Sequence[str]
    instruments: Sequence[str]
    rank: int
    rank_needed: int
    reading: Prose


@dataclass(frozen=True, kw_only=True)
class SystemIdentification(Result):
    """Whether each equation can be estimated, and with which instruments."""

    main_part = "identification"

    method: str
    endogenous: Sequence[str]
    exogenous: Sequence[str]
    identification: Sequence[EquationIdentification]
    notes: Sequence[Note]


@dataclass(frozen=True)
class Pattern:
    """Which variables stand in which equation, as positions in `variables`. Each equation has its outcome first."""

    variables: Sequence[str]
    endogenous: Collection[int]
    equations: Mapping[str, Sequence[int]]

    def names(self, *, endogenous: bool) -> list[str]:
        return [name for index, name in enumerate(self.variables) if (index in self.endogenous) == endogenous]

    def verdict(self, name: str, usable: Sequence[int] | None = None) -> EquationIdentification:
        """`usable` narrows the excluded instruments to those that add something in the data."""
        own = set(self.equations[name])
        excluded = set(range(len(self.variables))) - own
        if usable is None:
            usable = sorted(excluded.difference(self.endogenous))
        regressors = [self.variables[index] for index in self.equations[name][1:] if index in self.endogenous]
        others = [excluded.intersection(members) for other, members in self.equations.items() if other != name]
        unwritten, needed = max(len(self.endogenous) - len(self.equations), 0), len(self.endogenous) - 1
        surplus, instruments = len(usable) - len(regressors), [self.variables[index] for index in usable]
        rank = min(_generic_rank(others) + unwritten, needed + min(surplus, 0))
        idle = [self.variables[index] for index in usable if not any(index in members for members in others)]
        return EquationIdentification(
            name=name,
            status="under" if rank < needed else "over" if surplus else "exact",
            order_condition=surplus >= 0,
            rank_condition=rank == needed,
            endogenous=regressors,
            instruments=instruments,
            rank=rank,
            rank_needed=needed,
            reading=_reading(regressors, instruments, rank, needed, idle if not unwritten else []),
        )


def identification(
    equations: Sequence[Equation], endogenous: Names = (), instruments: Names = ()
) -> SystemIdentification:
    """The order and rank conditions for each equation, with every coefficient that is not excluded taken as free.

    Each term counts as one variable. A nonlinear term of an endogenous variable is one more endogenous variable, and
    equations that the system lacks are unrestricted.
    """
    structure = read_structure(equations, endogenous, instruments)
    structure.require_enough_endogenous()
    written = [[(formula.outcome,), *[()] * formula.intercept, *formula.terms] for formula in structure.formulas]
    terms: dict[frozenset[Node], Term] = {}
    for term in (*(term for members in written for term in members), *structure.unused, *structure.instruments):
        terms.setdefault(frozenset(term), term)
    place = {key: index for index, key in enumerate(terms)}
    pattern = Pattern(
        variables=[term_name(term) for term in terms.values()],
        endogenous={place[key] for key in terms if structure.is_endogenous(key)},
        equations={
            name: [place[frozenset(term)] for term in members]
            for name, members in zip(structure.names, written, strict=True)
        },
    )
    return SystemIdentification(
        method="identification",
        endogenous=pattern.names(endogenous=True),
        exogenous=pattern.names(endogenous=False),
        identification=[pattern.verdict(name) for name in structure.names],
        notes=structure.notes,
    )


def _generic_rank(rows: Sequence[set[int]]) -> int:
    """The rank of a matrix that is free in these places and zero elsewhere: its largest matching of rows to columns."""
    check_deadline()
    places = [(row, column) for row, columns in enumerate(rows) for column in columns]
    return int(structural_rank(csr_array(([1] * len(places), tuple(zip(*places, strict=True)))))) if places else 0


def _reading(regressors: Sequence[str], instruments: Sequence[str], rank: int, needed: int, idle: Sequence[str]) -> str:
    has = (
        f"It has {counted(len(regressors), 'endogenous regressor')}{_aside(regressors)} and "
        f"{counted(len(instruments), 'usable excluded instrument')}{_aside(instruments)}."
    )
    lacking = len(regressors) - len(instruments)
    if lacking > 0:
        return (
            f"{has} The order condition fails: it needs {counted(lacking, 'more exogenous variable')} that it "
            "leaves out and another equation has."
        )
    if rank == needed:
        return has
    mend = (
        f"No other equation has {listing(idle)}: write an instrument in the equation that it shifts, or leave that "
        "equation out."
        if idle
        else "It needs an exogenous variable that it leaves out, in the equations of its endogenous regressors."
    )
    return (
        f"{has} The rank condition fails: on what it excludes, the other equations have rank {rank}, short of "
        f"{needed}. {mend}"
    )


def _aside(names: Sequence[str]) -> str:
    return f" ({listing(names)})" if names else ""
