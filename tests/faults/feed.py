"""An endless feed whose matches end or fall silent, with many faults and some junk."""

import functools
import itertools
import json
import math
import random
import re

START_MS = 1_600_000_000_000
STEP_MS = 100
RETENTION = 900
"""An engine retention, in seconds, under which this feed's matches are evicted all the time."""
BOOKMAKERS = ("alpha", "bravo", "charlie", "delta")
_TS = re.compile(rb'"ts":(\d+)')
_RATES = [(home / 20, away / 10) for away in (9, 12) for home in range(22, 40)]


@functools.cache
def book(level, margin=1.05):
    """JSON for each market of a match. Neighbouring levels differ by about a point."""
    home, away = _RATES[level]
    scores = {
        (h, a): math.exp(-home - away) * home**h * away**a / math.factorial(h) / math.factorial(a)
        for h in range(12)
        for a in range(12)
    }

    def market(name, line=None, **wins):
        chances = {key: sum(p for s, p in scores.items() if won(*s)) for key, won in wins.items()}
        odds = {key: round(1 / (margin * p), 3) for key, p in chances.items()}
        return json.dumps(
            {"market": name, "line": line, "odds": odds} if line else {"market": name, "odds": odds}
        )

    return [
        market("1x2", home=lambda h, a: h > a, draw=lambda h, a: h == a, away=lambda h, a: h < a),
        market("btts", yes=lambda h, a: h and a, no=lambda h, a: not (h and a)),
        *(
            market("total", n, over=lambda h, a, n=n: h + a > n, under=lambda h, a, n=n: h + a < n)
            for n in (1.5, 2.5, 3.5)
        ),
    ]


def update(match_id, ts, bookmaker, markets):
    head = f'"match_id":"{match_id}","ts":{ts},"bookmaker":"{bookmaker}"'
    return match_id.encode(), f'{{{head},"markets":[{",".join(markets)}]}}'.encode()


def arbitrage(match_id, ts):
    """An update that raises `bad_margin` by itself."""
    return update(match_id, ts, "echo", book(5, margin=0.9)[:1])


def last_words(match_id, ts):
    """A match in play with `bad_margin` raised, and `fit_residual` due after its grace."""
    books = [update(match_id, ts, bookmaker, book(0)) for bookmaker in (*BOOKMAKERS, "foxtrot")]
    books += [update(match_id, ts, "foxtrot", book(6)[3:4])]
    books += [update(match_id, ts, "echo", book(0, margin=0.9)[:1])]
    in_play = b'"phase":"live","score":[0,0],"minute":1,"markets"'
    return [(key, value.replace(b'"markets"', in_play)) for key, value in books]


def clock(match_id, ts):
    """Updates from `ts` on that run a partition's time forward until all else is evicted."""
    times = range(ts, ts + 3000 * RETENTION, 50 * RETENTION)
    return [update(match_id, time, "alpha", book(5)) for time in times]


def time_of(value):
    return int(_TS.search(value)[1])


def is_tick(value):
    return value.endswith(b'"tick":true}')


def records(seed, matches=60, fault_rate=0.01):
    """Yield (key, value), with `matches` of them live at a time."""
    rng = random.Random(seed)
    names = (f"match-{number}" for number in itertools.count())
    live = [None] * matches
    for ts in itertools.count(START_MS, STEP_MS):
        slot = rng.randrange(matches)
        if live[slot] is None:
            live[slot] = next(names), rng.randrange(1, len(_RATES) - 1), list(BOOKMAKERS)
        match_id, level, newcomers = live[slot]
        bookmaker, roll = BOOKMAKERS[rng.randrange(4)], rng.random()
        head = f'"match_id":"{match_id}","ts":{ts}'
        if newcomers:
            yield update(match_id, ts, newcomers.pop(), book(level))
        elif roll < 0.004:
            live[slot] = None
            yield match_id.encode(), f'{{{head},"phase":"ended","score":[1,0]}}'.encode()
        elif roll < 0.008:
            # Falls silent with an alert open, which only its eviction can clear.
            live[slot] = None
            yield arbitrage(match_id, ts)
        elif roll < 0.009:
            yield match_id.encode(), f'{{{head},"markets":'.encode()
        elif roll < 0.011:
            suspended = json.dumps(rng.random() < 0.3)
            yield (
                match_id.encode(),
                f'{{{head},"bookmaker":"{bookmaker}","suspended":{suspended}}}'.encode(),
            )
        elif roll < 0.011 + fault_rate:
            wrong = book(rng.choice((0, len(_RATES) - 1)), rng.choice((0.9, 1.05)))
            yield update(match_id, ts, bookmaker, [rng.choice(wrong)])
        else:
            yield update(match_id, ts, bookmaker, [rng.choice(book(level + rng.randrange(2)))])
