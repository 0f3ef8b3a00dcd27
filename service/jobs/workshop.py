"""The two ends of a claimed job: from its plan to a task, and from its outcome to what is stored."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from estimators.errors import LimitExceeded
from estimators.runtime.budget import Budget
from service.analyses.calls import Product
from service.analyses.datasets import store_dataset
from service.analyses.storing import Provenance, store_models
from service.data.stored.storage import Storage
from service.http.compute import budget_of
from service.jobs.call_tasks import call_of, call_task
from service.jobs.held import HeldTables
from service.jobs.leases import Claim, Leases
from service.jobs.packed_records import pack_record
from service.jobs.plan import SIMULATIONS, read_plan
from service.jobs.store import JobStore
from service.jobs.studies import StudyTask
from service.jobs.task import Task
from service.settings import Settings

# Both databases keep a value under a gigabyte.
MOST_SAVED_BYTES = 900_000_000


class Workshop:
    """`ended` hears of each job's end."""

    def __init__(
        self, settings: Settings, storage: Storage, store: JobStore, leases: Leases, ended: Callable[[str], None]
    ) -> None:
        self.held = HeldTables(settings, storage.datasets)
        self.job_budget = replace(budget_of(settings), seconds=settings.max_job_seconds, limit="max_job_seconds")
        self._request_budget = budget_of(settings)
        self._storage = storage
        self._store = store
        self._leases = leases
        self._ended = ended

    def open(self, claim: Claim) -> tuple[Task, Budget]:
        """With the budget of a block. The workers fill the cores, so each keeps to one thread unless it is alone."""
        plan = read_plan(claim.plan)
        tables = self.held.open(claim.job_id, plan.tables)
        if plan.path == SIMULATIONS:
            return StudyTask(plan, tables.get("data")), replace(self._request_budget, threads=1)
        assert plan.provenance is not None
        task = call_task(call_of(plan), plan, tables, partial(self._keep, plan.provenance, claim.owner))
        return task, replace(self.job_budget, threads=None if sum(task.lanes.values()) == 1 else 1)

    def succeed(self, claim: Claim, result: bytes) -> None:
        if read_plan(claim.plan).path == SIMULATIONS:
            if self._leases.succeed(claim, result):
                self.held.release(claim.job_id)
        else:
            self._leases.answer(claim, result)
        self._ended(claim.job_id)

    def fail(self, claim: Claim, problem: bytes) -> None:
        if self._leases.fail(claim, problem):
            self.held.release(claim.job_id)
        self._ended(claim.job_id)

    def _keep(self, provenance: Provenance, owner: str, product: Product) -> bytes:
        if product.dataset is not None:
            return pack_record(Product(result=store_dataset(product.dataset, provenance, self._storage, owner)))
        # Checked first, so that a job that fails for its size leaves no models.
        result = pack_record(replace(product, models=()))
        if len(result) > MOST_SAVED_BYTES:
            raise too_large()
        self._store.require_room(owner, len(result))
        store_models(product.models, provenance, self._storage, owner)
        return result


def too_large() -> LimitExceeded:
    return LimitExceeded(
        f"The job's result passes the limit of {MOST_SAVED_BYTES:,} bytes. Ask for fewer parts or predictions, "
        "store the model and score the rows in a call of their own, or derive the dataset without a job."
    )
