"""Periods follow the calendar, time stamps are instants, and row order is time only when nothing says otherwise."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from pytest import approx

from estimators.errors import InvalidData
from estimators.regression import diagnostics, ols
from estimators.statistics import describe
from estimators.time_series import arima, unit_root
from tests.data.samples import read, written
from tests.data_makers import codes
from tests.inputs.samples import csv, estimates, kept, notes, parquet, slope, stata, table

MONTHS = pd.date_range("2010-07-01", periods=18, freq="MS")
QUARTERS = pd.period_range("2008Q3", periods=18, freq="Q")
WEEKS = pd.date_range("2009-11-02", periods=18, freq="7D")
SPELLINGS = {
    "2011m9": [f"{day.year}m{day.month}" for day in MONTHS],
    "Sep-11": list(MONTHS.strftime("%b-%y")),
    "2011 SEP": list(MONTHS.strftime("%Y %b").str.upper()),
    "2011-09": list(MONTHS.strftime("%Y-%m")),
    "Q1 2012": [f"Q{period.quarter} {period.year}" for period in QUARTERS],
    "2010-W05": list(WEEKS.strftime("%G-W%V")),
    "2009-10": [f"{year}-{(year + 1) % 100:02d}" for year in range(1995, 2013)],
    "2011w3": [f"{2010 + week // 52}w{week % 52 + 1}" for week in range(40, 58)],
}


def autoregression(frame):
    return slope(frame.y.to_numpy()[1:], frame.y.to_numpy()[:-1])


@pytest.mark.parametrize("cutoff", SPELLINGS)
def test_periods_follow_the_calendar(send, cutoff):
    frame = table(t=SPELLINGS[cutoff])
    shuffled = frame.sample(frac=1, random_state=1)
    later = 18 - SPELLINGS[cutoff].index(cutoff)
    assert kept(send, csv(shuffled), f"t >= '{cutoff}'") == later
    assert describe(shuffled, variables="y", where=f"'{cutoff}' <= t").nobs == later
    assert estimates(send(csv(shuffled), formula="y ~ L(y, 1)", time="t"))["L(y,1)"] == approx(autoregression(frame))
    twice = csv(pd.concat([shuffled, shuffled.assign(y=shuffled.x)]))
    assert list(estimates(send(twice, formula="y ~ 0 + C(t)"))) == [f"C(t)[{label}]" for label in frame.t]
    assert "compared with a number" in kept(send, csv(frame), "t >= 2011", 422)


def test_periods_are_equal_across_spellings(send):
    content = csv(table(m=["2011m9", "Sep-11", "2011m10", "2011m12", "2012m1", "NA"]))
    counts = {"m == '2011-09'": 2, "m == '2011Q4'": 2, "m <= '2011'": 4, "m > '2011Q3'": 3, "m >= '2011-10-01'": 3}
    assert {where: kept(send, content, where) for where in counts} == counts
    answer = send(content, formula="y ~ C(m, ref='Oct 2011')", predict={"m": ["Jan-12"]})
    assert list(estimates(answer))[1:] == ["C(m)[2011m9]", "C(m)[2011m12]", "C(m)[2012m1]"]
    assert answer["predictions"][0]["estimate"] == approx(table(m=range(6)).y[4])


def test_what_is_not_all_periods_is_not_ordered_as_text(send):
    assert "'Total'" in kept(send, csv(table(m=["2011m9", "2011m10", "Total", "Total"])), "m >= '2011m9'", 422)
    days = csv(table(d=list(pd.date_range("2021-01-01", periods=60).strftime("%b-%d"))))
    assert send(days, 422, formula="y ~ L(y, 1)", time="d")["code"] == "invalid_data"


@pytest.mark.parametrize(("style", "frequency", "first"), [("tm", "MS", "2010m7"), ("tq", "QS", "2010q3")])
def test_statas_periods(send, style, frequency, first):
    frame = table(t=pd.date_range("2010-07-01", periods=12, freq=frequency), count=range(12))
    content = stata(frame, convert_dates={"t": style})
    assert [kept(send, content, where) for where in (f"t > '{first}'", "t > '2010-07-01'")] == [11, 11]
    assert read(content)["t"][0] == first
    for where in ("t >= 606", "t >= count", "t + 6 > t"):
        assert "read.types" in kept(send, content, where, 422)
    count = {"tm": 606, "tq": 202}[style]
    assert kept(send, content, f"t >= {count} + 6", read={"types": {"t": "number"}}) == 6


def test_statas_weeks_are_52_a_year(send):
    starts = [pd.Timestamp(2009 + week // 52, 1, 1) + pd.Timedelta(weeks=week % 52) for week in range(45, 60)]
    content = stata(frame := table(t=starts), convert_dates={"t": "tw"})
    assert estimates(send(content, formula="y ~ L(y, 1)", time="t"))["L(y,1)"] == approx(autoregression(frame))
    assert kept(send, content, "t >= '2010w1'") == 8


def test_a_stata_date_of_zero_is_never_treated(send):
    months, starts = np.tile(MONTHS[:6], 6), np.repeat([MONTHS[3]] * 3 + [pd.Timestamp("1960-01-01")] * 3, 6)
    frame = table(id=np.repeat(range(6), 6), t=months, first=starts)
    fields = {"path": "causal/event-study", "outcome": "y", "entity": "id", "time": "t", "first_treated": "first"}
    answer = send(stata(frame, convert_dates={"t": "tm", "first": "tm"}), **fields)
    assert answer["cohort_sizes"] == {"2010m10": 3, "never": 3}
    texts = frame.assign(t=frame.t.dt.strftime("%b-%y"), first=np.where(frame.id < 3, "2010m10", "0"))
    assert send(csv(texts), **fields)["att"]["estimate"] == approx(answer["att"]["estimate"])


def test_dates_moved_by_days_still_compare_with_dates():
    frame = table(start=MONTHS[:4], end=MONTHS[:4] + pd.to_timedelta([10, 20, 40, 50], "D"))
    assert [describe(frame, where=where).nobs for where in ("end >= start + 30", "end - start >= 30")] == [2, 2]


HOURS = table(ts=pd.date_range("2022-03-26 12:00", periods=40, freq="h", tz="Europe/Paris"))


@pytest.mark.parametrize("write", [csv, parquet])
def test_time_stamps_are_instants(send, write):
    answer = send(write(HOURS[::-1]), formula="y ~ L(y, 1)", time="ts")
    assert (answer["nobs"], estimates(answer)["L(y,1)"]) == (39, approx(autoregression(HOURS)))
    assert ols(HOURS, "y ~ L(y, 1)", time="ts").nobs == 39
    instant, local = pd.Timestamp("2022-03-27 06:00", tz="UTC"), pd.Timestamp("2022-03-27 06:00", tz="Europe/Paris")
    assert kept(send, write(HOURS), "ts >= '2022-03-27T06:00Z'") == (HOURS.ts >= instant).sum()
    assert kept(send, write(HOURS), "ts >= '2022-03-27 06:00'") == (HOURS.ts >= local).sum()


def test_each_stamp_has_its_own_local_time(send):
    content = csv(table(ts=["2024-06-10T09:00+09:00", "2024-06-10T00:00Z", "2024-06-09T20:00-04:00"]))
    assert [kept(send, content, f"ts >= '2024-06-10T00:00{zone}'") for zone in ("", "Z")] == [2, 3]


def test_stamps_at_one_time_of_day_step_as_dates():
    frame = table(ts=pd.date_range("2022-03-01 16:00", periods=40, freq="D", tz="America/New_York"))
    assert ols(frame, "y ~ L(y, 1)", time="ts").nobs == 39


def test_forecasts_of_stamps_keep_the_last_offset():
    assert arima(HOURS, "y", time="ts", order=[1, 0, 0], horizon=1).forecast[0].time == "2022-03-28T05:00+02:00"


def test_a_short_year_may_come_first(send):
    days = pd.date_range("2021-12-20", periods=30)
    content = csv(frame := table(d=days.strftime("%y-%m-%d")))
    assert "date_ymd" in send(content, 422, formula="y ~ L(y, 1)", time="d")["detail"]
    answer = send(content, formula="y ~ L(y, 1)", time="d", read={"types": {"d": "date_ymd"}})
    assert estimates(answer)["L(y,1)"] == approx(autoregression(frame))
    assert read(csv(table(d=days.strftime("%d/%m/%y"))))["d"][0] == "2021-12-20"


def test_counted_dates():
    types = {"a": "date_serial", "b": "date_epoch_ms"}
    assert read("a,b\n44197.5,1609459200000\n", types=types) == {"a": ["2021-01-01T12:00"], "b": ["2021-01-01"]}
    with pytest.raises(InvalidData, match="no date_serial"):
        read("a,b\n1609459200000,1\n", types=types)


def test_pandas_periods_and_sparks_stamps_keep_their_dates():
    frame = pd.DataFrame({"year": pd.period_range("2020", periods=2, freq="Y")})
    for content in (parquet(frame), written(frame.to_feather)):
        assert read(content) == {"year": ["2020-01-01", "2021-01-01"]}
    far = pa.table({"end": np.array(["9999-12-31"], "datetime64[ms]")})
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    assert read(written(lambda file: pyarrow.parquet.write_table(far, file, **options))) == {"end": ["9999-12-31"]}


WEEKDAYS = table(d=pd.bdate_range("2023-01-02", periods=70))


def test_trading_days_follow_one_another_but_for_a_long_gap():
    holidays = WEEKDAYS.drop(index=[5, 20, 21])
    result = ols(holidays, "y ~ L(y, 1)", time="d")
    assert result.coefficients["L(y,1)"].estimate == approx(autoregression(holidays))
    assert "trading_days" in codes(result) and "trading_days" not in codes(ols(holidays, "y ~ x", time="d"))
    assert [ols(WEEKDAYS.drop(index=range(30, 30 + gap)), "D(y) ~ 1", time="d").nobs for gap in (10, 11)] == [59, 57]
    assert ols(WEEKDAYS, "D(y) ~ 1", time="d", frequency="day").nobs == 56


@pytest.mark.parametrize("frequency", [None, "consecutive"])
def test_rows_left_out_of_one_series_are_no_periods(frequency):
    gaps = WEEKDAYS.assign(y=WEEKDAYS.y.cumsum().mask(WEEKDAYS.index.isin([9, 33])))
    with pytest.raises(InvalidData, match=r"not is_missing\(y\)"):
        unit_root(gaps, "y", time="d", frequency=frequency)
    options = {"time": "d", "frequency": frequency, "lags": 1}
    expected = unit_root(gaps.dropna(), "D(y)", **options).tests["adf"].statistic
    for variable, lines in (("D(y)", []), ("change", ["change = D(y)"])):
        found = unit_root(gaps, variable, define=lines, where="not is_missing(y)", **options)
        assert found.tests["adf"].statistic == approx(expected)


PANEL = table(id=np.repeat(range(8), 5), wave=np.tile(range(5), 8))


@pytest.mark.parametrize(
    "fields",
    [
        {"formula": "D(y) ~ D(x)", "cluster": "id"},
        {"formula": "y ~ L(x, 1) | id"},
        {"formula": "y ~ before", "define": "before = L(x, 1)", "cluster": "id"},
        {"formula": "y ~ x | id", "vcov": "hac"},
    ],
)
def test_row_order_is_no_time_beside_groups(fields):
    with pytest.raises(InvalidData, match="entity and time"):
        ols(PANEL, **fields)
    assert ols(PANEL, **fields, entity="id", time="wave").nobs in (32, 40)
    assert ols(PANEL, **fields, frequency="consecutive").nobs in (39, 40)


@pytest.mark.parametrize(
    "times",
    [MONTHS.strftime("%Y-%m-%d"), MONTHS.strftime("%m/%d/%Y"), SPELLINGS["Q1 2012"], list(range(1990, 2008))],
    ids=["iso", "ambiguous", "quarters", "years"],
)
def test_a_table_that_runs_backwards_needs_its_time(send, times):
    frame = table(year=times)
    assert "runs backwards" in send(csv(frame[::-1]), 422, formula="D(y) ~ 1")["detail"]
    assert send(csv(frame), formula="D(y) ~ 1")["nobs"] == 17
    assert send(csv(frame[::-1]), path="regression/diagnostics", formula="y ~ x")["nobs"] == 18


def test_years_that_start_again_are_noted():
    assert "row_order" in codes(ols(PANEL.assign(year=PANEL.wave + 2000), "D(y) ~ 1"))
    assert "row_order" not in codes(diagnostics(PANEL.assign(year=PANEL.wave + 2000), "y ~ x", cluster="id"))


def test_stacked_series(post):
    stacked = pd.concat([PANEL.assign(series="gdp"), PANEL.assign(series="cpi", y=PANEL.x)])
    expected = ols(PANEL, "y ~ L(y, 1)", entity="id", time="wave").coefficients["L(y,1)"].estimate
    fields = {"data": stacked, "time": "wave", "where": "series == 'gdp' and L(x, 1) < 99"}
    answer = post("regression/ols", formula="y ~ before", define="before = L(y, 1)", entity="id", **fields)
    assert estimates(answer)["before"] == approx(expected) and "lags_within_where" in notes(answer)
    answer = post("regression/ols", formula="y ~ L(y, 1)", entity="id^series", **fields)
    assert estimates(answer)["L(y,1)"] == approx(expected) and "lags_within_where" not in notes(answer)
    fields = {"data": stacked, "time": "wave", "formula": "y ~ L(y, 1)"}
    assert "id^series" in post("regression/ols", 422, entity="id", **fields)["detail"]
    assert post("panel/fixed-effects", entity="id^series", **fields)["vcov"]["clusters"] == {"id^series": 16}


@pytest.mark.parametrize("times", [list(MONTHS.strftime("%Y-%m-%d")), SPELLINGS["2011m9"]])
def test_a_word_among_the_times_is_refused(post, times):
    fields = {"data": table(t=[*times[:9], "Average", *times[9:]]), "formula": "y ~ x", "time": "t"}
    assert "row 10 holds 'Average'" in post("regression/ols", 422, **fields)["detail"]
    assert post("regression/ols", read={"missing": {"t": ["Average"]}}, **fields)["nobs"] == 18


def test_a_quoted_day_covers_its_hours(send):
    content = csv(table(t=pd.date_range("2024-06-09", periods=72, freq="h")))
    counts = [kept(send, content, f"t {operator} '2024-06-10'") for operator in ("<", "<=", "==", ">=", ">")]
    assert counts == [24, 48, 24, 48, 24]
    assert kept(send, content, "t <= '2024-06-10T00:00'") == 25


@pytest.mark.parametrize(
    "periods", [{"date": pd.date_range("2001", periods=12, freq="YE")}, {"year": range(2001, 2013)}]
)
def test_series_that_take_turns_do_not_lag_into_each_other(periods):
    [(name, values)] = periods.items()
    frame = table(**{name: np.repeat(values, 2)}, firm=["a", "b"] * 12)
    with pytest.raises(InvalidData, match="repeats in row 2"):
        ols(frame, "y ~ L(y, 1)", where="firm == 'a'")
    fit = ols(frame, "y ~ L(y, 1)", where="firm == 'a'", time=name)
    assert fit.coefficients["L(y,1)"].estimate == approx(autoregression(frame[frame.firm == "a"]))


@pytest.mark.parametrize(
    "dates",
    [
        {"date": list(MONTHS.strftime("%Y%m%d").astype(int))},
        {"Date": list(MONTHS.strftime("%Y%m").astype(int))},
        {"date": [f"{period.year}:{period.quarter}" for period in QUARTERS]},
        {"t": MONTHS, "released": [pd.Timestamp("2024-01-05")] * 18},
    ],
)
def test_newest_first_is_refused_however_the_dates_are_written(dates):
    frame = table(**dates)
    assert ols(frame, "y ~ L(y, 1)").coefficients["L(y,1)"].estimate == approx(autoregression(frame))
    with pytest.raises(InvalidData, match="runs backwards"):
        ols(frame[::-1], "y ~ L(y, 1)")


def test_an_unnamed_index_of_dates_is_a_column():
    frame = table(t=MONTHS).set_index("t").rename_axis(None)
    with pytest.raises(InvalidData, match="'index' runs backwards"):
        ols(frame[::-1], "y ~ L(y, 1)")
    assert ols(frame[::-1], "y ~ L(y, 1)", time="index").coefficients[1].estimate == approx(autoregression(frame))


def test_trading_days_of_the_east_are_known_in_utc():
    days = pd.bdate_range("2024-01-08", periods=40, tz="Asia/Tokyo").tz_convert("UTC")
    fit = ols(table(t=days), "y ~ L(y, 1)", time="t")
    assert fit.nobs == 39 and "trading_days" in {note.code for note in fit.notes}


def test_months_written_as_serial_days_name_their_type(send):
    frame = table(t=(MONTHS - pd.Timestamp("1899-12-30")).days)
    assert "date_serial" in send(csv(frame), 422, formula="y ~ L(y, 1)", time="t")["detail"]
    answer = send(csv(frame), read={"types": {"t": "date_serial"}}, formula="y ~ L(y, 1)", time="t")
    assert estimates(answer)["L(y,1)"] == approx(autoregression(frame))
