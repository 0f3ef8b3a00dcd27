"""Figures are those of rdrobust 2.1.1 and rddensity 3.0, on the bundled example."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from estimators.causal import discontinuity
from estimators.errors import InvalidData, InvalidRequest, NotIdentified, TooFewObservations, UnknownColumn

PUPILS = pd.read_csv(Path(__file__).parents[2] / "service/data/bundled/scholarship.csv")
PUPILS = PUPILS.assign(
    school=PUPILS.index % 70,
    w=1 + PUPILS.index % 3,
    mark=PUPILS.score.round(),
    funded=PUPILS.college * (PUPILS.score >= 60),
)
# The two estimates, their errors, the two bandwidths, and the rows on each side.
RDROBUST = {
    "sharp": ({}, [3.4346816, 3.5531701, 0.68177724, 0.81184124, 9.0181705, 14.207092, 383, 340]),
    "given": (
        {"bandwidth": 8, "bias_bandwidth": 13, "kernel": "uniform"},
        [3.2737696, 3.165814, 0.68519275, 0.83297563, 8.0, 13.0, 342, 302],
    ),
    "covariates": (
        {"covariates": "parent_income", "order": 2, "kernel": "epanechnikov"},
        [2.4070716, 2.3951763, 0.71773558, 0.81596919, 12.775572, 17.76603, 521, 434],
    ),
    "clusters": (
        {"cluster": "school", "weights": "w"},
        [4.6033016, 4.8265572, 0.75735661, 0.8853837, 7.5075091, 12.839278, 322, 291],
    ),
    "fuzzy": (
        {"treatment": "college", "covariates": "parent_income"},
        [5.0848258, 4.8271141, 0.78631084, 0.94996162, 11.32861, 17.64144, 467, 407],
    ),
    "one-sided": (
        {"treatment": "funded"},
        [4.8499496, 5.1242032, 0.83356772, 0.99430381, 9.0181705, 14.207092, 383, 340],
    ),
    "marks": ({"running": "mark"}, [2.5686906, 2.6596277, 0.69903057, 0.85700798, 8.6708336, 13.122971, 343, 348]),
    "narrow bias": (
        {"bandwidth": 12, "bias_bandwidth": 7, "cluster": "school"},
        [3.2230549, 3.6718092, 0.58271325, 1.6799991, 12.0, 7.0, 494, 415],
    ),
}


def fit(data=PUPILS, **options):
    return discontinuity(data, **{"outcome": "earnings", "running": "score", "cutoff": 60} | options)


def numbers(rows):
    return np.append(rows.columns["estimate"], rows.columns["std_error"])


def figures(result):
    return np.append(
        numbers(result.coefficients), [result.bandwidth, result.bias_bandwidth, result.nobs_left, result.nobs_right]
    )


def codes(result):
    return [note.code for note in result.notes]


@pytest.mark.parametrize("name", RDROBUST)
def test_it_agrees_with_rdrobust(name):
    options, expected = RDROBUST[name]
    assert figures(fit(**options)) == approx(expected, rel=1e-6)


def test_the_first_stage_agrees_with_rdrobust():
    assert numbers(fit(**RDROBUST["fuzzy"][0]).first_stage) == approx(
        [0.50590252, 0.50080308, 0.058854615, 0.070476304], rel=1e-6
    )


@pytest.mark.parametrize(
    ("running", "cutoff", "expected"), [("score", 60, 1.3111213), ("score", 85, 0.20859769), ("mark", 60, 1.4720192)]
)
def test_the_density_test_agrees_with_rddensity(running, cutoff, expected):
    result = fit(running=running, cutoff=cutoff, weights="w", bandwidth=10)
    assert result.tests["density"].statistic == approx(expected, rel=1e-6)


def test_sorting_past_the_cutoff_is_found():
    pushed = PUPILS.score.mask(PUPILS.score.between(57, 60) & (PUPILS.w > 1), 120 - PUPILS.score)
    assert fit(PUPILS.assign(score=pushed)).tests["density"].statistic > 4


def test_the_rows_are_weighted_regressions_of_two_orders():
    near = PUPILS.assign(x=PUPILS.score - 60, above=1 * (PUPILS.score >= 60)).query("abs(x) < 9")
    jumps = [
        smf.wls(f"earnings ~ above * ({terms})", near, weights=near.w * (9 - near.x.abs())).fit().params["above"]
        for terms in ("x", "x + I(x**2)")
    ]
    assert fit(bandwidth=9, weights="w").coefficients.columns["estimate"] == approx(jumps, rel=1e-9)


@settings(max_examples=12)
@given(
    st.sampled_from(["score", "mark"]),
    st.sampled_from(["triangular", "uniform"]),
    st.sampled_from([1e-30, 0.01, 7, 1e30]),
    st.sampled_from([None, "college"]),
    st.sampled_from([None, "school"]),
)
def test_units_and_order_change_nothing(running, kernel, scale, treatment, cluster):
    options = {"running": running, "kernel": kernel, "treatment": treatment, "cluster": cluster, "weights": "w"}
    # A fuzzy design's bandwidth takes each side's ratio of levels, and so depends on where zero is.
    shift = 0 if treatment else 1e6
    other = PUPILS.sample(frac=1, random_state=1).assign(
        earnings=lambda data: (data.earnings + shift) / scale,
        parent_income=lambda data: (data.parent_income - shift) * scale,
        school=lambda data: "s" + data.school.astype(str),
        w=lambda data: data.w * scale,
        **{running: (PUPILS[running] + 1000) * scale},
    )
    before = fit(covariates="parent_income", **options)
    after = fit(other, cutoff=1060 * scale, covariates="parent_income", **options)
    assert figures(after) * [*[scale] * 4, 1 / scale, 1 / scale, 1, 1] == approx(figures(before), rel=1e-6)
    assert after.tests["density"].statistic == approx(before.tests["density"].statistic, rel=1e-6)


@pytest.mark.parametrize("kernel", ["uniform", "triangular"])
def test_rounding_moves_no_row_across_the_edge(kernel):
    whole = fit(running="mark", bandwidth=7, kernel=kernel)
    shares = fit(running="mark / 100", cutoff=0.6, bandwidth=0.07, kernel=kernel)
    assert figures(shares) * [1, 1, 1, 1, 100, 100, 1, 1] == approx(figures(whole))
    assert whole.nobs_right == PUPILS.mark.between(60, 67 if kernel == "uniform" else 66).sum()


def test_a_row_at_the_cutoff_is_treated_in_single_precision():
    stored = PUPILS.assign(share=(PUPILS.mark / 100).astype("float32"))
    assert fit(stored, running="share", cutoff=0.7, bandwidth=0.055).nobs_right == PUPILS.mark.between(70, 75).sum()


def test_values_that_differ_in_their_last_digits_are_put_in_order():
    jittered = PUPILS.assign(mark=PUPILS.mark * (1 + 4e-15 * PUPILS.school))
    assert figures(fit(jittered, running="mark", bandwidth=7.5)) == approx(
        figures(fit(jittered.sort_values("mark"), running="mark", bandwidth=7.5)), rel=1e-10
    )


def test_full_compliance_is_a_sharp_design():
    result = fit(treatment="score < 60")
    assert figures(result) * [-1, -1, 1, 1, 1, 1, 1, 1] == approx(figures(fit()))
    assert result.first_stage["robust"].estimate == approx(-1) and codes(result) == ["degenerate_inference"]


def test_a_bias_bandwidth_may_be_given_alone():
    result = fit(bias_bandwidth=20)
    assert (result.bandwidth, result.bias_bandwidth) == (fit().bandwidth, 20)


def test_covariates_that_add_nothing_are_dropped():
    result = fit(covariates=["parent_income", "I(2 * parent_income + score)", "I(score >= 60)"])
    assert figures(result) == approx(figures(fit(covariates="parent_income"))) and codes(result) == ["collinear"]


def test_an_exact_fit_has_no_errors():
    exact = PUPILS.assign(earnings=PUPILS.parent_income / 3 + 2 * (PUPILS.score >= 60))
    result = fit(exact, covariates="parent_income", bandwidth=10)
    assert numbers(result.coefficients) == approx([2, 2, np.nan, np.nan], nan_ok=True)
    assert codes(result) == ["degenerate_inference"]


def test_the_picture_shows_the_rows_and_the_estimate():
    bins = fit(weights="w", bandwidth=30).to_frame("bins")
    last = PUPILS.nlargest(bins.nobs.iloc[-1], "score")
    assert bins.nobs.sum() == len(PUPILS) and bins.running.is_monotonic_increasing
    assert bins.outcome.iloc[-1] == approx(np.average(last.earnings, weights=last.w))
    result = fit(treatment="college", covariates="parent_income")
    gaps = result.to_frame("curves").query("running == 60")[["outcome", "treatment"]].diff().iloc[1]
    assert gaps.outcome / gaps.treatment == approx(result.coefficients["conventional"].estimate)


def test_the_bootstrap_holds_the_bandwidths():
    own, pairs = fit(), {"type": "pairs", "draws": 10, "seed": 1}
    held = fit(bandwidth=own.bandwidth, bias_bandwidth=own.bias_bandwidth, bootstrap=pairs)
    assert fit(bootstrap=pairs).coefficients["robust"].bootstrap == held.coefficients["robust"].bootstrap


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, []),
        ({"running": "mark"}, ["mass_points"]),
        ({"running": "mark", "where": "mark > 55", "bandwidth": 5}, ["mass_points", "density_untested"]),
        ({"treatment": "w"}, ["weak_instruments"]),
        ({"cluster": "w"}, ["few_clusters"]),
        ({"bandwidth": 0.15}, ["small_arms"]),
    ],
)
def test_notes(options, expected):
    result = fit(**options)
    assert codes(result) == expected
    assert np.isnan(result.tests["density"].p_value) == ("density_untested" in expected)


@pytest.mark.parametrize(
    ("options", "error", "field", "words"),
    [
        ({"cutoff": 0}, TooFewObservations, "cutoff", "No row lies below"),
        ({"cutoff": 101}, TooFewObservations, "cutoff", "No row lies at or above"),
        ({"running": "mark", "bandwidth": 3}, TooFewObservations, "bandwidth", "2 distinct values"),
        ({"bandwidth": 9, "bias_bandwidth": 0.001}, TooFewObservations, "bandwidth", "wider"),
        ({"running": "mark", "where": "mark > 56"}, TooFewObservations, "bandwidth", "Give one in bandwidth"),
        ({"define": "g = score < 60", "cluster": "g"}, TooFewObservations, "cluster", "1 cluster"),
        ({"treatment": "score > 0"}, NotIdentified, "treatment", "does not jump"),
        ({"treatment": "score / 3"}, NotIdentified, "treatment", "does not jump"),
        ({"treatment": "college", "covariates": "I(college / 3)"}, NotIdentified, "treatment", "does not jump"),
        ({"outcome": "score >= 60"}, InvalidData, "outcome", "does not vary"),
        ({"running": "name"}, InvalidData, "running", "name"),
        ({"treatment": "name"}, InvalidData, "treatment", "name"),
        ({"running": "scor"}, UnknownColumn, "running", "score"),
        ({"covariates": "score"}, InvalidRequest, "covariates", "one role"),
        ({"cluster": ["school", "w"]}, InvalidRequest, "cluster", "one cluster"),
        ({"weights": "w", "weight_type": "frequency"}, InvalidRequest, "weight_type", "Send each row"),
        ({"bandwidth": 0}, InvalidRequest, "bandwidth", "positive"),
        ({"order": 7}, InvalidRequest, "order", "0 to 6"),
    ],
)
def test_refusals(options, error, field, words):
    with pytest.raises(error, match=words) as caught:
        fit(PUPILS.assign(name="Ann"), **options)
    assert caught.value.field == field
