"""Marginal effects of a model whose mean is a curve of a linear index, with errors by the delta method.

A margin belongs to a variable. Only the columns that the variable enters are rebuilt, and derivatives are exact.
"""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from estimators.arrays import Floats
from estimators.core.inference.estimates import Estimates
from estimators.core.ml.families import Triple
from estimators.core.records import Rows
from estimators.core.report.counterfactual import Setting, Variable, Variables
from estimators.core.spec import MarginSpec
from estimators.errors import InvalidData, listing
from estimators.formula.design import Design
from estimators.formula.encoding import Encoding, plain_column
from estimators.formula.syntax import Node
from estimators.lazy import lazy
from estimators.notes import Note
from estimators.runtime.budget import check_deadline, check_size

# A larger derivative would overflow in the variance.
_LARGEST = 1e100
# Some of the design's columns by position, each (n,) or one number.
Columns: TypeAlias = Mapping[int, Floats | float]


@dataclass(frozen=True, slots=True)
class Curve:
    """A nonlinear mean: `function` gives it and two derivatives. `effects` (n,) is what absorbed effects add."""

    function: Callable[[Floats], Triple]
    offset: Node | None = None
    effects: Floats | None = None


@dataclass(frozen=True, slots=True)
class _Margin:
    """`moved` lists the columns that change with it."""

    term: str
    value: float
    gradient: Floats
    moved: list[int]


def margins(
    design: Design, estimates: Estimates, spec: MarginSpec, curve: Curve | None = None
) -> tuple[Rows | None, list[Note]]:
    """The margins that `spec` asks for, or None. `estimates` start with the design's regressors.

    Without a `curve` the mean is the index itself. Averages use the weights that the user gave.
    """
    if spec.margins is None:
        return None, []
    design.sample.table.require_single()
    estimates = estimates.select(range(design.regressors))
    with np.errstate(all="ignore"):
        surface = _Surface(design, estimates.filled().values, spec, curve)
        found = [
            dataclasses.replace(margin, value=np.nan) if _absorbed(design, variable) else margin
            for variable in surface.reported()
            for margin in surface.margins_of(variable)
        ]
    dropped, count = np.isnan(estimates.values), design.regressors
    values = np.array([np.nan if dropped[[j for j in m.moved if j < count]].any() else m.value for m in found])
    jacobian = np.array([margin.gradient[:count] for margin in found]).reshape(len(found), count)
    lost = ~(np.isfinite(values) & (np.abs(jacobian) < _LARGEST).all(axis=1))
    values[lost], jacobian[lost] = np.nan, 0
    terms, notes = [margin.term for margin in found], surface.notes
    result = estimates.filled().transformed(terms, values, jacobian)
    if lost.any():
        names = listing(term for term, gone in zip(terms, lost, strict=True) if gone)
        message = f"The margins of {names} are null: they rest on a dropped or absorbed term, or are not finite."
        notes.append(Note("not_estimable", message))
    if curve is not None and curve.effects is not None:
        result = dataclasses.replace(result, root=result.root * np.nan)
        message = "Margins have null errors, which would leave out the uncertainty of the absorbed effects."
        notes.append(Note("margin_errors_omitted", message))
    return result.rows(spec.level, spec.alternative), notes


class _Surface:
    """The mean as a function of the variables. An offset is one more column, whose coefficient is one."""

    def __init__(self, design: Design, coefficients: Floats, spec: MarginSpec, curve: Curve | None) -> None:
        self.design, self.spec, self.curve, self.notes = design, spec, curve, list[Note]()
        self.columns, self.coefficients = design.encoding.columns, coefficients
        if curve is not None and curve.offset is not None:
            self.columns += (plain_column(curve.offset),)
            self.coefficients = np.append(coefficients, 1.0)
        weights = design.sample.weights
        self.shares = None if weights is None else weights / weights.sum()
        moved = list(spec.at or ()) if spec.change is None else None
        self.variables = Variables(Encoding(self.columns), design.sample, moved)
        self.base = self._base()

    def reported(self) -> Iterator[Variable]:
        own = set(self.design.encoding.factors)
        return (variable for name, variable in self.variables.items() if own.intersection(self.variables.factors[name]))

    def margins_of(self, variable: Variable) -> Iterator[_Margin]:
        entered, name = self.variables.entered(variable.name), variable.name
        if variable.levels is not None:
            steps = {f"{variable.title}[{text}]": value for text, value in variable.levels.items()}
            reference = steps.pop(list(steps)[variable.reference]) if steps else 0.0
            yield from self._steps(variable, entered, reference, steps)
        elif variable.binary:
            yield from self._steps(variable, entered, 0.0, {variable.title: 1.0})
        elif self.spec.change is not None:
            start = self.base.values[name].values
            yield from self._steps(variable, entered, start, {variable.title: start + self.spec.change})
        else:
            if self.variables.jumps(name):
                message = (
                    f"'{name}' also stands in a comparison, whose jump a derivative leaves out. Set change for it."
                )
                self.notes.append(Note("margin_ignores_jump", message))
            yield self._derivative(variable.title, {j: self.base.slope(self.columns[j], name) for j in entered})

    def average(self, values: Floats | float) -> float:
        if np.size(values) == 1:
            return np.float64(np.ravel(values)[0])
        return np.float64(np.mean(values) if self.shares is None else self.shares @ values)

    def _base(self) -> Setting:
        values = {name: variable.column for name, variable in self.variables.items()}
        at_mean = self.spec.margins == "mean"
        for name, variable in self.variables.items() if at_mean else ():
            if variable.levels is None and not (variable.tested and variable.binary):
                present = ~np.isnan(variable.column.values)
                mean = self.average(np.where(present, variable.column.values, 0)) / self.average(present)
                values[name] = variable.held(mean)
        fixed = {self.variables.named(text).name: value for text, value in (self.spec.at or {}).items()}
        values |= {name: self.variables[name].read(value) for name, value in fixed.items()}
        base = Setting(self.variables, values, self.average if at_mean else None)
        for name in fixed:
            for factor in self.variables.factors[name]:
                if factor.levels is None and not np.isfinite(base.part(factor, None)).all():
                    message = f"'{factor.name}' is not finite with '{name}' at {fixed[name]}. Choose another value."
                    raise InvalidData(message, field="at", column=name)
        return base

    @lazy
    def x(self) -> Floats:
        """The regressors at the base setting: (k, n), or (k, 1) at the mean. Only a curve needs them."""
        if self.spec.margins == "average" and not self.spec.at:
            return self.design.x
        shape = self.design.regressors, 1 if self.spec.margins == "mean" else self.design.sample.size
        check_size(*shape)
        return self.design.encoding.fill(self.base.part, np.empty(shape))

    @lazy
    def index(self) -> Floats:
        assert self.curve is not None
        index = self.coefficients[: len(self.x)] @ self.x
        if self.curve.offset is not None:
            index += self.base.column(self.columns[-1])
        if self.curve.effects is not None:
            index += self.average(self.curve.effects) if self.spec.margins == "mean" else self.curve.effects
        return index

    @lazy
    def bends(self) -> tuple[Floats, Floats, Floats]:
        """The curve's first and second derivatives, and the averages of the columns times the second."""
        assert self.curve is not None
        _, slope, bend = self.curve.function(self.index)
        return slope, bend, self._against_columns(bend)

    def _against_columns(self, values: Floats) -> Floats:
        averages = np.zeros(len(self.columns))
        shares = self.shares if len(values) > 1 else None
        averages[: len(self.x)] = self.x @ values / len(values) if shares is None else self.x @ (values * shares)
        return averages

    def _sum(self, columns: Columns) -> Floats | float:
        return sum((self.coefficients[j] * values for j, values in columns.items() if _nonzero(values)), 0.0)

    def _derivative(self, term: str, slopes: Columns) -> _Margin:
        check_deadline()
        speed, gradient = self._sum(slopes), np.zeros(len(self.columns))
        slope: Floats | float = 1.0
        if self.curve is not None:
            slope, bend, bent = self.bends
            gradient = speed * bent if np.ndim(speed) == 0 else self._against_columns(bend * speed)
        moved = [j for j, values in slopes.items() if _nonzero(values)]
        direct = np.array([self._average_product(slope, slopes[j]) for j in moved])
        gradient[moved] += direct
        return _Margin(term, self.coefficients[moved] @ direct, gradient, moved)

    def _average_product(self, first: Floats | float, second: Floats | float) -> float:
        return self.average(first) * float(second) if np.ndim(second) == 0 else self.average(first * second)

    def _steps(
        self, variable: Variable, entered: list[int], start: Floats | float, ends: Mapping[str, Floats | float]
    ) -> Iterator[_Margin]:
        """The change in the mean from `start` to each of the `ends`."""

        def columns_at(values: Floats | float) -> Columns:
            check_deadline()
            setting = self.base.changed(variable.name, variable.held(values))
            return {j: setting.column(self.columns[j]) for j in entered}

        rest: Floats | float = 0.0
        if self.curve is not None:
            rest = self.index - sum(self.coefficients[j] * self.base.column(self.columns[j]) for j in entered)
        before = columns_at(start)
        mean_before, gradient_before = self._mean(rest, before)
        for term, end in ends.items():
            after = columns_at(end)
            mean, gradient = self._mean(rest, after)
            moved = [j for j in entered if _nonzero(after[j] - before[j])]
            yield _Margin(term, mean - mean_before, gradient - gradient_before, moved)

    def _mean(self, rest: Floats | float, columns: Columns) -> tuple[float, Floats]:
        """The average mean, and its gradient, when `columns` join the `rest` of the index."""
        mean, gradient = rest + self._sum(columns), np.zeros(len(self.columns))
        slope: Floats | float = 1.0
        if self.curve is not None:
            mean, slope, _ = self.curve.function(np.asarray(mean))
            gradient = self._against_columns(slope)
        for j, values in columns.items():
            gradient[j] = self._average_product(slope, values) if _nonzero(values) else 0.0
        return self.average(mean), gradient


def _absorbed(design: Design, variable: Variable) -> bool:
    """Whether it never varies within the levels of an absorbed effect, which then holds its main effect."""
    values = variable.column.values
    return any(
        all((values[effect.examples[effect.codes[rows]]] == values[rows]).all() for rows in (slice(64), slice(None)))
        for effect in design.effects
        if len(effect.codes) == len(values)
    )


def _nonzero(values: Floats | float) -> bool:
    return values != 0 if isinstance(values, float) else bool(values.any())
