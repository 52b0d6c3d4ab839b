"""Serving a board for as long as something feeds it."""

import asyncio
import concurrent.futures
import contextlib
import signal
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

from stream_devig.board.api import make_app, not_ready
from stream_devig.board.events import Events
from stream_devig.board.state import Board
from stream_devig.service.http import monitoring_routes, serving
from stream_devig.service.metrics import Registry
from stream_devig.service.settings import HttpSettings


@contextlib.asynccontextmanager
async def showing(board: Board, registry: Registry, http: HttpSettings) -> AsyncIterator[str]:
    """Serve the page, its API and the monitoring routes. Yields the URL."""
    events = Events(board, registry)
    app = make_app(board, events)
    app.add_routes(monitoring_routes(registry, lambda: not_ready(board)))
    async with serving(app, http.host, http.port) as url:
        broadcasts = asyncio.create_task(events.run())
        try:
            yield url
        finally:
            broadcasts.cancel()


def run_until_stopped(work: Coroutine[Any, Any, None]) -> None:
    """Run until Ctrl-C or SIGTERM, which are not errors."""

    async def main() -> None:
        task = asyncio.create_task(work)
        for number in (signal.SIGINT, signal.SIGTERM):
            with contextlib.suppress(NotImplementedError):  # on Windows
                asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        with contextlib.suppress(asyncio.CancelledError):
            await task

    asyncio.run(main())


async def in_thread[Result](function: Callable[[], Result]) -> Result:
    """Like `asyncio.to_thread`, but a long compile or an idle pipe does not hold up the exit."""
    future: concurrent.futures.Future[Result] = concurrent.futures.Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)
