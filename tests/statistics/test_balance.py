"""Balance tables."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from numpy.testing import assert_allclose
from scipy import stats

from estimators.statistics import balance
from tests.data_makers import seeds

NAMES = ["x", "z"]


def trial(seed, rows=150):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"arm": random.choice(np.array(["cash", "none", "training", None]), rows)})
    frame["x"] = np.where(random.random(rows) < 0.1, np.nan, random.exponential(size=rows))
    frame["z"], frame["village"] = random.integers(2, size=rows), random.integers(25, size=rows)
    return frame


def regression(rows, outcome, terms, cluster):
    rows = rows.dropna(subset=[outcome, *terms])
    options = {"cov_type": "cluster", "cov_kwds": {"groups": rows[cluster]}} if cluster else {"cov_type": "HC2"}
    return sm.OLS(rows[outcome], sm.add_constant(rows[terms])).fit(use_t=True, **options)


def messages(result, code):
    return " ".join(note.message for note in result.notes if note.code == code)


@pytest.mark.parametrize("cluster", [(), "village"])
@settings(max_examples=4)
@given(seeds)
def test_matches_statsmodels(cluster, seed):
    frame = trial(seed)
    result = balance(frame, NAMES, treatment="arm", control="none", cluster=cluster, level=0.9)
    for row in result.arms:
        expected = frame[row.name][frame.arm == row.arm].agg(["count", "mean", "std"])
        assert_allclose([row.nobs, row.mean, row.std_dev], expected, rtol=1e-12)
    assert [test.arm for test in result.joint] == ["cash", "training"]
    for test, place in zip(result.joint, (0, 2), strict=True):
        pair = frame[frame.arm.isin(["none", test.arm])].assign(d=lambda rows: 1.0 * (rows.arm != "none"))
        for row in result.differences[place : place + 2]:
            fit = regression(pair, row.name, ["d"], cluster)
            ours = [row.estimate, row.std_error, row.p_value, row.conf_low, row.standardized]
            scaled = fit.params.d / pair.groupby("d")[row.name].var().mean() ** 0.5
            theirs = [fit.params.d, fit.bse.d, fit.pvalues.d, fit.conf_int(0.1)[0].d, scaled]
            assert_allclose(ours, theirs, rtol=1e-9, atol=1e-12)
        fit = regression(pair, "d", NAMES, cluster)
        assert_allclose([test.nobs, test.statistic, test.p_value], [fit.nobs, fit.fvalue, fit.f_pvalue], rtol=1e-9)


def test_two_arms_have_welchs_statistic_and_the_default_variables():
    frame = trial(1).assign(arm=lambda rows: rows.arm == "cash").drop(columns="village")
    result = balance(frame, treatment="arm")
    assert result.control is False
    assert [row.name for row in result.differences] == NAMES
    welch = stats.ttest_ind(frame.x[frame.arm], frame.x[~frame.arm], equal_var=False, nan_policy="omit")
    assert_allclose(result.differences[0].statistic, welch.statistic, rtol=1e-12)


@settings(max_examples=8)
@given(seeds)
def test_order_units_and_other_arms_do_not_matter(seed):
    frame = trial(seed)
    other = frame[frame.arm != "training"].sample(frac=1, random_state=1).assign(x=lambda rows: 1e9 + 1e5 * rows.x)
    first, second = (balance(data, NAMES, treatment="arm") for data in (frame, other))
    figures = [
        [one.differences[0].p_value, one.differences[0].standardized, one.joint[0].statistic] for one in (first, second)
    ]
    assert_allclose(*figures, rtol=1e-8, atol=1e-10)


def test_a_constant_has_no_test_and_leaves_the_joint_test():
    frame = trial(1).assign(flat=0.1)
    result = balance(frame, ["flat", "x", "2 * x"], treatment="arm")
    flat = result.differences[0]
    assert flat.estimate == 0
    assert np.isnan([flat.std_error, flat.p_value, flat.standardized]).all()
    alone = balance(frame, "x", treatment="arm").joint[0]
    assert_allclose([result.joint[0].statistic, *result.joint[0].df], [alone.statistic, *alone.df])
    assert "'flat', '2*x'" in messages(result, "collinear")


@pytest.mark.parametrize("cluster", [(), "village"])
@pytest.mark.parametrize("values", [0, 1])
def test_an_arm_with_under_two_values_has_no_test(cluster, values):
    frame = trial(1)
    frame.loc[:1, ["arm", "x"]] = [["tiny", 5 if values else np.nan], ["tiny", np.nan]]
    result = balance(frame, "x", treatment="arm", cluster=cluster)
    (row,), (test,) = ([one for one in part if one.arm == "tiny"] for part in (result.differences, result.joint))
    assert_allclose(row.estimate, 5 - frame.x[frame.arm == "cash"].mean() if values else np.nan)
    assert np.isnan([row.std_error, row.standardized, test.p_value]).all()
    assert "'tiny'" in messages(result, "degenerate_inference")
    assert np.isfinite(result.differences[0].std_error)


@pytest.mark.parametrize(
    ("names", "words"),
    [(["x", "arm == 'cash'"], "exactly"), (["z", "lone"], "single out one row"), (["0 * z"], "no variable varies")],
)
def test_a_null_joint_test_says_why(names, words):
    frame = trial(1).query("arm in ('cash', 'none')").assign(lone=lambda rows: np.arange(len(rows)) == 0)
    result = balance(frame, names, treatment="arm")
    assert np.isnan(result.joint[0].p_value)
    assert words in messages(result, "degenerate_inference")


def test_small_arms_are_noted():
    assert "unreliable" in messages(balance(trial(1, 40), NAMES, treatment="arm"), "small_arms")
    assert not messages(balance(trial(1), NAMES, treatment="arm"), "small_arms")


def test_text_has_one_table_of_joint_tests():
    titles = [line for line in str(balance(trial(1), NAMES, treatment="arm")).splitlines() if line.endswith(":")]
    assert titles == ["Arms:", "Differences:", "Joint:", "Notes:"]


@pytest.mark.parametrize(
    ("fields", "code", "words"),
    [
        ({"control": "placebo"}, "invalid_request", "'cash', 'none', 'training'"),
        ({"where": "arm == 'cash'"}, "invalid_data", "one arm"),
        ({"treatment": "x"}, "invalid_data", "at most 100"),
        ({"variables": "arm"}, "invalid_data", "holds text"),
        ({"cluster": "village", "where": "village == 3"}, "invalid_data", "one value"),
    ],
)
def test_bad_input_is_explained(post, fields, code, words):
    problem = post("statistics/balance", 422, data=trial(1), **{"treatment": "arm"} | fields)
    assert problem["code"] == code
    assert words in problem["detail"]
