"""Runs docs/pipelines.md: each shell block as it is written, against the output that follows it."""

import re
import shutil

import pytest

from tests.servers import ROOT, served_shell

pytestmark = [pytest.mark.system, pytest.mark.skipif(not shutil.which("jq"), reason="needs jq")]

PAGE = (ROOT / "docs" / "pipelines.md").read_text()


def test_the_page_shows_what_its_commands_give(tmp_path):
    steps = re.findall(r"```sh\n(.*?)```\s*```text\n(.*?)```", PAGE, re.DOTALL)
    assert len(steps) == PAGE.count("```sh")
    with served_shell(tmp_path) as shell:
        for command, shown in steps:
            assert shell(command) == shown, command
