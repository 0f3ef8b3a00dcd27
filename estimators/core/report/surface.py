"""A model's mean as a function of its variables, at one setting of them: its slopes, steps and average, with gradients.

A margin belongs to a variable. Only the columns that the variable enters are rebuilt, and derivatives are exact.
"""

import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from estimators.arrays import Floats
from estimators.core.report.counterfactual import FittedVariable, Setting, Variable, Variables
from estimators.core.report.responses import Mean, Response
from estimators.data.column import Level
from estimators.errors import InvalidData, listing
from estimators.formula.design import Design
from estimators.formula.encoding import Encoding, plain_column
from estimators.formula.sample import Sample
from estimators.formula.syntax import Node, names_in
from estimators.lazy import lazy
from estimators.notes import Note
from estimators.runtime.budget import check_deadline, check_size

PREDICTION = "prediction"
# Some of the design's columns by position, each (n,) or one number.
Columns: TypeAlias = Mapping[int, Floats | float]


@dataclass(frozen=True, kw_only=True)
class Held:
    """One value for each variable of `at`. The others are as observed or, `at_mean`, at their means."""

    at: Mapping[str, Level]
    at_mean: bool
    change: float | None


@dataclass(frozen=True)
class Population:
    """The rows that margins average over.

    `shift` (n,) is what absorbed effects add to the index, where that matters. The rows of a fit have their `design`
    at hand. Other rows have what was `fitted` of each variable instead.
    """

    sample: Sample
    shift: Floats | None = None
    design: Design | None = None
    fitted: Mapping[str, FittedVariable] | None = None


@dataclass(frozen=True, slots=True)
class Slope:
    """`moved` lists the columns that change with it."""

    term: str
    value: float
    gradient: Floats
    moved: list[int]


class Surface:
    """The mean as a function of the variables. An offset is one more column, whose coefficient is one.

    Gradients run along those columns, and then along the ancillary parameters. A linear mean has no `response`.
    """

    def __init__(self, mean: Mean, values: Floats, population: Population, spec: Held) -> None:
        self.mean, self.population, self.spec = mean, population, spec
        self.notes = list[Note]()
        self.response: Callable[[Floats], Response] | None = None
        self.columns = mean.encoding.columns
        self.coefficients = values[: len(self.columns)]
        if mean.offset is not None:
            self.columns += (plain_column(mean.offset),)
            self.coefficients = np.append(self.coefficients, 1.0)
        self.width = len(self.columns) + mean.parameters - len(mean.encoding.columns)
        weights = population.sample.weights
        self.shares = None if weights is None else weights / weights.sum()
        moved = list(spec.at) if spec.change is None else None
        self.variables = Variables(Encoding(self.columns), population.sample, moved, population.fitted)
        self.base = self._base()

    def of_outcome(self, response: Callable[[Floats], Response]) -> "Surface":
        if self.mean.linear:
            return self
        # The outcomes share the columns and the index.
        _ = self.index
        surface = copy.copy(self)
        surface.response = response
        return surface

    def predicted(self, response: Callable[[Floats], Response]) -> Slope:
        """The average mean."""
        found = response(self.index)
        gradient = self._gradient_of(found)
        fixed = [self.variables.named(text) for text in self.spec.at]
        known = not any(variable.absorbed(self.population.design) for variable in fixed)
        moved = [place for variable in fixed for place in self.variables.entered(variable.name)]
        return Slope(PREDICTION, self.average(found.mean) if known else np.nan, gradient, moved)

    def reported(self) -> Iterator[Variable]:
        own = set(self.mean.encoding.factors)
        return (variable for name, variable in self.variables.items() if own.intersection(self.variables.factors[name]))

    def margins_of(self, variable: Variable) -> Iterator[Slope]:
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

    def limit(self, node: Node) -> Floats | float:
        """One of the mean's limits. It holds still as the variables move."""
        sample = self.population.sample
        if shared := [name for name in names_in(node) if sample.table.find(name) in self.variables]:
            message = f"{listing(shared)} also sets a limit. Margins move it in the formula, and hold the limit still."
            self.notes.append(Note("shared_variable", message))
        return self.average(sample.numbers(node)) if self.spec.at_mean else sample.numbers(node)

    def _base(self) -> Setting:
        values = {name: variable.column for name, variable in self.variables.items()}
        at_mean = self.spec.at_mean
        for name, variable in self.variables.items() if at_mean else ():
            if variable.levels is None and not (variable.tested and variable.binary):
                present = ~np.isnan(variable.column.values)
                mean = self.average(np.where(present, variable.column.values, 0)) / self.average(present)
                values[name] = variable.held(mean)
        fixed = {self.variables.named(text).name: value for text, value in self.spec.at.items()}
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
        """The regressors at the base setting: (k, n), or (k, 1) at the mean. A linear mean needs none."""
        if not (self.spec.at_mean or self.spec.at) and self.population.design is not None:
            return self.population.design.x
        shape = len(self.mean.encoding.columns), 1 if self.spec.at_mean else self.population.sample.size
        check_size(*shape)
        return self.mean.encoding.fill(self.base.part, np.empty(shape))

    @lazy
    def index(self) -> Floats:
        index, shift = self.coefficients[: len(self.x)] @ self.x, self.population.shift
        if self.mean.offset is not None:
            index += self.base.column(self.columns[-1])
        if shift is not None:
            index += self.average(shift) if self.spec.at_mean else shift
        return index

    @lazy
    def at_base(self) -> tuple[Response, Floats]:
        """The response, and the averages of the columns times its bend."""
        assert self.response is not None
        found = self.response(self.index)
        return found, self._against_columns(found.bend)

    def _gradient_of(self, found: Response) -> Floats:
        """Of the average mean."""
        gradient = self._against_columns(np.broadcast_to(found.slope, self.index.shape))
        for place, (derivative, _) in found.ancillary.items():
            gradient[len(self.columns) + place] = self.average(derivative)
        return gradient

    def _against_columns(self, values: Floats) -> Floats:
        averages = np.zeros(self.width)
        shares = self.shares if len(values) > 1 else None
        averages[: len(self.x)] = self.x @ values / len(values) if shares is None else self.x @ (values * shares)
        return averages

    def _sum(self, columns: Columns) -> Floats | float:
        return sum((self.coefficients[j] * values for j, values in columns.items() if _nonzero(values)), 0.0)

    def _derivative(self, term: str, slopes: Columns) -> Slope:
        check_deadline()
        speed, gradient = self._sum(slopes), np.zeros(self.width)
        slope: Floats | float = 1.0
        if self.response is not None:
            found, bent = self.at_base
            slope = found.slope
            gradient = speed * bent if np.ndim(speed) == 0 else self._against_columns(found.bend * speed)
            for place, (_, derivative) in found.ancillary.items():
                gradient[len(self.columns) + place] = self._average_product(derivative, speed)
        moved = [j for j, values in slopes.items() if _nonzero(values)]
        direct = np.array([self._average_product(slope, slopes[j]) for j in moved])
        gradient[moved] += direct
        return Slope(term, self.coefficients[moved] @ direct, gradient, moved)

    def _average_product(self, first: Floats | float, second: Floats | float) -> float:
        return self.average(first) * float(second) if np.ndim(second) == 0 else self.average(first * second)

    def _steps(
        self, variable: Variable, entered: list[int], start: Floats | float, ends: Mapping[str, Floats | float]
    ) -> Iterator[Slope]:
        """The change in the mean from `start` to each of the `ends`."""

        def columns_at(values: Floats | float) -> Columns:
            check_deadline()
            setting = self.base.changed(variable.name, variable.held(values))
            return {j: setting.column(self.columns[j]) for j in entered}

        rest: Floats | float = 0.0
        if self.response is not None:
            rest = self.index - sum(self.coefficients[j] * self.base.column(self.columns[j]) for j in entered)
        before = columns_at(start)
        mean_before, gradient_before = self._mean(rest, before)
        for term, end in ends.items():
            after = columns_at(end)
            mean, gradient = self._mean(rest, after)
            moved = [j for j in entered if _nonzero(after[j] - before[j])]
            yield Slope(term, mean - mean_before, gradient - gradient_before, moved)

    def _mean(self, rest: Floats | float, columns: Columns) -> tuple[float, Floats]:
        """The average mean, and its gradient, when `columns` join the `rest` of the index."""
        mean, gradient = rest + self._sum(columns), np.zeros(self.width)
        slope: Floats | float = 1.0
        if self.response is not None:
            mean, slope, _, ancillary = self.response(np.asarray(mean))
            gradient = self._against_columns(slope)
            for place, (derivative, _) in ancillary.items():
                gradient[len(self.columns) + place] = self.average(derivative)
        for j, values in columns.items():
            gradient[j] = self._average_product(slope, values) if _nonzero(values) else 0.0
        return self.average(mean), gradient


def _nonzero(values: Floats | float) -> bool:
    return values != 0 if isinstance(values, float) else bool(values.any())
