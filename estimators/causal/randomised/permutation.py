"""Randomisation inference: the t statistics of other assignments that the design could have drawn.

Comparing t statistics, not estimates, keeps the test valid in large samples when only the average effect is zero
(Wu and Ding, 2021).
"""

import numpy as np

from estimators.arrays import Bools, Floats, Ints
from estimators.causal.randomised.lin import Contrasts, Pair, contrasts
from estimators.core.stacking import fit_together
from estimators.data.groups import Groups
from estimators.errors import EstimandError, InvalidData, LimitExceeded
from estimators.runtime.threads import parallel_map

# Cells of one stack of assignments. Changing it changes what a seed gives.
_STACK_CELLS = 1 << 18
_TIED = 1e-9


def permutation_p_values(
    pair: Pair, found: Contrasts, units: Groups | None, strata: Ints, draws: int, seed: int, alternative: str
) -> Floats:
    """(m,). Rows, or whole `units`, are reassigned within `strata` (n,). Ties and the sample count as extreme."""
    codes, strata, assigned = _in_canonical_order(pair, units, strata)
    step = max(_STACK_CELLS // (pair.width * len(codes)), 1)
    observed = _extremity(found, alternative)
    bar = observed - _TIED * np.maximum(np.abs(observed), 1)

    def count_extreme(start: int) -> Ints:
        random = np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=(start,))))
        count = min(step, draws - start)
        # The units stand by stratum, and keep to theirs when sorted by it plus a fraction.
        treated = assigned[np.argsort(strata + 0.5 * random.random((count, len(strata))))].take(codes, axis=1)

        def attempt(members: Ints) -> Floats:
            return _extremity(contrasts(pair, treated[members if len(members) > 1 else members[0]]), alternative)

        statistics = np.full((count, len(bar)), np.nan)
        for members, answer in fit_together(np.arange(count), attempt):
            if isinstance(answer, LimitExceeded):
                raise answer
            if not isinstance(answer, EstimandError):
                statistics[members] = answer
        # An assignment that gives no statistic counts as extreme, which keeps the test valid.
        extreme: Ints = (~(statistics < bar)).sum(axis=0)
        return extreme

    extreme = sum(parallel_map(count_extreme, range(0, draws, step), draws * len(codes)))
    return np.where(np.isnan(observed), np.nan, (1 + extreme) / (1 + draws))


def _extremity(found: Contrasts, alternative: str) -> Floats:
    """(..., m): larger where the t statistic speaks more for the alternative."""
    statistics = np.stack([own.values[..., 1] / own.std_errors[..., 1] for own in found.estimates], axis=-1)
    if alternative == "two_sided":
        return np.abs(statistics)
    return statistics if alternative == "greater" else -statistics


def _in_canonical_order(pair: Pair, units: Groups | None, strata: Ints) -> tuple[Ints, Ints, Bools]:
    """Each row's unit, and each unit's stratum and arm. Units are numbered by their data, so that the order of the
    rows never changes what a seed gives. Names only settle ties."""
    codes = np.arange(len(strata)) if units is None else units.codes
    data = [pair.treated, *pair.covariates, *(column for parts in pair.metrics for column in parts)]
    order = np.lexsort([codes, strata, *data])
    if units is not None and not units.fixes(strata.astype(np.float64)):
        raise InvalidData(
            f"Whole clusters of '{units.name}' are reassigned, and some lie in several strata. Name a column that is "
            "constant within them.",
            field="strata",
        )
    # One row of each unit, and then the strata, in the order in which they first appear.
    examples = order[np.sort(np.unique(codes[order], return_index=True)[1])]
    _, firsts, places = np.unique(strata[examples], return_index=True, return_inverse=True)
    ranks = np.argsort(np.argsort(firsts))[places]
    by_stratum = np.argsort(ranks, kind="stable")
    examples = examples[by_stratum]
    numbers = np.empty(len(examples), dtype=np.int64)
    numbers[codes[examples]] = np.arange(len(examples))
    return numbers[codes], ranks[by_stratum], pair.treated[examples]
