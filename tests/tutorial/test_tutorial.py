"""Runs docs/tutorial.md: each shell block as it is written, against the table or the output that follows it."""

import json
import re
import shutil

import pytest

from tests.servers import ROOT, served_shell

pytestmark = pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")

PAGE = (ROOT / "docs" / "tutorial.md").read_text()
(SETUP, _), *STEPS = re.findall(r"```sh\n(.*?)```(.*?)(?=```sh|\Z)", PAGE, re.DOTALL)


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    with served_shell(tmp_path_factory.mktemp("tutorial")) as shell:
        shell(SETUP)
        yield shell


def follow(answer, path):
    """`a.b` is a field, `a[0]` a position and `a[name]` the entry with that term or name."""
    for field, entry in re.findall(r"(\w+)|\[(.*?)\]", path):
        if field:
            answer = answer[field]
        elif entry.isdigit():
            answer = answer[int(entry)]
        else:
            (answer,) = (item for item in answer if entry in (item.get("term"), item.get("name")))
    return answer


def written_like(quoted, value):
    decimals = len(quoted.split()[0].partition(".")[2])
    if " to " in quoted:
        return f"{value['conf_low']:.{decimals}f} to {value['conf_high']:.{decimals}f}"
    if "(" in quoted:
        return f"{value['estimate']:.{decimals}f} ({value['std_error']:.{decimals}f})"
    return f"{value:.{decimals}f}"


@pytest.mark.parametrize(("command", "text"), STEPS, ids=[re.search(r"/v1/(\S+)", step[0])[1] for step in STEPS])
def test_the_page_shows_what_its_request_gives(shell, command, text):
    output = shell(command)
    if shown := re.search(r"```text\n(.*?)```", text, re.DOTALL):
        assert output.strip() == shown[1].strip()
        return
    quoted = dict(re.findall(r"^\| `(.+?)` \| (.+?) \|", text, re.MULTILINE))
    answer = json.loads(output)
    assert quoted and "code" not in answer, output
    assert {path: written_like(value, follow(answer, path)) for path, value in quoted.items()} == quoted
