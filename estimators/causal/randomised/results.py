"""What an experiment reports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from estimators.core.display.result import Result
from estimators.core.records import INTERNAL, Detail, Facts, Key, Lead, Number, Row, Silent, Test
from estimators.core.report.fit import BootstrapInfo, Fit
from estimators.data.column import Level
from estimators.notes import Note


@dataclass(frozen=True, kw_only=True)
class _OfOutcomeAndArm:
    outcome: Key[str]
    arm: Key[Level]


@dataclass(frozen=True, kw_only=True)
class ArmEffect(Row, _OfOutcomeAndArm):
    """An arm against the control. `term` names the arm as a regression would, and `df` is null under z."""

    term: Detail[str]
    df: Detail[float]
    adjusted_p_value: Number | None = None
    permutation_p_value: Number | None = None


@dataclass(frozen=True, kw_only=True)
class ArmMean(_OfOutcomeAndArm):
    """Not adjusted for covariates. A ratio's is that of the arm's two sums."""

    nobs: int
    mean: Number


@dataclass(frozen=True, slots=True, kw_only=True)
class OutcomeSummary:
    """The rows of all arms that have the outcome, and the control's raw mean."""

    outcome: Key[str]
    nobs: int
    control_mean: Number


@dataclass(frozen=True, slots=True, kw_only=True)
class ExperimentVcov:
    type: str
    clusters: dict[str, int] | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class PermutationInfo:
    """`reassigned` is the cluster column, or `rows`."""

    draws: int
    seed: int
    reassigned: str


@dataclass(frozen=True, kw_only=True)
class ExperimentResult(Result):
    """Lists run by outcome, and then by arm. A lift is the effect over the control's adjusted mean: 0.02 is 2%.

    `discoveries` counts the effects whose p-value, after any adjustment, is at most 1 - `level`.
    """

    main_part = "effects"

    # The pairs bootstrap draws from its rows.
    source: Fit | None = field(metadata=INTERNAL, repr=False, compare=False)

    method: str
    nobs: int
    treatment: str
    control: Level
    discoveries: int
    effects: Lead[Sequence[ArmEffect]]
    lifts: Sequence[ArmEffect]
    arms: Sequence[ArmMean]
    outcomes: Detail[Silent[Sequence[OutcomeSummary]]]
    vcov: Facts[ExperimentVcov]
    tests: Silent[Mapping[str, Test]]
    permutations: PermutationInfo | None = None
    bootstrap: BootstrapInfo | None = None
    notes: Sequence[Note]

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "source": None}
