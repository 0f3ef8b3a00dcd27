"""Any family that gives its rows' derivatives gets a right fit: convex rows, further indices, absorbed effects."""

import numpy as np
import pytest
from pytest import approx

from estimators.censored.families import SELECTION, TOBIT
from estimators.core.algebra.absorb import Effects
from estimators.core.algebra.view import View
from estimators.core.ml.absorbed import AbsorbedModel
from estimators.core.ml.families import LOGIT, PROBIT, Family, RowTerms
from estimators.core.ml.index_model import Block, IndexModel
from estimators.data.column import Column
from estimators.data.groups import Groups
from estimators.discrete.conditional_model import ConditionalModel
from estimators.discrete.fractional import fractional_family
from estimators.discrete.multinomial_model import MULTINOMIAL, MultinomialModel
from estimators.discrete.negative_binomial_family import NEGATIVE_BINOMIAL
from estimators.discrete.ordered_family import ordered_family
from estimators.discrete.ordered_model import OrderedModel

RANDOM, ROWS = np.random.default_rng(0), 300
X = np.vstack((np.ones(ROWS), RANDOM.normal(size=(2, ROWS))))
WEIGHTS, FIRMS = RANDOM.uniform(0.5, 2, ROWS), np.arange(ROWS) % 6
HEAVY = X[1] + RANDOM.standard_t(3, ROWS)
GRADES = np.digitize(HEAVY, [-1, 0, 1]).astype(float)
CUTS = tuple(Block(0, np.equal(GRADES, np.arange(3)[:, None] + step)) for step in (1, 0))
SHARED = (Block(0, np.ones((1, 1))),)


def student_terms(y, index, log_scale=None):
    """Student's t on three degrees of freedom, which is convex in its tails."""
    inverse = 1 if log_scale is None else np.exp(-log_scale)
    z = (y - index) * inverse
    pull, bend = 4 * z / (3 + z * z), 4 * (3 - z * z) / (3 + z * z) ** 2
    values = np.log(inverse) - 2 * np.log1p(z * z / 3)
    if log_scale is None:
        return RowTerms(values, [pull], [[bend]])
    cross = bend * z + pull
    return RowTerms(values, [pull * inverse, pull * z - 1], [[bend * inverse**2], [cross * inverse, cross * z]])


STUDENT = Family(student_terms, "identity", np.positive)
COUNTS = RANDOM.poisson(np.exp(1 + X[1] / 2) * RANDOM.gamma(2, 0.5, ROWS)).astype(float)
SEEN = HEAVY / 3 + X[2] + RANDOM.normal(size=ROWS) > 0
HECKMAN = Block(0, X[:2] * SEEN), Block(2, np.ones((1, 1))), Block(3, np.ones((1, 1)))
MODELS = {
    "tobit": (TOBIT, X, np.array([HEAVY.clip(-1, 1), np.trunc(HEAVY.clip(-1, 1))]), SHARED, [0.1, 0.9, 0, 1.1]),
    "selection": (SELECTION, X, np.array([HEAVY * SEEN, SEEN]), HECKMAN, [0, 0.3, 0.9, 0.1, 0.9, 1.3, 0.3]),
    "convex rows": (STUDENT, X, HEAVY, (), [0.1, 0.9, 0]),
    "convex rows and a scale": (STUDENT, X, HEAVY, SHARED, [0.1, 0.9, 0, 0.1]),
    "a scale with slopes": (STUDENT, X, HEAVY, (Block(0, X[:2]),), [0.1, 0.9, 0, 0.1, 0]),
    "ordered logit": (ordered_family("logit", 4), X[1:], GRADES, CUTS, [1, 0.1, -1, 0, 1.2]),
    "ordered probit": (ordered_family("probit", 4), X[1:], GRADES, CUTS, [0.6, 0.1, -0.7, 0, 0.8]),
    "negative binomial": (NEGATIVE_BINOMIAL, X, COUNTS, SHARED, [1, 0.4, 0, 0.4]),
    "fractional probit": (fractional_family(PROBIT), X, GRADES / 3, (), [0.1, 0.4, 0]),
    "nearly Poisson": (NEGATIVE_BINOMIAL, X, COUNTS, SHARED, [1, 0.4, 0, 0.004]),
}


def differences(function, point, step=1e-6):
    return np.array([function(point + move) - function(point - move) for move in step * np.eye(len(point))]) / (
        2 * step
    )


@pytest.mark.parametrize("name", MODELS)
def test_derivatives_and_errors_match_differences(name):
    family, x, y, further, start = MODELS[name]
    model, start = IndexModel(family, View.of(x), y, WEIGHTS, further=further), np.array(start, dtype=float)
    point = model.at(start)
    assert point.gradient == approx(differences(model.value, start), rel=1e-6)
    assert point.root @ point.root.T == approx(
        -differences(lambda at: model.at(at).gradient, start), rel=1e-6, abs=1e-5
    )
    view, multipliers = model.row_scores(start, point)
    assert view.block(slice(None)) @ (WEIGHTS * (1 if multipliers is None else multipliers)) == approx(point.gradient)
    maximum = model.climb(start).checked()
    basis, hessian = maximum.point.basis(), differences(lambda at: model.at(at).gradient, maximum.parameters)
    assert basis @ basis.T == approx(np.linalg.inv(-hessian), rel=1e-5, abs=1e-9)


@pytest.mark.parametrize("name", ["ordered logit", "ordered probit", "multinomial"])
def test_a_model_that_knows_its_blocks_agrees_with_the_general_one(name):
    if name == "multinomial":
        general = IndexModel(MULTINOMIAL, View.of(X), GRADES, WEIGHTS, further=(Block(0, X), Block(3, X)))
        own, start = MultinomialModel(MULTINOMIAL, View.of(X), GRADES, WEIGHTS, equations=3), np.linspace(-1, 1, 9)
    else:
        family, x, y, further, start = MODELS[name]
        general = IndexModel(family, View.of(x), y, WEIGHTS, further=further)
        own, start = OrderedModel(family, View.of(x), y, WEIGHTS, cuts=3), np.array(start)
    ours, theirs = own.at(start), general.at(start)
    assert np.append(ours.gradient, ours.value) == approx(np.append(theirs.gradient, theirs.value))
    assert ours.root @ ours.root.T == approx(theirs.root @ theirs.root.T, abs=1e-9)
    assert ours.root @ ours.root.T == approx(-differences(lambda at: own.at(at).gradient, start), rel=1e-6, abs=1e-5)
    assert ours.gradient == approx(differences(own.value, start), rel=1e-6)
    assert own.row_scores(start, ours)[0].data == approx(general.row_scores(start, theirs)[0].data)


def test_the_conditional_likelihood_matches_differences():
    starts, start = np.array([0, 20, 130, ROWS]), np.array([0.7, -0.2])
    model = ConditionalModel(LOGIT, View.of(X[1:]), (HEAVY > 0) * 1.0, starts=starts)
    point = model.at(start)
    assert point.gradient == approx(differences(model.value, start), rel=1e-6)
    assert point.root @ point.root.T == approx(-differences(lambda at: model.at(at).gradient, start), rel=1e-6)


def test_a_curvature_that_is_no_number_never_converges():
    def terms(y, index):
        return RowTerms(-((y - index) ** 2) / 2, [y - index], [[np.where(y == y[0], np.nan, 1.0)]])

    assert not IndexModel(Family(terms, "identity", np.positive), View.of(X), HEAVY).climb(np.zeros(3)).converged


@pytest.mark.parametrize("family", [LOGIT, PROBIT])
def test_effects_are_absorbed_in_any_family(family):
    y, effects = (HEAVY > 0) * 1.0, Effects([Groups.of("firm", Column("number", FIRMS * 1.0))])
    dummies = IndexModel(family, View.of(np.vstack((X[1:], np.eye(6)[:, FIRMS]))), y, WEIGHTS).climb(np.zeros(8))
    absorbed = AbsorbedModel(family, View.of(X[1:]), y, WEIGHTS, effects=effects).climb(np.zeros(8)).checked()
    assert absorbed.parameters == approx(dummies.parameters)
    errors = (np.linalg.norm(maximum.point.basis(), axis=1)[:2] for maximum in (absorbed, dummies))
    assert next(errors) == approx(next(errors))
