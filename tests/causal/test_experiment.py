import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from pytest import approx
from scipy import stats
from statsmodels.stats.multitest import multipletests

from estimators.causal import experiment
from tests.data_makers import codes, seeds

RATE = [{"name": "rate", "numerator": "orders", "denominator": "visits"}]
FIELDS = {"outcomes": ["y", "orders"], "treatment": "arm"}


def assigned(seed, rows=240):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": random.normal(size=rows), "shop": random.permutation(rows) % 60})
    frame["arm"], frame["kind"] = np.array(list("abc"))[frame.shop % 3], random.choice(["p", "q"], rows)
    frame["y"] = (5 + frame.x * (1 + (frame.arm == "b")) + random.normal(size=rows)).mask(random.random(rows) < 0.1)
    frame["visits"] = 1 + random.poisson(3, rows)
    return frame.assign(orders=random.binomial(frame.visits, 0.4))


ROWS = assigned(1)


def lin(rows, outcome="y", arm="b", **options):
    rows = rows[rows.arm.isin(["a", arm])].dropna(subset=outcome)
    rows = rows.assign(d=(rows.arm == arm) * 1.0, q=(rows.kind == "q") * 1.0)
    options = {"cov_type": "cluster", "cov_kwds": {"groups": rows.shop}} if options else {"cov_type": "HC2"}
    return smf.ols(f"{outcome} ~ d * (center(x) + center(q))", rows).fit(use_t=True, **options)


@pytest.mark.parametrize("options", [{}, {"cluster": "shop"}])
def test_effects_and_lifts_are_lins(options):
    result = experiment(ROWS, covariates=["x", "kind"], adjust="holm", **FIELDS, **options)
    assert [(row.outcome, row.arm) for row in result.effects] == list(itertools.product(FIELDS["outcomes"], "bc"))
    for effect, lift in zip(result.effects, result.lifts, strict=True):
        fit = lin(ROWS, effect.outcome, effect.arm, **options)
        assert [effect.estimate, effect.std_error, effect.p_value] == approx([fit.params.d, fit.bse.d, fit.pvalues.d])
        slopes = np.array([-fit.params.d / fit.params.Intercept, 1]) / fit.params.Intercept
        assert lift.estimate == approx(fit.params.d / fit.params.Intercept)
        assert lift.std_error**2 == approx(slopes @ fit.cov_params().iloc[:2, :2] @ slopes)
    adjusted = multipletests([row.p_value for row in result.effects], method="holm")[1]
    assert [row.adjusted_p_value for row in result.effects] == approx(adjusted)
    assert [row.mean for row in result.arms[:3]] == approx(ROWS.groupby("arm").y.mean().tolist())
    assert [row.nobs for row in result.arms[:3]] == ROWS.groupby("arm").y.count().tolist()


def test_a_ratio_has_the_delta_methods_error():
    ratios, variances = [], []
    for arm in "ab":
        own = ROWS[ROWS.arm == arm][["orders", "visits"]]
        ratios.append(own.orders.sum() / own.visits.sum())
        slopes = np.array([1, -ratios[-1]]) / own.visits.mean()
        variances.append(slopes @ own.cov() @ slopes / len(own))
    result = experiment(ROWS, treatment="arm", ratios=RATE, level=0.5)
    row = result.effects[0]
    assert [row.estimate, row.std_error**2] == approx([ratios[1] - ratios[0], sum(variances)])
    assert row.p_value == approx(2 * stats.norm.sf(abs(row.statistic)))
    assert result.discoveries == sum(row.p_value <= 0.5 for row in result.effects)


@settings(max_examples=4)
@given(seeds)
def test_order_names_and_units_change_nothing(seed):
    frame = assigned(seed)
    moved = frame.sample(frac=1, random_state=1).assign(x=1e8 + 1e3 * frame.x, y=1e-9 * frame.y)
    moved = moved.assign(shop=[f"s{shop}" for shop in moved.shop], twice=2 * moved.x)
    fields = FIELDS | {"ratios": RATE, "cluster": "shop", "permutations": 49}
    plain, other = experiment(frame, covariates="x", **fields), experiment(moved, covariates=["x", "twice"], **fields)
    for part, columns in (("lifts", ["estimate", "std_error"]), ("effects", ["p_value", "permutation_p_value"])):
        assert other.to_frame(part)[columns].to_numpy() == approx(plain.to_frame(part)[columns].to_numpy())
    assert "collinear" in codes(other)


@pytest.mark.parametrize("alternative", ["two_sided", "less"])
@pytest.mark.parametrize("size", [1, 2])
def test_permutations_approach_the_full_enumeration(alternative, size):
    """Eight rows, or eight clusters of two, in two strata."""
    random, units = np.random.default_rng(size), np.repeat(np.arange(8), size)
    frame = pd.DataFrame({"unit": units, "block": units // 4, "x": random.normal(size=len(units))})
    frame["y"] = 3 * frame.block + frame.x + random.normal(size=len(units))
    fields = {"outcomes": "y", "treatment": "d", "covariates": "x", "alternative": alternative}
    fields |= {"cluster": "unit"} if size > 1 else {}
    choices = itertools.product(itertools.combinations(range(4), 2), itertools.combinations(range(4, 8), 2))
    frames = [frame.assign(d=frame.unit.isin(first + second)) for first, second in choices]
    statistics = np.array([experiment(rows, **fields).effects[0].statistic for rows in frames])
    extremity = abs(statistics) if alternative == "two_sided" else -statistics
    found = experiment(frames[7], permutations=3999, strata="block", **fields).effects[0].permutation_p_value
    assert found == approx(np.mean(extremity >= extremity[7] - 1e-9), abs=0.025)


def test_the_sample_ratio_counts_what_was_assigned():
    shares = {"a": 2, "b": 1, "c": 1}
    rows, shops = (experiment(ROWS, shares=shares, cluster=cluster, **FIELDS) for cluster in ("kind", "shop"))
    assert rows.tests["sample_ratio"].p_value == approx(stats.chisquare([80] * 3, [120, 60, 60]).pvalue)
    assert shops.tests["sample_ratio"].p_value == approx(stats.chisquare([20] * 3, [30, 15, 15]).pvalue)
    assert "sample_ratio_mismatch" in set(codes(rows)) - set(codes(shops))
    two = experiment(ROWS, shares=shares, where="arm != 'a'", **FIELDS)
    assert two.tests["sample_ratio"].statistic == 0
    assert "no_such_level" in codes(two)


def test_what_cannot_be_estimated_is_null_and_spares_the_rest():
    frame = ROWS.assign(flat=0.1, new=ROWS.orders * (ROWS.arm != "a"), late=ROWS.y.mask(ROWS.arm == "b"), none=np.nan)
    frame = frame.assign(visits=frame.visits * (frame.arm != "b"), lone=frame.y.mask(frame.duplicated("arm")))
    result = experiment(frame, outcomes=["flat", "new", "late", "none", "lone"], ratios=RATE, treatment="arm")
    effects, lifts = (result.to_frame(part).set_index(["outcome", "arm"]) for part in ("effects", "lifts"))
    assert effects.estimate["flat", "b"] == 0
    assert effects.std_error.dropna().index.tolist() == [("new", "b"), ("new", "c"), ("late", "c"), ("rate", "c")]
    assert lifts.estimate["new"].isna().all()
    assert {"not_estimable", "degenerate_inference", "rows_dropped"} == set(codes(result))


def test_rare_levels():
    fields = {"outcomes": "orders", "treatment": "arm", "covariates": "rare", "where": "arm != 'c'"}
    first = ~ROWS.duplicated("arm")
    in_each = experiment(ROWS.assign(rare=first), **fields)
    assert np.isnan(in_each.effects[0].std_error)
    assert "full_leverage" in codes(in_each)
    # With one slope for both arms, a level of one row only takes that row out.
    lone = first & (ROWS.arm == "b")
    in_one = experiment(ROWS.assign(rare=lone), permutations=19, **fields).effects[0]
    without = experiment(ROWS[~lone], **fields | {"covariates": ()}).effects[0]
    assert [in_one.estimate, in_one.std_error] == approx([without.estimate, without.std_error])


def test_a_table_has_a_column_for_each_outcome(post):
    table = post("tables", data=ROWS, models=[FIELDS | {"analysis": "causal/experiment"}])
    assert [model["outcome"] for model in table["models"]] == ["y", "orders"]
    assert table["terms"] == ["arm[b]", "arm[c]"]
    assert table["statistics"][0]["values"] == [ROWS.y.count(), len(ROWS)]


@pytest.mark.parametrize(
    ("fields", "code", "field"),
    [
        ({"outcomes": []}, "invalid_request", "outcomes"),
        ({"outcomes": ["y", "nothing"]}, "unknown_column", "outcomes.1"),
        ({"outcomes": ["kind"]}, "invalid_data", "outcomes.0"),
        ({"outcomes": "v", "define": "v = ifelse(arm == 'a', missing, y)"}, "too_few_observations", "outcomes"),
        ({"ratios": [RATE[0] | {"name": "y"}]}, "invalid_request", "ratios.0.name"),
        ({"ratios": [RATE[0] | {"denominator": "kind"}]}, "invalid_data", "ratios.0.denominator"),
        ({"where": "arm == 'a'"}, "invalid_data", "treatment"),
        ({"control": "z"}, "invalid_request", "control"),
        ({"shares": {"a": 1, "b": 1, "C3": 1}}, "invalid_request", "shares"),
        ({"covariates": ["y"]}, "invalid_request", "covariates.0"),
        ({"covariates": ["C(shop)"]}, "not_identified", "covariates"),
        ({"cluster": "shop", "strata": "kind", "permutations": 9}, "invalid_data", "strata"),
        ({"bootstrap": {}}, "invalid_request", "bootstrap"),
    ],
)
def test_bad_input(post, fields, code, field):
    answer = post("causal/experiment", 422, data=ROWS, **FIELDS | fields)
    assert (answer["code"], answer["errors"][0]["field"]) == (code, field), answer["detail"]
