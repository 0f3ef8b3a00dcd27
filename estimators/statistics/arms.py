"""A balance table: how each arm of a treatment differs from the control, a variable at a time and in all at once."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np

from estimators.core.display.result import Result
from estimators.core.estimator import estimator
from estimators.core.records import Alternative
from estimators.core.spec import check_level
from estimators.data.column import Level
from estimators.data.groups import Groups
from estimators.data.table import Table
from estimators.errors import InvalidData, LimitExceeded, blame
from estimators.formula.arms import arms_of, control_of
from estimators.formula.design import DesignSpec, select_rows
from estimators.formula.quantities import present_rows, quantity
from estimators.formula.sample import Sample, variable
from estimators.formula.syntax import Names, Node, label, names_in
from estimators.formula.terms import Term
from estimators.notes import Note
from estimators.runtime.budget import check_deadline
from estimators.runtime.threads import parallel_map
from estimators.statistics.association import MOST_VARIABLES
from estimators.statistics.contrasts import ArmDifference, ArmSummary, JointBalance, Pair, compare_each, compare_jointly
from estimators.statistics.means import Tally
from estimators.statistics.selection import StatisticSpec, chosen_variables


@dataclass(frozen=True)
class BalanceSpec(StatisticSpec):
    """`control` defaults to the first sorted arm."""

    variables: Names | None = None
    _: KW_ONLY
    treatment: str
    control: Level | None = None
    cluster: Names = ()
    level: float = 0.95
    alternative: Alternative = "two_sided"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_level(self.level)


@dataclass(frozen=True, kw_only=True)
class Balance(Result):
    """`arms` runs by variable, and `differences` by arm."""

    main_part = "differences"

    method: str
    nobs: int
    treatment: str
    control: Level
    arms: Sequence[ArmSummary]
    differences: Sequence[ArmDifference]
    joint: Sequence[JointBalance]
    notes: Sequence[Note]


@estimator(BalanceSpec)
def balance(table: Table, spec: BalanceSpec) -> Balance:
    """Each comparison is a regression on the two arms' rows alone, with HC2 and t(n - k), or clustered errors.

    A variable drops only its own missing rows. The joint test regresses the arm's dummy on all of them.
    """
    table.require_single()
    with blame("treatment"):
        treatment = variable(table, spec.treatment)
    options = DesignSpec(**vars(spec.sampling), cluster=spec.cluster)
    sample, clusters = select_rows(table, options, [("treatment", treatment)])
    arms = arms_of(sample, treatment)
    control = control_of(arms, spec.control)
    _check_clusters(sample, clusters)
    taken = [name for term in ((treatment,), *clusters) for node in term for name in names_in(node)]
    nodes, notes = chosen_variables(table, spec.variables, spec, taken)
    nodes = list(dict.fromkeys(nodes))
    if len(nodes) > MOST_VARIABLES:
        raise LimitExceeded(f"There are {len(nodes):,} variables. Name {MOST_VARIABLES} or fewer.", field="variables")
    summaries = parallel_map(lambda node: _summaries(sample, node, arms), nodes, sample.size * len(nodes))
    notes += sample.notes
    differences, joint = [], []
    for arm in (arm for arm in range(arms.count) if arm != control):
        pair = Pair.of(sample, treatment, arms, arm, control, clusters)
        sides = [(own[arm], own[control]) for own in summaries]
        rows, remarks = compare_each(pair, nodes, sides, spec.level, spec.alternative)
        test, more = compare_jointly(pair, nodes)
        differences += rows
        joint.append(test)
        notes += [*remarks, *more]
    return Balance(
        method="balance",
        nobs=sample.size,
        treatment=arms.name,
        control=arms.levels[control],
        arms=[summary for own in summaries for summary in own],
        differences=differences,
        joint=joint,
        notes=tuple(dict.fromkeys(notes)),
    )


def _check_clusters(sample: Sample, clusters: Sequence[Term]) -> None:
    for groups in (sample.groups(*term) for term in clusters):
        if groups.count < 2:
            message = f"'{groups.name}' has one value in the rows used. Cluster by another column, or remove cluster."
            raise InvalidData(message, field="cluster", column=groups.name)


def _summaries(sample: Sample, node: Node, arms: Groups) -> list[ArmSummary]:
    name, present = label(node), present_rows(sample, node, "variables")
    values = quantity(sample.narrowed(present), node, "variables") if present.any() else np.empty(0)
    codes = arms.codes[present].astype(np.float64)
    summaries = []
    for code, arm in enumerate(arms.levels):
        check_deadline()
        own = Tally.of(name, values, codes, code).summary
        mean = float(own.mean) if own.n else math.nan
        summaries.append(ArmSummary(name=name, arm=arm, nobs=own.n, mean=mean, std_dev=float(own.std_dev)))
    return summaries
