from dataclasses import astuple
from importlib import resources

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose

from estimators.causal import event_study
from estimators.data.table import Table
from estimators.errors import EstimandError
from estimators.regression import ols
from tests.data_makers import codes, seeds, table_of

FIELDS = {"outcome": "sales", "entity": "store", "time": "year", "first_treated": "first_year"}
METHODS = ["callaway_santanna", "sun_abraham", "twfe"]
ALL = pd.read_csv(resources.files("service.data") / "bundled" / "rollout.csv").assign(
    w=lambda d: 1 + d.store % 3 + d.year % 2 * (d.store % 5) / 2,
    x=lambda d: d["size"] + np.sin(d.store * d.year) / 2,
    region=lambda d: d.store % 4,
    chain=lambda d: d.store % 30,
    # No treated store is in zone 2.
    zone=lambda d: np.where(d.first_year.isna() & (d.store % 5 == 0), 2, d.store % 2),
)
ADOPTERS, GAPS, HOLES = ALL.dropna(), ALL[~ALL.year.isin([2012, 2015])], ALL[(7 * ALL.store + 3 * ALL.year) % 11 != 0]
NOT_YET, ADJUSTED = {"control": "not_yet"}, {"covariates": "x", "weights": "w"}
DUMMY, WAVES = {"first_treated": None, "treatment": "on"}, {"repeated_cross_sections": True, "entity": None}
IMPUTATION, SUN = {"method": "imputation"}, {"method": "sun_abraham"}


def switched(data):
    return data.assign(on=(data.year >= data.first_year) * 1)


def study(data=ALL, **options):
    return event_study(data, **FIELDS | options)


def figures(result):
    return np.vstack([table_of(result), [result.att.estimate, result.att.std_error]])


# The estimate and error of event[-2], att and cohort[2016], from R's did 2.5.1 and fixest 0.14.2.
FROM_R = [
    (ALL, {}, [(0.36339259, 0.40740236), (8.44510519, 0.54897685), (7.16488, 0.58560068)]),
    (ALL, NOT_YET, [(0.35373957, 0.39834209), (8.46633337, 0.53354912), (7.23888952, 0.55753217)]),
    (
        ALL,
        {"covariates": ["x", "C(region)"]},
        [(0.34444181, 0.40695129), (8.41059798, 0.53814614), (7.23192761, 0.6182638)],
    ),
    (ALL, {"weights": "w"}, [(0.54121805, 0.40376407), (8.20167141, 0.55885878), (6.68536917, 0.65047547)]),
    (
        ALL,
        {"covariates": ["x", "size"], "weights": "w", **NOT_YET},
        [(0.57340695, 0.40262293), (8.37573689, 0.52936923), (7.03032224, 0.61690885)],
    ),
    (ADOPTERS, NOT_YET, [(0.3738, 0.55735964), (6.27546667, 0.46457392), (4.542, 0.7053465)]),
    (GAPS, {}, [(0.20077778, 0.3305395), (8.215, 0.61155198), (6.16674667, 0.64203597)]),
    (GAPS, NOT_YET, [(0.20077778, 0.3305395), (8.20608199, 0.60005593), (6.19008952, 0.6216391)]),
    (
        ALL,
        {"covariates": ["size", "C(zone)"]},
        [(0.28494773, 0.41969612), (8.34557275, 0.52847151), (7.20569261, 0.63145475)],
    ),
    (ALL, {"cluster": "chain"}, [(0.36339259, 0.42675709), (8.44510519, 0.53364592), (7.16488, 0.58575552)]),
    (ALL, {"method": "sun_abraham"}, [(0.36339259, 0.41059937), (8.44510519, 0.39059359), (7.16488, 0.59708814)]),
    (
        HOLES,
        {"method": "sun_abraham", **ADJUSTED},
        [(0.53637809, 0.46749392), (8.14995051, 0.37252868), (6.66765775, 0.68005837)],
    ),
    (ALL, {"method": "twfe"}, [(0.61791947, 0.39281493), (8.58160523, 0.37960261)]),
    (HOLES, {"method": "twfe", **ADJUSTED}, [(0.72735963, 0.45140082), (8.3416297, 0.38578924)]),
]


@pytest.mark.parametrize(("data", "options", "expected"), FROM_R)
def test_estimates_and_errors_match_r(data, options, expected):
    result = study(data, **options)
    rows = result.coefficients["event[-2]"], result.att, result.cohorts["cohort[2016]"]
    assert_allclose([(row.estimate, row.std_error) for row in rows][: len(expected)], expected, rtol=1e-7)


@pytest.mark.parametrize("options", [{}, ADJUSTED])
def test_an_unbalanced_cell_uses_the_entities_seen_in_both_its_periods(options):
    data = HOLES[HOLES.first_year.isna() | (HOLES.first_year == 2016)]
    result = study(data, **options)
    for year in (2012, 2018):
        pair = data[data.year.isin([year, 2015])]
        pair = pair[pair.groupby("store").year.transform("size") == 2]
        # On two periods in order, the effect is the later less the earlier.
        alone = study(pair.assign(first_year=pair.first_year * 0 + max(year, 2015)), **options).att
        row = result.coefficients[f"event[{year - 2016}]"]
        assert_allclose([row.estimate * np.sign(year - 2015), row.std_error], [alone.estimate, alone.std_error])
    assert "unbalanced_panel" in codes(result)


@settings(max_examples=4)
@given(seeds)
@pytest.mark.parametrize("method", METHODS)
def test_order_labels_and_units_change_nothing(method, seed):
    other = HOLES.assign(store="s" + HOLES.store.astype(str), x=1e4 * HOLES.x + 1e7, w=HOLES.w / 1e3)
    results = (study(data, method=method, **ADJUSTED) for data in (other.sample(frac=1, random_state=seed), HOLES))
    moved, plain = (np.delete(figures(result), len(result.event_times), axis=0) for result in results)
    assert_allclose(moved, plain, rtol=1e-7)


def month(number):
    return pd.Period("2019-07", "M") + int(number - 2011)


@pytest.mark.parametrize("data", [ALL, ALL[~ALL.year.isin([2015, 2016, 2018])]])
@pytest.mark.parametrize(
    ("write", "frequency"),
    [
        (lambda year: 5 * year, None),
        (lambda year: year - 2014, None),
        (lambda year: 2000 + (year - 2011) / 4, None),
        (lambda year: pd.Timestamp(int(year), 1, 1), None),
        (lambda year: month(year).end_time.normalize(), None),
        (lambda year: month(year).start_time, "month"),
        (lambda year: month(year).year * 100 + month(year).month, "month"),
        (lambda year: f"Q{int(year) % 4 + 1} {int(year) // 4 + 1500}", None),
    ],
)
def test_event_time_counts_steps_of_any_calendar(data, write, frequency):
    written = data.assign(year=data.year.map(write), first_year=data.first_year.map(write, na_action="ignore"))
    result, plain = study(written, frequency=frequency), study(data)
    assert result.event_times == plain.event_times
    assert_allclose(figures(result), figures(plain))


def test_a_start_between_two_periods_counts_from_the_later():
    assert_allclose(figures(study(ALL.assign(first_year=ALL.first_year - 0.95))), figures(study()))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("never", [0, 9999, np.inf])
def test_never_has_several_spellings(method, never):
    assert_allclose(figures(study(ALL.fillna(never), method=method)), figures(study(method=method)))


@pytest.mark.parametrize("form", ["{:.0f}-06-30", "{:.0f}Q2", "{:.0f}-06"])
def test_zero_means_never_among_dates_and_text(post, form):
    first = ALL.first_year.map(lambda year: 0 if np.isnan(year) else form.format(year))
    answer = post("causal/event-study", data=ALL.assign(year=ALL.year.map(form.format), first_year=first), **FIELDS)
    assert answer["att"]["estimate"] == pytest.approx(study().att.estimate)
    assert answer["cohorts"][0]["term"].startswith(f"cohort[{form.format(2014)}")


@pytest.mark.parametrize("options", [NOT_YET, {"method": "sun_abraham"}, {"method": "twfe"}])
def test_entities_treated_from_the_start_are_dropped_and_never_controls(options):
    always = ALL[ALL.store < 9].assign(store=lambda d: -d.store, first_year=lambda d: 2011 - d.store % 2)
    result = study(pd.concat([ALL, always]), **options)
    assert_allclose(figures(result), figures(study(**options)))
    assert "store -1 (row 1201)" in next(note.message for note in result.notes if note.code == "always_treated")


def test_a_window_only_picks_what_is_reported():
    whole, part = study(), study(window=[-3, 1], include="covariance", hypotheses="event[4] = att")
    assert part.event_times == [-3, -2, 0, 1] and part.covariance.shape == (4, 4)
    assert_allclose(table_of(part), table_of(whole, list(part.estimates.names)))
    assert (part.att, part.tests) == (whole.att, whole.tests)
    assert_allclose(part.hypotheses[0].estimate, whole.coefficients["event[4]"].estimate - whole.att.estimate)
    assert study(window=[-4, 0, 2]).event_times == [-4, 0, 2]


def test_twfe_has_the_tests_jackknife_and_bootstrap_of_its_regression():
    data, options = ALL[ALL.store <= 12], {"vcov": "cluster_jackknife", "bootstrap": {}}
    data = data.assign(e=(data.year - data.first_year).fillna(-1))
    result = study(data, method="twfe", **options)
    leads = ", ".join(f"C(e)[{event}] = 0" for event in result.event_times if -4 < event < 0)
    plain = ols(data, "sales ~ C(e, ref=-1) | store + year", cluster="store", hypotheses=leads, **options)
    assert_allclose(table_of(result), table_of(plain))
    assert_allclose(result.tests["pre_trends"].statistic, plain.hypotheses[0].wald.statistic)
    bootstraps = [[astuple(row.bootstrap) for row in fit.coefficients] for fit in (result, plain)]
    assert_allclose(*np.array(bootstraps, float), rtol=1e-6)


def test_with_two_periods_the_overall_effect_has_the_bootstrap_of_its_one_cell():
    result = study(method="sun_abraham", where="year in [2013, 2014]", bootstrap={"draws": 199, "seed": 1})
    assert astuple(result.att.bootstrap) == pytest.approx(astuple(result.coefficients["event[0]"].bootstrap))
    assert {"pre_trends_untested", "treated_after_sample"} <= set(codes(result))


@pytest.mark.parametrize("method", METHODS[1:])
def test_a_batch_equals_its_single_fits(method):
    columns = {name: ALL[name].to_numpy(float) for name in ("store", "year", "first_year")}
    outcomes = np.random.default_rng(0).normal(size=(2, len(ALL)))
    batch, single = (study(Table.of(columns | {"sales": y}), method=method) for y in (outcomes, outcomes[1]))
    assert_allclose(batch.estimates.std_errors[1], single.estimates.std_errors)
    assert_allclose(batch.att.estimate[1], single.att.estimate)


@pytest.mark.parametrize("method", METHODS)
def test_data_without_noise_has_effects_but_no_errors(method):
    result = study(
        ALL.assign(sales=np.sin(ALL.store) + np.sqrt(ALL.year) + (ALL.year >= ALL.first_year) / 3), method=method
    )
    assert result.att.estimate == pytest.approx(1 / 3) and np.isnan(figures(result)[:, 1]).all()


def test_only_the_regressions_pool_a_repeated_period():
    twice = pd.concat([ALL, ALL.iloc[[3]]])
    assert "repeated_periods" in codes(study(twice, method="twfe"))
    with pytest.raises(EstimandError, match="Rows 4 and 1201 both have store 1 and year 2014"):
        study(twice)


@pytest.mark.parametrize(
    ("data", "fields", "field", "words"),
    [
        (ALL.assign(first_year=ALL.first_year.mask(ALL.index == 12, 2013)), {}, "first_treated", "store 2 (row 13)"),
        (ADOPTERS, {}, "first_treated", "control 'not_yet'"),
        (ADOPTERS, {"method": "twfe"}, "first_treated", "no control group"),
        (ALL, {"where": "first_year == 2016", **NOT_YET}, "first_treated", "no control group"),
        (ALL.assign(first_year=np.nan), {}, "first_treated", "no entity starts treatment"),
        (ALL, {"where": "year == 2015"}, "first_treated", "no entity starts treatment"),
        (ALL.assign(first_year="soon"), {}, "first_treated", "holds text"),
        (ALL, {"first_treated": "first"}, "first_treated", "no column"),
        (ALL.assign(year="y" + ALL.year.astype(str)), {}, "time", "no order in time"),
        (ALL, {"where": "year < 2014 or not is_missing(first_year)"}, "first_treated", "beside a control"),
        (ALL, {"where": "year < 2020 or first_year > 0", "method": "sun_abraham"}, "first_treated", "year 2020"),
        (ALL.assign(x=ALL.first_year.fillna(0)), {"covariates": "x"}, "covariates", "cohort 2014"),
        (ALL, {"cluster": "year"}, "cluster", "changes within store 1"),
        (ALL, {"window": [20, 30]}, "window", "from -7 to 6"),
        (ALL, {"vcov": "classical"}, "vcov", "sun_abraham"),
        (ALL, {"bootstrap": {}}, "bootstrap", "sun_abraham"),
        (ALL, {"method": "twfe", **NOT_YET}, "control", "callaway_santanna"),
    ],
)
def test_bad_input_is_named(post, data, fields, field, words):
    refusal = post("causal/event-study", 422, data=data, **FIELDS | fields)
    assert refusal["errors"][0]["field"].partition(".")[0] == field and words in refusal["detail"]


RAGGED = [
    {},
    NOT_YET,
    SUN,
    {"method": "twfe"},
    IMPUTATION,
    IMPUTATION | DUMMY | {"absorb": "store[year]"},
    WAVES | NOT_YET,
    {"base": -2, **NOT_YET},
    {"method": "twfe", "window": [-2, 1], "bin": True, "vcov": "CR2"},
    {"base": [-2, -1], "vcov": "CR2", "weights": "year", **SUN, **DUMMY},
]


@settings(max_examples=200)
@given(seeds)
def test_tiny_ragged_panels_get_an_answer_or_a_refusal(seed):
    random = np.random.default_rng(seed)
    stores, years = random.integers(1, 7, 2)
    store, year = np.repeat(np.arange(stores), years), np.tile(np.arange(1, years + 1), stores)
    data = pd.DataFrame({"store": store, "year": year, "first_year": random.integers(0, years + 2, stores)[store]})
    data[["sales", "x"]] = random.normal(size=(len(data), 2)) * random.integers(0, 3, 2)
    data, options = switched(data.replace({"first_year": {0: 99}})), RAGGED[seed % len(RAGGED)]
    try:
        result = study(data[random.random(len(data)) < 0.85], covariates=["x"] * (seed % 3 == 0), **options)
    except EstimandError as error:
        assert error.message.endswith(".")
    else:
        assert np.isfinite(result.att.estimate)
