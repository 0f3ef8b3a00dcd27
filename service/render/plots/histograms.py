"""The draws of a simulation, by sample size."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from typing import Any, TypeAlias

import numpy as np

from service.render.plots import chart
from service.render.plots.chart import Spec, quantity, rows

Summary: TypeAlias = Mapping[str, Any]

_MOST_PLOTS, _MOST_SIZES, _MOST_ESTIMATORS = 12, 8, len(chart.PALETTE)
_MOST_TERMS_OF_A_KIND = 20
# A plot has up to six estimators, but a study may have more.
_COLOURS = (*chart.PALETTE, "#332288", "#882255", "#999933", "#117733", "#aa4499", "#44aa99")


def study_plots(result: Mapping[str, Any]) -> list[Spec]:
    """From a study's result as JSON: a plot for each term, and then for each test statistic."""
    hidden = incidental_terms(result["summaries"])
    summaries = [row for row in result["summaries"] if (row["estimator"], row["term"]) not in hidden]
    terms = _with_rivals(_grouped((row["term"], row) for row in summaries))
    tests = _grouped((": ".join(filter(None, (row["test"], row.get("hypothesis")))), row) for row in result["tests"])
    # Terms with a truth are what the study is about, and the intercept seldom is.
    order = sorted(terms, key=lambda term: (all(row["truth"] is None for row in terms[term]), term == "Intercept"))
    wanted = [("histogram", f"Estimates of {term}", term, terms[term]) for term in order]
    wanted += [("test_histogram", f"Statistic of {test}", "Statistic", found) for test, found in tests.items()]
    note = f"The first {_MOST_PLOTS} of {len(wanted)} plots are drawn." * (len(wanted) > _MOST_PLOTS)
    estimators = dict.fromkeys(row["estimator"] for row in (*summaries, *result["tests"]))
    colours = dict(zip(estimators, cycle(_COLOURS)))
    return [_histograms(*one, note, colours) for one in wanted[:_MOST_PLOTS]]


def incidental_terms(summaries: Sequence[Summary]) -> set[tuple[str, str]]:
    """The estimators and terms that would bury those with a truth: a long run of one kind, such as all the effects."""
    kinds: dict[tuple[str, str], set[str]] = {}
    for row in summaries:
        if row["truth"] is None:
            kinds.setdefault((row["estimator"], re.split(r"[.\[]", row["term"])[0]), set()).add(row["term"])
    aimed = {row["estimator"] for row in summaries if row["truth"] is not None}
    return {
        (estimator, term)
        for (estimator, _), terms in kinds.items()
        if estimator in aimed and len(terms) > _MOST_TERMS_OF_A_KIND
        for term in terms
    }


def _with_rivals(terms: Mapping[str, list[Summary]]) -> dict[str, list[Summary]]:
    """Estimators may have different names for one quantity. Terms share a plot if they alone have some truth, and
    no estimator reports two of them."""
    by_truth: dict[float, list[str]] = {}
    for term, summaries in terms.items():
        truths = {row["truth"] for row in summaries}
        if len(truths) == 1 and None not in truths and term != "Intercept":
            by_truth.setdefault(truths.pop(), []).append(term)
    titles: dict[str, str] = {}
    for rivals in by_truth.values():
        owners = [owner for term in rivals for owner in {row["estimator"] for row in terms[term]}]
        if len(set(owners)) == len(owners):
            titles |= dict.fromkeys(rivals, " and ".join(rivals))
    return _grouped((titles.get(term, term), row) for term, summaries in terms.items() for row in summaries)


def _grouped(pairs: Iterable[tuple[str, Summary]]) -> dict[str, list[Summary]]:
    groups: dict[str, list[Summary]] = {}
    for key, summary in pairs:
        if sum(summary["histogram"]["counts"]):
            groups.setdefault(key, []).append(summary)
    return groups


def _histograms(
    name: str, title: str, axis: str, summaries: Sequence[Summary], note: str, colours: Mapping[str, str]
) -> Spec:
    """One panel a sample size, on one horizontal scale, so that the draws can be seen to close in."""
    every_size = sorted({row["sample_size"] for row in summaries})
    every_estimator = list(dict.fromkeys(row["estimator"] for row in summaries))
    sizes = [every_size[place] for place in np.unique(np.linspace(0, len(every_size) - 1, _MOST_SIZES).astype(int))]
    estimators = every_estimator[:_MOST_ESTIMATORS]
    shown = [row for row in summaries if row["sample_size"] in sizes and row["estimator"] in estimators]
    truths = {(row["sample_size"], row["truth"]) for row in shown if row.get("truth") is not None}
    bars = [bar for row in shown for bar in _bars(row)]
    marks = [{"size": size, "truth": truth} for size, truth in sorted(truths)]
    outside = 1 - sum(bar["count"] for bar in bars) / sum(sum(row["histogram"]["counts"]) for row in shown)
    notes = [
        "The dashed line is the truth." if truths else "",
        f"Far outliers, {100 * outside:.2g}% of the draws, are left out." if outside else "",
        f"{len(sizes)} of {len(every_size)} sample sizes are shown." * (len(sizes) < len(every_size)),
        f"{len(estimators)} of {len(every_estimator)} estimators are shown." * (estimators != every_estimator),
        "Estimators with the same draws hide each other." * _coincide(shown),
        note,
    ]
    bar_encoding = {
        "x": quantity("edge", axis),
        "y": quantity("density", "Density", zero=True, axis={"tickCount": 3}, stack=None),
        "color": chart.colours(estimators, [colours[estimator] for estimator in estimators], columns=3),
    }
    layers = [
        _marks(
            "density", {"type": "area", "interpolate": "step-after", "opacity": 0.4 / len(estimators)}, bar_encoding
        ),
        _marks("density", {"type": "line", "interpolate": "step-after", "strokeWidth": 1.25}, bar_encoding),
    ]
    if truths:
        layers.append(_marks("truth", {"type": "rule", **chart.DASHED, "color": "black"}, {"x": quantity("truth")}))
    header = {"labelExpr": "'n = ' + format(datum.value, ',')", "labelOrient": "top", "labelAnchor": "start"}
    return chart.framed(name, title, notes) | {
        "data": {"values": bars + marks},
        "facet": {"row": {"field": "size", "type": "ordinal", "title": None, "header": header}},
        "spec": {"width": chart.WIDTH, "height": max(chart.HEIGHT // len(sizes), 70), "layer": layers},
        "spacing": 8,
        "resolve": {"scale": {"y": "independent"}},
    }


def _marks(field: str, mark: Spec, encoding: Spec) -> Spec:
    return {"transform": [{"filter": {"field": field, "valid": True}}], "mark": mark, "encoding": encoding}


def _coincide(summaries: Sequence[Summary]) -> bool:
    shapes = {(row["sample_size"], *np.array(row["histogram"]["edges"], np.float32)) for row in summaries}
    return len(shapes) < len(summaries)


def _bars(summary: Summary) -> list[Spec]:
    """Each bin within the window at its left edge, between two points that bring the outline down to zero."""
    histogram = summary["histogram"]
    edges, counts = np.array(histogram["edges"], dtype=np.float64), np.array(histogram["counts"])
    (start, end), centres = histogram["window"], (edges[:-1] + edges[1:]) / 2
    inside = (start <= centres) & (centres <= end)
    return rows(
        size=summary["sample_size"],
        series=summary["estimator"],
        edge=[start, *edges[:-1][inside], end],
        count=np.pad(counts[inside], 1),
        density=np.pad((counts / counts.sum() / np.diff(edges))[inside], 1),
    )["values"]
