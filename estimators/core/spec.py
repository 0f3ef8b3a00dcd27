"""The options that models share."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Literal, TypeAlias, TypedDict, get_args

from estimators.core.records import Alternative
from estimators.data.column import Level
from estimators.data.table import Data
from estimators.errors import InvalidRequest, listing, suggestion
from estimators.formula.design import DesignSpec
from estimators.formula.syntax import Names, as_names

Vcov: TypeAlias = Literal[
    "classical",
    "robust",
    "HC0",
    "HC1",
    "HC2",
    "HC3",
    "cluster",
    "CR2",
    "cluster_jackknife",
    "hac",
    "driscoll_kraay",
    "conley",
]
MarginKind: TypeAlias = Literal["average", "mean", "predicted"]
At: TypeAlias = Mapping[str, Level | list[Level]]
OnInvalid: TypeAlias = Literal["refuse", "null"]
CLUSTERED = ("cluster", "CR2", "cluster_jackknife")
KERNELS = ("hac", "driscoll_kraay")
# These need only scores. The others need the leverage or the refits of least squares.
SANDWICHES = ("classical", "robust", "HC0", "HC1", "cluster", *KERNELS, "conley")
EVERY_VCOV = get_args(Vcov)
CONLEY_FIELDS = ("latitude", "longitude", "cutoff_km")

ROW_PARTS = ("covariance", "residuals", "fitted")


class Bootstrap(TypedDict, total=False):
    """`wild` defaults to 9,999 draws of Rademacher signs, for all slopes; `pairs` to 999 draws."""

    type: Literal["wild", "pairs"]
    draws: int
    seed: int
    weights: Literal["rademacher", "webb"]
    terms: Names


@dataclass(frozen=True, kw_only=True)
class InferenceSpec(DesignSpec):
    """How to measure uncertainty, and what to test. What the model does not support is refused before it is fitted."""

    # What `include` accepts.
    parts: ClassVar[Collection[str]] = ROW_PARTS
    # Whether it has the wild bootstrap. The pairs bootstrap refits any model, and never reaches a spec.
    wild: ClassVar[bool] = False

    vcov: Vcov | None = None
    hac_lags: int | None = None
    latitude: str | None = None
    longitude: str | None = None
    cutoff_km: float | None = None
    level: float = 0.95
    alternative: Alternative = "two_sided"
    hypotheses: Names = ()
    include: Names = ()
    bootstrap: Bootstrap | None = None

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
        self._check_conley()
        if self.bootstrap is not None:
            check_choice("bootstrap.type", self.bootstrap.get("type", "wild"), ("wild", "pairs"))
            if not self.wild:
                message = "The wild bootstrap is for least squares without instruments. Set its type to 'pairs'."
                raise InvalidRequest(message, field="bootstrap")
        for part in as_names(self.include):
            check_choice("include", part, self.parts)

    @property
    def covariances(self) -> Collection[str]:
        return SANDWICHES

    @property
    def vcov_columns(self) -> Mapping[str, str]:
        return {name: text for name in ("latitude", "longitude") if (text := getattr(self, name)) is not None}

    def _check_conley(self) -> None:
        for name in CONLEY_FIELDS:
            if self.vcov == "conley" and getattr(self, name) is None:
                raise InvalidRequest(f"vcov 'conley' needs latitude, longitude and cutoff_km. Give {name}.", field=name)
            if self.vcov != "conley" and getattr(self, name) is not None:
                raise InvalidRequest(f"{name} needs vcov 'conley'. Set that, or remove it.", field=name)
        if self.cutoff_km is not None and not self.cutoff_km > 0:
            raise InvalidRequest(f"cutoff_km is {self.cutoff_km:g}. Give a distance above zero.", field="cutoff_km")
        if self.latitude is not None and self.latitude == self.longitude:
            message = f"latitude and longitude are both '{self.latitude}'. Name two columns."
            raise InvalidRequest(message, field="longitude")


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

    margins: MarginKind | None = None
    at: At | None = None
    over: str | None = None
    change: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.margins is None and (self.at, self.over, self.change) != (None, None, None):
            message = "at, over and change belong to margins. Set it to 'average', 'mean' or 'predicted'."
            raise InvalidRequest(message, field="margins")


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InvalidRequest(f"level is {level}. Give a share between 0 and 1, such as 0.95.", field="level")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise InvalidRequest(f"{name} cannot be '{value}' here. {suggestion(str(value), choices)}", field=name)
