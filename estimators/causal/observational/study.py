"""The rows of an observational study, and least squares within each of its arms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Bools, Floats
from estimators.causal.fields import blame_fields, covariate_terms, read_variables, zero_or_one
from estimators.core.algebra.least_squares import Factored, Solution
from estimators.core.algebra.view import View
from estimators.core.ml.index_model import column_totals
from estimators.data.table import Table
from estimators.errors import InvalidData, TooFewObservations
from estimators.formula.design import Design, DesignSpec, build_design
from estimators.formula.sample import Sample
from estimators.formula.syntax import Names, Node, label
from estimators.formula.terms import Formula
from estimators.lazy import lazy
from estimators.notes import Note, appended, counted

CONTROL, TREATED = 0, 1
ARM_NAMES = ("control", "treated")


@dataclass(frozen=True)
class Study:
    """The design's columns are the intercept, the covariates, the treatment and the outcome.

    The effect is averaged over the treated if `on_treated`, and otherwise over all rows.
    """

    design: Design
    on_treated: bool

    @property
    def width(self) -> int:
        """The intercept and the covariates."""
        return self.design.regressors - 1

    @property
    def dummy(self) -> Floats:
        return self.design.matrix[-2]

    @lazy
    def members(self) -> tuple[Bools, Bools]:
        return self.dummy == 0, self.dummy == 1

    @lazy
    def sizes(self) -> tuple[int, int]:
        treated = int(np.count_nonzero(self.members[TREATED]))
        return self.design.nobs - treated, treated

    @lazy
    def arm_weights(self) -> tuple[Floats, Floats]:
        """(n,) each: the sampling weights in an arm, and zero in the other."""
        weights = self.design.weights
        return (1 - self.dummy, self.dummy) if weights is None else (weights * (1 - self.dummy), weights * self.dummy)

    @lazy
    def shares(self) -> Floats:
        """(n,): each row's share of the population that the effect is averaged over."""
        weights = self.arm_weights[TREATED] if self.on_treated else self.design.weights
        return np.full(self.design.nobs, 1 / self.design.nobs) if weights is None else weights / weights.sum()

    @property
    def imputing_arms(self) -> Sequence[int]:
        """Those whose outcomes stand in for what the other arm's rows would have had."""
        return (CONTROL,) if self.on_treated else (CONTROL, TREATED)

    @lazy
    def factored(self) -> tuple[Factored, Factored]:
        return self.factor(self.arm_weights[CONTROL]), self.factor(self.arm_weights[TREATED])

    def factor(self, weights: Floats) -> Factored:
        return Factored(self.design.matrix, weights, constant=True, rounding=self.design.rounding)

    def require_rows(self, arm: int, fewest: int, purpose: str, mend: str = "Add rows.") -> None:
        if self.sizes[arm] < fewest:
            raise TooFewObservations(
                f"The {ARM_NAMES[arm]} arm has {counted(self.sizes[arm], 'row')}, and {purpose} needs {fewest:,}."
                f"{appended(self.design.sample.notes)} {mend}",
                field="treatment",
            )


def read_design(
    table: Table,
    spec: DesignSpec,
    outcome: str,
    treatment: str,
    covariates: Names,
    trimming: tuple[Bools, Note] | None = None,
) -> Design:
    """`trimming` says which to keep of the rows that the design would have without it, and why."""
    nodes = read_variables(table, outcome=outcome, treatment=treatment)
    terms = covariate_terms(table, covariates, nodes)

    def narrow(sample: Sample) -> Sample:
        _require_both_arms(sample, nodes["treatment"])
        return sample if trimming is None else sample.narrowed(*trimming)

    with blame_fields(nodes, terms):
        formula = Formula(nodes["outcome"], (*terms, (nodes["treatment"],)))
        return build_design(table, formula, spec, narrow=narrow, weight_type="probability")


def _require_both_arms(sample: Sample, node: Node) -> None:
    name, values = label(node), zero_or_one(sample, node, "treatment")
    if (values == values[0]).all():
        cause = f"'{name}' is {values[0]:g} in every row used.{appended(sample.notes)}"
        raise InvalidData(f"{cause} Use both treated rows and controls.", field="treatment", column=name)


@dataclass(frozen=True, slots=True)
class FirstStep:
    """A model of an index x'b, whose estimating equations are the sum of x times `scores` (n,).

    `whitener` is a root of the inverse of their derivative, for the columns of `view`.
    """

    view: View
    whitener: Floats
    scores: Floats

    def influence(self, slopes: Floats) -> Floats:
        """(n,): each row's influence, through b, on an estimate whose derivatives in the rows' indices are `slopes`."""
        direction = self.whitener @ (column_totals(self.view, slopes) @ self.whitener)
        moves = self.view.combination(direction)
        moves *= self.scores
        return moves


def regression_step(solution: Solution, weights: Floats) -> FirstStep:
    return FirstStep(solution.instruments, solution.whitener, weights * solution.residuals)
