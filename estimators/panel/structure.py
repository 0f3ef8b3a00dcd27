"""The rows of a panel model: their design, and the entity and period of each."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats
from estimators.core.linear.entities import describe_group
from estimators.core.linear.fit import LinearFit
from estimators.core.linear.results import LinearSpec
from estimators.core.spec import ROW_PARTS
from estimators.data.groups import Groups, shared
from estimators.data.table import Table
from estimators.errors import InvalidData, InvalidRequest, TooFewObservations, listing
from estimators.formula.design import Design, build_design
from estimators.formula.sample import Sample
from estimators.formula.syntax import Name
from estimators.formula.terms import Formula
from estimators.notes import Note


@dataclass(frozen=True, kw_only=True)
class PanelSpec(LinearSpec):
    """A linear model that knows its entities and periods."""

    entity: str = dataclasses.field()
    time: str = dataclasses.field()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.entity == self.time:
            raise InvalidRequest(f"entity and time are both '{self.time}'. Name two columns.", field="time")


@dataclass(frozen=True, kw_only=True)
class TransformSpec(PanelSpec):
    """A panel model that transforms the rows, and absorbs no effects."""

    parts = ROW_PARTS


@dataclass(frozen=True, slots=True)
class Panel:
    """A design in levels. Periods are only told apart here, so they may be text, and may repeat within an entity."""

    design: Design
    entities: Groups
    periods: Groups

    @classmethod
    def of(cls, table: Table, formula: Formula, spec: PanelSpec) -> "Panel":
        def checked(sample: Sample) -> Sample:
            entities = sample.groups(Name(spec.entity))
            if entities.count < 2:
                raise InvalidData(
                    f"A panel needs two or more entities, but {describe_group(sample, entities, 0)} is alone. "
                    "Use regression/ols for one series.",
                    field="entity",
                    column=spec.entity,
                    row=sample.row_number(0),
                )
            return sample

        # Checked before the default cluster can be blamed, and again in case dropping singletons left one entity.
        design = build_design(table, formula, spec, narrow=checked)
        sample = checked(design.sample)
        return cls(design, sample.groups(Name(spec.entity)), sample.groups(Name(spec.time)))

    @property
    def counts(self) -> Floats:
        """The observations of each entity, which frequency weights multiply."""
        design = self.design
        return self.entities.totals(self.weights if design.weight_type == "frequency" else None)

    @property
    def weights(self) -> Floats | None:
        return None if self.design.weights is None else shared(self.design.weights)

    def require_repeats(self) -> None:
        """For a model that learns from changes within entities."""
        if self.entities.count < len(self.entities.codes):
            return
        sample, single = self.design.sample, self.periods.count == 1
        groups = self.periods if single else self.entities
        cause = "is the only period" if single else "has one row, as every entity does"
        raise TooFewObservations(
            f"Nothing varies within entities: {describe_group(sample, groups, 0)} {cause}. "
            "Use two or more periods of each entity, or regression/ols for a cross section.",
            field="time" if single else "entity",
            column=groups.name,
            row=sample.row_number(0),
        )

    @property
    def notes(self) -> list[Note]:
        if self.periods.count > 1:
            return []
        only = describe_group(self.design.sample, self.periods, 0)
        return [Note("one_period", f"The data is a cross section: {only} is the only period.")]

    def constant_within(self, groups: Groups, position: int) -> bool:
        """Whether a column of the design has one value in each group."""
        values = self.design.matrix[..., position, :]
        spread = np.abs(values - values[..., groups.examples][..., groups.codes]).max()
        return bool(spread <= self.design.rounding[position] * np.abs(values).max())

    def absorbed_notes(self, fit: LinearFit, groups: Groups) -> list[Note]:
        """Why some of the regressors were dropped: they are constant in each of the groups."""
        dropped = sorted(set(self.design.slopes) - set(fit.solution.kept.tolist()))
        names = [self.design.terms[position] for position in dropped if self.constant_within(groups, position)]
        if not names:
            return []
        example = describe_group(self.design.sample, groups, 0)
        message = f"No estimate for {listing(names)}: constant within each '{groups.name}', as in {example}."
        return [Note("absorbed_regressor", message)]
