"""The playground in Chromium. Every test also checks that the page stays on its own host and within its policy."""

import os
import re
import subprocess

import httpx
import pytest

from tests.servers import serving

pytestmark = pytest.mark.system
expect = pytest.importorskip("playwright.sync_api").expect

WAGES = "wage;educ\n3,1;11\n3,2;12\n6,0;8\n5,3;16\n7,5;18\n"


def field(page, name):
    return page.locator(".page:visible").get_by_label(name, exact=True)


def error_beside(page, name):
    return field(page, name).locator("+ .error")


def finished(page, state="done"):
    output = page.locator(".output:visible")
    expect(output).to_have_attribute("data-state", re.compile("done|failed"))
    assert output.get_attribute("data-state") == state, page.locator(".error:visible").all_inner_texts()
    return output


def go_to(page, name):
    page.get_by_role("link", name=name).click()
    # The pages swap on `hashchange`, which may come after the click has returned.
    expect(page.locator(f"#{name.lower()}")).to_be_visible()


def run(page, state="done"):
    page.get_by_role("button", name="Run").click()
    return finished(page, state)


def drop(page, name, text):
    script = "([name, text]) => { const it = new DataTransfer(); it.items.add(new File([text], name)); return it; }"
    page.dispatch_event(".drop", "drop", {"dataTransfer": page.evaluate_handle(script, [name, text])})


def estimate(output, term):
    return output.locator("tr", has=output.page.get_by_role("rowheader", name=term, exact=True)).locator("td").first


def run_copied_command(page, folder, **environment):
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    command = page.evaluate("navigator.clipboard.readText()")
    environment = os.environ | {"no_proxy": "*"} | environment
    return subprocess.check_output(command, shell=True, cwd=folder, env=environment, text=True, timeout=120)


def choices(page, menu):
    return page.locator(f"{menu} option").evaluate_all("options => options.map((option) => option.value)")


def test_every_analysis_runs_its_example(page, server):
    document = httpx.get(f"{server.url}/openapi.json", trust_env=False).json()
    posts = {path: item["post"] for path, item in document["paths"].items() if "post" in item}
    analyses = [
        path
        for path in posts
        if not path.startswith(("/v1/batches", "/v1/datasets", "/v1/jobs", "/v1/models", "/v1/simulations"))
    ]
    assert sorted(choices(page, "#analysis")) == sorted(analyses)
    for path in analyses:
        name = posts[path]["requestBody"]["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]
        schema = document["components"]["schemas"][name]
        page.select_option("#analysis", path)
        with page.expect_request(server.url + path) as sent:
            output = run(page)
        assert sent.value.post_data_json == schema["examples"][0], path
        assert re.search(r"\d", output.locator(".report").inner_text()), path
        assert bool(output.locator("figure svg").count()) == ("'plots'" in str(schema["properties"].get("include"))), (
            path
        )


def test_a_result_has_its_table_notes_and_command(page, tmp_path):
    output = run(page)
    expect(estimate(output, "value")).to_have_text("0.110129")
    expect(output.locator(".notes")).to_contain_text("only 11 clusters")
    assert "0.110129" in run_copied_command(page, tmp_path)


def test_a_dropped_file_is_shown_fitted_and_expires(page):
    page.select_option("#analysis", "/v1/statistics/random-variable")
    with page.expect_response("**/v1/datasets") as stored:
        drop(page, "wages.csv", WAGES)
    assert stored.value.json()["expires_at"]
    expect(page.locator("#columns")).to_contain_text("5 rows, 2 columns")
    expect(page.locator("#columns")).to_contain_text('Decimal: ","')
    field(page, "formula").fill("wage ~ educ")
    expect(estimate(run(page), "educ")).to_have_text("0.21875")
    page.select_option("#analysis", "/v1/regression/quantile")
    expect(field(page, "formula")).to_have_value("wage ~ educ")
    expect(run(page)).to_contain_text("quantile: wage ~ educ")


def test_reading_options_settle_an_ambiguous_file(page, tmp_path):
    (tmp_path / "odd.csv").write_text("y\tx\n1,100\t1\n2,300\t2\n2,900\t3\n")
    page.set_input_files("#file", tmp_path / "odd.csv")
    expect(page.locator("#columns .warning")).to_contain_text("decimal")
    field(page, "decimal").select_option(",")
    page.get_by_role("button", name="Read again").click()
    field(page, "formula").fill("y ~ x")
    expect(estimate(run(page), "x")).to_have_text("0.900000")
    assert "0.900000" in run_copied_command(page, tmp_path)


def test_a_file_that_cannot_be_read_says_why_and_is_not_replaced_by_the_example(page):
    drop(page, "empty.csv", "")
    expect(page.locator("#data-error")).to_contain_text("empty")
    field(page, "formula").fill("invest ~ value")
    run(page, "failed")
    expect(page.locator("#analysis-form")).to_contain_text("There is no data yet")


def test_users_text_stays_text_on_the_page_and_in_the_shell(page, tmp_path):
    name, filename = "<b>it's</b> &amp; $(echo 1) | *x*", 'a "b"; it\'s, $HOME.csv'
    (tmp_path / filename).write_text(f"y,{name}\n1.1,1\n2.3,2\n2.9,3\n")
    page.set_input_files("#file", tmp_path / filename)
    expect(page.locator("#columns")).to_contain_text(name)
    field(page, "formula").fill(f"y ~ `{name}`")
    expect(run(page).locator("tbody").first).to_contain_text(name)
    assert page.locator("main b").count() == 0
    answer = run_copied_command(page, tmp_path)
    assert name in answer and "0.900000" in answer


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("formula", "invest ~ valeu", "valeu"),
        ("formula", "", "missing"),
        ("cluster", "frim", "frim"),
        ("level", "ninety", "level"),
        ("draws", "-1", "bootstrap.draws"),
        ("at", "{value", "not JSON"),
    ],
)
def test_an_error_stands_beside_its_field_until_it_is_mended(page, name, text, words):
    more = page.locator("#analysis-form summary")
    more.click()
    before = field(page, name).input_value()
    field(page, name).fill(text)
    more.click()
    run(page, "failed")
    expect(error_beside(page, name)).to_contain_text(words)
    expect(field(page, name)).to_be_focused()
    field(page, name).fill(before)
    run(page)
    expect(page.locator(".error:visible")).to_have_count(0)


def test_every_preset_is_sent_as_it_is_written(page, server):
    go_to(page, "Simulate")
    page.route("**/v1/simulations", lambda route: route.fulfill(status=429))
    for preset in httpx.get(f"{server.url}/v1/simulations/presets", trust_env=False).json()["items"]:
        page.select_option("#preset", preset["name"])
        with page.expect_request("**/v1/simulations") as sent:
            run(page, "failed")
        assert sent.value.post_data_json == preset["request"]


def test_a_simulation_shows_progress_and_can_be_cancelled(page):
    go_to(page, "Simulate")
    field(page, "replications").fill("300000")
    field(page, "sample_sizes").fill("5000")
    page.get_by_role("button", name="Run").click()
    expect(page.locator("#progress-text")).to_have_text(re.compile(r"Running: [1-9][\d,]* of 300,000"))
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#simulation-output .status")).to_have_text("Cancelled.")
    assert 0 < page.locator("progress").evaluate("bar => bar.position") < 1


def test_a_key_opens_analyses_and_simulations(visit, tmp_path):
    key = "a-key-for-this-test-only"
    with serving(tmp_path, api_keys=key) as server, visit(server.url) as page:
        expect(page.locator("#access-error")).to_contain_text("needs an API key")
        page.keyboard.type("wrong\n")
        expect(page.locator("#access-error")).to_contain_text("does not know")
        page.fill("#key", key)
        page.keyboard.press("Enter")
        assert key not in run(page).inner_text()
        assert "0.110129" in run_copied_command(page, tmp_path, ESTIMAND_API_KEY=key)
        go_to(page, "Simulate")
        assert run(page).locator("figure svg").count() > 0
        assert page.locator("progress").evaluate("bar => bar.position") == 1
        assert "succeeded" in run_copied_command(page, tmp_path, ESTIMAND_API_KEY=key)


def test_the_keyboard_is_enough(page):
    def tab_to(target):
        for _ in range(40):
            page.keyboard.press("Tab")
            if target.evaluate("node => node === document.activeElement"):
                return
        pytest.fail(f"Tab never reaches {target}")

    # Playwright does not wait for its listener to be in place, so listening starts well before the key press.
    with page.expect_file_chooser() as chooser:
        tab_to(page.locator("#file"))
        page.keyboard.press("Space")
    chooser.value.set_files({"name": "wages.csv", "mimeType": "text/csv", "buffer": WAGES.encode()})
    tab_to(page.locator("#analysis"))
    # One letter: a menu forgets what was typed when the next key is late.
    page.keyboard.press("q")
    tab_to(field(page, "formula"))
    page.keyboard.type("wage ~ educ\n")
    expect(finished(page)).to_contain_text("quantile: wage ~ educ")
    tab_to(page.get_by_role("button", name="Copy"))
    tab_to(page.get_by_role("link", name="Simulate"))
    page.keyboard.press("Enter")
    expect(page.locator("#simulate")).to_be_visible()
    tab_to(page.locator("#preset"))
    page.keyboard.press("Control+Enter")
    expect(finished(page)).to_contain_text("succeeded")


def test_a_narrow_screen_never_scrolls_sideways(page):
    page.set_viewport_size({"width": 340, "height": 640})
    # In this order each visit is a swap, which `go_to` can wait for. A late one would scroll the page.
    for name in ("Simulate", "Analyse"):
        go_to(page, name)
        page.locator(f"#{name.lower()}").get_by_text("More options").click()
        expect(run(page)).to_be_in_viewport()
        assert page.evaluate("document.documentElement.scrollWidth") <= 340
