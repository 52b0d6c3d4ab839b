"""Prometheus metrics of the engine, wherever it runs. No label holds text from a feed."""

import time
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate
from typing import Final, get_args

import prometheus_client as prometheus
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector

from stream_devig.engine.reports import RESIDUAL_BUCKETS, Stats
from stream_devig.messages import Alert, AlertKind, Status

PREFIX: Final = "stream_devig_"
OUTCOMES: Final = ("accepted", "late", "duplicate", "refused", "tick")
LATENCY_BUCKETS: Final = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Registry(CollectorRegistry):
    """A registry with the process's own metrics, which prefixes the names declared through it."""

    def __init__(self) -> None:
        super().__init__()
        prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
        prometheus.ProcessCollector(registry=self)

    def counter(self, name: str, text: str, *labels: str) -> Counter:
        return Counter(PREFIX + name, text, labels, registry=self)

    def gauge(self, name: str, text: str, *labels: str) -> Gauge:
        return Gauge(PREFIX + name, text, labels, registry=self)

    def seconds(self, name: str, text: str) -> Histogram:
        return Histogram(f"{PREFIX}{name}_seconds", text, buckets=LATENCY_BUCKETS, registry=self)


class Metrics:
    """What an engine has done. Update once a batch, not once an update."""

    def __init__(self) -> None:
        self.registry = registry = Registry()
        counter, gauge = registry.counter, registry.gauge
        self.snapshots = counter("snapshots", "Snapshots published.")
        self.publish_latency = registry.seconds(
            "publish_latency", "From the oldest update of a batch to its snapshots' publication."
        )
        self._updates = counter("updates", "Input records, each counted once.", "outcome")
        self._refusals = counter(
            "refusals", "Whole records refused, or some of their markets.", "reason", "scope"
        )
        self._alerts = counter("alerts", "Alerts raised and cleared.", "kind", "state")
        self._matches = gauge("matches", "Matches held, by their last snapshot.", "status")
        self._last_update = gauge(
            "last_update_timestamp_seconds", "When an update was last accepted; 0 before the first."
        )
        self._work = {
            name: counter(name, text)
            for name, text in {
                "fits": "Model fits.",
                "solver_steps": "Solver iterations.",
                "solver_restarts": "Fits restarted from other points.",
                "solver_rescues": "Failed fits that a restart made good.",
                "solver_failures": "Fits that failed, and so gave no price.",
                "other_period_markets": "Markets ignored as not being on full time.",
            }.items()
        }
        self._residuals = _Residuals()
        registry.register(self._residuals)

        # A series that appears with its first event hides that event from `rate`.
        self.count_updates(dict.fromkeys(OUTCOMES, 0))
        self.count_refusals("malformed_json", count=0)
        self.set_matches({})
        for kind in get_args(AlertKind):
            self._alerts.labels(kind, "raised")
            self._alerts.labels(kind, "cleared")

    def count_updates(self, by_outcome: Mapping[str, int]) -> None:
        """Count records by `Receipt.outcome`. One that could not be decoded is `refused`."""
        for outcome, count in by_outcome.items():
            self._updates.labels(outcome).inc(count)
        if by_outcome.get("accepted"):
            self._last_update.set(time.time())

    def count_refusals(self, code: str, partial: bool = False, count: int = 1) -> None:
        self._refusals.labels(code, "markets" if partial else "record").inc(count)

    def count_alerts(self, alerts: Iterable[Alert]) -> None:
        for alert in alerts:
            self._alerts.labels(alert.kind, alert.state).inc()

    def add_stats(self, stats: Stats) -> None:
        for name, counter in self._work.items():
            counter.inc(getattr(stats, name))
        self._residuals.add(stats)

    def set_matches(self, by_status: Mapping[Status, int]) -> None:
        for status in get_args(Status):
            self._matches.labels(status).set(by_status.get(status, 0))


class _Residuals(Collector):
    """A histogram that the engine has already sorted into buckets."""

    def __init__(self) -> None:
        self._counts = [0] * (len(RESIDUAL_BUCKETS) + 1)
        self._sum = 0.0

    def add(self, stats: Stats) -> None:
        self._counts = [a + b for a, b in zip(self._counts, stats.residual_counts, strict=True)]
        self._sum += stats.residual_sum

    def collect(self) -> Iterator[HistogramMetricFamily]:
        bounds = [*map(str, RESIDUAL_BUCKETS), "+Inf"]
        yield HistogramMetricFamily(
            PREFIX + "fit_rmse",
            "Root mean square residual of each fit, as a probability.",
            buckets=list(zip(bounds, accumulate(self._counts), strict=True)),
            sum_value=self._sum,
        )
