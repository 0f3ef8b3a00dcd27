"""Requests under /v1/simulations."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from estimators.data.calendar import Frequency
from estimators.errors import InvalidRequest
from estimators.simulation.own_data import Resample
from service.schemas.base import OneOrMore, Schema, example
from service.schemas.reading import DataField, ReadOptions

_Line = Annotated[str, Field(max_length=5000)]
_Size = Annotated[int, Field(ge=1, le=10**12)]


def _sizes(value: Any) -> Any:
    return [value] if isinstance(value, int | float) else value


class EstimatorRequest(Schema):
    """An analysis to run on every sample. Its endpoint's own fields stand beside these, without `data`."""

    model_config = ConfigDict(extra="allow")

    name: str | None = Field(None, min_length=1, max_length=200)
    """What results call it. The default is the analysis."""
    analysis: str
    """A path such as `regression/ols`, or `statistic` with an `expression` such as `sum(x) / (n - 1)`."""
    truth: dict[str, float | None] = Field({}, max_length=1000)
    """True values by term, for bias, RMSE and coverage. Any other number in the result is summarised if it is named
    here, with null if it has no true value: `{"fit.r_squared": null}`."""

    @property
    def label(self) -> str:
        return self.name or self.analysis


class StatisticRequest(Schema):
    expression: str


class SimulationRequest(Schema):
    """A Monte Carlo study: a population, and estimators to try on samples from it."""

    model_config = example(
        process=["x = 4 * normal()", "y = 1 + x + normal()"],
        sample_sizes=[100, 1000],
        replications=2000,
        seed=7,
        estimators=[{"name": "ols", "analysis": "regression/ols", "formula": "y ~ x", "truth": {"x": 1}}],
    )

    process: OneOrMore[_Line] | None = Field(None, max_length=200)
    """Lines such as `y = 1 + x + normal()`, evaluated in order. The draws are normal, uniform, student_t, chi_squared,
    logistic, bernoulli, poisson and exponential. With `data`, they add columns to it, and may `shuffle` one."""
    sample_sizes: Annotated[list[_Size], BeforeValidator(_sizes)] | None = Field(None, min_length=1, max_length=100)
    """Rows in a sample or, in a panel, entities. With `data`, the default is its own size."""
    replications: int = Field(1000, ge=1, le=10**15)
    """Samples to draw at each size."""
    estimators: list[EstimatorRequest] = Field(min_length=1, max_length=50)
    """All of them see the same samples."""
    seed: int | None = Field(None, ge=0, lt=2**63)
    """One seed always gives the same result. Without one, a seed is drawn and returned."""
    periods: int | None = Field(None, ge=1, le=10**9)
    """Makes a panel, with the columns `entity` and `time`. `per_entity(normal())` is drawn once an entity, and
    `per_period(normal())` once a period."""
    burn_in: int = Field(0, ge=0, le=10**9)
    """Periods to draw and discard before the sample, so that lags forget their start at zero."""
    data: DataField = None
    """Your own table, in any form that an analysis takes."""
    read: ReadOptions | None = None
    """How to read the data, where it is ambiguous."""
    entity: str | None = None
    """The column of `data` that tells its units apart."""
    time: str | None = None
    """The column of `data` that holds its periods or dates."""
    frequency: Frequency | None = None
    """The step between periods, where `time` alone does not settle it."""
    resample: Resample = "none"
    """What each sample draws from `data`, with replacement, before the process runs."""

    def check(self) -> None:
        """Some fields belong to studies with data, and others to those without."""
        given = {name for name, field in type(self).model_fields.items() if getattr(self, name) != field.default}
        if self.data is None:
            for name in (name for name in ("process", "sample_sizes") if not getattr(self, name)):
                raise InvalidRequest(f"The field '{name}' is missing. Add it, or send your own data.", field=name)
            for name in sorted(given & {"read", "entity", "time", "frequency", "resample"}):
                raise InvalidRequest(
                    f"{name} applies to your own table. Send it in data, or remove {name}.", field=name
                )
            return
        for name in sorted(given & {"periods", "burn_in"}):
            raise InvalidRequest(f"Your data has its own periods. Remove {name}.", field=name)
        if self.resample == "none" and self.sample_sizes:
            message = "Without resample, every sample has the data's rows. Remove sample_sizes, or set resample."
            raise InvalidRequest(message, field="sample_sizes")
        if self.resample == "none" and not self.process:
            raise InvalidRequest("Every sample would be the same. Add a process, or set resample.", field="process")

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len(set(self.sample_sizes or ())) < len(self.sample_sizes or ()):
            raise ValueError("sample_sizes lists a size twice. Keep one")
        names = [estimator.label for estimator in self.estimators]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"Two estimators are named '{name[:80]}'. Give each a name of its own")
        return self
