from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import optimize

from estimators.causal import synthetic_control
from estimators.causal.synthetic.simplex import simplex_weights
from estimators.errors import InvalidData, InvalidRequest, NotIdentified, TooFewObservations

SALES = pd.read_csv(Path(__file__).parents[2] / "service/data/bundled/tobacco.csv")
FEW = SALES[SALES.region <= "R12"]
SEVERAL = SALES.assign(tax_year=np.where(SALES.region.isin(["R01", "R07", "R09"]), 2013, 0))
each_method = pytest.mark.parametrize("method", ["synthetic_did", "synthetic_control"])


def fit(data=SALES, **options):
    return synthetic_control(data, outcome="packs", entity="region", time="year", first_treated="tax_year", **options)


def panel(*paths, start):
    """The first path is the treated's."""
    region, year = np.indices(np.shape(paths)).reshape(2, -1)
    first = np.where(region == 0, start, np.nan)
    return pd.DataFrame({"region": region, "year": year, "packs": np.ravel(paths), "tax_year": first})


def codes(result):
    return [note.code for note in result.notes]


def weights(result, part="entity_weights"):
    return getattr(result, part).columns["weight"]


def by_slsqp(columns, target, penalty=0.0, intercept=False):
    def loss(w):
        gaps = columns @ w - target
        return np.mean((gaps - intercept * gaps.mean()) ** 2) + penalty * w @ w

    count = columns.shape[1]
    limits = {"bounds": [(0, 1)] * count, "constraints": {"type": "eq", "fun": lambda w: w.sum() - 1}}
    return optimize.minimize(loss, np.ones(count) / count, method="SLSQP", tol=1e-13, **limits).x


def test_synthetic_did_agrees_with_synthdid():
    """The figure is synthdid-py's, with 100,000 iterations and no sparsifying."""
    assert fit(placebos=0).att.estimate == approx(-8.28612, abs=1e-3)


def test_the_weights_solve_the_papers_problems():
    wide = SEVERAL.pivot(index="region", columns="year", values="packs")
    treated, controls = wide.loc[["R01", "R07", "R09"]].mean().to_numpy(), wide.drop(["R01", "R07", "R09"]).to_numpy()
    earlier, later = controls[:, :18], controls[:, 18:].mean(axis=1)
    omega = by_slsqp(earlier.T, treated[:18], np.sqrt(3 * 7) * np.diff(earlier).var(ddof=1), intercept=True)
    periods = by_slsqp(earlier, later, intercept=True)
    gaps = treated - omega @ controls
    result, classic = fit(SEVERAL, placebos=0), fit(SEVERAL, method="synthetic_control", placebos=0)
    assert weights(result) == approx(omega, abs=1e-4) and weights(result, "time_weights") == approx(periods, abs=1e-4)
    assert result.att.estimate == approx(gaps[18:].mean() - periods @ gaps[:18], abs=1e-4)
    assert weights(classic) == approx(by_slsqp(earlier.T, treated[:18]), abs=1e-4) and classic.time_weights is None


@given(st.integers(0, 10**6), st.integers(1, 12), st.integers(2, 30), st.sampled_from([0, 0.01, 1]))
def test_no_shift_of_weight_lowers_the_loss(seed, periods, count, ridge):
    gaps = np.random.default_rng(seed).integers(-2, 4, (periods, count)).astype(float)
    found = simplex_weights(gaps, ridge)
    slopes = gaps @ found @ gaps + ridge**2 * found
    assert found.min() >= 0 and found.sum() == approx(1) and slopes.min() >= slopes @ found - 1e-7
    assert simplex_weights(gaps[:, ::-1], ridge)[::-1] == approx(found, abs=1e-6)


@each_method
def test_a_placebo_reruns_the_method_on_the_controls(method):
    result, controls = fit(FEW, method=method), FEW[FEW.region != "R07"]
    reruns = [
        fit(controls.assign(tax_year=2013 * (controls.region == name)), method=method, placebos=0)
        for name in controls.region.unique()
    ]
    ratios = np.array([one.fit.post_rmse / one.fit.pre_rmse for one in (result, *reruns)])
    assert result.att.std_error == approx(np.std([one.att.estimate for one in reruns]))
    assert result.placebo_p_value == approx(np.mean(ratios >= ratios[0])) and codes(result) == ["few_placebos"]
    path = result.to_frame("path").set_index("time").eval("treated - synthetic")
    assert (path.loc[2013:].mean(), np.sqrt(np.mean(path.loc[:2012] ** 2))) == approx(
        (result.att.estimate, result.fit.pre_rmse)
    )


@each_method
@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_units_names_and_order_change_nothing(method, scale):
    other = SEVERAL.sample(frac=1, random_state=1).assign(
        packs=lambda data: (data.packs + 1e5) * scale, region=lambda data: data.region.str[::-1]
    )
    before, after = fit(SEVERAL, method=method, placebos=20), fit(other, method=method, placebos=20)
    assert (after.att.estimate / scale, after.att.std_error / scale) == approx(
        (before.att.estimate, before.att.std_error)
    )
    assert after.placebo_p_value == before.placebo_p_value
    assert fit(SEVERAL, method=method, placebos=20, seed=1).att.std_error != before.att.std_error


def test_twins_share_their_weight_however_poor_the_fit():
    data = panel([900, 700, 800, 0], [3, 1, 2, 0], [3, 1, 2, 9], [0, 1, 0, 5], start=3)
    assert weights(fit(data, method="synthetic_control")) == approx([0.5, 0.5, 0], abs=1e-6)


def test_of_exact_fits_the_most_even_wins():
    result = fit(panel([1, 1, 9], [0, 0, 0], [1, 1, 3], [2, 2, 0], start=2), method="synthetic_control")
    assert weights(result) == approx([1 / 3] * 3) and result.fit.pre_rmse == 0 and "not_unique" in codes(result)
    # The middle control is fitted exactly too.
    assert result.placebo_p_value == 2 / 4


def test_parallel_paths_give_the_plain_difference_and_no_error():
    paths = np.add.outer([0.1, 0.7, 1.3, 2.9], [0.3, 0.9, 0.2, 1.1])
    paths[0, 3] += 2
    result = fit(panel(*paths, start=3))
    assert result.att.estimate == approx(2) and weights(result) == approx([1 / 3] * 3)
    assert np.isnan(result.att.std_error) and "degenerate_inference" in codes(result)


def test_too_few_controls_leave_inference_null():
    result = fit(SEVERAL[SEVERAL.region.isin(["R01", "R02", "R03", "R07"])])
    assert np.isnan([result.att.std_error, result.placebo_p_value]).all() and codes(result) == ["few_placebos"]


def test_dates_and_a_late_start():
    first = FEW.region.map({"R07": "2012-06-30", "R02": "2030-01-01"})
    result = fit(FEW.assign(year=FEW.year.astype(str) + "-01-01", tax_year=first))
    assert result.att == fit(FEW).att and result.first_period == "2013-01-01"
    assert "treated_after_sample" in codes(result)


def test_the_bootstrap_draws_entities_where_several_are_treated():
    pairs = {"type": "pairs", "draws": 12, "seed": 1}
    result = fit(SEVERAL, bootstrap=pairs)
    assert result.placebos == 200 and result.bootstrap.resampled == "region" and result.att.bootstrap.std_error > 0
    with pytest.raises(InvalidRequest, match="only treated one"):
        fit(FEW, bootstrap=pairs)


@pytest.mark.parametrize(
    ("data", "error", "words"),
    [
        (FEW.drop(30), InvalidData, "R02.* no 'packs' in year 2000"),
        (FEW.assign(packs=FEW.packs.mask(FEW.index == 30)), InvalidData, "missing values in packs"),
        (pd.concat([FEW, FEW[:1]]), InvalidData, "both have"),
        (FEW.assign(tax_year=FEW.tax_year.mask(FEW.region == "R01", 2010)), InvalidData, "2 dates of adoption"),
        (FEW.assign(tax_year=2013), NotIdentified, "every entity is treated"),
        (FEW.assign(tax_year=0), NotIdentified, "no entity starts"),
        (FEW[FEW.year >= 2012], TooFewObservations, "1 earlier period"),
        (FEW[FEW.year >= 2015], TooFewObservations, "0 earlier periods"),
    ],
)
def test_refusals(data, error, words):
    with pytest.raises(error, match=words):
        fit(data)
