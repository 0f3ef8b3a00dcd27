"""Several unbroken series, side by side in the order of time."""

from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.core.spec import InferenceSpec
from estimators.data.groups import shared
from estimators.data.table import Table
from estimators.errors import InvalidRequest, TooFewObservations, blame
from estimators.formula.definitions import columns_read
from estimators.formula.design import Design, assemble, column_rounding
from estimators.formula.encoding import Encoding, Factor, encode, plain_column, variable_of
from estimators.formula.sample import Sample, variable
from estimators.formula.syntax import Names, Node, as_names, label
from estimators.formula.terms import Formula
from estimators.notes import appended, counted
from estimators.time_series.series import Series, check_count, ordered_series, refuse_weights, require_variation
from estimators.time_series.terms import terms_in


@dataclass(frozen=True)
class MultivariateSpec(InferenceSpec):
    """`variables` are columns or expressions. Their order is that in which shocks may act within a period."""

    one_series = True

    variables: Names
    _: KW_ONLY
    horizon: int = 12

    def __post_init__(self) -> None:
        super().__post_init__()
        refuse_weights(self)
        check_count("horizon", self.horizon)
        if len(as_names(self.variables)) < 2:
            message = "variables needs two series or more. For one, use time-series/arima."
            raise InvalidRequest(message, field="variables")
        for name in ("cluster", "hac_lags"):
            if getattr(self, name) not in (None, ()):
                raise InvalidRequest(f"This model has classical errors only. Remove {name}.", field=name)

    @property
    def covariances(self) -> Collection[str]:
        return ("classical",)


@dataclass(frozen=True)
class Variables:
    """`values` is (..., K, n). The first `lead` periods lack an exogenous term, and only supply lags.

    `design` has the exogenous terms and then the variables in the other periods, which `order` sorts by time.
    """

    design: Design
    order: Ints
    values: Floats
    lead: int

    @classmethod
    def read(cls, table: Table, spec: MultivariateSpec, exogenous: Names = (), *, intercept: bool) -> "Variables":
        """With an `intercept`, a category among the `exogenous` terms leaves out a level."""
        nodes = [variable(table, text) for text in as_names(spec.variables)]
        terms = terms_in(table, "exogenous", exogenous)
        formula = Formula(nodes[-1], terms, intercept)
        _check_roles(table, nodes, formula.factors)
        own = [("variables", node) for node in nodes]
        given = [("exogenous", variable_of(node)) for node in formula.factors]
        sample = Sample(table, spec, [*own, *given])
        series = _series(sample, nodes, [node for _, node in (*own, *given)])
        with blame("variables"):
            series.require_complete()
        with blame("exogenous"):
            factors = {node: Factor.of(node, sample) for node in formula.factors}
            columns = encode(terms, factors, has_constant=intercept)
            encoding = Encoding((*columns, *map(plain_column, nodes)))
            design = assemble(formula, sample, encoding, (len(columns), len(columns)), factors=factors.values())
        if not terms:
            return cls(design, series.order, series.values, 0)
        wider = _series(Sample(table, spec, own), nodes, nodes)
        first = int(np.searchsorted(wider.periods, series.periods[0]))
        lead = int(np.count_nonzero(wider.periods[:first] == series.periods[0] - np.arange(first, 0, -1)))
        return cls(design, series.order, wider.values[..., first - lead : first + series.size], lead)

    @property
    def names(self) -> tuple[str, ...]:
        return self.design.names[self.design.regressors :]

    @property
    def rounding(self) -> Floats:
        return self.design.rounding[self.design.regressors :]

    @property
    def size(self) -> int:
        return int(self.values.shape[-1])

    def exogenous(self, start: int) -> Floats:
        """(..., m, n - start): from the period `start`, which is past the lead."""
        return self.design.x.take(self.order[start - self.lead :], axis=-1)

    def require_rows(self, start: int, regressors: int, purpose: str, mend: str, field: str) -> None:
        """The residuals' covariance has full rank only with as many rows to spare as there are variables."""
        needed = start + regressors + len(self.names)
        if self.size < needed:
            causes = appended(self.design.notes)
            message = f"The series have {counted(self.size, 'period')}, and {purpose} needs {needed:,}.{causes}"
            raise TooFewObservations(f"{message} {mend}", field=field)


def _check_roles(table: Table, nodes: Sequence[Node], exogenous: Sequence[Node]) -> None:
    for place, node in enumerate(nodes):
        if node in nodes[:place]:
            raise InvalidRequest(f"variables names '{label(node)}' twice. Remove one.", field=f"variables.{place}")
        own = columns_read([node], table)[0]
        for other in (other for other in exogenous if own <= columns_read([other], table)[0]):
            raise InvalidRequest(
                f"'{label(other)}' is made from the variable '{label(node)}', so it is not exogenous, and responses "
                "would leave it out. Remove it, and set lags.",
                field="exogenous",
            )


def _series(sample: Sample, nodes: Sequence[Node], needed: Sequence[Node]) -> Series:
    """All the variables, under the name of whichever of the `needed` expressions is to blame for a hole."""
    shape = (*sample.table.batch, sample.size)
    with blame("variables"):
        columns = [np.broadcast_to(sample.numbers(node), shape) for node in nodes]
        for node, values in zip(nodes, columns, strict=True):
            require_variation(label(node), values, column_rounding(sample, plain_column(node)))
        return ordered_series(label(_with_gaps(sample, needed)), np.stack(columns, axis=-2), sample, 0.0)


def _with_gaps(sample: Sample, nodes: Sequence[Node]) -> Node:
    """The first that is missing between the sample's first period and its last, or else the first of all."""
    periods, whole = sample.timeline.periods, sample.scope.ordering.timeline
    inside = whole.rows[(whole.periods > periods.min()) & (whole.periods < periods.max())]
    gaps = ((node, sample.whole(node).missing) for node in nodes)
    return next((node for node, missing in gaps if missing is not None and shared(missing)[inside].any()), nodes[0])
