"""Borusyak, Jaravel and Spiess (2024): fit the untreated rows, and see how far each treated row lies from that fit.

An average of those gaps is linear in the outcome. With a its weights on the rows and Z all the model's columns, it
puts the further weights -W Z (Z'WZ)^-1 Z'a on the untreated rows. A row's influence is its weight times its residual;
a treated row's residual is its gap less the mean gap of its cell, which is conservative.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from estimators.arrays import Bools, Floats
from estimators.causal.adoption import Adoption
from estimators.causal.cells import Cells, observed_cells
from estimators.causal.influence import influence_inference
from estimators.core.algebra.absorb import Absorber, Effects
from estimators.core.algebra.effects import CrossTable
from estimators.core.algebra.least_squares import Factored, Lengths, Solution
from estimators.core.algebra.trends import Trends
from estimators.core.inference.covariance import Inference
from estimators.core.linear.entities import describe_group, require_one_place
from estimators.core.linear.fit import rank_notes
from estimators.core.spec import Vcov
from estimators.data.groups import Groups, combine
from estimators.errors import NotIdentified
from estimators.formula.design import Design
from estimators.notes import Note, counted
from estimators.runtime.budget import check_deadline, check_size

# Of a probe whose parts are each about one.
_PROBE_ROUNDING = 1e-6


@dataclass(frozen=True)
class Imputed:
    """The `cells` include those before treatment, whose averages are mean residuals. `nobs` counts the rows used."""

    cells: Cells
    inference: Inference
    nobs: int
    notes: list[Note]


@dataclass(frozen=True)
class _UntreatedFit:
    """Least squares with no weight on the treated rows, whose residuals are then their gaps.

    `determined` (n,) marks the rows whose fitted value is the same in every solution.
    """

    absorber: Absorber
    trends: Trends | None
    solution: Solution
    determined: Bools

    @property
    def terms(self) -> list[tuple[Groups, Floats | float]]:
        """The absorbed columns: one for each level of the groups, which holds these values in its rows."""
        intercepts: list[tuple[Groups, Floats | float]] = [(effect, 1.0) for effect in self.absorber.effects.groups]
        return intercepts if self.trends is None else [*intercepts, *self.trends.columns]

    def solve(self, totals: Sequence[Floats]) -> Sequence[Floats]:
        """(Z'WZ)^-1 times the `totals` (Q, G) of each of the absorbed `terms`."""
        effects = self.absorber.effects
        own = dict(zip(effects.groups, totals, strict=False))
        lengths = np.sqrt(sum(own[effect] ** 2 @ (1 / effect.totals(self.absorber.weights)) for effect in own))
        levels = self.absorber.solve(own[effects.largest].copy(), [own[effect] for effect in effects.others], lengths)
        if self.trends is None:
            return levels
        levels, amounts = self.trends.with_slopes(levels, totals[len(own) :], lengths)
        return *levels, *amounts


def impute(design: Design, adoption: Adoption, kind: Vcov) -> Imputed:
    """The design holds the covariates, the outcome and all that is absorbed. Cells are weighted by their rows."""
    design.sample.table.require_single()
    cohorts, slots, by_cell = observed_cells(adoption)
    after = np.zeros(by_cell.count, dtype=bool)
    after[: len(slots)] = adoption.periods[slots] >= adoption.starts[cohorts]
    treated = after[by_cell.codes]
    weights = np.ones(len(treated)) if design.weights is None else design.weights
    fit = _fit_untreated(design, weights * ~treated)
    if not fit.determined[treated].any():
        raise _nothing_imputed(design, adoption, int(np.argmax(treated)))
    weights = weights * fit.determined
    sizes = by_cell.totals(weights)
    present = np.flatnonzero(sizes[: len(slots)])
    cells = Cells(adoption, cohorts[present], slots[present], np.ones(len(present), dtype=bool))
    # The weight of each average on a row of each cell, for a row whose own weight is one.
    loads = np.zeros((len(cells.names), by_cell.count))
    loads[:, present] = cells.shares(sizes[present]) / sizes[present]
    gaps = fit.solution.residuals
    # The paper's cell means weigh each row by the square of its weight.
    squares = weights if design.weight_type in (None, "frequency") else weights**2
    means = by_cell.totals(squares * gaps) / np.where(sizes > 0, by_cell.totals(squares), np.inf)
    residuals = weights * (gaps - (means * after)[by_cell.codes])
    units = _units(design, adoption.entities, kind)
    influence = _influence(fit, loads, by_cell, units, weights, residuals, residuals * ~treated)
    values = loads @ by_cell.totals(weights * gaps)
    inference = influence_inference(cells.names, values, influence, units.examples, design, adoption, kind)
    nobs = int(weights.sum() if design.weight_type == "frequency" else fit.determined.sum())
    return Imputed(cells, inference, nobs, [*rank_notes(design, fit.solution), *_omitted_notes(adoption, fit)])


def _fit_untreated(design: Design, weights: Floats) -> _UntreatedFit:
    count = design.regressors
    check_size(count + 2, len(weights))
    matrix = np.vstack((design.matrix, _probe(design)))
    absorber = Effects([_seen_levels(effect, weights) for effect in design.effects]).weighted(weights)
    trends = Trends(absorber, design.trends) if design.trends else None
    absorbed = absorber.absorb(matrix) if trends is None else trends.absorb(matrix)[0]
    # A covariate that moves only under treatment leaves nothing but rounding here, which its whole spread shows up.
    least = np.append(design.x.std(axis=1) * np.sqrt(weights.sum()), [0, 0])
    before = absorbed.before
    before = Lengths(np.maximum(before.centred, least), np.maximum(before.raw, least), before.tolerance)
    factored = Factored(absorbed.matrix, weights, constant=False, rounding=np.append(design.rounding, 0), before=before)
    misses = np.abs(factored.solve(range(count)).residuals)
    determined = misses <= max(_PROBE_ROUNDING, 30 * misses.max(where=weights > 0, initial=0))
    return _UntreatedFit(absorber, trends, factored.solve(range(count), count), determined)


def _probe(design: Design) -> Floats:
    """An outcome that the model fits exactly, with random parameters.

    The fit on the untreated rows gives it back in the rows that they determine, and almost surely in no other.
    """
    random = np.random.default_rng(0)

    def standardised(values: Floats) -> Floats:
        return (values - values.mean()) / (values.std() if np.ptp(values) else 1)

    probe = np.zeros(len(design.y))
    for effect in design.effects:
        probe += random.normal(size=effect.count)[effect.codes]
    for trend in design.trends:
        effect = design.effects[trend.effect]
        probe += random.normal(size=effect.count)[effect.codes] * standardised(trend.values)
    for column in design.x:
        probe += random.normal() * standardised(column)
    return probe


def _seen_levels(effect: Groups, weights: Floats) -> Groups:
    """A level with no untreated row joins another. Its rows have no weight there, and the probe finds them."""
    seen = effect.totals(weights) > 0
    if seen.all():
        return effect
    codes = np.maximum(np.cumsum(seen) - 1, 0)[effect.codes]
    return dataclasses.replace(effect, codes=codes, count=int(seen.sum()), distinct=None)


def _units(design: Design, entities: Groups, kind: Vcov) -> Groups:
    """The entities, cut by any clusters that run through them."""
    if kind == "conley":
        require_one_place(design.sample, entities)
    return combine([entities, *(clusters for clusters in design.clusters if not entities.nested_in(clusters))])


def _influence(
    fit: _UntreatedFit,
    loads: Floats,
    cells: Groups,
    units: Groups,
    weights: Floats,
    residuals: Floats,
    untreated: Floats,
) -> Floats:
    """(Q, U). `residuals` are times the `weights`, and `untreated` are those with the treated rows' at zero."""
    check_size(len(loads), max(groups.count for groups in (units, *fit.absorber.effects.groups)))
    table = cache(CrossTable)
    influence: Floats = loads @ table(cells, units).matrix(residuals)
    totals = [loads @ table(cells, groups).matrix(weights * values) for groups, values in fit.terms]
    for (groups, values), levels in zip(fit.terms, fit.solve(totals), strict=True):
        check_deadline()
        # Residuals are orthogonal to a column that lies within one unit.
        if not groups.nested_in(units):
            influence -= levels @ table(groups, units).matrix(untreated * values)
    covariates, basis = fit.solution.instruments, fit.solution.basis
    slopes = loads @ covariates.group_sums(cells, weights).T @ basis @ basis.T
    return influence - slopes @ covariates.group_sums(units, untreated) if basis.size else influence


_UNDETERMINED = (
    "Each needs untreated rows in its entity, in its period and in whatever else is absorbed, two for a slope, and "
    "covariates that vary among the untreated rows too"
)


def _nothing_imputed(design: Design, adoption: Adoption, position: int) -> NotIdentified:
    return NotIdentified(
        f"The untreated rows determine no treated row, such as {_described(adoption, position)}. {_UNDETERMINED}. "
        "Add earlier periods or control entities, or remove what stands in for the treatment.",
        field="covariates"
        if design.regressors
        else "absorb"
        if design.trends or design.effects[2:]
        else adoption.field,
        row=adoption.sample.row_number(position),
    )


def _omitted_notes(adoption: Adoption, fit: _UntreatedFit) -> list[Note]:
    lost = np.flatnonzero(~fit.determined)
    if not lost.size:
        return []
    message = (
        f"Left out {counted(len(lost), 'treated row')} that cannot be imputed, such as "
        f"{_described(adoption, int(lost[0]))}. {_UNDETERMINED}."
    )
    return [Note("cells_omitted", message)]


def _described(adoption: Adoption, position: int) -> str:
    entity = describe_group(adoption.sample, adoption.entities, position)
    return f"{entity} in {adoption.period_name(int(adoption.slots[position]))}"
