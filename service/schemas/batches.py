"""The request of /v1/batches."""

from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field

from estimators.core.inference.adjust import Adjustment
from service.schemas.base import OneOrMore, Schema, example
from service.schemas.reading import DataField, ReadOptions
from service.schemas.shared import StoreOptions


def _values(given: Any) -> Any:
    return given if isinstance(given, list) else [given]


class RollingOptions(Schema):
    width: int = Field(ge=1, le=10**15)
    """Periods of `time` in a window, holes included."""
    step: int = Field(1, ge=1, le=10**15)
    """Periods from the end of one window to the end of the next."""
    expanding: bool = False
    """Every window starts at the first period."""


class BatchRequest(Schema):
    """One analysis, many times. The analysis's own fields stand beside these."""

    model_config = ConfigDict(extra="allow") | example(
        data="example:grunfeld",
        analysis="regression/ols",
        formula="invest ~ value + capital",
        split=["firm"],
        terms=["value"],
        adjust="holm",
    )

    data: DataField = None
    """Columns, records, columns keyed by row, a stored dataset's id, or `example:<name>`."""
    read: ReadOptions | None = None
    """How to read the data, where it is ambiguous."""
    analysis: str
    """The path of any analysis, such as `regression/ols`."""
    split: OneOrMore[str] | None = Field(None, max_length=20)
    """One fit for each group of these columns, as if its rows were the whole table."""
    vary: dict[str, Annotated[list[Any], BeforeValidator(_values)]] | None = Field(None, max_length=30)
    """One fit for each combination of values. `{y}` is replaced in the analysis's fields, and in `terms`."""
    rolling: RollingOptions | None = None
    """One fit for each window of `time`."""
    terms: OneOrMore[str] | None = Field(None, min_length=1, max_length=1000)
    """The terms whose rows to keep. The default is all."""
    parts: OneOrMore[Annotated[str, Field(min_length=1)]] | None = Field(None, min_length=1, max_length=50)
    """The lists to return, by the paths that `part` takes. The default is the main one."""
    adjust: Adjustment = "none"
    """Adds `adjusted_p_value`, for each term over the fits that give it a p-value. For experiments, over all rows."""
    predict: DataField = None
    """Rows at which to predict the mean. If they have the columns of `split`, each group gets its own."""
    future: DataField = None
    """The regressors in the periods to forecast. If they have the columns of `split`, each group gets its own."""
    store: bool | StoreOptions | None = None
    """Keep every fit's model. Each fit gains its id, as `model`."""
    include: OneOrMore[str] | None = None
    """The analysis's own, and `plots`, which show each term across the fits."""
