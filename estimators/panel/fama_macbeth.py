"""Fama and MacBeth's (1973) mean of a regression in each period."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from estimators.arrays import Bools, Floats, Ints
from estimators.core.algebra.least_squares import Factored
from estimators.core.algebra.view import View
from estimators.core.estimator import estimator
from estimators.core.inference.covariance import Inference
from estimators.core.inference.estimates import Estimates, row_norms
from estimators.core.inference.hac import bartlett_root, default_lags
from estimators.core.linear.entities import describe_group
from estimators.core.linear.fit import with_gaps
from estimators.core.linear.repeats import repeat_notes
from estimators.core.linear.subset import restricted
from estimators.core.records import INTERNAL, Key, Listing, Number, VcovInfo
from estimators.core.report.fit import Fit, index_rows
from estimators.core.report.reporting import report
from estimators.core.report.responses import Mean
from estimators.core.report.results import ModelResult
from estimators.core.spec import ROW_PARTS
from estimators.core.stacking import fit_together
from estimators.data.column import Column, Level
from estimators.data.groups import Groups
from estimators.data.table import Table
from estimators.errors import EstimandError, InvalidData, InvalidRequest, TooFewObservations, listing
from estimators.formula.design import Design
from estimators.formula.syntax import as_names
from estimators.formula.terms import model_formula
from estimators.notes import Note, counted
from estimators.panel.structure import Panel, PanelSpec
from estimators.runtime.budget import check_size
from estimators.runtime.threads import parallel_map

# A stack is still in the cache when it is factored.
_STACK_CELLS = 2**18
# `Estimates` takes a standard error this far below its reference for rounding.
_REFERENCE = 1e7


@dataclass(frozen=True, kw_only=True)
class FamaMacbethSpec(PanelSpec):
    parts = (*ROW_PARTS, "periods")
    wild = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.cluster:
            raise InvalidRequest("The errors come from the periods' estimates. Remove cluster.", field="cluster")
        if self.hac_lags is not None and self.vcov != "hac":
            raise InvalidRequest("hac_lags needs vcov 'hac'. Set it, or remove hac_lags.", field="hac_lags")

    @property
    def covariances(self) -> Collection[str]:
        return ("classical", "hac")


@dataclass(frozen=True, slots=True, kw_only=True)
class PeriodEstimate:
    """One coefficient of one period's regression."""

    time: Key[Level]
    term: Key[str]
    estimate: Number


@dataclass(frozen=True, kw_only=True)
class FamaMacbethStatistics:
    """Over the periods that were used."""

    periods: int
    mean_r_squared: Number


class Paths(NamedTuple):
    """The `estimates` (..., k, T) of the periods that were used, which have these `times`."""

    times: Sequence[Level]
    estimates: Floats


@dataclass(frozen=True, kw_only=True)
class FamaMacbethResult(ModelResult):
    """The means of the periods' coefficients, which `periods` lists if it is included."""

    fit: FamaMacbethStatistics
    periods: Listing[PeriodEstimate] | None = None
    paths: Paths = field(metadata=INTERNAL, repr=False, compare=False)


class _Stack(NamedTuple):
    """The fits of some `periods` (m,), in which the same terms were `kept`. Arrays are (..., m, ...).

    `noise` is the change in each of the `estimates` that rounding in the outcome could cause.
    """

    periods: Ints
    kept: Ints
    estimates: Floats
    noise: Floats
    r_squared: Floats
    aliases: Floats


@estimator(FamaMacbethSpec)
def fama_macbeth(table: Table, spec: FamaMacbethSpec) -> FamaMacbethResult:
    """The mean of each period's least squares, with errors from their spread over the T periods, and t(T - 1)."""
    panel = Panel.of(table, model_formula(spec.formula, table, effects=False), spec)
    design, periods = panel.design, _periods(panel, spec)
    stacks = _fit_periods(design, periods)
    kept = np.unique(np.concatenate([stack.kept for stack in stacks]))
    stacks = [stack for stack in stacks if len(stack.kept) == len(kept)]
    used = np.concatenate([np.empty(0, np.int64), *(stack.periods for stack in stacks)])
    _require_periods(design, periods, len(used))
    order, axis = np.argsort(used), len(table.batch)

    def joined(name: str) -> Floats:
        return np.concatenate([getattr(stack, name) for stack in stacks], axis=axis).take(order, axis=axis)

    paths = Paths([periods.level(code) for code in used[order].tolist()], joined("estimates").mT)
    notes = [*design.notes, *repeat_notes(design.sample, panel.entities, periods.codes), *_term_notes(design, kept)]
    if len(used) < periods.count:
        fitted = np.isin(periods.codes, used)
        notes.append(_dropped_note(design, periods, fitted, len(used)))
        design = restricted(design, np.flatnonzero(fitted), design.matrix[..., fitted])
    inference = _inference(design.terms, paths.estimates, joined("noise").mean(axis=-2), spec)
    fit = Fit(
        method="fama_macbeth",
        design=design,
        inference=inference,
        nobs=design.nobs,
        df_residual=len(used) - 1,
        notes=notes,
        slopes=design.slopes,
        per_row=partial(index_rows, design, inference.estimates),
        mean=Mean(design.encoding),
        aliases=joined("aliases").mean(axis=axis),
    )
    return report(
        FamaMacbethResult,
        fit,
        spec,
        fit=FamaMacbethStatistics(periods=len(used), mean_r_squared=joined("r_squared").mean(axis=-1)),
        periods=_listed(paths, design.terms) if "periods" in as_names(spec.include) else None,
        paths=paths,
    )


def _periods(panel: Panel, spec: FamaMacbethSpec) -> Groups:
    """By the calendar if their order matters, or if `frequency` may join several dates into one."""
    if spec.vcov != "hac" and spec.frequency is None:
        return panel.periods
    timeline = panel.design.sample.timeline
    steps = Groups.of(spec.time, Column("number", timeline.periods.astype(np.float64)))
    return replace(steps, level=lambda code: panel.periods.level(int(panel.periods.codes[steps.examples[code]])))


def _fit_periods(design: Design, periods: Groups) -> list[_Stack]:
    attempt = partial(_fit_stack, design, periods)
    _ = periods.order

    def fitted(members: Ints) -> list[_Stack]:
        stacks = []
        for _, found in fit_together(members, attempt):
            if isinstance(found, EstimandError):
                raise found
            stacks.append(found)
        return stacks

    alike = list(_of_like_size(periods, math.prod(design.matrix.shape[:-1])))
    return [stack for stacks in parallel_map(fitted, alike, design.matrix.size) for stack in stacks]


def _of_like_size(periods: Groups, width: int) -> Iterator[Ints]:
    """Periods to stack. The smallest has at least half the rows of the largest."""
    order = np.argsort(-periods.sizes, kind="stable")
    sizes, start = periods.sizes[order], 0
    while start < len(order):
        most = max(_STACK_CELLS // (width * int(sizes[start])), 1)
        stop = start + int(np.count_nonzero(2 * sizes[start : start + most] >= sizes[start]))
        yield order[start:stop]
        start = stop


def _fit_stack(design: Design, periods: Groups, members: Ints) -> _Stack:
    """On the batch axis. A shorter period repeats its last row, with a weight of zero."""
    sizes, batch, width = periods.sizes[members, None], design.matrix.shape[:-2], len(design.names)
    places = np.arange(sizes.max())
    rows = periods.order[periods.starts[members, None] + np.minimum(places, sizes - 1)]
    check_size(width, math.prod(batch) * rows.size)
    matrix = design.matrix.take(rows, axis=-1).swapaxes(-3, -2).reshape(-1, width, len(places))
    weights = None
    if design.weights is not None or sizes.min() < len(places):
        own = (places < sizes) * (1.0 if design.weights is None else design.weights[..., rows])
        weights = np.broadcast_to(own, (*batch, *rows.shape)).reshape(-1, len(places))
    factored = Factored(matrix, weights, constant=design.constant, rounding=design.rounding)
    solution = factored.solve(range(design.regressors))
    noise = row_norms(solution.basis) * factored.resolution[:, -1:]
    # An outcome that is the same for all leaves only rounding to explain.
    r_squared = 1 - solution.ssr / np.where(solution.total > factored.resolution[:, -1] ** 2, solution.total, np.nan)
    parts = with_gaps(solution), noise, r_squared, solution.aliases
    return _Stack(members, solution.kept, *(part.reshape(*batch, len(members), *part.shape[1:]) for part in parts))


def _inference(terms: Sequence[str], paths: Floats, noise: Floats, spec: FamaMacbethSpec) -> Inference:
    """The estimates are one series, whatever periods lie between them."""
    count, means = paths.shape[-1], paths.mean(axis=-1)
    lags = None if spec.vcov != "hac" else default_lags(count) if spec.hac_lags is None else spec.hac_lags
    if lags is not None and lags >= count:
        message = f"The kernel has {counted(lags, 'lag')}, and there are {counted(count, 'period')}."
        raise InvalidData(f"{message} Set hac_lags to {count - 1} or less.", field="hac_lags")
    deviations, steps = View.of(np.nan_to_num(paths - means[..., None])), np.arange(count)
    root = bartlett_root(deviations, None, steps, steps, lags or 0) / math.sqrt(count * (count - 1))
    reference = np.eye(len(terms)) * (_REFERENCE * noise / math.sqrt(count))[..., None]
    info = VcovInfo(type=spec.vcov or "classical", df=count - 1, lags=lags)
    return Inference(Estimates(terms, means, root, count - 1, reference), info, ())


def _listed(paths: Paths, terms: Sequence[str]) -> Listing[PeriodEstimate]:
    return Listing(
        PeriodEstimate,
        time=[time for time in paths.times for _ in terms],
        term=[term for _ in paths.times for term in terms],
        estimate=paths.estimates.mT.reshape(*paths.estimates.shape[:-2], -1),
    )


def _require_periods(design: Design, periods: Groups, used: int) -> None:
    if used < 2:
        raise TooFewObservations(
            f"Of {counted(periods.count, 'period')} of '{periods.name}', {used} can identify the model's "
            f"{counted(design.regressors, 'term')}, and the errors need two or more. Add data, or remove terms.",
            field="time",
            column=periods.name,
        )


def _term_notes(design: Design, kept: Ints) -> list[Note]:
    dropped = listing(np.delete(design.terms, kept))
    message = (
        f"Dropped {dropped}: in every period, collinear with earlier terms, as is a term that is the same for all "
        "entities. The estimates of those earlier terms take it up."
    )
    return [Note("collinear", message)] if dropped else []


def _dropped_note(design: Design, periods: Groups, fitted: Bools, used: int) -> Note:
    message = (
        f"Dropped {counted(np.count_nonzero(~fitted), 'row')} in {counted(periods.count - used, 'period')} that cannot "
        f"identify every term, such as {describe_group(design.sample, periods, int(np.argmin(fitted)))}."
    )
    return Note("rows_dropped", message)
