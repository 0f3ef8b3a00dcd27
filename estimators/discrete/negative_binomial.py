"""Negative binomial regression, with an offset and absorbed effects."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from estimators.arrays import Floats
from estimators.core.algebra.view import View
from estimators.core.estimator import estimator
from estimators.core.inference.covariance import choose_vcov
from estimators.core.inference.lr_lm import Bounds
from estimators.core.inference.p_values import chi_squared_test
from estimators.core.linear.fit import check_observations
from estimators.core.ml.absorbed import AbsorbedModel
from estimators.core.ml.index_model import Block, IndexFit, IndexModel
from estimators.core.ml.outcomes import refuse_values
from estimators.core.ml.results import DiscreteStatistics, discrete_statistics, likelihood_model
from estimators.core.optimise.maximiser import Maximum, Point
from estimators.core.records import Facts
from estimators.core.report.fit import Fit
from estimators.core.report.reporting import report
from estimators.core.report.results import ModelResult
from estimators.data.groups import factorize
from estimators.data.table import Table
from estimators.discrete.counts import CONVERGENCE_ADVICE, CountSpec, count_design, fit_poisson, null_model, perfect_fit
from estimators.discrete.negative_binomial_family import NEGATIVE_BINOMIAL
from estimators.discrete.starts import absorbed_start
from estimators.notes import Note

_ALPHA = Bounds("alpha", advice="The test of alpha = 0 is tests.overdispersion.")
_SHARED_BY_ALL_ROWS = (Block(0, np.ones((1, 1))),)
# Where the likelihood falls away from alpha = 0, it may still rise again further out.
_FURTHER_OUT = (1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0)
_MOST_STEPS_FROM_ROUGH = 12
_AT_THE_BOUNDARY = Note(
    "boundary_estimate",
    "The counts show no overdispersion: alpha is 0, where it has no inference, and the other estimates are Poisson's.",
)


@dataclass(frozen=True, kw_only=True)
class NegativeBinomialResult(ModelResult):
    """The last coefficient is `alpha`. `absorbed` counts the levels of each absorbed effect."""

    fit: DiscreteStatistics
    absorbed: Facts[dict[str, int]] | None = None


@estimator(CountSpec)
def negative_binomial(table: Table, spec: CountSpec) -> NegativeBinomialResult:
    """A count with the mean m = exp(x'b + effects + offset), and the variance m + alpha m^2.

    Inference is normal, from the observed information in all the parameters together.
    """
    table.require_single()
    design, mean = count_design(table, spec)
    rule = "A negative binomial count is a whole number. For the mean of any other outcome, use discrete/poisson."
    refuse_values(design, design.y != np.floor(design.y), rule)
    kind, poisson = choose_vcov(spec, design), fit_poisson(design, mean.offset)
    found = _overdispersed(poisson.model, poisson.parameters)
    # At the boundary alpha is no parameter of the fit.
    mapping = linalg.block_diag(poisson.mapping, np.ones((1, int(found is not None))))
    fit = replace(poisson, mapping=mapping) if found is None else IndexFit(*found, poisson.solution, mapping)
    bare, level = null_model(poisson.model, design)
    null = _maximum(_by_count(bare), level)
    model = likelihood_model(
        "negative_binomial",
        design,
        fit,
        mean,
        spec,
        kind,
        ancillary=[_ALPHA.name],
        bounds=None if found is None else _ALPHA,
        null=lambda: _with_effects_alone(poisson.model) if isinstance(poisson.model, AbsorbedModel) else null,
    )
    model = _at_the_boundary(model) if found is None else model
    check_observations(design, model.nobs - model.df_residual)
    value, perfect = fit.maximum.point.value, perfect_fit(poisson.model)
    model = _with_overdispersion_test(model, 2 * (value - poisson.maximum.point.value))
    statistics = DiscreteStatistics(**discrete_statistics(model, value + perfect, null + perfect))
    return report(NegativeBinomialResult, model, spec, fit=statistics)


def _with_alpha(poisson: IndexModel) -> IndexModel:
    return replace(poisson, family=NEGATIVE_BINOMIAL, further=_SHARED_BY_ALL_ROWS)


def _start(poisson: IndexModel, parameters: Floats) -> Floats | None:
    """The Poisson `parameters` with an alpha that does better than zero, or None if none does."""
    model, mean = _with_alpha(poisson), np.exp(poisson.index(parameters))
    floor = poisson.value(parameters) + 1e-14 * poisson.scale
    by_moments = poisson.total((poisson.outcome - mean) ** 2 - poisson.outcome) / poisson.total(mean**2)
    # The moment estimate has no rival while it is moderate.
    near = (by_moments,) if by_moments < 1 else (by_moments, by_moments / 30)
    for alphas in (near, (by_moments / 30,), _FURTHER_OUT) if by_moments > 0 else (_FURTHER_OUT,):
        starts = [np.insert(parameters, poisson.slopes, alpha) for alpha in alphas]
        values = [model.value(start) for start in starts]
        if np.max(values) > floor:
            return starts[int(np.argmax(values))]
    return None


def _overdispersed(poisson: IndexModel, parameters: Floats) -> tuple[IndexModel, Maximum[Point]] | None:
    """The model with alpha and its maximum, from the Poisson maximum. None if no alpha above zero does better."""
    model, start = _with_alpha(poisson), _start(poisson, parameters)
    # The likelihood only rises from there, so it never comes back to the boundary.
    return None if start is None else (model, model.climb(start).checked(CONVERGENCE_ADVICE))


def _maximum(poisson: IndexModel, parameters: Floats) -> Floats:
    found = _overdispersed(poisson, parameters)
    return poisson.value(parameters) if found is None else found[1].point.value


def _by_count(null: IndexModel) -> IndexModel:
    """With no offset, the null model's rows differ only in their counts, and those that are alike merge."""
    if null.offset is not None:
        return null
    codes, counts = factorize(null.outcome)
    weights = np.bincount(codes, null.weights).astype(np.float64)
    return replace(null, view=View.of(np.ones((null.slopes, len(counts)))), outcome=counts, weights=weights)


def _with_effects_alone(poisson: AbsorbedModel) -> Floats:
    """A rough Poisson fit is start enough, unless the maximum lies on the boundary."""
    bare = replace(poisson, view=poisson.view.part(slice(0)))
    rough = absorbed_start(bare)
    start = _start(bare, rough)
    if start is not None and (value := _with_alpha(bare).highest(start, _MOST_STEPS_FROM_ROUGH)) is not None:
        return value
    return _maximum(bare, bare.climb(rough).checked(CONVERGENCE_ADVICE).parameters)


def _at_the_boundary(poisson: Fit) -> Fit:
    assert poisson.likelihood is not None
    estimates = replace(poisson.estimates, values=np.append(poisson.estimates.values[:-1], 0))
    return replace(
        poisson.adding(notes=[_AT_THE_BOUNDARY]),
        inference=replace(poisson.inference, estimates=estimates),
        explained=True,
        df_residual=poisson.df_residual - 1,
        likelihood=replace(
            poisson.likelihood, obstacle="alpha is on its boundary, where LR and LM are not chi-squared"
        ),
    )


def _with_overdispersion_test(fit: Fit, ratio: Floats) -> Fit:
    """Zero is a boundary, so under the null the statistic is zero half of the time (Chernoff, 1954)."""
    if fit.design.weight_type == "probability":
        return fit
    test, vcov = (
        chi_squared_test("alpha is zero, as in the Poisson model", np.maximum(ratio, 0), 1),
        fit.inference.info.type,
    )
    message = f"vcov '{vcov}' applies to the coefficients. The test of overdispersion takes the rows as independent."
    notes = [] if vcov == "classical" else [Note("classical_tests", message)]
    return fit.adding(tests={"overdispersion": replace(test, p_value=test.p_value / 2)}, notes=notes)
