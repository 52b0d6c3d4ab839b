"""`replay` and `Engine` on one core beside the paper's recipe; then memory and start-up.

Usage: python -m benchmarks.engine
"""

import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# Idle BLAS threads would count as the SciPy peer's CPU time.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import msgspec

import stream_devig as sd
from benchmarks import loads
from benchmarks.paper import fit_like_the_paper
from benchmarks.timing import seconds_each

COMMAND = [sys.executable, "-m", "stream_devig"]
LOADS = {
    "standard": lambda: loads.standard(500_000),
    "standard, in play": lambda: loads.standard(300_000, in_play=True),
    "real books": lambda: loads.real_books(300_000),
    "real matches in play": lambda: loads.recording("in-play", 300_000),
    "real ticks of many books": lambda: loads.recording("many-book-ticks", 300_000),
    "whole-book updates": lambda: loads.standard(60_000, whole_books=True),
    "one hot match": lambda: loads.standard(
        60_000, matches=1, bookmakers=30, lines=loads.HOT_LINES
    ),
    "20 matches": lambda: loads.standard(300_000, matches=20),
    "20,000 matches": lambda: loads.standard(500_000, matches=20_000),
}
_BATCH = 100_000
_MEMORY = """
import mmap, sys
import stream_devig as sd
from benchmarks import loads
from stream_devig.decoding import decode_update

books = [decode_update(line, 2**50) for _, line in loads.standard(1, matches=1).opening]
engine = sd.Engine()
engine.warm_up()
def resident():
    return int(open("/proc/self/statm").read().split()[1]) * mmap.PAGESIZE / 1000
before = resident()
for match in range(int(sys.argv[1])):
    for book in books:
        book.match_id = f"match-{match}"
        engine.apply(book)
print((resident() - before) / int(sys.argv[1]))
"""


def run(*arguments: object) -> float:
    started = time.perf_counter()
    subprocess.run([*COMMAND, *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - started


def time_replay(load: loads.Load, folder: Path, *options: str, ticks: int | None = None) -> float:
    """Seconds a tick by the clock, less those of a run on the opening books alone."""
    opening, whole, timed = folder / "opening.jsonl", folder / "whole.jsonl", load.ticks[:ticks]
    opening.write_bytes(b"\n".join(line for _, line in load.opening))
    whole.write_bytes(b"\n".join(line for _, line in load.opening + timed))
    outputs = "--snapshots", os.devnull, "--alerts", folder / "alerts.jsonl", *options
    rounds = [run("replay", whole, *outputs) - run("replay", opening, *outputs) for _ in range(3)]
    return statistics.median(rounds) / len(timed)


def time_library(load: loads.Load) -> float:
    """Seconds a tick through `Engine.process`, which is given JSON and returns snapshots."""
    engine = sd.Engine()
    engine.process([line for _, line in load.opening])
    ticks = [line for _, line in load.ticks]
    started = time.perf_counter()
    for first in range(0, len(ticks), _BATCH):
        engine.process(ticks[first : first + _BATCH])
    return (time.perf_counter() - started) / len(ticks)


def time_recipe(load: loads.Load) -> float:
    """One cold fit of one bookmaker's book, which is all that the recipe does for an update."""
    books = (msgspec.json.decode(line).get("markets", ()) for _, line in load.opening + load.ticks)
    whole = itertools.islice((book for book in books if len(book) > 2), 200)
    return seconds_each(fit_like_the_paper, list(whole), 3)


def main() -> None:
    sd.Engine().warm_up()
    print("| load | interface | µs an update | updates/s | recipe, µs | times faster |")
    print("| --- | --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for title, make in LOADS.items():
            load = make()
            recipe = time_recipe(load)
            timings = {"`replay`": time_replay(load, folder), "`Engine`": time_library(load)}
            if title in ("standard", "real books"):
                every = time_replay(load, folder, "--every-update", ticks=150_000)
                timings["`replay --every-update`"] = every
            for interface, seconds in timings.items():
                print(
                    f"| {title} | {interface} | {seconds * 1e6:.1f} | {1 / seconds:,.0f} "
                    f"| {recipe * 1e6:,.0f} | {recipe / seconds:.0f} |",
                    flush=True,
                )

        print("\n| measure | figure |\n| --- | --- |")
        for matches in (2000, 20_000, 100_000):
            size = float(subprocess.check_output([sys.executable, "-c", _MEMORY, str(matches)]))
            print(f"| memory a standard match, at {matches:,} | {size:.1f} KB |", flush=True)
        one = folder / "one.jsonl"
        one.write_bytes(load.opening[0][1])
        for title, arguments in (("`--help`", ["--help"]), ("first price", ["replay", one])):
            print(f"| {title} | {statistics.median(run(*arguments) for _ in range(5)):.2f} s |")
        os.environ["NUMBA_CACHE_DIR"] = str(folder / "cache")
        print(f"| first price, compiling from cold | {run('replay', one):.1f} s |")


if __name__ == "__main__":
    main()
