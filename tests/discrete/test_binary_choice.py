import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special

from estimators import discrete
from estimators.core.ml.families import LOGIT, POISSON, PROBIT
from estimators.data.table import Table
from estimators.errors import NotConverged

LINKS = pytest.mark.parametrize("link", ["logit", "probit"])
FORMULA = "inlf ~ nwifeinc + educ + exper + I(exper**2) + age + kidslt6 + kidsge6 + city"


def figures(rows):
    return np.array([rows.columns["estimate"], rows.columns["std_error"]])


def terms_of(family, outcome, index):
    values, [score], [[curvature]] = family.terms(outcome, index)
    return values, score, curvature


@pytest.mark.parametrize("family", [LOGIT, PROBIT, POISSON])
@pytest.mark.parametrize("outcome", [0.0, 1.0])
def test_derivatives_match_differences(family, outcome):
    index, step = np.linspace(-6, 6, 25), 1e-5
    for function, signs in ((lambda at: terms_of(family, np.full(25, outcome), at), (1, -1)), (family.mean, (1, 1))):
        here, above, below = function(index), function(index + step), function(index - step)
        for order, sign in enumerate(signs):
            difference = (above[order] - below[order]) / (2 * step)
            assert sign * here[order + 1] == pytest.approx(difference, rel=1e-7, abs=1e-9)


def test_probit_is_accurate_far_into_the_tails():
    index = np.array([-1e8, -1e4, -999, -40, -8, 8, 30])
    value, score, curvature = terms_of(PROBIT, np.ones(7), index)
    assert value == pytest.approx(special.log_ndtr(index), rel=1e-13, abs=1e-16)
    assert score[:3] == pytest.approx(-index[:3] - 1 / index[:3], rel=1e-11)
    assert curvature[:3] == pytest.approx(1 - index[:3] ** -2, rel=1e-9)
    assert score[-1] == pytest.approx(np.exp(-450) / np.sqrt(2 * np.pi), rel=1e-12, abs=0)


@LINKS
def test_matches_statsmodels(mroz, link):
    ours, theirs = getattr(discrete, link)(mroz, FORMULA), getattr(smf, link)(FORMULA, mroz).fit(disp=0, tol=1e-13)
    assert figures(ours.coefficients) == pytest.approx(np.array([theirs.params, theirs.bse]), rel=1e-7)
    fit = ours.fit
    expected = [theirs.llf, theirs.prsquared, theirs.aic, theirs.bic, theirs.llr]
    assert [fit.log_likelihood, fit.pseudo_r_squared, fit.aic, fit.bic, ours.tests["lr"].statistic] == pytest.approx(
        expected
    )
    table = ours.classification
    counts = [[table.true_negative, table.false_positive], [table.false_negative, table.true_positive]]
    assert counts == theirs.pred_table().tolist()


@pytest.mark.parametrize(
    ("link", "statistics", "robust", "clustered"),
    [
        ("logit", [6.51131795691676, 6.71992050340668, 6.63731605644739], 0.857750879777883, 0.784737511654621),
        ("probit", [6.39500735326057, 6.48890604298151, 6.68080674338762], 0.503710079725754, 0.454747778903998),
    ],
)
def test_three_tests_and_covariances_match_r(post, mroz, link, statistics, robust, clustered):
    fields = {"data": mroz, "formula": FORMULA, "hypotheses": "kidsge6 = 0, nwifeinc = 0"}
    tests = post(f"discrete/{link}", **fields)["hypotheses"][0]
    assert [tests[name]["statistic"] for name in ("wald", "lr", "lm")] == pytest.approx(statistics, rel=1e-6)
    for options, error in (({"vcov": "robust"}, robust), ({"cluster": "age"}, clustered)):
        answer = post(f"discrete/{link}", **fields, **options)
        assert answer["coefficients"][0]["std_error"] == pytest.approx(error, rel=1e-6)
        assert not {"lr", "lm"} & {*answer["hypotheses"][0], *answer["tests"]}
        assert "wald_only" in [note["code"] for note in answer["notes"]]


def test_any_linear_restriction_is_a_smaller_model(made):
    hypotheses = ["x = 2 * z + 1", "Intercept = 0, x = 0, z = 0", "x / z = 1", "x = 0, 2 * x = 0", "x = 50"]
    full = discrete.logit(made, "y ~ x + z", hypotheses=hypotheses)
    small = smf.glm("y ~ I(2 * x + z)", made, family=sm.families.Binomial(), offset=made.x).fit(tol=1e-13)
    tied, everything, ratio, repeated, far = full.hypotheses
    assert tied.lr.statistic == pytest.approx(2 * (full.fit.log_likelihood - small.llf))
    assert everything.lr.statistic == pytest.approx(2 * (full.fit.log_likelihood + 400 * np.log(2)))
    assert ratio.lr is None
    assert repeated.lr is None
    assert far.lr.statistic > 1000


@LINKS
def test_frequency_weights_repeat_rows(made, link):
    options = {"formula": "y ~ x * d + g", "margins": "average"}
    for more in ({"hypotheses": "g = 0"}, {"vcov": "robust"}, {"cluster": "firm"}, {"method": "nls"}):
        weighted = getattr(discrete, link)(made, weights="w", weight_type="frequency", **options, **more)
        repeated = getattr(discrete, link)(made.loc[made.index.repeat(made.w)], **options, **more)
        for part in ("coefficients", "margins"):
            assert figures(getattr(weighted, part)) == pytest.approx(figures(getattr(repeated, part)), rel=1e-6)
        assert vars(weighted.fit) == pytest.approx(vars(repeated.fit))
        assert vars(weighted.classification) == vars(repeated.classification)


@given(st.integers(-12, 12), st.sampled_from([0, 1e6]), st.sampled_from(["logit", "probit"]))
def test_units_and_order_change_nothing(made, power, level, link):
    fit = getattr(discrete, link)
    moved = made.assign(x=(made.x + level) * 10.0**power, w=made.w * 10.0**-power).sample(frac=1, random_state=1)
    plain, scaled = (figures(fit(frame, "y ~ x + z", weights="w").coefficients) for frame in (made, moved))
    assert scaled[:, 1:] * [10.0**power, 1] == pytest.approx(plain[:, 1:], rel=1e-7)


def test_a_collinear_column_is_null_and_changes_nothing(made):
    options = {"margins": "average", "hypotheses": "z = 0"}
    plain = discrete.logit(made, "y ~ x + z", **options)
    wide = discrete.logit(made.assign(twice=2 * made.x), "y ~ x + twice + z", **options)
    assert np.isnan([wide.coefficients["twice"].estimate, wide.margins["twice"].estimate]).all()
    assert figures(wide.margins)[:, [0, 2]] == pytest.approx(figures(plain.margins))
    assert wide.hypotheses[0].lm.statistic == pytest.approx(plain.hypotheses[0].lm.statistic)


def test_least_squares_matches_scipy(made):
    def mean(x, a, b):
        return special.expit(a + b * x)

    values, covariance = optimize.curve_fit(mean, made.x, made.y, xtol=1e-14, ftol=1e-14)
    ours = discrete.logit(made, "y ~ x", method="nls")
    assert figures(ours.coefficients) == pytest.approx(np.array([values, np.sqrt(np.diag(covariance))]), rel=1e-5)
    assert (ours.vcov.type, [note.code for note in ours.notes]) == ("classical", ["heteroskedastic_outcome"])
    assert not discrete.logit(made, "y ~ x", method="nls", vcov="robust").notes


def test_least_squares_that_runs_off_is_an_error():
    data = {"x": np.arange(21.0), "y": [1] + [0] * 10 + [1] * 10}
    assert discrete.logit(data, "y ~ x").coefficients["x"].estimate < 1
    with pytest.raises(NotConverged):
        discrete.logit(data, "y ~ x", method="nls")


def test_predictions_and_odds_ratios(made):
    new = {"x": [-30, 0.5, 30, None]}
    ours, theirs = discrete.logit(made, "y ~ x", predict=new), smf.logit("y ~ x", made).fit(disp=0)
    expected = theirs.get_prediction(pd.DataFrame(new)[:3]).summary_frame().to_numpy()
    assert ours.predictions.to_frame().to_numpy()[:3] == pytest.approx(expected, rel=1e-5)
    assert np.isnan(ours.predictions[3].estimate)
    ratio = ours.odds_ratios["x"]
    assert [ratio.conf_low, ratio.conf_high] == pytest.approx(np.exp(theirs.conf_int().loc["x"]).tolist())


def test_the_start_from_thinned_rows_changes_nothing():
    random, rows = np.random.default_rng(1), 120_000
    data = {"x": random.normal(size=rows), "rare": np.zeros(rows)}
    data["y"] = (data["x"] + random.logistic(size=rows) > 0) * 1.0
    data["rare"][:3], data["y"][:3] = 1, [1, 0, 0]
    for formula in ("y ~ x", "y ~ x + rare"):
        expected = smf.logit(formula, pd.DataFrame(data)).fit(disp=0).params.to_numpy()
        assert discrete.logit(data, formula).coefficients.columns["estimate"] == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("logit", {"hypotheses": "x = 1"}),
        ("probit", {"hypotheses": "x = 1, Intercept = 0"}),
        ("probit", {"vcov": "robust", "weights": "w"}),
        ("logit", {"method": "nls"}),
        ("poisson", {"offset": "log(w)", "vcov": "classical", "hypotheses": "x = 0.2"}),
        ("lpm", {"method": "wls"}),
    ],
)
def test_a_batch_equals_its_samples(name, options):
    random, fit = np.random.default_rng(5), getattr(discrete, name)
    x = random.normal(size=(6, 150))
    columns = {"x": x, "y": (0.6 * x + random.normal(size=x.shape) > 0) * 1.0, "w": random.uniform(1, 2, x.shape)}
    batch = fit(Table.of(columns), "y ~ x", **options)
    for sample in range(6):
        alone = fit({key: values[sample] for key, values in columns.items()}, "y ~ x", **options)
        assert figures(batch.coefficients)[:, sample] == pytest.approx(figures(alone.coefficients), rel=1e-7)
        for together, apart in zip(batch.hypotheses or (), alone.hypotheses or (), strict=True):
            assert together.lr.statistic[sample] == pytest.approx(apart.lr.statistic)
            assert together.lm.statistic[sample] == pytest.approx(apart.lm.statistic)


def test_linear_probability(post, mroz):
    first = smf.ols(FORMULA, mroz).fit(cov_type="HC1")
    ours = discrete.lpm(mroz, FORMULA)
    assert figures(ours.coefficients) == pytest.approx(np.array([first.params, first.bse]))
    outside = int((abs(first.fittedvalues - 0.5) > 0.5).sum())
    clipped = first.fittedvalues.clip(0.01, 0.99)
    second = smf.wls(FORMULA, mroz, weights=1 / (clipped * (1 - clipped))).fit()
    answer = post("discrete/lpm", data=mroz, formula=FORMULA, method="wls", vcov="classical")
    assert [row["std_error"] for row in answer["coefficients"]] == pytest.approx(second.bse.tolist())
    assert answer["fit"]["outside_unit_interval"] == ours.fit.outside_unit_interval == outside
    assert f"{outside} rows" in answer["notes"][-1]["message"]


@pytest.mark.parametrize("weights", [None, "w"])
def test_weighted_least_squares_has_no_interval_for_a_new_observation(made, weights):
    result = discrete.lpm(made, "y ~ d", method="wls", vcov="classical", weights=weights, predict=made[:2])
    assert list(result.predictions.columns) == ["estimate", "std_error", "conf_low", "conf_high"]
    assert not result.notes


@pytest.mark.parametrize("path", ["lpm", "logit", "probit", "poisson"])
@pytest.mark.parametrize(
    ("y", "code", "words"),
    [
        ([0, 1, -2, 1], "invalid_data", "-2 in row 3"),
        ([1, 1, 1, 1], "invalid_data", "never varies"),
        ([0, 0, 0, 0], "invalid_data", "never varies"),
        (["no", "yes", "no", "yes"], "invalid_data", "text"),
        ([None] * 4, "too_few_observations", "No rows"),
        ([0, 1, None, None], "too_few_observations", "2 usable rows"),
    ],
)
def test_bad_outcomes(post, path, y, code, words):
    answer = post(f"discrete/{path}", 422, data={"y": y, "x": [1, 2, 3, 4]}, formula="y ~ x")
    assert answer["code"] == code
    assert words in answer["detail"]


@pytest.mark.parametrize("options", [{"vcov": "HC3"}, {"vcov": "cluster_jackknife", "cluster": "firm"}])
def test_least_squares_covariances_are_refused(post, made, options):
    assert post("discrete/logit", 422, data=made, formula="y ~ x", **options)["code"] == "invalid_request"


@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ 0 + x", "y ~ 0 + zero", "y ~ zero", "y ~ 0 + g"])
@pytest.mark.parametrize("path", ["logit", "poisson"])
def test_bare_models_have_the_likelihood_of_their_fitted_values(post, made, path, formula):
    fields = {"formula": formula, "margins": "mean", "include": "fitted", "vcov": "classical"}
    answer = post(f"discrete/{path}", data=made.assign(zero=0), **fields)
    mean = np.array(answer["fitted"])
    rows = made.y * np.log(mean) + (-mean if path == "poisson" else (1 - made.y) * np.log1p(-mean + 1e-300))
    assert answer["fit"]["log_likelihood"] == pytest.approx(rows.sum())


def test_least_squares_is_untroubled_by_a_far_row_that_fits(made):
    far = pd.concat([made, made[:1].assign(x=1e9, y=1)])
    with_it, without = (discrete.probit(frame, "y ~ x", method="nls").coefficients["x"] for frame in (far, made))
    assert with_it.estimate == pytest.approx(without.estimate)


@pytest.mark.parametrize(
    ("values", "mend"), [([1, 2], "I(y == 2)"), ([0, 40], "I(y > 0)"), ([0, 0.5], "discrete/fractional")]
)
def test_the_mend_suits_the_outcome(post, values, mend):
    assert mend in post("discrete/logit", 422, data={"y": values * 2, "x": [1, 2, 4, 3]}, formula="y ~ x")["detail"]
