"""The bundled examples: in `bundled/`, a CSV file each, and a TOML file that describes and credits it."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from estimators.data.table import Table
from estimators.errors import suggestion
from service.data.readers.files import read_file
from service.data.readers.raw import NO_OPTIONS
from service.errors import NotFound
from service.settings import Settings

_FOLDER = Path(__file__).parent / "bundled"


@cache
def examples() -> dict[str, dict[str, Any]]:
    """Each example's `description`, `source`, `licence` and `model`, by name."""
    return {path.stem: tomllib.loads(path.read_text(encoding="utf-8")) for path in sorted(_FOLDER.glob("*.toml"))}


@cache
def example_table(name: str) -> Table:
    if name not in examples():
        raise NotFound(f"There is no example '{name[:80]}'. {suggestion(name, examples())}")
    # The limits on what callers send do not apply to these.
    return read_file((_FOLDER / f"{name}.csv").read_bytes(), NO_OPTIONS, Settings.model_construct()).typed(NO_OPTIONS)
