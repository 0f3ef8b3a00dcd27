"""A partial likelihood with no top: along some direction, every event ranks first among the rows at risk with it."""

import numpy as np

from estimators.arrays import Floats
from estimators.censored.partial_likelihood import PartialLikelihood
from estimators.censored.spells import RiskSets
from estimators.core.algebra.least_squares import Solution
from estimators.core.algebra.view import View
from estimators.core.ml.separation import no_finite_estimate
from estimators.core.optimise.maximiser import Maximum, Point, maximise
from estimators.errors import NotConverged
from estimators.formula.design import Design
from estimators.runtime.budget import check_deadline

# Here a drift is still far above the rounding of the information, so its direction is known.
_ROUGH = 1e-11
# Each step of a drift moves some log hazard by about one.
_SETTLED = 1e-2
_ADVICE = "A term may order the events almost perfectly, or have a wild outlier. Check the terms, or use fewer."


def finite_maximum(model: PartialLikelihood, start: Floats, design: Design, solution: Solution) -> Maximum[Point]:
    """Its `step` gives the last digits."""
    found = maximise(model.at, start, scale=model.scale, tolerance=_ROUGH, most_steps=60)
    if not _is_settled(model, found):
        _refuse_separation(model, found, design, solution)
    if not (found.converged and found.decrement <= 1e-18 * model.scale):
        found = maximise(model.at, found.parameters + (found.step if found.converged else 0), scale=model.scale)
    if not _is_settled(model, found):
        raise NotConverged(f"The fit did not converge. {_ADVICE}", field="formula")
    return found


def _is_settled(model: PartialLikelihood, found: Maximum[Point]) -> bool:
    return bool(found.converged and np.ptp(View.of(model.x).combination(found.step)) < _SETTLED)


def _refuse_separation(model: PartialLikelihood, found: Maximum[Point], design: Design, solution: Solution) -> None:
    """Each term is tried alone, and then the direction of the drift."""
    sets, terms = model.sets, []
    for place in solution.kept.tolist():
        check_deadline()
        if any(_events_rank_first(sets, sign * design.x[place], 0.0) for sign in (1, -1)):
            terms.append(design.terms[place])
    for direction in () if terms else (found.step, found.parameters):
        index = direction @ model.x
        if np.ptp(index) > 0 and _events_rank_first(sets, index, 1e-6 * np.ptp(index)):
            sizes = np.abs(solution.basis @ direction) * np.ptp(design.x, axis=1)
            terms = [design.terms[place] for place in np.flatnonzero(sizes > 1e-4 * sizes.max())]
            break
    if terms:
        raise no_finite_estimate(terms, "rank every event first among the rows at risk, as when a group has no events")


def _events_rank_first(sets: RiskSets, index: Floats, slack: float) -> bool:
    events, lowest = (sets.cells & 1) == 1, np.full(sets.count + 1, np.inf)
    np.minimum.at(lowest, sets.cells[events] >> 1, index[events])
    # A row's last slot alone rules out most directions.
    if not (index <= lowest[sets.cells >> 1] + slack).all():
        return False
    return bool((index <= sets.least_while_at_risk(lowest[:-1]) + slack).all())
