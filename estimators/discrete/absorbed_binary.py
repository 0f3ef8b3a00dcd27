"""Logit and probit with absorbed effects."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from estimators.arrays import Floats
from estimators.core.algebra.absorb import Effects
from estimators.core.ml.absorbed import AbsorbedModel
from estimators.core.ml.binary import pinned_rows
from estimators.core.ml.families import Family
from estimators.core.ml.index_model import IndexFit, IndexModel, kept_columns
from estimators.core.ml.separation import Separated, separation_error
from estimators.discrete.separation import identified_columns, without_rows
from estimators.discrete.starts import binary_start
from estimators.errors import NotConverged, listing
from estimators.formula.design import Design
from estimators.notes import Note

_FEW_ROWS_A_LEVEL = 20


def fit_absorbed_binary(design: Design, family: Family) -> IndexFit:
    """A fit that exists and has converged, or an error."""
    fit = climb_absorbed_binary(design, family)
    fit.maximum.checked()
    return fit


def climb_absorbed_binary(design: Design, family: Family) -> IndexFit:
    """As far as the search gets, unless rows are separated, as some are whenever the parameters are as many."""
    effects = Effects(design.effects)
    solution = without_rows(identified_columns(design, np.ones(design.sample.size, dtype=bool)), design)
    view, mapping = kept_columns(solution, constant=False)
    model = AbsorbedModel(family, view.centred(), design.y, design.weights, effects=effects)
    fit = IndexFit(model, model.climb(binary_start(model)), solution, mapping)
    pinned = pinned_rows(fit)
    if not pinned.any():
        _refuse_complete_separation(design, fit)
    if not pinned.all():
        identified_columns(design, pinned)
    if pinned.any() and not fit.maximum.converged:
        # Short of the top, a row may still pull that would not there.
        identified_columns(design, np.zeros_like(pinned))
    return fit


def with_effects_alone(model: IndexModel) -> Floats:
    """The highest log-likelihood with all slopes zero."""
    assert isinstance(model, AbsorbedModel)
    bare = replace(model, view=model.view.part(slice(0)))
    if (value := bare.highest(binary_start(bare))) is None:
        raise NotConverged("The fit of the effects alone, for the LR test, did not converge. Set vcov to 'robust'.")
    return value


def incidental_notes(design: Design) -> Iterator[Note]:
    """Each effect rests on the rows of its level, and its error passes to the slopes (Neyman and Scott, 1948)."""
    if short := [effect for effect in design.effects if design.nobs < _FEW_ROWS_A_LEVEL * effect.count]:
        rows = design.nobs / max(effect.count for effect in short)
        message = (
            f"The levels of {listing(effect.name for effect in short)} have as few as {rows:.3g} rows on average, "
            "so the estimates are biased away from zero, however many levels there are. "
            "discrete/conditional-logit has no such bias."
        )
        yield Note("incidental_parameters", message)


def _refuse_complete_separation(design: Design, fit: IndexFit) -> None:
    """An index that puts every row on its own side proves it, with no programme over all the levels."""
    sides, parameters = 2 * design.y - 1, fit.maximum.parameters.copy()

    def separates(candidate: Floats) -> bool:
        return bool((sides * fit.model.index(candidate) > 0).all())

    if not separates(parameters):
        return
    needed = list[str]()
    for place, column in reversed(list(enumerate(fit.solution.kept))):
        slope, parameters[place] = parameters[place], 0
        if not separates(parameters):
            parameters[place] = slope
            needed.insert(0, design.terms[column])
    error = separation_error(needed or list(design.absorbed), design.names[-1], "in every row")
    raise Separated(error, np.ones(len(sides), dtype=bool))
