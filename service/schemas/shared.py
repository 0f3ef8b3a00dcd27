"""The fields that analyses share, in layers: a schema inherits only what its method implements."""

from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from estimators.core.records import Alternative
from estimators.core.spec import MarginKind, OnInvalid, Vcov
from estimators.data.calendar import Frequency
from estimators.formula.sample import WeightType
from service.schemas.base import OneOrMore, Schema
from service.schemas.reading import DataField, ReadOptions

_Value: TypeAlias = bool | int | float | str


class DataRequest(Schema):
    data: DataField
    """Columns, records, columns keyed by row, a stored dataset's id, or `example:<name>`."""
    read: ReadOptions | None = None
    """How to read the data, where it is ambiguous."""
    define: OneOrMore[str] | None = Field(None, max_length=100)
    """New columns, made in order before anything else: `experience = age - schooling - 6`."""
    where: str | None = None
    """An expression that picks the rows: `age >= 25 and region != 'west'`."""


class FormulaField(Schema):
    formula: str
    """`outcome ~ terms | absorbed effects`, as in `log(wage) ~ educ + exper^2 | region`."""


class TimeFields(Schema):
    entity: str | None = None
    """The column that tells the units of a panel apart."""
    time: str | None = None
    """The column of periods or dates that lags follow. Without it, rows are consecutive periods."""
    frequency: Frequency | None = None
    """The step between periods, where `time` alone does not settle it."""


class PanelFields(Schema):
    entity: str
    """The column that tells the units of the panel apart."""
    time: str
    """The column of periods or dates."""
    frequency: Frequency | None = None
    """The step between periods, where `time` alone does not settle it."""


class WeightFields(Schema):
    weights: str | None = None
    """A column of weights. Zero drops the row."""
    weight_type: WeightType | None = None
    """`analytic`: inverse variances, the default in linear models. `frequency`: repeated rows. `probability`: sampling
    weights, the default in likelihood models."""


class VcovFields(Schema):
    vcov: Vcov | None = None
    """The covariance of the estimates. It defaults to `cluster` when that is given."""
    cluster: OneOrMore[str] | None = Field(None, max_length=3)
    """One to three columns to cluster by. `firm^year` combines two."""
    hac_lags: int | None = Field(None, ge=0, le=10**9)
    """Lags of the `hac` and `driscoll_kraay` kernel. The default is floor(4 (T/100)^(2/9))."""


class LevelFields(Schema):
    level: float = Field(0.95, gt=0, lt=1)
    """The coverage of confidence intervals."""
    alternative: Alternative = "two_sided"
    """The alternative of each row's p-value. Intervals stay two-sided."""


class HypothesesField(Schema):
    hypotheses: OneOrMore[str] | None = Field(None, max_length=1000)
    """Restrictions to test: `educ = 0.1`, `exper = 0, tenure = 0`, `C(year) = 0`, `a / b = 1`."""


class StoreOptions(Schema):
    expires_in: float | None = Field(None, gt=0, le=3e9)
    """Seconds until the model is deleted. Without it, the model stays."""


class KeepField(Schema):
    keep: OneOrMore[str] | None = Field(None, max_length=1000)
    """Columns to copy into each row of `predictions`, or of `?part=rows`."""


class FitFields(KeepField, HypothesesField):
    """What every analysis that fits one model takes."""

    store: bool | StoreOptions | None = None
    """Keep the model, to predict and test with later. The result gains its id, as `model`."""


class InvalidRowsField(Schema):
    on_invalid: OnInvalid = "refuse"
    """`null` gives a row that cannot be predicted, such as one of an unseen level, nulls and a `problem`."""


class PredictField(InvalidRowsField):
    predict: DataField = None
    """More data, in any form of `data`, at which to predict the mean."""


class FutureField(Schema):
    future: DataField = None
    """The regressors in the periods to forecast, in any form of `data`: a row a step, placed by `time` if it has that
    column. Without it, they come from the data's own later rows, whose outcome is missing."""


class BootstrapOptions(Schema):
    type: Literal["wild", "pairs"] = "wild"
    """`wild`: the wild cluster bootstrap with the null imposed, for least squares with one cluster. `pairs`: any model
    is refitted on rows, or clusters or entities, drawn with replacement."""
    draws: int | None = Field(None, ge=1, le=1_000_000)
    """The default is 9,999 for `wild` and 999 for `pairs`. Where the clusters allow fewer sign patterns, `wild` uses
    each once."""
    seed: int | None = Field(None, ge=0, lt=2**63)
    """Without one, a seed is drawn and returned."""
    weights: Literal["rademacher", "webb"] = "rademacher"
    """For `wild`. Webb's six-point weights suit very few clusters."""
    terms: OneOrMore[str] | None = None
    """For `wild`: the terms to test. The default is all slopes."""


class BootstrapField(Schema):
    bootstrap: BootstrapOptions | None = None
    """Adds `bootstrap` to each row of estimates."""


class PlotsField(Schema):
    include: OneOrMore[Literal["plots"]] | None = None
    """`plots` adds Vega-Lite specifications."""


class ModelRequest(
    BootstrapField,
    PredictField,
    FitFields,
    LevelFields,
    VcovFields,
    WeightFields,
    TimeFields,
    FormulaField,
    DataRequest,
):
    """The fields of `estimators.core.spec.ModelSpec`, but for `include` and `drop_singletons`."""


class MarginFields(Schema):
    margins: MarginKind | None = None
    """Each variable's effect on the outcome: averaged over the rows, or with every variable at its mean. `predicted`
    gives the average prediction in their place."""
    at: dict[str, _Value | Annotated[list[_Value], Field(max_length=2000)]] | None = None
    """Values at which margins hold some variables: `{"age": 40}`. Lists give margins for each combination."""
    over: str | None = None
    """A column within each of whose levels the margins are averaged."""
    change: float | None = None
    """Margins give the effect of a step of this size, in place of the derivative."""


class LinearRequest(MarginFields, ModelRequest):
    """The fields of `estimators.core.linear.results.LinearSpec`."""

    drop_singletons: bool | None = None
    """Whether to drop rows that are alone in a level of an absorbed effect. Effects after `|` do so by default."""
    include: OneOrMore[Literal["covariance", "residuals", "fitted", "effects", "plots"]] | None = None
    """More to return. Per-row output lines up with the input rows, and is null where one was dropped."""
