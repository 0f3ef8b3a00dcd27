"""Regression discontinuity, sharp and fuzzy: from a request to its result."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from estimators.causal.fields import blame_fields, covariate_terms, read_variables
from estimators.causal.regression_discontinuity.bandwidth import optimal_bandwidths
from estimators.causal.regression_discontinuity.density import density_test
from estimators.causal.regression_discontinuity.jump import Jump, Limit
from estimators.causal.regression_discontinuity.local import Kernel, TooFewNearby
from estimators.causal.regression_discontinuity.picture import SidePoint, bins_and_curves
from estimators.causal.regression_discontinuity.sides import Side, on_each, split
from estimators.core.estimator import estimator
from estimators.core.inference.covariance import Inference
from estimators.core.inference.estimates import Estimates
from estimators.core.inference.few_clusters import FEW_CLUSTERS
from estimators.core.inference.hypotheses import Hypothesis
from estimators.core.records import BetweenTerms, Detail, Facts, Listing, Rows, Silent, Test, VcovInfo
from estimators.core.report.fit import Fit
from estimators.core.report.reporting import report
from estimators.core.report.results import FittedResult
from estimators.core.spec import InferenceSpec
from estimators.data.table import Table
from estimators.errors import InvalidRequest, NotIdentified, TooFewObservations, listing
from estimators.formula.design import Design, build_design
from estimators.formula.syntax import Names, Node, label
from estimators.formula.terms import Formula
from estimators.notes import Note, counted

HIGHEST_ORDER = 6
_WIDEST = 1e100
# Staiger and Stock's rule for the first stage's F.
_WEAK = 10
_FEW_ROWS = 10


@dataclass(frozen=True, kw_only=True)
class DiscontinuitySpec(InferenceSpec):
    """Rows at the cutoff are treated. `bias_bandwidth` defaults to a given `bandwidth`."""

    parts = ("covariance",)

    outcome: str
    running: str
    cutoff: float = 0.0
    treatment: str | None = None
    covariates: Names = ()
    order: int = 1
    kernel: Kernel = "triangular"
    bandwidth: float | None = None
    bias_bandwidth: float | None = None
    vcov: None = field(default=None, init=False)
    hac_lags: None = field(default=None, init=False)
    drop_singletons: None = field(default=None, init=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.order <= HIGHEST_ORDER:
            raise InvalidRequest(f"order is {self.order}. Give a number from 0 to {HIGHEST_ORDER}.", field="order")
        if not math.isfinite(self.cutoff):
            raise InvalidRequest(f"cutoff is {self.cutoff}. Give a finite number.", field="cutoff")
        for name, width in (("bandwidth", self.bandwidth), ("bias_bandwidth", self.bias_bandwidth)):
            if width is not None and not 0 < width < _WIDEST:
                raise InvalidRequest(f"{name} is {width:g}. Give a positive distance, under {_WIDEST:g}.", field=name)
        if self.weight_type == "frequency":
            message = "Variances come from neighbouring rows, so weights cannot stand for repeats. Send each row."
            raise InvalidRequest(message, field="weight_type")


@dataclass(frozen=True, kw_only=True)
class DiscontinuityResult(FittedResult):
    """`conventional` is the local polynomials' jump, and `robust` the same less its bias, with an error that allows
    for that. `nobs_left` and `nobs_right` count the rows with weight under `bandwidth`. `bins` and `curves` draw it.
    """

    method: str
    nobs: int
    coefficients: Silent[Rows]
    first_stage: Rows | None
    running: str
    treatment: str | None
    cutoff: float
    bandwidth: float
    bias_bandwidth: float
    nobs_left: int
    nobs_right: int
    order: int
    kernel: str
    vcov: Facts[VcovInfo]
    tests: Silent[Mapping[str, Test]]
    hypotheses: Sequence[Hypothesis] | None = None
    covariance: BetweenTerms | None = None
    bins: Detail[Listing[SidePoint]]
    curves: Detail[Listing[SidePoint]]
    notes: Sequence[Note]


@estimator(DiscontinuitySpec)
def discontinuity(table: Table, spec: DiscontinuitySpec) -> DiscontinuityResult:
    """The effect at the cutoff, if nothing else jumps there. With `treatment`, the outcome's jump over its jump.

    It follows Calonico, Cattaneo and Titiunik (2014). Inference is normal, and should rest on the `robust` row.
    """
    table.require_single()
    design, nodes = _design(table, spec)
    sides = split(design, nodes["running"], spec.cutoff, nodes.get("treatment"))
    covariates, unit = len(design.slopes), sides[0].unit
    bandwidth, bias_bandwidth = _bandwidths(sides, spec, covariates)
    treatment = label(nodes["treatment"]) if "treatment" in nodes else None
    with _mended("Give a wider bandwidth and bias_bandwidth, or a lower order."):
        limits = on_each(lambda side: Limit(side, bandwidth, bias_bandwidth, spec.order, spec.kernel), sides)
        jump = Jump(limits, covariates)
        first_stage = None if treatment is None else _first_stage(jump, treatment)
        effect = jump.effect()
    density, untested = density_test(sides)
    notes = [*design.notes, *_data_notes(design, jump), *_first_stage_notes(first_stage, treatment), *untested]
    fit = Fit(
        method="sharp_discontinuity" if treatment is None else "fuzzy_discontinuity",
        design=design,
        inference=_inference(design, jump, effect),
        nobs=design.nobs,
        df_residual=design.nobs - 2 * (spec.order + 1) - covariates,
        notes=notes,
        tests={"density": density},
        # Rows that are drawn twice are their own neighbours, which would narrow a bandwidth that was chosen again.
        draw_options={"bandwidth": bandwidth * unit, "bias_bandwidth": bias_bandwidth * unit},
    )
    bins, curves = bins_and_curves(jump, spec.cutoff, bandwidth)
    return report(
        DiscontinuityResult,
        fit,
        spec,
        first_stage=None if first_stage is None else first_stage.rows(spec.level, spec.alternative),
        running=sides[0].name,
        treatment=treatment,
        cutoff=float(spec.cutoff),
        bandwidth=bandwidth * unit,
        bias_bandwidth=bias_bandwidth * unit,
        nobs_left=jump.limits[0].window.inside,
        nobs_right=jump.limits[1].window.inside,
        order=spec.order,
        kernel=spec.kernel,
        bins=bins,
        curves=curves,
    )


def _design(table: Table, spec: DiscontinuitySpec) -> tuple[Design, dict[str, Node]]:
    fuzzy = {} if spec.treatment is None else {"treatment": spec.treatment}
    nodes = read_variables(table, outcome=spec.outcome, running=spec.running, **fuzzy)
    covariates = covariate_terms(table, spec.covariates, nodes)
    with blame_fields(nodes, covariates):
        design = build_design(table, Formula(nodes["outcome"], covariates), spec, needs=nodes.items())
    if len(design.clusters) > 1:
        raise InvalidRequest("A discontinuity takes one cluster. Name one.", field="cluster")
    return design, nodes


def _bandwidths(sides: Sequence[Side], spec: DiscontinuitySpec, covariates: int) -> tuple[float, float]:
    """In the sides' units."""
    unit = sides[0].unit
    if spec.bandwidth is None:
        with _mended("So no bandwidth can be chosen. Give one in bandwidth, or lower order."):
            main, bias = optimal_bandwidths(sides, spec.order, spec.kernel, covariates)
    else:
        main = bias = spec.bandwidth / unit
    return main, bias if spec.bias_bandwidth is None else spec.bias_bandwidth / unit


@contextmanager
def _mended(mend: str) -> Iterator[None]:
    try:
        yield
    except TooFewNearby as error:
        raise TooFewObservations(f"{error} {mend}", field=error.field or "bandwidth", column=error.column) from None


def _first_stage(jump: Jump, name: str) -> Estimates:
    if not jump.treatment_jumps:
        raise NotIdentified(
            f"'{name}' does not jump at the cutoff, so the cutoff says nothing of its effect. Check cutoff, and that "
            "no covariate stands in for it; or remove treatment, to get the outcome's own jump.",
            field="treatment",
            column=name,
        )
    return jump.first_stage()


def _inference(design: Design, jump: Jump, effect: Estimates) -> Inference:
    if not design.clusters:
        return Inference(effect, VcovInfo(type="nearest_neighbour", df=math.inf), ())
    groups, windows = design.clusters[0], [limit.window for limit in jump.limits]
    count = groups.take(np.concatenate([window.side.rows[: window.size] for window in windows])).count
    fewest = min(window.clusters.count for window in windows)
    notes = []
    if 2 * fewest < FEW_CLUSTERS:
        message = f"One side has only {fewest} clusters of '{groups.name}' nearby, so errors tend to be too small."
        notes.append(Note("few_clusters", message))
    return Inference(effect, VcovInfo(type="cluster", df=math.inf, clusters={groups.name: count}), tuple(notes))


def _data_notes(design: Design, jump: Jump) -> list[Note]:
    windows, notes = [limit.window for limit in jump.limits], []
    if len(jump.collinear):
        names = listing(design.terms[design.slopes[place]] for place in jump.collinear)
        message = f"Dropped {names}: within the bandwidth, collinear with the polynomials or earlier covariates."
        notes.append(Note("collinear", message))
    if any(window.side.heaped for window in windows):
        left, right = (window.side.distinct(window.inside) for window in windows)
        message = (
            f"'{windows[0].side.name}' repeats its values: the bandwidth holds {left:,} distinct ones on the left and "
            f"{right:,} on the right. With few, the estimate and the density test lean on the polynomial between "
            "them. If rows heap at round values, compare a fit that leaves those out with where."
        )
        notes.append(Note("mass_points", message))
    thinnest = min(windows, key=lambda window: window.inside)
    if thinnest.inside < _FEW_ROWS:
        message = (
            f"The bandwidth holds only {counted(thinnest.inside, 'row')} {thinnest.side.place}, so the errors are "
            "unreliable. Compare a wider bandwidth."
        )
        notes.append(Note("small_arms", message))
    return notes


def _first_stage_notes(first_stage: Estimates | None, name: str | None) -> list[Note]:
    if first_stage is None:
        return []
    if np.isnan(first_stage.std_errors).any():
        message = f"The side of the cutoff determines '{name}', so the design is sharp and first_stage has no errors."
        return [Note("degenerate_inference", message)]
    strength = float(np.square(first_stage.values / first_stage.std_errors).min())
    if strength >= _WEAK:
        return []
    message = (
        f"The jump in '{name}' is weak: its squared z is {strength:.3g}, under {_WEAK}. The ratio is then biased, and "
        "its intervals unreliable. Remove treatment to test the outcome's own jump."
    )
    return [Note("weak_instruments", message)]
