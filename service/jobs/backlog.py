"""The items of a job that are still to run, cut into blocks as workers come free."""

from collections import deque
from collections.abc import Iterable

from service.jobs.task import Block, Task

# Long enough to make a block's overhead small, and short enough that a new job soon gets a worker.
_LONGEST_SECONDS = 0.25
_SHORTEST_SECONDS = 0.01


class Backlog:
    """Blocks are cut by measured speed."""

    def __init__(self, task: Task, finished: Iterable[Block]) -> None:
        self.seconds = 0.0
        self._task = task
        self._pace: dict[int, float] = {}
        self._gaps: deque[Block] = deque()
        saved = sorted(finished, key=lambda block: block.start)
        for lane, count in task.lanes.items():
            start = 0
            for block in [*(block for block in saved if block.lane == lane), Block(lane, count, count)]:
                if start < block.start:
                    self._gaps.append(Block(lane, start, block.start))
                start = block.stop

    def __bool__(self) -> bool:
        return bool(self._gaps)

    def take(self, workers: int) -> Block:
        gap = self._gaps.popleft()
        lane, count = gap.lane, 1.0
        if pace := self._pace.get(lane):
            # Blocks shrink towards the end, so that the workers finish together.
            count = min(max(gap.count / (workers + 0.5), _SHORTEST_SECONDS / pace), _LONGEST_SECONDS / pace)
        stop = min(self._task.cut(lane, gap.start, int(count)), gap.stop)
        if stop < gap.stop:
            self._gaps.appendleft(Block(lane, stop, gap.stop))
        return Block(lane, gap.start, stop)

    def put_back(self, block: Block) -> None:
        self._gaps.appendleft(block)

    def record(self, block: Block, seconds: float) -> None:
        self.seconds += seconds
        self._pace[block.lane] = seconds / block.count
