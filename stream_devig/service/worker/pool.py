"""Several worker processes behind one HTTP port."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from multiprocessing.connection import Connection, wait
from typing import Any, Final

import structlog
from msgspec import Struct
from prometheus_client import Metric
from prometheus_client.registry import Collector, CollectorRegistry

from stream_devig.errors import StreamDevigError
from stream_devig.service.logs import configure_logs
from stream_devig.service.settings import LogSettings
from stream_devig.service.worker.process import STOP_DEADLINE, Worker
from stream_devig.service.worker.settings import Job

_REPORT_INTERVAL: Final = 0.5
_SILENCE: Final = 120.0


class _Report(Struct):
    families: list[Metric] = []
    not_ready: str | None = "starting"
    not_healthy: str | None = None
    error: str | None = None


class _Child:
    def __init__(self, job: Job, logs: LogSettings, number: int) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, sender = context.Pipe(duplex=False)
        self.process = context.Process(target=_work, args=(job, logs, number, sender))
        self.process.start()
        sender.close()
        structlog.get_logger().info("worker_started", worker=number, pid=self.process.pid)
        self.report = _Report()
        self.heard_at = time.monotonic()


class Pool(Collector):
    """Replaces a worker that is killed, and stops them all if one meets an error of set-up."""

    def __init__(self, job: Job, logs: LogSettings) -> None:
        self._job, self._logs = job, logs
        self._children: list[_Child] = []
        self._stopping = False
        self.registry = CollectorRegistry()
        self.registry.register(self)

    def run(self) -> None:
        signal.signal(signal.SIGTERM, self._stop)
        signal.signal(signal.SIGINT, self._stop)
        try:
            for number in range(self._job.worker.workers):
                self._children.append(_Child(self._job, self._logs, number))
            while not self._stopping:
                ready = wait([child.pipe for child in self._children], timeout=0.1)
                for number, child in enumerate(self._children):
                    if child.pipe in ready:
                        self._hear(number, child)
        finally:
            deadline = time.monotonic() + STOP_DEADLINE
            for child in self._children:
                child.process.terminate()
                child.pipe.close()
            for child in self._children:
                child.process.join(max(0, deadline - time.monotonic()))
                child.process.kill()

    def not_ready(self) -> str | None:
        if self._stopping or not self._children:
            return "stopping" if self._stopping else "starting"
        return next(filter(None, (child.report.not_ready for child in self._children)), None)

    def not_healthy(self) -> str | None:
        if any(time.monotonic() - child.heard_at > _SILENCE for child in self._children):
            return "a worker is stuck"
        return next(filter(None, (child.report.not_healthy for child in self._children)), None)

    def collect(self) -> Iterator[Metric]:
        """Every worker's metrics, told apart by a `worker` label."""
        merged: dict[str, Metric] = {}
        for number, child in enumerate(self._children):
            for family in child.report.families:
                empty = Metric(family.name, family.documentation, family.type)
                merged.setdefault(family.name, empty).samples += [
                    sample._replace(labels={**sample.labels, "worker": str(number)})
                    for sample in family.samples
                ]
        yield from merged.values()

    def _stop(self, *_: Any) -> None:
        self._stopping = True

    def _hear(self, number: int, child: _Child) -> None:
        try:
            child.report, child.heard_at = child.pipe.recv(), time.monotonic()
        except EOFError, OSError:
            child.process.join()
            child.pipe.close()
            if not self._stopping:
                code = child.process.exitcode
                structlog.get_logger().warning("replacing_worker", worker=number, exit_code=code)
                self._children[number] = _Child(self._job, self._logs, number)
        if child.report.error:
            raise StreamDevigError(child.report.error)


def _work(job: Job, logs: LogSettings, number: int, pipe: Connection) -> None:
    configure_logs(logs)
    structlog.contextvars.bind_contextvars(worker=number)
    worker, sending = Worker(job), threading.Lock()

    def send(report: _Report) -> None:
        try:
            with sending:
                pipe.send(report)
        except OSError:
            # The pool has gone, so nothing else would ever stop this process.
            os.kill(os.getpid(), signal.SIGTERM)

    def keep_reporting() -> None:
        while True:
            families = list(worker.metrics.registry.collect())
            send(_Report(families, worker.health.not_ready(), worker.health.not_healthy()))
            time.sleep(_REPORT_INTERVAL)

    threading.Thread(target=keep_reporting, daemon=True).start()
    try:
        worker.run()
    except StreamDevigError as error:
        send(_Report(error=str(error)))
        sys.exit(1)
