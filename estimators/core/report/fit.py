"""What an estimator hands over to be reported, plotted or stored."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from estimators.arrays import Bools, Floats
from estimators.core.inference.covariance import Inference
from estimators.core.inference.estimates import Estimates
from estimators.core.inference.lr_lm import Likelihood
from estimators.core.records import Alternative, BootstrapInference, Key, Listing, Number, Row, Rows, Test
from estimators.core.report.counterfactual import fitted_variables
from estimators.core.report.model import Model
from estimators.core.report.predictor import Predictor, absorbed_effects
from estimators.core.report.responses import Mean
from estimators.core.report.surface import Population
from estimators.data.column import Level
from estimators.formula.curve import Curve
from estimators.formula.design import Design
from estimators.formula.sample import Sample
from estimators.lazy import lazy
from estimators.notes import Note


@dataclass(frozen=True, slots=True, kw_only=True)
class EffectLevel:
    """The intercept of one level of an absorbed effect, with its classical error."""

    level: Key[Level]
    estimate: Number
    std_error: Number


@dataclass(frozen=True, slots=True, kw_only=True)
class BootstrapInfo:
    """How the bootstrap ran. `enumerated` says that every sign pattern was used once, so the seed played no part.

    Under `pairs`, `resampled` names what was drawn, and `failed` counts the draws that gave no estimates.
    """

    type: Literal["wild", "pairs"] = "wild"
    draws: int
    seed: int
    weights: str | None = None
    enumerated: bool | None = None
    resampled: str | None = None
    failed: int | None = None


class Bootstrapped(NamedTuple):
    """`entries` run along the estimates, and are None where none was asked for."""

    entries: Sequence[BootstrapInference | None]
    info: BootstrapInfo
    notes: Sequence[Note]


class PerRow(NamedTuple):
    """(..., n), in the rows of the design."""

    fitted: Floats
    residuals: Floats


@dataclass(frozen=True, kw_only=True)
class Fit:
    """A model with its rows still at hand. What costs a pass over them is a function, called only when it is needed."""

    method: str
    # In the data's own units, even where a transform of it was fitted.
    design: Design
    inference: Inference
    nobs: int
    df_residual: int
    notes: Sequence[Note]
    # Whether those notes say why any of the errors is null.
    explained: bool = False
    # The model's own tests. The report adds those of all the `slopes`, which are positions among the estimates.
    tests: Mapping[str, Test] = field(default_factory=dict)
    slopes: Sequence[int] = ()
    # The estimates that are coefficients, if not all. Hypotheses may name the others too.
    shown: Sequence[int] | None = None
    # The dummies of each term, if not the design's; and each estimate's df, where they differ.
    term_families: Mapping[str, Sequence[str]] | None = None
    degrees: Sequence[float] | None = None
    # Whether each estimate keeps its meaning in a sample that lacks some of the others, as an average effect does.
    separable: bool = False
    # Why the pairs bootstrap does not apply, if it does not; and options that spare its draws needless work.
    no_resampling: str | None = None
    draw_options: Mapping[str, object] = field(default_factory=dict)
    per_row: Callable[[], PerRow] | None = None
    likelihood: Likelihood | None = None
    bootstrap: Bootstrapped | None = None
    # Where the design has only some of the rows: all of them, and those that margins average over.
    whole_sample: Sample | None = None
    population: Callable[[], Population] | None = None

    # What it takes to predict. `aliases` (..., k, d) come from the solve, and `variance` is a new observation's.
    mean: Mean | Curve | None = None
    aliases: Floats | None = None
    variance: Number | None = None
    refusal: str | None = None
    prediction_notes: tuple[Note, ...] = ()

    # The effects that differencing or conditioning removes, and that the design therefore lacks.
    eliminated: Sequence[str] = ()
    # The absorbed effects: their values, up to constants that cancel, and their table with errors.
    effect_values: Callable[[], Sequence[Floats]] = tuple
    trend_values: Callable[[], Sequence[tuple[Floats, Bools]]] = tuple
    effect_levels: Callable[[], tuple[Mapping[str, Listing[EffectLevel]], Sequence[Note]]] | None = None

    @property
    def estimates(self) -> Estimates:
        return self.inference.estimates

    @property
    def families(self) -> Mapping[str, Sequence[str]]:
        families = self.design.encoding.families if self.term_families is None else self.term_families
        names = set(self.estimates.names)
        return {family: terms for family, terms in families.items() if names.issuperset(terms)}

    @lazy
    def rows(self) -> PerRow:
        assert self.per_row is not None
        return self.per_row()

    @lazy
    def predictor(self) -> Predictor | None:
        if self.mean is None:
            return None
        variance = None if self.variance is None else float(self.variance)
        effects = absorbed_effects(self.design, self.effect_values(), self.trend_values())
        return Predictor.of(self.design, self.mean, self.aliases, effects, variance, self.prediction_notes)

    @property
    def shift(self) -> Floats | None:
        """(n,): what the absorbed effects add to the index."""
        design = self.design
        parts = [values[effect.codes] for values, effect in zip(self.effect_values(), design.effects, strict=True)]
        for (slopes, _), trend in zip(self.trend_values(), design.trends, strict=True):
            parts.append(slopes[design.effects[trend.effect].codes] * trend.values)
        return np.sum(parts, axis=0) if parts else None

    def adding(self, *, tests: Mapping[str, Test] | None = None, notes: Iterable[Note] = ()) -> "Fit":
        return dataclasses.replace(self, tests={**self.tests, **(tests or {})}, notes=(*self.notes, *notes))

    def table(self, positions: Sequence[int] | None, level: float, alternative: Alternative) -> Rows:
        """Of some of the estimates, or of all."""
        rows = (self.estimates if positions is None else self.estimates.select(positions)).rows(level, alternative)
        if self.bootstrap is None:
            return rows
        entries = self.bootstrap.entries
        return Listing(Row, **rows.columns, bootstrap=entries if positions is None else [entries[p] for p in positions])

    def model(self, level: float, alternative: Alternative) -> Model:
        """Without the rows."""
        design, variables = self.design, {}
        design.sample.table.require_single()
        if isinstance(self.mean, Mean):
            with np.errstate(all="ignore"):
                variables = fitted_variables(self.mean.encoding, design)
        return Model(
            estimates=self.estimates,
            families=self.families,
            degrees=self.degrees,
            predictor=self.predictor,
            variables=variables,
            refusal=self.refusal,
            level=level,
            alternative=alternative,
        )


def index_rows(design: Design, estimates: Estimates) -> PerRow:
    """x'b, and what it leaves of the outcome."""
    fitted = np.vecmat(estimates.filled().values[..., : design.regressors], design.x)
    return PerRow(fitted, design.y - fitted)
