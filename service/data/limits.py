"""How large a table may be."""

from estimators.errors import LimitExceeded
from estimators.runtime.budget import DESIGN_PEAK, current_budget
from service.settings import Settings

# Real tables shrink by far less than this ratio. Once it is large, such a file is refused before it fills the memory.
_LARGEST_RATIO, LARGE_UNPACKED = 250, 128 * 2**20


def check_shape(rows: int, columns: int, settings: Settings) -> None:
    if columns > settings.max_columns:
        raise LimitExceeded(
            f"The data has {columns:,} columns, past the limit of {settings.max_columns:,} (max_columns). "
            "Send only the columns that you use."
        )
    if rows > settings.max_rows:
        raise LimitExceeded(
            f"The data has {rows:,} rows, past the limit of {settings.max_rows:,} (max_rows). Send fewer rows."
        )
    # Sparse records and sheets hold far more cells than bytes. In a CSV file each would take at least one.
    check_unpacked(rows * columns, settings)


def check_unpacked(size: int, settings: Settings) -> None:
    if size > settings.max_body_bytes:
        raise LimitExceeded(
            f"Unpacked, the data is past the limit of {settings.max_body_bytes:,} bytes (max_body_bytes). "
            "Send fewer rows or columns."
        )


def check_inflation(packed: int, size: int, settings: Settings) -> None:
    check_unpacked(size, settings)
    if size > max(LARGE_UNPACKED, _LARGEST_RATIO * packed):
        raise LimitExceeded(
            f"The file unpacks to over {_LARGEST_RATIO} times its size, which is the limit for large files. "
            "Send it uncompressed."
        )
    reserve(size)


def reserve(size: int) -> None:
    """Requests are admitted by the size of their bodies, which says little of a file that is packed."""
    if admit := current_budget().reserve:
        admit(size)


def reserve_peak(size: int) -> None:
    """For a need that is known in full. What `reserve` hears of is expected to take a multiple of its size."""
    reserve(size // DESIGN_PEAK)
