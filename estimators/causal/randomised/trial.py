"""The rows of an experiment, and those of each comparison in it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from estimators.arrays import Bools, Floats, Ints
from estimators.causal.randomised.lin import Pair
from estimators.causal.randomised.metrics import Metric, nonzero
from estimators.data.column import level_text
from estimators.data.groups import Groups, factorize
from estimators.errors import blame
from estimators.formula.design import Design, assemble, column_rounding
from estimators.formula.encoding import Encoding, Factor, encode, variable_of
from estimators.formula.quantities import present_rows
from estimators.formula.sample import Sample
from estimators.formula.syntax import Node
from estimators.formula.terms import Formula, Term
from estimators.lazy import lazy
from estimators.runtime.threads import parallel_map


@dataclass(frozen=True)
class Trial:
    """`sample` has every row with an arm and a cluster. `control` is a code of `arms`."""

    sample: Sample
    treatment: Node
    arms: Groups
    control: int
    covariates: tuple[Term, ...]
    clusters: tuple[Term, ...]

    @lazy
    def formula(self) -> Formula:
        return Formula(self.treatment, self.covariates)

    @lazy
    def design(self) -> Design:
        """The rows and their clusters, with no columns."""
        return assemble(self.formula, self.sample, Encoding(()), (0, 0), self.clusters)

    @property
    def others(self) -> list[int]:
        return [arm for arm in range(self.arms.count) if arm != self.control]

    def term(self, arm: int) -> str:
        return f"{self.arms.name}[{level_text(self.arms.level(arm))}]"

    @lazy
    def unit(self) -> int | None:
        """Which of the clusters was assigned: the coarsest that each lie in one arm. None if rows were."""
        clusters = self.design.clusters
        whole = [place for place, groups in enumerate(clusters) if groups.nested_in(self.arms)]
        return min(whole, key=lambda place: clusters[place].count, default=None)

    def units(self, design: Design) -> Groups | None:
        return None if self.unit is None else design.clusters[self.unit]

    @lazy
    def has_covariates(self) -> Bools:
        present = np.ones(self.sample.size, dtype=bool)
        for node in self.formula.factors:
            present &= present_rows(self.sample, variable_of(node), "covariates")
        return present

    def strata(self, node: Node | None) -> Ints:
        """(n,). Rows without a stratum make one of their own."""
        if node is None:
            return np.zeros(self.sample.size, dtype=np.int64)
        with blame("strata"):
            return factorize(np.nan_to_num(self.sample.levels(node).values, nan=np.inf))[0]

    def raw_means(self, rows: Bools, metrics: Sequence[Metric]) -> tuple[Ints, list[Floats]]:
        """The count of `rows` in each arm, and each metric's means. NaN where an arm has none."""
        arms = self.arms if rows.all() else replace(self.arms, codes=self.arms.codes[rows])
        if not rows.any():
            return arms.sizes, [np.full(arms.count, np.nan)] * len(metrics)
        sample, sizes = self.sample.narrowed(rows), arms.sizes

        def means(metric: Metric) -> Floats:
            columns = metric.columns(sample)
            if metric.is_ratio:
                divisor = nonzero(arms.totals(columns[1]), arms.totals(np.abs(columns[1])))
            else:
                divisor = np.where(sizes > 0, sizes, np.nan)
            return arms.totals(columns[0]) / divisor

        return sizes, parallel_map(means, metrics, len(metrics) * sample.size)

    def pair(self, arm: int, rows: Bools, metrics: Sequence[Metric]) -> Pair:
        """Of some `rows` of the arm and of the control. Categories have the levels that those rows hold."""
        sample = self.sample.narrowed(rows)
        with blame("covariates"):
            factors = {node: Factor.of(node, sample) for node in self.formula.factors}
            encoding = Encoding(encode(self.covariates, factors, has_constant=True))
            covariates = encoding.matrix(sample)
        rounding = np.array([column_rounding(sample, parts) for parts in encoding.columns])
        treated = self.arms.codes == arm if sample.size == len(rows) else self.arms.codes[rows] == arm
        factor = Factor(self.arms.name, self.treatment, self.arms.levels)
        design = replace(
            self.design,
            sample=sample,
            encoding=Encoding((((factor, arm),),)),
            matrix=treated[None].astype(np.float64),
            names=(self.term(arm),),
            rounding=np.zeros(1),
            exogenous=1,
            regressors=1,
            clusters=tuple(sample.groups(*term) for term in self.clusters),
        )
        return Pair(design, covariates, encoding.names, rounding, [metric.columns(sample) for metric in metrics])
