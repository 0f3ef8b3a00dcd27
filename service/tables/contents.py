"""What each model holds beyond the estimates that are shown, so that a table does not misdescribe it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from estimators.core.display.grid import Cell
from estimators.data.column import level_text
from estimators.formula.encoding import INTERCEPT
from service.tables.columns import ComparedModel
from service.tables.terms import Labels, column_of, factors_of

# An effect is the same in any order: firm^year and C(year):C(firm).
_Effect = frozenset[str]
_MOST_NAMED = 12


class Line(NamedTuple):
    label: str
    cells: Sequence[Cell]


class Contents:
    def __init__(self, models: Sequence[ComparedModel], shown: Collection[str], labels: Labels) -> None:
        self._models = models
        self._shown = set(shown)
        self._labels = labels

    def lines(self) -> list[Line]:
        """The rows that describe the fits. One that no model has anything for is left out."""
        models, label = self._models, self._labels.of
        lines = [
            Line("Outcome", [model.outcome and label(model.outcome) for model in models]),
            Line("Method", [model.result.get("method", "").replace("_", " ") for model in models]),
            Line("Link", [model.result.get("link") for model in models]),
            Line("Response", [model.settings.get("response") for model in models]),
            Line("Quantile", [_text(model.result.get("fit", {}).get("quantile")) for model in models]),
            Line("Error structure", [model.result.get("structure") for model in models]),
            Line("Standard errors", [self._covariance(model.result.get("vcov")) for model in models]),
            _or_else("none", "Weights", [self._weights(model.settings) for model in models]),
            _or_else("none", "Offset", [model.settings.get("offset") for model in models]),
            *self._effects(),
            _or_else(False, "Other terms", [bool(self._hidden(model)) or None for model in models]),
        ]
        return [line for line in lines if any(cell is not None for cell in line.cells)]

    def statements(self) -> list[Line]:
        """What is too long for a cell: the rows that each model is of, and the terms that are not shown."""
        lines = [
            Line("Sample", [model.settings.get("where") for model in self._models]),
            Line("Case", [_case(model.settings.get("key", {})) for model in self._models]),
            Line("Not shown", [_some(list(map(self._labels.of, self._hidden(model)))) for model in self._models]),
        ]
        return [line for line in lines if any(line.cells)]

    def _effects(self) -> Iterator[Line]:
        """Those that a model absorbs, or whose dummies are not all shown. Dummies count as effects."""
        names: dict[_Effect, str] = {}
        held: list[set[_Effect]] = []
        for model in self._models:
            dummies = dict(_dummies(model))
            unseen = [name for name, terms in dummies.items() if not self._shown.issuperset(terms)]
            for name in (*model.absorbed, *unseen):
                names.setdefault(_effect(name), name)
            held.append(set(map(_effect, (*model.absorbed, *dummies))))
        for effect, name in names.items():
            yield Line(f"Effects of {self._labels.of(name, '^')}", [effect in own for own in held])

    def _hidden(self, model: ComparedModel) -> list[str]:
        """But for those that the rows of effects stand for, and the intercept."""
        told = {INTERCEPT, *(term for _, terms in _dummies(model) for term in terms)}
        return [term for term in model.rows if term not in self._shown and term not in told]

    def _covariance(self, vcov: Mapping[str, Any] | None) -> str | None:
        if vcov is None:
            return None
        if "cutoff_km" in vcov:
            return f"Conley ({vcov['cutoff_km']:g} km)"
        kind = str(vcov["type"]).replace("_", " ")
        clusters = ", ".join(self._labels.of(name, "^") for name in vcov.get("clusters", ()))
        return f"{kind} ({clusters})" if clusters else kind

    def _weights(self, settings: Mapping[str, Any]) -> str | None:
        if "weights" not in settings:
            return None
        name = self._labels.of(settings["weights"])
        return f"{name} ({settings['weight_type']})" if "weight_type" in settings else name


def _dummies(model: ComparedModel) -> Iterator[tuple[str, Sequence[str]]]:
    """The terms that are made of categories alone, under the name that they would have if they were absorbed."""
    # With several equations, the family that spans them all stands for those of each.
    by_size = sorted(model.families.items(), key=lambda item: len(item[1]))
    widest = {term: family for family, terms in by_size for term in terms}
    for family, terms in model.families.items():
        factors, parts = factors_of(family), factors_of(terms[0])
        # A quantity has the same name in a dummy as in its family, and a category gains its level.
        if widest[terms[0]] == family and set(factors).isdisjoint(parts) and all(part.endswith("]") for part in parts):
            yield "^".join(map(column_of, factors)), terms


def _effect(name: str) -> _Effect:
    return frozenset(factors_of(name, "^:"))


def _or_else(default: Cell, label: str, cells: Sequence[Cell]) -> Line:
    return Line(label, [cell or default for cell in cells] if any(cells) else cells)


def _case(key: Mapping[str, Any]) -> str | None:
    """The group, window or variant of a model that a batch stored."""
    return ", ".join(f"{name} = {_text(value)}" for name, value in key.items()) or None


def _text(value: Any) -> str | None:
    if value is None:
        return None
    return level_text(value) if isinstance(value, str | int | float) else str(value)


def _some(names: Sequence[str]) -> str | None:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more or None
