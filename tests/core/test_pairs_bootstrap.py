"""The pairs bootstrap, against a loop that makes the same draws with pandas."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from estimators.batches import batch
from estimators.causal import event_study
from estimators.discrete import logit, lpm
from estimators.errors import InvalidRequest
from estimators.panel import first_difference
from estimators.regression import gls, ols
from service.catalogue import analyses
from service.schemas.base import example_of
from tests.data_makers import codes, panel

FRAME = panel(4, 25, 6)
PAIRS = {"type": "pairs", "draws": 60, "seed": 3}


def picks(count):
    for number in range(PAIRS["draws"]):
        stream = np.random.SeedSequence(PAIRS["seed"], spawn_key=(number,))
        yield np.random.Generator(np.random.SFC64(stream)).integers(count, size=count)


def firms_drawn(frame):
    firms = [rows for _, rows in frame.groupby("firm")]
    for chosen in picks(len(firms)):
        yield pd.concat(firms[firm].assign(firm=place) for place, firm in enumerate(chosen))


def assert_summarises(row, draws):
    expected = np.std(draws, ddof=1), *np.quantile(draws, [0.025, 0.975])
    assert (row.bootstrap.std_error, row.bootstrap.conf_low, row.bootstrap.conf_high) == pytest.approx(
        expected, rel=1e-6
    )


def test_rows_that_were_fitted_are_drawn():
    frame = FRAME.assign(z=FRAME.z.where(FRAME.index % 7 > 0))
    used = frame.dropna().query("w > 1")
    result = ols(frame, "y ~ x + z", where="w > 1", weights="w", hypotheses="x / z = 1", bootstrap=PAIRS)
    fits = [smf.wls("y ~ x + z", used.iloc[rows], weights=used.w.iloc[rows]).fit().params for rows in picks(len(used))]
    assert_summarises(result.coefficients["x"], [fit.x for fit in fits])
    assert_summarises(result.hypotheses[0], [fit.x / fit.z - 1 for fit in fits])
    assert (result.bootstrap.resampled, result.bootstrap.failed) == ("rows", 0)


@pytest.mark.parametrize(("function", "options"), [(ols, {}), (logit, {}), (lpm, {"method": "wls"})])
def test_a_large_table_draws_the_same_by_weights(monkeypatch, function, options):
    errors = []
    for rows in (2**16, 10):
        monkeypatch.setattr("estimators.core.pairs.draws._STACK_ROWS", rows)
        result = function(FRAME, "I(y > 1) ~ z", bootstrap=PAIRS, **options)
        errors.append(result.coefficients["z"].bootstrap.std_error)
    assert errors[0] == pytest.approx(errors[1], rel=1e-8)


def test_margins_of_a_logit_by_cluster():
    frame = FRAME.assign(d=1 * (FRAME.y > 1))
    result = logit(frame, "d ~ x", cluster="firm", margins="average", bootstrap=PAIRS)
    margins = [smf.logit("d ~ x", drawn).fit(disp=0).get_margeff().margeff[0] for drawn in firms_drawn(frame)]
    assert_summarises(result.margins["x"], margins)


def test_an_entity_drawn_twice_is_two_and_keeps_its_lags():
    options = {"formula": "y ~ L(x, 1)", "entity": "firm", "time": "year", "where": "year > 2001"}
    frame = panel(4, 25, 6, keep=1)
    draws = [first_difference(drawn, **options).coefficients[1].estimate for drawn in firms_drawn(frame)]
    assert_summarises(first_difference(frame, **options, bootstrap=PAIRS).coefficients[1], draws)


def test_dummies_of_the_clusters_equal_absorbing_them():
    frame = panel(4, 25, 6, keep=1)
    dummies, absorbed = (ols(frame, f"y ~ x {own}", cluster="firm", bootstrap=PAIRS) for own in ("+ C(firm)", "| firm"))
    assert dummies.coefficients["x"].bootstrap.std_error == pytest.approx(
        absorbed.coefficients["x"].bootstrap.std_error
    )
    # It moves with the reference level, which many draws lack.
    assert np.isnan(dummies.coefficients["Intercept"].bootstrap.std_error) and "failed_draws" in codes(dummies)


def test_trends_as_dummies_and_a_small_cohort_fail_no_draw():
    frame = panel(4, 12, 8, keep=1)
    trends = ols(frame, "y ~ x + C(firm) + C(firm):year", cluster="firm", bootstrap=PAIRS)
    frame["first"] = frame.firm.map({0: 2002, 1: 2004, 2: 2004, 3: 2004, 4: 2004, 5: 2004, 6: 2004})
    options = {"outcome": "y", "entity": "firm", "time": "year", "first_treated": "first"}
    study = event_study(frame, **options, bootstrap=PAIRS)
    assert_summarises(study.att, [event_study(drawn, **options).att.estimate for drawn in firms_drawn(frame)])
    assert trends.bootstrap.failed == study.bootstrap.failed == 0


def test_frequency_weights_are_drawn_as_repeated_rows():
    many = PAIRS | {"draws": 800}
    weighted = ols(FRAME.assign(count=9), "y ~ x", weights="count", weight_type="frequency", bootstrap=many)
    robust = ols(FRAME, "y ~ x", vcov="HC0").coefficients["x"].std_error
    assert weighted.coefficients["x"].bootstrap.std_error == pytest.approx(robust / 3, rel=0.1)


def test_draws_that_lose_a_term_are_counted():
    result = ols(FRAME.assign(rare=1 * (FRAME.index == 0)), "y ~ x + rare", bootstrap=PAIRS)
    assert result.bootstrap.failed == sum(0 not in rows for rows in picks(len(FRAME))) > 0
    assert "failed_draws" in codes(result)


def test_windows_of_a_panel_can_be_resampled():
    frame, options = (
        panel(4, 12, 12, keep=1),
        {"formula": "y ~ L(x, 1)", "entity": "firm", "time": "year", "bootstrap": PAIRS},
    )
    rolled = batch(ols, frame, rolling={"width": 4, "step": 4}, **options).to_frame()
    alone = ols(frame, where="year >= 2008", **options).coefficients[1].bootstrap
    assert rolled["bootstrap.std_error"].iloc[-1] == pytest.approx(alone.std_error)


SERIES = FRAME.reset_index()


@pytest.mark.parametrize(
    ("function", "options", "words"),
    [
        (ols, {"time": "index"}, "ordered in time"),
        (ols, {"formula": "y ~ L(x, 1)", "frequency": "consecutive"}, "ordered in time"),
        (ols, {"formula": "y ~ past", "define": "past = L(x, 1)", "frequency": "consecutive"}, "ordered in time"),
        (gls, {"structure": "ar1", "frequency": "consecutive"}, "ordered in time"),
        (ols, {"cluster": ["firm", "year"]}, "Name one"),
        (ols, {"cluster": "year", "entity": "firm"}, "lies in several"),
        (ols, {"formula": "y ~ L(x, 1)", "time": "index", "cluster": "firm"}, "reaches from one to another"),
        (ols, {"bootstrap": PAIRS | {"weights": "webb"}}, "takes no 'weights'"),
        (logit, {"formula": "I(y > 1) ~ x", "cluster": "firm", "bootstrap": {}}, "type to 'pairs'"),
    ],
)
def test_what_cannot_be_resampled_is_refused(function, options, words):
    with pytest.raises(InvalidRequest, match=words):
        function(SERIES, **{"formula": "y ~ x", "bootstrap": PAIRS} | options)


@pytest.mark.parametrize("path", [path for path, own in analyses().items() if "bootstrap" in own.schema.model_fields])
def test_every_model_takes_it(client, path):
    request = example_of(analyses()[path].schema) | {"bootstrap": PAIRS | {"draws": 8}}
    part = analyses()[path].function.__annotations__["return"].main_part
    response = client.post(f"/v1/{path}", json=request, params={"part": part})
    if path.startswith("time-series") or ("time" in request and "entity" not in request):
        assert "ordered in time" in response.json()["detail"]
    elif path == "causal/synthetic-control":
        assert "the only treated one" in response.json()["detail"]
    else:
        assert all(row["bootstrap.std_error"] > 0 for row in response.json()), response.text


def test_stars_in_a_table_stay_the_fits(client):
    models = [{"formula": "y ~ x"}, {"formula": "y ~ x", "bootstrap": PAIRS}]
    text = client.post("/v1/tables", json={"data": FRAME.to_dict("list"), "models": models, "format": "text"}).text
    _, plain, resampled = next(line for line in text.splitlines() if line.startswith("x ")).split()
    assert plain == resampled and plain.endswith("***")
