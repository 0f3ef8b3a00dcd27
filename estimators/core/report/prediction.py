"""A model's mean at new rows. They are scored a run at a time, so that the memory is that of the answer."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import special

from estimators.arrays import Bools, Floats
from estimators.core.algebra.view import View
from estimators.core.inference.estimates import Estimates
from estimators.core.inference.p_values import critical_value
from estimators.core.records import Interval, Key, Listing, Number
from estimators.core.report.new_rows import NewRows
from estimators.core.report.predictor import Predictor
from estimators.core.report.responses import Mean, Response
from estimators.core.spec import OnInvalid
from estimators.data.column import Column, Level
from estimators.data.groups import Groups, combine
from estimators.data.labels import check_levels
from estimators.data.table import Data, Table
from estimators.errors import InvalidRequest, TooFewObservations, blame
from estimators.formula.curve import Curve
from estimators.formula.sample import variable
from estimators.formula.syntax import Names, as_names, label, names_in
from estimators.formula.terms import Term
from estimators.notes import Note, counted
from estimators.runtime.budget import check_deadline, check_size
from estimators.runtime.threads import parallel_map, row_chunks

_INTERVAL = ("estimate", "std_error", "conf_low", "conf_high")
_OBSERVATION = ("prediction_low", "prediction_high")
_Responses: TypeAlias = Sequence[Callable[[Floats], Response]]


@dataclass(frozen=True, slots=True, kw_only=True)
class Prediction(Interval):
    """The mean at a row of new data; under classical errors, also the interval for a new observation.

    A model with several outcomes has an entry for each `row` and `outcome`. `problem` says why a row could not be
    scored. The columns of `keep` are added under their own names.
    """

    row: Key[int] | None = None
    outcome: Key[Level] | None = None
    prediction_low: Number | None = None
    prediction_high: Number | None = None
    problem: str | None = None


class _Run(NamedTuple):
    """What a run of rows leaves to say: how many are null for each reason, and where each problem is."""

    missing: int
    undetermined: int
    problems: list[tuple[str, Bools]]
    unweighted: bool


def predict(
    predictor: Predictor, estimates: Estimates, data: Data, keep: Names, on_invalid: OnInvalid, level: float
) -> tuple[Listing[Prediction], list[Note]]:
    """A row that the fitted data cannot pin down is NaN. So are errors beside absorbed effects."""
    table = predictor.read(data)
    if table.rows == 0:
        raise TooFewObservations("The data has no rows. Send the rows to predict at.")
    kept = copied_columns(predictor.defined(table), keep)
    if clash := kept.keys() & _own_names(predictor, on_invalid):
        raise InvalidRequest(f"Predictions have their own column '{min(clash)}'. Rename yours.", field="keep")
    outcomes = predictor.mean.outcomes if isinstance(predictor.mean, Mean) else None
    width = 1 if outcomes is None else len(outcomes.values)
    names = _INTERVAL if predictor.variance is None else _INTERVAL + _OBSERVATION
    check_size(len(names), table.rows * width)
    out = {name: np.empty((table.rows, width)) for name in names}
    # A lag, or a group of alternatives, may reach any other row.
    grouped = isinstance(predictor.mean, Mean) and predictor.mean.group is not None
    chunks = [(0, table.rows)] if predictor.lagged or grouped else row_chunks(table.rows)
    scorer = _Scorer(predictor, estimates.filled(), critical_value(level, estimates.df), on_invalid)

    def score(chunk: tuple[int, int]) -> _Run:
        with np.errstate(all="ignore"):
            return scorer.run(table.part(*chunk), chunk[0], {name: out[name][slice(*chunk)] for name in names})

    runs = parallel_map(score, chunks, table.rows * len(estimates.names))
    extra = {"problem": _problems(runs, chunks)} | kept if on_invalid == "null" else kept
    columns = {name: values.ravel() for name, values in out.items()}
    if outcomes is None:
        return Listing(Prediction, **columns, **extra), list(_notes(predictor, runs))
    rows, places = np.divmod(np.arange(table.rows * width), width)
    extra = {name: column.take(rows) for name, column in extra.items()}
    listed = Listing(Prediction, row=rows + 1, outcome=outcomes.take(places), **columns, **extra)
    return listed, list(_notes(predictor, runs))


def copied_columns(table: Table, keep: Names) -> dict[str, Column]:
    """The columns that `keep` names. As ids, they must not have lost a spelling."""
    with blame("keep"):
        names = [table.find(name) or name for name in as_names(keep)]
        columns = {name: table.as_sent(name) or table[name] for name in names}
        for name, column in columns.items():
            if column.traits.merged is not None:
                raise column.traits.merged.error(name)
        return columns


def _own_names(predictor: Predictor, on_invalid: OnInvalid) -> set[str]:
    names = {*_INTERVAL, *_OBSERVATION}
    if isinstance(predictor.mean, Mean) and predictor.mean.outcomes is not None:
        names |= {"row", "outcome"}
    return names | {"problem"} if on_invalid == "null" else names


@dataclass(frozen=True)
class _Scorer:
    """`estimates` hold dropped coefficients at zero."""

    predictor: Predictor
    estimates: Estimates
    critical: Number
    on_invalid: OnInvalid

    def run(self, table: Table, start: int, out: Mapping[str, Floats]) -> _Run:
        """Fill `out`, (m, J) each, for the m rows that follow the first `start`."""
        rows, mean = NewRows(self.predictor.sample(table)), self.predictor.mean
        loose = self._curve(rows, mean, out) if isinstance(mean, Curve) else self._index(rows, mean, out)
        unweighted = self.predictor.variance is not None and self._new_observations(rows, out)
        if self.on_invalid == "refuse":
            rows.refuse(start)
        void, problems = rows.missing.copy(), []
        for problem in rows.problems:
            problems.append((problem.text, problem.rows & ~void))
            void |= problem.rows
        if (overflows := np.isinf(out["estimate"]).any(axis=1) & ~void).any():
            problems.append(("The mean is too large to hold.", overflows))
            void |= overflows
        # A response has no value where a row's limits cross.
        loose = (loose | np.isnan(out["estimate"][:, 0])) & ~void
        void |= loose
        for values in out.values() if void.any() else ():
            values[void] = np.nan
        return _Run(int(rows.missing.sum()), int(loose.sum()), problems, unweighted)

    def _index(self, rows: NewRows, mean: Mean, out: Mapping[str, Floats]) -> Bools:
        """Returns the rows that are undetermined."""
        predictor, x = self.predictor, rows.matrix(mean.encoding)
        codes = [rows.codes(effect) for effect in predictor.effects]
        estimates = self.estimates.select(range(mean.parameters))
        if mean.group is not None:
            return self._in_groups(rows, mean.group, x, estimates, out)
        index = mean.coefficients(estimates.values) @ x
        if mean.offset is not None:
            index += rows.numbers(mean.offset)
        for effect, levels in zip(predictor.effects, codes, strict=True):
            index += rows.shift(effect, levels)
        responses = mean.responses(estimates.values, rows.numbers)
        if mean.is_probability:
            self._several(mean, responses, index, x, estimates, out)
        else:
            self._single(responses, index, x, estimates, out)
        assert predictor.identification is not None
        return predictor.identification.undetermined(x, codes) | np.isnan(np.atleast_2d(index)).any(axis=0)

    def _single(
        self, responses: _Responses, index: Floats, x: Floats, estimates: Estimates, out: Mapping[str, Floats]
    ) -> None:
        """The interval is the index's, taken through the response, so it stays inside the range of the mean."""
        [response] = responses
        centre = response(index)
        if centre.ancillary:
            # An ancillary parameter counts as the move in the index that would change the mean as much.
            moves = (np.where(centre.slope > 0, change / centre.slope, 0) for change, _ in centre.ancillary.values())
            x = np.vstack((x, *moves))
        errors = np.nan if self.predictor.effects else estimates.transformed((), index, x.T).std_errors
        low, high = (response(index + sign * self.critical * errors).mean for sign in (-1, 1))
        for name, values in zip(_INTERVAL, (centre.mean, centre.slope * errors, low, high), strict=True):
            out[name][:, 0] = values

    def _several(
        self,
        mean: Mean,
        responses: _Responses,
        index: Floats,
        x: Floats,
        estimates: Estimates,
        out: Mapping[str, Floats],
    ) -> None:
        check_size(mean.parameters, x.shape[-1])
        for outcome, response in enumerate(responses):
            check_deadline()
            found, gradient = response(index), np.zeros((mean.parameters, x.shape[-1]))
            slopes = [found.slope] if mean.reference is None else np.delete(found.slope, mean.reference, axis=0)
            for equation, slope in enumerate(slopes):
                np.multiply(x, slope, out=gradient[equation * len(x) : (equation + 1) * len(x)])
            for place, (derivative, _) in found.ancillary.items():
                gradient[len(x) + place] = derivative
            self._probabilities(found.mean, gradient, estimates, out, outcome)

    def _in_groups(
        self, rows: NewRows, group: Term, x: Floats, estimates: Estimates, out: Mapping[str, Floats]
    ) -> Bools:
        """A row with a missing value is no alternative. One that cannot be scored leaves its group undetermined."""
        columns = {label(node): rows.column(node) for node in group}
        for name, column in columns.items():
            check_levels(name, column)
        # The rows with a missing value make a group of their own.
        keys = {name: Column("number", np.where(rows.missing, np.inf, own.values)) for name, own in columns.items()}
        groups = combine([Groups.of(name, column) for name, column in keys.items()])
        # Only differences within a group count.
        x = x - x[:, groups.examples[groups.codes]]
        index, tops = estimates.values @ x, np.full(groups.count, -np.inf)
        np.maximum.at(tops, groups.codes, index)
        odds = np.exp(index - tops[groups.codes])
        shares = odds / groups.totals(odds)[groups.codes]
        gradient = shares * (x - View.of(x).group_sums(groups, shares)[:, groups.codes])
        self._probabilities(shares, gradient, estimates, out, 0)
        assert self.predictor.identification is not None
        loose = self.predictor.identification.undetermined(x, ())
        for problem in rows.problems:
            loose |= problem.rows
        return groups.totals(loose.astype(np.float64))[groups.codes] > 0

    def _probabilities(
        self, shares: Floats, gradient: Floats, estimates: Estimates, out: Mapping[str, Floats], outcome: int
    ) -> None:
        """Intervals come from the log odds, so they stay between zero and one."""
        errors = estimates.transformed((), shares, gradient.T).std_errors
        half = self.critical * errors / (shares * (1 - shares))
        low, high = (special.expit(special.logit(shares) + sign * half) for sign in (-1, 1))
        for name, values in zip(_INTERVAL, (shares, errors, low, high), strict=True):
            out[name][:, outcome] = values

    def _curve(self, rows: NewRows, curve: Curve, out: Mapping[str, Floats]) -> Bools:
        """A row at which the formula is undefined counts as missing."""
        mean, slopes = curve.on(rows.column, rows.table.rows).at(self.estimates.values)
        rows.missing |= ~np.isfinite(mean)
        errors = self.estimates.transformed((), mean, slopes.T).std_errors
        half = self.critical * errors
        for name, values in zip(_INTERVAL, (mean, errors, mean - half, mean + half), strict=True):
            out[name][:, 0] = values
        return np.zeros(len(mean), dtype=bool)

    def _new_observations(self, rows: NewRows, out: Mapping[str, Floats]) -> bool:
        """Under analytic weights their variance depends on their own. Returns whether the data lacks those."""
        spec, precisions, unweighted = self.predictor.rows, np.ones(1), False
        if spec.weights is not None and spec.weight_type == "analytic":
            node = variable(rows.table, spec.weights)
            unweighted = not all(name in rows.table for name in names_in(node))
            # A row without its weight still has a mean.
            precisions = np.zeros(1) if unweighted else rows.sample.whole(node).numbers(spec.weights)
        variance = self.predictor.variance / np.where(precisions > 0, precisions, np.nan)
        half = self.critical * np.sqrt(out["std_error"] ** 2 + variance[:, None])
        np.subtract(out["estimate"], half, out=out["prediction_low"])
        np.add(out["estimate"], half, out=out["prediction_high"])
        return unweighted


def _problems(runs: list[_Run], chunks: list[tuple[int, int]]) -> Column:
    texts = sorted({text for run in runs for text, _ in run.problems})
    values = np.full(chunks[-1][1], np.nan)
    for run, chunk in zip(runs, chunks, strict=True):
        for text, rows in run.problems:
            values[slice(*chunk)][rows] = texts.index(text)
    return Column("text", values, texts)


def _notes(predictor: Predictor, runs: list[_Run]) -> Iterator[Note]:
    yield from predictor.notes
    if predictor.effects:
        message = "Predictions have null errors, which would leave out the uncertainty of the absorbed effects."
        yield Note("prediction_errors_omitted", message)
    if count := sum(run.undetermined for run in runs):
        yield Note(
            "not_estimable", f"The fitted data does not determine the mean in {counted(count, 'row')} of predict."
        )
    if count := sum(run.missing for run in runs):
        nonlinear = isinstance(predictor.mean, Curve)
        cause = "where the formula is missing or undefined" if nonlinear else "with missing values"
        yield Note("rows_dropped", f"Predictions are null in {counted(count, 'row')} {cause}.")
    if count := sum(int(rows.sum()) for run in runs for _, rows in run.problems):
        yield Note("invalid_rows", f"Predictions are null in {counted(count, 'row')} that cannot be scored.")
    if any(run.unweighted for run in runs):
        message = "Intervals for a new observation are null: they need its weight, as a column of predict."
        yield Note("prediction_errors_omitted", message)
