"""The result of a study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from estimators.core.records import Vector
from estimators.notes import Note


@dataclass(frozen=True, slots=True, kw_only=True)
class DrawHistogram:
    """Every draw is counted. Bins are equally wide within `window`; far outliers get one wide bin on their side."""

    edges: Vector
    counts: Sequence[int]
    window: Sequence[float]


@dataclass(frozen=True, slots=True, kw_only=True)
class MonteCarloErrors:
    """The standard error of each figure that comes from having finitely many replications."""

    bias: float
    std_dev: float
    rmse: float
    coverage: float
    rejection_rate: float


@dataclass(frozen=True, slots=True, kw_only=True)
class TermSummary:
    """How one estimate behaves at one sample size, over the replications that gave it.

    `coverage` is of the truth at `level`, and `rejection_rate` of zero at 1 - `level`. Both leave out the replications
    `without_inference`, which gave an estimate but no error, interval or p-value.
    """

    estimator: str
    sample_size: int
    term: str
    truth: float
    mean: float
    median: float
    bias: float
    std_dev: float
    rmse: float
    mean_std_error: float
    level: float
    coverage: float
    rejection_rate: float
    failures: int
    failure_causes: Mapping[str, int]
    without_inference: int
    mcse: MonteCarloErrors
    quantiles: Mapping[str, float]
    histogram: DrawHistogram


@dataclass(frozen=True, slots=True, kw_only=True)
class RejectionError:
    """The Monte Carlo standard error of a rejection rate."""

    rejection_rate: float


@dataclass(frozen=True, slots=True, kw_only=True)
class RejectionSummary:
    """How often a test rejects at 1 - `level`, and the distribution of its statistic."""

    estimator: str
    sample_size: int
    test: str
    hypothesis: str | None
    level: float
    rejection_rate: float
    mean: float
    std_dev: float
    failures: int
    failure_causes: Mapping[str, int]
    mcse: RejectionError
    quantiles: Mapping[str, float]
    histogram: DrawHistogram


@dataclass(frozen=True, slots=True, kw_only=True)
class EfficiencyErrors:
    """Monte Carlo standard errors, which allow for both estimators seeing the same samples."""

    relative_efficiency: float
    mse_ratio: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Efficiency:
    """The baseline's variance, and mean squared error, over this estimator's: above one, this estimator is better."""

    estimator: str
    baseline: str
    sample_size: int
    term: str
    relative_efficiency: float
    mse_ratio: float
    mcse: EfficiencyErrors


@dataclass(frozen=True, slots=True, kw_only=True)
class ConvergenceRate:
    """The slope of log RMSE on log sample size: -0.5 at the usual rate, and near zero without consistency."""

    estimator: str
    term: str
    rate: float
    mcse: float


@dataclass(frozen=True, slots=True, kw_only=True)
class StudyResult:
    """What a Monte Carlo study found. `replications` is for each sample size."""

    seed: int
    replications: int
    summaries: Sequence[TermSummary]
    tests: Sequence[RejectionSummary]
    efficiency: Sequence[Efficiency]
    convergence: Sequence[ConvergenceRate]
    notes: Sequence[Note]
