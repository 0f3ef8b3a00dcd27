"""Censoring, selection and durations."""

import shutil
import subprocess

import numpy as np
import pandas as pd

from benchmarks.harness import Bench, Timed

_WITH_ERRORS = "with_errors(coef(fit), sqrt(diag(vcov(fit))))"


def _gretl(bench: Bench, frame: pd.DataFrame, command: str, names: list[str]) -> Timed | None:
    """One run, by gretl's own stopwatch. `names` are those of its first coefficients."""
    program = shutil.which("gretlcli")
    if program is None:
        return None
    data, script, out = (bench.folder / name for name in ("peer.bin", "peer.inp", "out"))
    # Its format for a matrix: a heading, the shape, and the columns in turn.
    data.write_bytes(b"gretl_binary_matrix" + np.int32(frame.shape).tobytes() + frame.to_numpy(float).tobytes("F"))
    lines = [
        f"nulldata {len(frame)}",
        f'matrix m = mread("{data}")',
        *(f"series {name} = m[,{place}]" for place, name in enumerate(frame, 1)),
        "set stopwatch",
        f"{command} --quiet",
        "scalar seconds = $stopwatch",
        f'outfile "{out}"',
        'printf "%.17g\\n", seconds | $coeff',
        "end outfile",
    ]
    script.write_text("\n".join(lines) + "\n")
    subprocess.run([program, "--english", "-b", script], capture_output=True, check=True)
    seconds, *values = (float(line) for line in out.read_text().split())
    return Timed(seconds, dict(zip(names, values, strict=False)))


def _index(bench: Bench, rows: int) -> tuple[pd.DataFrame, list[str]]:
    """Ten regressors, and in `y` an index of them with a standard deviation near one."""
    frame, terms = bench.regression_data(bench.size(rows))
    names = terms.split(" + ")
    return frame.assign(y=frame[names] @ bench.random.uniform(0.1, 0.4, len(names))), names


def time_tobit(bench: Bench) -> None:
    frame, names = _index(bench, 1_000_000)
    frame["y"] = np.maximum(frame["y"] + bench.random.normal(size=len(frame)), 0)
    formula = f"y ~ {' + '.join(names)}"
    ours = bench.post("censored/tobit", {"data": bench.store(frame), "formula": formula, "lower": 0})
    peers = {
        "AER": bench.r(frame, "library(AER)", f"tobit({formula}, data = d)"),
        "gretl": _gretl(bench, frame, f"tobit y const {' '.join(names)}", ["Intercept", *names]),
    }
    bench.report(f"Tobit, {len(frame):,} rows, half censored", ours, peers, target=15, tolerance=1e-5)


def time_cox(bench: Bench) -> None:
    frame, names = _index(bench, 1_000_000)
    ends, limits = bench.random.exponential(np.exp(-0.5 * frame["y"])), bench.random.exponential(2, len(frame))
    frame["y"], frame["ended"] = np.ceil(365 * np.minimum(ends, limits)), 1.0 * (ends < limits)
    terms = " + ".join(names)
    ours = bench.post("censored/cox", {"data": bench.store(frame), "formula": f"y ~ {terms}", "event": "ended"})
    peer = bench.r(frame, "library(survival)", f"coxph(Surv(y, ended) ~ {terms}, d)", _WITH_ERRORS)
    bench.report(f"Cox, {len(frame):,} rows with ties", ours, {"R's coxph": peer}, target=10)


def time_selection(bench: Bench) -> None:
    frame, names = _index(bench, 500_000)
    frame["z"], luck, noise = bench.random.normal(size=(3, len(frame)))
    frame["seen"] = 1.0 * (0.5 * frame["y"] + frame["z"] + luck > 0)
    frame["y"] = (frame["y"] + 0.6 * luck + 0.8 * noise).where(frame["seen"] == 1)
    chosen = ["z", *names[1:]]
    fields = {"formula": f"y ~ {' + '.join(names)}", "selection": f"seen ~ {' + '.join(chosen)}"}
    ours = bench.post("censored/selection", {"data": bench.store(frame), **fields})
    command = f"heckit y const {' '.join(names)} ; seen const {' '.join(chosen)}"
    peer = _gretl(bench, frame, command, [f"outcome.{name}" for name in ("Intercept", *names)])
    bench.report(f"Selection by ML, {len(frame):,} rows", ours, {"gretl": peer}, target=10, tolerance=1e-4)
