"""Runs every call and Python example of the README and the docs. Pages that quote figures have their own tests."""

import re
import shutil

import pytest

from tests.manual import blocks, calls, run_calls, write_readers_files
from tests.servers import ROOT, served_shell

OWN_TESTS = ("tutorial.md", "pipelines.md", "clients.md", "contributing.md")
PAGES = [page for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))) if page.name not in OWN_TESTS]


def pages_with(examples):
    return pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.stem)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    with served_shell(folder) as shell:
        yield folder, shell


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
@pages_with(calls)
def test_the_calls_succeed(served, page):
    assert not re.search(r'"state":\s*"failed"', run_calls(page, *served))


@pages_with(lambda page: blocks(page, "python"))
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    write_readers_files(tmp_path)
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in blocks(page, "python"):
        exec(block, names)
    assert any(hasattr(value, "to_frame") for value in names.values())
