"""JSON Schemas of result records, from their annotations."""

import dataclasses
import inspect
from collections.abc import Mapping, Sequence
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from estimators.core.records import Dimensions, Listing, public_fields

REFERENCE = "#/components/schemas/{model}"
# A float that is not finite goes out as null.
_SCALARS = {str: "string", int: "integer", bool: "boolean", float: ["number", "null"], NoneType: "null"}


class RecordSchemas:
    """Collects the `definitions` of every record that the described types refer to."""

    def __init__(self) -> None:
        self.definitions: dict[str, Any] = {}
        self._kinds: dict[str, type] = {}

    def describe(self, hint: Any) -> dict[str, Any]:
        origin, arguments = get_origin(hint), get_args(hint)
        if hint is Any:
            return {}
        if origin is Annotated:
            axes = next((mark.count for mark in arguments if isinstance(mark, Dimensions)), None)
            schema = self.describe(arguments[0] if axes is None else float)
            for _ in range(axes or 0):
                schema = {"type": "array", "items": schema}
            return schema
        if origin in (Union, UnionType):
            return self._either(arguments)
        if origin is Literal:
            return {"enum": list(arguments)}
        if origin in (Mapping, dict):
            return {"type": "object", "additionalProperties": self.describe(arguments[1])}
        if origin in (Listing, Sequence, list, tuple):
            return {"type": "array", "items": self.describe(arguments[0])}
        return self._record(hint) if dataclasses.is_dataclass(hint) else {"type": _SCALARS[hint]}

    def _either(self, members: Sequence[Any]) -> dict[str, Any]:
        options = [self.describe(member) for member in members]
        return options[0] if len(options) == 1 else {"anyOf": options}

    def _record(self, kind: Any) -> dict[str, Any]:
        name = kind.__name__
        if name not in self._kinds:
            self._kinds[name] = kind
            hints, properties, required = get_type_hints(kind, include_extras=True), {}, []
            for field in public_fields(kind):
                members = get_args(hints[field]) if get_origin(hints[field]) in (Union, UnionType) else (hints[field],)
                properties[field] = self._either([member for member in members if member is not NoneType])
                required += [] if NoneType in members else [field]
            self.definitions[name] = {"title": name, "type": "object", "properties": properties, "required": required}
            # A dataclass with no docstring is given its signature as one.
            if not kind.__doc__.startswith(f"{name}("):
                self.definitions[name]["description"] = inspect.cleandoc(kind.__doc__)
        if self._kinds[name] is not kind:
            raise TypeError(f"Two result records are named {name}.")
        return {"$ref": REFERENCE.format(model=name)}
