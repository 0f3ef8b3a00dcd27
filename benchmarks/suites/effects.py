"""Absorbed effects whose levels are poorly joined, beside pyfixest's LSMR, which is its fastest way with them."""

import pyfixest

from benchmarks.fixest_peers import pyfixest_peer
from benchmarks.graphs import SHAPES, graph_data
from benchmarks.harness import Bench


def _time(bench: Bench, shape: str, rows: int, *, counts: bool = False, target: float | None = None) -> None:
    frame, effects = graph_data(shape, bench.random, bench.size(rows))
    path, outcome, function = ("discrete/poisson", "visits", "fepois") if counts else ("regression/ols", "y", "feols")
    # Zeros on a thin graph are often separated, which is refused.
    frame["visits"] += 1
    formula = f"{outcome} ~ x1 + x2 | {' + '.join(effects)}"
    ours = bench.post(path, {"data": bench.store(frame), "formula": formula, "cluster": effects[0]})
    peer = pyfixest_peer(frame, formula, {"CRV1": effects[0]}, function, demeaner=pyfixest.LsmrDemeaner())
    work = f"{'Poisson, ' if counts else ''}{shape.replace('_', ' ')}, {len(effects)} effects, {len(frame):,} rows"
    # The peers count the redundancies among three effects differently, which moves the errors a little.
    bench.report(work[0].upper() + work[1:], ours, {"pyfixest": peer}, target=target, tolerance=2e-2)


def time_shapes(bench: Bench) -> None:
    for shape in SHAPES:
        _time(bench, shape, 500_000, target=3 if shape == "chain" else None)


def time_poisson_on_a_chain(bench: Bench) -> None:
    _time(bench, "chain", 500_000, counts=True)


def time_a_long_chain(bench: Bench) -> None:
    _time(bench, "chain", 10_000_000)
