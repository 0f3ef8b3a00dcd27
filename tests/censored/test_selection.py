import dataclasses

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats
from statsmodels.tools.numdiff import approx_fprime

from estimators.censored import selection
from estimators.censored.equations import Equations
from estimators.censored.joint_likelihood import JointModel
from estimators.censored.selection import SelectionSpec
from estimators.censored.two_step import TwoSteps
from estimators.core.ml.index_model import IndexModel
from estimators.data.table import as_table
from estimators.errors import EstimandError
from tests.censored.samples import MROZ, codes, figures, made, repeated

FRAME, MODEL = made(1, 300), {"formula": "y ~ x", "selection": "seen ~ x + z"}
WAGES = {
    "formula": "lwage ~ educ + exper + expersq",
    "selection": "inlf ~ educ + exper + expersq + nwifeinc + age + kidslt6 + kidsge6",
}
each_method = pytest.mark.parametrize("method", ["ml", "two_step"])


def test_the_wage_offer_by_likelihood_matches_r():
    result = selection(MROZ, **WAGES, hypotheses="rho = 0")
    educ, rho = result.coefficients["outcome.educ"], result.coefficients["rho"]
    assert (educ.estimate, educ.std_error) == approx((0.108350191836436, 0.014860705788592))
    assert (rho.conf_low, rho.conf_high, rho.p_value) == approx((-0.256032966688982, 0.305055954129856, 0.85644304))
    assert (result.nobs, result.fit.selected, result.fit.log_likelihood) == (753, 428, approx(-832.88508104401))
    assert result.tests["independence"].statistic == approx(0.0321679506789678)
    assert result.hypotheses[0].lr.statistic == approx(0.0321679506789678) and not result.notes


def test_the_wage_offer_in_two_steps_matches_r():
    result = selection(MROZ, **WAGES, method="two_step", hypotheses="outcome.educ + rho = 0")
    educ, ratio, rho = (result.coefficients[term] for term in ("outcome.educ", "lambda", "rho"))
    assert (educ.estimate, educ.std_error) == approx((0.109065521294418, 0.0155229545849657))
    assert (ratio.estimate, ratio.std_error, rho.estimate) == approx(
        (0.0322618623115569, 0.133624641572079, 0.04861432)
    )
    assert np.isnan([rho.std_error, result.hypotheses[0].wald.statistic]).all()


def test_robust_errors_of_two_steps_are_the_sandwich_of_both():
    result, ones = selection(FRAME, **MODEL, method="two_step", weights="w", vcov="HC0"), np.ones(len(FRAME))
    z, side = np.array([ones, FRAME.x, FRAME.z]), 2 * FRAME.seen.to_numpy() - 1

    def moments(values):
        index = values[2:5] @ z
        ratio = stats.norm.pdf(index) / special.ndtr(side * index)
        x = np.array([ones, FRAME.x, ratio])
        errors = (FRAME.y.to_numpy() - values[[0, 1, 5]] @ x) * (side > 0)
        return np.vstack((x * errors, z * side * ratio)) * FRAME.w.to_numpy()

    values, errors = np.delete(figures(result).reshape(2, -1), [5, 6], axis=1)
    moves = np.linalg.solve(approx_fprime(values, lambda at: moments(at).sum(axis=1), centered=True), moments(values))
    assert errors == approx(np.linalg.norm(moves, axis=1))


@each_method
@pytest.mark.parametrize("vcov", ["classical", "robust"])
def test_units_order_and_frequency_weights_change_nothing(method, vcov):
    plain = selection(repeated(FRAME), **MODEL, method=method, vcov=vcov)
    moved = FRAME.assign(y=1e9 * FRAME.y, z=FRAME.z / 1e9).sample(frac=1, random_state=0)
    found = selection(moved, **MODEL, method=method, vcov=vcov, weights="w", weight_type="frequency")
    units = np.tile([1e9, 1e9, 1, 1, 1e9, 1e9, 1, 1e9][: len(plain.coefficients)], 2)
    assert figures(found) / units == approx(figures(plain), nan_ok=True)
    assert found.tests["independence"].statistic == approx(plain.tests["independence"].statistic)


@each_method
def test_values_are_needed_only_where_selected(method):
    unseen, first = FRAME.seen == 0, FRAME.seen.idxmax()
    model = {
        "formula": "log(e) ~ x + x^2 + g + I(2 * x)",
        "selection": "seen ~ z",
        "method": method,
        "margins": "average",
    }
    clean = FRAME.assign(e=np.exp(FRAME.y))
    untidy = clean.assign(
        e=clean.e.mask(unseen, 0).mask(clean.index == first), g=clean.g.mask(unseen & (clean.w == 1), "new")
    )
    found, wanted = selection(untidy, **model), selection(clean.drop(first), **model)
    assert figures(found) == approx(figures(wanted), nan_ok=True)
    assert {"rows_dropped", "collinear"} <= codes(found) and found.nobs == len(FRAME) - 1


def test_cross_products_give_the_point_that_any_index_model_would():
    joint = JointModel.of(
        TwoSteps.of(Equations.of(as_table(FRAME), SelectionSpec(**MODEL, weights="w"), "seen ~ x + z"))
    )
    plain = IndexModel(**{field.name: getattr(joint.model, field.name) for field in dataclasses.fields(IndexModel)})
    ours, theirs = joint.model.at(joint.start), plain.at(joint.start)
    assert ours.gradient == approx(theirs.gradient) and ours.root @ ours.root.T == approx(theirs.root @ theirs.root.T)


def test_margins_average_over_the_rows_that_are_not_selected_too():
    result = selection(FRAME, "y ~ x + x^2", selection="seen ~ x + z", method="two_step", margins="average")
    _, linear, square = figures(result)[:3]
    assert result.margins["x"].estimate == approx(linear + 2 * square * FRAME.x.mean())


@pytest.mark.parametrize("rho", [-1, 1])
def test_a_correlation_on_its_boundary_has_no_inference(rho):
    result = selection(made(1, 200, rho), **MODEL)
    assert result.coefficients["rho"].estimate == rho and codes(result) == {"boundary_estimate"}
    assert np.isnan(result.coefficients.columns["std_error"]).all()
    assert result.coefficients["outcome.x"].estimate == approx(1, abs=0.2)


def test_two_steps_cut_rho_and_note_the_lack_of_an_exclusion():
    model = {"formula": "log(hours) ~ lwage + educ + kidslt6", "selection": "I(hours > 0) ~ educ + kidslt6"}
    result = selection(MROZ, **model, method="two_step")
    assert figures(result)[7:10] == approx([2.95378339845732, 1, 2.95378339845732], rel=1e-5)
    assert codes(result) == {"boundary_estimate", "no_exclusion"}


def test_a_higher_maximum_is_noted():
    choice = "inlf ~ age + age^2 + faminc + I(kidslt6 + kidsge6 > 0) + educ"
    result = selection(MROZ, "wage ~ exper + expersq + educ + city", selection=choice)
    assert result.coefficients["rho"].estimate == approx(-0.132, abs=1e-3) and codes(result) == {"higher_maximum"}


@pytest.mark.parametrize(
    ("model", "code", "field"),
    [
        ({"selection": "w ~ x"}, "invalid_data", "selection"),
        ({"selection": "I(w > 0) ~ x"}, "invalid_data", "selection"),
        ({"selection": "seen ~ zz"}, "unknown_column", "selection"),
        ({"formula": "y ~ xx"}, "unknown_column", "formula"),
        ({"formula": "log(y) ~ x"}, "invalid_data", "formula"),
        ({"selection": "I(z > 0) ~ z"}, "separation", "selection"),
        ({"formula": "seen ~ x"}, "separation", "formula"),
        ({"formula": "y ~ g", "selection": "seen ~ g"}, "not_identified", "selection"),
    ],
)
def test_bad_input(model, code, field):
    with pytest.raises(EstimandError) as caught:
        selection(FRAME, **MODEL | model)
    assert (caught.value.code, caught.value.field) == (code, field)


def test_two_steps_have_no_likelihood_to_draw(post):
    fields = {"formula": "y ~ x", "selection": "seen ~ x + z", "hypotheses": "outcome.x = 1", "include": "plots"}
    answer = post("censored/selection", data=made(1), method="two_step", **fields)
    assert [plot["name"] for plot in answer["plots"]] == ["fitted_line", "coefficients"]


@pytest.mark.parametrize("written", ["x + z", "~ x + z", "I(wage > 0) ~ x + z"])
def test_selection_by_gaps_is_spelt_out(post, written):
    frame = made(1)
    fields = {"data": frame.assign(wage=np.exp(frame.y).where(frame.seen == 1)), "formula": "log(wage) ~ x"}
    mend = "I(not is_missing(log(wage)))"
    assert mend in post("censored/selection", 422, selection=written, **fields)["detail"]
    assert post("censored/selection", selection=f"{mend} ~ x + z", **fields)["fit"]["selected"] == frame.seen.sum()
