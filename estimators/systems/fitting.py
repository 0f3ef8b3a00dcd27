"""Fitting a system, from the request to the result."""

import dataclasses
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal, TypeAlias

import numpy as np

from estimators.core.estimator import estimator
from estimators.core.inference.covariance import choose_vcov
from estimators.core.report.fit import Fit
from estimators.core.report.reporting import report
from estimators.core.spec import InferenceSpec, check_choice
from estimators.data.table import Table
from estimators.errors import InvalidRequest, NotIdentified, blame, listing
from estimators.formula.encoding import check_distinct
from estimators.formula.syntax import Names, as_names
from estimators.notes import Note
from estimators.systems import diagnostics
from estimators.systems.conditions import EquationIdentification, Pattern
from estimators.systems.joint import fit_jointly, joint_inference, own_residuals
from estimators.systems.layout import EquationColumns, lay_out
from estimators.systems.records import FittedEquation, SystemResult
from estimators.systems.single import Single, System
from estimators.systems.structure import Equation, read_structure
from estimators.systems.tables import equation_tables, reduced_form

Method: TypeAlias = Literal["2sls", "3sls", "ils", "sur", "ols"]
SystemVcov: TypeAlias = Literal["classical", "robust", "HC0", "HC1", "cluster", "hac", "driscoll_kraay", "conley"]
SystemPart: TypeAlias = Literal["covariance", "residuals", "fitted"]


@dataclass(frozen=True)
class SystemSpec(InferenceSpec):
    """`only` names the equations to estimate; the others still supply instruments and narrow the rows."""

    equations: Sequence[Equation]
    _: KW_ONLY
    endogenous: Names = ()
    instruments: Names = ()
    method: Method = "2sls"
    only: Names | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.drop_singletons is not None:
            raise InvalidRequest("A system absorbs no effects. Remove drop_singletons.", field="drop_singletons")

    @property
    def instrumented(self) -> bool:
        return self.method not in ("sur", "ols")


@estimator(SystemSpec)
def fit(table: Table, spec: SystemSpec) -> SystemResult:
    """The structural coefficients of a linear system, with every exogenous variable as an instrument.

    3SLS (Zellner and Theil, 1962) and SUR (Zellner, 1962) take one GLS step with the residual covariance over n.
    Indirect least squares solves the reduced form for an exactly identified equation, which is the very system that
    2SLS solves there. Each equation uses t with its own n - k degrees of freedom, or G - 1 with G clusters.
    """
    structure = read_structure(spec.equations, spec.endogenous, spec.instruments, table)
    if spec.instrumented:
        structure.require_enough_endogenous()
        structure.require_roles()
    chosen = _chosen(structure.names, spec.only)
    system = System(lay_out(table, structure, spec))
    design, verdicts = system.design, _identify(system, spec, chosen)
    kind = choose_vcov(spec, design, "hac" if spec.instrumented and structure.endogenous_lag else "classical")
    equations = [equation for equation in system.layout.equations if equation.name in chosen]
    singles = [system.solve(equation, instrumented=spec.instrumented) for equation in equations]
    joint = fit_jointly(system, singles, pooled=spec.method in ("3sls", "sur"))
    inference = joint_inference(system, joint, kind, spec.hac_lags)
    fitted, own_notes = equation_tables(system, joint, inference, spec)
    reduced, reduced_notes = reduced_form(system, spec, kind)
    if spec.hypotheses:
        with blame("equations"):
            check_distinct(inference.estimates.names)
    notes = [*design.notes, *structure.notes, *inference.notes, *own_notes, *reduced_notes]
    for index, single in enumerate(singles):
        verdict = verdicts[single.equation.name]
        if spec.instrumented:
            fitted[index] = _with_diagnostics(system, single, fitted[index], verdict, spec.method)
        notes += _endogeneity_notes(fitted[index], verdict, single.perfect, spec)
    errors = own_residuals(singles) @ system.triangle
    degrees = [one.vcov.df for equation, one in zip(equations, fitted, strict=True) for _ in equation.terms]
    whole = Fit(
        method=spec.method,
        design=design,
        inference=dataclasses.replace(inference, estimates=dataclasses.replace(inference.estimates, df=min(degrees))),
        nobs=design.nobs,
        df_residual=min(equation.df_residual for equation in fitted),
        notes=notes,
        explained=True,
        tests=diagnostics.system_tests(system, joint, instrumented=spec.instrumented) if kind == "classical" else {},
        term_families=_families(equations),
        degrees=degrees,
    )
    return report(
        SystemResult,
        whole,
        dataclasses.replace(spec, include=[part for part in as_names(spec.include) if part == "covariance"]),
        endogenous=design.names[design.regressors :],
        exogenous=design.terms,
        equations=fitted,
        reduced_form=reduced,
        identification=list(verdicts.values()),
        residual_covariance=errors @ errors.mT / design.nobs,
    )


def _chosen(names: Sequence[str], only: Names | None) -> Sequence[str]:
    chosen = names if only is None else as_names(only)
    if not chosen:
        raise InvalidRequest("only is empty. Name an equation, or leave the field out.", field="only")
    for name in chosen:
        check_choice("only", name, names)
    return chosen


def _identify(system: System, spec: SystemSpec, chosen: Sequence[str]) -> dict[str, EquationIdentification]:
    """By columns, so a category counts for its dummies. Where instruments are used, collinear ones count for none."""
    layout = system.layout
    if not spec.instrumented:
        members = {equation.name: (equation.outcome, *equation.regressors) for equation in layout.equations}
        pattern = Pattern(layout.design.names, layout.endogenous, members)
        return {name: pattern.verdict(name) for name in members}
    system.require_rows(system.instrument_space.shape[-2], "The reduced form", "instrument")
    for equation in layout.equations:
        if equation.name in chosen:
            system.require_rows(len(system.independent(equation)), f"The equation '{equation.name}'", "parameter")
    members = {equation.name: (equation.outcome, *system.independent(equation)) for equation in layout.equations}
    pattern = Pattern(layout.design.names, layout.endogenous, members)
    verdicts = {
        equation.name: pattern.verdict(equation.name, system.excluded(equation)) for equation in layout.equations
    }
    for name in chosen:
        if verdicts[name].status == "under":
            able = [other for other, verdict in verdicts.items() if verdict.status != "under"]
            rest = f" To estimate the rest, set only to {listing(able)}." if able else ""
            message = f"The equation '{name}' is not identified. {verdicts[name].reading}{rest}"
            raise NotIdentified(message, field=f"equations.{list(members).index(name)}")
    for name in chosen:
        if spec.method == "ils" and verdicts[name].status == "over" and verdicts[name].endogenous:
            raise InvalidRequest(
                f"The equation '{name}' is over-identified, so indirect least squares has several answers. "
                f"{verdicts[name].reading} Use method '2sls', or leave it out with only.",
                field="method",
            )
    return verdicts


def _with_diagnostics(
    system: System, single: Single, fitted: FittedEquation, verdict: EquationIdentification, method: Method
) -> FittedEquation:
    if not verdict.endogenous or single.perfect:
        return fitted
    strength, tests = diagnostics.cragg_donald(system, single, len(verdict.instruments)), dict(fitted.tests)
    if verdict.status == "over" and method == "2sls" and fitted.vcov.type == "classical":
        tests["sargan"] = diagnostics.sargan(system, single)
    return dataclasses.replace(fitted, fit=dataclasses.replace(fitted.fit, first_stage_f=strength), tests=tests)


def _endogeneity_notes(
    fitted: FittedEquation, verdict: EquationIdentification, perfect: bool, spec: SystemSpec
) -> list[Note]:
    strength = fitted.fit.first_stage_f
    if strength is not None and np.any(strength < diagnostics.WEAK_INSTRUMENTS):
        message = (
            f"In '{fitted.name}', the first-stage F is {np.nanmin(strength):.3g}, under "
            f"{diagnostics.WEAK_INSTRUMENTS}, so estimates lean toward OLS and tests mislead. "
            "regression/iv has the Anderson-Rubin test."
        )
        return [Note("weak_instruments", message)]
    if verdict.endogenous and not (spec.instrumented or perfect):
        message = (
            f"'{fitted.name}' has the endogenous {listing(verdict.endogenous)} on the right, which method "
            f"'{spec.method}' takes as exogenous. Where causation runs both ways, use '2sls' or '3sls'."
        )
        return [Note("simultaneity_bias", message)]
    return []


def _families(equations: Sequence[EquationColumns]) -> dict[str, list[str]]:
    return {
        f"{equation.name}.{family}": [f"{equation.name}.{term}" for term in terms]
        for equation in equations
        for family, terms in equation.encoding.families.items()
    }
