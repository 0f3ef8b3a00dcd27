"""What every result can do."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import pandas as pd

from estimators.core.display.flat import part_of
from estimators.core.display.markup import result_html
from estimators.core.display.plain import to_plain
from estimators.core.display.text import result_text
from estimators.core.records import INTERNAL, frame_of


@dataclass(frozen=True, kw_only=True)
class Result:
    """`heading` holds the options that its tables show: the formula, the level and the alternative."""

    # The part that a flat file or a frame holds by default.
    main_part: ClassVar[str] = "coefficients"

    heading: Mapping[str, Any] | None = field(default=None, metadata=INTERNAL, repr=False, compare=False)

    def to_frame(self, part: str | None = None) -> pd.DataFrame:
        """One of its lists, by its path: `margins`, `tests`, `fit`. Without one, the main list."""
        return frame_of(part_of(self, part or self.main_part))

    def __str__(self) -> str:
        return result_text(to_plain(self, typed=True), self.heading)

    def _repr_html_(self) -> str:
        return result_html(to_plain(self, typed=True), self.heading)
