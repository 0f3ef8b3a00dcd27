import dataclasses
from itertools import pairwise

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from threadpoolctl import threadpool_limits

from estimators.core.display.plain import to_json
from estimators.errors import LimitExceeded
from estimators.simulation import rehearse, replicate, summarise
from estimators.simulation.draws import Quantity, concatenate
from estimators.simulation.measures import distribution, ratio_of_squares, root_mean_square
from service.jobs import studies
from service.jobs.plan import Plan

OLS = {"name": "ols", "analysis": "regression/ols", "formula": "y ~ x", "truth": {"x": 0.2}}
LINES = ["x = normal()", "y = 1 + 0.2 * x + normal()"]


def study_of(process=LINES, estimators=(OLS,), sizes=(30,), replications=200, **fields):
    request = {"process": process, "estimators": list(estimators), "sample_sizes": list(sizes), "seed": 5}
    return studies.study_of(Plan(request | {"replications": replications} | fields), None)


def run(*arguments, **fields):
    study = study_of(*arguments, **fields)
    return summarise(study, lambda size: replicate(study, size))


def statistic(name, expression, truth=0):
    return {"name": name, "analysis": "statistic", "expression": expression, "truth": {"value": truth}}


def test_summaries_equal_a_loop_over_statsmodels():
    estimators = [OLS | {"level": 0.9, "hypotheses": "x = 0.2"}]
    table = study_of(estimators=estimators).draw(30, 0, 200).table()
    fits = [sm.OLS(y, sm.add_constant(x)).fit() for x, y in zip(table["x"].values, table["y"].values, strict=True)]
    slopes, bounds = np.array([fit.params[1] for fit in fits]), np.array([fit.conf_int(0.1)[1] for fit in fits])
    result = run(estimators=estimators)
    row = result.summaries[1]
    coverage = np.mean((bounds[:, 0] <= 0.2) & (bounds[:, 1] >= 0.2))
    expected = {
        "mean": slopes.mean(),
        "median": np.median(slopes),
        "bias": slopes.mean() - 0.2,
        "std_dev": slopes.std(ddof=1),
        "rmse": np.sqrt(np.mean((slopes - 0.2) ** 2)),
        "mean_std_error": np.mean([fit.bse[1] for fit in fits]),
        "coverage": coverage,
        "rejection_rate": np.mean([fit.pvalues[1] < 0.1 for fit in fits]),
    }
    assert {name: getattr(row, name) for name in expected} == pytest.approx(expected)
    assert (row.mcse.bias, row.mcse.coverage) == pytest.approx(
        (stats.sem(slopes), (coverage * (1 - coverage) / 200) ** 0.5)
    )
    assert row.quantiles["0.025"] == pytest.approx(np.quantile(slopes, 0.025))
    assert row.histogram.counts == np.histogram(slopes, [-np.inf, *row.histogram.edges[1:-1], np.inf])[0].tolist()
    rates = {(test.test, test.hypothesis): test.rejection_rate for test in result.tests}
    assert rates == pytest.approx({("f", None): row.rejection_rate, ("wald", "x = 0.2"): 1 - coverage})


def test_monte_carlo_errors_match_the_spread_over_studies():
    first, noise = np.random.default_rng(0).exponential(size=(2, 1000, 2000)) - 1
    for figures in (map(root_mean_square, first), map(ratio_of_squares, first, first + noise)):
        values, errors = np.array(list(figures)).T
        assert errors.mean() == pytest.approx(values.std(), rel=0.08)


@pytest.mark.parametrize("values", [[3.0], [1e300] * 4, [0.0] * 99 + [1], stats.cauchy.rvs(size=999, random_state=1)])
def test_a_histogram_counts_every_draw(values):
    histogram = distribution(np.array(values))[1]
    assert histogram.counts == np.histogram(values, histogram.edges)[0].tolist()
    assert sum(histogram.counts) == len(values)
    assert (np.diff(histogram.edges) > 0).all()


def test_efficiency_and_convergence():
    estimators = [statistic("mean", "mean(x)"), statistic("median", "median(x)"), statistic("off", "1 + mean(x)")]
    result = run(["x = normal()"], estimators, (101, 401), 3000)
    median = next(row for row in result.efficiency if (row.estimator, row.sample_size) == ("median", 401))
    assert median.baseline == "mean"
    assert median.relative_efficiency == pytest.approx(2 / np.pi, abs=3 * median.mcse.relative_efficiency)
    assert [row.rate for row in result.convergence] == pytest.approx([-0.5, -0.5, 0], abs=0.04)


@pytest.mark.parametrize("slow", [False, True])
def test_cuts_between_batches_change_nothing(slow):
    study = dataclasses.replace(study_of(sizes=[1000], replications=300), slow=slow)
    cuts = [0, study.batch_size(1000), 256, 300]
    parts = [replicate(study, 1000, start, stop) for start, stop in pairwise(cuts)]
    whole = summarise(study, lambda size: replicate(study, size))
    assert to_json(summarise(study, lambda _: concatenate(parts, 300, 10))) == to_json(whole)


def test_the_threads_of_blas_change_no_bit():
    results = []
    for threads in (1, 2):
        with threadpool_limits(threads, "blas"):
            results.append(to_json(run(LINES, [statistic("slope", "cov(x, y) / var(x)")], [50_000], 8)))
    assert results[0] == results[1]


def test_samples_depend_only_on_seed_and_size():
    alone, beside = run(), run(estimators=[statistic("mean", "mean(x)"), OLS], sizes=(10, 30))
    assert to_json(alone.summaries[-1]) == to_json(beside.summaries[-1])
    assert run(seed=6).summaries[-1].mean != alone.summaries[-1].mean


def test_failures_are_counted_by_cause_and_never_redrawn():
    lines = ["x = bernoulli(0.2)", "y = log(normal(2, 1))"]
    drawn = study_of(lines).draw(6, 0, 200).columns
    broken, constant = np.isnan(drawn["y"].values).any(axis=1), np.ptp(drawn["x"].values, axis=1) == 0
    result = run(lines, sizes=[6])
    intercept, slope = result.summaries
    assert intercept.failure_causes == {"invalid_data": broken.sum()}
    assert slope.failure_causes == {"invalid_data": broken.sum(), "not_estimated": (constant & ~broken).sum()}
    assert slope.failures == (broken | constant).sum() == 200 - sum(slope.histogram.counts)
    assert "not finite" in result.notes[0].message


def test_terms_may_differ_between_samples():
    lines, estimator = ["g = poisson(0.3)", "y = g + normal()"], OLS | {"formula": "y ~ C(g)", "truth": {"C(g)[2]": 2}}
    absent = (study_of(lines).draw(30, 0, 200).columns["g"].values != 2).all(axis=1).sum()
    row = next(row for row in run(lines, [estimator]).summaries if row.term == "C(g)[2]")
    assert 0 < absent == row.failures
    assert row.bias == pytest.approx(0, abs=3 * row.mcse.bias)


def test_terms_without_end_are_refused():
    study = study_of(
        ["g = per_entity(poisson(1e9))", "y = normal()"],
        [OLS | {"formula": "y ~ C(g)", "truth": {}}],
        [5],
        10**6,
        periods=3,
    )
    with pytest.raises(LimitExceeded, match="terms and tests"):
        replicate(study, 5, 0, 2048)


def test_any_number_can_be_named_in_truth():
    result = run(estimators=[OLS | {"truth": {"fit.sigma": 1, "fit.r_squared": None}}])
    rows = {row.term: row for row in result.summaries}
    assert list(rows) == ["Intercept", "x", "fit.r_squared", "fit.sigma"]
    assert rows["fit.sigma"].bias == pytest.approx(0, abs=0.04)
    assert np.isnan([rows["fit.sigma"].coverage, rows["fit.r_squared"].bias]).all()


def test_lags_in_a_panel_stay_within_the_entity():
    lines, estimator = ["y = 1 + 0.5 * L(y, 1)"], OLS | {"formula": "y ~ L(y, 1)", "truth": {"L(y, 1)": 0.5}}
    assert run(lines, [estimator], replications=3, periods=4).summaries[1].bias == pytest.approx(0, abs=1e-12)


def test_did_keeps_lags_within_the_entity_and_its_default_errors():
    lines = ["y = normal()", "treated = entity > 15", "post = time > 2"]
    did = {"analysis": "causal/did", "outcome": "y", "treated": "treated", "post": "post", "covariates": "L(y, 1)"}
    did["truth"] = {"nobs": None, "vcov.df": None}
    result = run(lines, [did, did | {"name": "clustered", "entity": "entity"}], replications=2, periods=4)
    assert [row.mean for row in result.summaries if row.term in did["truth"]] == [90, 85, 90, 29]


def test_the_bootstrap_is_seeded_by_the_study():
    estimators = [OLS | {"cluster": "entity", "bootstrap": {"draws": 99}}]
    first, second = (replicate(study_of(LINES, estimators, replications=8, periods=3), 30) for _ in range(2))
    resampled = Quantity("ols", "bootstrap.x")
    np.testing.assert_array_equal(first.values[resampled], second.values[resampled])
    assert first.values[resampled][1] == pytest.approx(first.values[Quantity("ols", "x")][1], abs=0.2)
    assert rehearse(study_of(LINES, estimators, periods=3)).slow
