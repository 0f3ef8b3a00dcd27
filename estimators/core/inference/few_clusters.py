"""When clustered errors rest on too few clusters: in all, or on one side of a regressor."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from estimators.core.inference.estimates import Estimates
from estimators.core.records import Test
from estimators.data.groups import Groups
from estimators.errors import Unbatchable, listing
from estimators.formula.design import Design
from estimators.notes import Note, counted
from estimators.runtime.compiled import In1, InInts, OutInts, kernel

FEW_CLUSTERS = 40
# With fewer independent units on one side, their own noise cannot be measured (Conley and Taber, 2011).
_FEW_TREATED = 5
_FEW_DEGREES = 10


def few_cluster_notes(design: Design, *, remedies: bool) -> list[Note]:
    """`remedies` says that the model has CR2, the jackknife and, without instruments, the wild bootstrap."""
    notes, fewest = few_treated_notes(design), min(design.clusters, key=lambda groups: groups.count)
    if fewest.count >= FEW_CLUSTERS:
        return notes
    message = f"'{fewest.name}' has only {fewest.count} clusters, so clustered errors tend to be too small."
    if remedies and not notes:
        bootstrap = ", or the wild cluster bootstrap" if design.exogenous == design.regressors else ""
        message += f" Use vcov 'CR2' or 'cluster_jackknife'{bootstrap}."
    return [Note("few_clusters", message), *notes]


def few_treated_notes(design: Design) -> list[Note]:
    """The wild bootstrap fails there too (MacKinnon and Webb, 2017), so it is not advised."""
    if design.matrix.ndim > 2:
        wanted = () if design.sample.table.numbers_suffice else design.matrix
        if any(few_treated_notes(replace(design, matrix=matrix)) for matrix in wanted):
            raise Unbatchable
        return []
    notes = []
    for groups in design.clusters:
        sides = {design.terms[place]: _smaller_side(design, place, groups) for place in _candidates(design, groups)}
        if thin := {name: count for name, count in sides.items() if 0 < count < min(_FEW_TREATED, groups.count)}:
            fewest = counted(min(thin.values()), "cluster")
            message = (
                f"For {listing(thin, 5)}, the treated or the controls lie in only {fewest} of '{groups.name}', "
                "so clustered errors can be far too small, and the bootstrap is unreliable too."
            )
            notes.append(Note("few_treated_clusters", message))
    return notes


def joint_test_notes(estimates: Estimates, tests: Sequence[Test]) -> list[Note]:
    """Under CR2 a test of several restrictions keeps G - 1 degrees of freedom, however few its rows have."""
    if estimates.satterthwaite is None:
        return []
    if not any(test.df[0] > 1 and test.df[1] == estimates.df for test in tests if test.distribution == "F"):
        return []
    fewest = np.fmin.reduce(np.ravel(estimates.degrees), initial=np.inf)
    if fewest >= min(_FEW_DEGREES, estimates.df / 2):
        return []
    message = (
        f"Joint tests use {estimates.df:g} degrees of freedom, but some estimates have only {fewest:.3g}. A joint "
        "test of those rejects too often, so rely on tests of one restriction."
    )
    return [Note("few_clusters", message)]


def _candidates(design: Design, groups: Groups) -> list[int]:
    """The slopes, but for the dummies of the clusters themselves, which are effects and no treatment."""
    own = {
        name
        for name, parts in zip(design.encoding.names, design.encoding.columns, strict=True)
        if any(factor.levels is not None and len(factor.levels) >= groups.count for factor, _ in parts)
    }
    return [place for place in design.slopes if design.terms[place] not in own]


def _smaller_side(design: Design, place: int, groups: Groups) -> int:
    seen = np.zeros(groups.count, dtype=np.int64)
    return _count_sides(np.ascontiguousarray(design.matrix[place]), groups.codes, seen)


@kernel
def _count_sides(values: In1, codes: InInts, seen: OutInts) -> int:
    """The fewer of the clusters that have a value other than zero and, of a dummy, those that have a zero."""
    treated = controls = 0
    dummy = True
    for row in range(len(values)):
        side, code = 1 if values[row] else 2, np.uint64(codes[row])
        dummy &= values[row] == 0 or values[row] == 1
        if not seen[code] & side:
            seen[code] |= side
            treated += side == 1
            controls += side == 2
        if treated >= _FEW_TREATED and (controls >= _FEW_TREATED or not dummy):
            return _FEW_TREATED
    return min(treated, controls) if dummy else treated
