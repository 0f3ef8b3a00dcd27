"""What is fitted is the data as the page shows it."""

import os

import pytest

from tests.data.samples import workbook
from tests.web.driving import (
    WAGES,
    choices,
    choose_file,
    error_beside,
    estimate,
    expect,
    field,
    finished,
    go_to,
    is_stale,
    output,
    press,
    preview,
    run,
    run_copied_command,
    run_in_vain,
    shown,
)

pytestmark = pytest.mark.system

CODED = "y,x,region\n1,1,north\n2,2,south\n3,3,north\n4.5,4,south\n5,5,NA\n-99,6,north\n-98,7,south\n"
SHEETS = workbook(
    first=[["y", "x"], [1.1, 1], [2.3, 2], [2.9, 3]],
    second=[["y", "x"], [2.2, 1], [4.6, 2], [5.8, 3]],
)


def observations(result):
    return result.locator(".facts div", has_text="Observations").locator("dd")


def test_a_dropped_file_is_shown_and_fitted(page, api):
    field(page, "Analysis").select_option("statistics/random-variable")
    script = "([name, text]) => { const it = new DataTransfer(); it.items.add(new File([text], name)); return it; }"
    page.dispatch_event("h1", "drop", {"dataTransfer": page.evaluate_handle(script, ["wages.csv", WAGES])})
    expect(preview(page)).to_contain_text("5 rows, 2 columns")
    expect(preview(page)).to_contain_text('Decimal: ","')
    assert api.get("/v1/datasets").json()["items"][0]["expires_at"]
    field(page, "formula").fill("wage ~ educ")
    expect(estimate(run(page), "educ")).to_have_text("0.21875")


def test_missing_codes_apply_as_typed_without_reading_again(page, tmp_path):
    (tmp_path / "coded.csv").write_text(CODED)
    choose_file(page, "coded.csv", CODED)
    expect(preview(page).locator(".warning")).to_contain_text('["NA"]')
    field(page, "formula").fill("y ~ x + region")
    field(page, "missing").fill('["NA"]')
    expect(observations(run(page))).to_have_text("6")
    field(page, "missing").fill("NA, -99, -98")
    expect(is_stale(page)).to_be_visible()
    expect(observations(run(page))).to_have_text("4")
    expect(is_stale(page)).to_be_hidden()
    expect(preview(page)).to_contain_text("number, 2 missing")
    assert estimate(output(page), "x").inner_text() in run_copied_command(page, tmp_path)
    field(page, "missing").fill("98,99")
    run_in_vain(page)
    expect(error_beside(page, "missing")).to_contain_text("one value or several")
    expect(is_stale(page)).to_be_visible()


def test_a_sheet_is_picked_and_marks_the_result_of_another(page):
    choose_file(page, "two.xlsx", SHEETS)
    assert choices(field(page, "sheet")) == ["", "first", "second"]
    field(page, "sheet").select_option("first")
    field(page, "formula").fill("y ~ x")
    expect(estimate(run(page), "x")).to_have_text("0.900000")
    field(page, "sheet").select_option("second")
    expect(preview(page)).to_contain_text("sheet second")
    expect(is_stale(page)).to_be_visible()
    expect(estimate(run(page), "x")).to_have_text("1.80000")
    expect(is_stale(page)).to_be_hidden()


def test_a_file_that_has_changed_on_disk_says_so_and_keeps_its_options(page, tmp_path):
    path, chooser = tmp_path / "odd.csv", shown(page).locator(".data [type=file]")
    path.write_text("y\tx\n1,100\t1\n2,300\t2\n2,900\t3\n")
    chooser.set_input_files(path)
    expect(preview(page).locator(".warning")).to_contain_text("decimal")
    field(page, "decimal").select_option(",")
    field(page, "formula").fill("y ~ x")
    path.write_text("y\tx\n2,200\t1\n4,600\t2\n5,800\t3\n")
    os.utime(path, (0, 1e9))
    press(page, "Read again")
    expect(shown(page).locator(".data")).to_contain_text("odd.csv has changed")
    chooser.set_input_files(path)
    expect(estimate(run(page), "x")).to_have_text("1.80000")


def test_a_file_that_cannot_be_read_says_why_and_is_not_replaced_by_the_example(page):
    choose_file(page, "empty.csv", "")
    field(page, "formula").fill("invest ~ value")
    run_in_vain(page)
    expect(shown(page).locator(".data")).to_contain_text("The file is empty")
    expect(shown(page).locator(".request")).to_contain_text("The data cannot be read")
    expect(output(page)).to_have_attribute("data-state", "idle")


def test_users_text_stays_text_on_the_page_in_the_url_and_in_the_shell(page, tmp_path):
    name, filename = "<b>it's</b> &amp; $(echo 1) | *x* #?%", 'a <b>"b"; it\'s, $HOME.csv'
    content = f"y,{name}\n1.1,1\n2.3,2\n2.9,3\n"
    (tmp_path / filename).write_text(content)
    choose_file(page, filename, content)
    expect(preview(page)).to_contain_text(name)
    field(page, "formula").fill(f"y ~ `{name}`")
    expect(run(page).locator("tbody").first).to_contain_text(name)
    answer = run_copied_command(page, tmp_path)
    assert name in answer and "0.900000" in answer
    page.reload()
    expect(field(page, "formula")).to_have_value(f"y ~ `{name}`")
    press(finished(page), "Store and score")
    expect(field(page, "model")).to_contain_text(name)
    go_to(page, "Stored")
    expect(field(page, "Models")).to_contain_text(name)
    assert page.locator("main b").count() == 0
