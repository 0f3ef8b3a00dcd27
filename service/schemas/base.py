"""What every request schema is built from."""

from typing import Annotated, Any, TypeAlias, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidatorFunctionWrapHandler, field_validator

Item = TypeVar("Item")

# The fields of an analysis that hold a table: its data, and rows that it is not fitted on.
NEW_ROW_FIELDS = ("predict", "future")
TABLE_FIELDS = ("data", *NEW_ROW_FIELDS)


class Schema(BaseModel):
    """Unknown fields are refused. A field's docstring is its description. Validators are built on first use."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    @field_validator("*", mode="wrap")
    @classmethod
    def _keep_booleans_from_numbers(cls, given: Any, validated: ValidatorFunctionWrapHandler) -> Any:
        # A form's numbers arrive as text, so validation is lax, and would read `lags: true` as one lag.
        value = validated(given)
        if _lost_a_boolean(given, value):
            raise ValueError("Give a number, not true or false")
        return value


def _lost_a_boolean(given: Any, value: Any) -> bool:
    if given is value:
        return False
    if isinstance(given, list) and isinstance(value, list | tuple):
        return any(map(_lost_a_boolean, given, value))
    if isinstance(given, dict) and isinstance(value, dict):
        return any(map(_lost_a_boolean, given.values(), value.values()))
    return isinstance(given, bool)


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


# A field that takes a list of names also takes one name.
OneOrMore: TypeAlias = Annotated[list[Item], Field(fail_fast=True), BeforeValidator(_listed)]


def example(**fields: Any) -> ConfigDict:
    """The `model_config` of a request schema, with a request that works as it stands."""
    return ConfigDict(json_schema_extra={"examples": [fields]})


def example_of(schema: type[Schema]) -> dict[str, Any]:
    extra: Any = schema.model_config["json_schema_extra"]
    request: dict[str, Any] = extra["examples"][0]
    return request
