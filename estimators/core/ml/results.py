"""An index model as a `Fit`, and the statistics that such models share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from estimators.core.inference.covariance import infer
from estimators.core.inference.lr_lm import Bounds, Likelihood, LikelihoodStatistics, criteria
from estimators.core.inference.scores import Scores
from estimators.core.linear.fit import rank_notes
from estimators.core.ml.absorbed import AbsorbedModel
from estimators.core.ml.index_model import IndexFit
from estimators.core.records import Listing, Number, Row, Rows
from estimators.core.report.fit import Fit, PerRow
from estimators.core.report.responses import Mean
from estimators.core.spec import InferenceSpec, Vcov
from estimators.formula.design import Design
from estimators.formula.encoding import check_distinct


@dataclass(frozen=True, kw_only=True)
class DiscreteStatistics(LikelihoodStatistics):
    """`pseudo_r_squared` is McFadden's: one less the ratio of the log-likelihood to `null_log_likelihood`."""

    null_log_likelihood: Number
    pseudo_r_squared: Number


def discrete_statistics(fit: Fit, value: Number, null: Number) -> dict[str, Number]:
    """The fields of `DiscreteStatistics`, from the two log-likelihoods."""
    shared = criteria(value, fit.nobs - fit.df_residual, fit.nobs)
    return shared | {"null_log_likelihood": null, "pseudo_r_squared": 1 - value / null}


def exponentiated(rows: Rows) -> Rows:
    """Odds or hazard ratios. Each keeps its coefficient's test."""
    with np.errstate(over="ignore", invalid="ignore"):
        ratios = {name: np.exp(rows.columns[name]) for name in ("estimate", "conf_low", "conf_high")}
        ratios["std_error"] = ratios["estimate"] * rows.columns["std_error"]
    return Listing(Row, **{**rows.columns, **ratios})


def likelihood_model(
    method: str,
    design: Design,
    fit: IndexFit,
    mean: Mean,
    spec: InferenceSpec,
    kind: Vcov,
    *,
    ancillary: Sequence[str] = (),
    bounds: Bounds | None = None,
    null: Callable[[], Number] | None = None,
    sigma: Number | None = None,
    terms: Sequence[str] | None = None,
) -> Fit:
    """`ancillary` names the parameters after the slopes, of which the last may have `bounds`.

    `terms` names the slopes, if the design's names will not do.
    `null` gives the objective with all slopes zero, where a restricted fit is not needed for that. A fit by least
    squares has its `sigma`, and no likelihood.
    """
    model, point, names = fit.model, fit.maximum.point, (*(terms or design.terms), *ancillary)
    if ancillary:
        check_distinct(names)
    absorbed = model if isinstance(model, AbsorbedModel) else None
    count = fit.mapping.shape[-1] + (0 if absorbed is None else absorbed.effects.parameters)
    # Classical errors need no scores, which saves a pass over the rows.
    view, multipliers = (model.view, None) if kind == "classical" else model.row_scores(fit.parameters, point)
    unit = np.minimum(design.y.mean(axis=-1), 1) if model.family.counts else 1.0
    scores = Scores(view, multipliers, fit.whitener, fit.basis, count, outcome_unit=unit)
    if sigma is not None:
        scores = replace(scores, sigma=sigma, linear=True)
    values = np.where(fit.mapping.any(axis=-1), fit.coefficients, np.nan)
    inference = infer(names, values, scores, design, kind, spec.hac_lags)
    if bounds is not None:
        inference = replace(inference, estimates=replace(inference.estimates, positive=(bounds.name,)))
    likelihood = Likelihood(
        model.at, fit.parameters, point.value, fit.mapping, fit.whitener, model.scale, model.tolerance, bounds, null
    )
    return Fit(
        method=method,
        design=design,
        inference=inference,
        nobs=design.nobs,
        df_residual=design.nobs - count,
        notes=[*design.notes, *rank_notes(design, fit.solution)],
        slopes=design.slopes,
        per_row=partial(_per_row, fit, mean),
        likelihood=likelihood if sigma is None else None,
        mean=mean,
        aliases=fit.solution.aliases,
        effect_values=tuple if absorbed is None else partial(absorbed.effect_values, fit.parameters),
        effect_levels=None if absorbed is None else partial(absorbed.effect_levels, fit.parameters, point),
    )


def _per_row(fit: IndexFit, mean: Mean) -> PerRow:
    """With several outcomes: the probability of the observed one, and the generalised residual, which is the score."""
    model = fit.model
    if mean.outcomes is None:
        fitted = model.family.mean(fit.index).mean
        return PerRow(fitted, model.outcome - fitted)
    terms = model.terms(fit.parameters, fit.index, slice(None))
    return PerRow(np.exp(terms.values), terms.scores[0])
