"""A likelihood of one's own gives each built-in model, and never a number where there is no maximum."""

import sys

import numpy as np
import pytest
import statsmodels.api as sm
from pytest import approx

from estimators import censored, discrete, likelihood
from estimators.errors import EstimandError
from estimators.likelihood import custom
from tests.censored.samples import codes, figures, made, repeated

RANDOM = np.random.default_rng(2)
FRAME = made(3, 200)
FRAME = FRAME.assign(
    count=RANDOM.poisson(np.exp(1 + FRAME.x / 2) * RANDOM.gamma(2, 0.5, 200)),
    grade=np.digitize(FRAME.y, [0, 1]),
    wage=FRAME.y.where(FRAME.seen == 1),
    period=np.arange(200),
)
LINE, INDEX = {"a": 0, "b": 0}, "m = a + b * x"
LOGIT, NORMAL = "seen * m - log(1 + exp(m))", "log(normal_pdf((y - m) / s) / s)"
COUNTS = (
    "lgamma(count + 1 / k) - lgamma(1 / k) - lgamma(count + 1) + count * (m + log(k)) "
    "- (count + 1 / k) * log1p(k * exp(m))"
)
SELECTED = (
    "ifelse(seen, log(normal_pdf((wage - m) / s) / s * normal_cdf((c + d * z + r * (wage - m) / s) / sqrt(1 - r^2))), "
    "log(1 - normal_cdf(c + d * z)))"
)
ORDERED = "log(ifelse(grade == 2, 1, normal_cdf(ifelse(grade == 0, c, d) - m)) - "
ORDERED += "ifelse(grade == 0, 0, normal_cdf(ifelse(grade == 1, c, d) - m)))"
BUILT_IN = {
    "logit": (discrete.logit, {"formula": "seen ~ x"}, LOGIT, LINE),
    "probit": (discrete.probit, {"formula": "seen ~ x"}, "log(normal_cdf((2 * seen - 1) * m))", LINE),
    "poisson": (discrete.poisson, {"formula": "count ~ x"}, "count * m - exp(m) - lgamma(count + 1)", LINE),
    "negative binomial": (discrete.negative_binomial, {"formula": "count ~ x"}, COUNTS, LINE | {"k": 1}),
    "ordered": (discrete.ordered, {"formula": "grade ~ x", "link": "probit"}, ORDERED, {"b": 0, "c": 0, "d": 1}),
    "multinomial": (
        discrete.multinomial,
        {"formula": "grade ~ x"},
        "(grade == 1) * m + (grade == 2) * (c + d * x) - log(1 + exp(m) + exp(c + d * x))",
        LINE | {"c": 0, "d": 0},
    ),
    "normal": (
        likelihood.regression,
        {"formula": "y ~ x"},
        "-log(2 * pi * v) / 2 - (y - m)^2 / (2 * v)",
        LINE | {"v": 1},
    ),
    "tobit": (
        censored.tobit,
        {"formula": "y ~ x", "lower": 0},
        f"ifelse(y <= 0, log(normal_cdf(-m / s)), {NORMAL})",
        LINE | {"s": 1},
    ),
    "selection": (
        censored.selection,
        {"formula": "wage ~ x", "selection": "seen ~ z"},
        SELECTED,
        LINE | {"c": 0, "d": 0, "s": 1, "r": 0},
    ),
}


@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.parametrize("options", [{"vcov": "classical"}, {"weights": "w", "cluster": "firm"}])
def test_it_gives_each_built_in_model(name, options):
    function, fields, text, start = BUILT_IN[name]
    ours = custom(FRAME, text, start=start, let=INDEX if "a" in start else "m = b * x", **options)
    theirs = function(FRAME, **fields, **options)
    assert figures(ours) == approx(figures(theirs)) and ours.fit.aic == approx(theirs.fit.aic)


@pytest.mark.parametrize("name", ["logit", "negative binomial", "tobit"])
def test_it_has_the_same_three_tests(name):
    function, fields, text, start = BUILT_IN[name]
    (ours,) = custom(FRAME, text, start=start, let=INDEX, hypotheses="b = 0.7").hypotheses
    (theirs,) = function(FRAME, **fields, hypotheses="x = 0.7").hypotheses
    for test in ("wald", "lr", "lm"):
        assert getattr(ours, test).statistic == approx(getattr(theirs, test).statistic)


@pytest.mark.parametrize("vcov", ["HC0", "robust", "hac", "driscoll_kraay"])
def test_it_has_every_covariance(vcov):
    ours = custom(FRAME, LOGIT, start=LINE, let=INDEX, vcov=vcov, time="period")
    assert figures(ours) == approx(figures(discrete.logit(FRAME, "seen ~ x", vcov=vcov, time="period")))


def test_it_gives_the_fractional_logit():
    frame = FRAME.assign(seen=FRAME.w / 3)
    ours = custom(frame, LOGIT, start=LINE, let=INDEX, vcov="robust")
    assert figures(ours) == approx(figures(discrete.fractional(frame, "seen ~ x")))


def test_it_gives_the_conditional_logit_of_pairs():
    pairs = {"pair": [*FRAME.period] * 2, "x": [*FRAME.x, *FRAME.z], "chosen": [*FRAME.seen, *(1 - FRAME.seen)]}
    ours = custom(FRAME, LOGIT, start={"b": 0}, let="m = b * (x - z)")
    assert figures(ours) == approx(figures(discrete.conditional_logit(pairs, "chosen ~ x", group="pair")))


def test_a_zero_inflated_poisson_matches_statsmodels():
    frame = FRAME.assign(count=FRAME["count"] * FRAME.seen)
    lines = ["mu = exp(a + b * x)", "odds = exp(c + d * z)"]
    text = "ifelse(count == 0, log(odds + exp(-mu)), count * log(mu) - mu - lgamma(count + 1)) - log1p(odds)"
    ours = custom(frame, text, let=lines, start=dict.fromkeys("cdab", 0))
    peer = sm.ZeroInflatedPoisson(frame["count"], sm.add_constant(frame.x), sm.add_constant(frame.z))
    values = figures(ours)[:4]
    assert ours.fit.log_likelihood == approx(peer.loglike(values)) and peer.score(values) == approx(0, abs=1e-6)


@pytest.mark.parametrize("start", [LINE | {"s": 1}, {"a": 1e9, "b": -50, "s": 0.01}, LINE | {"s": 1e12}])
def test_units_and_the_start_change_nothing(start):
    plain = figures(custom(repeated(FRAME), NORMAL, let=INDEX, start=LINE | {"s": 1}))
    moved = FRAME.assign(x=FRAME.x + 1e7, y=1e6 * FRAME.y)
    found = figures(custom(moved, NORMAL, let=INDEX, start=start, weights="w", weight_type="frequency"))
    assert found[[1, 2, 4, 5]] / 1e6 == approx(plain[[1, 2, 4, 5]])


def test_lines_of_data_lag_and_may_hide_a_column():
    lines = ["z = x^2", "m = a + b * L(z)"]
    result = custom(FRAME, LOGIT, let=lines, start=LINE)
    assert figures(result) == approx(figures(discrete.logit(FRAME, "seen ~ L(u)", define="u = x^2")))
    assert codes(result) == {"column_hidden", "rows_dropped"}


def test_many_rows_start_from_a_few(monkeypatch):
    wanted = figures(custom(FRAME, NORMAL, let=INDEX, start=LINE | {"s": 1}))
    monkeypatch.setitem(vars(sys.modules[custom.__module__]), "MANY_ROWS", 100)
    monkeypatch.setattr("estimators.likelihood.objective._RUN_ROWS", 64)
    assert figures(custom(FRAME, NORMAL, let=INDEX, start=LINE | {"s": 1})) == approx(wanted)


@pytest.mark.parametrize(
    ("text", "lines", "start", "code", "field"),
    [
        (LOGIT, "m = a + b", LINE, "not_identified", "log_likelihood"),
        (LOGIT, "m = a * b * x", {"a": 1, "b": 1}, "not_identified", "log_likelihood"),
        (LOGIT, "m = a + b * seen * (x > 1)", LINE, "not_converged", "start"),
        ("a * w", (), {"a": 1}, "not_converged", "start"),
        # Counts with too little spread send k to its boundary, and trial steps far past it.
        (
            "lgamma(w + k) - lgamma(k) + w * log(a / k) - (w + k) * log1p(a / k)",
            (),
            {"a": 1, "k": 1},
            "not_converged",
            "start",
        ),
        (NORMAL, INDEX, LINE | {"s": -1}, "not_converged", "start"),
        ("-(log(y) - a)^2", (), {"a": 0}, "invalid_data", "log_likelihood"),
        (LOGIT, "m = a + b * xx", LINE, "unknown_column", "let.0"),
        (LOGIT, INDEX, LINE | {"c": 0}, "invalid_request", "start"),
        (LOGIT, [INDEX, "a = 1"], LINE, "invalid_request", "let.1"),
        ("-L(m)^2", INDEX, LINE, "invalid_formula", "log_likelihood"),
        ("q40", ["q0 = a", *(f"q{i + 1} = q{i} * q{i}" for i in range(40))], {"a": 1}, "limit_exceeded", "let.13"),
    ],
)
def test_bad_input(text, lines, start, code, field):
    with pytest.raises(EstimandError) as caught:
        custom(FRAME, text, let=lines, start=start)
    assert (caught.value.code, caught.value.field) == (code, field)
