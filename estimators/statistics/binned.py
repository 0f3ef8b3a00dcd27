"""The mean of an outcome in bins of one regressor, with the others held at their means."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from estimators.arrays import Floats
from estimators.core.display.result import Result
from estimators.core.estimator import estimator
from estimators.core.linear.fit import fit_linear
from estimators.core.records import Detail, Key, Listing
from estimators.data.column import Column
from estimators.data.groups import Groups
from estimators.data.summaries import ntile
from estimators.data.table import Table
from estimators.errors import InvalidFormula, InvalidRequest, NotIdentified, TooFewObservations, blame, listing
from estimators.formula.definitions import columns_read
from estimators.formula.design import DOUBLE_ROUNDING, Design, DesignSpec, build_design
from estimators.formula.encoding import Factor
from estimators.formula.sample import Sample, SampleSpec
from estimators.formula.syntax import Node, label
from estimators.formula.terms import Formula, model_formula
from estimators.notes import Note, counted
from estimators.runtime.budget import check_size
from estimators.statistics.selection import StatisticSpec

MOST_BINS = 1000


@dataclass(frozen=True)
class BinnedSpec(StatisticSpec):
    """The formula's first term is binned. `drop_singletons` defaults to true."""

    formula: str
    _: KW_ONLY
    bins: int = 20
    weights: str | None = None
    drop_singletons: bool | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 2 <= self.bins <= MOST_BINS:
            raise InvalidRequest(f"bins is {self.bins}. Give a number from 2 to {MOST_BINS:,}.", field="bins")

    @property
    def sampling(self) -> SampleSpec:
        return replace(super().sampling, weights=self.weights)


@dataclass(frozen=True, slots=True, kw_only=True)
class Bin:
    """`x` is the mean of the binned term, and `estimate` the outcome's, with all else at its mean."""

    bin: Key[int]
    nobs: int
    x: float
    estimate: float


@dataclass(frozen=True, kw_only=True)
class BinnedScatter(Result):
    """`bins` run from the least values of `binned`. `adjusted` says that there are other terms or effects."""

    main_part = "bins"

    method: str
    nobs: int
    outcome: Detail[str]
    binned: str
    adjusted: Detail[bool]
    bins: Listing[Bin]
    notes: Sequence[Note]


@estimator(BinnedSpec)
def binned_scatter(table: Table, spec: BinnedSpec) -> BinnedScatter:
    """One regression on the bins of the first term, the other terms and the effects.

    Binning residuals instead would bend the curve (Cattaneo, Crump, Farrell and Feng, 2024). Bins hold about equal
    numbers of rows, whatever their weights.
    """
    table.require_single()
    formula = replace(model_formula(spec.formula, table), intercept=True)
    first = _first_term(formula)
    options = DesignSpec(**vars(spec.sampling), drop_singletons=spec.drop_singletons)
    design = build_design(table, formula, options, narrow=lambda sample: _with_a_quantity(sample, first))
    place = design.slopes[0]
    bins = Groups.of("bin", Column("number", ntile(design.matrix[place], spec.bins)))
    notes = [*design.notes, *_bin_notes(design, first, bins.count, spec.bins)]
    adjusted = len(design.slopes) > 1 or bool(design.effects)
    if adjusted:
        heights, more = _adjusted_means(design, bins)
        notes += more
    else:
        heights = _means(design.y, bins, design.weights)
    centres = _means(design.matrix[place], bins, design.weights)
    return BinnedScatter(
        method="binned-scatter",
        nobs=design.nobs,
        outcome=design.names[-1],
        binned=design.names[place],
        adjusted=adjusted,
        bins=Listing(Bin, bin=np.arange(1, bins.count + 1), nobs=bins.sizes, x=centres, estimate=heights),
        notes=tuple(notes),
    )


def _first_term(formula: Formula) -> Node:
    if not formula.terms:
        raise InvalidFormula("The formula has no term to bin. Write outcome ~ x + controls.", field="formula")
    # Terms are sorted with main effects first, which must not put another in the place of the one written first.
    written = min(formula.terms, key=lambda term: min(node.position or 0 for node in term))
    if len(written) > 1:
        names = [label(node) for node in written]
        raise InvalidFormula(
            f"The first term, '{':'.join(names)}', is an interaction. Put the quantity to bin first, or write "
            f"I({' * '.join(names)}) to bin the product.",
            field="formula",
        )
    return formula.terms[0][0]


def _with_a_quantity(sample: Sample, first: Node) -> Sample:
    if Factor.of(first, sample).levels is not None:
        raise InvalidFormula(
            f"The first term, '{label(first)}', is a category. Put the quantity to bin first, or use "
            "statistics/describe with by for the mean at each level."
        )
    return sample


def _means(values: Floats, bins: Groups, weights: Floats | None) -> Floats:
    # Summing from one of its own values keeps a bin of ties exact.
    origins = values[bins.examples]
    steps = values - origins[bins.codes]
    return origins + bins.totals(steps if weights is None else steps * weights) / bins.totals(weights)


def _adjusted_means(design: Design, bins: Groups) -> tuple[Floats, list[Note]]:
    """With all else at its mean, the bins average to the outcome's mean. So the regression need give only the gaps."""
    binned, dummies = _with_dummies(design, bins)
    try:
        fit = fit_linear(binned)
    except TooFewObservations as error:
        error.message += " Each bin is a parameter, so fewer bins may do."
        raise
    gaps = np.append(0.0, fit.values[dummies])
    if np.isnan(gaps).any():
        name = design.names[design.slopes[0]]
        raise NotIdentified(
            f"The other terms or effects determine some bins of '{name}', so the heights of the bins are not "
            f"identified. Remove the term or effect that does so, such as C({name}), or use other bins.",
            field="formula",
        )
    level = np.average(design.y, weights=design.weights) - np.average(gaps, weights=bins.totals(design.weights))
    return level + gaps, [note for note in fit.notes if note.code in ("collinear", "ill_conditioned")]


def _with_dummies(design: Design, bins: Groups) -> tuple[Design, slice]:
    """The design with dummies in place of its first term. They go last, so a collinear one is what gets dropped."""
    kept = [place for place in range(design.regressors) if place != design.slopes[0]]
    count = len(kept) + bins.count - 1
    dummies = slice(len(kept), count)
    with blame("bins"):
        check_size(count + 1, design.nobs)
    matrix = np.empty((count + 1, design.nobs))
    matrix[: len(kept)] = design.matrix[kept]
    np.equal(np.arange(1, bins.count)[:, None], bins.codes, out=matrix[dummies])
    matrix[-1] = design.y
    names = [design.names[place] for place in kept] + [f"bin {code + 1}" for code in range(1, bins.count)]
    rounding = np.concatenate((design.rounding[kept], np.full(bins.count - 1, DOUBLE_ROUNDING), design.rounding[-1:]))
    binned = replace(
        design,
        matrix=matrix,
        names=(*names, design.names[-1]),
        rounding=rounding,
        exogenous=count,
        regressors=count,
        notes=(),
    )
    return binned, dummies


def _bin_notes(design: Design, first: Node, count: int, wanted: int) -> list[Note]:
    notes, table = [], design.sample.table
    if count < wanted:
        message = f"'{label(first)}' has ties or few rows, and fills {counted(count, 'bin')} of the {wanted:,}."
        notes.append(Note("empty_bins", message))
    others = [node for term in design.formula.terms[1:] for node in term]
    if both := columns_read([first], table)[0] & columns_read(others, table)[0]:
        message = (
            f"Other terms also use {listing(sorted(both))}. They are held at their means, so the bins leave out "
            "what works through them."
        )
        notes.append(Note("shared_variable", message))
    return notes
