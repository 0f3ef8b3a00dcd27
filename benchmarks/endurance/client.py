"""How the trials call a server."""

from typing import Any

import httpx

AS_JOB = {"Prefer": "respond-async"}


def connect(url: str) -> httpx.Client:
    return httpx.Client(
        base_url=f"{url}/v1/", trust_env=False, timeout=300, limits=httpx.Limits(max_keepalive_connections=0)
    )


def result_of(client: httpx.Client, job: str) -> httpx.Response:
    return client.get(f"jobs/{job}/result", headers={"Prefer": "wait=240"})


def listed(client: httpx.Client, kind: str) -> list[dict[str, Any]]:
    page = client.get(kind).raise_for_status().json()
    items = page["items"]
    while page["next_cursor"]:
        page = client.get(kind, params={"cursor": page["next_cursor"]}).raise_for_status().json()
        items += page["items"]
    return items
