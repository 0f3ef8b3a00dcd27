"""Start the server at the lowest versions that the project declares, and on the newest Python; then call it."""

import io
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pyreadstat

from tests.data.samples import FRAME, written
from tests.jobs.studies import SMALL, WAIT
from tests.servers import ROOT, free_port, running

UV = [sys.executable, "-m", "uv"]


def newest_python(folder):
    """conda-forge's newest that numba supports, or else the newest on this machine."""
    if shutil.which("micromamba"):
        command = [
            "micromamba",
            "create",
            "--quiet",
            "--yes",
            "--prefix",
            folder / "python",
            "--channel",
            "conda-forge",
        ]
        subprocess.run([*command, "python<3.15"], check=True, stdout=subprocess.DEVNULL)
        return folder / "python" / "bin" / "python"
    return next(filter(None, (shutil.which(f"python3.{minor}") for minor in range(14, 11, -1))), sys.executable)


def files(folder):
    pyreadstat.write_sav(FRAME[["wage", "hours"]], folder / "table.sav")
    plain = (
        FRAME.to_csv(index=False),
        FRAME.to_json(date_format="iso"),
        FRAME[["wage", "hours"]].dropna().to_dict("list"),
    )
    yield from (str(text).replace("'", '"').encode() for text in plain)
    yield from map(written, (FRAME.to_parquet, FRAME.to_feather, FRAME.to_excel, FRAME[["wage", "hours"]].to_stata))
    yield (folder / "table.sav").read_bytes()


def call_everything(client, folder):
    for path, item in client.get("/openapi.json").json()["paths"].items():
        body = item.get("post", {}).get("requestBody", {}).get("content", {}).get("application/json", {})
        if "example" in body and "simulations" not in path and "{id}" not in path:
            yield client.post(path, json=body["example"])
    for content in files(folder):
        yield client.post("/v1/regression/ols", files={"data": io.BytesIO(content)}, data={"formula": "wage ~ hours"})
    fit = {"data": "example:engel", "formula": "foodexp ~ income"}
    yield client.post(
        "/v1/regression/ols", json=fit, headers={"Accept": "image/png", "Upgrade": "h2c", "Connection": "Upgrade"}
    )
    job = client.post("/v1/simulations", json=SMALL, headers=WAIT)
    assert job.json()["state"] == "succeeded", job.text


def check(lowest):
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        python, environment = folder / "env" / "bin" / "python", os.environ | {"UV_NATIVE_TLS": "1"}
        base = sys.executable if lowest else newest_python(folder)
        subprocess.run([*UV, "venv", "--quiet", "--python", base, folder / "env"], check=True)
        options = ["--quiet", "--python", python, "--resolution", "lowest-direct" if lowest else "highest"]
        subprocess.run([*UV, "pip", "install", *options, "--editable", f"{ROOT}[images]"], check=True, env=environment)
        settings = {"ESTIMAND_DATA_DIR": str(folder / "data"), "NUMBA_CACHE_DIR": str(folder / "compiled")}
        with (
            running([python, "-m", "service", "serve", "--port", str(port)], port, settings) as server,
            httpx.Client(base_url=server.url, trust_env=False, timeout=180) as client,
        ):
            for response in call_everything(client, folder):
                assert response.is_success, (response.url, response.text, server.log[-3000:])
        version = subprocess.check_output([python, "--version"], text=True).strip()
        return f"{version}, {'lowest' if lowest else 'newest'} packages: the server answers."


if __name__ == "__main__":
    with ThreadPoolExecutor() as pool:
        print(*pool.map(check, (True, False)), sep="\n")
