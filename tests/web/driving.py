"""What a user does on the playground, and sees."""

import os
import subprocess
from pathlib import Path

import pytest

expect = pytest.importorskip("playwright.sync_api").expect

WAGES = "wage;educ\n3,1;11\n3,2;12\n6,0;8\n5,3;16\n7,5;18\n"


def shown(page):
    return page.locator("main > .page:not([hidden])")


def field(place, name):
    """In the page on show, or in a part of it."""
    return (shown(place) if hasattr(place, "goto") else place).get_by_label(name, exact=True)


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def error_beside(place, name):
    return field(place, name).locator("+ .error")


def entry(page, number):
    return shown(page).locator(".entry").nth(number - 1)


def preview(page):
    return shown(page).locator(".outputs > .preview")


def output(page):
    return shown(page).locator(".output")


def go_to(page, name):
    page.get_by_role("link", name=name, exact=True).click()
    expect(page.locator(f"#{name.lower()}")).to_be_visible()


def open_more_options(page):
    shown(page).locator(".request").get_by_text("More options").click()


def fill_in_wages(page):
    choose_file(page, "wages.csv", WAGES)
    field(page, "formula").fill("wage ~ educ")


def settle(page):
    """A run shows its progress bar from the click until its plots are drawn."""
    expect(shown(page).locator(".activity:not([hidden])")).to_have_count(0)


def finished(page):
    settle(page)
    assert shown(page).locator(".error:visible").all_inner_texts() == []
    assert output(page).get_attribute("data-state") == "done"
    return output(page)


def run(page, button="Run"):
    press(page, button)
    return finished(page)


def run_in_vain(page):
    press(page, "Run")
    settle(page)


def choose_file(page, name, content):
    """Waits until the file has been read, or refused."""
    buffer = content.encode() if isinstance(content, str) else content
    picker = shown(page).locator(".data .picker")
    with page.expect_response("**/v1/datasets"):
        picker.locator("[type=file]").set_input_files({"name": name, "mimeType": "text/plain", "buffer": buffer})
    expect(picker).to_have_attribute("aria-busy", "false")


def estimate(result, term):
    return result.locator("tr", has=result.page.get_by_role("rowheader", name=term, exact=True)).locator("td").first


def is_stale(page):
    return output(page).locator(".stale")


def saved(page, name):
    """The content of the file that this button saves."""
    if not page.get_by_role("button", name=name, exact=True).count():
        output(page).locator(".save summary").click()
    with page.expect_download() as download:
        page.get_by_role("button", name=name, exact=True).first.click()
    return Path(download.value.path()).read_bytes()


def run_copied_command(page, folder, **environment):
    press(output(page), "Copy")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    command = page.evaluate("navigator.clipboard.readText()")
    environment = os.environ | {"no_proxy": "*"} | environment
    return subprocess.check_output(command, shell=True, cwd=folder, env=environment, text=True, timeout=120)


def choices(menu):
    return menu.locator("option").evaluate_all("options => options.map((option) => option.value)")


def meaning(request):
    """A list of one name means that name."""
    if isinstance(request, dict):
        return {name: meaning(value) for name, value in request.items()}
    if isinstance(request, list):
        return request[0] if len(request) == 1 and isinstance(request[0], str) else list(map(meaning, request))
    return request
