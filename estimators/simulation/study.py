"""A study, and running any stretch of its replications.

Samples are drawn a block at a time, from a stream keyed by seed, sample size and block, and fitted a batch at a time.
Both sizes follow from the study alone, so no number depends on the machine or on how the work is shared out.
"""

import dataclasses
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from estimators.arrays import Floats
from estimators.data.table import Table
from estimators.errors import Cancelled, EstimandError, InvalidData, LimitExceeded, Unbatchable
from estimators.formula.syntax import squeezed
from estimators.lazy import lazy
from estimators.runtime.budget import check_deadline, current_budget, within
from estimators.runtime.threads import ONE_BLAS_THREAD
from estimators.simulation.draws import Draws, Failure, Quantity, check_quantities, concatenate
from estimators.simulation.planting import plant_samples
from estimators.simulation.process import Process
from estimators.simulation.quantities import Found, read_result
from estimators.simulation.sampling import Samples, draw_samples

# Changing any of these three changes what a seed gives.
_BLOCK_ROWS = 2**18
_BLOCK_SAMPLES = 2**11
_BATCHES_OF_A_SLOW_BLOCK = 256

_MOST_DRAWS = 50_000_000
_MOST_SUMMARIES = 20_000
_SPLIT = 8


@dataclass(frozen=True)
class Estimator:
    """`fit` takes a table and a seed for any randomness of its own, and returns a result record.

    `truth` is by term; None asks for a number that would otherwise not be kept. Tests reject at 1 - `level`.
    """

    name: str
    fit: Callable[[Table, int], Any]
    truth: Mapping[str, float | None] = field(default_factory=dict)
    level: float = 0.95

    @lazy
    def targets(self) -> Mapping[str, float | None]:
        return {squeezed(term): value for term, value in self.truth.items()}

    def truth_of(self, term: str) -> float | None:
        return self.targets.get(squeezed(term))


@dataclass(frozen=True)
class Study:
    """`slow` says that some estimator fits sample by sample, so that batches must be small to end soon."""

    process: Process
    estimators: Sequence[Estimator]
    sample_sizes: Sequence[int]
    replications: int
    seed: int
    slow: bool = False

    @property
    def total(self) -> int:
        return self.replications * len(self.sample_sizes)

    @property
    def work(self) -> int:
        """Rows drawn, times the lines and estimators that pass over them. A sample counts as at least 100 rows."""
        rows = sum(max(self.process.rows_drawn(size), 100) for size in self.sample_sizes)
        return self.replications * rows * (len(self.process.lines) + len(self.estimators))

    @property
    def most_quantities(self) -> int:
        return min(_MOST_DRAWS // self.total, _MOST_SUMMARIES // len(self.sample_sizes))

    def block_size(self, size: int) -> int:
        """A power of two, so that batches divide it."""
        if self.process.data is not None and not self.process.data.shares_layout:
            return 1
        fitting = min(max(_BLOCK_ROWS // self.process.rows_drawn(size), 1), _BLOCK_SAMPLES)
        return 1 << (fitting.bit_length() - 1)

    def batch_size(self, size: int) -> int:
        return max(self.block_size(size) // (_BATCHES_OF_A_SLOW_BLOCK if self.slow else 1), 1)

    def draw(self, size: int, block: int, count: int) -> Samples:
        stream = np.random.SeedSequence(self.seed, spawn_key=(size, block))
        draw = draw_samples if self.process.data is None else plant_samples
        return draw(self.process, size, count, np.random.Generator(np.random.SFC64(stream)))


def replicate(study: Study, size: int, start: int = 0, stop: int | None = None) -> Draws:
    """Replications `start` to `stop` at one sample size. Both are multiples of the batch size, or the end."""
    stop = study.replications if stop is None else stop
    # BLAS splits a long sum among its threads, so their number would change the last bits.
    with ONE_BLAS_THREAD:
        return concatenate(_batches(study, size, start, stop), stop - start, study.most_quantities)


def fit_once(estimator: Estimator, samples: Samples, seed: int) -> Draws:
    """One call of the estimator, which has the budget's seconds to itself."""
    with within(dataclasses.replace(current_budget(), started=time.monotonic())), np.errstate(all="ignore"):
        check_deadline()
        table = samples.table()
        try:
            result = estimator.fit(table, seed)
        except (np.linalg.LinAlgError, ArithmeticError) as error:
            raise InvalidData("The sample is too extreme to compute with.") from error
    values: dict[Quantity, Floats] = {}
    for found in read_result(result, estimator.targets, len(table.batch)):
        quantity = Quantity(estimator.name, found.name, found.is_test, found.hypothesis)
        # Coefficients come first in a result, and keep their names against anything later.
        values.setdefault(quantity, _kept(found, estimator, samples.count))
    return Draws(samples.count, values, {})


def _batches(study: Study, size: int, start: int, stop: int) -> Iterator[Draws]:
    block_size, step = study.block_size(size), study.batch_size(size)
    for first in range(start - start % block_size, stop, block_size):
        block = study.draw(size, first // block_size, min(block_size, study.replications - first))
        for low in range(max(start, first), min(stop, first + block.count), step):
            samples = block.part(low - first, min(low - first + step, block.count))
            seed = (study.seed + (size << 32) + low) % 2**62
            fits = [_fit_apart(estimator, samples, seed, study.most_quantities) for estimator in study.estimators]
            values = {quantity: rows for fit in fits for quantity, rows in fit.values.items()}
            check_quantities(len(values), study.most_quantities)
            yield Draws(samples.count, values, {key: found for fit in fits for key, found in fit.failures.items()})


def _fit_apart(estimator: Estimator, samples: Samples, seed: int, most: int) -> Draws:
    """A batch that cannot be fitted is split, until the samples at fault stand alone."""
    try:
        return fit_once(estimator, samples, seed)
    except Cancelled:
        raise
    except (EstimandError, Unbatchable) as error:
        if samples.count == 1:
            if isinstance(error, LimitExceeded | Unbatchable):
                raise
            return Draws(1, {}, {(estimator.name, error.code): Failure(np.zeros(1, np.int64), error.message)})
    step = -(-samples.count // _SPLIT)
    parts = (
        _fit_apart(estimator, samples.part(low, min(low + step, samples.count)), seed + low, most)
        for low in range(0, samples.count, step)
    )
    return concatenate(parts, samples.count, most)


def _kept(found: Found, estimator: Estimator, count: int) -> Floats:
    cells = [found.value, found.p_value]
    if not found.is_test:
        cells.append(found.std_error)
        truth = estimator.truth_of(found.name)
        if truth is not None:
            low, high = (np.nan if bound is None else bound for bound in (found.conf_low, found.conf_high))
            cells.append(np.where(np.isnan(low) | np.isnan(high), np.nan, (low <= truth) & (truth <= high)))
    rows = np.empty((len(cells), count))
    for row, cell in zip(rows, cells, strict=True):
        row[:] = np.nan if cell is None else cell
    return rows
