"""Work is not lost: to a reload, Back, a menu, a mistake or a restart of the server."""

import re

import pytest

from tests.servers import free_port, running, serve_command
from tests.web.driving import (
    WAGES,
    choose_file,
    error_beside,
    estimate,
    expect,
    field,
    fill_in_wages,
    finished,
    go_to,
    is_stale,
    output,
    press,
    preview,
    run,
    run_copied_command,
    shown,
)

pytestmark = pytest.mark.system


def start_long_study(page):
    go_to(page, "Simulate")
    field(page, "replications").fill("300,000")
    field(page, "sample_sizes").fill("5,000")
    press(page, "Run")
    return progress(page)


def show_lists(page):
    go_to(page, "Stored")
    expect(shown(page).locator('[aria-busy="false"]')).to_have_count(3)


def progress(page):
    bar = shown(page).locator(".activity", has_text=re.compile(r"Running: [1-9][\d,]* of 300,000"))
    expect(bar).to_be_in_viewport()
    return bar


def test_a_reload_a_link_and_back_bring_the_data_form_and_result(page, visit):
    fill_in_wages(page)
    run(page)
    first = page.url
    field(page, "formula").fill("educ ~ wage")
    run(page)
    page.go_back()
    expect(field(page, "formula")).to_have_value("wage ~ educ")
    expect(estimate(finished(page), "educ")).to_have_text("0.21875")
    page.go_forward()
    expect(field(page, "formula")).to_have_value("educ ~ wage")
    finished(page)
    field(page, "cluster").fill("half, typed(")
    expect(page).to_have_url(re.compile("typed"))
    page.reload()
    expect(field(page, "cluster")).to_have_value("half\ntyped(")
    expect(preview(page)).to_contain_text("wages.csv")
    with visit(first) as other:
        expect(estimate(output(other), "educ")).to_have_text("0.21875")


def test_entries_outlast_a_change_of_analysis_or_of_data(page):
    choose_file(page, "wages.csv", WAGES)
    own = field(page, "Data").input_value()
    field(page, "formula").fill("wage ~ educ")
    field(page, "Standard errors vcov").select_option("HC3")
    for analysis in ("statistics/describe", "statistics/random-variable", "regression/quantile", "regression/ols"):
        field(page, "Analysis").select_option(analysis)
    field(page, "Data").select_option("example:sleep")
    expect(field(page, "Analysis")).to_have_value("statistics/t-test")
    expect(shown(page).locator(".notice")).to_contain_text("stay with wages.csv")
    field(page, "Data").select_option(own)
    expect(field(page, "Standard errors vcov")).to_have_value("HC3")
    expect(estimate(run(page), "educ")).to_have_text("0.21875")
    press(page, "Example")
    expect(field(page, "formula")).to_have_value(re.compile("invest"))
    field(page, "formula").fill("invest ~ capital")
    field(page, "Analysis").select_option("regression/quantile")
    expect(field(page, "formula")).to_have_value("invest ~ capital")
    expect(field(page, "Data")).to_have_value("example:grunfeld")


def test_only_cancel_stops_a_study(page, api):
    start_long_study(page)
    first = field(page, "Study").input_value()
    field(page, "Study").select_option("weak-instruments")
    field(page, "Study").select_option(first)
    expect(field(page, "replications")).to_have_value("300000")
    field(page, "process").fill("x = normal()\n\ny = 1 + z + normal()")
    press(page, "Run")
    expect(error_beside(page, "process")).to_contain_text("Line 3:")
    expect(error_beside(page, "process").locator("mark")).to_have_text("z")
    page.reload()
    bar = progress(page)
    expect(is_stale(page)).to_be_visible()
    assert [job["state"] for job in api.get("/v1/jobs").json()["items"]] == ["running"]
    press(bar, "Cancel")
    expect(output(page).locator(".status")).to_have_text("Cancelled.")


def test_the_lists_open_and_delete_what_is_stored(page, api):
    data = api.post("/v1/datasets", files={"data": ("wages.csv", WAGES)}).json()["id"]
    request = {"data": data, "formula": "wage ~ educ", "store": True}
    api.post("/v1/regression/ols", json=request, headers={"Prefer": "respond-async"})
    show_lists(page)
    expect(field(page, "Datasets")).to_contain_text("wages.csv")
    press(field(page, "Jobs"), "Open")
    expect(field(page, "formula")).to_have_value("wage ~ educ")
    expect(estimate(finished(page), "educ")).to_have_text("0.21875")
    show_lists(page)
    page.on("dialog", lambda dialog: dialog.accept())
    expect(field(page, "Models")).to_contain_text("wage ~ educ")
    for kind in ("Jobs", "Models", "Datasets"):
        press(field(page, kind), "Delete")
        expect(field(page, kind).locator("li")).to_have_count(0)
        assert api.get(f"/v1/{kind.lower()}").json()["items"] == []


def test_a_key_lasts_as_long_as_the_tab_and_a_study_outlasts_a_restart(visit, tmp_path):
    key, port = "a-key-for-this-test-only", free_port()
    settings = {"ESTIMAND_DATA_DIR": str(tmp_path), "ESTIMAND_API_KEYS": key, "ESTIMAND_JOB_WORKERS": "1"}
    with running(serve_command(port), port, settings) as server, visit(server.url, "Failed to load resource") as page:
        expect(page.locator("#access-error")).to_contain_text("needs an API key")
        page.keyboard.type("wrong\n")
        expect(page.locator("#access-error")).to_contain_text("does not know")
        page.fill("#key", key)
        page.keyboard.press("Enter")
        expect(preview(page)).to_be_visible()
        page.reload()
        assert key not in run(page).inner_text() + page.url
        assert "0.110129" in run_copied_command(page, tmp_path, ESTIMAND_API_KEY=key)
        bar = start_long_study(page)
        server.process.terminate()
        server.process.wait()
        expect(shown(page).locator(".activities")).to_contain_text("not answering")
        with running(serve_command(port), port, settings):
            press(bar, "Cancel")
            expect(output(page).locator(".status")).to_have_text("Cancelled.")
