"""Records what a release makes of a few made-up stories, for later releases to be held to.

Run it in a checkout of that release: python -m tests.engine.record_release FILE
"""

import gzip
import sys
from pathlib import Path

import msgspec

import stream_devig as sd
from tests.engine.builders import START, book, nudged, only, shifted, swapped

LEFT = (1.0, 0.7, -0.05)
LINES = [("1x2", None), ("btts", None), *(("total", line) for line in (1.5, 2.5, 3.5))]
BEFORE, MOVED = (1.7, 1.0, -0.08), (2.1, 0.85, -0.08)
NAMES = {"home": "Alpha", "away": "Beta", "competition": "Test League"}


def at(second, bookmaker=None, markets=None, **fields):
    update = {"match_id": "m", "ts": START + second * 1000, **fields}
    return update | {"bookmaker": bookmaker, "markets": markets}


def market(second, model=BEFORE):
    return [at(second, name, book(nudged(model, n))) for n, name in enumerate("abc")]


def in_play(second, score, names="abc", **fields):
    return [
        at(second, name, book(nudged(LEFT, n), LINES, score=score), **fields)
        for n, name in enumerate(names)
    ]


def stories():
    """Each is the updates before the checkpoint, and those after it."""
    live = [at(0, phase="live", score=[0, 0], minute=40, **NAMES), *in_play(1, (0, 0))]
    wrong = swapped(shifted(book(), "total", 2.5, 0.15), "total", 0.5)
    typo = [{"market": "btts", "odds": {"yes": 18.5, "no": 1.95}}]
    return {
        "pre-match": (
            [at(0, kickoff=START + 7_200_000, **NAMES), *market(1), at(2, "c", suspended=True)],
            [at(0, "a", book(MOVED)), at(60, "c", suspended=False), *market(90)],
        ),
        "in play": (
            [*live, at(10, score=[1, 0]), *in_play(12, (1, 0), "ab")],
            [*in_play(13, (0, 0))[2:], *in_play(14, (1, 0)), at(20, phase="ended")],
        ),
        "a slow bookmaker's score": (
            [
                *(update | {"score": [0, 0]} for update in in_play(1, (0, 0), "ab")),
                in_play(10, (1, 0))[0] | {"score": [1, 0]},
            ],
            [in_play(11, (0, 0))[1] | {"score": [0, 0]}],
        ),
        "odds ahead of the score": ([*live, *in_play(10, (0, 1), "a")], [at(11, score=[0, 1])]),
        "no score": (
            [*market(0), at(5, phase="live"), *in_play(10, (2, 0), "a", standing=True)],
            [at(11, score=[2, 0])],
        ),
        "suspended": ([*market(0), at(1, suspended=True)], [at(2, suspended=False)]),
        "ended": (
            [*live, at(30, phase="ended", score=[2, 1])],
            [*in_play(31, (0, 0)), at(40, phase="ended", score=[2, 2])],
        ),
        "open alerts": (
            [*market(0), at(1, "a", wrong, **NAMES), at(2, "b", typo)],
            [at(3, "c", only(book(), "1x2")), *market(9)],
        ),
        "a fault in its grace": (
            [at(0, "a", book()), at(10, "a", [shifted(book(), "total", 2.5, 0.068)[4]])],
            [at(20, "a", only(book(), "btts")), at(40, "a", only(book(), "btts"))],
        ),
        "an open move": (
            [at(0, "a", book()), at(10, "a", book(MOVED))],
            [at(20, "a", book(MOVED)), at(30, "a", book())],
        ),
    }


def record(before, after):
    engine = sd.Engine()
    first = engine.process(before, every_update=True)
    checkpoint = engine.checkpoint("m")
    second = engine.process(after, every_update=True)
    parts = (
        {"updates": updates, "snapshots": output.snapshots, "alerts": output.alerts}
        for updates, output in ((before, first), (after, second))
    )
    return dict(zip(("before", "after"), parts, strict=True), checkpoint=checkpoint)


if __name__ == "__main__":
    recorded = {name: record(*story) for name, story in stories().items()}
    Path(sys.argv[1]).write_bytes(gzip.compress(msgspec.msgpack.encode(recorded), mtime=0))
