"""One declaration an analysis. JSON, multipart, text output, tables, simulation and OpenAPI all work from it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from estimators.data.table import Table
from service.render.plots.kinds import Plotter
from service.schemas.base import TABLE_FIELDS, Schema

_OURS = {*TABLE_FIELDS, "read", "store"}


@dataclass(frozen=True)
class Analysis:
    """`path` is `topic/method`. The schema's docstring describes it to users, and its first line is the summary.

    `function` takes the table, if the schema has `data`, and then the fields that the request set, by name. Its return
    annotation is the result's schema, and `plots` draw that result. `with_a_panel` has the fields that keep the default
    errors when a simulation, and not the user, names the entity.
    """

    path: str
    schema: type[Schema]
    function: Callable[..., Any]
    plots: Sequence[Plotter] = ()
    with_a_panel: Mapping[str, Any] = field(default_factory=dict)

    @property
    def method(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def takes_data(self) -> bool:
        return "data" in self.schema.__pydantic_fields__

    def arguments(self, request: Schema) -> dict[str, Any]:
        """The function's keyword arguments, as plain values. Fields that hold tables are left to the caller."""
        # `keep` is the function's only where it has rows to predict at.
        own = _OURS if getattr(request, "predict", None) is not None else _OURS | {"keep"}
        arguments = request.model_dump(exclude_unset=True, exclude_none=True, exclude=own)
        # The service draws plots from the result; the estimators know nothing of them.
        parts = [part for part in arguments.pop("include", ()) if part != "plots"]
        return arguments | {"include": parts} if parts else arguments

    def asks_for_plots(self, request: Schema) -> bool:
        return "plots" in (getattr(request, "include", None) or ())

    def run(self, table: Table | None, arguments: Mapping[str, Any]) -> Any:
        return self.function(**arguments) if table is None else self.function(table, **arguments)
