"""What `ingest` has sent, refused and skipped, as metrics and as a summary."""

import time
from collections import Counter
from collections.abc import Mapping

from stream_devig.messages import Rejected
from stream_devig.replay.summary import printable
from stream_devig.service.metrics import Registry
from stream_devig.service.settings import KafkaSettings


class Tally:
    """Counts only what Kafka has confirmed."""

    def __init__(self, registry: Registry) -> None:
        self.sent = 0
        self.refused: Counter[str] = Counter()
        self.skipped: Counter[str] = Counter()
        self.unconfirmed = 0
        self._examples: dict[str, str] = {}
        self._sent = registry.counter("ingest_updates", "Updates that Kafka has confirmed.")
        self._refused = registry.counter("ingest_refusals", "Records refused.", "reason")
        self._skipped = registry.counter("ingest_skips", "Input left out on purpose.", "reason")
        self._last = registry.gauge(
            "ingest_last_update_timestamp_seconds", "When an update was last sent; 0 before any."
        )
        self._refused.labels("malformed_json")

    def count_sent(self, count: int) -> None:
        self.sent += count
        self.unconfirmed -= count
        self._sent.inc(count)
        self._last.set(time.time())

    def count_refused(self, rejected: Rejected) -> None:
        self.refused[rejected.code] += 1
        self.unconfirmed -= 1
        self._refused.labels(rejected.code).inc()
        self._examples.setdefault(rejected.code, f"{rejected.position}: {rejected.reason}")

    def set_skipped(self, totals: Mapping[str, int]) -> None:
        for reason, count in (Counter(dict(totals)) - self.skipped).items():
            self.skipped[reason] += count
            self._skipped.labels(reason).inc(count)

    def summary(self, kafka: KafkaSettings) -> str:
        lines = [f"Sent {self.sent:,} updates to {kafka.updates_topic}."]
        if self.refused:
            lines.append(
                f"Refused {self.refused.total():,} records, now in {kafka.rejected_topic}:"
            )
            lines += [
                f"  {count:,} {code}, the first at {printable(self._examples[code])}"
                for code, count in self.refused.most_common()
            ]
        if self.skipped:
            reasons = ", ".join(f"{n:,} {reason}" for reason, n in self.skipped.most_common())
            lines.append(f"Skipped {reasons}.")
        if self.unconfirmed:
            lines.append(f"Kafka did not confirm {self.unconfirmed:,} more records.")
        return "\n".join(lines)
