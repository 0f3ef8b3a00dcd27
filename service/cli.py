"""The `estimand` command."""

import argparse
import gc
import json
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import uvicorn
from pydantic import ValidationError

from estimators.runtime.tuning import tune_this_process
from service.operation.logs import log_config
from service.settings import Settings


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="estimand", description="Econometrics as a REST service.")
    commands = parser.add_subparsers(dest="command", required=True)
    serve = commands.add_parser("serve", help="start the server")
    serve.add_argument("--host", help="the address to listen on (127.0.0.1)")
    serve.add_argument("--port", help="the port to listen on (8000)")
    serve.add_argument("--workers", help="the number of server processes (1)")
    commands.add_parser("openapi", help="print the OpenAPI document")
    options = vars(parser.parse_args(arguments))
    command = options.pop("command")
    # Server processes read their settings from the environment.
    os.environ.update({f"ESTIMAND_{name.upper()}": value for name, value in options.items() if value})
    try:
        settings = Settings()
    except ValidationError as error:
        parser.error("; ".join(" ".join((*map(str, found["loc"]), found["msg"])) for found in error.errors()))
    if command == "openapi":
        print(json.dumps(application().openapi(), indent=1, ensure_ascii=False))
    else:
        _serve(settings)


def application() -> Any:
    """The app of one server process."""
    tune_this_process()
    # Start-up makes many objects and little garbage. Once frozen, they cost later collections nothing.
    gc.disable()
    # Imported late: BLAS reads its variables as it loads, and --help should not wait for numpy.
    from service.app import create_app, size_arrow_threads

    app = create_app()
    size_arrow_threads()
    gc.freeze()
    gc.enable()
    # A small request then waits at most this long for the GIL.
    sys.setswitchinterval(0.001)
    if (parent := multiprocessing.parent_process()) is not None:
        threading.Thread(target=_follow, args=[parent], daemon=True).start()
    return app


def _serve(settings: Settings) -> None:
    with ExitStack() as stack:
        if settings.workers > 1:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(tempfile.TemporaryDirectory())
        uvicorn.run(
            f"{__name__}:application",
            factory=True,
            host=settings.host,
            port=settings.port,
            workers=settings.workers,
            http="service.operation.protocol:DecliningUpgrades",
            ws="none",
            access_log=False,
            server_header=False,
            log_config=log_config(settings.log_level),
            # Longer than clients and proxies keep an idle connection, so that none sends on one as it is closed.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=int(settings.max_request_seconds) + 1,
            # The first start compiles the kernels, which holds the GIL.
            timeout_worker_healthcheck=120,
        )


def _follow(parent: multiprocessing.process.BaseProcess) -> None:
    """A server process must not outlive a supervisor that was killed."""
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)
