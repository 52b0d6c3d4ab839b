"""What `ingest` and `relay` share: jobs that outlast outages and stop cleanly on a signal."""

import asyncio
import gc
import random
import signal
from collections.abc import Coroutine, Iterable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager
from typing import Any, Final

import structlog

from stream_devig.errors import StreamDevigError
from stream_devig.service.metrics import Registry
from stream_devig.service.settings import HttpSettings

Job = Coroutine[Any, Any, None]

_GRACE: Final = 5.0
_GC_THRESHOLD: Final = 200_000
_FIRST_PAUSE: Final = 0.2
_LONGEST_PAUSE: Final = 15.0


class Unavailable(StreamDevigError):
    """A server failed us, and is worth another try. The message holds no secret."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Denied(Unavailable):
    """A server refuses these settings: fatal, unless they have worked before."""


class Daemon:
    """Runs jobs, and knows which of their links to other servers are down."""

    def __init__(self, name: str) -> None:
        self.registry = registry = Registry()
        self.stopping = False
        self._up = registry.gauge(f"{name}_up", "Whether a link works.", "link")
        self._failures = registry.counter(f"{name}_failures", "Failed attempts.", "link")
        self._links: list[Link] = []
        self._finishing: set[asyncio.Task[Any] | None] = set()

    def link(self, name: str) -> Link:
        """A new link. Its name, numbered if it is taken, labels its logs and metrics."""
        taken = sum(link.name.partition(":")[0] == name for link in self._links)
        name = f"{name}:{taken + 1}" if taken else name
        link = Link(name, self._up.labels(name), self._failures.labels(name))
        self._links.append(link)
        return link

    def not_ready(self) -> str | None:
        if self.stopping:
            return "stopping"
        return "\n".join(f"{k.name}: {k.problem}" for k in self._links if k.problem) or None

    def serving(self, http: HttpSettings) -> AbstractAsyncContextManager[str]:
        """Serve /metrics, /healthz and /readyz."""
        from stream_devig.service.http import monitoring_routes, serving

        return serving(monitoring_routes(self.registry, self.not_ready), http.host, http.port)

    @contextmanager
    def finishing(self) -> Iterator[None]:
        """Work that a signal lets finish, such as a delivery and its acknowledgement."""
        task = asyncio.current_task()
        self._finishing.add(task)
        try:
            yield
        finally:
            self._finishing.discard(task)
        if self.stopping:
            raise asyncio.CancelledError

    async def run(self, jobs: Iterable[Job]) -> None:
        """Return when every job has ended, or on SIGTERM or SIGINT. One job's error ends all."""
        # Collections would walk every record in flight again and again, and find nothing.
        gc.set_threshold(_GC_THRESHOLD)
        loop = asyncio.get_running_loop()
        tasks = [loop.create_task(job) for job in jobs]

        def stop() -> None:
            hurry, self.stopping = self.stopping, True
            for task in tasks:
                if hurry or task not in self._finishing:
                    task.cancel()
            if not hurry:
                structlog.get_logger().info("stopping")
                loop.call_later(_GRACE, stop)

        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, stop)
        _, pending = await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION)
        if pending:
            stop()
            await asyncio.wait(pending)
        errors = [error for task in tasks if not task.cancelled() and (error := task.exception())]
        if errors:
            raise errors[0]


class Link:
    """The state of one connection, and the pause between attempts at it."""

    def __init__(self, name: str, up: Any, failures: Any) -> None:
        self.name = name
        self.problem: str | None = "starting"
        self.log = structlog.get_logger(link=name)
        self._up, self._failures = up, failures
        self._has_worked = False
        self._pause = _FIRST_PAUSE

    def works(self) -> None:
        if self.problem:
            self.log.info("link_up")
            self.problem, self._has_worked, self._pause = None, True, _FIRST_PAUSE
            self._up.set(1)

    def is_down(self, problem: str) -> None:
        self.log.warning("link_down", problem=problem)
        self.problem = problem
        self._up.set(0)
        self._failures.inc()

    async def back_off(self, error: Unavailable) -> None:
        """Report a failure, and wait until the next attempt is due."""
        if isinstance(error, Denied) and not self._has_worked:
            raise error
        self.is_down(str(error))
        await asyncio.sleep(max(error.retry_after, self._pause * random.uniform(0.5, 1)))
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)
