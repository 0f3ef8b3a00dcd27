"""The options of an ARIMA model, and which of them go together."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, TypedDict

from estimators.core.records import Alternative
from estimators.core.spec import ROW_PARTS, check_choice, check_level
from estimators.data.table import Data
from estimators.errors import InvalidRequest
from estimators.formula.syntax import Names, as_names
from estimators.time_series.series import SeriesSpec, check_count


class Backtest(TypedDict, total=False):
    """`origins` defaults to 12, and `horizon` to the forecast's."""

    origins: int
    horizon: int


@dataclass(frozen=True)
class ArimaSpec(SeriesSpec):
    """`order` is (p, d, q), `seasonal_order` (P, D, Q), and `lags` those of the residual test.

    Under the order "auto", `seasonal_order` and `drift` are chosen too, unless they are given.
    """

    parts: ClassVar[Collection[str]] = ROW_PARTS

    order: Sequence[int] | Literal["auto"]
    seasonal_order: Sequence[int] | None = field(default=None, kw_only=True)
    period: int | None = field(default=None, kw_only=True)
    regressors: Names = field(default=(), kw_only=True)
    future: Data | None = field(default=None, kw_only=True)
    mean: bool = field(default=True, kw_only=True)
    drift: bool | None = field(default=None, kw_only=True)
    horizon: int = field(default=12, kw_only=True)
    backtest: Backtest | None = field(default=None, kw_only=True)
    lags: int | None = field(default=None, kw_only=True)
    level: float = field(default=0.95, kw_only=True)
    alternative: Alternative = field(default="two_sided", kw_only=True)
    hypotheses: Names = field(default=(), kw_only=True)
    include: Names = field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.automatic and (isinstance(self.order, str) or not _are_orders(self.order)):
            message = "order must be 'auto', or [p, d, q] with none negative. [1, 0, 1] is an ARMA(1,1)."
            raise InvalidRequest(message, field="order")
        if self.seasonal_order is not None and not _are_orders(self.seasonal_order):
            message = "seasonal_order must be [P, D, Q], none negative, as in [0, 1, 1]. Give its length in period."
            raise InvalidRequest(message, field="seasonal_order")
        check_count("period", self.period, 2 if any(self.seasonal_order or ()) else 1)
        p, d, q = self.regular
        seasonal_p, seasonal_d, seasonal_q = self.seasonal_order or (0, 0, 0)
        if self.drift and d + seasonal_d > 1:
            message = f"{d + seasonal_d} differences remove a drift. Take at most one, or set drift to false."
            raise InvalidRequest(message, field="drift")
        check_level(self.level)
        check_count("horizon", self.horizon)
        check_count("lags", self.lags, p + q + seasonal_p + seasonal_q + 1)
        for part in as_names(self.include):
            check_choice("include", part, self.parts)
        if self.backtest is not None:
            for name in self.backtest:
                check_choice("backtest", name, ("origins", "horizon"))
            check_count("backtest.origins", self.backtest.get("origins"), 1)
            check_count("backtest.horizon", self.backtest.get("horizon", self.horizon), 1)

    @property
    def automatic(self) -> bool:
        return isinstance(self.order, str) and self.order == "auto"

    @property
    def regular(self) -> Sequence[int]:
        """The order, or the least that may be chosen."""
        return (0, 0, 0) if isinstance(self.order, str) else self.order


def _are_orders(orders: Sequence[int]) -> bool:
    return len(orders) == 3 and min(orders) >= 0
