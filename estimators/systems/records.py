"""The result of fitting a system."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from estimators.core.inference.hypotheses import Hypothesis
from estimators.core.records import (
    INTERNAL,
    ByRow,
    Facts,
    Key,
    Lead,
    Matrix,
    Number,
    ResidualByRow,
    Rows,
    Silent,
    Test,
    VcovInfo,
)
from estimators.core.report.results import FittedResult
from estimators.notes import Note
from estimators.systems.conditions import EquationIdentification


@dataclass(frozen=True, slots=True, kw_only=True)
class EquationStatistics:
    """From the structural residuals, so with instruments `r_squared` may be negative. `sigma` divides by n - k.

    `first_stage_f` is Cragg and Donald's: with one endogenous regressor, its classical first-stage F.
    """

    r_squared: Number
    sigma: Number
    ssr: Number
    first_stage_f: Number | None = None


@dataclass(frozen=True, kw_only=True)
class FittedEquation:
    """A structural equation, or the reduced form of one endogenous variable."""

    name: Key[str]
    outcome: str
    df_residual: int
    coefficients: Silent[Rows]
    vcov: Facts[VcovInfo]
    fit: EquationStatistics
    tests: Silent[Mapping[str, Test]]
    residuals: ResidualByRow | None = None
    fitted: ByRow | None = None
    # The system reports them, each with its equation.
    notes: Sequence[Note] = field(metadata=INTERNAL)


@dataclass(frozen=True, kw_only=True)
class SystemResult(FittedResult):
    """`residual_covariance` is of the equation-by-equation residuals, over n: the one that 3SLS and SUR weight by.

    `covariance` runs along the coefficients of all the `equations`, in order.
    """

    method: str
    nobs: int
    endogenous: Sequence[str]
    exogenous: Sequence[str]
    equations: Lead[Silent[Sequence[FittedEquation]]]
    reduced_form: Sequence[FittedEquation] | None
    identification: Sequence[EquationIdentification]
    residual_covariance: Matrix
    tests: Silent[Mapping[str, Test]]
    hypotheses: Sequence[Hypothesis] | None
    covariance: Matrix | None
    notes: Sequence[Note]
