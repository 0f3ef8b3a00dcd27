"""The coefficient table of each structural equation, and of the reduced form."""

import dataclasses
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from estimators.arrays import Floats
from estimators.core.algebra.least_squares import Solution
from estimators.core.inference.covariance import Inference
from estimators.core.inference.estimates import row_norms
from estimators.core.linear.fit import LinearFit, rank_notes
from estimators.core.report.fit import Fit, PerRow
from estimators.core.report.reporting import report
from estimators.core.spec import InferenceSpec, Vcov
from estimators.formula.syntax import as_names
from estimators.notes import Note
from estimators.runtime.budget import check_deadline
from estimators.systems.joint import Joint
from estimators.systems.layout import EquationColumns
from estimators.systems.records import EquationStatistics, FittedEquation
from estimators.systems.single import System


def equation_tables(
    system: System, joint: Joint, inference: Inference, spec: InferenceSpec
) -> tuple[list[FittedEquation], list[Note]]:
    tables, notes, start = [], [], 0
    for index, single in enumerate(joint.singles):
        equation, residual = single.equation, joint.residuals[..., index, :]
        estimates = inference.estimates.select(range(start, start + len(equation.terms)))
        start += len(equation.terms)
        # Clusters and periods set the degrees of freedom of the whole system; rows, of each equation.
        df = single.df if estimates.df == system.design.nobs else estimates.df
        own = Inference(
            dataclasses.replace(estimates, names=equation.terms, df=df), dataclasses.replace(inference.info, df=df), ()
        )
        ssr = row_norms(np.vecmat(residual, system.triangle)) ** 2
        table = _table(system, equation, single.solution, ssr, own, spec, partial(_per_row, system, equation, residual))
        notes += _placed(f"In '{equation.name}'", table.notes)
        tables.append(table)
    return tables, notes


def reduced_form(system: System, spec: InferenceSpec, kind: Vcov) -> tuple[list[FittedEquation] | None, list[Note]]:
    """Each endogenous column on all the exogenous ones, by OLS. SUR can do without, so too few rows are no error."""
    layout, design, rank = system.layout, system.design, system.instrument_space.shape[-2]
    if not 0 < rank < design.nobs:
        message = "There is no reduced form: it needs exogenous variables, and more rows than there are of them."
        return None, [Note("reduced_form_omitted", message)]
    tables, notes = [], []
    for column in layout.endogenous:
        check_deadline()
        equation = EquationColumns(
            design.names[column], column, tuple(layout.exogenous), design.encoding, design.constant
        )
        solution = system.factored.solve(layout.exogenous, column)
        inference = LinearFit(design, system.factored, solution, rank, None, None).infer(kind, spec.hac_lags)
        table = _table(system, equation, solution, solution.ssr, inference, spec)
        tables.append(table)
        notes += _placed("In the reduced form", [note for note in table.notes if note.code != "few_clusters"])
    return tables, notes


def _table(
    system: System,
    equation: EquationColumns,
    solution: Solution,
    ssr: Floats,
    inference: Inference,
    spec: InferenceSpec,
    per_row: Callable[[], PerRow] | None = None,
) -> FittedEquation:
    name, outcome = equation.name, system.design.names[equation.outcome]
    design = dataclasses.replace(system.design, names=(*equation.terms, outcome), regressors=len(equation.terms))
    df, notes, total = design.nobs - len(solution.kept), rank_notes(design, solution), solution.total
    if solution.perfect.any():
        notes.append(Note("perfect_fit", f"'{outcome}' is fitted exactly, as by an identity, so its errors are null."))
        # A constant outcome leaves only rounding to explain.
        total = np.where(np.ptp(design.matrix[..., equation.outcome, :], axis=-1) > 0, total, np.nan)
    if not equation.intercept:
        notes.append(Note("uncentred_r_squared", "Without an intercept, R-squared is measured around zero."))
    include = [part for part in as_names(spec.include) if part != "covariance" and per_row is not None]
    options = InferenceSpec(level=spec.level, alternative=spec.alternative, include=include)
    fit = Fit(
        method=name,
        design=design,
        inference=inference,
        nobs=design.nobs,
        df_residual=df,
        notes=notes,
        explained=bool(solution.perfect.any()),
        slopes=design.slopes,
        per_row=per_row,
    )
    ssr = np.where(solution.perfect, 0, ssr)[()]
    statistics = EquationStatistics(r_squared=1 - ssr / total, sigma=np.sqrt(ssr / df), ssr=ssr)
    return report(FittedEquation, fit, options, name=name, outcome=outcome, fit=statistics)


def _per_row(system: System, equation: EquationColumns, residual: Floats) -> PerRow:
    errors = system.factored.view.combination(residual)
    return PerRow(system.design.matrix[..., equation.outcome, :] - errors, errors)


def _placed(place: str, notes: Sequence[Note]) -> list[Note]:
    return [Note(note.code, f"{place}: {note.message}") for note in notes]
