"""How a study and its checks are written."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

PANEL = {"entity": "entity", "time": "time"}


@dataclass(frozen=True)
class Check:
    """The interval of the term `name` should cover `truth`. Without a truth, `name` is a test."""

    label: str
    name: str
    truth: float | None
    fields: dict[str, Any]


@dataclass(frozen=True)
class Study:
    """`population` holds fields of the simulation, and `fields` those that all its estimators share."""

    title: str
    population: dict[str, Any]
    fields: dict[str, Any]
    checks: Sequence[Check]
    replications: int = 2000

    @property
    def rows(self) -> str:
        sizes = [*self.population["sample_sizes"], self.population.get("periods")]
        return " x ".join(f"{size:,}" for size in sizes if size)


@dataclass(frozen=True)
class HoldOut(Study):
    """The last `ahead` rows of each sample are kept from the fit, and their `y` should lie in its intervals.

    A check's name is the place of its row among those, from 1.
    """

    ahead: int = 1


def population(lines: str, size: int, **fields: int) -> dict[str, Any]:
    return {"process": [line.strip() for line in lines.split(";")], "sample_sizes": [size], **fields}


def model(analysis: str, formula: str | None = None, **fields: Any) -> dict[str, Any]:
    return {"analysis": analysis, **({"formula": formula} if formula else {}), **fields}


def covers(label: str, term: str = "x", truth: float = 0.5, **fields: Any) -> Check:
    return Check(label, term, truth, fields)


def foresees(label: str, step: int = 1, **fields: Any) -> Check:
    """For a `HoldOut`, whose truth is drawn with each sample."""
    return Check(label, str(step), math.nan, fields)


def rejects(test: str, label: str | None = None, **fields: Any) -> Check:
    return Check(label or test, test, None, fields)


def under(vcovs: str, term: str = "x", truth: float = 0.5) -> list[Check]:
    return [covers(vcov, term, truth, vcov=vcov) for vcov in vcovs.split()]
