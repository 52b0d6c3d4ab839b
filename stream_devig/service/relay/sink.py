"""What every sink shares. Each reads Kafka at its own pace, so none waits for another."""

from collections.abc import Iterator
from typing import Any, Final

import msgspec

from stream_devig.messages import Alert
from stream_devig.service.daemon import Daemon
from stream_devig.service.follower import Fetched, Follower, FollowerMetrics, follow
from stream_devig.service.relay.settings import RelaySettings
from stream_devig.service.settings import KafkaSettings

_decode_alert: Final = msgspec.json.Decoder(Alert).decode


class Relay:
    """The process that the sinks run in."""

    def __init__(self, kafka: KafkaSettings, settings: RelaySettings) -> None:
        self.kafka, self.settings = kafka, settings
        self.daemon = Daemon("relay")
        self.following = FollowerMetrics(self.daemon, "relay")
        self.records = self.daemon.registry.counter(
            "relay_records", "Records by what became of them.", "link", "outcome"
        )


class Sink:
    """Reads `topic` from the position stored under `name` and `instance`."""

    def __init__(
        self, relay: Relay, name: str, topic: str, backlog: float, instance: str = ""
    ) -> None:
        self._relay, self._topic, self._backlog = relay, topic, backlog
        self._settings, self._finishing = relay.settings, relay.daemon.finishing
        self._group = f"{relay.settings.relay_name}.{name}{instance}"
        self._link = relay.daemon.link(name)
        self._count("delivered", 0)

    async def run(self) -> None:
        relay, link = self._relay, self._link
        await follow(
            relay.kafka, self._topic, self._group, self._backlog, link, relay.following, self._work
        )

    async def _work(self, follower: Follower) -> None:
        """Deliver and commit for ever. Raising `Unavailable` starts again from the last commit."""
        raise NotImplementedError

    def _count(self, outcome: str, count: int = 1) -> None:
        self._relay.records.labels(self._link.name, outcome).inc(count)

    def _pass_over(self, record: Any, outcome: str) -> None:
        """For a record that can never be delivered, and would block all those behind it."""
        position = f"{record.topic}:{record.partition}:{record.offset}"
        self._link.log.warning("record_passed_over", position=position, reason=outcome)
        self._count(outcome)

    def _alerts(self, fetched: Fetched) -> Iterator[tuple[Alert, Any]]:
        for records in fetched.values():
            for record in records:
                try:
                    yield _decode_alert(record.value or b""), record
                except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
                    self._pass_over(record, "unreadable")


def fixture(alert: Alert) -> str:
    """The match as a person would name it."""
    return f"{alert.home} v {alert.away}" if alert.home and alert.away else alert.match_id
