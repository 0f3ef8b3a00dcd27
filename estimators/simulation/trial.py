"""Trying a study on a few samples, before any long run."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats
from estimators.errors import (
    Cancelled,
    EstimandError,
    InvalidData,
    InvalidRequest,
    LimitExceeded,
    Unbatchable,
    UnknownColumn,
    suggestion,
)
from estimators.formula.syntax import squeezed
from estimators.runtime.budget import check_deadline, check_size, current_budget
from estimators.simulation.draws import VALUE, Quantity, check_quantities
from estimators.simulation.study import Estimator, Study, fit_once

# One unlucky sample, such as a separated one, says nothing against a study.
_TRIES = 30
_ROWS_TO_TRY = 2_000_000
# A fit needs several times the memory of its sample.
_WORKING_COPIES = 4


@dataclass(frozen=True, slots=True)
class Rehearsal:
    """`slow` is for `Study.slow`, and `size` is about how many bytes the draws will take."""

    slow: bool
    size: int


def rehearse(study: Study) -> Rehearsal:
    """Raises the error of a process or an estimator that cannot run."""
    cells = study.process.rows_drawn(max(study.sample_sizes)) * max(len(study.process.lines), 1)
    limit = current_budget().design_cells / _WORKING_COPIES
    if cells > limit:
        raise LimitExceeded(
            f"One sample has {cells:,} cells, past the limit of {limit:,.0f} (a quarter of max_design_cells). "
            "Use a smaller sample size or burn_in.",
            field="sample_sizes",
        )
    check_size(len(study.process.lines), study.process.rows_drawn(min(study.sample_sizes)))
    quantities, size, slow = 0, 0, False
    for index, estimator in enumerate(study.estimators):
        with _blaming(index, estimator):
            found = _try(study, estimator)
            _check_truth(estimator, list(found))
        quantities += len(found)
        size += study.total * sum(rows.nbytes for rows in found.values())
        slow = slow or not _batches(study, estimator)
    check_quantities(quantities, study.most_quantities)
    return Rehearsal(slow, size)


def _try(study: Study, estimator: Estimator) -> Mapping[Quantity, Floats]:
    size, errors = min(study.sample_sizes), []
    for attempt in range(max(min(_TRIES, _ROWS_TO_TRY // study.process.rows_drawn(size)), 1)):
        check_deadline()
        samples = study.draw(size, attempt, 1)
        try:
            found = fit_once(estimator, samples, attempt).values
        except (Cancelled, LimitExceeded, InvalidRequest):
            raise
        except EstimandError as error:
            errors.append(error)
            continue
        if not found or any(np.isfinite(rows[VALUE]).all() for rows in found.values()):
            return found
        errors.append(InvalidData("It gives no finite number. Look for a division by zero, or too small a sample."))
    raise errors[0]


def _batches(study: Study, estimator: Estimator) -> bool:
    size = min(study.sample_sizes)
    if study.block_size(size) == 1:
        return False
    try:
        fit_once(estimator, study.draw(size, 0, 2), 0)
    except (Unbatchable, EstimandError):
        return False
    return True


def _check_truth(estimator: Estimator, found: list[Quantity]) -> None:
    if not found:
        raise InvalidRequest(
            "It reports no estimates or tests. Name one of its numbers in truth, as in variables.x.mean.", field="truth"
        )
    terms = [quantity.name for quantity in found if not quantity.is_test]
    # A level of a category may be absent from one sample, so any level of a known category passes.
    known = {squeezed(term).partition("[")[:2] for term in terms}
    for term in estimator.truth:
        if squeezed(term).partition("[")[:2] not in known:
            mend = suggestion(term, terms) if terms else "Remove truth."
            raise UnknownColumn(f"It has no term '{term[:80]}'. {mend}", field="truth")
    if len(estimator.targets) < len(estimator.truth):
        raise InvalidRequest("truth names a term twice. Keep one.", field="truth")


@contextmanager
def _blaming(index: int, estimator: Estimator) -> Iterator[None]:
    try:
        yield
    except EstimandError as error:
        if not (error.field or "").startswith("process."):
            error.place_in(f"estimators.{index}")
            error.message = f"Estimator '{estimator.name}': {error.message}"
        raise
