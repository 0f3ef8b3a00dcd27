"""Every analysis and example works from the page, by mouse or keyboard, and its form takes what people type."""

import re

import pytest

from service.catalogue import analyses
from tests.servers import ROOT
from tests.web.driving import (
    WAGES,
    choices,
    error_beside,
    estimate,
    expect,
    field,
    finished,
    meaning,
    output,
    press,
    preview,
    run,
    run_copied_command,
    run_in_vain,
    shown,
)

pytestmark = pytest.mark.system
BUNDLED = ROOT / "service" / "data" / "bundled"


def test_every_analysis_runs_its_example(page, api):
    paths = api.get("/openapi.json").json()["paths"]
    assert sorted(choices(field(page, "Analysis"))) == sorted(analyses())
    for name, analysis in analyses().items():
        example = paths[f"/v1/{name}"]["post"]["requestBody"]["content"]["application/json"]["example"]
        field(page, "Analysis").select_option(name)
        with page.expect_request(f"**/v1/{name}") as sent:
            result = run(page)
        assert meaning(sent.value.post_data_json) == meaning(example), name
        assert re.search(r"\d", result.locator(".report").inner_text()), name
        assert bool(result.locator("figure svg").count()) == bool(analysis.plots), name


def test_each_example_dataset_brings_a_model(page, api):
    page.route("**/v1/*/*", lambda route: route.fulfill(status=429) if route.request.post_data else route.fallback())
    for example in api.get("/v1/examples").json()["items"]:
        field(page, "Data").select_option(example["id"])
        with page.expect_request(lambda request: request.method == "POST") as sent:
            run_in_vain(page)
        assert sent.value.post_data_json["data"] == example["id"]
        assert api.post(sent.value.url, json=sent.value.post_data_json).status_code == 200, example["id"]


def test_a_result_has_its_table_notes_and_command(page, tmp_path):
    result = run(page)
    expect(estimate(result, "value")).to_have_text("0.110129")
    expect(result.locator(".notes")).to_contain_text("only 11 clusters")
    assert "0.110129" in run_copied_command(page, tmp_path)


def test_search_finds_an_analysis_and_robust_errors_are_in_sight(page):
    search = field(page, "Search the analyses")
    search.fill("no such thing")
    expect(shown(page).locator(".matches")).to_have_text("No analysis matches.")
    search.fill("liml")
    expect(shown(page).locator(".matches button").first).to_contain_text("Instrumental variables")
    search.fill("quantile reg")
    search.press("Enter")
    expect(field(page, "Analysis")).to_have_value("regression/quantile")
    field(page, "Analysis").select_option("regression/ols")
    field(page, "cluster").fill("")
    field(page, "Standard errors vcov").select_option("robust")
    expect(run(page).locator(".facts").first).to_contain_text("robust")


def test_search_finds_every_analysis_by_its_title_and_many_by_other_names(page, api):
    paths = api.get("/openapi.json").json()["paths"]
    titles = {paths[f"/v1/{name}"]["post"]["summary"]: name for name in analyses()}
    others = {"var": "time-series/var", "RDD": "causal/discontinuity", "A/B test": "causal/experiment"}
    for query, name in (titles | others).items():
        field(page, "Search the analyses").fill(query)
        found = shown(page).locator(".matches small").all_inner_texts()
        assert name in found[: 1 if query in others else None], query
    named = page.evaluate("async () => Object.keys((await import('./static/forms/search.js')).OTHER_NAMES)")
    assert set(named) <= set(analyses())


def test_a_long_expression_is_shown_whole_and_enter_runs_it(page):
    field(page, "Analysis").select_option("likelihood/custom")
    box = field(page, "log_likelihood")
    assert box.evaluate("node => node.scrollWidth <= node.clientWidth && node.scrollHeight <= node.clientHeight")
    box.press("Enter")
    expect(estimate(finished(page), "k")).to_have_text("1.30503")


def test_an_error_stands_beside_its_field_until_it_is_mended(page):
    more = shown(page).locator(".request").get_by_text("More options")
    more.click()
    field(page, "bootstrap").check()
    for name, text, words in [
        ("formula", "invest ~ valeu", "valeu"),
        ("formula", "", "missing"),
        ("cluster", "frim", "frim"),
        ("level", "ninety", "level"),
        ("draws", "-1", "draws"),
        ("at", "{value", "not JSON"),
    ]:
        before = field(page, name).input_value()
        field(page, name).fill(text)
        more.click()
        run_in_vain(page)
        expect(error_beside(page, name)).to_contain_text(words)
        expect(page.locator(".error:visible")).to_have_count(1)
        expect(field(page, name)).to_be_focused()
        field(page, name).fill(before)
        if not field(page, "level").is_visible():
            more.click()
    run(page)


TEXT, NUMBER, WHOLE = ({"type": kind} for kind in ("string", "number", "integer"))
NAMES, SIZES = ({"type": "array", "items": items} for items in (TEXT, WHOLE))
CODES = {"type": "array", "items": {"anyOf": [TEXT, WHOLE, NUMBER]}}
MISSING = {"anyOf": [CODES, {"type": "object", "additionalProperties": CODES}]}
VALUES = {"type": "object", "additionalProperties": {"anyOf": [NUMBER, TEXT, CODES], "nullable": True}}
REFUSED = "refused"
NOTATIONS = [
    (MISSING, '["NA"]', ["NA"]),
    (MISSING, "['NA', -99]", ["NA", -99]),
    (MISSING, "[NA]", ["NA"]),
    (MISSING, "[]", []),
    (MISSING, "-99, -98", [-99, -98]),
    (MISSING, "-99,-98", [-99, -98]),
    (MISSING, "-99 -98", [-99, -98]),
    (MISSING, "NA -99\nwave 2", ["NA", -99, "wave 2"]),
    (MISSING, "don't know; n/a\n00:00", ["don't know", "n/a", "00:00"]),
    (MISSING, "97,98", REFUSED),
    (MISSING, '"-99,5"', ["-99,5"]),
    (MISSING, "age = -99, -98\nregion: NA", {"age": [-99, -98], "region": ["NA"]}),
    (SIZES, "[1, 1, 0]", [1, 1, 0]),
    (SIZES, "1,1,0", [1, 1, 0]),
    (SIZES, "c(1, 1, 0)", [1, 1, 0]),
    (SIZES, "1,000", [1000]),
    (SIZES, "100, 2,500", [100, 2500]),
    (SIZES, "100,200", REFUSED),
    (WHOLE, "1,000", 1000),
    (WHOLE, "9007199254740993", "9007199254740993"),
    (NUMBER, "0,95", "0,95"),
    (NAMES, "firm, year", ["firm", "year"]),
    (NAMES, "Sales, total", ["Sales, total"]),
    (NAMES, "L(x, 1), `a, b`", ["L(x, 1)", "`a, b`"]),
    (NAMES, "exper = 0, tenure = 0\neduc = 1", ["exper = 0, tenure = 0", "educ = 1"]),
    ({"anyOf": [SIZES, {"const": "auto", "type": "string"}]}, "auto", "auto"),
    ({"type": "array", "items": WHOLE | {"nullable": True}}, "2, null", [2, None]),
    ({"type": "array", "items": SIZES}, "1, 2\n3 4", [[1, 2], [3, 4]]),
    (VALUES, "a = 1, x:z = 2\nL(y,1) = null", {"a": 1, "x:z": 2, "L(y,1)": None}),
    (VALUES, "age = 20, 40\nregion = north", {"age": [20, 40], "region": "north"}),
    (VALUES, "a = 1\na = 2", REFUSED),
]


def test_typed_text_has_one_meaning_or_is_refused_and_values_read_back(page):
    script = """async (cases) => {
      const { readValue, writeValue } = await import("./static/forms/notation.js");
      return cases.map(([schema, text]) => {
        try {
          const value = readValue(schema, text, ["Sales, total"]);
          return [value, readValue(schema, writeValue(schema, value))];
        } catch {
          return ["refused", "refused"];
        }
      });
    }"""
    found = page.evaluate(script, [[schema, text] for schema, text, _ in NOTATIONS])
    for (_, text, value), both in zip(NOTATIONS, found, strict=True):
        assert both == [value, value], text


def test_the_keyboard_is_enough(page):
    def tab_to(target):
        for _ in range(80):
            page.keyboard.press("Tab")
            if target.evaluate("node => node === document.activeElement"):
                return
        pytest.fail(f"Tab never reaches {target}")

    # Playwright does not wait for its listener to be in place, so listening starts well before the key press.
    with page.expect_file_chooser() as chooser:
        tab_to(shown(page).locator(".data [type=file]"))
        page.keyboard.press("Space")
    chooser.value.set_files({"name": "wages.csv", "mimeType": "text/csv", "buffer": WAGES.encode()})
    expect(preview(page)).to_contain_text("wages.csv")
    tab_to(field(page, "Search the analyses"))
    page.keyboard.type("quantile reg\n")
    tab_to(field(page, "formula"))
    page.keyboard.type("wage ~ educ")
    page.keyboard.press("Control+Enter")
    expect(finished(page)).to_contain_text("quantile: wage ~ educ")
    tab_to(output(page).get_by_role("button", name="Copy"))


def test_the_forms_of_the_reference_run_as_they_stand(visit, server, api):
    grunfeld = {"name": "grunfeld.csv", "mimeType": "text/csv", "buffer": (BUNDLED / "grunfeld.csv").read_bytes()}
    with visit(f"{server.url}/docs") as page:
        for path, status in (("/v1/datasets", 201), ("/v1/regression/ols", 200)):
            operation = page.locator(".opblock-post", has=page.locator(f'[data-path="{path}"]'))
            operation.locator(".opblock-summary-control").click()
            operation.get_by_label("Request content type").select_option("multipart/form-data")
            press(operation, "Try it out")
            operation.locator('[data-property-name="data"] [type=file]').set_input_files(grunfeld)
            expect(operation.locator(".parameter__empty_value_toggle input:checked").first).to_be_attached()
            with page.expect_response(lambda response: response.request.method == "POST") as answer:
                press(operation, "Execute")
            assert answer.value.status == status, answer.value.text()
