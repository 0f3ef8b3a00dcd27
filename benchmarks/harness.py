"""Timing the server and its peers, side by side."""

import http.client
import json
import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd
import psutil

from tests.servers import Server, free_port, running, serving

HEADER = "| Work | Through | Ours | Fastest peer | Peer | Ratio | Target |\n|---|---|--:|---|--:|--:|--:|"
JSON = {"Content-Type": "application/json"}
_SECONDS_A_ROW = float(os.environ.get("BENCH_SECONDS", "1"))


@dataclass(frozen=True)
class Timed:
    """The median time, and the figures by which two answers are compared."""

    seconds: float
    figures: Mapping[str, float] = field(default_factory=dict)


def timed(call: Callable[[], Any], figures: Callable[[Any], Mapping[str, float]] = lambda _: {}) -> Timed:
    """After a warm-up, runs until they add up to BENCH_SECONDS. Work that takes ten times that runs once."""
    times: list[float] = []
    while sum(times[1:]) < _SECONDS_A_ROW and not (times and times[-1] > 10 * _SECONDS_A_ROW):
        start = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - start)
    return Timed(statistics.median(times[1:] or times), dict(figures(answer)))


def coefficients(answer: Mapping[str, Any]) -> dict[str, float]:
    """The figures of one of our answers: `x1` is an estimate, and `se x1` its standard error."""
    rows = answer.get("coefficients", ())
    return {row["term"]: row["estimate"] for row in rows} | {f"se {row['term']}": row["std_error"] for row in rows}


def peer_coefficients(estimates: Mapping[str, float], errors: Mapping[str, float] | None = None) -> dict[str, float]:
    """The same figures, from a peer's Series."""
    return dict(estimates) | {f"se {name}": error for name, error in dict({} if errors is None else errors).items()}


class Client:
    """The standard library's client on one open connection, so that little of the time is the client's."""

    def __init__(self, url: str) -> None:
        self.url = url
        self._connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=900)
        self._last_used = 0.0

    def send(self, method: str, path: str, body: bytes | None = None, headers: Mapping[str, str] = JSON) -> Any:
        # The server drops a connection that has been idle.
        if time.monotonic() - self._last_used > 2:
            self._connection.close()
        self._connection.request(method, path, body, dict(headers))
        response = self._connection.getresponse()
        content, self._last_used = response.read(), time.monotonic()
        if response.status >= 400:
            raise RuntimeError(f"{method} {path} answered {response.status}: {content[:500]!r}")
        return json.loads(content) if response.getheader("Content-Type") == JSON["Content-Type"] else content

    def post(
        self,
        path: str,
        fields: Mapping[str, Any],
        figures: Callable[[Any], Mapping[str, float]] = coefficients,
        headers: Mapping[str, str] | None = None,
    ) -> Timed:
        """Time a JSON request to /v1/<path>. A DataFrame goes inline, as columns, and is encoded beforehand."""
        encoded = msgspec.json.encode(fields, enc_hook=lambda frame: {name: frame[name].tolist() for name in frame})
        return timed(lambda: self.send("POST", f"/v1/{path}", encoded, JSON | dict(headers or {})), figures)

    def upload(
        self,
        path: str,
        content: bytes,
        fields: Mapping[str, Any],
        figures: Callable[[Any], Mapping[str, float]] = coefficients,
    ) -> Timed:
        """Time a multipart request, with a file in `data`."""
        boundary = os.urandom(16).hex()
        head = f"--{boundary}\r\nContent-Disposition: form-data; name="
        texts = {name: value if isinstance(value, str) else json.dumps(value) for name, value in fields.items()}
        opening = "".join(f'{head}"{name}"\r\n\r\n{text}\r\n' for name, text in texts.items())
        body = (
            f'{opening}{head}"data"; filename="data.csv"\r\n\r\n'.encode()
            + content
            + f"\r\n--{boundary}--\r\n".encode()
        )
        headers = {"Content-Type": f"multipart/form-data; boundary={boundary}"}
        return timed(lambda: self.send("POST", f"/v1/{path}", body, headers), figures)


class Bench(Client):
    """A running server, a source of random data, and the means to time R."""

    def __init__(self, server: Server, folder: Path, scale: float, seed: int) -> None:
        super().__init__(server.url)
        self.server = server
        self.folder = folder
        self.scale = scale
        self.random = np.random.default_rng(seed)
        self._datasets: list[str] = []

    def size(self, large: int) -> int:
        return max(int(large * self.scale), 1)

    def regression_data(self, rows: int, regressors: int = 10) -> tuple[pd.DataFrame, str]:
        """Correlated x1, x2, ... and an outcome y with heteroskedastic errors; and the sum of the x, for a formula."""
        x = self.random.normal(size=(regressors, rows)) + 0.5 * self.random.normal(size=rows)
        frame = pd.DataFrame({f"x{index + 1}": column for index, column in enumerate(x)})
        terms = " + ".join(frame.columns)
        frame["y"] = 1 + self.random.uniform(0.2, 1, regressors) @ x + self.random.normal(size=rows) * np.exp(x[0] / 4)
        return frame, terms

    def store(self, frame: pd.DataFrame) -> str:
        headers = {"Content-Type": "application/octet-stream"}
        self._datasets.append(
            self.send("POST", "/v1/datasets", frame.to_parquet(index=False, compression=None), headers)["id"]
        )
        return self._datasets[-1]

    def delete_datasets(self) -> None:
        while self._datasets:
            self.send("DELETE", f"/v1/datasets/{self._datasets.pop()}")

    def r(self, frame: pd.DataFrame, setup: str, call: str, figures: str = "coefficients(fit)") -> Timed | None:
        """Time `call` in R, with the frame as `d`. `figures` gives a named vector from `fit`. None without Rscript."""
        rscript = os.environ.get("RSCRIPT") or shutil.which("Rscript")
        if rscript is None:
            return None
        loads = []
        for index, (name, column) in enumerate(frame.items()):
            path = self.folder / f"column{index}"
            if pd.api.types.is_numeric_dtype(column):
                column.to_numpy(np.float64).tofile(path)
                read = f"readBin('{path}', 'double', {len(frame)})"
                loads.append(f"`{name}` = " + (f"as.integer({read})" if column.dtype.kind == "i" else read))
            else:
                path.write_text("\n".join(column) + "\n")
                loads.append(f"`{name}` = readLines('{path}')")
        script = f"""
            d <- data.frame({", ".join(loads)}); suppressMessages({{ {setup} }}); times <- c()
            with_errors <- function(b, se) c(b, setNames(se, paste("se", names(b))))
            while (sum(times[-1]) < {_SECONDS_A_ROW} && !any(times > {10 * _SECONDS_A_ROW})) {{
              start <- Sys.time(); fit <- suppressMessages({{ {call} }})
              times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
            }}
            out <- c(seconds = median(if (length(times) > 1) times[-1] else times), {figures})
            labels <- sub("(Intercept)", "Intercept", names(out), fixed = TRUE)
            writeLines(sprintf("%s\\t%.17g", labels, out), "{self.folder}/out")
        """
        (self.folder / "peer.R").write_text(script)
        done = subprocess.run([rscript, self.folder / "peer.R"], capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(done.stderr)
        lines = (line.split("\t") for line in (self.folder / "out").read_text().splitlines())
        values = {name: math.nan if value == "NA" else float(value) for name, value in lines}
        return Timed(values.pop("seconds"), values)

    @contextmanager
    def memory_growth(self) -> Iterator[Callable[[], int]]:
        """Of the server's own memory, at its peak. The pages of a dataset's file belong to the system's cache."""
        server, sizes, done = psutil.Process(self.server.process.pid), [], threading.Event()

        def watch() -> None:
            while not done.wait(0.002 if sizes else 0):
                memory = server.memory_info()
                sizes.append(memory.rss - memory.shared)

        # An upload's memory is given back meanwhile.
        time.sleep(2)
        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            yield lambda: max(sizes) - sizes[0]
        finally:
            done.set()
            watcher.join()

    @contextmanager
    def plain_app(self, workers: int = 1) -> Iterator[Client]:
        """The FastAPI app that one would write around the peers."""
        port = free_port()
        command = [sys.executable, "-m", "uvicorn", "benchmarks.plain_app:app", "--log-level", "warning"]
        with running([*command, "--port", str(port), "--workers", str(workers)], port) as server:
            yield Client(server.url)

    def report(
        self,
        work: str,
        ours: Timed,
        peers: Mapping[str, Timed | None] | None = None,
        target: float | None = None,
        through: str = "stored dataset",
        tolerance: float = 1e-6,
    ) -> None:
        """Print a row against the fastest peer."""
        cells = ["", "", "", ""]
        if fastest := fastest_agreeing(work, ours, peers or {}, tolerance):
            name, peer = fastest
            ratio = peer.seconds / ours.seconds
            goal = "" if target is None else f"{target:g}x" + (" missed" if ratio < target else "")
            cells = [name, duration(peer.seconds), f"{ratio:.1f}x", goal]
        print("| " + " | ".join([work, through, duration(ours.seconds), *cells]) + " |", flush=True)


def fastest_agreeing(
    work: str, ours: Timed, peers: Mapping[str, Timed | None], tolerance: float
) -> tuple[str, Timed] | None:
    """The fastest peer, once every peer's figures agree with ours where both have them."""
    present = {name: peer for name, peer in peers.items() if peer is not None}
    for name, peer in present.items():
        common = ours.figures.keys() & peer.figures.keys()
        if not common:
            raise AssertionError(f"{work}: no figure to compare with {name}")
        for key in common:
            # An estimate near zero is judged against its standard error.
            floor = tolerance * (ours.figures.get(f"se {key}") or 0)
            if not math.isclose(ours.figures[key], peer.figures[key], rel_tol=tolerance, abs_tol=floor):
                raise AssertionError(f"{work}: {key} is {ours.figures[key]}, and {peer.figures[key]} in {name}")
    return min(present.items(), key=lambda item: item[1].seconds, default=None)


@contextmanager
def open_bench(scale: float, seed: int | None) -> Iterator[Bench]:
    seed = int.from_bytes(os.urandom(4)) if seed is None else seed
    print(f"Seed {seed}, {os.cpu_count()} cores\n", flush=True)
    with tempfile.TemporaryDirectory() as folder, serving(Path(folder) / "data") as server:
        yield Bench(server, Path(folder), scale, seed)


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"
