"""How much of their own noise few treated entities can show."""

import dataclasses

import numpy as np

from estimators.causal.adoption import Adoption
from estimators.causal.event_spec import EventStudySpec
from estimators.core.inference.estimates import Estimates
from estimators.data.groups import Groups
from estimators.notes import Note

_ALONE = Note(
    "degenerate_inference",
    "Most treated entities or clusters are alone in their cohort, and this method cannot see the noise of those, so "
    "errors are null. With several cohorts, use method 'callaway_santanna' or the pairs bootstrap. With one treated "
    "entity, use synthetic-control.",
)


def noisy_units(adoption: Adoption, units: Groups, spec: EventStudySpec) -> int:
    """The fewer of the treated units and the controls. Under Sun and Abraham, each cohort's own path uses one up."""
    counts = adoption.unit_counts(units)
    cohorts = counts[:-1]
    controls = counts[-1] if spec.needs_never_treated else counts.sum() - cohorts.max()
    treated = cohorts.sum() - (len(cohorts) - 1 if spec.method == "sun_abraham" else 0)
    return int(min(treated, controls))


def unless_alone(averages: Estimates, count: int, adoption: Adoption, units: Groups) -> tuple[Estimates, list[Note]]:
    """For errors that come from residuals within cohorts, which miss most of the treated's noise where cohorts average
    under two units. The first `count` estimates then have none.
    """
    cohorts = adoption.unit_counts(units)[:-1]
    if cohorts.sum() >= 2 * len(cohorts):
        return averages, []
    root = averages.root.copy()
    root[..., :count, :] = np.nan
    return dataclasses.replace(averages, root=root), [_ALONE]
