"""The product's commands as child processes, watched through their logs and HTTP."""

import asyncio
import inspect
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

ROOT = Path(__file__).parents[2]


async def until(condition, what, patience=120):
    """Poll `condition`, which may be async, and return its first true value."""
    deadline = time.monotonic() + patience
    while True:
        value = condition()
        if value := await value if inspect.isawaitable(value) else value:
            return value
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        await asyncio.sleep(0.05)


class Process:
    def __init__(self, arguments, environment, log, module="stream_devig"):
        self._log = log
        with log.open("wb") as output:
            self.child = subprocess.Popen(
                [sys.executable, "-m", module, *map(str, arguments)],
                env=os.environ | environment,
                cwd=ROOT,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

    @property
    def alive(self):
        return self.child.poll() is None

    @property
    def log(self):
        return self._log.read_text()

    def events(self, name):
        lines = self.log.split("\n")[:-1]
        entries = (json.loads(line) for line in lines if line.startswith("{"))
        return [entry for entry in entries if entry["event"] == name]

    async def logged(self, name, count=1):
        await self._until(lambda: len(self.events(name)) >= count, f"{name} in the log")
        return self.events(name)[count - 1]

    async def get(self, path):
        url = (await self.logged("serving"))["url"]
        async with aiohttp.request("GET", url + path) as response:
            return response.status, await response.text()

    async def is_ready(self):
        return (await self.get("/readyz"))[0] == 200

    async def ready(self):
        await self._until(self.is_ready, "readiness")
        return self

    async def samples(self, name):
        _, text = await self.get("/metrics")
        return [
            sample
            for family in text_string_to_metric_families(text)
            for sample in family.samples
            if sample.name in (name, f"stream_devig_{name}")
        ]

    async def metric(self, name, **labels):
        """The sum of the samples of that name that have those labels."""
        samples = await self.samples(name)
        return sum(each.value for each in samples if labels.items() <= each.labels.items())

    async def updates_read(self):
        """The feed's records that a worker has committed, without the workers' own ticks."""
        samples = await self.samples("updates_total")
        return sum(each.value for each in samples if each.labels["outcome"] != "tick")

    async def exited(self, patience=120):
        await until(lambda: not self.alive, f"the exit of {self._log}", patience)
        return self.child.returncode

    async def stop(self):
        """SIGTERM, which must end it cleanly within the time that Kubernetes allows."""
        self.child.terminate()
        assert await self.exited(30) == 0, self.log

    def kill(self):
        self.child.kill()
        self.child.wait()

    def thaw(self):
        self.child.send_signal(signal.SIGCONT)

    async def _until(self, condition, what):
        def checked():
            assert self.alive, f"it exited with {self.child.returncode}:\n{self.log}"
            return condition()

        await until(checked, f"{what} ({self._log})")
