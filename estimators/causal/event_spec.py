"""The options of an event study, and which of them go together."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from estimators.core.spec import EVERY_VCOV, InferenceSpec
from estimators.errors import InvalidRequest
from estimators.formula.syntax import Names

_REGRESSIONS = ("sun_abraham", "twfe")


@dataclass(frozen=True, kw_only=True)
class EventStudySpec(InferenceSpec):
    """`window` is the first and last event time to report or, if it does not have two, lists them.

    `base` is the reference period or periods, -1 by default. `seed` is that of the `uniform` band's draws.
    """

    parts = ("covariance",)
    wild = True

    outcome: str
    time: str = field()
    first_treated: str | None = None
    treatment: str | None = None
    method: Literal["callaway_santanna", "sun_abraham", "twfe", "imputation"] = "callaway_santanna"
    control: Literal["never", "not_yet"] = "never"
    covariates: Names = ()
    absorb: Names = ()
    base: int | Sequence[int] | None = None
    window: Sequence[int] | None = None
    bin: bool = False
    repeated_cross_sections: bool = False
    uniform: bool = False
    seed: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_columns()
        self._check_method()
        self._check_periods()
        if self.method not in _REGRESSIONS:
            self._check_influence()
        if self.seed is not None and not self.uniform:
            raise InvalidRequest("seed is for the band of uniform. Set that, or put it in bootstrap.", field="seed")

    @property
    def covariances(self) -> Collection[str]:
        return EVERY_VCOV

    @property
    def bases(self) -> tuple[int, ...]:
        """Ascending."""
        return (-1,) if self.base is None else tuple(np.unique(self.base).tolist())

    @property
    def ends(self) -> tuple[int, int] | None:
        """The event times that take in all beyond them."""
        return (self.window[0], self.window[1]) if self.bin and self.window else None

    @property
    def anticipation(self) -> int:
        """The periods before treatment in which a cohort is no longer a control."""
        return -1 - self.bases[0] if self.method == "callaway_santanna" else 0

    @property
    def needs_never_treated(self) -> bool:
        """In a regression, binned ends or a second base can take their place."""
        if self.method in _REGRESSIONS:
            return not self.bin and len(self.bases) == 1
        return self.method == "callaway_santanna" and self.control == "never"

    def _check_columns(self) -> None:
        if (self.first_treated is None) == (self.treatment is None):
            raise InvalidRequest(
                "Give one of first_treated, the column of each entity's first treated period, and treatment, a 0/1 "
                "column that stays on once on.",
                field="first_treated" if self.treatment is None else "treatment",
            )
        if self.entity is None and not self.repeated_cross_sections:
            message = "A panel needs entity. Name its column or, for new rows each period, set repeated_cross_sections."
            raise InvalidRequest(message, field="entity")
        if self.entity is None and self.treatment is not None:
            message = (
                "treatment gives no cohort to an untreated row. Name the entity that adopts, or use first_treated."
            )
            raise InvalidRequest(message, field="entity")
        if self.entity == self.time:
            raise InvalidRequest(f"entity and time are both '{self.time}'. Name two columns.", field="time")

    def _check_method(self) -> None:
        options = {
            "control": (self.control != "never", ("callaway_santanna",)),
            "repeated_cross_sections": (self.repeated_cross_sections, ("callaway_santanna",)),
            "absorb": (bool(self.absorb), (*_REGRESSIONS, "imputation")),
            "base": (self.base is not None and self.bases != (-1,), ("callaway_santanna", *_REGRESSIONS)),
            "bin": (self.bin, _REGRESSIONS),
        }
        for name, (given, methods) in options.items():
            if given and self.method not in methods:
                choices = " or ".join(f"'{method}'" for method in methods)
                message = f"Method '{self.method}' has no choice of {name}. Remove it, or use method {choices}."
                raise InvalidRequest(message, field=name)

    def _check_periods(self) -> None:
        if not self.bases or self.bases[-1] >= 0:
            raise InvalidRequest("base must lie before treatment. Give event times of -1 or less.", field="base")
        if len(self.bases) > 1 and self.method == "callaway_santanna":
            message = "Method 'callaway_santanna' takes one base. Give one, or use method 'sun_abraham'."
            raise InvalidRequest(message, field="base")
        if not self.bin:
            return
        if self.window is None or len(self.window) != 2:
            raise InvalidRequest("bin needs the two ends of a window. Give them, such as [-4, 4].", field="bin")
        needed = [min(self.window[0], self.bases[0]), max(self.window[1], 0)]
        if list(self.window) != needed:
            message = f"With bin, window must hold the base and event time 0. Widen it to {needed} or more."
            raise InvalidRequest(message, field="window")

    def _check_influence(self) -> None:
        refused = {
            "vcov": self.vcov not in (None, "robust", "cluster", "conley"),
            "hac_lags": self.hac_lags is not None,
            "bootstrap": self.bootstrap is not None,
            "weight_type": self.weight_type == "frequency" and self.method == "callaway_santanna",
        }
        if name := next((name for name, given in refused.items() if given), None):
            raise InvalidRequest(
                f"This {name} needs a regression, and the errors of '{self.method}' come from influence functions. "
                "Remove it, or use method 'sun_abraham'.",
                field=name,
            )
