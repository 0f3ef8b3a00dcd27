"""Prometheus metrics."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest, multiprocess
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

_BUCKETS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300)


@dataclass(frozen=True)
class Reading(Collector):
    """A gauge that is read when it is scraped: a value for each value of one label."""

    name: str
    description: str
    label: str
    read: Callable[[], Mapping[str, float]]

    def collect(self) -> Iterator[GaugeMetricFamily]:
        family = GaugeMetricFamily(self.name, self.description, labels=[self.label])
        for key, value in self.read().items():
            family.add_metric([key], value)
        yield family


@dataclass(frozen=True)
class _Processes(Collector):
    """Any process may answer a scrape, so each reports on all. They are known by the files of their counts."""

    folder: Path

    def collect(self) -> Iterator[Metric]:
        seconds = CounterMetricFamily("process_cpu_seconds", "User and system CPU time.", labels=["pid"])
        memory = GaugeMetricFamily("process_resident_memory_bytes", "Resident memory.", labels=["pid"])
        for pid in sorted({str(os.getpid()), *(path.stem.rpartition("_")[2] for path in self.folder.glob("*.db"))}):
            with suppress(psutil.Error):
                process = psutil.Process(int(pid))
                seconds.add_metric([pid], sum(process.cpu_times()[:2]))
                memory.add_metric([pid], process.memory_info().rss)
        yield from (seconds, memory)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        # With several server processes, each writes its counts to a shared folder, and a scrape adds them up.
        shared = "PROMETHEUS_MULTIPROC_DIR" in os.environ
        if shared:
            multiprocess.MultiProcessCollector(self.registry)  # type: ignore[no-untyped-call]
            self.registry.register(_Processes(Path(os.environ["PROMETHEUS_MULTIPROC_DIR"])))
        else:
            ProcessCollector(registry=self.registry)
        own = None if shared else self.registry
        self._requests = Counter("estimand_requests", "Requests answered.", ["method", "route", "status"], registry=own)
        self._seconds = Histogram(
            "estimand_request_seconds", "Time to answer.", ["route"], buckets=_BUCKETS, registry=own
        )

    def observe(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests.labels(method, route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def text(self) -> bytes:
        return generate_latest(self.registry)
