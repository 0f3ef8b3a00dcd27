"""Running the calls that a page of the manual shows."""

import re

import numpy as np
import pandas as pd

FAILING_CURL = 'curl() { command curl --silent --show-error --fail-with-body "$@"; }; set -e\n'


def blocks(page, languages):
    return re.findall(rf"```(?:{languages})\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def calls(page):
    """One call a piece, since an id from one answer goes into the next."""
    pieces = [re.split(r"\n(?=curl )", block) for block in blocks(page, "sh|bash") if "curl " in block]
    return [piece for block in pieces for piece in block]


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


def run_calls(page, folder, shell):
    """Returns what they printed."""
    write_readers_files(folder)
    printed = ""
    for command in calls(page):
        for prefix in re.findall(r"\b(ds|md|job)_\.\.\.", command):
            command = command.replace(f"{prefix}_...", re.findall(rf"\b{prefix}_[0-9a-f]+", printed)[-1])
        printed += shell(FAILING_CURL + command)
    return printed
