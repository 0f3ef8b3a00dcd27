"""A design on fewer rows, for transforms that merge or drop some."""

import dataclasses

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.errors import InvalidData
from estimators.formula.design import Design


def restricted(design: Design, rows: Ints, matrix: Floats) -> Design:
    """The design with a new matrix, whose rows stand for the given ones (ascending) and take their clusters."""
    keep = np.zeros(design.sample.size, dtype=bool)
    keep[rows] = True
    clusters = tuple(groups.take(rows) for groups in design.clusters)
    for groups in clusters:
        if groups.count < 2:
            message = f"Only one value of '{groups.name}' is left to cluster by. Add data, or choose another vcov."
            raise InvalidData(message, field="cluster", column=groups.name)
    weights = None if design.weights is None else design.weights.take(rows, axis=-1)
    return dataclasses.replace(
        design, sample=design.sample.narrowed(keep), matrix=matrix, weights=weights, clusters=clusters
    )
