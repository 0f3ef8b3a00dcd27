"""One analysis, many times: for each group, each combination of values and each window of time."""

from estimators.batches.batch import Batch, batch
from estimators.batches.results import BatchResult

__all__ = ["Batch", "BatchResult", "batch"]
