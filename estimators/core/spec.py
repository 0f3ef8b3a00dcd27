"""The options that models share, and the decorator that turns them into keyword arguments."""

import inspect
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Concatenate, Literal, ParamSpec, TypeAlias, TypedDict, TypeVar, get_args, get_origin

from estimators.core.display.result import Result
from estimators.core.records import Alternative
from estimators.data.column import Level
from estimators.data.table import Data, Table, as_table
from estimators.errors import EstimandError, InvalidRequest, listing, suggestion
from estimators.formula.definitions import with_definitions
from estimators.formula.design import DesignSpec
from estimators.formula.ordering import RowSpec
from estimators.formula.syntax import Names, as_names
from estimators.notes import Note, appended

Options = ParamSpec("Options")
Spec = TypeVar("Spec", bound=RowSpec)
Answer = TypeVar("Answer", bound=Result)

Vcov: TypeAlias = Literal[
    "classical", "robust", "HC0", "HC1", "HC2", "HC3", "cluster", "cluster_jackknife", "hac", "driscoll_kraay"
]
OnInvalid: TypeAlias = Literal["refuse", "null"]
CLUSTERED = ("cluster", "cluster_jackknife")
KERNELS = ("hac", "driscoll_kraay")
# These need only scores. The others need the leverage or the refits of least squares.
SANDWICHES = ("classical", "robust", "HC0", "HC1", "cluster", *KERNELS)
EVERY_VCOV = get_args(Vcov)

ROW_PARTS = ("covariance", "residuals", "fitted")
_HEADING = ("formula", "variable", "outcome", "level", "alternative")


@dataclass(frozen=True, kw_only=True)
class InferenceSpec(DesignSpec):
    """How to measure uncertainty, and what to test. What the model does not support is refused before it is fitted."""

    # What `include` accepts.
    parts: ClassVar[Collection[str]] = ROW_PARTS

    vcov: Vcov | None = None
    hac_lags: int | None = None
    level: float = 0.95
    alternative: Alternative = "two_sided"
    hypotheses: Names = ()
    include: Names = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        check_level(self.level)
        if self.cluster and self.vcov is not None and self.vcov not in CLUSTERED:
            raise InvalidRequest(f"vcov '{self.vcov}' does not use cluster. Remove one of the two.", field="vcov")
        if self.hac_lags is not None and self.hac_lags < 0:
            raise InvalidRequest("hac_lags is negative. Give zero or more.", field="hac_lags")
        if self.vcov is not None and self.vcov not in self.covariances:
            message = f"This model has no vcov '{self.vcov}'. Choose from {listing(self.covariances)}."
            raise InvalidRequest(message, field="vcov")
        for part in as_names(self.include):
            check_choice("include", part, self.parts)

    @property
    def covariances(self) -> Collection[str]:
        return SANDWICHES


@dataclass(frozen=True)
class ModelSpec(InferenceSpec):
    """A model given by a formula. `keep` copies columns of `predict` into the predictions."""

    formula: str
    predict: Data | None = field(default=None, kw_only=True)
    keep: Names = field(default=(), kw_only=True)
    on_invalid: OnInvalid = field(default="refuse", kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.predict is None and (self.keep or self.on_invalid != "refuse"):
            name = "keep" if self.keep else "on_invalid"
            raise InvalidRequest(f"{name} applies to predictions. Give their rows in predict.", field=name)


@dataclass(frozen=True, kw_only=True)
class MarginSpec(ModelSpec):
    """A model that can report marginal effects."""

    margins: Literal["average", "mean"] | None = None
    at: Mapping[str, Level] | None = None
    change: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.margins is None and (self.at is not None or self.change is not None):
            raise InvalidRequest("at and change belong to margins. Set it to 'average' or 'mean'.", field="margins")


class Bootstrap(TypedDict, total=False):
    """The wild cluster bootstrap. The defaults are 9,999 draws of Rademacher signs, for all slopes."""

    draws: int
    seed: int
    weights: Literal["rademacher", "webb"]
    terms: Names


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InvalidRequest(f"level is {level}. Give a share between 0 and 1, such as 0.95.", field="level")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise InvalidRequest(f"{name} cannot be '{value}' here. {suggestion(str(value), choices)}", field=name)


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
            return _remarked(fit, as_table(data), spec(*arguments, **options))

        call.__name__, call.__qualname__, call.__module__ = fit.__name__, fit.__qualname__, fit.__module__
        call.__doc__, call.__annotations__ = fit.__doc__, {"return": fit.__annotations__["return"]}
        vars(call).update(__signature__=signature, spec=spec)
        return call

    return decorate


def _remarked(fit: Callable[[Table, Spec], Answer], table: Table, spec: Spec) -> Answer:
    """The fit on the table and its defined columns, with the notes on how the data was understood."""
    table = table.remarking()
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
