"""Inference on an event study's averages, from what each independent unit adds to them."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.causal.adoption import Adoption
from estimators.core.inference.covariance import Inference, infer
from estimators.core.inference.scores import Scores
from estimators.core.linear.subset import restricted
from estimators.core.spec import Vcov
from estimators.data.column import largest_magnitude
from estimators.formula.design import Design
from estimators.notes import Note

_REMEDY = "Use method 'sun_abraham' with vcov 'CR2' or 'cluster_jackknife', or with the wild cluster bootstrap."


def influence_inference(
    names: Sequence[str], values: Floats, influence: Floats, rows: Ints, design: Design, adoption: Adoption, kind: Vcov
) -> Inference:
    """`influence` is (Q, U), and `rows` (U,) has a row of each unit, which gives it its cluster and its place.

    Inference is normal, with no small-sample factor.
    """
    order = np.argsort(rows)
    rows = rows[order]
    # The one regressor lets the covariance see how few clusters are treated.
    treated = (adoption.row_cohorts[rows] < adoption.never).astype(np.float64)
    units = dataclasses.replace(
        restricted(design, rows, np.array([treated, design.y[rows]])),
        names=(adoption.name, design.names[-1]),
        exogenous=1,
        regressors=1,
        weights=None,
        weight_type=None,
        effects=(),
        trends=(),
    )
    scores = Scores.of_influence(influence.take(order, axis=1), largest_magnitude(design.y) or 1.0)
    inference = infer(names, values, scores, units, kind)
    if [note.code for note in inference.notes] != ["few_clusters"]:
        return inference
    return dataclasses.replace(inference, notes=(Note("few_clusters", f"{inference.notes[0].message} {_REMEDY}"),))
