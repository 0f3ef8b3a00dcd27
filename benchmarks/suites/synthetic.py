"""Synthetic difference in differences, with every control as a placebo."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from synthdid import synthdid_estimate

from benchmarks.harness import Bench, peer_coefficients, timed

_ENTITIES, _PERIODS, _START = 100, 60, 50


def _peer(outcomes: np.ndarray) -> Mapping[str, float]:
    """It takes the last row for the treated."""

    def effect(rows: np.ndarray) -> float:
        return float(synthdid_estimate(rows, len(rows) - 1, _START))

    placebos = [effect(np.roll(outcomes[:-1], shift, axis=0)) for shift in range(len(outcomes) - 1)]
    return peer_coefficients({"att": effect(outcomes)}, {"att": float(np.std(placebos))})


def time_placebos(bench: Bench) -> None:
    factors = bench.random.normal(size=(3, _PERIODS)).cumsum(axis=1)
    outcomes = bench.random.normal(size=(_ENTITIES, 3)) @ factors + bench.random.normal(size=(_ENTITIES, _PERIODS))
    outcomes[-1, _START:] += 5
    entity, time = np.divmod(np.arange(outcomes.size), _PERIODS)
    first = np.where(entity == _ENTITIES - 1, _START, np.nan)
    frame = pd.DataFrame({"y": outcomes.ravel(), "entity": entity, "time": time, "first": first})
    fields = {"outcome": "y", "entity": "entity", "time": "time", "first_treated": "first"}
    ours = bench.post("causal/synthetic-control", {"data": bench.store(frame), **fields})
    # The peer's iteration stops short of the optimum.
    peer = timed(lambda: _peer(outcomes), dict)
    bench.report("Synthetic DiD, all placebos", ours, {"synthdid-py": peer}, target=20, tolerance=0.05)
