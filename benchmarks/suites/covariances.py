"""CR2 and Conley's errors, at 100,000 rows and 10 regressors."""

from benchmarks.fixest_peers import fixest_peer
from benchmarks.harness import Bench


def time_cr2(bench: Bench) -> None:
    frame, terms = bench.regression_data(bench.size(100_000))
    frame["firm"] = bench.random.integers(500, size=len(frame))
    request = {"data": bench.store(frame), "formula": f"y ~ {terms}", "cluster": "firm", "vcov": "CR2"}
    call, figures = f"lm_robust(y ~ {terms}, d, clusters = firm)", "with_errors(coef(fit), fit$std.error)"
    ours, peer = bench.post("regression/ols", request), bench.r(frame, "library(estimatr)", call, figures)
    bench.report("CR2, 500 clusters", ours, {"estimatr": peer}, target=5)


def time_conley(bench: Bench) -> None:
    """Places spread over the contiguous United States, so each has about 250 others within reach."""
    frame, terms = bench.regression_data(bench.size(100_000))
    frame["lat"], frame["lon"] = bench.random.uniform([25, -125], [49, -67], (len(frame), 2)).T
    fields = {"vcov": "conley", "latitude": "lat", "longitude": "lon", "cutoff_km": 100}
    ours = bench.post("regression/ols", {"data": bench.store(frame), "formula": f"y ~ {terms}", **fields})
    peer = fixest_peer(bench, frame, f"y ~ {terms}", 'vcov = conley(100, distance = "spherical")')
    # fixest's sphere is a little larger, so it counts a few pairs fewer.
    bench.report("Conley, 100 km", ours, {"fixest": peer}, target=5, tolerance=1e-2)
