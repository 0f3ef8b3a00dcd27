"""The result of a likelihood: its table, information, three tests, and values at a point that the user names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats
from estimators.core.algebra.view import View
from estimators.core.inference.covariance import choose_vcov, infer
from estimators.core.inference.lr_lm import Likelihood, LikelihoodStatistics, criteria
from estimators.core.inference.scores import Scores
from estimators.core.records import BetweenTerms, Matrix, Number, Vector
from estimators.core.report.fit import Fit
from estimators.core.report.reporting import report
from estimators.core.report.results import ModelResult
from estimators.core.spec import InferenceSpec
from estimators.errors import InvalidRequest, UnknownColumn, suggestion
from estimators.formula.design import Design
from estimators.likelihood.model import ClosedForm
from estimators.notes import Note


@dataclass(frozen=True, kw_only=True)
class LikelihoodAt:
    """The likelihood at `parameters`, in the order of the terms. `information` is the expected one."""

    parameters: Vector
    log_likelihood: Number
    likelihood: Number
    score: Vector
    information: Matrix
    observed_information: Matrix


@dataclass(frozen=True, kw_only=True)
class LikelihoodResult(ModelResult):
    """A maximised likelihood. `information` is the whole sample's at the estimates, and the bound is its inverse."""

    fit: LikelihoodStatistics
    information: BetweenTerms
    cramer_rao_bound: BetweenTerms
    at: LikelihoodAt | None = None


def closed_form_fit(method: str, design: Design, model: ClosedForm, spec: InferenceSpec, notes: Sequence[Note]) -> Fit:
    kind, point, count = choose_vcov(spec, design), model.at(model.parameters), model.parameters.shape[-1]
    basis = point.basis()
    # Classical errors need no scores, which saves a pass over the rows.
    view, to_working = (View.of(design.matrix), np.eye(count)) if kind == "classical" else model.scores()
    sigma = np.where(np.isnan(point.value), np.nan, 1.0)
    scores = Scores(view, None, to_working @ basis, model.mapping @ basis, count, sigma)
    likelihood = Likelihood(
        lambda parameters, expected=True: model.at(parameters),
        model.parameters,
        point.value,
        model.mapping,
        basis,
        model.total_weight,
        bounds=model.bounds,
        null=model.null,
    )
    return Fit(
        method=method,
        design=design,
        inference=infer(model.names, model.values, scores, design, kind, spec.hac_lags),
        nobs=design.nobs,
        df_residual=design.nobs - count,
        notes=notes,
        slopes=design.slopes,
        likelihood=likelihood,
    )


def likelihood_report(
    fit: Fit, model: ClosedForm, spec: InferenceSpec, at: Mapping[str, float] | None
) -> LikelihoodResult:
    """The report, with the information and with the likelihood `at` other values."""
    assert fit.likelihood is not None
    point = model.at(model.parameters)
    known = ~np.isnan(model.values + np.asarray(point.value)[..., None])
    bound = np.where(known[..., None], model.mapping @ fit.likelihood.basis, np.nan)
    return report(
        LikelihoodResult,
        fit,
        spec,
        fit=LikelihoodStatistics(**criteria(point.value, model.parameters.shape[-1], fit.nobs)),
        information=_between_terms(model, point.root @ point.root.swapaxes(-1, -2)),
        cramer_rao_bound=bound @ bound.swapaxes(-1, -2),
        at=None if at is None else _evaluated(model, at),
    )


def _inverse(model: ClosedForm) -> Floats:
    """(..., r, k): how the terms move the working parameters; NaN for a term that was dropped."""
    kept = model.mapping.reshape(-1, *model.mapping.shape[-2:])[0].any(axis=-1)
    inverse = np.full(model.mapping.swapaxes(-1, -2).shape, np.nan)
    inverse[..., kept] = np.linalg.inv(model.mapping[..., kept, :])
    return inverse


def _between_terms(model: ClosedForm, information: Floats) -> Floats:
    inverse = _inverse(model)
    return inverse.swapaxes(-1, -2) @ information @ inverse


def _evaluated(model: ClosedForm, at: Mapping[str, float]) -> LikelihoodAt:
    """Parameters that are not named stay at their estimates."""
    values, inverse = model.values.copy(), _inverse(model)
    places = {name: place for place, name in enumerate(model.names)}
    squeezed = {name.replace(" ", ""): place for name, place in places.items()}
    for name, value in at.items():
        bare = name.replace("`", "")
        place = places.get(bare, squeezed.get(bare.replace(" ", "")))
        if place is None:
            message = f"The model has no parameter '{name}'. {suggestion(name, model.names)}"
            raise UnknownColumn(message, field="at", column=name)
        if np.isnan(values[..., place]).any():
            raise InvalidRequest(f"'{name}' was dropped as collinear. Leave it out of at.", field="at")
        if place == len(model.names) - 1 and not 0 < value < model.ceiling:
            raise model.bounds.error(f"{name} = {value:g}", "at")
        values[..., place] = value
    with np.errstate(all="ignore"):
        change = np.nan_to_num(values - model.values)
        parameters = model.parameters + (np.nan_to_num(inverse) @ change[..., None])[..., 0]
        # Taken as given, since a tiny value would be lost in its difference from the estimate.
        parameters[..., -1] = values[..., -1]
        point = model.at(parameters)
        return LikelihoodAt(
            parameters=values,
            log_likelihood=point.value,
            likelihood=np.exp(point.value),
            score=(point.gradient[..., None, :] @ inverse)[..., 0, :],
            information=_between_terms(model, point.root @ point.root.swapaxes(-1, -2)),
            observed_information=_between_terms(model, model.observed(parameters)),
        )
