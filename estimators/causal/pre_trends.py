"""The joint test that nothing happens before treatment."""

import numpy as np

from estimators.arrays import Ints
from estimators.causal.adoption import FEW_UNITS
from estimators.causal.cells import Cells
from estimators.core.inference.estimates import Estimates
from estimators.core.inference.p_values import chi_squared_test
from estimators.core.records import Test
from estimators.errors import listing
from estimators.notes import Note

# The leads' covariance is itself estimated. At this ratio, a 5% test rejects a true null about 10% of the time.
_UNITS_PER_LEAD = 5
_NULL = "all effects before treatment are zero"
_UNTESTED = chi_squared_test(_NULL, np.nan, 0)


def pre_trends(cells: Cells, estimates: Estimates, support: Ints) -> tuple[Test, list[Note]]:
    """Wald's test of the leads, in the window or not. `support` counts the independent treated units behind each."""
    leads, notes = _testable(cells, estimates, support)
    if leads is None:
        return _UNTESTED, notes
    test = leads.wald(_NULL)
    if np.isnan(test.statistic).any():
        message = "The covariance has less rank than there are leads, so pre_trends is null. Test fewer in hypotheses."
        notes.append(Note("degenerate_inference", message))
    elif support.max() < _UNITS_PER_LEAD * len(leads.names):
        message = (
            f"pre_trends tests {len(leads.names):,} leads on {support.max():,} treated entities or clusters. With "
            f"under {_UNITS_PER_LEAD} a lead, it rejects parallel trends far too often. Test fewer in hypotheses, "
            "or use method 'imputation', whose test does not."
        )
        notes.append(Note("many_leads", message))
    return test, notes


def residual_pre_trends(cells: Cells, estimates: Estimates, support: Ints, clusters: int) -> tuple[Test, list[Note]]:
    """The score test of adding leads to a fit of the untreated rows. The estimates are its mean residuals by lead.

    What is absorbed may tie some of them to the others, as when every entity adopts, so those count once.
    """
    leads, notes = _testable(cells, estimates, support)
    if leads is None:
        return _UNTESTED, notes
    directions, lengths, _ = np.linalg.svd(leads.root, full_matrices=False)
    free = directions[:, lengths > 1e-7 * np.nanmax(estimates.std_errors, initial=0)].T
    # With no more clusters than leads, the statistic equals their number whatever the data.
    if 0 < len(free) < clusters and np.isfinite(leads.std_errors).any():
        return leads.combined([""] * len(free), free).wald(_NULL), notes
    message = "The untreated rows leave too little variation, or too few clusters, to test parallel trends."
    return _UNTESTED, [*notes, Note("pre_trends_untested", message)]


def _testable(cells: Cells, estimates: Estimates, support: Ints) -> tuple[Estimates | None, list[Note]]:
    if not cells.leads.size:
        message = "No cohort has a period before treatment besides its base, so parallel trends cannot be tested."
        return None, [Note("pre_trends_untested", message)]
    thin, notes = support < FEW_UNITS, []
    if thin.any():
        names = listing((f"event[{event}]" for event in cells.leads[thin]), 5)
        message = f"pre_trends leaves out {names}: each rests on fewer than {FEW_UNITS} treated entities or clusters."
        notes.append(Note("leads_omitted", message + (" No lead remains to test." if thin.all() else "")))
    places = np.searchsorted(cells.event_times, cells.leads[~thin]).tolist()
    return estimates.select(places) if places else None, notes
