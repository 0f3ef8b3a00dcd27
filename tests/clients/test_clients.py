"""Runs the examples in docs/clients.md, and a generated TypeScript client, against a live server."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.servers import ROOT, serving

PAGE = (ROOT / "docs" / "clients.md").read_text(encoding="utf-8")
# Of wage on educ, in the page's five rows.
SLOPE = pytest.approx(14 / 64)


def printed_slope(output):
    return float(re.search(r"educ[^\d\n]+(\d\.\d+)", output)[1])


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("state")) as server:
        yield server


@pytest.fixture
def shell(server, tmp_path):
    """Writes the files, and runs the command beside them, with the live server's address in all of them."""

    def shell(command, files=None):
        def addressed(text):
            return text.replace("localhost:8000", server.url.removeprefix("http://"))

        for name, text in (files or {}).items():
            (tmp_path / name).write_text(addressed(text), encoding="utf-8")
        environment = os.environ | {"no_proxy": f"127.0.0.1,{os.environ.get('no_proxy', '')}"}
        done = subprocess.run(
            ["sh", "-ec", addressed(command)],
            cwd=tmp_path,
            env=environment,
            text=True,
            capture_output=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return shell


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_curl(shell):
    table, document = map(shell, blocks("sh"))
    assert printed_slope(table) == SLOPE
    assert json.loads(document)["coefficients"][1]["estimate"] == SLOPE


def test_python(shell):
    output = shell(f"{shlex.quote(sys.executable)} example.py", {"example.py": blocks("python")[0]})
    assert printed_slope(output) == SLOPE
    assert re.search(r"500 +x +\S+ +0\.9", output)


@pytest.mark.system
def test_javascript(shell):
    assert printed_slope(shell("node example.mjs", {"example.mjs": blocks("js")[0]})) == SLOPE


@pytest.mark.system
def test_a_generated_client_type_checks_and_calls_the_server(shell, server):
    shell(blocks("bash")[0], {"package.json": "{}"})
    calls = Path(__file__).with_name("typed_calls.mts").read_text(encoding="utf-8")
    document = httpx.get(f"{server.url}/openapi.json", trust_env=False).json()
    examples = [
        f"() => client.POST({json.dumps(path)}, {{ body: {json.dumps(content['example'])} }});\n"
        for path, item in document["paths"].items()
        for content in item.get("post", {}).get("requestBody", {}).get("content", {}).values()
        if "example" in content
    ]
    assert len(examples) > 30
    files = {"example.mts": blocks("ts")[0], "calls.mts": calls + "".join(examples)}
    shell("npx tsc --strict --target es2022 --module nodenext example.mts calls.mts", files)
    assert printed_slope(shell("node example.mjs")) == SLOPE
    assert json.loads(shell("node calls.mjs")) == {"field": "formula", "plotted": True, "sample_size": 20}


@pytest.mark.system
def test_a_generated_python_client_calls_every_analysis(shell):
    folder = shlex.quote(str(Path(sys.executable).parent))
    generate = "openapi-python-client generate --url http://localhost:8000/openapi.json --meta none --fail-on-warning"
    shell(f"PATH={folder}:$PATH {generate} --output-path estimand_client")
    calls = Path(__file__).with_name("generated_calls.py").read_text(encoding="utf-8")
    assert int(shell(f"{shlex.quote(sys.executable)} calls.py", {"calls.py": calls})) > 30
