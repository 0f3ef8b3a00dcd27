"""The application."""

from functools import cache

import pyarrow as pa
from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi_offline import FastAPIOffline

from estimators import __version__
from estimators.runtime.threads import CORES
from service.access import Keys
from service.analyses.answers import MODEL_HEADER, NOTES_HEADER
from service.analyses.openapi import build_document
from service.catalogue import all_routers, analyses
from service.data.stored.storage import Storage
from service.operation.admission import Admission, Ledger
from service.operation.balance import Rebalancer
from service.operation.guards import BrowserGuard, KeyGuard
from service.operation.metrics import Metrics, Reading
from service.operation.observer import Observer
from service.problems import install_handlers
from service.settings import Settings


def create_app(settings: Settings | None = None) -> FastAPI:
    """`state.checks` maps a name to a function that says whether that part is ready; routers may add to it."""
    settings = settings or Settings()
    app = FastAPIOffline(
        title="Estimand",
        version=__version__,
        description="Econometrics as a REST service: send a dataset and a model, and get estimates and tests.",
        redoc_url=None,
        # Its exporters would send exceptions' messages, which may quote users' data.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.settings = settings
    app.state.storage = Storage(settings)
    app.state.checks = {"data folder": app.state.storage.datasets.writable}
    install_handlers(app)
    _add_middleware(app, settings)
    routers = all_routers()
    for router in routers:
        app.include_router(router)
    routes = [route for router in routers for route in router.routes]
    app.openapi = cache(lambda: build_document(app, routes, analyses().values()))  # type: ignore[method-assign]
    return app


def size_arrow_threads() -> None:
    """Arrow counts the host's cores, and not a container's share of them."""
    pa.set_cpu_count(min(pa.cpu_count(), CORES))


def _add_middleware(app: FastAPI, settings: Settings) -> None:
    """From the inside out. A refused key still gets CORS headers, so that the page can read why."""
    keys, ledger, metrics = Keys(settings), Ledger(settings), Metrics()
    app.state.metrics, app.state.ledger = metrics, ledger

    def large_requests() -> dict[str, float]:
        return {"admitted": len(ledger.held), "waiting": len(ledger.waiting)}

    metrics.registry.register(Reading("estimand_large_requests", "In this process.", "state", large_requests))
    app.add_middleware(Admission, settings, ledger)
    if keys:
        app.add_middleware(KeyGuard, keys)
    if settings.origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.origins,
            allow_methods=["GET", "POST", "DELETE"],
            allow_headers=["*"],
            expose_headers=[
                "Location",
                "Retry-After",
                "X-Request-ID",
                "Preference-Applied",
                NOTES_HEADER,
                MODEL_HEADER,
            ],
        )
    app.add_middleware(BrowserGuard, settings, keys)
    app.add_middleware(Observer, metrics)
    if settings.workers > 1:
        app.add_middleware(Rebalancer)
