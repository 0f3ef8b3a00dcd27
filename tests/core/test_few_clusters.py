import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose

from estimators.core.linear.fit import fit_linear
from estimators.core.linear.results import LinearSpec
from estimators.data.table import Table, as_table
from estimators.errors import InvalidRequest
from estimators.formula.design import build_design
from estimators.formula.terms import parse_formula
from estimators.regression import ols
from tests.data_makers import codes, panel, seeds, table_of

MODELS = [
    ("", None),
    ("", "w"),
    ("| firm", "w"),
    ("| year", None),
    ("| firm + year", None),
    ("| firm + year + g", "w"),
]


def jackknife_by_hand(frame, fit):
    full = fit(frame)
    changes = np.array([fit(frame[frame.firm != firm]) - full for firm in frame.firm.unique()])
    return np.sqrt((len(changes) - 1) / len(changes) * (changes**2).sum(axis=0))


@pytest.mark.parametrize(("effects", "weights"), MODELS)
@settings(max_examples=3)
@given(seeds)
def test_jackknife_equals_refitting(effects, weights, seed):
    frame, options = panel(seed), {"formula": f"y ~ x + z {effects}", "weights": weights, "drop_singletons": False}
    result = ols(frame, cluster="firm", vcov="cluster_jackknife", **options)
    expected = jackknife_by_hand(frame, lambda rows: ols(rows, **options).estimates.values)
    assert_allclose(result.estimates.std_errors, expected, rtol=1e-8)
    assert result.vcov.df == 7


def test_jackknife_with_many_crossing_levels_equals_refitting():
    frame, options = panel(1, firms=4, years=400), {"formula": "y ~ x + z | year", "drop_singletons": False}
    result = ols(frame, cluster="firm", vcov="cluster_jackknife", **options)
    assert_allclose(result.estimates.std_errors, jackknife_by_hand(frame, lambda f: ols(f, **options).estimates.values))


def test_jackknife_with_instruments_equals_refitting():
    def fit(frame):
        spec = LinearSpec("y ~ 1 | x ~ z + w", cluster="firm")
        return fit_linear(build_design(as_table(frame), parse_formula(spec.formula), spec))

    frame = panel(2, years=30)
    errors = fit(frame).infer("cluster_jackknife").estimates.std_errors
    assert_allclose(errors, jackknife_by_hand(frame, lambda rows: fit(rows).values))


@pytest.mark.parametrize(("effects", "years"), [("", 6), ("| year", 6), ("| year", 400)])
def test_a_coefficient_that_rests_on_one_cluster_has_no_jackknife_error(effects, years):
    frame = panel(3, firms=5, years=years).assign(treated=lambda f: 1e6 * (f.firm == 0))
    result = ols(frame, f"y ~ treated + x {effects}", cluster="firm", vcov="cluster_jackknife")
    assert np.isnan(result.coefficients["treated"].std_error)
    assert result.coefficients["x"].std_error > 0
    assert "degenerate_inference" in codes(result)


def test_batched_jackknife_equals_single():
    values = np.random.default_rng(0).normal(size=(2, 3, 24))
    options = {"formula": "y ~ x", "cluster": "g", "vcov": "cluster_jackknife"}
    batched = ols(Table.of({"y": values[0], "x": values[1], "g": np.arange(24) % 5}), **options)
    single = ols({"y": values[0, 2], "x": values[1, 2], "g": np.arange(24) % 5}, **options)
    assert_allclose(batched.estimates.std_errors[2], single.estimates.std_errors)


def bootstrap_by_hand(frame, effects, weights, null):
    """The t statistic of x under every sign pattern, by dummies and plain least squares; the sample's comes first."""
    names = effects.strip("| ").split(" + ") if effects else []
    dummies = [pd.get_dummies(frame[name]).to_numpy(float) for name in names]
    root = np.sqrt(frame[weights].to_numpy()) if weights else np.ones(len(frame))
    x = np.column_stack([frame.x, frame.z, np.ones(len(frame)), *dummies]) * root[:, None]
    y = (frame.y - null * frame.x).to_numpy() * root
    restricted = y - x[:, 1:] @ np.linalg.lstsq(x[:, 1:], y)[0]
    inverse, statistics = np.linalg.pinv(x, rcond=1e-10), []
    for signs in itertools.product((1, -1), repeat=frame.firm.nunique()):
        outcome = y - restricted + restricted * np.array(signs)[frame.firm]
        residuals = outcome - x @ inverse @ outcome
        statistics.append(inverse[0] @ outcome / np.linalg.norm(np.bincount(frame.firm, inverse[0] * residuals)))
    return np.array(statistics)


def two_sided(statistics):
    return np.mean(np.abs(statistics) >= abs(statistics[0]) - 1e-9)


@pytest.mark.parametrize(("effects", "weights"), MODELS)
def test_bootstrap_equals_refitting_over_all_signs(effects, weights):
    frame = panel(4)
    options = {"formula": f"y ~ x + z {effects}", "weights": weights, "cluster": "firm", "drop_singletons": False}
    result = ols(frame, bootstrap={}, **options)
    found, statistics = result.coefficients["x"].bootstrap, bootstrap_by_hand(frame, effects, weights, 0)
    assert (result.bootstrap.draws, result.bootstrap.enumerated) == (256, True)
    assert found.p_value == two_sided(statistics)
    for bound, outward in ((found.conf_low, -1e-6), (found.conf_high, 1e-6)):
        assert two_sided(bootstrap_by_hand(frame, effects, weights, bound - outward)) > 0.05
        assert two_sided(bootstrap_by_hand(frame, effects, weights, bound + outward)) <= 0.05
    less = ols(frame, bootstrap={}, alternative="less", **options).coefficients["x"].bootstrap
    assert less.p_value == np.mean(statistics <= statistics[0] + 1e-9)


def test_bootstrap_repeats_with_its_seed_and_leaves_the_table_alone():
    frame = panel(5, firms=20)
    first = ols(frame, "y ~ x + z", cluster="firm", bootstrap={"terms": "z", "weights": "webb", "draws": 999})
    again = {"terms": "z", "weights": "webb", "draws": 999, "seed": first.bootstrap.seed}
    assert ols(frame, "y ~ x + z", cluster="firm", bootstrap=again).coefficients["z"] == first.coefficients["z"]
    assert first.coefficients["x"].bootstrap is None
    assert_allclose(table_of(first), table_of(ols(frame, "y ~ x + z", cluster="firm")))


def test_too_few_sign_patterns_give_an_unbounded_interval():
    result = ols(panel(6, firms=4), "y ~ x", cluster="firm", bootstrap={})
    assert result.coefficients["x"].bootstrap.conf_high == np.inf
    assert {"unbounded_interval", "few_clusters"} <= set(codes(result))


@pytest.mark.parametrize("cluster", [(), ("firm", "year")])
def test_bootstrap_needs_one_cluster(cluster):
    with pytest.raises(InvalidRequest, match="exactly one cluster"):
        ols(panel(7), "y ~ x", cluster=cluster, bootstrap={})
