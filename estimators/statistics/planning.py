"""The power of a comparison of two arms of equal size, or the size or the effect that gives some power."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import get_args

from scipy import special

from estimators.core.display.result import Result
from estimators.core.records import Alternative
from estimators.core.spec import check_choice, check_level
from estimators.errors import InvalidRequest

_MOST_ROWS = 1e15
# Of rows or clusters in an arm. Nearer to one, the t test's critical value passes what can be computed with.
_FEWEST_UNITS = 1.1
# In standard deviations.
_LARGEST_EFFECT = 1000


@dataclass(frozen=True, kw_only=True)
class PowerResult(Result):
    """`nobs` counts the rows of each arm, and is not rounded. `solved_for` names the one that was not given."""

    main_part = "summary"

    method: str
    solved_for: str
    effect: float
    nobs: float
    power: float
    clusters: float | None = None
    design_effect: float | None = None


@dataclass(frozen=True, slots=True)
class _Test:
    """Of two means by Student's t or, given a `baseline`, of two proportions by z."""

    size: float
    alternative: Alternative
    std_dev: float
    baseline: float | None
    cluster_size: float
    design_effect: float

    @property
    def sign(self) -> int:
        return -1 if self.alternative == "less" else 1

    @property
    def fewest_rows(self) -> float:
        if self.baseline is None:
            return _FEWEST_UNITS * self.cluster_size
        # The z test has no degrees of freedom to run out of, but an arm cannot hold part of a cluster.
        return self.cluster_size

    def power(self, effect: float, nobs: float) -> float:
        """Both tails count under `two_sided`."""
        effects = (effect, -effect) if self.alternative == "two_sided" else (self.sign * effect,)
        tail, scale = self.size / len(effects), math.sqrt(self.design_effect / nobs)
        if self.baseline is None:
            df = 2 * (nobs / self.cluster_size - 1)
            shifts = (own / self.std_dev / (math.sqrt(2) * scale) for own in effects)
            return min(sum(_t_tail(-float(special.stdtrit(df, tail)), df, shift) for shift in shifts), 1.0)
        # The test pools the two proportions, which under the alternative have variances of their own.
        other, pooled = self.baseline + effect, self.baseline + effect / 2
        bar = -special.ndtri(tail) * math.sqrt(2 * pooled * (1 - pooled))
        spread = math.sqrt(self.baseline * (1 - self.baseline) + other * (1 - other))
        return sum(float(special.ndtr((own / scale - bar) / spread)) for own in effects)


def power(
    *,
    effect: float | None = None,
    nobs: float | None = None,
    power: float | None = None,
    std_dev: float | None = None,
    baseline: float | None = None,
    cluster_size: float | None = None,
    icc: float | None = None,
    level: float = 0.95,
    alternative: Alternative = "two_sided",
) -> PowerResult:
    """Give two of `effect`, `nobs` (in each arm) and `power`, to get the third. The test's size is 1 - `level`.

    `std_dev` defaults to 1. With `baseline`, a proportion, the effect is added to it. Clusters of `cluster_size` rows
    with the correlation `icc` multiply the variance by 1 + (cluster_size - 1) icc.
    """
    test = _test(std_dev, baseline, cluster_size, icc, level, alternative)
    _check_question(test, effect, nobs, power)
    if effect is not None and nobs is not None and power is None:
        unknown, power = "power", test.power(effect, nobs)
    elif effect is not None and nobs is None and power is not None:
        unknown, nobs = "nobs", _rows_needed(test, effect, power)
    elif effect is None and nobs is not None and power is not None:
        unknown, effect = "effect", _least_effect(test, nobs, power)
    else:
        message = "Give exactly two of effect, nobs and power. The answer has the third."
        raise InvalidRequest(message, field="effect" if effect is None else "power")
    return PowerResult(
        method="power",
        solved_for=unknown,
        effect=effect,
        nobs=nobs,
        power=power,
        clusters=None if cluster_size is None else nobs / cluster_size,
        design_effect=None if cluster_size is None else test.design_effect,
    )


def _test(
    std_dev: float | None,
    baseline: float | None,
    cluster_size: float | None,
    icc: float | None,
    level: float,
    alternative: Alternative,
) -> _Test:
    check_level(level)
    check_choice("alternative", alternative, get_args(Alternative))
    _require(1 - level < 1, "level", "Give a level such as 0.95.")
    _require(std_dev is None or 1e-60 < std_dev < 1e60, "std_dev", "Give one above zero, of ordinary size.")
    _require(baseline is None or 0 < baseline < 1, "baseline", "Give a proportion between 0 and 1.")
    _require(cluster_size is None or 1 <= cluster_size < _MOST_ROWS, "cluster_size", "Give 1 row or more.")
    _require(icc is None or 0 <= icc <= 1, "icc", "Give a correlation from 0 to 1.")
    if std_dev is not None and baseline is not None:
        raise InvalidRequest("A proportion's variance follows from baseline. Remove std_dev.", field="std_dev")
    if icc is not None and cluster_size is None:
        raise InvalidRequest("icc is the correlation within a cluster. Give cluster_size too.", field="cluster_size")
    rows = cluster_size or 1.0
    return _Test(1 - level, alternative, std_dev or 1.0, baseline, rows, 1 + (rows - 1) * (icc or 0))


def _check_question(test: _Test, effect: float | None, nobs: float | None, power: float | None) -> None:
    if effect is not None and test.baseline is not None:
        _require(0 <= test.baseline + effect <= 1, "effect", "Added to baseline, it must give a proportion.")
    if effect is not None:
        mend = f"It is over {_LARGEST_EFFECT:,} times std_dev, so check the units of both."
        _require(abs(effect) <= _LARGEST_EFFECT * test.std_dev, "effect", mend)
    if nobs is not None:
        mend = f"It counts the rows of each arm, and the test needs {test.fewest_rows:g} or more."
        _require(nobs >= test.fewest_rows, "nobs", mend)
        _require(nobs <= _MOST_ROWS, "nobs", f"Give {_MOST_ROWS:g} or fewer.")
    if power is not None:
        mend = f"Give one above the test's size, {test.size:g}, and below 1."
        _require(test.size * (1 + 1e-9) < power < 1, "power", mend)


def _require(holds: bool, field: str, mend: str) -> None:
    if not holds:
        raise InvalidRequest(f"{field} is out of range. {mend}", field=field)


def _rows_needed(test: _Test, effect: float, power: float) -> float:
    if effect == 0 or (test.alternative != "two_sided" and test.sign * effect < 0):
        raise InvalidRequest(
            f"No sample gives that power: under alternative '{test.alternative}', an effect of {effect:g} is found at "
            f"most {test.size:g} of the time. Change the effect, or the alternative.",
            field="effect",
        )
    if test.power(effect, _MOST_ROWS) < power:
        raise InvalidRequest(f"That power needs over {_MOST_ROWS:g} rows an arm. Give a larger effect.", field="effect")
    if test.power(effect, test.fewest_rows) > power:
        mend = "Check the units of effect and std_dev." if test.baseline is None else "Check effect and cluster_size."
        message = f"Even the smallest sample, of {test.fewest_rows:g} rows in each arm, has more power. {mend}"
        raise InvalidRequest(message, field="effect")
    return _solve(lambda nobs: test.power(effect, nobs), power, test.fewest_rows, _MOST_ROWS)


def _least_effect(test: _Test, nobs: float, power: float) -> float:
    if test.baseline is None:
        largest = _LARGEST_EFFECT * test.std_dev
    else:
        largest = test.baseline if test.alternative == "less" else 1 - test.baseline
    smallest, reached = 1e-30 * largest, test.power(test.sign * largest, nobs)
    if reached < power:
        raise InvalidRequest(
            f"With {nobs:g} rows in each arm, even an effect of {test.sign * largest:.3g} has a power of only "
            f"{reached:.3g}. Raise nobs, or lower power.",
            field="power",
        )
    return test.sign * _solve(lambda size: test.power(test.sign * size, nobs), power, smallest, largest)


def _solve(function: Callable[[float], float], target: float, low: float, high: float) -> float:
    """On the log scale, so that the answer has the same digits at any size."""
    # Imported here, since the import is slow.
    from scipy.optimize import brentq

    def value(log: float) -> float:
        return min(max(math.exp(log), low), high)

    return value(brentq(lambda log: function(value(log)) - target, math.log(low), math.log(high), xtol=1e-14))


def _t_tail(bar: float, df: float, shift: float) -> float:
    """P(T > bar), where T = (Z + shift) / S is noncentral t."""
    if df > 1e6:
        # Abramowitz and Stegun's 26.7.10, whose error is by then below 1e-10.
        return float(special.ndtr((shift - bar * (1 - 1 / (4 * df))) / math.sqrt(1 + bar * bar / (2 * df))))
    tail = float(special.nctdtr(df, -shift, -bar))
    # scipy gives NaN for a tail that underflows.
    return float(shift > bar) if math.isnan(tail) else tail
