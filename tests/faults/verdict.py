"""What a `read_committed` reader got, against `replay --every-update` of the same input."""

import asyncio
import heapq
import json
import os
import subprocess
import sys
from collections import Counter, defaultdict

import msgspec

from tests.faults import feed
from tests.faults.processes import ROOT


class Verdict(msgspec.Struct):
    faults: int = 0
    alerts: int = 0
    lost: int = 0
    duplicated: int = 0
    """Alerts that replay gives fewer times, or not at all."""
    compared: int = 0
    priced: int = 0
    differing: int = 0
    """Snapshots unlike replay's, out of order, or missing as a match's last."""
    refusals_wrong: int = 0

    @property
    def clean(self):
        return not (self.lost or self.duplicated or self.differing or self.refusals_wrong)

    def __add__(self, other):
        pairs = zip(msgspec.structs.astuple(self), msgspec.structs.astuple(other), strict=True)
        return Verdict(*map(sum, pairs))

    def __str__(self):
        refusals = f", {self.refusals_wrong} refusals wrong" if self.refusals_wrong else ""
        return (
            f"{self.faults} faults injected, {self.lost} alerts lost and {self.duplicated} "
            f"duplicated of {self.alerts}, {self.differing} snapshots differing of "
            f"{self.compared} compared ({self.priced} priced){refusals}"
        )


class _Head(msgspec.Struct):
    match_id: str
    seq: int
    status: str


_head = msgspec.json.Decoder(_Head).decode


async def compare(rig, source=None):
    """`source` is the file to replay; by default, what the updates topic holds."""
    kafka, settings, verdict = rig.kafka, rig.settings, Verdict(faults=rig.faults)
    if source is None:
        source = rig.folder / "input.jsonl"
        records = rig.deleted_input + await kafka.read(settings.updates_topic)
        lines = [record.value + b"\n" for record in _by_event_time(records)]
        # `replay` evicts every few thousand records. Repeats of the last one change nothing else.
        source.write_bytes(b"".join(lines + lines[-1:] * 10_000))

    published, last = {}, {}
    async for records in kafka.scan(settings.snapshots_topic):
        for record in records:
            head = _head(record.value)
            verdict.compared += 1
            verdict.priced += head.status == "priced"
            if head.seq <= last.get(head.match_id, -1):
                verdict.differing += 1
            else:
                published[head.match_id, head.seq] = hash(record.value)
                last[head.match_id] = head.seq

    finals = await asyncio.to_thread(_replay, rig, source, published)
    verdict.differing += len(published)
    verdict.differing += sum(last.get(match_id) != seq for match_id, seq in finals.items())

    expected = Counter((rig.folder / "alerts.jsonl").read_bytes().splitlines())
    got = Counter(record.value for record in await kafka.read(settings.alerts_topic))
    verdict.alerts = expected.total()
    verdict.lost = (expected - got).total()
    verdict.duplicated = (got - expected).total()
    (rig.folder / "alerts-published.jsonl").write_bytes(b"\n".join(got.elements()))

    expected = _refusals((rig.folder / "rejected.jsonl").read_bytes().splitlines())
    got = _refusals(record.value for record in await kafka.read(settings.rejected_topic))
    verdict.refusals_wrong = (expected - got).total() + (got - expected).total()
    return verdict


def _by_event_time(records):
    """One log that keeps each partition's order. A tick may be ahead of the updates after it."""
    partitions = defaultdict(list)
    for record in records:
        partitions[record.partition].append(record)
    return heapq.merge(
        *partitions.values(),
        key=lambda record: 0 if feed.is_tick(record.value) else feed.time_of(record.value),
    )


def _replay(rig, source, published):
    """Remove from `published` each snapshot that replay gives too. Returns each last `seq`."""
    command = [sys.executable, "-m", "stream_devig", "replay", source, "--every-update"]
    command += ["--snapshots", "-", "--alerts", rig.folder / "alerts.jsonl"]
    command += ["--rejected", rig.folder / "rejected.jsonl"]
    finals = {}
    with (
        (rig.folder / "replay.log").open("wb") as log,
        subprocess.Popen(
            command, env=os.environ | rig.environment, cwd=ROOT, stdout=subprocess.PIPE, stderr=log
        ) as replay,
    ):
        for line in replay.stdout:
            head = _head(line)
            finals[head.match_id] = head.seq
            if published.get((head.match_id, head.seq)) == hash(line[:-1]):
                del published[head.match_id, head.seq]
    assert replay.returncode == 0, (rig.folder / "replay.log").read_text()
    return finals


def _refusals(lines):
    return Counter((each["code"], each["payload"]) for each in map(json.loads, lines))
