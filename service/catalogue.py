"""Everything that is served, gathered from the routers."""

import gc
import importlib
import pkgutil
from collections.abc import Mapping
from functools import cache
from types import ModuleType

from fastapi import APIRouter

from estimators.errors import InvalidRequest, suggestion
from service import routers
from service.analyses.analysis import Analysis


def all_routers() -> list[APIRouter]:
    return [module.router for module in _modules()]


@cache
def analyses() -> Mapping[str, Analysis]:
    """By path. A router lists its own in `ANALYSES`."""
    return {analysis.path: analysis for module in _modules() for analysis in getattr(module, "ANALYSES", ())}


def warm_up() -> None:
    """For a worker process, before its first task."""
    analyses()
    # Later collections then skip all that was imported.
    gc.freeze()


def find_analysis(path: str, field: str) -> Analysis:
    found = analyses().get(path.strip("/").removeprefix("v1/"))
    if found is None:
        raise InvalidRequest(f"There is no analysis '{path[:80]}'. {suggestion(path, analyses())}", field=field)
    return found


def _modules() -> list[ModuleType]:
    return [
        importlib.import_module(f"{routers.__name__}.{found.name}") for found in pkgutil.iter_modules(routers.__path__)
    ]
