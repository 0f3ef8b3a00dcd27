import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import optimize

from estimators.discrete import logit, poisson, probit
from estimators.errors import Separation
from tests.data_makers import codes, table_of

FITS = pytest.mark.parametrize("fit", [logit, probit, poisson])


@FITS
@pytest.mark.parametrize("effects", ["", "| firm + year"])
def test_equals_the_fit_on_the_other_rows(made, fit, effects):
    frame = made.assign(rare=((made.y == 0) & (made.x > 0.5)) * 1)
    options = {"cluster": "firm", "weights": "w", "margins": "average"}
    with pytest.raises(Separation, match="'drop'"):
        fit(frame, f"y ~ x + rare {effects}")
    ours = fit(frame, f"y ~ x + rare {effects}", separated="drop", predict=frame, include="fitted", **options)
    rest = fit(frame, f"y ~ x {effects}", where="rare == 0", include="fitted", **options)
    assert table_of(ours) == approx(np.vstack((table_of(rest), [np.nan] * 2)), nan_ok=True)
    assert (ours.nobs, ours.df_residual, vars(ours.fit)) == (rest.nobs, rest.df_residual, approx(vars(rest.fit)))
    assert ours.fitted == approx(rest.fitted, nan_ok=True)
    assert ours.predictions.columns["estimate"] == approx(rest.fitted, nan_ok=True)
    assert ours.margins.columns["estimate"] == approx([rest.margins[0].estimate, np.nan], nan_ok=True)
    assert "separated_dropped" in codes(ours) and "collinear" not in codes(ours)


@pytest.mark.parametrize(("level", "nulls"), [("a", ["g[b]", "g[c]"]), ("b", ["g[b]"])])
def test_a_separated_level_leaves_its_contrasts_null(made, level, nulls):
    """Every contrast with a separated reference is infinite, though the other levels still differ in the fit."""
    frame, options = made.assign(y=made.y * (made.g != level)), {"margins": "average", "hypotheses": "x = 0.5"}
    ours = logit(frame, "y ~ x + g", separated="drop", predict=frame, **options)
    rest = logit(frame, "y ~ x + g", where=f"g != '{level}'", include="fitted", **options)
    for rows in (ours.coefficients, ours.margins, ours.model.margins(frame[frame.g != level]).margins):
        assert [row.term for row in rows if np.isnan(row.estimate)] == nulls
    assert table_of(ours, ["x"]) == approx(table_of(rest, ["x"]))
    assert (ours.margins[0].estimate, ours.margins[0].std_error) == approx(
        (rest.margins[0].estimate, rest.margins[0].std_error)
    )
    assert ours.predictions.columns["estimate"] == approx(rest.fitted, nan_ok=True)
    assert ours.hypotheses[0].lr.statistic == approx(rest.hypotheses[0].lr.statistic)
    null = logit(frame, "y ~ g" if level == "a" else "y ~ 1", where=f"g != '{level}'")
    assert ours.tests["lr"].statistic == approx(2 * (rest.fit.log_likelihood - null.fit.log_likelihood))


@pytest.mark.parametrize("effects", ["", "| firm"])
def test_with_no_rows_left_it_is_separation(made, effects):
    with pytest.raises(Separation, match=r"'x' can.*leaves nothing"):
        logit(made, f"I(x > 0) ~ z + x {effects}", separated="drop")


@FITS
def test_it_changes_nothing_without_separation(made, fit):
    assert str(fit(made, "y ~ x + g", separated="drop")) == str(fit(made, "y ~ x + g"))


def perfectly_predicted(x, y, binary):
    """By one programme on dummies: the most rows that a direction moves by one."""
    free, count = binary | (y == 0), x.shape[1]
    moves, fixed, rows = x[free] * np.where(y[free] > 0, 1, -1)[:, None], x[~free], free.sum()
    answer = optimize.linprog(
        -np.append(np.zeros(count), np.ones(rows)),
        np.hstack((-moves, np.eye(rows))),
        np.zeros(rows),
        np.pad(fixed, ((0, 0), (0, rows))),
        np.zeros(len(fixed)),
        [(None, None)] * count + [(0, 1)] * rows,
    )
    flags = np.zeros(len(y), dtype=bool)
    flags[free] = answer.x[count:] > 0.5
    return flags


def check_against_the_programme(seed, fit, effects):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({name: random.integers(levels, size=60) for name, levels in (("a", 10), ("b", 8), ("c", 3))})
    frame = frame.assign(x=random.normal(size=60).round(1), d=(random.random(60) < 0.08) * 1)
    index = frame.x * random.choice([0.5, 2]) - 1
    frame["y"] = random.poisson(np.exp(index / 2 - 0.7)) if fit is poisson else index + random.logistic(size=60) > 0
    x = np.hstack([np.ones((60, 1)), frame[["x", "d"]], *(pd.get_dummies(frame[name]) for name in effects)])
    expected = perfectly_predicted(x.astype(float), frame.y.to_numpy(float), fit is not poisson)
    formula = "y ~ x + d" + (f" | {' + '.join(effects)}" if effects else "")
    try:
        dropped = np.isnan(fit(frame, formula, separated="drop", drop_singletons=False, include="fitted").fitted)
    except Separation:
        dropped = expected | (frame.y[~expected].nunique() < 2)
        assert dropped.all()
    else:
        assert (dropped == expected).all()


@pytest.mark.parametrize("fit", [logit, poisson])
@pytest.mark.parametrize("effects", ["", "a", "ab", "abc"])
def test_the_rows_are_those_of_a_programme_on_dummies(fit, effects):
    for seed in range(5):
        check_against_the_programme(seed, fit, effects)
