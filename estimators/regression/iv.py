"""Instrumental variables. LIML and GMM are each one step away from the 2SLS solution."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from estimators.arrays import Floats
from estimators.core.estimator import estimator
from estimators.core.inference.covariance import choose_vcov
from estimators.core.inference.estimates import row_norms
from estimators.core.linear.fit import LinearFit, fit_linear
from estimators.core.linear.results import LinearResult, LinearSpec, linear_model, linear_statistics
from estimators.core.records import Number, Test
from estimators.core.report.reporting import report
from estimators.core.spec import SANDWICHES, Vcov
from estimators.data.table import Table
from estimators.errors import InvalidData, InvalidFormula, InvalidRequest, NotIdentified, Unbatchable, listing
from estimators.formula.definitions import definitions_in
from estimators.formula.design import build_design
from estimators.formula.syntax import Call, as_names, label, names_in, walk
from estimators.formula.terms import Formula, Term, model_formula
from estimators.notes import Note, counted
from estimators.regression.anderson_rubin import AndersonRubinSet, confidence_set
from estimators.regression.instrument_tests import FirstStage, first_stage, hansen_j, sargan, strength_notes, wu_hausman
from estimators.regression.stages import Stages

_NO_EFFECTS = "GMM does not estimate absorbed effects, so it cannot predict. Enter them with C(), or use '2sls'."


@dataclass(frozen=True, kw_only=True)
class IvSpec(LinearSpec):
    wild = False

    method: Literal["2sls", "liml", "gmm"] = "2sls"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.method != "2sls" and self.vcov not in (None, *SANDWICHES):
            raise InvalidRequest(f"vcov '{self.vcov}' needs method '2sls'. Use 'HC1' or 'cluster'.", field="vcov")
        if self.method == "gmm" and "effects" in as_names(self.include):
            message = "Effects come with classical errors, which GMM lacks. Use method '2sls', or enter them with C()."
            raise InvalidRequest(message, field="include")


@dataclass(frozen=True, kw_only=True)
class IvResult(LinearResult):
    """An instrumented model. `kappa` is LIML's eigenvalue, and `anderson_rubin` needs one endogenous regressor."""

    kappa: Number | None = None
    first_stage: Sequence[FirstStage]
    anderson_rubin: AndersonRubinSet | None = None


@estimator(IvSpec)
def iv(table: Table, spec: IvSpec) -> IvResult:
    """The coefficients that leave the error uncorrelated with the instruments, by 2SLS, LIML or two-step GMM.

    Inference follows OLS: t with n - k degrees of freedom, or G - 1. A batch gets no Anderson-Rubin set.
    """
    formula = model_formula(spec.formula, table, instruments=True, trends=True)
    if not formula.endogenous:
        message = "The formula has no instruments. Write outcome ~ terms | endogenous ~ instruments."
        raise InvalidFormula(message, field="formula")
    refusal = _NO_EFFECTS if spec.method == "gmm" and formula.effects else None
    if refusal is not None and spec.predict is not None:
        raise InvalidRequest(refusal, field="predict")
    design = build_design(table, formula, spec)
    if design.exogenous == design.regressors:
        message = "The endogenous regressors have no contrast in the rows used. Name one that varies."
        raise InvalidData(message, field="formula")
    # Instrumenting a lagged outcome concedes that the errors are serially correlated.
    default: Vcov = (
        "hac" if formula.lags_outcome(formula.endogenous, table) else "robust" if spec.method == "gmm" else "classical"
    )
    kind = choose_vcov(spec, design, default)
    stages = Stages(fit_linear(design), "cluster" if kind == "cluster_jackknife" else kind, spec.hac_lags)
    fit, kappa = stages.fit, None
    if spec.method == "liml":
        fit, kappa = _liml(stages)
    elif spec.method == "gmm":
        fit = _gmm(stages)
    fit = dataclasses.replace(fit, refittable=spec.method == "2sls")
    model = dataclasses.replace(linear_model(spec.method, fit, spec, default), refusal=refusal)
    rows, tests, accepted, set_notes = first_stage(stages), _tests(stages, fit), None, list[Note]()
    if len(stages.endogenous) == 1:
        reduced = stages.excluded(stages.unit(-1))
        tests["anderson_rubin"] = reduced.estimates.wald(f"{rows[0].term} = 0")
        if not table.skips_details():
            accepted, set_notes = confidence_set(stages, reduced, spec.level)
    notes = [*_role_notes(formula, table), *_redundancy_notes(stages), *strength_notes(rows)]
    notes += [*_degenerate_notes(rows, tests), *set_notes]
    if kind != stages.kind:
        notes.append(Note("tests_clustered", "Tests of the instruments use vcov 'cluster', not the jackknife."))
    return report(
        IvResult,
        model.adding(tests=tests, notes=notes),
        spec,
        fit=linear_statistics(fit),
        kappa=kappa,
        first_stage=rows,
        anderson_rubin=accepted,
    )


def _liml(stages: Stages) -> tuple[LinearFit, Floats]:
    """The k-class estimator at Anderson and Rubin's smallest root. Scores use the projected regressors, as in Stata."""
    solution, span = stages.fit.solution, stages.instruments
    if solution.perfect.any() and solution.perfect.ndim:
        raise Unbatchable
    if solution.perfect.any() or not (stages.surplus and stages.endogenous):
        return stages.fit, np.ones_like(solution.ssr)
    targets = [*map(stages.unit, stages.endogenous), stages.residual(solution.residual_weights)]
    explained, left = (np.stack(parts, axis=-1) for parts in zip(*map(span.split, targets), strict=True))
    # The singular values are canonical correlations with the excluded instruments.
    whitened = np.linalg.qr(np.concatenate((explained[..., -span.tested :, :], left), axis=-2)).Q
    least = np.linalg.svd(whitened[..., : span.tested, :], compute_uv=False)[..., -1] ** 2
    if (least > 1 - 1e-12).any():
        raise InvalidData("The instruments fit the outcome and the regressors exactly. Use method '2sls'.")
    excess = (least / (1 - least))[..., None, None]
    unexplained = left[..., :-1] @ solution.basis[..., stages.endogenous, :]
    values, vectors = np.linalg.eigh(np.eye(len(solution.kept)) - excess * unexplained.mT @ unexplained)
    if (values < 1e-12).any():
        raise NotIdentified("The instruments are too weak for LIML to have a finite estimate. Add a stronger one.")
    root = vectors / np.sqrt(values)[..., None, :]
    step = -(excess * root @ root.mT @ unexplained.mT @ left[..., -1:])[..., 0]
    return _moved(stages, step, solution.basis @ root, solution.whitener @ root), 1 + excess[..., 0, 0]


def _gmm(stages: Stages) -> LinearFit:
    """Hansen's (1982) two steps, weighted by the chosen covariance; the sandwich uses the second step's residuals."""
    solution = stages.fit.solution
    if stages.kind == "classical" or not stages.surplus or solution.perfect.all():
        return stages.fit
    if np.isnan(hansen_j(stages).statistic).any():
        raise InvalidData(
            f"GMM cannot weigh {counted(stages.surplus, 'overidentifying restriction')}: their covariance is singular, "
            "as it is with too few clusters. Use fewer instruments, or method '2sls'.",
            field="method",
        )
    moments = stages.moments
    return _moved(stages, moments.step, solution.basis, moments.span.whitener @ moments.influence.mT)


def _moved(stages: Stages, step: Floats, basis: Floats, whitener: Floats) -> LinearFit:
    """The fit after a `step` (..., r) along the basis of the 2SLS solution."""
    fit, solution = stages.fit, stages.fit.solution
    change = np.matvec(solution.basis, step)
    weights = solution.residual_weights.copy()
    weights[:, :-1] -= change
    if fit.design.constant:
        weights[:, 0] -= np.vecdot(solution.view.shift[:, :-1], change)
    ssr = row_norms(np.vecmat(stages.residual(weights), fit.factored.triangle)) ** 2
    coefficients = solution.coefficients + change
    moved = dataclasses.replace(
        solution, coefficients=coefficients, basis=basis, whitener=whitener, ssr=ssr, residual_weights=weights
    )
    return dataclasses.replace(fit, solution=moved)


def _tests(stages: Stages, fit: LinearFit) -> dict[str, Test]:
    tests = {"wu_hausman": wu_hausman(stages)} if stages.endogenous else {}
    if stages.surplus and stages.kind == "classical":
        tests["sargan"] = sargan(stages, fit.solution)
    elif stages.surplus:
        tests["hansen_j"] = hansen_j(stages)
    return tests


def _role_notes(formula: Formula, table: Table) -> list[Note]:
    """A square or an interaction of an endogenous variable is endogenous too, and is easily left among the terms."""
    endogenous = {name for term in formula.endogenous if len(read := _columns_read(term)) == 1 for name in read}
    for name, expression in definitions_in(table):
        if endogenous & _columns_read((expression,)):
            endogenous.add(name)
    misplaced = [":".join(map(label, term)) for term in formula.terms if endogenous & _columns_read(term)]
    if not misplaced:
        return []
    message = (
        f"Taken as exogenous, though made from an endogenous variable: {listing(misplaced)}. That biases every "
        "estimate. Move such terms before the second '~', and add instruments for them."
    )
    return [Note("endogenous_term", message)]


def _columns_read(term: Term) -> set[str]:
    """Empty for a term with a lag, which may well be predetermined."""
    lagged = any(isinstance(part, Call) and part.function == "L" for node in term for part in walk(node))
    return set() if lagged else {name for node in term for name in names_in(node)}


def _redundancy_notes(stages: Stages) -> list[Note]:
    design, kept = stages.fit.design, {stages.columns[position] for position in stages.reduction.kept}
    dropped = [design.names[column] for column in stages.columns[design.exogenous :] if column not in kept]
    message = f"Dropped the instrument {listing(dropped)}: collinear with other instruments, regressors or effects."
    return [Note("collinear", message)] if dropped else []


def _degenerate_notes(rows: Sequence[FirstStage], tests: Mapping[str, Test]) -> list[Note]:
    named = {f"first stage of {row.term}": row.robust_f for row in rows} | dict(tests)
    lost = [name for name, test in named.items() if np.isnan(test.statistic).any()]
    message = f"Null tests: {listing(lost)}. The regression behind each fits exactly, or its covariance is singular."
    return [Note("degenerate_inference", message)] if lost else []
