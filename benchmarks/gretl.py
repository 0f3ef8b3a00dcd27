"""Timing gretl's commands by its own clock, so that neither its start nor its reading counts."""

import shutil
import subprocess
from collections.abc import Mapping

import pandas as pd

from benchmarks.harness import Bench, Timed

_SCRIPT = """\
set verbose off
open {path} --quiet
{setup}
matrix times = {{}}
loop while rows(times) < 2 || sumc(times) < 0.3
    set stopwatch
    {call}
    times |= $stopwatch
endloop
printf "figure seconds %.17g\\n", quantile(times, 0.5)
"""


def timed_in_gretl(
    bench: Bench, frame: pd.DataFrame, setup: str, call: str, figures: Mapping[str, str]
) -> Timed | None:
    """`figures` are expressions, read after the call. None without gretlcli."""
    program, path, script = shutil.which("gretlcli"), bench.folder / "peer.csv", bench.folder / "peer.inp"
    if program is None:
        return None
    frame.to_csv(path, index=False)
    printing = "".join(f'printf "figure {name} %.17g\\n", {value}\n' for name, value in figures.items())
    script.write_text(_SCRIPT.format(path=path, setup=setup, call=call) + printing)
    done = subprocess.run([program, "--english", "-b", script], capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stdout + done.stderr)
    lines = (line.split() for line in done.stdout.splitlines() if line.startswith("figure "))
    values = {name: float(value) for _, name, value in lines}
    return Timed(values.pop("seconds"), values)
