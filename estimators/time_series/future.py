"""The regressors in the periods that a forecast covers."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.core.report.new_rows import NewRows
from estimators.core.report.predictor import Predictor
from estimators.core.report.responses import Mean
from estimators.data.column import Column, Level
from estimators.data.comparison import on_common_labels
from estimators.data.labels import in_calendar_order
from estimators.data.matching import KINDS, conformed, level_places, template_of
from estimators.data.subtables import subtable
from estimators.data.table import Data, Table, as_table
from estimators.data.timeline import Timeline
from estimators.errors import EstimandError, InvalidData, InvalidRequest, UnknownColumn
from estimators.formula.definitions import columns_read, definitions_in, spelt_out
from estimators.formula.design import Design
from estimators.formula.encoding import Encoding, variable_of
from estimators.formula.evaluate import lag_of
from estimators.formula.parser import parse_expression
from estimators.formula.sample import Sample, SampleSpec
from estimators.formula.syntax import Call, Name, Node, children, label, names_in
from estimators.notes import counted

# A column that counts the periods of past and future rows alike. No expression can name it.
_PERIOD = "`period`"
# One that gives rows to a future with no other column.
_STEP = "`step`"


@dataclass(frozen=True, slots=True)
class Future:
    """`values` (k, horizon) are the columns at each step. `times` names the steps, if the series has a `time`."""

    values: Floats
    times: list[Level | None] | None


def future_of(design: Design, encoding: Encoding, future: Data | None, horizon: int) -> Future:
    """The columns of `encoding` in the `horizon` periods after the last row of the design's sample, of one series.

    They come from `future`, or else from the table and its calendar. Lags reach back into the table, and categories,
    defined columns and functions of a column are the fit's.
    """
    sample = design.sample
    if future is not None and not encoding.factors:
        raise InvalidRequest("future holds values of regressors, and the model has none. Remove it.", field="future")
    if not (encoding.factors and horizon):
        return Future(np.ones((len(encoding.columns), horizon)), _times(sample, sample.timeline, horizon))
    sample.table.require_single()
    if future is None:
        return _from_data(design, encoding, horizon)
    try:
        return _from_table(design, encoding, as_table(future), horizon)
    except EstimandError as error:
        error.field = "future"
        error.message = f"In future: {error.message}"
        raise


def _from_data(design: Design, encoding: Encoding, horizon: int) -> Future:
    sample = design.sample
    if sample.table.window is not None:
        sample.table.window.reach(horizon)
    rows, steps = _rows_of_series(sample)
    terms = (spelt_out(variable_of(factor.node), sample.table) for factor in encoding.factors)
    if steps[-1] <= 0 and all(_is_known(term, sample, horizon) for term in terms):
        # Where the calendar cannot name the steps, a term that reads their times gets the error below.
        with suppress(InvalidData, UnknownColumn):
            return _from_table(design, encoding, _bare_steps(sample, horizon), horizon)
    rows = _at_each_step(sample, rows, steps, horizon, "The data has")
    values = _evaluated(sample, encoding, rows)
    return Future(values, _times(sample, sample.timeline, horizon))


def _is_known(node: Node, sample: Sample, steps: int) -> bool:
    """Whether the calendar and the past give its value so many steps ahead."""
    if isinstance(node, Name):
        return steps <= 0 or sample.table.find(node.name) == sample.table.find(sample.spec.time or "")
    if isinstance(node, Call) and node.function == "L":
        return _is_known(node.first, sample, steps - lag_of(node))
    return all(_is_known(part, sample, steps) for part in children(node))


def _bare_steps(sample: Sample, horizon: int) -> Table:
    """A future that holds only its periods, with their times where the calendar names them."""
    time, times = sample.timeline.time, _times(sample, sample.timeline, horizon)
    # The offsets of later time stamps are unknown, and so is their local clock.
    if time is None or times is None or None in times or sample.table[time].traits.several_offsets:
        return as_table({_STEP: np.arange(horizon)})
    own, named = sample.table[time], as_table({time: times})
    if own.kind != "date":
        return named
    if own.traits.period is None:
        return as_table({time: np.array(times, dtype="datetime64[us]")})
    first_days = named[time].spread(np.array(named[time].traits.scale))
    return Table([time], lambda _: own.holding(first_days), horizon)


def _from_table(design: Design, encoding: Encoding, future: Table, horizon: int) -> Future:
    sample = design.sample
    predictor = Predictor.of(design, Mean(encoding), None, (), None, ())
    future = _own_rows(sample, predictor.read(future))
    calendar, rows, steps = _placed(sample, future)
    future = subtable(future, _at_each_step(sample, rows, steps, horizon, "There is"))
    absent = _absent_column(sample, encoding, future)
    if predictor.lagged:
        future = _with_the_past(sample, future)
        predictor = replace(predictor, rows=SampleSpec(define=predictor.rows.define, time=_PERIOD), times=None)
    else:
        predictor = replace(predictor, rows=SampleSpec(define=predictor.rows.define))
    try:
        values = _evaluated(predictor.sample(future), encoding, np.arange(horizon))
    except (InvalidData, UnknownColumn) as error:
        # A column may be absent for as long as its lags last.
        raise absent or error from None
    return Future(values, _times(sample, calendar, horizon))


def _last_period(sample: Sample) -> int:
    return int(sample.timeline.periods.max())


def _times(sample: Sample, calendar: Timeline, horizon: int) -> list[Level | None] | None:
    last = _last_period(sample)
    return [calendar.label(last + step) for step in range(1, horizon + 1)] if sample.timeline.time else None


def _rows_of_series(sample: Sample) -> tuple[Ints, Ints]:
    """The table's rows of the sample's entity, and how many periods each lies after the sample's last."""
    whole = sample.scope.ordering.timeline
    own = whole.order
    if whole.entities is not None:
        codes = whole.entities.codes
        own = own[codes[own] == codes[np.searchsorted(whole.rows, sample.rows[0])]]
    return whole.rows[own], whole.periods[own] - _last_period(sample)


def _own_rows(sample: Sample, future: Table) -> Table:
    """Where the data holds several series, `future` may too."""
    spec, table = sample.spec, sample.table
    names = [] if spec.entity is None else [part.strip(" `") for part in spec.entity.split("^")]
    if spec.where is not None and sample.scope.ordering.within_where:
        names += names_in(parse_expression(spec.where))
    own = np.ones(future.rows, dtype=bool)
    for name in names:
        if name in future and name in table and len((fitted := sample.column(Name(name)).distinct()).values) == 1:
            own &= level_places(future[name], fitted) == 0
    return future if own.all() else subtable(future, np.flatnonzero(own))


def _placed(sample: Sample, future: Table) -> tuple[Timeline, Ints, Ints]:
    """A calendar that has the future's periods, its rows, and their steps."""
    spec, fitted, last = sample.spec, sample.scope.ordering.timeline, _last_period(sample)
    if spec.time is not None and spec.time not in future:
        _refuse_other_dates(sample, future)
    if spec.time is None or spec.time not in future or not future.rows:
        return fitted, np.arange(future.rows), np.arange(1, future.rows + 1)
    known = sample.table[spec.time].take(fitted.rows).distinct()
    dated = conformed(future, {spec.time: template_of(known)})
    # Dates that may have the day or the month first have an error of their own.
    dated[spec.time]
    calendar = None
    with suppress(InvalidData):
        calendar = Timeline.of(dated, None, spec.time, spec.frequency, like=known)
    if calendar is None or (len(calendar.rows) and calendar.label(last) != fitted.label(last)):
        raise InvalidData(
            f"'{spec.time}' does not continue the data's calendar, which ends at {fitted.label(last)}. Write the "
            "periods that follow as the data does, or leave the column out if the rows are the steps in order.",
            column=spec.time,
        )
    return calendar, calendar.rows[calendar.order], calendar.periods[calendar.order] - last


def _refuse_other_dates(sample: Sample, future: Table) -> None:
    """Dates under another name would be ignored, and their rows taken as the steps in order."""
    for name in (name for name in future.names if name not in sample.table):
        column = future.stored(name)
        if column.kind == "date" or column.traits.period is not None:
            raise InvalidData(
                f"'{name}' holds periods, and the data's are in '{sample.spec.time}'. Give it that name, or leave it "
                "out if the rows are the steps in order.",
                column=name,
            )


def _at_each_step(sample: Sample, rows: Ints, steps: Ints, horizon: int, source: str) -> Ints:
    """From rows with ascending `steps`."""
    wanted = (steps >= 1) & (steps <= horizon)
    covered = int(np.count_nonzero(steps[wanted] == np.arange(1, np.count_nonzero(wanted) + 1)))
    if covered < horizon:
        time = sample.timeline.time and sample.timeline.label(_last_period(sample) + covered + 1)
        place = "" if time is None else f" ({sample.timeline.time} {time})"
        raise InvalidRequest(
            f"{source} no row for step {covered + 1:,}{place}, and a forecast of {counted(horizon, 'step')} needs "
            f"the regressors at each. Give them in future, or set horizon to {covered:,}.",
            field="future",
        )
    return rows[wanted]


def _with_the_past(sample: Sample, future: Table) -> Table:
    """The future's rows, and then the series' own, for lags to reach. A column that only the past has ends there."""
    table = sample.table
    rows, steps = _rows_of_series(sample)
    past = subtable(table, rows[steps <= 0])
    periods = np.concatenate((np.arange(1.0, future.rows + 1), steps[steps <= 0]), dtype=np.float64)
    defined = {name for name, _ in definitions_in(table)}

    def load(name: str) -> Column:
        if name == _PERIOD:
            return Column("number", periods)
        old = past.stored(name)
        return _appended(name, future[name] if name in future else old.holding(np.full(future.rows, np.nan)), old)

    names = [name for name in table.names if name not in defined or name in future]
    joined = Table([*names, _PERIOD], load, len(periods))
    assert future.origin is not None and past.origin is not None
    joined.origin = np.concatenate((future.origin, past.origin))
    return joined


def _appended(name: str, first: Column, second: Column) -> Column:
    if first.labels is None and second.labels is None:
        return Column(second.kind, np.concatenate((first.local, second.local)), traits=second.traits)
    if first.kind != second.kind or first.labels is None or second.labels is None:
        raise InvalidData(
            f"'{name}' holds {KINDS[first.kind]}, unlike the data's. Send it in the same type.", column=name
        )
    labels, *places = on_common_labels(first, second)
    return in_calendar_order(Column(second.kind, np.concatenate(places), labels))


def _absent_column(sample: Sample, encoding: Encoding, future: Table) -> UnknownColumn | None:
    unknown = [Name(name) for factor in encoding.factors for name in names_in(factor.node) if name not in future]
    for name in sorted(columns_read(unknown, sample.table)[0]):
        if name in sample.table and name not in future:
            return UnknownColumn(f"There is no column '{name}', which the regressors need. Add it.", column=name)
    return None


def _evaluated(sample: Sample, encoding: Encoding, rows: Ints) -> Floats:
    """At these rows of the sample's table, one a step."""
    new = NewRows(sample)
    values = new.matrix(encoding)[:, rows]
    if new.missing[rows].any():
        step = int(np.argmax(new.missing[rows]))
        gaps = ((factor.node, sample.whole(factor.node).missing) for factor in encoding.factors)
        name = next(label(node) for node, missing in gaps if missing is not None and missing[rows[step]])
        raise InvalidData(
            f"'{name}' is missing at step {step + 1:,} of the forecast. Give its value, or set horizon to {step:,}.",
            field="future",
            column=name,
            row=sample.table.row_number(rows[step]),
        )
    for problem in new.problems:
        for position in rows[problem.rows[rows]][:1].tolist():
            error = problem.error(position, sample.table.row_number(position))
            error.message = error.message.replace(", or set on_invalid to 'null'", "")
            raise error
    return values
