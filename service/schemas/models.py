"""Requests to a stored model, and what callers are told of one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field

from estimators.core.records import Alternative
from estimators.core.spec import MarginKind
from service.schemas.base import OneOrMore, Schema, example
from service.schemas.reading import DataField, ReadOptions
from service.schemas.shared import InvalidRowsField, KeepField, MarginFields


class LevelField(Schema):
    level: float | None = Field(None, gt=0, lt=1)
    """The coverage of confidence intervals. The default is the fit's."""


class AlternativeField(LevelField):
    alternative: Alternative | None = None
    """The alternative of each row's p-value. The default is the fit's."""


class NewData(Schema):
    data: DataField
    """The rows, in any form that an analysis takes. The model's `define` applies to them."""
    read: ReadOptions | None = None
    """How to read them. Without their own, the fit's `missing`, `types`, `labels`, `flags` and `decimal` apply."""


class PredictRequest(LevelField, InvalidRowsField, KeepField, NewData):
    model_config = example(data={"id": ["a", "b"], "value": [900, 4500], "capital": [100, 300]}, keep=["id"])


class HypothesesRequest(AlternativeField):
    model_config = example(hypotheses=["value = capital"])

    hypotheses: OneOrMore[str] = Field(min_length=1, max_length=1000)
    """Restrictions to test, as in a fit."""


class MarginsRequest(AlternativeField, MarginFields, NewData):
    model_config = example(data={"value": [900, 4500], "capital": [100, 300]})

    margins: MarginKind = "average"
    """Each variable's effect on the outcome: averaged over the rows, or with every variable at its mean. `predicted`
    gives the average prediction in their place."""
    where: str | None = None
    """An expression that picks among the rows that are sent."""


@dataclass(frozen=True, slots=True, kw_only=True)
class StoredModel:
    """`request` is without its tables, and `result` without its per-row output and plots.

    If the data was a stored dataset, the request has its id in `data`, and its `sha256`. `absorbed` names the effects
    that were absorbed, and `outcome_means` are over the rows used, with their weights.
    """

    id: str
    analysis: str
    request: Mapping[str, Any]
    result: Mapping[str, Any]
    absorbed: Sequence[str] | None
    outcome_means: Mapping[str, float] | None
    created_at: str
    expires_at: str | Literal[None]


@dataclass(frozen=True, slots=True)
class ModelPage:
    """Send `next_cursor` as `cursor` for the next page. It is null on the last."""

    items: list[StoredModel]
    next_cursor: str | Literal[None]
