"""An OLS fit, with a check of each assumption behind it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Ints
from estimators.core.estimator import estimator
from estimators.core.linear.fit import fit_linear
from estimators.core.linear.results import LinearResult, LinearSpec, linear_model, linear_statistics
from estimators.core.records import Lead, Listing, Test
from estimators.core.report.reporting import report
from estimators.data.groups import Groups
from estimators.data.labels import as_times
from estimators.data.table import Table
from estimators.errors import InvalidData, InvalidRequest, TooFewObservations, blame, listing
from estimators.formula.design import Design, build_design
from estimators.formula.sample import Sample, variable
from estimators.formula.syntax import Binary, Literal, Name, Node, as_names
from estimators.formula.terms import model_formula
from estimators.notes import Note, counted
from estimators.regression import assumption_tests as checks
from estimators.regression.assumptions import Assumption, Reader
from estimators.regression.influence import Inflation, Influence, inflation, influence

_MOST_REGIMES = 1000
# With fewer rows than this to an effect, residuals differ too much from errors for tests that ignore the difference.
_ROWS_AN_EFFECT = 20


@dataclass(frozen=True, kw_only=True)
class DiagnosticsSpec(LinearSpec):
    parts = (*LinearSpec.parts, "influence")

    lags: int = 1
    break_at: int | float | str | None = None
    break_by: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.lags < 1:
            raise InvalidRequest(f"lags is {self.lags}. Give 1 or more.", field="lags")
        if self.break_at is not None and self.break_by is not None:
            raise InvalidRequest("break_at and break_by both split the rows. Remove one.", field="break_by")


@dataclass(frozen=True, kw_only=True)
class DiagnosticsResult(LinearResult):
    """An OLS fit, with tests of its assumptions and a reading of each."""

    vif: Listing[Inflation]
    influence: Influence | None = None
    assumptions: Lead[Sequence[Assumption]]


@estimator(DiagnosticsSpec)
def diagnostics(table: Table, spec: DiagnosticsSpec) -> DiagnosticsResult:
    """The Gauss-Markov assumptions of an OLS fit, tested. `vcov` sets the coefficients' errors, and not the tests."""
    table.require_single()
    needs = [] if spec.break_by is None else [("break_by", variable(table, spec.break_by))]
    design = build_design(table, model_formula(spec.formula, table), spec, needs=needs)
    fit, regimes = fit_linear(design), _regimes(design.sample, spec)
    model = linear_model("diagnostics", fit, spec)
    residuals, obstacle = checks.Residuals(fit), _obstacle_to_order(design, spec)
    if spec.lags > 1 and spec.lags >= fit.df_residual:
        message = f"The fit has {counted(fit.df_residual, 'degree')} of freedom. Set lags below that."
        raise TooFewObservations(message, field="lags")
    tests = {} if fit.solution.perfect else _tests(residuals, spec, serial=obstacle is None)
    if tests and regimes is not None:
        tests["chow"] = checks.chow(fit, *regimes)
    if obstacle is None and not residuals.ordered:
        obstacle = "Without time the rows have no order, so the tests only follow the file. For a series, name time."
    vif, every_row = inflation(fit), "influence" in as_names(spec.include)
    return report(
        DiagnosticsResult,
        model.adding(tests=tests, notes=_notes(design, tests, model.inference.info.type)),
        spec,
        fit=linear_statistics(fit),
        vif=vif,
        influence=influence(residuals, every_row=every_row) if len(design.effects) < 2 else None,
        assumptions=Reader(design, spec, tests, vif, obstacle).assumptions(),
    )


def _tests(residuals: checks.Residuals, spec: DiagnosticsSpec, *, serial: bool) -> dict[str, Test]:
    design = residuals.design
    effects = sum(groups.count for groups in design.effects or _entity_effects(design, spec))
    if effects * _ROWS_AN_EFFECT <= design.nobs:
        tests = checks.variance_tests(residuals) | {"jarque_bera": checks.jarque_bera(residuals)}
    else:
        tests = {"breusch_pagan_grouped": checks.grouped_variance_test(residuals)} if design.effects else {}
    tests |= {"goldfeld_quandt": checks.goldfeld_quandt(residuals), "reset": checks.reset(residuals)}
    if serial:
        tests["breusch_godfrey"] = checks.breusch_godfrey(residuals, spec.lags)
        tests["durbin_watson"] = checks.durbin_watson(residuals)
    return tests


def _entity_effects(design: Design, spec: DiagnosticsSpec) -> list[Groups]:
    """The effects, absorbed or as dummies, that lie within entities."""
    if spec.entity is None or (entities := design.sample.groups(Name(spec.entity))).count == 1:
        return []
    dummies = (design.sample.groups(factor.node) for factor in design.encoding.factors if factor.levels is not None)
    return [groups for groups in (*design.effects, *dummies) if groups.nested_in(entities)]


def _obstacle_to_order(design: Design, spec: DiagnosticsSpec) -> str | None:
    """Why tests of serial correlation would mislead."""
    if design.weight_type == "frequency":
        return "Frequency weights repeat a row within its period, so the rows have no order."
    if _entity_effects(design, spec):
        return (
            "Entity effects make the residuals correlated even where the errors are not. Cluster by entity, or "
            "take the test of /v1/panel/first-difference."
        )
    return None


def _regimes(sample: Sample, spec: DiagnosticsSpec) -> tuple[Ints, int] | None:
    """Each row's regime, and their number."""
    if spec.break_by is not None:
        with blame("break_by"):
            groups = sample.groups(variable(sample.table, spec.break_by))
            if not 1 < groups.count <= _MOST_REGIMES:
                message = f"'{groups.name}' has {counted(groups.count, 'value')} in the rows used."
                raise InvalidData(f"{message} Name a column with 2 to {_MOST_REGIMES:,} groups.", column=groups.name)
            return groups.codes, groups.count
    if spec.break_at is None:
        return None
    with blame("break_at"):
        later = _from_period(sample, spec.time, spec.break_at)
        if later.all() or not later.any():
            side = "before it" if later.any() else "from it on"
            raise InvalidData(f"break_at is {spec.break_at!r}, and no row lies {side}. Give a period inside the data.")
        return later, 2


def _from_period(sample: Sample, time: str | None, period: float | str) -> Ints:
    if time is None:
        return (sample.file_order.periods + 1 >= _number(period, "Without time, it is a row number")).astype(np.int64)
    if as_times(sample.table[time]).kind == "number":
        period = _number(period, f"'{time}' holds numbers")
    return sample.numbers(_compared(time, ">=", period)).astype(np.int64)


def _number(period: float | str, reason: str) -> float:
    """A form field arrives as text."""
    try:
        return float(period) if isinstance(period, str) else period
    except ValueError:
        raise InvalidRequest(f"break_at is {period!r}. {reason}: give a number.") from None


def _compared(time: str, operator: str, period: float | str) -> Node:
    return Binary(operator, Name(time), Literal(period))


def _notes(design: Design, tests: dict[str, Test], vcov: str) -> list[Note]:
    notes, lost = [], [name for name, test in tests.items() if np.isnan(test.statistic)]
    if "white_fitted" in tests:
        lost.remove("white")
        message = "White's regression has too many columns for this data; white_fitted uses the fitted values instead."
        notes.append(Note("white_omitted", message))
    if tests and "breusch_pagan" not in tests:
        message = f"With under {_ROWS_AN_EFFECT} rows to an effect, breusch_pagan, white and jarque_bera do not hold."
        notes.append(Note("tests_omitted", message))
    if lost:
        message = f"Null tests: {listing(lost)}. Each has too few rows, or nothing to add to the model."
        notes.append(Note("degenerate_inference", message))
    if len(design.effects) > 1:
        notes.append(Note("influence_omitted", "Leverage is exact only with at most one absorbed effect."))
    if vcov != "classical" and tests:
        message = f"vcov '{vcov}' applies to the coefficients. The tests of the assumptions are classical."
        notes.append(Note("classical_tests", message))
    return notes
