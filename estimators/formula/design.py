"""A formula and data, turned into the arrays that an estimator fits."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from estimators.arrays import Bools, Floats, Ints
from estimators.data.groups import Groups, shared
from estimators.data.table import Table
from estimators.errors import InvalidData, InvalidFormula, InvalidRequest, blame
from estimators.formula.encoding import (
    INTERCEPT,
    Encoding,
    Factor,
    Part,
    check_distinct,
    encode,
    plain_column,
    variable_of,
)
from estimators.formula.sample import Sample, SampleSpec, WeightType, variable
from estimators.formula.syntax import Call, Names, Node, as_names, label
from estimators.formula.terms import Formula, Term, grouping_terms
from estimators.notes import Note, counted
from estimators.runtime.budget import check_deadline

# The relative error that a stored value may carry. A double's allows for the 15 digits of a text file.
DOUBLE_ROUNDING, SINGLE_ROUNDING = 1e-14, 1.2e-7


@dataclass(frozen=True, kw_only=True)
class DesignSpec(SampleSpec):
    """`drop_singletons` defaults to true."""

    cluster: Names = ()
    drop_singletons: bool | None = None

    @property
    def vcov_columns(self) -> Mapping[str, str]:
        """By field, what the covariance reads in each row besides the clusters."""
        return {}


@dataclass(frozen=True)
class Trend:
    """A slope in `values` (n,) for each level of the effect at the position `effect`."""

    effect: int
    name: str
    values: Floats
    rounding: float

    def take(self, rows: Ints) -> "Trend":
        return replace(self, values=self.values[rows])


@dataclass(frozen=True)
class Design:
    """`matrix` is (..., p, n): the exogenous regressors, the endogenous ones, the excluded instruments, the outcome.

    `names` and `rounding` (the relative error in stored values) run along its p columns. `constant` says that the
    first column is all ones. An estimator that transforms the data replaces the fields that change.
    """

    formula: Formula
    sample: Sample
    encoding: Encoding
    matrix: Floats
    names: tuple[str, ...]
    rounding: Floats
    exogenous: int
    regressors: int
    constant: bool
    weights: Floats | None
    weight_type: WeightType | None
    effects: tuple[Groups, ...]
    clusters: tuple[Groups, ...]
    notes: tuple[Note, ...]
    trends: tuple[Trend, ...] = ()

    @property
    def terms(self) -> tuple[str, ...]:
        return self.names[: self.regressors]

    @property
    def x(self) -> Floats:
        return self.matrix[..., : self.regressors, :]

    @property
    def y(self) -> Floats:
        return self.matrix[..., -1, :]

    @property
    def nobs(self) -> int:
        if self.weights is not None and self.weight_type == "frequency":
            return int(shared(self.weights).sum())
        return int(self.matrix.shape[-1])

    def count(self, flagged: Bools) -> int:
        """Of some rows, as `nobs` counts them."""
        if self.weights is not None and self.weight_type == "frequency":
            return int(self.weights @ flagged)
        return int(np.count_nonzero(flagged))

    @property
    def absorbed(self) -> dict[str, int]:
        """The levels of each effect, and of each of their trends."""
        levels = {effect.name: effect.count for effect in self.effects}
        return levels | {trend.name: self.effects[trend.effect].count for trend in self.trends}

    @property
    def slopes(self) -> range:
        """Positions of the regressors other than the intercept."""
        return range(int(self.terms[:1] == (INTERCEPT,)), self.regressors)

    @property
    def has_lagged_outcome(self) -> bool:
        """Among the exogenous terms."""
        return self.formula.lags_outcome(self.formula.terms, self.sample.table)


def build_design(
    table: Table,
    formula: Formula,
    spec: DesignSpec,
    *,
    needs: Iterable[tuple[str, Node]] = (),
    weight_type: WeightType = "analytic",
    narrow: Callable[[Sample], Sample] | None = None,
    categorical: bool = False,
) -> Design:
    """`needs` adds expressions that must not be missing, and `weight_type` is the model's default.

    `narrow` may drop more rows before the levels of categories are fixed. A `categorical` outcome is held as the
    codes of its groups.
    """
    used = (formula.outcome, *map(variable_of, formula.factors), *formula.absorbed)
    sample, clusters = select_rows(table, spec, [*(("formula", node) for node in used), *needs], formula.effects)
    with blame("formula"):
        if narrow is not None:
            sample = narrow(sample)
        if formula.effects and spec.drop_singletons is not False:
            sample = without_singletons(sample, formula.effects)
        factors = {node: Factor.of(node, sample) for node in formula.factors}
        exogenous, endogenous, instruments = _columns(formula, factors, formula.intercept and not formula.effects)
        outcome = () if categorical else plain_column(formula.outcome)
        columns = Encoding((*exogenous, *endogenous, *instruments, outcome))
        regressors = len(exogenous) + len(endogenous)
        if regressors == 0 and not formula.effects:
            raise InvalidFormula("The model has no terms. Add a regressor, or keep the intercept.")
        check_distinct(columns.names[:regressors])
        counts = len(exogenous), regressors
        design = assemble(formula, sample, columns, counts, clusters, factors.values(), weight_type)
        if categorical:
            design.y[...] = sample.groups(formula.outcome).codes
            return replace(design, names=(*design.names[:-1], label(formula.outcome)))
    return design


def select_rows(
    table: Table, spec: DesignSpec, needs: Iterable[tuple[str, Node]], effects: Sequence[Term] = ()
) -> tuple[Sample, tuple[Term, ...]]:
    """The rows that have what is needed and their clusters, with the terms of those clusters."""
    clusters = _cluster_terms(table, spec.cluster)
    grouped = (("cluster", node) for term in clusters for node in term)
    located = ((field, variable(table, text)) for field, text in spec.vcov_columns.items())
    return Sample(table, spec, [*needs, *grouped, *located], grouped_by=_group_name((*clusters, *effects))), clusters


def assemble(
    formula: Formula,
    sample: Sample,
    columns: Encoding,
    counts: tuple[int, int],
    clusters: Sequence[Term] = (),
    factors: Iterable[Factor] = (),
    weight_type: WeightType = "analytic",
) -> Design:
    """The design of some columns on a sample. `counts` are those of the exogenous regressors, and of all."""
    exogenous, regressors = counts
    return Design(
        formula=formula,
        sample=sample,
        encoding=Encoding(columns.columns[:regressors]),
        matrix=columns.matrix(sample),
        names=columns.names,
        rounding=np.array([column_rounding(sample, parts) for parts in columns.columns]),
        exogenous=exogenous,
        regressors=regressors,
        constant=regressors > 0 and not columns.columns[0],
        weights=sample.weights,
        weight_type=None if sample.spec.weights is None else sample.spec.weight_type or weight_type,
        effects=tuple(sample.groups(*term) for term in formula.effects),
        clusters=tuple(_cluster_groups(sample, term) for term in clusters),
        notes=sample.notes + _factor_notes(sample, factors),
        trends=tuple(_trend(sample, formula, term, node) for term, node in formula.trends),
    )


def _trend(sample: Sample, formula: Formula, term: Term, node: Node) -> Trend:
    column, name = sample.column(node), f"{sample.groups(*term).name}[{label(node)}]"
    if column.traits.period is not None:
        raise InvalidData(
            f"'{label(node)}' holds periods, which differ in length. Count them for the slope, as in "
            f"[12 * year({label(node)}) + month({label(node)})] or [4 * year({label(node)}) + quarter({label(node)})].",
            column=label(node),
        )
    return Trend(formula.effects.index(term), name, shared(sample.numbers(node)), _rounding(sample, node))


def without_singletons(sample: Sample, effects: Sequence[Term]) -> Sample:
    """Drop rows that are alone in a level of an effect, until none is: they fit exactly, and only inflate n."""
    groups = [sample.groups(*term) for term in effects]
    counts = shared(sample.weights) if sample.weights is not None and sample.spec.weight_type == "frequency" else None
    totals = [group.totals(counts) for group in groups]
    lonely = [np.flatnonzero(total == 1) for total in totals]
    if not any(map(len, lonely)):
        return sample
    # Once a level has one row left, the sum of its row positions is that row, so no round rescans the data.
    positions = [group.totals(np.arange(sample.size, dtype=np.float64)) for group in groups]
    keep: Bools = np.ones(sample.size, dtype=bool)
    while any(map(len, lonely)):
        check_deadline()
        alone = np.unique(np.concatenate([sums[levels] for sums, levels in zip(positions, lonely, strict=True)]))
        rows = alone.astype(np.int64)
        keep[rows] = False
        for index, group in enumerate(groups):
            levels = group.codes[rows]
            np.subtract.at(totals[index], levels, 1.0)
            np.subtract.at(positions[index], levels, alone)
            lonely[index] = levels[totals[index][levels] == 1]
    dropped = counted(sample.size - np.count_nonzero(keep), "row")
    return sample.narrowed(
        keep, Note("singletons_dropped", f"Dropped {dropped} alone in a level of an absorbed effect.")
    )


def _columns(formula: Formula, factors: dict[Node, Factor], constant: bool) -> list[tuple[tuple[Part, ...], ...]]:
    spans_constant = formula.intercept or bool(formula.effects)
    own = ((),) * constant + encode(formula.terms, factors, has_constant=spans_constant)
    if not formula.endogenous:
        return [own, (), ()]
    others = formula.endogenous, formula.instruments
    return [own, *(encode(terms, factors, has_constant=spans_constant, beside=formula.terms) for terms in others)]


def _cluster_terms(table: Table, names: Names) -> tuple[Term, ...]:
    if not names:
        return ()
    with blame("cluster"):
        terms = tuple(dict.fromkeys(term for name in as_names(names) for term in grouping_terms(variable(table, name))))
        if len(terms) > 3:
            raise InvalidRequest(f"cluster names {len(terms)} columns. Name one to three.")
        return terms


def group_term(table: Table, name: str) -> Term:
    """The field `group`: one column, or several combined as in `firm^year`."""
    with blame("group"):
        first, *others = grouping_terms(variable(table, name))
        if others:
            raise InvalidRequest("group names several groupings. Name one, or combine columns as in firm^year.")
        return first


def _group_name(terms: Sequence[Term]) -> str | None:
    """The first of some clusters or effects."""
    return "^".join(map(label, terms[0])) if terms else None


def _cluster_groups(sample: Sample, term: Term) -> Groups:
    groups = sample.groups(*term)
    if groups.count < 2:
        raise InvalidData(
            f"'{groups.name}' has one value in the rows used, and clustering needs two or more. "
            "Cluster by another column, or choose another vcov.",
            field="cluster",
            column=groups.name,
        )
    return groups


def column_rounding(sample: Sample, parts: tuple[Part, ...]) -> float:
    return max((_rounding(sample, factor.node) for factor, level in parts if level is None), default=DOUBLE_ROUNDING)


def _rounding(sample: Sample, node: Node) -> float:
    """A difference keeps the rounding of the levels that it came from, however small it is itself."""
    levels = _undifferenced(node)
    own = SINGLE_ROUNDING if sample.whole(levels).single_precision else DOUBLE_ROUNDING
    if levels is node:
        return own
    before, after = (np.linalg.norm(sample.numbers(part)) for part in (levels, node))
    return own * max(float(before / after), 1.0) if after else own


def _undifferenced(node: Node) -> Node:
    """The node itself if it is no difference, nor the lag of one."""
    if not (isinstance(node, Call) and node.function in ("L", "D")):
        return node
    inner = _undifferenced(node.first)
    if node.function == "D":
        return inner
    return node if inner is node.first else Call("L", (inner, *node.arguments[1:]))


def _factor_notes(sample: Sample, factors: Iterable[Factor]) -> tuple[Note, ...]:
    notes = []
    for factor in factors:
        if factor.levels is None and sample.whole(factor.node).kind == "date":
            message = f"'{factor.name}' holds dates, and enters as days since 1970. Put it in C() to get dummies."
            notes.append(Note("date_as_number", message))
        elif factor.levels is not None and len(factor.levels) == 1:
            notes.append(Note("collinear", f"'{factor.name}' has one level in the rows used, so it has no contrast."))
    return tuple(notes)
