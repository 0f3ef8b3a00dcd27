"""The result of a linear model, with everything that its shared options ask for."""

from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats
from estimators.core.inference.covariance import Inference, choose_vcov
from estimators.core.linear.effect_estimates import level_values, recover_effects
from estimators.core.linear.fit import LinearFit
from estimators.core.linear.wild_bootstrap import BootstrapInfo, wild_bootstrap
from estimators.core.records import Listing, Number, Row, extended
from estimators.core.report.margins import margins
from estimators.core.report.prediction import Absorbing, linear_index
from estimators.core.report.results import ModelResult, Prediction, model_result
from estimators.core.spec import Bootstrap, MarginSpec, Vcov
from estimators.data.table import Table
from estimators.errors import InvalidFormula, blame
from estimators.formula.sample import variable
from estimators.formula.syntax import names_in
from estimators.formula.terms import Formula, parse_formula
from estimators.notes import Note

LINEAR_PARTS = ("covariance", "residuals", "fitted", "effects")


@dataclass(frozen=True, kw_only=True)
class LinearSpec(MarginSpec):
    """The options of every linear model."""

    bootstrap: Bootstrap | None = None


@dataclass(frozen=True, kw_only=True)
class LinearStatistics:
    """How well a linear model fits. With absorbed effects, `r_squared` counts them and `r_squared_within` does not."""

    r_squared: Number
    adj_r_squared: Number
    r_squared_within: Number | None = None
    sigma: Number
    ssr: Number
    log_likelihood: Number | None = None


@dataclass(frozen=True, kw_only=True)
class LinearResult(ModelResult):
    """A fitted linear model. `absorbed` counts the levels of each absorbed effect."""

    fit: LinearStatistics
    absorbed: dict[str, int] | None = None
    bootstrap: BootstrapInfo | None = None


def model_formula(text: str, table: Table | None, *, effects: bool = True, instruments: bool = False) -> Formula:
    """Parse a formula, and refuse the parts that the model does not implement."""
    formula = parse_formula(text, table)
    if formula.endogenous and not instruments:
        message = "This method takes no instruments. Remove the part 'endogenous ~ instruments', or use regression/iv."
        raise InvalidFormula(message, field="formula")
    if formula.effects and not effects:
        raise InvalidFormula("This method absorbs no effects. Enter them as terms with C().", field="formula")
    return formula


def linear_result(
    method: str, fit: LinearFit, spec: LinearSpec, default: Vcov = "classical", inference: Inference | None = None
) -> LinearResult:
    """`default` is the model's own default covariance. A model with scores of its own passes its `inference`."""
    design, include = fit.design, spec.included(LINEAR_PARTS)
    inference = inference or fit.infer(choose_vcov(spec, design, default), spec.hac_lags)
    notes = fit.notes
    if not (design.formula.intercept or design.effects):
        notes.append(Note("uncentred_r_squared", "Without an intercept, R-squared is measured around zero."))
    result = model_result(
        method,
        inference,
        spec,
        nobs=design.nobs,
        df_residual=fit.df_residual,
        slopes=design.slopes,
        families=design.encoding.families if spec.hypotheses else None,
        notes=notes,
    )
    predictions, prediction_notes = _predictions(fit, inference, spec) if spec.predict is not None else (None, [])
    effects, effect_notes = recover_effects(fit) if "effects" in include else (None, [])
    margin_rows, margin_notes = margins(design, result.estimates, spec)
    coefficients, bootstrap, bootstrap_notes = result.coefficients, None, list[Note]()
    if spec.bootstrap is not None:
        entries, bootstrap, bootstrap_notes = wild_bootstrap(
            fit, result.estimates, spec.bootstrap, spec.level, spec.alternative
        )
        coefficients = Listing(Row, **coefficients.columns, bootstrap=entries)
    return extended(
        result,
        LinearResult,
        coefficients=coefficients,
        bootstrap=bootstrap,
        margins=margin_rows,
        fit=linear_statistics(fit),
        absorbed={effect.name: effect.count for effect in design.effects} or None,
        predictions=predictions,
        residuals=design.sample.spread(fit.solution.residuals) if "residuals" in include else None,
        fitted=design.sample.spread(design.y - fit.solution.residuals) if "fitted" in include else None,
        effects=effects,
        notes=(*result.notes, *prediction_notes, *effect_notes, *margin_notes, *bootstrap_notes),
    )


def linear_statistics(fit: LinearFit) -> LinearStatistics:
    design, solution, nobs = fit.design, fit.solution, fit.design.nobs
    total = solution.total if fit.absorbed is None else fit.absorbed.before.centred[..., -1] ** 2
    # A constant outcome leaves only rounding to explain, and a perfect fit only rounding unexplained.
    ssr = np.where(solution.perfect, 0, solution.ssr)[()]
    varies = np.ptp(design.y, axis=-1) > 0 if solution.perfect.any() and (design.constant or design.effects) else True
    with np.errstate(divide="ignore", invalid="ignore"):
        unexplained = ssr / np.where(varies, total, np.nan)
        within = 1 - ssr / solution.total if design.effects else None
        log_likelihood = -nobs / 2 * (np.log(2 * np.pi / nobs * ssr) + 1)
    if design.weights is not None and design.weight_type != "frequency":
        log_likelihood += np.log(design.weights).sum(axis=-1) / 2
    return LinearStatistics(
        r_squared=1 - unexplained,
        adj_r_squared=1 - unexplained * (nobs - (design.constant or bool(design.effects))) / fit.df_residual,
        r_squared_within=within,
        sigma=np.sqrt(ssr / fit.df_residual),
        ssr=ssr,
        log_likelihood=log_likelihood if design.exogenous == design.regressors else None,
    )


def _predictions(fit: LinearFit, inference: Inference, spec: LinearSpec) -> tuple[Listing[Prediction], list[Note]]:
    design, absorbing = fit.design, None
    if fit.absorbed is not None:
        absorbing = Absorbing(
            level_values(fit), [levels[..., : design.regressors, :] for levels in fit.absorbed.levels]
        )
    assert spec.predict is not None
    index = linear_index(design, inference.estimates, fit.solution.aliases, spec.predict, absorbing)
    columns: dict[str, Floats] = {"estimate": index.values, "std_error": index.errors}
    columns["conf_low"], columns["conf_high"] = index.bounds(spec.level)
    notes = list(index.notes)
    if inference.info.type == "classical" and design.exogenous == design.regressors:
        variance = np.asarray(fit.sigma)[..., None] ** 2
        if design.weights is not None and design.weight_type == "analytic":
            # A new observation's variance depends on its own weight.
            node = None if spec.weights is None else variable(design.sample.table, spec.weights)
            if node is not None and all(name in index.sample.table for name in names_in(node)):
                with blame("predict"):
                    weights = index.sample.column(node).numbers(spec.weights or "")
                variance = variance / np.where(weights > 0, weights, np.nan)
            else:
                variance = variance * np.nan
                message = "Intervals for a new observation are null: they need its weight, as a column of predict."
                notes.append(Note("prediction_errors_omitted", message))
        spread = np.sqrt(index.errors**2 + variance)
        columns["prediction_low"], columns["prediction_high"] = index.bounds(spec.level, spread)
    return index.listing(**columns), notes
