import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import integrate, stats

from estimators.censored import tobit
from estimators.core.report.censoring import censored_response
from estimators.errors import EstimandError
from estimators.likelihood import regression
from tests.censored.samples import MROZ, codes, figures, made, repeated

FRAME = made(1)


def test_hours_of_work_match_survreg():
    formula = "hours ~ nwifeinc + educ + exper + exper^2 + age + kidslt6 + kidsge6"
    result = tobit(MROZ, formula, lower=0, margins="average", hypotheses="nwifeinc = 0, kidsge6 = 0")
    educ, sigma, margin = result.coefficients["educ"], result.coefficients["sigma"], result.margins["exper"]
    assert (educ.estimate, educ.std_error) == approx((80.6456057261913, 21.5832366143401))
    assert (sigma.conf_low, sigma.conf_high) == approx((1043.41723228193, 1206.54766357871))
    assert (margin.estimate, margin.std_error) == approx((48.7931180744705, 3.587273918414))
    assert (result.fit.log_likelihood, result.fit.null_log_likelihood) == approx((-3819.09455876616, -3954.8917769535))
    assert (result.fit.left_censored, result.fit.right_censored) == (325, 0) and np.isnan(sigma.p_value)
    (tested,) = result.hypotheses
    assert (tested.lr.statistic, tested.lm.statistic) == approx((4.23858589431165, 4.24173208334957))


def test_with_no_censoring_it_is_least_squares():
    ours, plain = tobit(FRAME, "y ~ x + g", lower=-99, vcov="robust"), regression(FRAME, "y ~ x + g", vcov="robust")
    assert np.delete(figures(ours), [4, 9]) == approx(np.delete(figures(plain), [4, 9]))
    assert ours.fit.log_likelihood == approx(plain.fit.log_likelihood)


@settings(max_examples=8)
@given(st.integers(0, 99), st.sampled_from([1e-15, 1e-3, 1e12]), st.sampled_from([1e-9, 1e9]))
def test_units_mirroring_and_frequency_weights_change_nothing(seed, unit, other):
    frame = made(seed, 60)
    plain = tobit(repeated(frame), "y ~ x", lower=0, upper=2, vcov="robust")
    moved = frame.assign(y=-unit * frame.y, x=other * frame.x, top=0.0)
    options = {"weights": "w", "weight_type": "frequency", "vcov": "robust"}
    found = tobit(moved, "y ~ x", lower=-2 * unit, upper="top", **options)
    assert figures(found) / unit * [-1, -other, 1, 1, other, 1] == approx(figures(plain))
    assert (found.fit.right_censored, found.fit.left_censored) == (plain.fit.left_censored, plain.fit.right_censored)


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ 0 + x"])
def test_lr_survives_where_the_restricted_fit_is_not_concave(formula):
    result = tobit(FRAME.assign(cap=FRAME.w), formula, lower=0, upper="cap", hypotheses="x = 0")
    assert result.hypotheses[0].lr.statistic == approx(result.tests["lr"].statistic)
    assert np.isnan(result.hypotheses[0].lm.statistic) == ("degenerate_inference" in codes(result))


@pytest.mark.parametrize("kind", ["observed", "uncensored", "probability"])
@pytest.mark.parametrize(("lower", "upper"), [(0.0, None), (None, 1.0), (-0.5, 2.0)])
def test_each_response_is_its_integral_and_has_its_derivatives(kind, lower, upper):
    def at(index, sigma=1.3):
        return censored_response(kind, lower, upper, sigma, index)

    low, high = -30 if lower is None else lower, 30 if upper is None else upper
    normal = stats.norm(0.4, 1.3)
    inside, between = (
        normal.cdf(high) - normal.cdf(low),
        integrate.fixed_quad(lambda y: y * normal.pdf(y), low, high, n=80)[0],
    )
    ends = low * normal.cdf(low) + high * normal.sf(high)
    assert at(np.array(0.4)).mean == approx(
        {"observed": between + ends, "uncensored": between / inside}.get(kind, inside)
    )
    index, step = np.array([-25, -2, 0.4, 3, 25]), 1e-4
    found, moves = at(index), [(at(index + step), at(index - step)), (at(index, 1.3 + step), at(index, 1.3 - step))]
    wanted = [[(up.mean - down.mean) / (2 * step), (up.slope - down.slope) / (2 * step)] for up, down in moves]
    assert np.array([(found.slope, found.bend), found.ancillary[0]]) == approx(np.array(wanted), abs=1e-7)


def test_predictions_read_each_rows_limits_and_stay_between_them():
    frame, options = FRAME.assign(cap=FRAME.w), {"lower": 0, "upper": "cap"}
    result = tobit(frame, "y ~ x", **options, predict=frame, margins="predicted", include="fitted")
    table = result.to_frame("predictions")
    assert table.estimate.to_numpy() == approx(result.fitted) and result.margins[0].estimate == approx(
        table.estimate.mean()
    )
    assert ((table.conf_low > 0) & (table.conf_high < frame.cap)).all()
    one = result.model.margins(frame[:1], "predicted").margins[0]
    assert one.std_error == approx(table.std_error[0])
    assert codes(result.predict({"x": [1], "cap": [-1]})) == {"not_estimable"}
    assert "shared_variable" in codes(tobit(frame, "y ~ x + cap", **options, margins="average"))


def test_a_form_sends_a_limit_as_text(client):
    fields = {"data": "example:labour", "formula": "hours ~ age", "lower": "0"}
    answer = client.post("/v1/censored/tobit", files={name: (None, text) for name, text in fields.items()}).json()
    assert answer["fit"]["left_censored"] > 0


@pytest.mark.parametrize(
    ("formula", "options", "code", "words"),
    [
        ("y ~ x", {}, "invalid_request", "Give lower"),
        ("y ~ x", {"lower": 1, "upper": 1}, "invalid_request", "below upper"),
        ("y ~ x", {"lower": "z", "upper": 1}, "invalid_data", "in row"),
        ("y ~ x", {"lower": "floor"}, "unknown_column", "floor"),
        ("y ~ x", {"lower": 99}, "separation", "every row"),
        ("seen ~ x", {"lower": 0, "upper": 1}, "separation", "every row"),
        ("y ~ x + I(y < -1)", {"lower": 0}, "separation", "I(y<-1)"),
        ("greatest(x, 0) ~ x", {"lower": 0}, "separation", "exactly"),
        ("y ~ x", {"lower": 0, "hypotheses": "sigma = 0"}, "invalid_request", "parameter space"),
    ],
)
def test_bad_input(formula, options, code, words):
    with pytest.raises(EstimandError) as caught:
        tobit(FRAME, formula, **options)
    assert caught.value.code == code and words in str(caught.value)


def test_a_dummy_that_is_censored_on_both_sides_has_an_estimate():
    assert np.isfinite(figures(tobit(FRAME, "y ~ x + I(abs(y) > 2)", lower=-1, upper=1))).all()


@pytest.mark.parametrize("cap", [1.05, 3.3, 5.1, 6.1])
@pytest.mark.parametrize("form", ["log({})", "I({} / 10)", "sqrt({})"])
def test_a_top_code_in_float32_is_found_through_a_transform(cap, form):
    exact = FRAME.assign(wage=np.minimum(np.exp(FRAME.y), cap))
    fields = {"formula": f"{form.format('wage')} ~ x", "upper": form.format(cap)}
    single, double = tobit(exact.astype({"wage": "float32"}), **fields), tobit(exact, **fields)
    assert single.fit.right_censored == double.fit.right_censored == (exact.wage == cap).sum()
    assert figures(single) == approx(figures(double), rel=1e-5)


def test_a_limit_may_be_a_constant_expression():
    fields = {"formula": "y ~ x", "margins": "average", "predict": {"x": [1]}}
    written, given = tobit(FRAME, upper="log(3)", **fields), tobit(FRAME, upper=np.log(3), **fields)
    assert written.margins["x"].estimate == approx(given.margins["x"].estimate)
    assert written.predictions[0].estimate == approx(given.predictions[0].estimate)


def test_a_limit_is_no_text(post):
    assert post("censored/tobit", 422, data=FRAME, formula="y ~ x", upper="'high'")["errors"][0]["field"] == "upper"


def test_a_limit_that_censors_nothing_points_to_the_pile():
    frame = FRAME.assign(y=np.minimum(FRAME.y, np.log(3)))
    [note] = tobit(frame, "y ~ x", lower=0, upper=1.099).notes
    assert note.code == "limit_not_reached"
    assert f"1.09861228866811, in {(FRAME.y > np.log(3)).sum()} rows" in note.message
    assert not tobit(frame, "y ~ x", lower=0, upper=1.09861228866811).notes
