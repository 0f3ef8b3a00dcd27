import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose
from scipy import stats

from estimators.causal import event_study
from estimators.errors import NotIdentified
from estimators.regression import ols
from tests.causal.test_event_study import (
    ADOPTERS,
    ALL,
    DUMMY,
    FIELDS,
    HOLES,
    IMPUTATION,
    NOT_YET,
    SUN,
    WAVES,
    figures,
    month,
    study,
    switched,
)
from tests.data_makers import codes, seeds, table_of


def both(result, term):
    return [result.coefficients[term].estimate, result.coefficients[term].std_error, *figures(result)[-1]]


# The estimate and error of event[-3] and of att from R's did 2.5.1, and of event[1] and att from didimputation.
FROM_R = [
    (ALL, {"base": -2, "covariates": "x", **NOT_YET}, [0.0947072336, 0.3740757916, 8.2639036779, 0.5857686966]),
    (ALL[ALL.year < 2018], {"base": -2, **NOT_YET}, [0.0939138402, 0.3753210469, 6.1582315789, 0.5680107366]),
    (ALL[ALL.year > 2012], {"base": -2}, [0.4630222222, 0.4456607928, 4.7576666667, 0.5281620016]),
    (HOLES, {"weights": "w", **WAVES, **NOT_YET}, [0.6718219011, 1.5598615820, 8.6753225141, 1.3574980282]),
    (ALL, IMPUTATION, [4.9030346611, 0.3386382283, 8.3676724598, 0.3469944012]),
    (HOLES, {"covariates": "x", "cluster": "chain", **IMPUTATION}, [4.71143099, 0.31122604, 8.22013432, 0.31226210]),
]


@pytest.mark.parametrize(("data", "options", "expected"), FROM_R)
def test_estimates_and_errors_match_r(data, options, expected):
    assert_allclose(both(study(data, **options), "event[1]" if "method" in options else "event[-3]"), expected, 1e-6)


@pytest.mark.parametrize("options", [{}, SUN, IMPUTATION, {"repeated_cross_sections": True}])
def test_a_treatment_dummy_gives_the_same_cohorts_though_an_outcome_is_missing_at_the_start(options):
    data = switched(ALL).assign(sales=ALL.sales.mask((ALL.year == ALL.first_year) & (ALL.store % 4 == 0)))[::-1]
    result, plain = study(data, **DUMMY, **options), study(data, **options)
    assert_allclose(figures(result), figures(plain))
    assert result.cohort_sizes == plain.cohort_sizes and codes(result) == codes(plain)


def test_a_start_that_the_dummy_cannot_show_is_noted_or_dropped():
    assert "uncertain_start" in codes(study(switched(HOLES), **DUMMY))
    late = switched(ALL[(ALL.store > 3) | (ALL.year > 2018)])
    others = late[(late.store > 3) | late.first_year.isna()]
    assert_allclose(figures(study(late, **DUMMY, **SUN)), figures(study(others, **SUN)))


@pytest.mark.parametrize(
    ("write", "frequency"),
    [(lambda year: month(year).start_time, None), (lambda year: month(year).year * 100 + month(year).month, "month")],
)
def test_a_cohort_that_anticipates_past_the_last_period_is_no_control_on_any_calendar(write, frequency):
    data = ALL[ALL.year < 2017]
    written = data.assign(year=data.year.map(write), first_year=data.first_year.map(write, na_action="ignore"))
    result = study(written, base=-3, frequency=frequency)
    assert_allclose(figures(result), figures(study(data, base=-3)))
    assert result.cohort_sizes["never"] == 45 and result.tests["pre_trends"].df == (4,)


def test_binned_ends_and_two_bases_are_those_of_the_regression():
    events = (HOLES.year - HOLES.first_year).clip(-4, 2).fillna(-1).replace(-2, -1)
    options = {"weights": "w", "cluster": "chain", "vcov": "CR2"}
    result = study(HOLES, method="twfe", window=[-4, 2], bin=True, base=[-1, -2], absorb="region^year", **options)
    plain = ols(HOLES.assign(e=events), "sales ~ C(e, ref=-1) | store + year + region^year", **options)
    assert result.event_times == [-4, -3, 0, 1, 2]
    assert_allclose(table_of(result), table_of(plain))
    assert_allclose(result.coefficients.columns["df"], plain.coefficients.columns["df"])


def test_sun_and_abraham_bin_within_each_cohort():
    events = (HOLES.year - HOLES.first_year).clip(-3, 2).fillna(-1)
    data = HOLES.assign(cell=(10 * HOLES.first_year + events).where(events != -1, 0))
    cells = ols(data, "sales ~ C(cell) | store + year").coefficients
    rows = data.cell[events == 2].map(lambda cell: cells[f"C(cell)[{cell:.0f}]"].estimate)
    assert study(data, window=[-3, 2], bin=True, **SUN).coefficients["event[2]"].estimate == pytest.approx(rows.mean())


@pytest.mark.parametrize("options", [{"method": "twfe", "base": [-3, -1]}, {"base": [-3, -1], **SUN}, IMPUTATION])
def test_absorbed_slopes_take_out_each_entity_s_trend(options):
    tilted = ALL.assign(sales=ALL.sales + ALL.year * (ALL.store % 7 + ALL.first_year.isna()))
    results = (study(data, absorb=["store[year]"], **options) for data in (tilted, ALL))
    assert_allclose(*map(figures, results), rtol=1e-6)


@pytest.mark.parametrize("method", ["twfe", "sun_abraham"])
@pytest.mark.parametrize(
    "options",
    [
        {"absorb": "store[year]"},
        {"absorb": "cohort[year]"},
        {"absorb": "cohort^year"},
        {"covariates": ["x", "C(cohort):year"]},
        {"covariates": ["I(year * (cohort > 0))", "x"]},
    ],
)
def test_a_trend_beside_one_base_identifies_nothing(method, options):
    with pytest.raises(NotIdentified):
        study(HOLES.assign(cohort=HOLES.first_year.fillna(0)), method=method, weights="w", **options)


@pytest.mark.parametrize("options", [SUN, IMPUTATION])
def test_a_covariate_that_is_absorbed_is_only_collinear(options):
    result = study(covariates=["region", "I(year / 7)"], **options)
    assert "collinear" in codes(result)
    assert_allclose(figures(result)[-1], figures(study(**options))[-1])


def imputed_by_definition(data, columns):
    """The paper's formulas on dummies: att, its error, and the rows used."""
    z = np.column_stack([pd.get_dummies(data.store), pd.get_dummies(data.year), *columns]).astype(float)
    on, w = (data.year >= data.first_year).to_numpy(), data.w.to_numpy()
    pulls = np.linalg.pinv(z * np.sqrt(w * ~on)[:, None], 1e-10) * np.sqrt(w * ~on)
    usable = np.abs(z @ pulls @ z - z).max(axis=1) < 1e-7
    shares, gaps = w * on * usable / (w * on * usable).sum(), data.sales - z @ pulls @ data.sales
    cells = pd.DataFrame({"top": shares**2 * gaps, "bottom": shares**2}).groupby([data.first_year, data.year])
    means = (cells.top.transform("sum") / cells.bottom.transform("sum")).fillna(0)
    influence = ((shares - shares @ z @ pulls) * (gaps - means)).groupby(data.store).sum()
    return shares @ gaps, np.linalg.norm(influence), usable.sum()


@settings(max_examples=2)
@given(seeds)
@pytest.mark.parametrize("source", [ALL, ADOPTERS])
@pytest.mark.parametrize("absorb", [(), "store[year]", "region^year"])
def test_imputation_follows_the_paper_on_ragged_panels(source, absorb, seed):
    data = source[source.store % 3 == 0].sample(frac=0.7, random_state=seed)
    result = study(data, weights="w", covariates="x", absorb=absorb, **IMPUTATION)
    slopes = pd.get_dummies(data.store).mul(data.year - 2015, axis=0)
    more = {"store[year]": [slopes], "region^year": [pd.get_dummies(data.region + 4 * data.year)]}.get(absorb, [])
    assert_allclose([*figures(result)[-1], result.nobs], imputed_by_definition(data, [data.x, *more]), rtol=1e-6)
    assert ("cells_omitted" in codes(result)) == (result.nobs < len(data))


def test_imputation_s_frequency_weights_repeat_rows():
    data = HOLES.assign(count=1 + HOLES.index % 3)
    counted = study(data, weights="count", weight_type="frequency", **IMPUTATION)
    repeated = study(data.loc[data.index.repeat(data["count"])], **IMPUTATION)
    assert_allclose(figures(counted), figures(repeated))
    assert counted.nobs == repeated.nobs


@pytest.mark.parametrize(("data", "leads"), [(ALL, 6), (ADOPTERS, 4)])
def test_imputation_tests_the_untreated_rows_for_trends(data, leads):
    parallel = study(data, **IMPUTATION).tests["pre_trends"]
    bent = study(data.assign(sales=data.sales + (data.year - data.first_year).fillna(0) ** 3 / 9), **IMPUTATION)
    assert parallel.df == (leads,) and parallel.p_value > 0.05 and bent.tests["pre_trends"].p_value < 1e-4


@pytest.mark.parametrize("options", [IMPUTATION, WAVES])
def test_order_labels_and_units_change_nothing(options):
    other = HOLES.assign(store="s" + HOLES.store.astype(str), x=1e4 * HOLES.x + 1e7, w=HOLES.w / 1e3)[::-1]
    moved, plain = (study(data, covariates="x", weights="w", uniform=True, **options) for data in (other, HOLES))
    assert_allclose(*(result.coefficients.to_frame().iloc[:, 1:] for result in (moved, plain)), rtol=1e-6)
    assert_allclose(moved.tests["pre_trends"].statistic, plain.tests["pre_trends"].statistic, rtol=1e-6)


def test_cross_sections_with_a_covariate_have_r_s_estimates():
    """Its errors differ by terms that vanish in large samples. Ours are exact derivatives, as the next test shows."""
    found = both(study(HOLES, weights="w", covariates="x", **WAVES), "event[-3]")
    assert_allclose(found[::2], [0.3340234981, 8.0716866614], rtol=1e-6)
    assert_allclose(found[1::2], [1.1102264791, 1.0661613615], rtol=0.02)


def test_the_influence_of_cross_sections_is_the_derivative_in_each_weight():
    data = ALL[ALL.year.isin([2013, 2014]) & (ALL.store % 2 == 0)]
    options = {"weights": "w", "covariates": "x", "cluster": "group", **WAVES}
    data = data.assign(group=(data.store // 2 + data.year) % 6)

    def nudged(group, step):
        return study(data.assign(w=data.w * (1 + step * (data.group == group))), **options).att.estimate

    slopes = [(nudged(group, 1e-4) - nudged(group, -1e-4)) / 2e-4 for group in range(6)]
    assert study(data, **options).att.std_error == pytest.approx(np.linalg.norm(slopes), rel=1e-6)


@pytest.mark.parametrize("options", [{}, {"where": "store < 16", "covariates": "x", **SUN}])
def test_the_uniform_band_covers_its_rows_at_once(options):
    result = study(window=[0, 2], uniform=True, include="covariance", level=0.9, **options)
    rows = list(result.coefficients)
    half = np.array([row.uniform_high - row.estimate for row in rows[:3]])
    law = stats.multivariate_t(shape=result.covariance[:3, :3], df=min(result.vcov.df, 1e6), seed=0)
    assert law.cdf(half, lower_limit=-half) == pytest.approx(0.9, abs=0.004)
    assert all(row.uniform_low is None for row in rows[3:])


def test_the_band_of_one_row_is_its_interval():
    (row,) = study(window=[1], uniform=True).coefficients
    assert (row.uniform_low, row.uniform_high) == pytest.approx((row.conf_low, row.conf_high))


@pytest.mark.parametrize("options", [{}, SUN, {"repeated_cross_sections": True}])
def test_thin_leads_stay_out_of_the_test(options):
    latest = ALL[ALL.first_year == 2018].store.unique()
    result = study(
        ALL[~ALL.store.isin(latest[4:])], hypotheses="event[-5] = event[-4] = event[-3] = event[-2] = 0", **options
    )
    assert result.tests["pre_trends"].p_value == pytest.approx(result.hypotheses[0].wald.p_value)
    assert "event[-7]" in next(note.message for note in result.notes if note.code == "leads_omitted")


@pytest.mark.parametrize("options", [{}, SUN, IMPUTATION, WAVES])
def test_leads_and_cohorts_are_as_thin_as_their_clusters(options):
    data = ALL.assign(state=ALL.store.mask(ALL.first_year == 2018, -1))
    assert not {"small_cohorts", "leads_omitted"} & set(codes(study(data, **options)))
    notes = {note.code: note.message for note in study(data, cluster="state", **options).notes}
    assert "levels of 'state' make up 1 cohort ('2018')" in notes["small_cohorts"]
    assert "event[-7]" in notes["leads_omitted"]


@pytest.mark.parametrize(("options", "noted"), [({}, True), ({"method": "twfe"}, True), (IMPUTATION, False)])
def test_a_wald_test_of_many_leads_on_few_entities_is_noted(options, noted):
    latest = ALL[ALL.first_year == 2018].store.unique()
    assert "many_leads" not in codes(study(**options))
    assert ("many_leads" in codes(study(ALL[ALL.first_year.isna() | ALL.store.isin(latest[:10])], **options))) == noted


def noise(seed, starts, periods):
    store, year = np.divmod(np.arange(len(starts) * periods), periods)
    y = np.random.default_rng(seed).normal(size=len(store))
    return {"store": store, "year": year + 1, "start": np.array(starts)[store], "y": y}


def on_noise(data, **options):
    return event_study(data, outcome="y", entity="store", time="year", first_treated="start", **options)


@pytest.mark.parametrize("method", ["callaway_santanna", "sun_abraham", "twfe"])
def test_many_leads_on_few_entities_seldom_reject_a_true_null(method):
    tests = [on_noise(noise(seed, [10] * 12 + [0] * 40, 11), method=method).tests["pre_trends"] for seed in range(40)]
    assert tuple(tests[0].df) == (8, 4)
    assert sum(test.p_value < 0.05 for test in tests) <= 4


def test_too_few_controls_leave_the_leads_untested():
    result = on_noise(noise(0, [10] * 40 + [0] * 6, 11))
    assert np.isnan(result.tests["pre_trends"].p_value) and "many_leads" in codes(result)


@pytest.mark.parametrize("method", ["sun_abraham", "imputation"])
def test_cohorts_of_one_give_no_errors_where_they_hide_their_noise(method):
    data = noise(0, [*range(3, 10), *[0] * 30], 10)
    result = on_noise(data, method=method)
    assert np.isfinite(result.att.estimate) and np.isnan(result.att.std_error)
    assert "degenerate_inference" in codes(result)
    assert on_noise(data).att.std_error > 0


def test_cross_sections_count_the_entities_of_a_cohort():
    latest = ALL[ALL.first_year == 2018].store.unique()
    assert "small_cohorts" in codes(study(ALL[~ALL.store.isin(latest[2:])], repeated_cross_sections=True))


@pytest.mark.parametrize("options", [{}, IMPUTATION])
def test_one_treated_cluster_is_noted(options):
    data = ALL.assign(state=np.where(ALL.first_year.isna(), ALL.store, 0))
    assert "few_treated_clusters" in codes(study(data, cluster="state", **options))


@pytest.mark.parametrize(
    ("fields", "code", "field", "words"),
    [
        ({"treatment": "on"}, "invalid_request", "treatment", "one of"),
        ({"first_treated": None}, "invalid_request", "first_treated", "one of"),
        ({"entity": None}, "invalid_request", "entity", "repeated_cross_sections"),
        (DUMMY | WAVES, "invalid_request", "entity", "first_treated"),
        (DUMMY | {"treatment": "region"}, "invalid_data", "treatment", "0 and 1"),
        (DUMMY | {"treatment": "year == first_year"}, "invalid_data", "treatment", "stays on"),
        (DUMMY | {"treatment": "year > 2030"}, "not_identified", "treatment", "0 before"),
        ({"base": 0}, "invalid_request", "base", "before treatment"),
        ({"base": -20}, "not_identified", "first_treated", "later base"),
        ({"base": [-1, -2]}, "invalid_request", "base", "one base"),
        ({"base": -2, **IMPUTATION}, "invalid_request", "base", "sun_abraham"),
        ({"base": -4, **SUN}, "not_identified", "base", "Cohort 2014"),
        ({"bin": True, "window": [-2, 2]}, "invalid_request", "bin", "twfe"),
        ({"bin": True, **SUN}, "invalid_request", "bin", "window"),
        ({"bin": True, "window": [0, 2], **SUN}, "invalid_request", "window", "[-1, 2]"),
        ({"absorb": "region"}, "invalid_request", "absorb", "imputation"),
        ({"absorb": ["region", "store[yr]"], **SUN}, "unknown_column", "absorb.1", "yr"),
        ({"absorb": "region^", **SUN}, "invalid_formula", "absorb.0", "position"),
        ({"covariates": "on", **IMPUTATION}, "not_identified", "covariates.0", "no treated row"),
        ({"vcov": "CR2", **IMPUTATION}, "invalid_request", "vcov", "sun_abraham"),
        (WAVES | SUN, "invalid_request", "repeated_cross_sections", "callaway_santanna"),
        (WAVES | {"covariates": "I(x * (year > 2011))"}, "separation", "covariates", "coarser"),
        (WAVES | {"bootstrap": {"type": "pairs"}}, "invalid_request", "bootstrap", "entity that adopts"),
        ({"seed": 1}, "invalid_request", "seed", "uniform"),
    ],
)
def test_bad_input_is_named(post, fields, code, field, words):
    refusal = post("causal/event-study", 422, data=switched(ALL[ALL.store < 60]), **FIELDS | fields)
    assert refusal["code"] == code and field.startswith(refusal["errors"][0]["field"]) and words in refusal["detail"]
