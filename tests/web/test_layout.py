"""Results can be read on a laptop and on a phone."""

import pytest

from tests.web.driving import (
    expect,
    field,
    go_to,
    open_more_options,
    run,
)

pytestmark = pytest.mark.system

NONE_IS_CUT = """() => [...document.querySelectorAll(".page:not([hidden]) .report .scroller")]
  .every((node) => node.scrollWidth <= node.clientWidth && node.scrollHeight <= node.clientHeight)"""


def test_no_table_is_cut_on_a_laptop(page):
    field(page, "Analysis").select_option("regression/diagnostics")
    run(page)
    page.wait_for_function(NONE_IS_CUT)
    go_to(page, "Simulate")
    field(page, "Study").select_option("staggered-adoption")
    field(page, "replications").fill("20")
    result = run(page)
    page.wait_for_function(NONE_IS_CUT)
    expect(result.get_by_role("columnheader", name="coverage")).to_be_in_viewport(ratio=1)


def test_a_phone_keeps_its_width_and_the_names_of_rows(page):
    page.set_viewport_size({"width": 340, "height": 640})
    for name in ("Table", "Batch", "Score", "Derive", "Simulate", "Stored", "Analyse"):
        go_to(page, name)
        assert page.evaluate("document.documentElement.scrollWidth") <= 340, name
    open_more_options(page)
    result = run(page)
    expect(result).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    table = result.locator(".report .scroller").first
    assert table.evaluate("node => { node.scrollTo(9999, 0); return node.scrollLeft; }") > 0
    expect(table.get_by_role("rowheader", name="capital")).to_be_in_viewport(ratio=1)
