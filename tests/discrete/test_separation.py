import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

from estimators import discrete
from estimators.discrete import poisson, starts
from estimators.errors import EstimandError, Separation

BINARY = pytest.mark.parametrize("fit", [discrete.logit, discrete.probit])


def separated(moves, pinned):
    """The textbook linear programme, which is exact on small integers."""
    answer = linprog(-moves.sum(axis=0), -moves, np.zeros(len(moves)), pinned, np.zeros(len(pinned)), (-1, 1))
    return -answer.fun > 1e-7


def refused(fit, *arguments, **options):
    try:
        fit(*arguments, **options)
    except Separation:
        return True
    return False


@BINARY
def test_binary_verdicts_match_the_linear_programme(fit):
    random, verdicts = np.random.default_rng(0), []
    for _ in range(50):
        x = random.integers(-2, 3, (12, 3))
        y = x.sum(axis=1) + 1.5 * random.normal(size=12) > 0
        data = {"y": y, "a": x[:, 0] * 0.1 + 1000, "b": x[:, 1] * 1e6, "c": x[:, 2] / 3}
        verdicts.append(separated(np.c_[np.ones(12), x] * (2 * y - 1)[:, None], np.zeros((0, 4))))
        assert refused(fit, data, "y ~ a + b + c") == verdicts[-1]
    assert 10 < sum(verdicts) < 40


@pytest.mark.parametrize("formula", ["y ~ a + b | f", "y ~ a | f + g", "y ~ a + b + C(f)", "y ~ a | f + g + h"])
def test_poisson_verdicts_match_the_linear_programme(formula):
    random, verdicts = np.random.default_rng(1), []
    for _ in range(30):
        frame = pd.DataFrame(random.integers(3, size=(18, 5)), columns=list("abfgh"))
        frame["y"] = random.poisson(0.25 + 0.25 * formula.count("g") + 0.2 * formula.count("h"), 18)
        effects = [name for name in "fgh" if name in formula]
        used = frame[np.all([frame.groupby(name).y.transform("sum") > 0 for name in effects], axis=0)]
        used = used if "|" in formula else frame
        if len(used) < 11:
            continue
        dummies = pd.get_dummies(used[effects].astype(str))
        x = np.c_[used[[name for name in "ab" if name in formula]], dummies].astype(float)
        verdicts.append(separated(-x[used.y == 0], x[used.y > 0]))
        assert refused(discrete.poisson, frame, formula, drop_singletons=False) == verdicts[-1]
    assert 0 < sum(verdicts) < len(verdicts)


@BINARY
def test_only_the_guilty_terms_are_named(made, fit):
    frame = made.assign(sure=(made.y == 1) & (made.x > 1), never=(made.y == 0) & (made.z > 2.8))
    with pytest.raises(Separation, match="Separation: 'sure', 'never' can"):
        fit(frame, "y ~ x + sure + z + never + g")
    with pytest.raises(Separation, match=r"Separation: 'x', 'z' can .* every row"):
        fit(made, "I(x + z > 2) ~ d + x + z + g")


@BINARY
@pytest.mark.parametrize("outlier", [50, 1e6, 1e13])
def test_an_extreme_fitted_value_is_not_separation(fit, outlier):
    data = {"x": [1, 2, 3, 4, 5, outlier], "y": [0, 1, 0, 1, 1, 1]}
    with_it, without = fit(data, "y ~ x").coefficients["x"], fit(data, "y ~ x", where="x < 6").coefficients["x"]
    assert [with_it.estimate, with_it.std_error] == pytest.approx([without.estimate, without.std_error])


@BINARY
def test_one_overlapping_pair_among_many_rows_is_enough(fit):
    x = np.linspace(-1, 1, 5000)
    y = x > 0
    assert refused(fit, {"x": x, "y": y}, "y ~ x")
    y[2499], y[2500] = True, False
    assert 100 < fit({"x": x, "y": y}, "y ~ x").coefficients["x"].estimate < 1e4


def test_poisson_zeros_on_both_sides_are_not_separation():
    data = {"y": [2, 3, 1, 4, 0, 0], "x": [0, 0, 0, 0, 1, -2]}
    assert discrete.poisson(data, "y ~ x").coefficients["x"].estimate == pytest.approx(np.log(2) / 3)


def test_poisson_separation_through_the_effects(post, made):
    frame = made.assign(hidden=made.firm * 0.1 + made.year + ((made["count"] == 0) & (made.x > 0)))
    answer = post("discrete/poisson", 422, data=frame, formula="count ~ x + hidden | firm + year")
    assert answer["code"] == "separation"
    assert "Separation: 'hidden' can" in answer["detail"]


@pytest.mark.parametrize("effects", ["", "| firm", "| firm + year", "| firm + year + g"])
@pytest.mark.parametrize("cut", [-1, -0.3, 0.4, 1])
def test_poisson_with_a_column_that_is_zero_wherever_the_outcome_is_not(made, effects, cut):
    frame = made.assign(lone=((made["count"] == 0) & (made.x > cut)) * made.z)
    with pytest.raises(Separation, match="Separation: 'lone' can"):
        discrete.poisson(frame, f"count ~ x + lone {effects}", weights="w")


def test_the_rows_of_a_few_levels_hide_neither_separation_nor_collinearity(monkeypatch):
    monkeypatch.setattr(starts, "MANY_ROWS", 0)
    random, rows = np.random.default_rng(4), 4000
    firm, year, x = random.integers(200, size=rows), random.integers(8, size=rows), random.normal(size=rows)
    y = random.poisson(np.exp(0.5 * x))
    data = {"y": y, "x": x, "firm": firm, "year": year, "absorbed": np.sqrt(firm) + year}
    data["hidden"] = data["absorbed"] + (y == 0) * (x > 0)
    assert [note.code for note in discrete.poisson(data, "y ~ x + absorbed | firm + year").notes] == ["collinear"]
    assert refused(discrete.poisson, data, "y ~ x + hidden | firm + year")
    assert not refused(discrete.poisson, data, "y ~ x | firm + year")


@pytest.mark.parametrize("path", ["logit", "poisson"])
@pytest.mark.parametrize(("y", "code"), [([0, 0, 1, 1, 1], "separation"), ([0, 0, 0, 0, 1], "invalid_data")])
def test_errors_mention_the_rows_that_were_dropped(post, path, y, code):
    answer = post(f"discrete/{path}", 422, data={"y": y, "x": [0, 0, 1, 1, None]}, formula="y ~ x")
    assert answer["code"] == code
    assert "Dropped 1 row with missing values in x" in answer["detail"]


@pytest.mark.parametrize("effects", ["a + b", "a + b + c"])
def test_probing_the_effects_agrees_with_the_programme_on_all_their_levels(monkeypatch, effects):
    def verdicts():
        for seed in range(40):
            rng = np.random.default_rng(seed)
            data = pd.DataFrame({name: rng.integers(0, 12, 70) for name in "abc"})
            data = data.assign(x=rng.normal(size=70), y=rng.poisson(0.4 if "c" in effects else 0.25, 70))
            try:
                yield poisson(data, f"y ~ x | {effects}").method
            except EstimandError as error:
                yield error.code

    probed = list(verdicts())
    monkeypatch.setattr("estimators.discrete.separation._MOST_BATCHES", 0)
    assert probed == list(verdicts())
    assert "separation" in probed and "not_converged" not in probed
