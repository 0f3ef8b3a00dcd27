"""Deriving a dataset."""

from pydantic import Field

from estimators.core.spec import OnInvalid
from estimators.derive.combining import How
from service.schemas.base import OneOrMore, Schema, example
from service.schemas.datasets import ExpiryField
from service.schemas.reading import DataField, ReadOptions
from service.schemas.shared import TimeFields


class JoinOptions(Schema):
    data: DataField
    """The table on the right, in any form of `data`. Its keys must not repeat."""
    on: OneOrMore[str] = Field(min_length=1, max_length=100)
    """The key columns, which both tables have. A missing key matches nothing."""
    how: How = "left"
    """`inner` leaves out the rows that have no match."""


class AggregateOptions(Schema):
    by: OneOrMore[str] | None = Field(None, max_length=100)
    """The columns that make the groups. Without them, all rows are one group."""
    define: OneOrMore[str] | None = Field(None, max_length=1000)
    """Lines that reduce a group's rows to one value: `wage = mean(wage)`."""


class LongerOptions(Schema):
    columns: OneOrMore[str] | None = None
    """The columns to turn into rows."""
    keep: OneOrMore[str] | None = None
    """In place of `columns`: those that stay, while all others turn into rows."""
    names_to: str = "name"
    """The new column of their names. Names that are all numerals become numbers."""
    values_to: str = "value"
    """The new column of their values."""
    names_prefix: str = ""
    """Text to take off the start of each name, such as the `gdp` of `gdp1999`."""


class WiderOptions(Schema):
    id: OneOrMore[str] = Field(min_length=1, max_length=100)
    """The columns that identify a row of the result."""
    names_from: str
    """The column whose values name the new columns."""
    values_from: str
    """The column that fills them."""
    names_prefix: str = Field("", max_length=200)
    """Text to put before each name."""


class PredictOptions(Schema):
    model: str
    """A stored model's id."""
    name: str = Field("prediction", max_length=200)
    """The new column. A model of several outcomes gives one for each: `name_outcome`."""
    on_invalid: OnInvalid = "refuse"
    """`null` leaves a row empty if it cannot be predicted, as one of an unseen level cannot."""


class DeriveStep(TimeFields):
    """One action. `entity`, `time` and `frequency` order the rows for the lags of `where`, `define` and `aggregate`."""

    where: str | None = None
    """An expression that picks the rows."""
    keep: OneOrMore[str] | None = None
    """The columns to keep, in their new order."""
    drop: OneOrMore[str] | None = None
    """The columns to leave out."""
    rename: dict[str, str] | None = None
    """New names, by the old."""
    define: OneOrMore[str] | None = Field(None, max_length=100)
    """Columns to add or replace, in order: `wage = 100 * wage`."""
    append: DataField = None
    """A table to put below, by column name, in any form of `data`."""
    join: JoinOptions | None = None
    """Add the columns of another table, by keys."""
    aggregate: AggregateOptions | None = None
    """Make a row of each group."""
    longer: LongerOptions | None = None
    """Turn columns into rows."""
    wider: WiderOptions | None = None
    """Turn rows into columns."""
    predict: PredictOptions | None = None
    """Add a stored model's prediction."""


class DeriveRequest(ExpiryField):
    model_config = example(
        data="example:grunfeld",
        steps=[{"where": "year >= 1945"}, {"aggregate": {"by": ["firm"], "define": ["value = mean(value)"]}}],
    )

    data: DataField
    """The table to start from: columns, records, a stored dataset's id, or `example:<name>`."""
    read: ReadOptions | None = None
    """How to read the tables that the request carries, where they are ambiguous."""
    steps: list[DeriveStep] = Field(min_length=1, max_length=100)
    """What to do, in order."""
