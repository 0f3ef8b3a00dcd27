import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.linalg import splu, spsolve

from benchmarks.graphs import SHAPES, graph_data
from estimators.core.algebra import schur
from estimators.core.algebra.absorb import Effects
from estimators.data.groups import Groups
from estimators.data.table import as_table
from estimators.errors import InvalidRequest, NotConverged, TooFewObservations
from estimators.regression import iv, ols
from tests.data_makers import codes, panel, seeds, table_of


@given(seeds, st.sampled_from([["firm"], ["year", "firm"], ["firm", "year", "g"]]), st.sampled_from([None, "w"]))
def test_absorbing_equals_dummies(seed, effects, weights):
    frame, options = panel(seed), {"weights": weights, "drop_singletons": False}
    absorbed = ols(frame, f"y ~ x + z | {' + '.join(effects)}", include="effects", **options)
    dummies = ols(frame, "y ~ 0 + x + z + " + " + ".join(f"C({name})" for name in effects), **options)
    assert_allclose(table_of(absorbed), table_of(dummies, ["x", "z"]), rtol=1e-8)
    assert absorbed.df_residual == dummies.df_residual
    for position, name in enumerate(effects):
        found = absorbed.effects[name].to_frame().iloc[min(position, 1) :]
        expected = table_of(dummies, [f"C({name})[{level}]" for level in found.level])
        assert_allclose(found[["estimate", "std_error"]], expected, rtol=1e-7, atol=1e-10)


@pytest.mark.parametrize("vcov", ["HC1", "HC2", "HC3"])
def test_robust_errors_with_one_effect_equal_dummies(vcov):
    frame = panel(0)
    absorbed, dummies = (ols(frame, f"y ~ x {part}", vcov=vcov, weights="w") for part in ("| firm", "+ C(firm)"))
    assert_allclose(table_of(absorbed), table_of(dummies, ["x"]))
    assert_allclose(absorbed.fit.adj_r_squared, dummies.fit.adj_r_squared)


def test_leverage_is_refused_with_two_effects():
    with pytest.raises(InvalidRequest, match="exact leverage"):
        ols(panel(0), "y ~ x | firm + year", vcov="HC3")


def workers_and_firms(reach, movers, workers=6000, firms=2500):
    random = np.random.default_rng(reach)
    moves = (random.random((workers, 4)) < movers) * random.integers(-reach, reach + 1, (workers, 4))
    firm = ((random.integers(firms, size=(workers, 1)) + moves.cumsum(axis=1)) % firms).ravel()
    frame = pd.DataFrame({"worker": np.repeat(np.arange(workers), 4), "firm": firm})
    frame["w"] = np.exp(random.normal(size=len(frame)))
    frame["x"] = random.normal(size=len(frame)) + frame.firm / 100
    frame["y"] = frame.x + random.normal(size=len(frame)) + random.normal(size=firms)[firm] * 10
    return frame.assign(of_both=np.sin(frame.firm) * 1e3 + frame.worker)


@pytest.mark.parametrize(("reach", "movers"), [(2, 0.3), (1000, 0.05), (1000, 0.9)])
def test_sparse_graphs_match_a_direct_solve(reach, movers):
    frame = workers_and_firms(reach, movers)
    result = ols(frame, "y ~ x + of_both | worker + firm", weights="w", drop_singletons=False, include="residuals")
    dummies = [sparse.eye_array(6000, format="csr")[frame[name].to_numpy()] for name in ("worker", "firm")]
    # The residuals are orthogonal to every column, and what they leave of y lies in the columns' span.
    weighted = frame.w * result.residuals
    assert max(np.abs(part.T @ weighted).max() for part in (*dummies, frame.x.to_numpy()[:, None])) < 1e-6
    if movers < 0.5:
        both = sparse.hstack(dummies)
        rest = (frame.y - result.residuals - frame.x * result.coefficients["x"].estimate).to_numpy()
        levels = spsolve((both.T @ both + 1e-12 * sparse.eye_array(12000)).tocsc(), both.T @ rest)
        assert np.abs(both @ levels - rest).max() < 1e-6
    assert np.isnan(result.coefficients["of_both"].estimate)


def test_three_sparse_effects_with_a_nested_one_converge():
    frame = workers_and_firms(1000, 0.9).assign(industry=lambda f: f.firm // 50)
    nested, plain = (ols(frame, f"y ~ x | worker + firm {more}") for more in ("+ industry", ""))
    assert_allclose(nested.estimates.values, plain.estimates.values, rtol=1e-10)


def test_effects_can_be_reweighted():
    frame = workers_and_firms(1000, 0.9)
    groups = [Groups.of(name, as_table(frame)[name]) for name in ("worker", "firm")]
    effects, matrix, weights = Effects(groups), frame[["x", "y"]].to_numpy().T, frame.w.to_numpy()
    effects.weighted(None).absorb(matrix)
    again, fresh = (structure.weighted(weights).absorb(matrix).matrix for structure in (effects, Effects(groups)))
    assert np.array_equal(again, fresh)


def test_an_absorption_that_does_not_converge_is_an_error(monkeypatch):
    monkeypatch.setattr(schur, "_MOST_STEPS", 3)
    monkeypatch.setattr(schur, "_MOST_FACTOR_WORK", 0)
    with pytest.raises(NotConverged):
        ols(workers_and_firms(2, 0.3), "y ~ x | worker + firm")


def test_disconnected_sets_are_counted_and_never_bridged():
    frame = panel(1, keep=1).assign(period=lambda f: f.year + 100 * (f.firm < 4))
    new = {"x": [1, 1], "firm": [0, 0], "period": [2100, 2000]}
    absorbed, dummies = (
        ols(frame, f"y ~ x {part}", predict=new) for part in ("| firm + period", "+ C(firm) + C(period)")
    )
    assert absorbed.df_residual == dummies.df_residual == 48 - 1 - (8 + 12 - 2)
    for result in (absorbed, dummies):
        assert np.isnan(result.predictions[1].estimate) and "not_estimable" in codes(result)
    assert_allclose(absorbed.predictions[0].estimate, dummies.predictions[0].estimate)
    assert np.isnan(absorbed.predictions[0].std_error)


def test_singletons_are_dropped_repeatedly():
    chain = pd.DataFrame({"firm": [50, 50, 51, 51], "year": [1, 2, 2, 2000], "x": [1.0, 5, 2, 7], "y": [3.0, 1, 4, 1]})
    frame = panel(2, keep=1)
    result = ols(pd.concat([frame, chain]), "y ~ x | firm + year")
    assert (result.nobs, codes(result)) == (48, ["singletons_dropped"])
    assert_allclose(table_of(result), table_of(ols(frame, "y ~ x | firm + year")))
    with pytest.raises(TooFewObservations, match="alone in a level"):
        ols(chain, "y ~ x | firm + year")


def test_long_integer_ids_stay_apart():
    frame = panel(3)
    assert_allclose(
        table_of(ols(frame.assign(firm=frame.firm + 2**60), "y ~ x | firm")), table_of(ols(frame, "y ~ x | firm"))
    )


def test_effects_alone_are_a_model():
    frame = panel(4)
    result = ols(frame, "y ~ 1 | firm", cluster=["firm", "year"], include="effects")
    assert_allclose(result.effects["firm"].columns["estimate"], frame.groupby("firm").y.mean())


@pytest.mark.parametrize(
    ("fit", "formula", "biased"),
    [
        (ols, "y ~ L(y) | firm", True),
        (ols, "y ~ L(y) + C(firm)", True),
        (iv, "y ~ 1 | firm | L(y) ~ L(y, 2)", True),
        (iv, "y ~ 1 | firm | L(y) ~ L(x)", False),
        (ols, "y ~ L(y) + C(year)", False),
    ],
)
def test_a_lagged_outcome_beside_entity_effects_is_noted(fit, formula, biased):
    assert ("dynamic_panel_bias" in codes(fit(panel(0), formula, entity="firm", time="year"))) == biased


@pytest.mark.parametrize("shape", SHAPES)
def test_poorly_joined_effects_leave_what_a_direct_solve_does(shape):
    frame, effects = graph_data(shape, np.random.default_rng(0), 30_000)
    blocks = [sparse.csr_array((np.ones(len(frame)), (frame.index, frame[name].factorize()[0]))) for name in effects]
    dummies, columns = sparse.hstack(blocks, format="csc"), frame[["x1", "y"]].to_numpy()
    solve = splu(
        sparse.csc_array(dummies.T @ dummies + 1e-9 * sparse.eye_array(dummies.shape[1])), "MMD_AT_PLUS_A"
    ).solve
    for _ in range(4):
        columns = columns - dummies @ solve(dummies.T @ columns)
    x, y = columns.T
    for order in (effects, effects[::-1]):
        result = ols(frame, f"y ~ x1 | {' + '.join(order)}", drop_singletons=False)
        assert result.coefficients["x1"].estimate == pytest.approx(x @ y / (x @ x), rel=1e-9)
