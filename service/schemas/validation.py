"""Validation whose errors name the field and the mend, and never echo the data."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from estimators.errors import InvalidRequest, LimitExceeded, suggestion
from service.errors import InvalidFields
from service.schemas.base import TABLE_FIELDS

Model = TypeVar("Model", bound=BaseModel)

# Pydantic reports every fault, at about a kilobyte each.
_MOST_VALUES = 250_000
_TABLES = {*TABLE_FIELDS, "append"}
_MOST_READ, _MOST_FAULTS = 1000, 20
_TYPES = {
    "string": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "list": "a list",
    "tuple": "a list",
    "dict": "an object",
    "model": "an object",
}
_BOUNDS = {
    "too_long": "Give at most {max_length} entries",
    "too_short": "Give at least {min_length} entries",
    "string_too_long": "Give at most {max_length} characters",
    "string_too_short": "Give at least {min_length} characters",
}


def validate(schema: type[Model], fields: Any, prefix: str = "") -> Model:
    """`prefix` is the place of these fields in a larger request, such as `models.0.`."""
    if not isinstance(fields, dict):
        raise InvalidRequest("The request is not an object. Send its fields between { and }.")
    _check_length(schema, fields)
    try:
        return schema.model_validate(fields)
    except ValidationError as error:
        found = error.errors(include_url=False, include_input=False)[:_MOST_READ]
    # A value that fits no member of a union fails each, under a name that the request does not have.
    by_place: dict[tuple[str | int, ...], list[Any]] = {}
    for fault in sorted(found, key=lambda fault: fault["type"] != "extra_forbidden"):
        by_place.setdefault(_place(fault, fields), []).append(fault)
    faults, meant = [], set[str]()
    for place in _deepest(list(by_place))[:_MOST_FAULTS]:
        field, first = (prefix + ".".join(str(step)[:80] for step in place)).rstrip("."), by_place[place][0]
        if first["type"] == "extra_forbidden":
            mend = suggestion(str(place[-1]), _fields_at(schema, place[:-1]))
            faults.append(InvalidRequest(f"There is no field '{field}' here. {mend}", field=field))
            meant.add(mend)
        # A misspelt field also shows as a missing one; the misspelling is the cause.
        elif first["type"] != "missing" or f"Did you mean '{place[-1]}'?" not in meant:
            faults.append(field_fault(first, field, by_place[place][1:]))
    raise InvalidFields(faults)


def field_fault(fault: Any, field: str, alternatives: Sequence[Any] = ()) -> InvalidRequest:
    """One of pydantic's faults in our words. `alternatives` are how the value failed the other types of a union."""
    if fault["type"] == "missing":
        return InvalidRequest(f"The field '{field}' is missing. Add it.", field=field)
    faults = [fault, *alternatives]
    # A value of the right type, that failed for another reason, says the most.
    specific = next((found for found in faults if _wanted(found) is None), None)
    if specific is None:
        reason = f"Give {' or '.join(dict.fromkeys(str(_wanted(found)) for found in faults))}"
    elif specific["type"] in _BOUNDS:
        reason = _BOUNDS[specific["type"]].format(**specific["ctx"])
    else:
        reason = specific["msg"].removeprefix("Value error, ").replace("Input should be", "Give").rstrip(".")
    return InvalidRequest(
        f"The field '{field}' is not valid. {reason}." if field else f"{reason}.", field=field or None
    )


def _wanted(fault: Any) -> str | None:
    kind, _, failure = fault["type"].partition("_")
    return _TYPES.get(kind) if failure in ("type", "parsing", "from_float", "attributes_type") else None


def _place(fault: Any, value: Any) -> tuple[str | int, ...]:
    """The steps of the fault's location that the request itself has."""
    steps = []
    for step in fault["loc"]:
        if (isinstance(value, dict) and step in value) or (isinstance(value, list) and step in range(len(value))):
            steps.append(step)
            value = value[step]
    return (*steps, fault["loc"][-1]) if fault["type"] == "missing" else tuple(steps)


def _deepest(places: list[tuple[str | int, ...]]) -> list[tuple[str | int, ...]]:
    """A fault inside a value says more than that the value is not of some other type."""
    outer = {place[:length] for place in places for length in range(len(place))}
    return [place for place in places if place not in outer]


def _check_length(schema: type[BaseModel], fields: dict[str, Any]) -> None:
    """Tables are not validated here, and neither is the value of an unknown field."""
    known = {field.alias or name for name, field in schema.__pydantic_fields__.items()}
    count, pending = len(fields), [fields[name] for name in known - _TABLES if name in fields]
    while pending and count <= _MOST_VALUES:
        value = pending.pop()
        if isinstance(value, list | dict) and (count := count + len(value)) <= _MOST_VALUES:
            pending += value if isinstance(value, list) else [value[key] for key in value.keys() - _TABLES]
    if count > _MOST_VALUES:
        raise LimitExceeded(
            f"Apart from its tables, the request passes the limit of {_MOST_VALUES:,} values. Send shorter lists."
        )


def _fields_at(schema: type[BaseModel], location: Sequence[str | int]) -> list[str]:
    for step in location:
        if isinstance(step, str) and step in schema.model_fields:
            schema = next(_models_in(schema.model_fields[step].annotation), schema)
    return [field.alias or name for name, field in schema.model_fields.items()]


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
