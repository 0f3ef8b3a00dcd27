"""The inputs of a model in rows that it was not fitted on, and what keeps some of those rows from being scored."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from estimators.arrays import Bools, Floats, Ints
from estimators.core.report.predictor import AbsorbedEffect
from estimators.data.column import Column, level_text
from estimators.data.labels import check_levels
from estimators.data.matching import level_places, unseen_level
from estimators.data.statistics import Unseen
from estimators.errors import InvalidData, listing
from estimators.formula.definitions import columns_read
from estimators.formula.encoding import Encoding, Factor
from estimators.formula.sample import Sample, not_finite
from estimators.formula.syntax import Name, Node, label
from estimators.runtime.budget import check_size


@dataclass(frozen=True, slots=True)
class Problem:
    """`text` is for the flagged `rows` themselves. `error` refuses the call, given a row's position and number."""

    rows: Bools
    text: str
    error: Callable[[int, int], InvalidData]


class NewRows:
    """Every row of a table keeps its place. Reading an input adds to the `missing` rows, and to the `problems`."""

    def __init__(self, sample: Sample) -> None:
        self.table = sample.table
        self.missing = np.zeros(self.table.rows, dtype=bool)
        self.problems: list[Problem] = []
        self.sample = sample

    def column(self, node: Node) -> Column:
        column = self.sample.whole(node)
        while self.table.statistics is not None and self.table.statistics.unseen:
            self._unseen_group(self.table.statistics.unseen.pop(0))
        if column.missing is not None:
            self.missing |= column.missing
        return column

    def numbers(self, node: Node) -> Floats:
        """Zero where they are not finite."""
        values = self.column(node).numbers(label(node))
        finite = np.isfinite(values)
        if finite.all():
            return values
        text = f"'{label(node)}' is not finite. See {listing(sorted(columns_read([node], self.table)[0]))}."
        error = partial(not_finite, self.table, node, otherwise="or set on_invalid to 'null'")
        self.problems.append(Problem(~finite, text, error))
        return np.where(finite, values, 0)

    def places(self, node: Node, fitted: Column) -> Ints:
        """Among the fitted levels, or -1."""
        column = self.column(node)
        check_levels(label(node), column)
        places = level_places(column, fitted)
        self._unseen([node], places < 0, fitted)
        return places

    def matrix(self, encoding: Encoding) -> Floats:
        """(k, n)."""
        check_size(len(encoding.columns), self.table.rows)
        inputs = {
            factor: self.numbers(factor.node) if factor.distinct is None else self.places(factor.node, factor.distinct)
            for factor in encoding.factors
        }

        def values(factor: Factor, level: int | None) -> NDArray[Any]:
            return inputs[factor] if level is None else inputs[factor] == level

        return encoding.fill(values, np.empty((len(encoding.columns), self.table.rows)))

    def codes(self, effect: AbsorbedEffect) -> Ints:
        codes = effect.codes([self.places(*pair) for pair in zip(effect.term, effect.parts, strict=True)])
        if len(effect.term) > 1:
            self._unseen(list(effect.term), codes < 0, None)
        return codes

    def shift(self, effect: AbsorbedEffect, codes: Ints) -> Floats:
        """What the effect adds to the index of rows with these levels."""
        return sum((slopes[codes] * self.numbers(node) for node, slopes in effect.trends), effect.values[codes])

    def refuse(self, start: int = 0, among: Bools | None = None) -> None:
        """Raise for the first row that has a problem and no missing value. `start` rows came before this table."""
        open_rows = ~self.missing if among is None else among
        firsts = [
            (int(np.argmax(flagged)), order)
            for order, problem in enumerate(self.problems)
            if (flagged := problem.rows & open_rows).any()
        ]
        if firsts:
            position, order = min(firsts)
            raise self.problems[order].error(position, start + position + 1)

    def _unseen_group(self, unseen: Unseen) -> None:
        self._unseen(list(map(Name, unseen.by)), unseen.rows, None, list(unseen.by.values()))

    def _unseen(self, nodes: list[Node], rows: Bools, fitted: Column | None, given: list[Column] | None = None) -> None:
        name = "^".join(map(label, nodes))

        def error(position: int, row: int) -> InvalidData:
            columns = given or [self.sample.whole(node) for node in nodes]
            if np.isnan([column.values[position] for column in columns]).any():
                return not_finite(self.table, nodes[0], position, row, "or set on_invalid to 'null'")
            level = "^".join(level_text(column.level_name(column.values[position])) for column in columns)
            return unseen_level(name, level, row, fitted)

        if rows.any():
            self.problems.append(Problem(rows, f"'{name}' has a level that the model was not fitted on.", error))
