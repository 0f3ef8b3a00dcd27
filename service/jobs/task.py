"""What the runner needs of a job of any kind."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol, TypeAlias

# The saved blocks of a lane, in order.
Payloads: TypeAlias = Callable[[int], Iterator[bytes]]


@dataclass(frozen=True, slots=True)
class Block:
    """Consecutive items of one lane, as a worker runs them and as they are saved."""

    lane: int
    start: int
    stop: int

    @property
    def count(self) -> int:
        return self.stop - self.start


class Task(Protocol):
    """A lane holds items of like cost: the replications at one sample size, or the fits of a batch.

    Blocks are cut only between the task's units, which follow from the task alone. So the cuts change no number.
    """

    @property
    def lanes(self) -> Mapping[int, int]:
        """How many items each has."""

    def cut(self, lane: int, start: int, count: int) -> int:
        """Where a block of about `count` items from `start` stops."""

    def portable(self, block: Block, every_column: bool) -> Callable[[], bytes]:
        """What a worker calls, with the rows that it needs. It may raise `AbsentColumn`."""

    def combine(self, payloads: Payloads) -> bytes:
        """The result, as it is stored."""
