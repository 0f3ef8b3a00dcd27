"""The textbook tests on the residuals of an OLS fit. All are classical: each takes the other assumptions as true."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from estimators.arrays import Floats, Ints
from estimators.core.algebra.least_squares import Factored, least_squares
from estimators.core.algebra.qr import triangle
from estimators.core.algebra.view import View
from estimators.core.inference.p_values import chi_squared_test, f_test
from estimators.core.linear.fit import LinearFit, factor_design
from estimators.core.records import Test
from estimators.data.timeline import Timeline
from estimators.formula.design import DOUBLE_ROUNDING, Design
from estimators.lazy import lazy
from estimators.runtime.budget import check_deadline, check_size
from estimators.runtime.threads import parallel_map, row_chunks

# White's regression has a column for each pair of regressors. Beyond these, it would take many seconds.
_WHITE_COLUMNS, _WHITE_WORK = 1500, 1e11
_BLOCK_CELLS = 1 << 18
_CONSTANT_VARIANCE = "the error variance is constant"


@dataclass(frozen=True)
class Residuals:
    """A fit's residuals. `counts` are frequency weights; any other weights are folded into the `errors`."""

    fit: LinearFit

    @property
    def design(self) -> Design:
        return self.fit.design

    @property
    def counts(self) -> Floats | None:
        return self.design.weights if self.design.weight_type == "frequency" else None

    @lazy
    def scale(self) -> Floats | float:
        weights = self.design.weights
        return 1.0 if weights is None or self.counts is not None else np.sqrt(weights)

    @lazy
    def errors(self) -> Floats:
        """In units of sigma."""
        return self.fit.solution.residuals * (self.scale / self.fit.sigma)

    @lazy
    def fitted(self) -> Floats:
        """Worked out from the regressors, so that equal rows get equal values."""
        solution = self.fit.solution
        if self.design.effects:
            return self.design.y - solution.residuals
        return solution.view.part(slice(-1)).combination(-solution.residual_weights[:, :-1])

    @property
    def ordered(self) -> bool:
        """Whether the request says that the rows are periods."""
        return self.design.sample.spec.time is not None or self.design.has_lagged_outcome

    @lazy
    def timeline(self) -> Timeline:
        """Rows that are not periods have no holes between them: each follows the last one used."""
        sample = self.design.sample
        timeline = sample.timeline if self.ordered else sample.file_order
        if self.ordered or timeline.entities is not None:
            return timeline
        return dataclasses.replace(timeline, periods=np.arange(len(timeline.rows)))

    @lazy
    def previous(self) -> Ints:
        """The position of each row's previous period, or -1."""
        return self.timeline.earlier(1)

    @property
    def rounding(self) -> float:
        """How far rounding may have moved a fitted value."""
        return float(self.fit.factored.resolution[-1] / np.sqrt(self.total_weight))

    @property
    def total_weight(self) -> float:
        return self.design.nobs if self.design.weights is None else float(self.design.weights.sum())


def variance_tests(residuals: Residuals) -> dict[str, Test]:
    """Koenker's nR^2 of the squared residual on the regressors, and White's on their squares and products too.

    Where White's regression is too wide, `white_fitted` uses the fitted value and its square (Wooldridge, 8.3).
    """
    design, kept = residuals.design, residuals.fit.solution.kept
    slopes = kept[kept >= design.constant]
    view, width = View.of(design.matrix, slopes), len(slopes) * (len(slopes) + 3) // 2
    feasible = width <= _WHITE_COLUMNS and width**2 * view.rows <= _WHITE_WORK
    factored = _variance_regression(residuals, view, design.rounding[slopes], products=feasible)
    tests = {
        "breusch_pagan": _score_test(factored, len(slopes), design.nobs),
        "white": _score_test(factored, width if feasible else 0, design.nobs),
    }
    if len(slopes) and np.isnan(tests["white"].statistic):
        fitted = View.of(residuals.fitted[None])
        factored = _variance_regression(residuals, fitted, design.rounding[-1:], products=True)
        tests["white_fitted"] = _score_test(factored, 2, design.nobs)
    return tests


def grouped_variance_test(residuals: Residuals) -> Test:
    """Breusch-Pagan as a score test clustered by the largest absorbed effect, for when its groups are small.

    Absorbing shrinks a residual by its row's share of the group, and correlates the squares within the group.
    """
    design, kept = residuals.design, residuals.fit.solution.kept
    groups = max(design.effects, key=lambda effect: effect.count)
    rest = 1 - residuals.scale**2 / groups.totals(design.weights)[groups.codes]
    counts = (rest > 1e-9) * (1.0 if residuals.counts is None else residuals.counts)
    squares, x = residuals.errors**2 / np.maximum(rest, 1e-9), design.x[kept]
    x -= np.average(x, axis=1, weights=counts)[:, None]
    sums = View.of(x).group_sums(groups, counts * (squares - np.average(squares, weights=counts)))
    # The statistic is the sum of squares that the groups' scores explain of a column of ones.
    solution = least_squares(np.vstack((sums, np.ones(groups.count))), constant=False)
    df = len(solution.kept)
    statistic = max(groups.count - float(solution.ssr), 0) if 0 < df < groups.count - 1 else math.nan
    return chi_squared_test(_CONSTANT_VARIANCE, statistic, df)


def goldfeld_quandt(residuals: Residuals) -> Test:
    """The error variance above the median fitted value over that below it, from separate fits; two-sided."""
    fitted, slack = residuals.fitted, residuals.rounding
    middle = np.quantile(fitted, 0.5, method="inverted_cdf", weights=residuals.counts)
    upper = fitted > middle + slack
    upper = upper if upper.any() else fitted >= middle - slack
    if upper.all():
        return f_test(_CONSTANT_VARIANCE, math.nan, 0, 0)
    (high, high_df), (low, low_df) = (_refit(_rows_of(residuals.design, rows)) for rows in _parts(~upper * 1, 2))
    ratio = high / high_df / (low / low_df) if min(high, high_df, low, low_df) > 0 else math.nan
    test = f_test(_CONSTANT_VARIANCE, ratio, high_df, low_df)
    return dataclasses.replace(test, p_value=2 * np.minimum(test.p_value, special.fdtr(high_df, low_df, ratio)))


def reset(residuals: Residuals) -> Test:
    """Ramsey's F test of the fitted value's square and cube."""
    design, fitted = residuals.design, residuals.fitted
    if design.constant or design.effects:
        fitted = fitted - fitted.mean()
    spread = math.sqrt(fitted @ fitted / len(fitted))
    if spread <= residuals.rounding:
        return f_test("the mean is linear in the terms", math.nan, 0, residuals.fit.df_residual)
    unit = fitted / spread
    square = unit * unit
    wider = _with_columns(design, [square, square * unit], 3 * residuals.rounding / spread)
    return _nested_f("the mean is linear in the terms", residuals.fit, *_refit(wider))


def chow(fit: LinearFit, codes: Ints, count: int) -> Test:
    """One fit against one for each group. A group too small for its own fit counts a parameter for each row."""
    ssr, df = np.sum([_refit(_rows_of(fit.design, rows)) for rows in _parts(codes, count)], axis=0)
    return _nested_f("every regime has the same coefficients", fit, ssr, int(df))


def jarque_bera(residuals: Residuals) -> Test:
    errors = residuals.errors - np.average(residuals.errors, weights=residuals.counts)
    square = errors * errors
    second, third, fourth = (np.average(square * part, weights=residuals.counts) for part in (1, errors, square))
    departure = third**2 / second**3 + (fourth / second**2 - 3) ** 2 / 4 if second > 1e-20 else math.nan
    return chi_squared_test("the errors are normal", residuals.design.nobs / 6 * departure, 2)


def breusch_godfrey(residuals: Residuals, lags: int) -> Test:
    """nR^2 of the residual on the regressors and its lags, which are zero before the sample and across a hole."""
    design, fit, padded = residuals.design, residuals.fit, np.append(residuals.errors, 0)
    check_size(len(design.names) + lags, design.nobs)
    sources = (residuals.timeline.earlier(lag) if lag > 1 else residuals.previous for lag in range(1, lags + 1))
    ssr, df = _refit(_with_columns(design, [padded[rows] / residuals.scale for rows in sources], DOUBLE_ROUNDING))
    statistic = design.nobs * max(1 - ssr / float(fit.solution.ssr), 0) if 0 < df < fit.df_residual else math.nan
    return chi_squared_test("the errors are serially uncorrelated", statistic, fit.df_residual - df)


def durbin_watson(residuals: Residuals) -> Test:
    """Over consecutive periods. The p-value is of positive correlation, from a beta with the exact mean and variance
    (Durbin and Watson, 1971). A lagged outcome or absorbed effects void those moments, and it is then null."""
    design, errors = residuals.design, residuals.errors
    later = np.flatnonzero(residuals.previous >= 0)
    steps = errors[later] - errors[residuals.previous[later]]
    statistic, p_value = steps @ steps / (errors @ errors) if len(later) else math.nan, math.nan
    if len(later) and not (design.effects or design.has_lagged_outcome):
        mean, variance = _durbin_watson_moments(residuals)
        if variance > 1e-12:
            size = mean * (4 - mean) / variance - 1
            p_value = special.betainc(size * mean / 4, size * (1 - mean / 4), statistic / 4)
    null = "the errors have no positive first-order correlation"
    return Test(null=null, statistic=statistic, distribution="durbin_watson", df=(), p_value=p_value)


def _durbin_watson_moments(residuals: Residuals) -> tuple[float, float]:
    """From the traces of MA and MAMA, where M makes residuals and e'Ae is the sum of squared steps."""
    solution, df, timeline = residuals.fit.solution, residuals.fit.df_residual, residuals.timeline
    order = timeline.order
    linked = np.append(residuals.previous[order] >= 0, False)
    in_order = bool((np.diff(order) == 1).all())

    def traces(chunk: tuple[int, int]) -> tuple[Floats, float]:
        start, stop = chunk
        low, high = max(start - 1, 0), min(stop + 1, len(order))
        rows = slice(low, high) if in_order else order[low:high]
        basis = solution.whitener.T @ solution.instruments.block(rows)
        if isinstance(residuals.scale, np.ndarray):
            basis *= residuals.scale[rows]
        steps = np.zeros((len(basis), high - low + 1))
        np.multiply(np.diff(basis), linked[low + 1 : high], out=steps[:, 1:-1])
        steps = steps[:, start - low : stop - low + 1]
        bends = np.diff(steps).ravel()
        return steps[:, :-1] @ steps[:, :-1].T, float(bends @ bends)

    chunks = [(start, min(start + 4096, len(order))) for start in range(0, len(order), 4096)]
    squares, bends = (
        sum(parts) for parts in zip(*parallel_map(traces, chunks, solution.instruments.size), strict=True)
    )
    neighbours = linked[:-1] * 1.0 + linked[1:]
    first = neighbours.sum() - np.trace(squares)
    second = neighbours @ (neighbours + 1) - 2 * bends + np.square(squares).sum()
    return first / df, 2 * (second - first**2 / df) / (df * (df + 2))


def _variance_regression(residuals: Residuals, view: View, rounding: Floats, *, products: bool) -> Factored:
    """A constant, the view's columns, their products, and the squared error; built a block of rows at a time."""
    view, count = view.centred(), len(view.pick)
    spread = np.sqrt(np.square(view.block(slice(0, None, view.rows // 4096 + 1))).mean(axis=1))
    # Centring magnifies the relative error of a column that lies far from zero.
    rounding = rounding * np.hypot(1, view.shift[0] / np.where(spread > 0, spread, np.inf))
    left, right = np.triu_indices(count if products else 0)
    errors, width = residuals.errors, 2 + count + len(left)
    units = np.where(spread > 0, spread, 1)[:, None]

    def factor(chunk: tuple[int, int]) -> Floats:
        rows, block = slice(*chunk), np.empty((width, chunk[1] - chunk[0]))
        block[0], block[-1], place = 1, errors[rows] ** 2, 1 + count
        columns = np.divide(view.block(rows), units, out=block[1:place])
        for column in range(count if products else 0):
            np.multiply(columns[column], columns[column:], out=block[place : place + count - column])
            place += count - column
        return triangle(View.of(block), None if residuals.counts is None else np.sqrt(residuals.counts[rows]))

    def fold(chunk: tuple[int, int]) -> Floats:
        step = max(_BLOCK_CELLS // width, 8 * width)
        parts = [factor((start, min(start + step, chunk[1]))) for start in range(*chunk, step)]
        return triangle(View.of(np.concatenate(parts, axis=1)))

    stacked = np.concatenate(parallel_map(fold, row_chunks(view.rows, 64 * width), view.rows * width), axis=1)
    noise = np.array([DOUBLE_ROUNDING, *rounding, *(rounding[left] + rounding[right]), 1e-10])
    return Factored(stacked, constant=False, rounding=noise)


def _score_test(factored: Factored, columns: int, nobs: int) -> Test:
    total, solution = factored.solve([0]), factored.solve(range(1 + columns))
    df = len(solution.kept) - 1
    usable = 0 < df < nobs - 1 and not total.perfect
    return chi_squared_test(
        _CONSTANT_VARIANCE, nobs * max(1 - float(solution.ssr / total.ssr), 0) if usable else math.nan, df
    )


def _nested_f(null: str, fit: LinearFit, ssr: float, df: int) -> Test:
    added = fit.df_residual - df
    statistic = max(float(fit.solution.ssr) / ssr - 1, 0) * df / added if min(added, df, ssr) > 0 else math.nan
    return f_test(null, statistic, added, df)


def _parts(codes: Ints, count: int) -> list[Ints]:
    return [np.flatnonzero(codes == code) for code in range(count)]


def _rows_of(design: Design, rows: Ints) -> Design:
    weights = None if design.weights is None else design.weights[rows]
    effects = tuple(effect.take(rows) for effect in design.effects)
    return dataclasses.replace(design, matrix=design.matrix.take(rows, axis=1), weights=weights, effects=effects)


def _with_columns(design: Design, columns: Sequence[Floats], rounding: float) -> Design:
    matrix = np.vstack((design.x, *columns, design.y))
    return dataclasses.replace(
        design, matrix=matrix, rounding=np.insert(design.rounding, -1, [rounding] * len(columns))
    )


def _refit(design: Design) -> tuple[float, int]:
    """The sum of squared residuals, zero after a perfect fit, and its degrees of freedom, which may be zero too."""
    check_deadline()
    factored, absorber, *_ = factor_design(design)
    solution = factored.solve(range(len(design.matrix) - 1))
    parameters = len(solution.kept) + (0 if absorber is None else absorber.effects.parameters)
    return 0.0 if solution.perfect else float(solution.ssr), max(design.nobs - parameters, 0)
