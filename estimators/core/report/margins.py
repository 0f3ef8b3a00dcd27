"""Marginal effects of a model whose mean is a response to a linear index, with errors by the delta method.

A margin belongs to a variable. Only the columns that the variable enters are rebuilt, and derivatives are exact.
"""

import copy
import dataclasses
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from estimators.arrays import Floats
from estimators.core.inference.estimates import Estimates
from estimators.core.records import Alternative, Listing, Margin
from estimators.core.report.counterfactual import FittedVariable, Setting, Variable, Variables
from estimators.core.report.responses import Mean, Response
from estimators.data.column import Level
from estimators.data.groups import Groups
from estimators.errors import InvalidData, listing
from estimators.formula.column_functions import unrepeatable_rank
from estimators.formula.encoding import Encoding, plain_column
from estimators.formula.functions import column_calls
from estimators.formula.sample import Sample
from estimators.lazy import lazy
from estimators.notes import Note
from estimators.runtime.budget import check_deadline, check_size

# A larger derivative would overflow in the variance.
_LARGEST = 1e100
# Some of the design's columns by position, each (n,) or one number.
Columns: TypeAlias = Mapping[int, Floats | float]


@dataclass(frozen=True, kw_only=True)
class MarginOptions:
    margins: Literal["average", "mean"]
    at: Mapping[str, Level] | None
    change: float | None
    level: float
    alternative: Alternative


@dataclass(frozen=True)
class Population:
    """The rows that margins average over.

    `shift` (n,) is what absorbed effects add to the index of a nonlinear mean. The rows of a fit have their columns
    `x` at hand, and their `effects`. New rows have what was `fitted` of each variable instead.
    """

    sample: Sample
    shift: Floats | None = None
    x: Floats | None = None
    effects: Sequence[Groups] = ()
    fitted: Mapping[str, FittedVariable] | None = None


@dataclass(frozen=True, slots=True)
class _Margin:
    """`moved` lists the columns that change with it."""

    term: str
    value: float
    gradient: Floats
    moved: list[int]


def margins(
    mean: Mean, estimates: Estimates, population: Population, options: MarginOptions
) -> tuple[Listing[Margin], list[Note]]:
    """For each variable, and within it for each outcome. Averages use the weights that the user gave."""
    population.sample.table.require_single()
    for call in (call for node in mean.inputs for call in column_calls(node) if call.function == "rank"):
        raise unrepeatable_rank(call)
    estimates = estimates.select(range(mean.parameters))
    filled, found = estimates.filled(), list[_Margin]()
    with np.errstate(all="ignore"):
        surface = _Surface(mean, filled.values, population, options)
        surfaces = [surface.of_outcome(response) for response in mean.responses(filled.values)]
        for variable in surface.reported():
            own = itertools.chain(*zip(*(part.margins_of(variable) for part in surfaces), strict=True))
            absorbed = variable.absorbed(population.effects)
            found += [dataclasses.replace(margin, value=np.nan) if absorbed else margin for margin in own]
    dropped, count = np.isnan(estimates.values), len(mean.encoding.columns)
    values = np.array([np.nan if dropped[[j for j in m.moved if j < count]].any() else m.value for m in found])
    # An offset has no estimate.
    estimated = [*range(count), *range(len(surface.columns), surface.width)]
    jacobian = np.array([margin.gradient[estimated] for margin in found]).reshape(len(found), mean.parameters)
    lost = ~(np.isfinite(values) & (np.abs(jacobian) < _LARGEST).all(axis=1))
    values[lost], jacobian[lost] = np.nan, 0
    terms, notes = [margin.term for margin in found], list(dict.fromkeys(surface.notes))
    result = filled.transformed(terms, values, jacobian)
    if lost.any():
        names = listing(dict.fromkeys(term for term, gone in zip(terms, lost, strict=True) if gone))
        message = f"The margins of {names} are null: they rest on a dropped or absorbed term, or are not finite."
        notes.append(Note("not_estimable", message))
    if population.shift is not None:
        result = dataclasses.replace(result, root=result.root * np.nan)
        message = "Margins have null errors, which would leave out the uncertainty of the absorbed effects."
        notes.append(Note("margin_errors_omitted", message))
    outcomes = None if mean.outcomes is None else mean.outcomes.take(np.arange(len(found)) % len(surfaces))
    columns = result.rows(options.level, options.alternative).columns
    return Listing(Margin, **{"term": terms, "outcome": outcomes, **columns}), notes


class _Surface:
    """The mean as a function of the variables. An offset is one more column, whose coefficient is one.

    Gradients run along those columns, and then along the ancillary parameters. A linear mean has no `response`.
    """

    def __init__(self, mean: Mean, values: Floats, population: Population, spec: MarginOptions) -> None:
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
        moved = list(spec.at or ()) if spec.change is None else None
        self.variables = Variables(Encoding(self.columns), population.sample, moved, population.fitted)
        self.base = self._base()

    def of_outcome(self, response: Callable[[Floats], Response]) -> "_Surface":
        if self.mean.linear:
            return self
        # The outcomes share the columns and the index.
        _ = self.index
        surface = copy.copy(self)
        surface.response = response
        return surface

    def reported(self) -> Iterator[Variable]:
        own = set(self.mean.encoding.factors)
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
        """The regressors at the base setting: (k, n), or (k, 1) at the mean. A linear mean needs none."""
        if self.spec.margins == "average" and not self.spec.at and self.population.x is not None:
            return self.population.x
        shape = len(self.mean.encoding.columns), 1 if self.spec.margins == "mean" else self.population.sample.size
        check_size(*shape)
        return self.mean.encoding.fill(self.base.part, np.empty(shape))

    @lazy
    def index(self) -> Floats:
        index, shift = self.coefficients[: len(self.x)] @ self.x, self.population.shift
        if self.mean.offset is not None:
            index += self.base.column(self.columns[-1])
        if shift is not None:
            index += self.average(shift) if self.spec.margins == "mean" else shift
        return index

    @lazy
    def at_base(self) -> tuple[Response, Floats]:
        """The response, and the averages of the columns times its bend."""
        assert self.response is not None
        found = self.response(self.index)
        return found, self._against_columns(found.bend)

    def _against_columns(self, values: Floats) -> Floats:
        averages = np.zeros(self.width)
        shares = self.shares if len(values) > 1 else None
        averages[: len(self.x)] = self.x @ values / len(values) if shares is None else self.x @ (values * shares)
        return averages

    def _sum(self, columns: Columns) -> Floats | float:
        return sum((self.coefficients[j] * values for j, values in columns.items() if _nonzero(values)), 0.0)

    def _derivative(self, term: str, slopes: Columns) -> _Margin:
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
        if self.response is not None:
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
