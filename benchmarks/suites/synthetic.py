"""Synthetic difference in differences, with every control as a placebo."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from synthdid import synthdid_estimate

from benchmarks.harness import Bench, Timed, timed

_ENTITIES, _PERIODS, _START = 100, 60, 50
# The peer would take a minute over all its fits, so it runs this many, and its time is scaled up.
_PEER_FITS = 10


def _peer(outcomes: np.ndarray) -> Mapping[str, float]:
    """It takes the last row for the treated."""
    panels = [outcomes, *(np.roll(outcomes[:-1], shift, axis=0) for shift in range(_PEER_FITS - 1))]
    effects = [float(synthdid_estimate(rows, len(rows) - 1, _START)) for rows in panels]
    return {"att": effects[0]}


def time_placebos(bench: Bench) -> None:
    factors = bench.random.normal(size=(3, _PERIODS)).cumsum(axis=1)
    outcomes = bench.random.normal(size=(_ENTITIES, 3)) @ factors + bench.random.normal(size=(_ENTITIES, _PERIODS))
    outcomes[-1, _START:] += 5
    entity, time = np.divmod(np.arange(outcomes.size), _PERIODS)
    first = np.where(entity == _ENTITIES - 1, _START, np.nan)
    frame = pd.DataFrame({"y": outcomes.ravel(), "entity": entity, "time": time, "first": first})
    fields = {"outcome": "y", "entity": "entity", "time": "time", "first_treated": "first"}
    ours = bench.post("causal/synthetic-control", {"data": bench.store(frame), **fields})
    some = timed(lambda: _peer(outcomes), dict)
    peers = {f"synthdid-py, from {_PEER_FITS} fits": Timed(some.seconds * _ENTITIES / _PEER_FITS, some.figures)}
    # The peer's iteration stops short of the optimum.
    bench.report("Synthetic DiD, all placebos", ours, peers, target=20, tolerance=0.05)
