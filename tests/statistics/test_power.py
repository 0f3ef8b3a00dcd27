import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from estimators.statistics import power


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"effect": 1, "power": 0.9}, 22.0210884263736),
        ({"effect": -7, "power": 0.8}, 1.84584635236473),
        ({"effect": 0.05, "nobs": 10}, 0.0512873996881633),
        ({"nobs": 40, "power": 0.8, "std_dev": 12, "level": 0.99, "alternative": "less"}, -8.65127498507287),
        ({"effect": 0.4, "nobs": 240, "cluster_size": 30, "icc": 0.05}, 0.740108133749343),
        ({"effect": 0.001, "nobs": 3e6}, 0.231827469613809),
        ({"baseline": 0.5, "effect": 0.25, "power": 0.9}, 76.7069161158174),
        ({"baseline": 0.03, "nobs": 500, "power": 0.8}, 0.0382503018206569),
        ({"baseline": 0.3, "effect": 0.2, "nobs": 100, "cluster_size": 20, "icc": 0.1}, 0.393481902586146),
    ],
)
def test_it_agrees_with_r(fields, expected):
    result = power(**fields)
    assert getattr(result, result.solved_for) == approx(expected, rel=1e-8)


@given(st.floats(0.31, 12), st.floats(0.11, 0.999), st.sampled_from(["two_sided", "less"]), st.floats(-20, 20))
def test_each_answer_gives_the_others_back(digits, chance, alternative, unit):
    options = {"alternative": alternative, "std_dev": 10**unit, "level": 0.9}
    effect = power(nobs=10**digits, power=chance, **options).effect
    assert power(effect=effect, nobs=10**digits, **options).power == approx(chance)
    assert power(effect=effect, power=chance, **options).nobs == approx(10**digits)


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"effect": 1}, "power"),
        ({"effect": 1, "nobs": 9, "power": 0.8}, "power"),
        ({"effect": 0, "power": 0.8}, "effect"),
        ({"effect": 1e-9, "power": 0.8}, "effect"),
        ({"effect": 0.5, "power": 0.8, "alternative": "less"}, "effect"),
        ({"effect": 1, "power": 0.05}, "power"),
        ({"effect": 1, "nobs": 30, "cluster_size": 30}, "nobs"),
        ({"effect": 1, "nobs": 30, "icc": 0.1}, "cluster_size"),
        ({"baseline": 0.9, "effect": 0.2, "nobs": 30}, "effect"),
        ({"baseline": 0.1, "effect": 0.5, "power": 0.8, "cluster_size": 200, "icc": 0.01}, "effect"),
        ({"baseline": 0.1, "effect": 0.05, "nobs": 40, "cluster_size": 200, "icc": 0.01}, "nobs"),
        ({"baseline": 0.9, "nobs": 10, "power": 0.8}, "power"),
        ({"baseline": 0.5, "std_dev": 2, "nobs": 10, "power": 0.8}, "std_dev"),
    ],
)
def test_a_question_with_no_answer_is_refused(post, fields, field):
    answer = post("statistics/power", 422, **fields)
    assert (answer["code"], answer["errors"][0]["field"]) == ("invalid_request", field)
