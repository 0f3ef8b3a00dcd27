"""From a fit to files, tables, batches, scores, derived data and studies."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from tests.web.driving import (
    choose_file,
    entry,
    error_beside,
    expect,
    field,
    fill_in_wages,
    finished,
    go_to,
    meaning,
    open_more_options,
    press,
    run,
    run_in_vain,
    saved,
    shown,
)

pytestmark = pytest.mark.system


def saved_frame(page, name):
    return pd.read_csv(io.BytesIO(saved(page, name)))


def choose_second_file(page, name, content):
    second = shown(page).locator(".field", has=page.get_by_label(name, exact=True))
    second.locator("[type=file]").set_input_files({"name": "new.csv", "mimeType": "text/csv", "buffer": content})
    expect(second).to_contain_text("2 rows, 2 columns")


def test_tables_rows_and_plots_are_saved_with_the_draws_on_show(page):
    open_more_options(page)
    field(page, "keep").fill("firm, year")
    field(page, "bootstrap").check()
    field(page, "draws").fill("99")
    result = run(page)
    assert rb"\begin{tabular}" in saved(page, "The report: LaTeX")
    rows = saved_frame(page, "Residuals and other output by row: CSV")
    assert (len(rows), list(rows)) == (220, ["row", "firm", "year", "fitted", "residual"])
    coefficients = saved_frame(page, "Coefficients: CSV")
    assert coefficients.estimate[0] == pytest.approx(0.110129, abs=1e-6)
    seeds = [json.loads(saved(page, "The report: JSON")) for _ in range(2)]
    assert seeds[0] == seeds[1]
    expect(result.locator(".report")).to_contain_text(f"{coefficients['bootstrap.p_value'][1]:.4f}")
    assert b"invest on value" in saved(page, "Save SVG")
    assert saved(page, "Save PNG").startswith(b"\x89PNG")


def test_long_output_is_cut_on_the_page_and_whole_in_its_file(page):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20_000, 2)), columns=["y", "x"])
    choose_file(page, "long.parquet", frame.to_parquet())
    field(page, "formula").fill("y ~ x")
    open_more_options(page)
    field(page, "residuals").check()
    result = run(page)
    expect(result).to_contain_text("first 200 of 20,000 rows")
    assert result.locator("tr").count() < 250
    assert len(saved_frame(page, "Residuals and other output by row: CSV")) == 20_000


def test_a_click_adds_a_model_to_the_table_whatever_its_data(page):
    press(run(page), "Add to table")
    finished(page)
    go_to(page, "Analyse")
    fill_in_wages(page)
    press(run(page), "Add to table")
    expect(page.locator("#table")).to_be_visible()
    expect(finished(page).locator("tbody")).to_contain_text("0.2188")
    press(entry(page, 1), "Copy")
    field(entry(page, 2), "name").fill("Pooled")
    field(entry(page, 2), "formula").fill("invest ~ valeu")
    run_in_vain(page)
    expect(error_beside(entry(page, 2), "formula")).to_contain_text("valeu")
    field(entry(page, 2), "formula").fill("invest ~ value + capital")
    press(entry(page, 2), "Move up")
    result = run(page)
    expect(result.locator("tr", has_text="value").first.locator("td")).to_have_text(["0.1145***", "0.1101***", ""])
    assert b"Pooled" in saved(page, "The report: LaTeX")


def test_a_batch_by_group_runs_as_a_job_and_is_saved(page):
    field(page, "Data").select_option("example:election")
    press(run(page), "Run by group")
    expect(field(page, "analysis")).to_have_value("discrete/logit")
    field(page, "analysis").select_option("regression/ols")
    field(page, "formula").fill("age ~ education")
    field(page, "split").fill("party_id")
    field(page, "terms").locator("visible=true").fill("education")
    assert run(page, "Run as a job").locator("figure svg").count() == 1
    assert saved_frame(page, "Coefficients: CSV").party_id.tolist() == list(range(7))


def test_a_stored_model_scores_a_second_file_as_the_fit_does(page):
    new = "id,educ\na,10\nb,20\n"
    fill_in_wages(page)
    open_more_options(page)
    choose_second_file(page, "predict", new.encode())
    run(page)
    in_the_fit = saved_frame(page, "Predictions: CSV").estimate.tolist()
    press(page, "Store and score")
    expect(page.locator("#score")).to_be_visible()
    choose_file(page, "new.csv", new)
    field(page, "keep").fill("id")
    run(page)
    scores = saved_frame(page, "Predictions: CSV")
    assert scores.id.tolist() == ["a", "b"]
    assert scores.estimate.tolist() == pytest.approx(in_the_fit) == [5.02 - 3 * 0.21875, 5.02 + 7 * 0.21875]


def test_a_model_that_cannot_score_is_stored_to_be_tested(page):
    field(page, "Analysis").select_option("censored/cox")
    press(run(page), "Store and test")
    expect(field(page, "With a stored model")).to_have_value("hypotheses")
    field(page, "hypotheses").fill("coached = 0.4")
    expect(run(page)).to_contain_text("coached = 0.4")
    go_to(page, "Stored")
    press(field(page, "Models"), "Test")
    expect(field(page, "With a stored model")).to_have_value("hypotheses")


def test_a_forecast_takes_chosen_orders_and_a_file_of_future_regressors(page):
    future = b"quarter;unemployment\n2009Q4;9,5\n2010Q1;9,1\n"
    field(page, "Analysis").select_option("time-series/arima")
    open_more_options(page)
    field(page, "order").fill("auto")
    field(page, "horizon").first.fill("2")
    field(page, "regressors").fill("unemployment")
    choose_second_file(page, "future", future)
    run(page)
    assert saved_frame(page, "Forecast: CSV").time.tolist() == ["2009Q4", "2010Q1"]


def test_steps_derive_a_dataset_to_analyse(page):
    go_to(page, "Derive")
    press(page, "Add to steps")
    field(entry(page, 3), "Add a field").select_option("rename")
    field(entry(page, 3), "rename").fill("value = worth")
    expect(run(page)).to_contain_text("11 rows, 2 columns")
    assert list(saved_frame(page, "The table: CSV")) == ["firm", "worth"]
    press(page, "Analyse it")
    field(page, "formula").fill("worth ~ 1")
    expect(run(page)).to_contain_text("Intercept")


def test_a_model_is_studied_on_its_own_data_beside_another_estimator(page):
    field(page, "Data").select_option("example:engel")
    press(run(page), "Study on this data")
    field(page, "replications").fill("50")
    field(entry(page, 1), "truth").fill("log(income) = 0.856")
    press(page, "Add to estimators")
    field(entry(page, 2), "analysis").select_option("regression/quantile")
    field(entry(page, 2), "formula").fill("log(foodexp) ~ log(income)")
    field(entry(page, 2), "quantile").fill("0.25")
    assert run(page).locator("figure svg").count() > 0
    draws = saved_frame(page, "Draws of the terms: CSV")
    assert draws.groupby("estimator").size().to_dict() == {"regression/ols": 100, "regression/quantile": 100}
    assert b"coverage" in saved(page, "The report: LaTeX")


def test_every_preset_is_sent_as_it_is_written(page, api):
    go_to(page, "Simulate")
    page.route("**/v1/simulations", lambda route: route.fulfill(status=429))
    for preset in api.get("/v1/simulations/presets").json()["items"]:
        field(page, "Study").select_option(preset["name"])
        with page.expect_request("**/v1/simulations") as sent:
            page.keyboard.press("Control+Enter")
        assert meaning(sent.value.post_data_json) == meaning(preset["request"]), preset["name"]
