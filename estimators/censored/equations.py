"""The rows and columns of the two equations of a selection model."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from estimators.arrays import Bools, Ints
from estimators.core.ml.outcomes import require_binary
from estimators.core.report.counterfactual import fitted_variables
from estimators.core.report.surface import Population
from estimators.core.spec import ModelSpec
from estimators.data.matching import level_places
from estimators.data.table import Table
from estimators.errors import InvalidData, InvalidFormula, blame, renaming
from estimators.formula.design import Design, build_design
from estimators.formula.encoding import variable_of
from estimators.formula.sample import Sample
from estimators.formula.syntax import label
from estimators.formula.terms import Formula, model_formula
from estimators.lazy import lazy
from estimators.notes import Note, appended

_NO_EXCLUSION = Note(
    "no_exclusion",
    "Every term of selection is also in formula, so only the normal shape of the errors tells selection from the "
    "outcome's own slopes. Add to selection a variable that does not affect the outcome.",
)


@dataclass(frozen=True)
class Equations:
    """The design of `selection` has every row, and that of `outcome` the selected ones."""

    outcome: Design
    selection: Design

    @classmethod
    def of(cls, table: Table, spec: ModelSpec, selection: str) -> "Equations":
        formula = model_formula(spec.formula, table, effects=False)
        if "~" not in selection.lstrip()[1:]:
            raise InvalidFormula(f"selection needs an outcome before '~'. {_advice(formula)}", field="selection")
        # The outcome's values are read inside, and their errors go back to its own field.
        with renaming({"formula": "selection", "outcome": "formula"}):
            chooser = model_formula(selection, table, effects=False)
            narrow = partial(_with_values_where_selected, formula, chooser)
            every = build_design(table, chooser, spec, weight_type="probability", narrow=narrow)
            with blame("selection"):
                if (every.y == 1).all():
                    cause = f"'{every.names[-1]}' selects every row used.{appended(every.sample.notes)}"
                    raise InvalidData(f"{cause} {_advice(formula)}", column=every.names[-1])
                require_binary(every)
        selected = every.sample.narrowed(every.y == 1)
        return cls(build_design(table, formula, spec, weight_type="probability", narrow=lambda _: selected), every)

    @lazy
    def selected(self) -> Ints:
        """Positions among all the rows."""
        return np.flatnonzero(self.selection.y == 1)

    @property
    def _named(self) -> dict[str, Design]:
        return {"outcome": self.outcome, "selection": self.selection}

    @property
    def terms(self) -> list[str]:
        return [f"{name}.{term}" for name, design in self._named.items() for term in design.terms]

    @property
    def families(self) -> dict[str, list[str]]:
        return {
            f"{name}.{family}": [f"{name}.{term}" for term in terms]
            for name, design in self._named.items()
            for family, terms in design.encoding.families.items()
        }

    @property
    def notes(self) -> list[Note]:
        own, choosing = (set(map(frozenset, design.formula.terms)) for design in self._named.values())
        return [*self.selection.notes, *self.outcome.notes, *([_NO_EXCLUSION] if choosing <= own else [])]

    def population(self) -> Population:
        """For margins: every row, selected or not, in which the outcome's regressors have values that were fitted."""
        sample = self.selection.sample
        usable = np.ones(sample.size, dtype=bool)
        for factor in self.outcome.encoding.factors:
            column = sample.column(factor.node)
            known = factor.distinct
            usable &= np.isfinite(column.values) if known is None else level_places(column, known) >= 0
        return Population(sample.narrowed(usable), fitted=fitted_variables(self.outcome.encoding, self.outcome))


def _advice(formula: Formula) -> str:
    seen = f"I(not is_missing({label(formula.outcome)}))"
    return f"The data must hold the rows that were not selected too. If gaps mark them, write {seen} ~ terms."


def _with_values_where_selected(formula: Formula, chooser: Formula, sample: Sample) -> Sample:
    selected = sample.numbers(chooser.outcome) == 1
    gaps: dict[str, Bools] = {}
    for node in (formula.outcome, *map(variable_of, formula.factors)):
        with blame("outcome"):
            missing = sample.column(node).missing
        if missing is not None and (missing & selected).any():
            gaps[label(node)] = missing & selected
    return sample.without_gaps(gaps)
