"""From draws to bias, spread, coverage, size and power, and comparisons between estimators."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from estimators.arrays import Floats
from estimators.formula.syntax import squeezed
from estimators.notes import Note
from estimators.runtime.budget import check_deadline
from estimators.simulation.draws import COVERS, P_VALUE, STD_ERROR, VALUE, Draws, Quantity
from estimators.simulation.measures import average, distribution, finite, ratio_of_squares, root_mean_square, share
from estimators.simulation.results import (
    ConvergenceRate,
    Efficiency,
    EfficiencyErrors,
    MonteCarloErrors,
    RejectionError,
    RejectionSummary,
    StudyResult,
    TermSummary,
)
from estimators.simulation.study import Estimator, Study

# The cause where a fit succeeded without this quantity: an absent level, a collinear term, a division by zero.
NOT_ESTIMATED = "not_estimated"
_NO_FIGURE = (math.nan, math.nan)


def summarise(study: Study, draws_at: Callable[[int], Draws]) -> StudyResult:
    """`draws_at` gives all the replications of a sample size. Only one size is in memory at a time."""
    terms, tests, efficiency, notes = list[TermSummary](), list[RejectionSummary](), list[Efficiency](), list[Note]()
    for size in study.sample_sizes:
        draws = draws_at(size)
        with np.errstate(all="ignore"):
            for estimator in study.estimators:
                causes = _causes(draws, estimator)
                for quantity, rows in _quantities(draws, estimator):
                    check_deadline()
                    if quantity.is_test:
                        tests.append(_test(estimator, size, quantity, rows, causes))
                    else:
                        terms.append(_term(estimator, size, quantity.name, rows, causes))
            efficiency += _efficiency(study, size, draws)
        notes += _failure_notes(size, draws)
    order = {estimator.name: place for place, estimator in enumerate(study.estimators)}
    return StudyResult(
        seed=study.seed,
        replications=study.replications,
        summaries=sorted(terms, key=lambda row: order[row.estimator]),
        tests=sorted(tests, key=lambda row: order[row.estimator]),
        efficiency=efficiency,
        convergence=list(_convergence(terms)),
        notes=notes,
    )


def _quantities(draws: Draws, estimator: Estimator) -> list[tuple[Quantity, Floats]]:
    """A term with a truth is reported even if no replication gave it."""
    found = [(quantity, rows) for quantity, rows in draws.values.items() if quantity.estimator == estimator.name]
    seen = {squeezed(quantity.name) for quantity, _ in found if not quantity.is_test}
    nothing = np.broadcast_to(np.nan, (COVERS + 1, draws.count))
    return found + [(Quantity(estimator.name, term), nothing) for term in estimator.targets if term not in seen]


def _causes(draws: Draws, estimator: Estimator) -> dict[str, int]:
    failures = sorted(draws.failures.items())
    return {cause: len(failure.replications) for (name, cause), failure in failures if name == estimator.name}


def _with_rest(causes: dict[str, int], failures: int) -> dict[str, int]:
    rest = failures - sum(causes.values())
    return causes | {NOT_ESTIMATED: rest} if rest else causes


def _rejections(p_values: Floats, level: float) -> tuple[float, float]:
    # A bootstrap's p-value can equal the significance level, which 1 - level misses by a rounding error.
    return share(finite(p_values) <= round(1 - level, 15))


def _usable(rows: Floats) -> Floats:
    given = np.isfinite(rows[VALUE])
    return rows if given.all() else rows[:, given]


def _term(estimator: Estimator, size: int, term: str, rows: Floats, causes: dict[str, int]) -> TermSummary:
    kept, truth = _usable(rows), estimator.truth_of(term)
    values, failures = kept[VALUE], rows.shape[1] - kept.shape[1]
    mean, mean_error = average(values)
    std_dev, std_dev_error = root_mean_square(values - mean, lost=1)
    rmse, rmse_error = _NO_FIGURE if truth is None else root_mean_square(values - truth)
    coverage, coverage_error = _NO_FIGURE if truth is None else share(finite(kept[COVERS]))
    rejection, rejection_error = _rejections(kept[P_VALUE], estimator.level)
    quantiles, histogram = distribution(values)
    return TermSummary(
        estimator=estimator.name,
        sample_size=size,
        term=term,
        truth=math.nan if truth is None else truth,
        mean=mean,
        median=quantiles["0.5"],
        bias=math.nan if truth is None else mean - truth,
        std_dev=std_dev,
        rmse=rmse,
        mean_std_error=average(finite(kept[STD_ERROR]))[0],
        level=estimator.level,
        coverage=coverage,
        rejection_rate=rejection,
        failures=failures,
        failure_causes=_with_rest(causes, failures),
        without_inference=int(np.isnan(kept[P_VALUE:]).all(axis=0).sum()),
        mcse=MonteCarloErrors(
            bias=mean_error,
            std_dev=std_dev_error,
            rmse=rmse_error,
            coverage=coverage_error,
            rejection_rate=rejection_error,
        ),
        quantiles=quantiles,
        histogram=histogram,
    )


def _test(estimator: Estimator, size: int, test: Quantity, rows: Floats, causes: dict[str, int]) -> RejectionSummary:
    kept = _usable(rows)
    failures, mean = rows.shape[1] - kept.shape[1], average(kept[VALUE])[0]
    rejection, rejection_error = _rejections(rows[P_VALUE], estimator.level)
    quantiles, histogram = distribution(kept[VALUE])
    return RejectionSummary(
        estimator=estimator.name,
        sample_size=size,
        test=test.name,
        hypothesis=test.hypothesis,
        level=estimator.level,
        rejection_rate=rejection,
        mean=mean,
        std_dev=root_mean_square(kept[VALUE] - mean, lost=1)[0],
        failures=failures,
        failure_causes=_with_rest(causes, failures),
        mcse=RejectionError(rejection_rate=rejection_error),
        quantiles=quantiles,
        histogram=histogram,
    )


def _efficiency(study: Study, size: int, draws: Draws) -> Iterator[Efficiency]:
    """Each estimate against the first estimator's with the same term and truth, where both gave one."""
    baselines: dict[tuple[str, float | None], tuple[str, Floats]] = {}
    for estimator in study.estimators:
        for quantity, rows in _quantities(draws, estimator):
            if quantity.is_test:
                continue
            truth = estimator.truth_of(quantity.name)
            baseline, theirs = baselines.setdefault((quantity.name, truth), (estimator.name, rows[VALUE]))
            if baseline == estimator.name:
                continue
            both = np.isfinite(theirs) & np.isfinite(rows[VALUE])
            first, second = theirs[both], rows[VALUE][both]
            variances = ratio_of_squares(first - average(first)[0], second - average(second)[0])
            errors = _NO_FIGURE if truth is None else ratio_of_squares(first - truth, second - truth)
            yield Efficiency(
                estimator=estimator.name,
                baseline=baseline,
                sample_size=size,
                term=quantity.name,
                relative_efficiency=variances[0],
                mse_ratio=errors[0],
                mcse=EfficiencyErrors(relative_efficiency=variances[1], mse_ratio=errors[1]),
            )


def _convergence(summaries: Sequence[TermSummary]) -> Iterator[ConvergenceRate]:
    """Sample sizes have independent streams, so the errors of their RMSEs add in squares."""
    by_term: dict[tuple[str, str], list[TermSummary]] = {}
    for row in summaries:
        if 0 < row.rmse < math.inf:
            by_term.setdefault((row.estimator, row.term), []).append(row)
    for (estimator, term), rows in by_term.items():
        if len(rows) > 1:
            sizes, rmse, errors = np.array([(row.sample_size, row.rmse, row.mcse.rmse) for row in rows]).T
            centred = np.log(sizes) - np.log(sizes).mean()
            weights = centred / (centred @ centred)
            rate, error = weights @ np.log(rmse), math.hypot(*(weights * errors / rmse))
            yield ConvergenceRate(estimator=estimator, term=term, rate=float(rate), mcse=error)


def _failure_notes(size: int, draws: Draws) -> Iterator[Note]:
    for (estimator, cause), failure in sorted(draws.failures.items()):
        yield Note(
            "failed_replications",
            f"'{estimator}' failed with {cause} in {len(failure.replications):,} of {draws.count:,} replications at "
            f"sample size {size:,}, and its figures describe the others. The first failure: {failure.message}",
        )
