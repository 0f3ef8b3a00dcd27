"""Leaving out rows that are predicted perfectly: they have no finite index, and say nothing of the other terms."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple, Protocol, TypeAlias

import numpy as np

from estimators.arrays import Bools, Floats
from estimators.core.algebra.least_squares import Solution
from estimators.core.linear.fit import factor_design, rank_notes
from estimators.core.linear.subset import restricted
from estimators.core.ml.index_model import IndexFit
from estimators.core.ml.separation import Separated
from estimators.core.report.fit import Fit
from estimators.data.groups import Groups
from estimators.errors import Separation, TooFewObservations, listing
from estimators.formula.design import Design, without_singletons
from estimators.formula.sample import Sample
from estimators.formula.syntax import Node, label
from estimators.formula.terms import Formula, Term
from estimators.notes import Note, appended, counted
from estimators.runtime.budget import check_deadline

OnSeparation: TypeAlias = Literal["refuse", "drop"]


class DroppingSpec(Protocol):
    @property
    def separated(self) -> OnSeparation: ...

    @property
    def drop_singletons(self) -> bool | None: ...


class Unseparated(NamedTuple):
    """The `fit` of the rows that are left in `design`. `finish` says so in the model that is made of them."""

    design: Design
    fit: IndexFit
    finish: Callable[[Fit], Fit]


def without_empty_groups(sample: Sample, formula: Formula, singletons: bool) -> Sample:
    """Drop the levels of absorbed effects whose outcomes are all zero: their effect is minus infinity.

    Dropping a singleton can leave another such level, so the two take turns.
    """
    while True:
        check_deadline()
        sizes = np.abs(sample.numbers(formula.outcome))
        if not sizes.any():
            return sample
        keep, causes = np.ones(sample.size, dtype=bool), []
        for groups in (sample.groups(*term) for term in formula.effects):
            empty = groups.totals(sizes) == 0
            if empty.any():
                keep &= ~empty[groups.codes]
                causes.append(f"{counted(empty.sum(), 'level')} of '{groups.name}'")
        message = f"Dropped {counted((~keep).sum(), 'row')} in {' and '.join(causes)} whose outcomes are all zero."
        sample = sample.narrowed(keep, Note("zero_groups_dropped", message)) if causes else sample
        fewer = without_singletons(sample, formula.effects) if singletons else sample
        if fewer is sample:
            return sample
        sample = fewer


def without_constant_groups(sample: Sample, outcome: Node, terms: Sequence[Term]) -> Sample:
    """Drop the levels whose 0/1 outcome never varies, until none is left. Any other outcome is left to be refused."""
    values = sample.numbers(outcome)
    if ((values != 0) & (values != 1)).any() or values.min() == values.max():
        return sample
    effects = [sample.groups(*term) for term in terms]
    keep, counts = _varying_rows(effects, values)
    causes = [f"{counted(count, 'level')} of '{own.name}'" for own, count in zip(effects, counts, strict=True) if count]
    message = f"Dropped {counted((~keep).sum(), 'row')} in {' and '.join(causes)} whose outcome never varies."
    if not keep.any():
        raise Separation(
            f"Separation: no rows are left once the levels in which '{label(outcome)}' never varies are dropped: "
            f"{' and '.join(causes)}.{appended(sample.notes)} Use groups that hold both outcomes.",
            column=effects[0].name,
        )
    return sample.narrowed(keep, Note("constant_groups_dropped", message))


def _varying_rows(effects: Sequence[Groups], outcome: Floats) -> tuple[Bools, list[int]]:
    """The rows to keep, and how many levels of each effect go. A round looks only at what the last one dropped."""
    keep, counts = np.ones(len(outcome), dtype=bool), [0] * len(effects)
    ones, sizes = [own.totals(outcome) for own in effects], [own.totals(None) for own in effects]
    suspects = [np.arange(effect.count) for effect in effects]
    while True:
        check_deadline()
        members = []
        for place, (effect, levels) in enumerate(zip(effects, suspects, strict=True)):
            total, size = ones[place][levels], sizes[place][levels]
            constant = levels[(size > 0) & ((total == 0) | (total == size))]
            counts[place] += len(constant)
            members += [effect.members(constant)] if len(constant) else []
        if not members:
            return keep, counts
        rows = np.concatenate(members) if len(members) == 1 else np.unique(np.concatenate(members))
        rows = rows[keep[rows]]
        keep[rows] = False
        for place, effect in enumerate(effects):
            np.subtract.at(ones[place], effect.codes[rows], outcome[rows])
            np.subtract.at(sizes[place], effect.codes[rows], 1.0)
            suspects[place] = np.unique(effect.codes[rows])


def fit_unseparated(design: Design, fitter: Callable[[Design], IndexFit], spec: DroppingSpec) -> Unseparated:
    """`fitter` raises `Separated` for as long as some rows are predicted perfectly."""
    whole, first = design, None
    while True:
        check_deadline()
        try:
            fit = fitter(design)
            break
        except Separated as error:
            if spec.separated == "refuse":
                error.message += " With separated set to 'drop', any such rows are left out for you."
            if spec.separated == "refuse" or not error.rows.any():
                raise
            first, left = first or error, design.y[~error.rows]
            if not len(left) or left.min() == left.max():
                raise _nothing_left(first) from None
            design = _without(design, error.rows, singletons=spec.drop_singletons is not False)
        except TooFewObservations:
            if first is None:
                raise
            raise _nothing_left(first) from None
    if first is None:
        return Unseparated(design, fit, lambda model: model)
    return Unseparated(design, fit, partial(_with_null_rows, whole, fit.solution))


def _nothing_left(error: Separation) -> Separation:
    message = f"{error.message} Dropping the rows that are predicted perfectly leaves nothing to fit."
    return Separation(message, field=error.field, column=error.column)


def _without(design: Design, rows: Bools, *, singletons: bool) -> Design:
    """With the same columns, so that a category keeps the dummy of a level that is gone."""
    sample = design.sample.narrowed(~rows)
    if design.effects and singletons:
        sample = without_singletons(sample, design.formula.effects)
    left = np.searchsorted(design.sample.rows, sample.rows)
    fewer = restricted(design, left, design.matrix.take(left, axis=1))
    notes = (*design.notes, *sample.notes[len(design.sample.notes) :])
    return replace(fewer, effects=tuple(sample.groups(*term) for term in design.formula.effects), notes=notes)


def _with_null_rows(whole: Design, solution: Solution, model: Fit) -> Fit:
    """Every term that a separating direction moves has an infinite estimate, and not only the one that was dropped."""
    before = factor_design(whole)[0].solve(range(whole.regressors))
    dropped = np.setdiff1d(np.arange(whole.regressors), solution.kept)
    directions = solution.aliases[:, np.isin(dropped, before.kept)]
    # The intercept has no spread, and so keeps its estimate.
    moves = np.abs(directions) * np.array([np.ptp(column) for column in whole.x])[:, None]
    separating = (moves > 1e-6 * moves.max(axis=0, initial=0)).any(axis=1)
    terms = listing(term for term, flag in zip(whole.terms, separating, strict=True) if flag)
    rows = counted(whole.sample.size - model.design.sample.size, "row")
    message = f"Dropped {rows} in which '{whole.names[-1]}' is predicted perfectly"
    message += f" by {terms}, whose estimates are infinite and so null." if terms else " by the absorbed effects."
    estimates, likelihood = model.estimates, model.likelihood
    if separating[solution.kept].any():
        estimates = replace(
            estimates, values=np.where(separating, np.nan, estimates.values), held=estimates.filled().values
        )
        # The test of the slopes leaves these free.
        likelihood = likelihood and replace(likelihood, null=None)
    notes = [note for note in model.notes if note not in rank_notes(model.design, solution)]
    return replace(
        model,
        inference=replace(model.inference, estimates=estimates),
        likelihood=likelihood,
        notes=[*notes, Note("separated_dropped", message), *rank_notes(whole, before)],
    )
