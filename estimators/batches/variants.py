"""`vary`: a request for each combination of values, with `{name}` replaced in its strings."""

import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from estimators.arrays import Ints
from estimators.batches.pieces import objects
from estimators.data.column import level_text
from estimators.data.subtables import strings_in
from estimators.errors import EstimandError, InvalidRequest
from estimators.formula.syntax import squeezed

# From the fields of one combination to its estimator, and that estimator's arguments.
Resolve: TypeAlias = Callable[[dict[str, Any]], tuple[Callable[..., Any], Mapping[str, Any]]]


@dataclass(frozen=True, slots=True)
class Variant:
    """`terms` are those to keep, squeezed. `written` gives each varied term or hypothesis as the request wrote it."""

    function: Callable[..., Any]
    arguments: Mapping[str, Any]
    terms: Sequence[str] | None
    written: Mapping[str, str]


class Variants:
    """The last name's values change fastest. A combination is made only when it is asked for."""

    def __init__(self, vary: Mapping[str, Sequence[Any]], fields: Mapping[str, Any], resolve: Resolve) -> None:
        self.count = math.prod(map(len, vary.values()))
        self.names = tuple(vary)
        self._vary = vary
        self.fields = fields
        self._resolve = resolve
        self._placeholder = re.compile("|".join(re.escape(f"{{{name}}}") for name in vary) or "(?!)")
        used = {found for text in strings_in(fields) for found in self._placeholder.findall(text)}
        for name, values in vary.items():
            field = f"vary.{name[:80]}"
            if f"{{{name}}}" not in used:
                raise InvalidRequest(f"No field holds {{{name[:80]}}}. Write it where its values belong.", field=field)
            if isinstance(values, str) or not len(values):
                raise InvalidRequest(f"{field} is no list of values. Give one or more.", field=field)
            if len(set(map(repr, values))) < len(values):
                raise InvalidRequest(f"{field} lists a value twice. Keep one.", field=field)

    def at(self, number: int) -> Variant | EstimandError:
        """The error of a combination that is no valid request."""
        places = self._places(number)
        values = {f"{{{name}}}": self._vary[name][place] for name, place in places.items()}
        try:
            fields = self._filled(self.fields, values)
            terms = fields.pop("terms", None)
            function, arguments = self._resolve(fields)
            named = strings_in([self.fields.get("terms"), self.fields.get("hypotheses")])
            varied = {text: self._filled(text, values) for text in named if self._placeholder.search(text)}
        except EstimandError as error:
            return error
        written = {squeezed(own): text for text, own in varied.items() if isinstance(own, str)}
        return Variant(function, arguments, terms and [squeezed(term) for term in strings_in(terms)], written)

    def keys(self, numbers: Ints) -> dict[str, Any]:
        """Each name's value in these combinations."""
        return {name: objects(self._vary[name])[places] for name, places in self._places(numbers).items()}

    def _places(self, number: Any) -> dict[str, Any]:
        shape = [len(values) for values in self._vary.values()]
        return dict(zip(self._vary, np.unravel_index(number, shape) if shape else (), strict=True))

    def _filled(self, value: Any, values: Mapping[str, Any]) -> Any:
        if isinstance(value, str):
            return values[value] if value in values else self._in_text(value, values)
        if isinstance(value, Mapping):
            return {self._in_text(key, values): self._filled(item, values) for key, item in value.items()}
        return [self._filled(item, values) for item in value] if isinstance(value, list | tuple) else value

    def _in_text(self, text: str, values: Mapping[str, Any]) -> str:
        """In one pass, so a value is never searched for placeholders itself."""

        def spelt(found: re.Match[str]) -> str:
            value = values[found[0]]
            if value is None or isinstance(value, Mapping | list | tuple):
                raise InvalidRequest(
                    f"{found[0][:80]} stands inside a text, so its values must be text or numbers, not "
                    f"{json.dumps(value, default=str)[:80]}.",
                    field=f"vary.{found[0][1:-1][:80]}",
                )
            return level_text(value)

        return self._placeholder.sub(spelt, text)
