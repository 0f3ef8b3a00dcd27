"""The playground in Chromium. Every test also checks that the page stays on its own host and within its policy."""

import re
import shutil
from contextlib import contextmanager

import httpx
import pytest

from tests.servers import serving

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
# Chromium logs every refusal, and these tests ask for many.
REFUSAL = "responded with a status of 4"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("state"), job_workers=1) as server:
        yield server


@pytest.fixture
def api(server):
    """A client of the server. Each test leaves it with no dataset, model or job."""
    with httpx.Client(base_url=server.url, trust_env=False, timeout=120) as client:
        yield client
        for kind in ("jobs", "models", "datasets"):
            for item in client.get(f"/v1/{kind}", params={"limit": 1000}).json()["items"]:
                client.delete(f"/v1/{kind}/{item['id']}")


@pytest.fixture
def visit(browser):
    """Opens the page. A script error, a breach of the security policy or a call to another host fails the test."""

    @contextmanager
    def visit(url, expected=REFUSAL):
        faults = []
        origin = "/".join(url.split("/")[:3])
        with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
            context.set_default_timeout(60_000)
            context.grant_permissions(["clipboard-read", "clipboard-write"])
            context.route(
                re.compile(f"^(?!{re.escape(origin)})"), lambda to: (faults.append(to.request.url), to.abort())
            )
            page = context.new_page()
            page.on("pageerror", lambda error: faults.append(str(error)))
            page.on("console", lambda line: line.type == "error" and faults.append(line.text))
            page.goto(url)
            yield page
        assert [fault for fault in faults if not re.search(expected, fault)] == []

    return visit


@pytest.fixture
def page(visit, server, api):
    with visit(server.url) as page:
        page.locator("#analyse .outputs > .preview").wait_for()
        yield page
