from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from pytest import approx
from scipy import special

from estimators.discrete import logit, multinomial
from estimators.errors import Separation
from tests.data_makers import codes, seeds, table_of

WORDS = np.array(["bus", "car", "tram"])


@pytest.fixture(scope="module")
def chosen(made):
    utilities = np.outer(made.x - made.d, [0, 0.8, -0.5]) + np.outer(made.z - 2, [0, -0.4, 0.6])
    return made.assign(mode=WORDS[(utilities + np.random.default_rng(0).gumbel(size=utilities.shape)).argmax(axis=1)])


@pytest.mark.parametrize("vcov", ["classical", "HC0"])
def test_matches_statsmodels(chosen, vcov):
    ours = multinomial(chosen, "mode ~ x + z", vcov=vcov, margins="average", predict=chosen[:4], include="fitted")
    x = sm.add_constant(chosen[["x", "z"]])
    theirs = sm.MNLogit(chosen["mode"], x).fit(disp=0, cov_type="nonrobust" if vcov == "classical" else vcov)
    assert table_of(ours) == approx(np.c_[theirs.params.T.to_numpy().ravel(), theirs.bse.T.to_numpy().ravel()])
    assert ours.estimates.names[2:4] == ("car.z", "tram.Intercept")
    assert (ours.fit.log_likelihood, ours.fit.aic) == approx((theirs.llf, theirs.aic))
    margins, effects = ours.margins.to_frame(), theirs.get_margeff()
    assert list(margins.outcome[:3]) == list(WORDS)
    assert margins[["estimate", "std_error"]].to_numpy() == approx(
        np.c_[effects.margeff.ravel(), effects.margeff_se.ravel()]
    )
    assert ours.predictions.columns["estimate"] == approx(theirs.predict()[:4].ravel())
    assert ours.fitted == approx(theirs.predict()[np.arange(len(x)), np.searchsorted(WORDS, chosen["mode"])])


@pytest.mark.parametrize("formula", ["y ~ x * g + I(2 * x) + d", "y ~ 0 + x + d"])
@pytest.mark.parametrize("options", [{"hypotheses": "x = 0.5"}, {"weights": "w", "cluster": "firm"}])
def test_two_outcomes_give_logit(made, formula, options):
    options = options | {"margins": "average", "over": "year", "predict": made[:3]}
    ours, binary = multinomial(made, formula, **options), logit(made, formula, **options)
    assert table_of(ours) == approx(table_of(binary), nan_ok=True)
    assert ours.fit.null_log_likelihood == approx(binary.fit.null_log_likelihood)
    assert ours.tests["f"].statistic == approx(binary.tests["f"].statistic)
    for part in ("margins", "predictions"):
        for name in ("estimate", "std_error", "conf_low"):
            assert getattr(ours, part).columns[name][1::2] == approx(getattr(binary, part).columns[name], nan_ok=True)
    for own, other in zip(ours.hypotheses or (), binary.hypotheses or (), strict=True):
        assert (own.lr.statistic, own.lm.statistic) == approx((other.lr.statistic, other.lm.statistic))


@pytest.mark.parametrize(
    "options",
    [{"margins": "average"}, {"margins": "mean", "change": 0.5}, {"margins": "predicted", "at": {"x": [0, 1]}}],
)
def test_margins_have_the_errors_of_their_differences_under_any_reference(chosen, options):
    formula = "mode ~ x * d + log(z) + g"
    result = multinomial(chosen, formula, weights="w", reference="car", **options)
    model, rows = result.model, result.margins.columns

    def moved(move):
        estimates = replace(model.estimates, values=model.estimates.values + move)
        return replace(model, estimates=estimates).margins(chosen, **options).margins.columns["estimate"]

    slopes = [(moved(1e-5 * move) - moved(-1e-5 * move)) / 2e-5 for move in model.estimates.root.T]
    assert rows["std_error"] == approx(np.linalg.norm(slopes, axis=0), rel=1e-6)
    other = multinomial(chosen, formula, weights="w", **options).margins.columns
    assert np.c_[rows["estimate"], rows["std_error"]] == approx(np.c_[other["estimate"], other["std_error"]])


def test_a_term_with_no_equation_is_tested_in_all(chosen):
    result = multinomial(chosen, "mode ~ x + g", hypotheses=["x = 0", "g = 0", "car.g = 0", "car.x = tram.x"])
    assert [test.wald.df[0] for test in result.hypotheses] == [2, 4, 2, 1]
    drop = result.fit.log_likelihood - multinomial(chosen, "mode ~ x").fit.log_likelihood
    assert result.hypotheses[1].lr.statistic == approx(2 * drop)


@settings(max_examples=5)
@given(seeds)
def test_units_order_and_repeats_change_nothing(chosen, seed):
    random = np.random.default_rng(seed)
    scale = 10.0 ** random.integers(-12, 12)
    base = multinomial(chosen, "mode ~ x + z", weights="w", weight_type="frequency", vcov="robust")
    repeated = chosen.loc[chosen.index.repeat(chosen.w)].sample(frac=1, random_state=random)
    other = multinomial(repeated.assign(x=(repeated.x + 1e4) * scale), "mode ~ x + z", vcov="robust")
    assert table_of(other, ["car.x", "tram.x"]) * scale == approx(table_of(base, ["car.x", "tram.x"]))


def test_a_polynomial_in_years_and_an_outlier_keep_their_digits(chosen):
    frame, terms = chosen.assign(t=chosen.firm + 2000.0), ["car.x", "tram.x"]
    raw, centred = (multinomial(frame, f"mode ~ x + I({t}) + I({t}^2) + I({t}^3)") for t in ("t", "(t - 2005)"))
    assert table_of(raw)[[4, 9]] == approx(table_of(centred)[[4, 9]], rel=1e-6)
    far = pd.concat([chosen, chosen[:1].assign(x=1e8, mode="car")])
    assert table_of(multinomial(far, "mode ~ z + x"), terms) == approx(
        table_of(multinomial(chosen, "mode ~ z + x"), terms)
    )


def test_a_thinned_start_reaches_the_same_maximum(chosen, monkeypatch):
    plain = table_of(multinomial(chosen, "mode ~ x"))
    monkeypatch.setattr("estimators.core.ml.index_model.MANY_ROWS", 0)
    assert table_of(multinomial(chosen, "mode ~ x")) == approx(plain)


def test_separation_names_its_term(chosen):
    frame = chosen.assign(rare=1 * ((chosen.x > 1) & (chosen["mode"] != "bus")))
    with pytest.raises(Separation, match=r"'rare' can.*none of which is 'bus'"):
        multinomial(frame, "mode ~ z + rare + x")
    with pytest.raises(Separation, match="'usual' can"):
        multinomial(frame, "mode ~ z + usual + x", define="usual = 1 - rare")
    with pytest.raises(Separation, match="'x' can"):
        multinomial(chosen.assign(band=np.digitize(chosen.x, [-1, 1])), "band ~ z + x")


def test_strong_terms_are_no_separation():
    random = np.random.default_rng(1)
    x = random.normal(size=600)
    y = (special.softmax(np.outer(x, [0, 12, -12]), axis=1).cumsum(axis=1) < random.random((600, 1))).sum(axis=1)
    assert codes(multinomial({"x": x, "y": y}, "y ~ x")) == []


@pytest.mark.parametrize("path", ["multinomial", "ordered"])
def test_a_quantity_is_refused_as_the_outcome(post, chosen, path):
    assert "400 levels" in post(f"discrete/{path}", 422, data=chosen, formula="x ~ z")["detail"]


def test_outcomes_keep_their_type_and_the_reference_must_be_one(post, chosen):
    fields = {"data": chosen.assign(won=chosen.y > 0), "formula": "won ~ x", "margins": "mean"}
    answer = post("discrete/multinomial", **fields, reference=True)
    assert [row["outcome"] for row in answer["margins"]] == [False, True] and answer["reference"] is True
    assert post("discrete/multinomial", 422, **fields, reference="bus")["errors"][0]["field"] == "reference"
