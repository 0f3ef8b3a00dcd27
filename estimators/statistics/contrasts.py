"""One arm against the control: the regressions behind a balance table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from estimators.arrays import Bools
from estimators.core.inference.covariance import Inference
from estimators.core.inference.estimates import Estimates
from estimators.core.linear.fit import LinearFit, fit_linear
from estimators.core.records import Alternative, Key, Number, Test, public_fields
from estimators.data.column import Level, level_text
from estimators.data.groups import Groups
from estimators.errors import TooFewObservations, listing
from estimators.formula.arms import standardized
from estimators.formula.design import assemble
from estimators.formula.encoding import Encoding, Factor, Part, plain_column
from estimators.formula.quantities import present_rows
from estimators.formula.sample import Sample
from estimators.formula.syntax import Node, label
from estimators.formula.terms import Formula, Term
from estimators.notes import Note, counted
from estimators.runtime.budget import check_deadline
from estimators.runtime.threads import parallel_map

# With fewer rows of an arm for each variable, the robust F test misses its size, in either direction.
_ROWS_A_VARIABLE = 10


@dataclass(frozen=True, slots=True, kw_only=True)
class ArmSummary:
    """One variable in one arm, over the rows that have it."""

    name: Key[str]
    arm: Key[Level]
    nobs: int
    mean: float
    std_dev: float


@dataclass(frozen=True, slots=True, kw_only=True)
class ArmDifference:
    """An arm's mean less the control's. `standardized` divides it by the root of the mean of their variances."""

    name: Key[str]
    arm: Key[Level]
    estimate: Number
    std_error: Number
    statistic: Number
    p_value: Number
    conf_low: Number
    conf_high: Number
    standardized: Number


@dataclass(frozen=True, kw_only=True)
class _OfArm:
    arm: Key[Level]
    nobs: int


@dataclass(frozen=True, kw_only=True)
class JointBalance(Test, _OfArm):
    """That no variable predicts the arm, among its `nobs` complete rows and the control's."""


@dataclass(frozen=True, slots=True)
class Pair:
    """The rows of an arm and of the control. `dummy` is the arm's column, in any of those rows that hold both."""

    sample: Sample
    arm: Level
    treated: Bools
    dummy: tuple[Part, ...]
    clusters: Sequence[Term]

    @classmethod
    def of(
        cls, sample: Sample, treatment: Node, arms: Groups, arm: int, control: int, clusters: Sequence[Term]
    ) -> "Pair":
        inside = (arms.codes == arm) | (arms.codes == control)
        factor = Factor(arms.name, treatment, [arms.levels[code] for code in sorted((arm, control))])
        dummy = ((factor, int(arm > control)),)
        return cls(sample.narrowed(inside), arms.levels[arm], arms.codes[inside] == arm, dummy, clusters)

    @property
    def title(self) -> str:
        return f"arm {listing([level_text(self.arm)])}"

    def smaller_side(self, rows: Bools) -> int:
        treated = int(np.count_nonzero(rows & self.treated))
        return min(treated, int(np.count_nonzero(rows)) - treated)

    def regress(
        self, outcome: tuple[Part, ...], terms: Sequence[tuple[Part, ...]], rows: Bools
    ) -> tuple[LinearFit, Inference] | None:
        """None if the rows, or their clusters, are too few for errors."""
        check_deadline()
        # One row of an arm has a residual of zero, which a clustered error would take for no noise.
        if self.smaller_side(rows) < 2:
            return None
        sample = self.sample.narrowed(rows)
        if any(sample.groups(*term).count < 2 for term in self.clusters):
            return None
        formula = Formula(outcome[0][0].node, tuple((term[0][0].node,) for term in terms))
        count = len(terms) + 1
        design = assemble(formula, sample, Encoding(((), *terms, outcome)), (count, count), self.clusters)
        try:
            # Otherwise the note on few clusters would advise a vcov that a balance table lacks.
            fit = replace(fit_linear(design), refittable=False)
        except TooFewObservations:
            return None
        return fit, fit.infer("cluster" if self.clusters else "HC2")


def compare_each(
    pair: Pair,
    nodes: Sequence[Node],
    sides: Sequence[tuple[ArmSummary, ArmSummary]],
    level: float,
    alternative: Alternative,
) -> tuple[list[ArmDifference], list[Note]]:
    """`sides` has each variable's summaries in the arm and in the control."""

    def compare(place: int) -> tuple[ArmDifference, Sequence[Note]]:
        own, control = sides[place]
        estimates, notes = _difference(pair, nodes[place], own.mean - control.mean)
        row = estimates.rows(level, alternative)[0]
        difference = ArmDifference(
            name=own.name,
            arm=own.arm,
            estimate=row.estimate,
            std_error=row.std_error,
            statistic=row.statistic,
            p_value=row.p_value,
            conf_low=row.conf_low,
            conf_high=row.conf_high,
            standardized=float(standardized(row.estimate, own.std_dev**2, control.std_dev**2)),
        )
        return difference, notes

    compared = parallel_map(compare, range(len(nodes)), pair.sample.size * len(nodes))
    rows = [row for row, _ in compared]
    # Variables with different gaps would each repeat a note, with counts of their own.
    notes = list({note.code: note for _, own in compared for note in own}.values())
    if lost := [row.name for row in rows if math.isnan(row.std_error)]:
        message = (
            f"For {pair.title}, the test of {listing(lost)} is null: there is no variation within the two arms, or one "
            "has too few values or clusters."
        )
        notes.append(Note("degenerate_inference", message))
    return rows, notes


def _difference(pair: Pair, node: Node, of_means: float) -> tuple[Estimates, Sequence[Note]]:
    found = pair.regress(plain_column(node), [pair.dummy], present_rows(pair.sample, node, "variables"))
    if found is None or found[0].solution.perfect:
        return Estimates([label(node)], np.array([of_means]), np.full((1, 1), np.nan)), ()
    return found[1].estimates.select([1]), found[1].notes


def compare_jointly(pair: Pair, nodes: Sequence[Node]) -> tuple[JointBalance, list[Note]]:
    """Variables that are constant or collinear in the complete rows are left out, and out of the degrees of freedom."""
    complete = np.logical_and.reduce([present_rows(pair.sample, node, "variables") for node in nodes])
    nobs, subject = int(np.count_nonzero(complete)), f"The joint test of {pair.title}"
    null = f"no variable predicts {pair.title}"
    test = Test(null=null, statistic=math.nan, distribution="F", df=(), p_value=math.nan)
    notes = []
    if nobs < pair.sample.size:
        message = f"{subject} uses the {nobs:,} of {pair.sample.size:,} rows that have every variable."
        notes.append(Note("rows_dropped", message))
    found = pair.regress(pair.dummy, [plain_column(node) for node in nodes], complete)
    if found is not None:
        fit, inference = found
        kept = inference.estimates.estimated(fit.design.slopes)
        if dropped := [fit.design.terms[place] for place in fit.design.slopes if place not in kept]:
            message = f"{subject} leaves out {listing(dropped)}: constant, or collinear with earlier variables."
            notes.append(Note("collinear", message))
        if kept:
            test = inference.estimates.select(kept).wald(null)
    if math.isnan(test.statistic):
        notes.append(Note("degenerate_inference", f"{subject} is null: {_obstacle(found)}."))
    elif (fewest := pair.smaller_side(complete)) < _ROWS_A_VARIABLE * test.df[0]:
        message = (
            f"{subject} has {counted(test.df[0], 'variable')} and only {fewest:,} rows on one side, so its p-value "
            "is unreliable."
        )
        notes.append(Note("small_arms", message))
    fields = {name: getattr(test, name) for name in public_fields(Test)}
    return JointBalance(arm=pair.arm, nobs=nobs, **fields), notes


def _obstacle(found: tuple[LinearFit, Inference] | None) -> str:
    if found is None:
        return "too few rows or clusters have every variable"
    fit, inference = found
    if fit.solution.perfect:
        return "the variables predict the arm exactly"
    if len(fit.solution.kept) == 1:
        return "no variable varies"
    if any(note.code == "full_leverage" for note in inference.notes):
        return "the variables single out one row, as a dummy with a single 1 does"
    return "its covariance is singular, as it is with fewer clusters than variables"
