"""Difference in differences, for two groups before and after."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats
from estimators.causal.fields import blame_fields, covariate_terms, read_variables, unidentified_effect, zero_or_one
from estimators.core.estimator import estimator
from estimators.core.linear.entities import clustered_by_entity
from estimators.core.linear.fit import fit_linear
from estimators.core.linear.results import LinearResult, LinearSpec, linear_model, linear_statistics
from estimators.core.records import Number
from estimators.core.report.reporting import report
from estimators.core.spec import ROW_PARTS
from estimators.data.table import Table
from estimators.errors import InvalidData, blame
from estimators.formula.design import Design, build_design
from estimators.formula.encoding import INTERCEPT, check_distinct
from estimators.formula.sample import Sample
from estimators.formula.syntax import Name, Names, Node, label
from estimators.formula.terms import Formula
from estimators.notes import Note

_TERMS = (INTERCEPT, "treated", "post", "did")


@dataclass(frozen=True, kw_only=True)
class DidSpec(LinearSpec):
    parts = ROW_PARTS

    formula: str = dataclasses.field(default="", init=False)
    outcome: str
    treated: str
    post: str
    covariates: Names = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class DidMeans:
    """The outcome's weighted means, not adjusted for covariates."""

    treated_before: Number
    treated_after: Number
    control_before: Number
    control_after: Number


@dataclass(frozen=True, kw_only=True)
class DidResult(LinearResult):
    """Without covariates, the term `did` is the treated group's change in means less the control group's."""

    means: DidMeans


@estimator(DidSpec)
def did(table: Table, spec: DidSpec) -> DidResult:
    """The regression on `treated`, `post` and their product, whose coefficient is the average effect on the treated
    if the groups' trends are parallel. Errors are HC1 or, given `entity`, clustered by it."""
    if spec.vcov != "robust":
        spec = clustered_by_entity(spec)
    nodes = read_variables(table, outcome=spec.outcome, treated=spec.treated, post=spec.post)
    covariates, treated, post = covariate_terms(table, spec.covariates, nodes), nodes["treated"], nodes["post"]
    formula = Formula(nodes["outcome"], ((treated,), (post,), (treated, post), *covariates))
    with blame_fields(nodes, covariates):
        design = build_design(table, formula, spec, narrow=lambda sample: _checked(sample, nodes))
    design = dataclasses.replace(design, names=(*_TERMS, *design.names[len(_TERMS) :]))
    with blame("covariates"):
        check_distinct(design.terms)
    means = _means(design, nodes)
    fit = fit_linear(design)
    if _TERMS.index("did") in fit.solution.entangled:
        raise unidentified_effect(
            fit, "treated times post", "Effects for each group in each period are such covariates."
        )
    model = linear_model("did", fit, spec, default="robust").adding(notes=_group_notes(design, label(treated)))
    return report(DidResult, model, spec, fit=linear_statistics(fit), means=means)


def _checked(sample: Sample, nodes: Mapping[str, Node]) -> Sample:
    for field in ("treated", "post"):
        zero_or_one(sample, nodes[field], field)
    return sample


def _means(design: Design, nodes: Mapping[str, Node]) -> DidMeans:
    cells, means = 2 * design.matrix[..., 1, :] + design.matrix[..., 2, :], dict[str, Floats]()
    for cell, name in enumerate(("control_before", "control_after", "treated_before", "treated_after")):
        weights = (cells == cell) * (1.0 if design.weights is None else design.weights)
        total = weights.sum(axis=-1)
        if not total.all():
            raise _empty_cell(design, nodes, *divmod(cell, 2))
        means[name] = np.vecdot(weights, design.y) / total
    return DidMeans(**means)


def _empty_cell(design: Design, nodes: Mapping[str, Node], group: int, period: int) -> InvalidData:
    treated, post = label(nodes["treated"]), label(nodes["post"])
    members = design.matrix[..., 1, :] == group
    row, field = design.sample.first_row(members), "post" if members.any() else "treated"
    cause = (
        f"every row with {treated} = {group}, such as row {row}, has {post} = {1 - period}"
        if members.any()
        else f"every row, such as row {row}, has {treated} = {1 - group}"
    )
    return InvalidData(
        f"No row has {treated} = {group} and {post} = {period}, so one of the four means is missing: {cause}. "
        "Both groups need rows before and after, and treated marks the group in both periods.",
        field=field,
        column=label(nodes[field]),
        row=row,
    )


def _group_notes(design: Design, name: str) -> list[Note]:
    sample, treated, notes = design.sample, design.matrix[..., 1, :], list[Note]()
    if sample.spec.entity is not None and sample.table.skips_details():
        return notes
    if sample.spec.entity is not None:
        entities = sample.groups(Name(sample.spec.entity))
        moved = treated != treated[entities.examples][entities.codes]
        if moved.any():
            message = (
                f"'{name}' changes within '{entities.name}' (row {sample.first_row(moved)}), so the groups hold "
                "different entities before and after. For staggered adoption, use causal/event-study."
            )
            notes.append(Note("treatment_varies", message))
    return notes
