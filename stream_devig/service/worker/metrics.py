"""A worker's metrics and health."""

import time
from typing import Final

from stream_devig.service.metrics import Metrics
from stream_devig.service.worker.shard import Tally

_OUT_OF_TOUCH: Final = 3.0
_STUCK: Final = 120.0


class WorkerMetrics(Metrics):
    """Counts of input and output move at each commit, so work that is redone counts once."""

    def __init__(self) -> None:
        super().__init__()
        registry = self.registry
        self.lag = registry.gauge("lag_records", "Input offsets not yet committed.", "partition")
        self.partitions = registry.gauge("partitions", "Partitions being served.")
        self.mixed = registry.gauge("mixed_partitioners", "1 if producers disagree on partitions.")
        self.ticks_denied = registry.gauge(
            "ticks_denied", "1 if Kafka refuses this worker's ticks."
        )
        self.commits = registry.counter("commits", "Transactions committed.")
        self.checkpoint_bytes = registry.counter("checkpoint_bytes", "State written to Kafka.")
        self.recoveries = registry.counter("recoveries", "Failures that made the worker rejoin.")
        self.skipped = registry.counter("skipped_records", "Expired input that was passed over.")
        self.commit_latency = registry.seconds(
            "commit_latency", "From the oldest update of a transaction to its commit."
        )
        self.takeover = registry.seconds("takeover", "From a partition's assignment to serving it.")

    def count_commit(self, tally: Tally) -> None:
        self.commits.inc()
        self.count_updates(tally.outcomes)
        self.count_alerts(tally.alerts)
        self.snapshots.inc(tally.snapshots)
        for (code, partial), count in tally.refusals.items():
            self.count_refusals(code, partial, count)


class Health:
    """Written by the worker, and read by whichever thread answers the probes."""

    def __init__(self) -> None:
        self._problem: str | None = "starting"
        self._reported_at = time.monotonic()

    def report(self, problem: str | None) -> None:
        self._problem, self._reported_at = problem, time.monotonic()

    def not_ready(self) -> str | None:
        silent = time.monotonic() - self._reported_at > _OUT_OF_TOUCH
        return self._problem or ("Kafka is not answering" if silent else None)

    def not_healthy(self) -> str | None:
        """An outage is no reason to restart a worker, but a stuck loop is."""
        return "the worker is stuck" if time.monotonic() - self._reported_at > _STUCK else None
