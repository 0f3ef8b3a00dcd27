"""The request of /v1/tables."""

from typing import Annotated, Literal, TypeAlias

from pydantic import ConfigDict, Field

from estimators.core.display.grid import STAR_LEVELS
from service.schemas.base import OneOrMore, Schema, example
from service.schemas.reading import DataField, ReadOptions

Format: TypeAlias = Literal["json", "text", "markdown", "latex", "html", "csv"]
Label: TypeAlias = Annotated[str, Field(max_length=200)]


class TableModel(Schema):
    """One column of the table: a stored `model`, or a fit whose endpoint's own fields stand beside these."""

    model_config = ConfigDict(extra="allow")

    name: str | None = Field(None, min_length=1, max_length=200)
    """The column's heading. The default is its number."""
    analysis: str | None = None
    """The path of any analysis that returns coefficients. The default is the table's."""
    model: str | None = Field(None, max_length=200)
    """The id of a stored model. It is shown as it was fitted."""


class AddedRow(Schema):
    """A row of your own, above the statistics."""

    label: Label
    values: list[Label | bool | int | float | None] = Field(max_length=1000)
    """One for each column. Null leaves a cell empty."""


class TablesRequest(Schema):
    """Several models side by side. Any field of a model may stand beside these, for the models that do not set it."""

    model_config = ConfigDict(extra="allow") | example(
        data="example:grunfeld",
        models=[
            {"name": "Pooled", "analysis": "regression/ols", "formula": "invest ~ value + capital"},
            {"name": "Within", "analysis": "regression/ols", "formula": "invest ~ value + capital | firm"},
        ],
        format="text",
    )

    data: DataField = None
    """Columns, records, columns keyed by row, a stored dataset's id, or `example:<name>`. Stored models need none."""
    read: ReadOptions | None = None
    """How to read the data, where it is ambiguous."""
    define: OneOrMore[str] | None = Field(None, max_length=100)
    """New columns, made before each model's own."""
    where: str | None = None
    """An expression that picks the rows. A model's own `where` narrows them further."""
    analysis: str = "regression/ols"
    """For the models that name none."""
    models: list[TableModel] = Field(min_length=1, max_length=50)
    format: Format | None = None
    """Without it, the Accept header decides, and JSON is the default."""
    title: str = Field("", max_length=1000)
    """A caption."""
    terms: OneOrMore[str] | None = Field(None, min_length=1)
    """The terms to show, in this order. The default is all."""
    show: Literal["coefficients", "margins"] = "coefficients"
    """With `margins`, each model must ask for them."""
    labels: dict[str, Label] = Field({}, max_length=10_000)
    """Names to show for terms, outcomes, effects and statistics. Those that the table has no use for are ignored."""
    statistics: OneOrMore[Annotated[str, Field(max_length=1000)]] | None = Field(None, max_length=100)
    """By their paths in the results: `nobs`, `fit.r_squared`, `first_stage.f`. Or `clusters`, `outcome_mean`, or one of
    the models' `hypotheses`."""
    rows: list[AddedRow] = Field([], max_length=100)
    footnote: str = Field("", max_length=5000)
    """Text under the table."""
    digits: int = Field(4, ge=1, le=15)
    """Significant digits of the estimates. JSON and CSV keep full precision."""
    decimals: int | None = Field(None, ge=0, le=15)
    """Decimal places, in place of `digits`."""
    uncertainty: Literal["std_error", "interval"] = "std_error"
    """What stands under each estimate."""
    stars: list[Annotated[float, Field(gt=0, lt=1)]] = Field(list(STAR_LEVELS), max_length=4)
    """The p-values under which an estimate gains a star."""
    label: str | None = Field(None, max_length=200)
    """LaTeX's label, to refer to the table by: letters, digits and `:._-`."""
    booktabs: bool = False
    """Draw LaTeX's rules with the package booktabs."""
