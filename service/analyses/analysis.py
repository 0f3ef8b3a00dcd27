"""One declaration an analysis. JSON, multipart, text output, tables, simulation and OpenAPI all work from it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from estimators.data.table import Table
from service.schemas.base import Schema


@dataclass(frozen=True)
class Analysis:
    """`path` is `topic/method`. The schema's docstring describes it to users, and its first line is the summary.

    `function` takes the table, if the schema has `data`, and then the fields that the request set, by name. Its return
    annotation is the result's schema.
    """

    path: str
    schema: type[Schema]
    function: Callable[..., Any]

    @property
    def takes_data(self) -> bool:
        return "data" in self.schema.__pydantic_fields__

    def arguments(self, request: Schema) -> dict[str, Any]:
        """The function's keyword arguments, as plain values. Fields that hold tables are left to the caller."""
        arguments = request.model_dump(exclude_unset=True, exclude_none=True, exclude={"data", "read", "predict"})
        # The service draws plots from the result; the estimators know nothing of them.
        parts = [part for part in arguments.pop("include", ()) if part != "plots"]
        return arguments | {"include": parts} if parts else arguments

    def asks_for_plots(self, request: Schema) -> bool:
        return "plots" in (getattr(request, "include", None) or ())

    def run(self, table: Table | None, arguments: Mapping[str, Any]) -> Any:
        return self.function(**arguments) if table is None else self.function(table, **arguments)
