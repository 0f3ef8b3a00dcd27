import numpy as np
import pandas as pd
import pytest
from pytest import approx

from estimators.discrete import logit, probit, starts
from tests.data_makers import codes, table_of


@pytest.mark.parametrize("fit", [logit, probit])
@pytest.mark.parametrize("options", [{"hypotheses": "x = 0.5"}, {"weights": "w", "cluster": "firm"}])
def test_equals_the_fit_on_dummies(made, fit, options):
    options = options | {"margins": "average", "predict": made[:5], "include": "fitted"}
    ours, dummies = (fit(made, f"y ~ x + g {rest}", **options) for rest in ("| firm + year", "+ C(firm) + C(year)"))
    assert table_of(ours) == approx(table_of(dummies)[1:4])
    assert vars(ours.fit) == approx(vars(dummies.fit))
    assert (ours.df_residual, ours.absorbed) == (dummies.df_residual, {"firm": 12, "year": 5})
    assert ours.fitted == approx(dummies.fitted)
    assert ours.classification == dummies.classification
    assert ours.margins.columns["estimate"] == approx(dummies.margins.columns["estimate"][:3])
    assert ours.predictions.columns["estimate"] == approx(dummies.predictions.columns["estimate"])
    assert "incidental_parameters" not in codes(ours)
    for own, other in zip(ours.hypotheses or (), dummies.hypotheses or (), strict=True):
        assert (own.lr.statistic, own.lm.statistic) == approx((other.lr.statistic, other.lm.statistic))


def test_the_slopes_are_tested_against_the_effects_alone(made):
    ours, bare = logit(made, "y ~ x | firm + year", include="effects"), logit(made, "y ~ 1 | firm + year")
    assert ours.tests["lr"].statistic == approx(2 * (ours.fit.log_likelihood - bare.fit.log_likelihood), rel=1e-10)
    years = ours.effects["year"].to_frame()[["estimate", "std_error"]].to_numpy()
    assert years[1:] == approx(table_of(logit(made, "y ~ x + C(firm) + C(year)"))[-4:])


def test_constant_levels_are_dropped_in_turn(made):
    # Year 9 is all ones. Without it firm 50 is all zeros, and without that year 8 is all ones.
    more = pd.DataFrame({"firm": [1, 50, 50, 2], "year": [9, 9, 8, 8], "y": [1, 1, 0, 1], "x": [1, 2, 3, 4]})
    result = logit(pd.concat([made, more]), "y ~ x | firm + year")
    assert table_of(result) == approx(table_of(logit(made, "y ~ x | firm + year")))
    assert codes(result) == ["constant_groups_dropped"]
    assert "4 rows in 1 level of 'firm' and 2 levels of 'year'" in result.notes[0].message


def test_short_panels_are_noted(made):
    result = probit(made, "y ~ x | firm^year")
    assert codes(result)[-1] == "incidental_parameters" and "conditional-logit" in result.notes[-1].message


def test_a_start_from_a_few_levels_reaches_the_same_maximum(made, monkeypatch):
    frame = made.assign(shop=made.index % 17)
    plain = table_of(logit(frame, "y ~ x | shop + year"))
    monkeypatch.setattr(starts, "MANY_ROWS", 0)
    assert table_of(logit(frame, "y ~ x | shop + year")) == approx(plain)


def test_least_squares_absorbs_nothing(post, made):
    answer = post("discrete/logit", 422, data=made, formula="y ~ x | firm", method="nls")
    assert answer["errors"][0]["field"] == "method"


def test_a_term_that_the_effects_hold_is_null(made):
    result = logit(made, "y ~ x + sqrt(firm) | firm")
    assert np.isnan(result.estimates.values[1]) and codes(result) == ["collinear"]
