"""Requests under /v1/statistics."""

from typing import TYPE_CHECKING, Annotated, Literal, TypeAlias

from pydantic import Field

from estimators.formula.sample import WeightType
from estimators.statistics.association import MOST_VARIABLES
from estimators.statistics.binned import MOST_BINS
from estimators.statistics.distributions import FAMILIES
from estimators.statistics.moments import HIGHEST_ORDER
from estimators.statistics.summary import MOST_QUANTILES
from service.schemas.base import OneOrMore, Schema, example
from service.schemas.shared import DataRequest, LevelFields, PlotsField, TimeFields

Numbers: TypeAlias = Annotated[list[float], Field(min_length=1, max_length=1000)]

if TYPE_CHECKING:
    Distribution: TypeAlias = str
else:
    Distribution = Literal[*FAMILIES]


class MomentsField(Schema):
    moments: int = Field(4, ge=1, le=HIGHEST_ORDER)
    """The highest order of raw and central moments to list."""


class DescribeRequest(MomentsField, TimeFields, DataRequest):
    """Describe variables

    The mean, variances, quantiles, range and moments of variables, and the shares of categories, overall and by group.
    """

    variables: OneOrMore[str] | None = Field(None, max_length=5000)
    """Columns, or expressions such as `log(wage)`. The default is every column of numbers."""
    by: OneOrMore[str] | None = Field(None, max_length=5)
    """Columns whose groups are also described one by one."""
    quantiles: OneOrMore[float] | None = Field(None, max_length=MOST_QUANTILES)
    """Shares from 0 to 1: `[0.1, 0.9]`."""
    categories: OneOrMore[str] | None = Field(None, max_length=1000)
    """Columns or expressions whose levels are counted."""
    weights: str | None = None
    """A column of weights. Zero drops the row."""
    weight_type: WeightType | None = None
    """`frequency` repeats rows. `analytic`, the default, and `probability` both follow Stata's `summarize`."""

    model_config = example(data="example:sleep", variables=["drug_a", "drug_b"])


class CorrelationRequest(LevelFields, TimeFields, DataRequest):
    """Correlations

    Covariances and Pearson's correlations over the complete rows, with a t test and Fisher's interval for each pair.
    """

    variables: OneOrMore[str] | None = Field(None, max_length=MOST_VARIABLES)
    """Two or more columns or expressions. The default is every column of numbers."""

    model_config = example(data="example:sleep", variables=["drug_a", "drug_b"])


class TTestRequest(LevelFields, TimeFields, DataRequest):
    """t test of means

    Tests one mean, or a difference in means: Welch's test, the pooled test, or the paired test.
    """

    variable: str
    """A column, or an expression such as `log(wage)`."""
    by: str | None = None
    """A column with two groups. The difference is the first sorted level less the second."""
    other: str | None = None
    """A second column, in place of `by`. The difference is `variable` less this."""
    paired: bool = False
    """With `other`: test the differences within rows."""
    mu: float = 0
    """The mean, or the difference, under the null."""
    equal_variances: bool = False
    """Pool the variances of two independent samples, in place of Welch's test."""

    model_config = example(data="example:sleep", variable="drug_b", other="drug_a", paired=True)


class BalanceRequest(LevelFields, TimeFields, DataRequest):
    """Balance table

    The mean of each variable in each arm, its difference from the control, and a joint test for each arm.
    """

    variables: OneOrMore[str] | None = Field(None, max_length=MOST_VARIABLES)
    """Columns or expressions. The default is every column of numbers but the treatment and the clusters."""
    treatment: str
    """A column with two or more arms."""
    control: bool | int | float | str | None = None
    """The arm that the others are compared with. The default is the first sorted arm."""
    cluster: OneOrMore[str] | None = Field(None, max_length=3)
    """One to three columns to cluster by. Without it, errors are HC2."""

    model_config = example(
        data="example:training", variables=["age", "earnings"], treatment="enrolled", where="after == 0"
    )


class BinnedScatterRequest(PlotsField, TimeFields, DataRequest):
    """Binned scatter

    The mean of an outcome in quantile bins of one regressor, with other terms and effects held at their means.
    """

    formula: str
    """`outcome ~ x + controls | absorbed effects`. The first term is binned."""
    bins: int = Field(20, ge=2, le=MOST_BINS)
    """How many bins to cut. Ties may leave fewer."""
    weights: str | None = None
    """A column of weights for the means and the regression. Bins are cut by rows, and zero drops the row."""
    drop_singletons: bool | None = None
    """Whether to drop rows that are alone in a level of an absorbed effect, as is done by default."""

    model_config = example(data="example:grunfeld", formula="log(invest) ~ log(value) + log(capital) | year", bins=10)


class RandomVariableRequest(MomentsField):
    """Moments of a random variable

    The mean, variance, skewness, kurtosis and higher moments of a table of probabilities, or of a named distribution.
    """

    values: list[float] | None = Field(None, max_length=100_000)
    """The values that the variable takes."""
    probabilities: list[float] | None = Field(None, max_length=100_000)
    """One for each value. They sum to 1, within 1e-9."""
    distribution: Distribution | None = None
    """A named distribution, in place of `values` and `probabilities`."""
    parameters: dict[str, float] | None = Field(None, max_length=10)
    """Of the distribution: `{"p": 0.3}`, `{"mu": 1, "sigma2": 4}` or `{"mean": 1, "sd": 2}`, `{"df": 5}`."""

    model_config = example(values=[0, 1, 2, 3], probabilities=[0.125, 0.375, 0.375, 0.125])


class JointDistributionRequest(MomentsField):
    """Two random variables

    The marginal distributions, conditional means, covariance and correlation of a joint table of probabilities.
    """

    x: Numbers
    """The values of the first variable."""
    y: Numbers
    """The values of the second."""
    probabilities: list[Numbers] = Field(max_length=1000)
    """A row for each x, with a number for each y. They sum to 1, within 1e-9."""

    model_config = example(x=[0, 1], y=[10, 20, 30], probabilities=[[0.3, 0.2, 0.1], [0.05, 0.15, 0.2]])


class LinearCombinationRequest(Schema):
    """A weighted sum of random variables

    The mean and variance of a linear combination, from the means and covariance of its parts.
    """

    weights: Numbers
    """The coefficient of each variable."""
    means: Numbers
    """The mean of each variable."""
    covariance: list[Numbers] = Field(max_length=1000)
    """Their covariance matrix, as a list of rows: symmetric and positive semidefinite."""
    constant: float = 0
    """Added to the sum."""

    model_config = example(weights=[0.6, 0.4], means=[0.08, 0.03], covariance=[[0.04, 0.002], [0.002, 0.01]])
