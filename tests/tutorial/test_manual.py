"""Runs every call and Python example of the README and the docs. Pages that quote figures have their own tests."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest

from tests.servers import ROOT, served_shell

OWN_TESTS = ("tutorial.md", "pipelines.md", "clients.md", "contributing.md")
PAGES = [page for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))) if page.name not in OWN_TESTS]
FAILING_CURL = 'curl() { command curl --silent --show-error --fail-with-body "$@"; }; set -e\n'


def blocks(page, languages):
    return re.findall(rf"```(?:{languages})\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def calls(page):
    """One call a piece, since an id from one answer goes into the next."""
    pieces = [re.split(r"\n(?=curl )", block) for block in blocks(page, "sh|bash") if "curl " in block]
    return [piece for block in pieces for piece in block]


def pages_with(examples):
    return pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.stem)


def write_readers_files(folder):
    random = np.random.default_rng(0)
    people = pd.DataFrame(
        {
            "id": range(60),
            "wage": random.lognormal(size=60),
            "educ": random.integers(8, 19, 60),
            "exper": random.integers(40, size=60),
            "region": ["north", "south", "west"] * 20,
            "firm": random.integers(12, size=60),
        }
    )
    people.to_csv(folder / "wages.csv", index=False)
    people.drop(columns="wage").to_csv(folder / "applicants.csv", index=False)
    (folder / "new.csv").write_text("id,value,capital,firm\n1,3000,200,IBM\n2,500,50,Unknown\n")


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    with served_shell(folder) as shell:
        yield folder, shell


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
@pages_with(calls)
def test_the_calls_succeed(served, page):
    folder, shell = served
    write_readers_files(folder)
    printed = ""
    for command in calls(page):
        for prefix in re.findall(r"\b(ds|md|job)_\.\.\.", command):
            command = command.replace(f"{prefix}_...", re.findall(rf"\b{prefix}_[0-9a-f]+", printed)[-1])
        printed += shell(FAILING_CURL + command)
        assert not re.search(r'"state":\s*"failed"', printed), command


@pages_with(lambda page: blocks(page, "python"))
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    write_readers_files(tmp_path)
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in blocks(page, "python"):
        exec(block, names)
    assert any(hasattr(value, "to_frame") for value in names.values())
