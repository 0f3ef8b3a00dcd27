"""Runs one trial: many clients at once, kill -9, or a full disk. `disk` needs the right to mount a tmpfs."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.endurance.disk import disk
from benchmarks.endurance.kills import kills
from benchmarks.endurance.load import load

parser = argparse.ArgumentParser(description=__doc__)
trials = parser.add_subparsers(required=True)
for trial in (load, kills, disk):
    trials.add_parser(trial.__name__, help=trial.__doc__).set_defaults(trial=trial)
trials.choices["load"].add_argument("--seconds", type=float, default=120)
options = vars(parser.parse_args())
with tempfile.TemporaryDirectory() as scratch:
    options.pop("trial")(Path(scratch), **options)
