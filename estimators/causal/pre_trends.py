"""The joint test that nothing happens before treatment."""

import math

import numpy as np

from estimators.arrays import Ints
from estimators.causal.adoption import FEW_UNITS
from estimators.causal.cells import Cells
from estimators.core.inference.estimates import Estimates
from estimators.core.inference.p_values import chi_squared_test, f_test
from estimators.core.records import Test
from estimators.errors import listing
from estimators.notes import Note, counted

# The leads' covariance is itself estimated. With so many units a lead, Wald's 5% test rejects a true null about 10% of
# the time, and with the second about 20%.
_ENOUGH_PER_LEAD, _FEWEST_PER_LEAD = 5, 3
_NULL = "all effects before treatment are zero"
_UNTESTED = chi_squared_test(_NULL, np.nan, 0)


def pre_trends(cells: Cells, estimates: Estimates, support: Ints, most_units: float) -> tuple[Test, list[Note]]:
    """Wald's test of the leads, in the window or not, or Hotelling's where few units must give their covariance.

    `support` counts the independent treated units behind each lead, and `most_units` caps those that show their noise.
    It is infinite where the covariance is not summed over units.
    """
    leads, notes = _testable(cells, estimates, support)
    if leads is None:
        return _UNTESTED, notes
    count = len(leads.names)
    units = most_units if math.isinf(most_units) else min(int(support.max()), most_units)
    basis = f"pre_trends tests {counted(count, 'lead')} on the noise of {units:,.0f} entities or clusters"
    mend = "Test fewer leads in hypotheses, or use method 'imputation', whose test needs fewer."
    if units <= count:
        return _UNTESTED, [*notes, Note("many_leads", f"{basis}, which is too few, so it is null. {mend}")]
    test = leads.wald(_NULL)
    if np.isnan(test.statistic).any():
        message = "The covariance has less rank than there are leads, so pre_trends is null. Test fewer in hypotheses."
        notes.append(Note("degenerate_inference", message))
    elif units < _FEWEST_PER_LEAD * count:
        test = f_test(_NULL, leads.wald_statistic() * (units - count) / (count * units), count, units - count)
        notes.append(Note("many_leads", f"{basis}, so it is Hotelling's test, which has little power. {mend}"))
    elif units < _ENOUGH_PER_LEAD * count:
        notes.append(Note("many_leads", f"{basis}, so it rejects up to four times too often. {mend}"))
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
