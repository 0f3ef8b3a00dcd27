"""Checks and messages for methods that work on whole entities."""

import dataclasses
from typing import TypeVar

import numpy as np

from estimators.core.inference.conley import coordinates
from estimators.core.spec import CLUSTERED, InferenceSpec
from estimators.data.column import level_text
from estimators.data.groups import Groups
from estimators.errors import InvalidData
from estimators.formula.sample import Sample

Spec = TypeVar("Spec", bound=InferenceSpec)


def clustered_by_entity(spec: Spec) -> Spec:
    """Clustered by entity, unless another covariance is asked for. `robust` means this too, as in xtreg."""
    if spec.entity is None or spec.cluster or spec.vcov not in (None, "robust", *CLUSTERED):
        return spec
    return dataclasses.replace(spec, cluster=spec.entity, vcov="cluster" if spec.vcov == "robust" else spec.vcov)


def describe_group(sample: Sample, groups: Groups, position: int) -> str:
    """The group of one of the sample's rows, for a message."""
    level = level_text(groups.level(int(groups.codes[position])))
    return f"{groups.name} {level[:80]} (row {sample.row_number(position)})"


def require_one_place(sample: Sample, entities: Groups) -> None:
    """Under vcov 'conley', an entity that enters as one observation must not move."""
    for field, degrees in zip(("latitude", "longitude"), coordinates(sample), strict=True):
        if not entities.fixes(degrees):
            name, moved = (
                getattr(sample.spec, field),
                int(np.argmax(degrees != degrees[entities.examples][entities.codes])),
            )
            raise InvalidData(
                f"'{name}' changes within {describe_group(sample, entities, moved)}, and this method puts each entity "
                "in one place. Give each entity the same coordinates in all its rows.",
                field=field,
                column=name,
                row=sample.row_number(moved),
            )


def require_nested(sample: Sample, entities: Groups, clusters: Groups) -> None:
    """An entity that enters as one observation must lie in one cluster."""
    if not entities.nested_in(clusters):
        moved = int(np.argmax(clusters.codes != clusters.codes[entities.examples][entities.codes]))
        raise InvalidData(
            f"'{clusters.name}' changes within {describe_group(sample, entities, moved)}, and this method puts each "
            "entity in one cluster. Cluster by a column that is constant within entities.",
            field="cluster",
            column=clusters.name,
            row=sample.row_number(moved),
        )
