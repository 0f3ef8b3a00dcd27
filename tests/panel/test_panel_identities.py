from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose

from estimators import panel
from estimators.data.table import Table
from estimators.regression import ols
from tests import data_makers
from tests.data_makers import codes, seeds, table_of

IDS = {"entity": "firm", "time": "year"}
MODELS = [panel.pooled, panel.between, panel.first_difference, panel.fixed_effects, panel.random_effects]
SLOPES = ["x", "z"]


@given(seeds)
@pytest.mark.parametrize(
    ("effects", "dummies"), [("entity", "C(firm)"), ("time", "C(year)"), ("both", "C(firm) + C(year)")]
)
def test_within_equals_dummies(effects, dummies, seed):
    frame, options = data_makers.panel(seed), {"weights": "w", "vcov": "classical"}
    within = panel.fixed_effects(frame, "y ~ x + z", **IDS, **options, effects=effects, include="effects")
    full, pooled = (ols(frame, f"y ~ {first} + x + z", **options) for first in (f"0 + {dummies}", "1"))
    assert_allclose(table_of(within), table_of(full, SLOPES), rtol=1e-8)
    levels = next(iter(within.effects.values())).to_frame()[["estimate", "std_error"]]
    assert_allclose(levels, table_of(full)[: len(levels)], rtol=1e-7)
    restrictions = pooled.df_residual - full.df_residual
    assert_allclose(
        within.tests["effects"].statistic, (pooled.fit.ssr - full.fit.ssr) / restrictions / full.fit.sigma**2
    )


@given(seeds)
def test_with_two_periods_fixed_effects_equal_first_differences(seed):
    frame = data_makers.panel(seed, firms=20, years=2)
    for effects, formula in (("entity", "y ~ 0 + x + z"), ("both", "y ~ x + z")):
        within = panel.fixed_effects(frame, "y ~ x + z", **IDS, effects=effects, vcov="classical")
        changes = panel.first_difference(frame, formula, **IDS, vcov="classical")
        assert_allclose(table_of(within), table_of(changes, SLOPES), rtol=1e-8)
    assert np.isnan(changes.tests["serial_correlation"].p_value)


@settings(max_examples=8)
@given(seeds)
@pytest.mark.parametrize("model", MODELS)
def test_order_labels_units_and_offsets_change_nothing(model, seed):
    frame = data_makers.panel(seed, firms=12)
    other = frame.assign(
        firm="id" + (frame.firm * 7).astype(str), year=5 * frame.year, z=1e6 * frame.z, x=frame.x + 1e5
    )
    moved = model(other.sample(frac=1, random_state=1).assign(w=100 * other.w), "y ~ x + z", **IDS, weights="w")
    assert_allclose(
        table_of(moved, SLOPES) * [[1], [1e6]], table_of(model(frame, "y ~ x + z", **IDS, weights="w"), SLOPES), 1e-6
    )


@pytest.mark.parametrize("model", [panel.pooled, panel.between, panel.fixed_effects, panel.random_effects])
def test_frequency_weights_equal_repeated_rows(model):
    frame = data_makers.panel(5, firms=15)
    weighted = model(frame, "y ~ x + z", **IDS, weights="count", weight_type="frequency")
    repeated = model(frame.loc[frame.index.repeat(frame["count"])], "y ~ x + z", **IDS)
    assert_allclose(table_of(weighted), table_of(repeated))
    assert_allclose(*([test.statistic for test in result.tests.values()] for result in (weighted, repeated)))
    assert_allclose(*(result.panel.variables.to_frame().iloc[:, 1:] for result in (weighted, repeated)))


@pytest.mark.parametrize("model", [*MODELS, panel.hausman])
def test_a_batch_equals_its_single_fits(model):
    frame, random = data_makers.panel(2, firms=20), np.random.default_rng(0)
    shared = {name: frame[name].to_numpy(float) for name in ("firm", "year", "z")}
    drawn = {name: frame[name].to_numpy() + random.normal(size=(3, len(frame))) for name in ("x", "y")}
    batch = model(Table.of(shared | drawn), "y ~ x + z", **IDS)
    for index in range(3):
        single = model(Table.of(shared | {name: values[index] for name, values in drawn.items()}), "y ~ x + z", **IDS)
        for name, test in single.tests.items():
            assert_allclose(batch.tests[name].statistic[index], test.statistic)
        if model is not panel.hausman:
            assert_allclose(batch.estimates.values[index], single.estimates.values)
            assert_allclose(batch.estimates.std_errors[index], single.estimates.std_errors)


def transformed(model, frame):
    """The rows that a model fits, and the formula that fits them."""
    columns = ["y", "x", "z"]
    if model is panel.between:
        return frame.groupby("firm", as_index=False)[columns].mean(), "y ~ x + z"
    if model is panel.first_difference:
        return frame, "D(y) ~ D(x) + D(z)"
    if model is panel.random_effects:
        fit, by_firm = model(frame, "y ~ x + z", **IDS).fit, frame.groupby("firm")
        kept = (1 + by_firm.y.transform("size") * (fit.sigma_effects / fit.sigma_idiosyncratic) ** 2) ** -0.5
        rows = frame[columns] - by_firm[columns].transform("mean").mul(1 - kept, axis=0)
        return rows.assign(firm=frame.firm, one=kept), "y ~ 0 + one + x + z"
    return frame, "y ~ x + z" + " | firm" * (model is panel.fixed_effects)


@pytest.mark.parametrize("model", MODELS)
def test_the_jackknife_and_the_bootstrap_reach_every_model(model):
    frame, options = data_makers.panel(4, firms=9), {"vcov": "cluster_jackknife", "bootstrap": {}}
    rows, formula = transformed(model, frame)
    result = model(frame, "y ~ x + z", **IDS, **options)
    plain = ols(rows, formula, cluster="firm", **options, **(IDS if model is panel.first_difference else {}))
    assert_allclose(table_of(result), table_of(plain))
    assert_allclose(*np.array([astuple(fit.coefficients[-1].bootstrap) for fit in (result, plain)], float))


def test_two_way_effects_have_the_jackknife_of_plain_refitting():
    frame, options = data_makers.panel(6), {**IDS, "effects": "both"}
    result = panel.fixed_effects(frame, "y ~ x", **options, vcov="cluster_jackknife")
    others = [panel.fixed_effects(frame, "y ~ x", **options, where=f"firm != {firm}") for firm in range(8)]
    changes = [other.estimates.values[0] - result.estimates.values[0] for other in others]
    assert_allclose(result.estimates.std_errors[0], np.sqrt(7 / 8) * np.linalg.norm(changes))


def test_per_row_output_is_in_levels_and_lines_up_with_the_input():
    frame = data_makers.panel(7, firms=15)
    frame.loc[3, "x"] = np.nan
    options = {**IDS, "include": ["fitted", "residuals"], "predict": frame, "vcov": "classical"}
    random = panel.random_effects(frame, "y ~ x", **options)
    assert_allclose(random.fitted, random.estimates.values[0] + random.estimates.values[1] * frame.x)
    assert_allclose(random.residuals, frame.y - random.fitted)
    assert_allclose(random.predictions.columns["estimate"], random.fitted)
    between = panel.between(frame, "y ~ x", **options)
    means = frame.dropna().groupby("firm").y.transform("mean").reindex(frame.index)
    assert_allclose(between.fitted + between.residuals, means)
    assert "prediction_low" not in {*random.predictions.columns, *between.predictions.columns}


@pytest.mark.parametrize("model", MODELS)
def test_margins_run_through_squares_in_levels(model):
    frame = data_makers.panel(8, firms=20)
    result = model(frame, "y ~ x + x^2", **IDS, margins="average", at={"x": 2})
    linear, square = result.estimates.values[-2:]
    assert_allclose(result.margins["x"].estimate, linear + 4 * square)


def test_what_a_transform_wipes_out_is_dropped_and_not_fitted_as_noise():
    frame = data_makers.panel(9, firms=20, keep=1)
    frame["centred"] = frame.z - frame.groupby("firm").z.transform("mean")
    frame["trait"] = np.sin(frame.firm) + frame.z - frame.z
    for model, term in ((panel.between, "centred"), (panel.first_difference, "trait"), (panel.fixed_effects, "trait")):
        result = model(frame, f"y ~ x + {term}", **IDS)
        assert np.isnan(result.coefficients[term].estimate) and "collinear" in codes(result)
        assert_allclose(table_of(result, ["x"]), table_of(model(frame, "y ~ x", **IDS), ["x"]))


@pytest.mark.parametrize("model", MODELS)
def test_the_margin_of_a_dummy_is_its_change_in_levels(model):
    frame = data_makers.panel(8, firms=20).assign(d=lambda frame: (frame.z > 0).astype(int))
    result = model(frame, "y ~ x * d", **IDS, margins="average", include="residuals")
    rows, used = result.coefficients, frame.x[np.isfinite(result.residuals)]
    assert_allclose(result.margins["d"].estimate, rows["d"].estimate + rows["x:d"].estimate * used.mean())
