"""The decorator that turns a fit of a table and a spec into a function of data and keyword arguments."""

import inspect
import re
from collections.abc import Callable
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar, get_args, get_origin

from estimators.core.display.result import Result
from estimators.core.pairs.draws import is_pairs, pairs_bootstrap
from estimators.core.spec import check_choice
from estimators.data.statistics import Remembered
from estimators.data.table import Data, Table, as_table
from estimators.errors import EstimandError, suggestion
from estimators.formula.definitions import with_definitions
from estimators.formula.ordering import RowSpec
from estimators.notes import Note, appended

Options = ParamSpec("Options")
Spec = TypeVar("Spec", bound=RowSpec)
Answer = TypeVar("Answer", bound=Result)

_HEADING = ("formula", "variable", "outcome", "level", "alternative", "over")


def estimator(
    spec: Callable[Options, Spec],
) -> Callable[[Callable[[Table, Spec], Answer]], Callable[Concatenate[Data, Options], Answer]]:
    """Make `fit(table, spec)` callable as `fit(data, ...)`, with the spec's fields as the other arguments.

    An unknown keyword is a TypeError, and a value outside a Literal's choices is refused.
    """
    choices = {
        name: found for name, item in vars(spec)["__dataclass_fields__"].items() if (found := _choices(item.type))
    }

    def decorate(fit: Callable[[Table, Spec], Answer]) -> Callable[Concatenate[Data, Options], Answer]:
        signature = _signature(spec, fit.__annotations__["return"])

        def call(data: Data, /, *arguments: Options.args, **options: Options.kwargs) -> Answer:
            for name in options.keys() - signature.parameters.keys():
                raise TypeError(f"{fit.__name__}() has no keyword '{name}'. {suggestion(name, signature.parameters)}")
            for name in options.keys() & choices.keys():
                if options[name] is not None:
                    check_choice(name, options[name], choices[name])
            if is_pairs(options):
                named = signature.bind(data, *arguments, **options).arguments
                resampled: Answer = pairs_bootstrap(call, as_table(named.pop("data")), named)
                return resampled
            return _remarked(fit, as_table(data), spec(*arguments, **options))

        call.__name__, call.__qualname__, call.__module__ = fit.__name__, fit.__qualname__, fit.__module__
        call.__doc__, call.__annotations__ = fit.__doc__, {"return": fit.__annotations__["return"]}
        vars(call).update(__signature__=signature, spec=spec)
        return call

    return decorate


def _remarked(fit: Callable[[Table, Spec], Answer], table: Table, spec: Spec) -> Answer:
    """The fit on the table and its defined columns, with the notes on how the data was understood."""
    table = table.remarking()
    if table.statistics is None or not table.statistics.fitted:
        table.statistics = Remembered()
    try:
        result: Any = fit(with_definitions(table, spec), spec)
    except EstimandError as error:
        _point_into_list(error, spec)
        # A misspelt level often shows as too few rows, or as an empty group.
        error.message += appended(note for note in _remarks(table) if note.code == "no_such_level")
        if table.rereading and " read." in error.message:
            error.message += f" {table.rereading}"
        raise
    heading = {name: value for name in _HEADING if (value := getattr(spec, name, None))}
    heading["method"] = fit.__name__.replace("_", "-")
    # Nobody has seen the result yet, so it need not be copied.
    vars(result).update(heading=heading, notes=(*result.notes, *_remarks(table)))
    return result


def _signature(spec: Callable[..., Any], returned: type) -> inspect.Signature:
    """For help(): the data, what is required, and then the model's own options before the shared ones.

    Annotations are left out, since their aliases would be spelt out at length.
    """
    fields = [item.replace(annotation=item.empty) for item in inspect.signature(spec).parameters.values()]
    owners = [inspect.get_annotations(owner) for owner in getattr(spec, "__mro__", ())]
    order = list(dict.fromkeys(name for owner in owners for name in owner))
    positional = [item for item in fields if item.kind is not item.KEYWORD_ONLY]
    keywords = [item for item in fields if item.kind is item.KEYWORD_ONLY]
    keywords.sort(key=lambda item: (item.default is not item.empty, order.index(item.name)))
    data = inspect.Parameter("data", inspect.Parameter.POSITIONAL_ONLY)
    return inspect.Signature([data, *positional, *keywords], return_annotation=returned)


def _point_into_list(error: EstimandError, spec: RowSpec) -> None:
    """In a list of names or expressions, the field is the entry that holds the column: `cluster.1`."""
    entries = getattr(spec, error.field or "", None)
    if error.column is not None and isinstance(entries, list | tuple):
        named = re.compile(rf"(?<![\w.]){re.escape(error.column)}(?![\w.])", re.IGNORECASE)
        places = [place for place, entry in enumerate(entries) if isinstance(entry, str) and named.search(entry)]
        error.field = f"{error.field}.{places[0]}" if places else error.field


def _remarks(table: Table) -> list[Note]:
    # Columns are evaluated side by side, so the notes come in no fixed order.
    return sorted(table.remarks or (), key=lambda note: (note.code, note.message))


def _choices(hint: object) -> tuple[str, ...]:
    """The values of `Literal[...]` or `Literal[...] | None`."""
    if get_origin(hint) is Literal:
        return get_args(hint)
    members = get_args(hint)
    return _choices(members[0]) if len(members) == 2 and members[1] is type(None) else ()
