"""Margins by group, over a grid, and of predictions."""

import numpy as np
import pytest
import statsmodels.formula.api as smf

from estimators.discrete import logit, ordered, poisson
from estimators.errors import InvalidRequest, LimitExceeded
from estimators.panel import first_difference
from estimators.regression import ols
from tests.data_makers import codes, panel

FRAME = panel(6, 30, 6).assign(d=lambda frame: 1 * (frame.y > 1), late=lambda frame: frame.year > 2002)
FORMULA = "d ~ x * g + z"


@pytest.mark.parametrize("kind", ["average", "mean", "predicted"])
def test_a_groups_margins_are_the_models_over_its_rows(kind):
    fit = logit(FRAME, FORMULA, weights="w", margins=kind, over="g", at={"z": [0, 1]})
    found = fit.margins.to_frame()
    for (group, setting), rows in found.groupby(["group", "setting"]):
        alone = fit.model.margins(FRAME[FRAME.g == group], kind, at={"z": int(setting[-1])}).to_frame()
        assert rows.term.tolist() == alone.term.tolist()
        np.testing.assert_allclose(rows[["estimate", "std_error"]], alone[["estimate", "std_error"]])
    assert len(found.groupby(["group", "setting"])) == 6


def test_predicted_margins_equal_statsmodels():
    theirs = smf.logit(FORMULA, FRAME).fit(disp=0, tol=1e-12)
    for row in logit(FRAME, FORMULA, margins="predicted", at={"x": [-1, 1], "g": "b"}).margins:
        expected = theirs.get_prediction(FRAME.assign(**row.at), average=True)
        assert (row.estimate, row.std_error) == pytest.approx((float(expected.predicted), float(expected.se)), rel=1e-6)


def test_predictions_average_to_the_outcome():
    for fit in (
        ols(FRAME, "count ~ x | firm[year] + year", margins="predicted", over="late"),
        poisson(FRAME, "count ~ x | late", margins="predicted", over="late"),
    ):
        np.testing.assert_allclose(fit.margins.columns["estimate"], FRAME.groupby("late")["count"].mean())
        assert fit.margins.columns["group"] == [False, True] and "margin_errors_omitted" in codes(fit)
    assert ordered(FRAME, "count ~ x", margins="predicted").margins.columns["estimate"].sum() == pytest.approx(1)


def test_over_never_changes_the_fit():
    fit = ols(FRAME.assign(h=FRAME.g.where(FRAME.x < 1)), "y ~ x + x^2", margins="average", over="h")
    assert fit.nobs == len(FRAME) and "rows_dropped" in codes(fit) and len(fit.margins) == 3


def test_each_row_of_a_grid_has_its_own_name(client, post):
    request = {"data": FRAME.to_dict("list"), "formula": "y ~ x + x^2", "margins": "average", "at": {"x": [0, 1]}}
    rows = client.post(
        "/v1/regression/ols?part=margins", json=request | {"bootstrap": {"type": "pairs", "draws": 9}}
    ).json()
    assert [row["at.x"] for row in rows] == [0, 1] and rows[0]["bootstrap.std_error"] != rows[1]["bootstrap.std_error"]
    plot = post("regression/ols", **request, over="g", include="plots")["plots"][0]
    assert (plot["name"], len(plot["layer"])) == ("margins", 1 + 2 * 3)


def test_refusals():
    with pytest.raises(LimitExceeded, match="sets of margins"):
        ols(FRAME, "y ~ x", margins="average", over="z", at={"x": list(range(100))})
    with pytest.raises(InvalidRequest, match="level unknown"):
        first_difference(FRAME, "y ~ x", entity="firm", time="year", margins="predicted")
