"""What a model must remember of its data, to apply to other rows. It is plain data, and holds none of those rows."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from estimators.arrays import Bools, Floats, Ints
from estimators.core.algebra.absorb import Effects
from estimators.core.algebra.effects import components
from estimators.core.report.responses import Mean
from estimators.data.column import Column
from estimators.data.matching import conformed, positions_in, template_of
from estimators.data.statistics import Remembered, Statistics
from estimators.data.table import Data, Table, as_table
from estimators.formula.curve import Curve
from estimators.formula.definitions import columns_read, definitions_in, with_definitions
from estimators.formula.design import Design
from estimators.formula.evaluate import CONSTANTS, reads_other_rows
from estimators.formula.functions import column_calls
from estimators.formula.sample import Sample, SampleSpec, variable
from estimators.formula.syntax import Name, Node, as_names, is_lag, label, names_in, walk
from estimators.formula.terms import Term
from estimators.notes import Note


@dataclass(frozen=True)
class AbsorbedEffect:
    """The `values` (G,) of an effect's levels.

    A level combines one of the distinct values in each of `parts`, and `keys` (G,) says which, as one number. Each
    of the `trends` has a slope (G,), which is NaN where the level's rows did not determine it.
    """

    term: Term
    parts: tuple[Column, ...]
    keys: Ints
    values: Floats
    trends: tuple[tuple[Node, Floats], ...] = ()

    @property
    def inputs(self) -> tuple[Node, ...]:
        return (*self.term, *(node for node, _ in self.trends))

    def codes(self, places: Sequence[Ints]) -> Ints:
        """The levels of rows that have these places in each of the parts, or -1."""
        if len(places) == 1:
            return places[0]
        known = np.logical_and.reduce([place >= 0 for place in places])
        return np.where(known, positions_in(self.keys, _keys(self.parts, places)), -1)


@dataclass(frozen=True)
class Identification:
    """Which rows the fitted data pins down: not those that break a collinearity, or pair levels that no rows connect.

    In the fitted rows, each of the `directions` (d, k) times the columns is the sum of its `absorbed` (d, G) parts.
    `sizes` and `rounding` (k,) say how exactly. `sets` labels the connected levels of each pair of effects.
    """

    directions: Floats
    absorbed: tuple[Floats, ...]
    sizes: Floats
    rounding: Floats
    sets: tuple[tuple[Ints, Ints], ...]

    @classmethod
    def of(cls, design: Design, aliases: Floats) -> "Identification":
        directions, effects = aliases.T, design.effects
        collinear = len(directions) > 0
        absorbed = Effects(effects).weighted(None).absorb(directions @ design.x).levels if collinear and effects else ()
        sizes = np.array([np.abs(column).mean() if collinear else 0 for column in design.x])
        labels = ((first.count, components(first, second)) for first, second in itertools.combinations(effects, 2))
        sets = tuple((both[:count], both[count:]) for count, both in labels)
        return cls(directions, absorbed, sizes, np.maximum(10 * design.rounding[: design.regressors], 1e-8), sets)

    def undetermined(self, x: Floats, codes: Sequence[Ints]) -> Bools:
        """For rows with the columns `x` (k, m), and those levels of each effect."""
        loose: Bools = np.zeros(x.shape[-1], dtype=bool)
        if len(self.directions):
            gaps = self.directions @ x - sum(parts[:, rows] for parts, rows in zip(self.absorbed, codes, strict=True))
            allowed = (np.abs(self.directions) * self.rounding) @ (np.abs(x) + self.sizes[:, None])
            loose |= (np.abs(gaps) > allowed).any(axis=0)
        for (first, second), (one, other) in zip(self.sets, itertools.combinations(codes, 2), strict=True):
            loose |= first[one] != second[other]
        return loose


@dataclass(frozen=True, kw_only=True)
class Predictor:
    """`rows` has the fit's `define`, order and weights, and `templates` the types of the columns that it read.

    If it is `lagged`, it reads other rows too, and counts periods as the fitted `times` do. `variance` is that of a
    new observation of weight one, where the model knows it. The `notes` go with every prediction.
    """

    mean: Mean | Curve
    rows: SampleSpec
    templates: Mapping[str, Column]
    lagged: bool
    times: Column | None
    effects: tuple[AbsorbedEffect, ...]
    identification: Identification | None
    variance: float | None
    notes: tuple[Note, ...]
    # What the functions of a column found.
    statistics: Mapping[str, Statistics] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        design: Design,
        mean: Mean | Curve,
        aliases: Floats | None,
        effects: tuple[AbsorbedEffect, ...],
        variance: float | None,
        notes: tuple[Note, ...],
    ) -> "Predictor":
        """`aliases` (k, d) come from the solve."""
        table, spec = design.sample.table, design.sample.spec
        table.require_single()
        nodes = [*mean.inputs, *design.formula.absorbed]
        lagged = any(reads_other_rows(node, table) for node in nodes)
        weights = [] if spec.weights is None else [variable(table, spec.weights)]
        constants = [name for _, line in definitions_in(table) for name in names_in(line) if name in CONSTANTS]
        names = [
            *columns_read([*nodes, *weights, *map(Name, constants)], table)[0],
            *(name for name, _ in definitions_in(table)),
        ]
        expressions = [*nodes, *weights, *(expression for _, expression in definitions_in(table))]
        called = {label(call) for node in expressions for call in column_calls(node)}
        known = {} if table.statistics is None else table.statistics.known
        return cls(
            mean=mean,
            rows=SampleSpec(
                define=as_names(spec.define),
                entity=spec.entity,
                time=spec.time,
                frequency=spec.frequency,
                weights=spec.weights,
                weight_type=None if spec.weights is None else design.weight_type,
            ),
            templates={name: template_of(table.stored(name)) for name in sorted(names) if table.find(name) == name},
            lagged=lagged,
            times=table[spec.time].distinct() if lagged and spec.time is not None else None,
            effects=effects,
            identification=None if aliases is None else Identification.of(design, aliases),
            variance=variance,
            notes=notes,
            statistics={name: known[name] for name in sorted(called & known.keys())},
        )

    @property
    def inputs(self) -> tuple[Node, ...]:
        return (*self.mean.inputs, *(node for effect in self.effects for node in effect.inputs))

    def read(self, data: Data) -> Table:
        """New data, in the types of the fitted data."""
        table = conformed(as_table(data), self.templates)
        table.require_single()
        table.preload(filter(None, map(table.find, self.templates)))
        return table

    def defined(self, table: Table) -> Table:
        """New data with the defined columns. Its functions of a column are the fit's."""
        table = table.remembering(Remembered(dict(self.statistics), fitted=True, columns=self.templates))
        return with_definitions(table, self.rows, new=True, times=self.times)

    def sample(
        self, table: Table, needs: Sequence[Node] = (), *, weighted: bool = False, where: str | None = None
    ) -> Sample:
        """The rows of new data that have what is needed, with the defined columns."""
        table = self.defined(table)
        spec = SampleSpec(weights=self.rows.weights if weighted else None, where=where)
        if self.lagged and any(is_lag(part) for node in self.inputs for part in walk(node)):
            spec = replace(spec, entity=self.rows.entity, time=self.rows.time, frequency=self.rows.frequency)
        return Sample(table, spec, [("data", node) for node in needs], like=self.times)


def absorbed_effects(
    design: Design, levels: Sequence[Floats], slopes: Sequence[tuple[Floats, Bools]]
) -> tuple[AbsorbedEffect, ...]:
    """From the values of each effect and of each trend."""
    design.sample.table.require_single()
    trends: dict[Term, list[tuple[Node, Floats]]] = {term: [] for term in design.formula.effects}
    for (term, node), (values, determined) in zip(design.formula.trends, slopes, strict=True):
        trends[term].append((node, np.where(determined, values, np.nan)))
    pairs = zip(design.formula.effects, levels, strict=True)
    return tuple(replace(_absorbed(design.sample, term, values), trends=tuple(trends[term])) for term, values in pairs)


def _absorbed(sample: Sample, term: Term, values: Floats) -> AbsorbedEffect:
    groups, examples = [sample.groups(node) for node in term], sample.groups(*term).examples
    parts = tuple(group.distinct for group in groups if group.distinct is not None)
    return AbsorbedEffect(term, parts, _keys(parts, [group.codes[examples] for group in groups]), values)


def _keys(parts: Sequence[Column], places: Sequence[Ints]) -> Ints:
    keys = places[0]
    for part, place in zip(parts[1:], places[1:], strict=True):
        keys = keys * len(part.values) + place
    return keys
