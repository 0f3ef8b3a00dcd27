"""Poisson regression, with an offset and absorbed effects."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from estimators.core.estimator import estimator
from estimators.core.inference.covariance import choose_vcov
from estimators.core.ml.results import DiscreteStatistics, discrete_statistics, likelihood_model
from estimators.core.records import Facts, Number
from estimators.core.report.reporting import report
from estimators.core.report.results import ModelResult
from estimators.data.table import Table
from estimators.discrete.counts import CountSpec, count_design, fit_poisson, null_model, perfect_fit
from estimators.discrete.dropping import OnSeparation, fit_unseparated


@dataclass(frozen=True, kw_only=True)
class PoissonSpec(CountSpec):
    separated: OnSeparation = "refuse"


@dataclass(frozen=True, kw_only=True)
class PoissonStatistics(DiscreteStatistics):
    """`deviance` is twice the log-likelihood lost against a perfect fit."""

    deviance: Number


@dataclass(frozen=True, kw_only=True)
class PoissonResult(ModelResult):
    """A fitted Poisson regression. `absorbed` counts the levels of each absorbed effect."""

    fit: PoissonStatistics
    absorbed: Facts[dict[str, int]] | None = None


@estimator(PoissonSpec)
def poisson(table: Table, spec: PoissonSpec) -> PoissonResult:
    """E(y | x) = exp(x'b + effects + offset), for any outcome that is not negative.

    Only that mean need be right, so errors are robust by default (Gourieroux, Monfort and Trognon, 1984).
    """
    design, mean = count_design(table, spec)
    kind = choose_vcov(spec, design, "robust")
    design, fit, finish = fit_unseparated(design, partial(fit_poisson, offset=mean.offset), spec)
    bare, level = null_model(fit.model, design)
    value, null, perfect = fit.maximum.point.value, bare.value(level), perfect_fit(fit.model)
    # The test of the slopes keeps the effects, which that null model lacks.
    model = likelihood_model("poisson", design, fit, mean, spec, kind, null=None if design.effects else lambda: null)
    model = finish(model)
    shared = discrete_statistics(model, value + perfect, null + perfect)
    return report(PoissonResult, model, spec, fit=PoissonStatistics(**shared, deviance=np.maximum(-2 * value, 0)))
