"""The simulated feed, with or without the truth behind it."""

import itertools
from collections.abc import Iterator
from typing import Final

from msgspec import Struct, structs

from stream_devig.messages import Update
from stream_devig.pricing.model import DixonColes
from stream_devig.simulator.day import Day, Event
from stream_devig.simulator.faults import Fault
from stream_devig.simulator.scenario import Scenario

START: Final = 1_723_903_200_000
"""When a feed starts unless told otherwise: 17 August 2024, 14:00 UTC."""
_REPLANS: Final = 20


class Truth(Struct, frozen=True, gc=False):
    """A match as it really stood at one update."""

    model: DixonColes
    """In play, of the goals still to come."""
    score: tuple[int, int]
    fault: Fault | None
    """The planted fault that this update shows. Each update of a fault has the same object."""


def simulate(
    scenario: Scenario, updates: int | None = None, *, start: int = START, lead_in: int = 0
) -> Iterator[Update]:
    """Exactly `updates` updates in order of time, from `start` in epoch milliseconds.

    Too few for the whole day are its beginning, and more come by quicker ticks. With None the
    feed is endless, and a new fixture follows each result. The first minute after `lead_in`
    milliseconds has a kick-off, goals, a result and a fault, if the scenario allows them.
    """
    return (event[0] for event in _events(scenario, updates, start, lead_in))


def simulate_with_truth(
    scenario: Scenario, updates: int | None = None, *, start: int = START, lead_in: int = 0
) -> Iterator[tuple[Update, Truth]]:
    """The same feed as `simulate`, each update with its truth."""
    for update, match, fault in _events(scenario, updates, start, lead_in):
        assert isinstance(update.ts, int)
        yield update, Truth(DixonColes(*match.rates(update.ts)), match.score, fault)


def _events(scenario: Scenario, updates: int | None, start: int, lead_in: int) -> Iterator[Event]:
    # A feed that is started again must not continue the matches of the last one.
    name = f"sim{scenario.seed}" + ("" if start == START else f"-{start // 1000:x}")
    day = Day(scenario, name, start, start + lead_in, endless=updates is None)
    events, now = iter(day), start
    if updates is None:
        yield from events
    while updates:
        day.spread(updates, now)
        wanted = updates - max(updates // _REPLANS, 1)
        for event in itertools.islice(events, updates - wanted):
            updates -= 1
            yield event
        update, match, _ = event
        if updates > wanted:
            # The day ended a few updates short, so its last result is sent again.
            yield from ((structs.replace(update), match, None) for _ in range(updates))
            return
        assert isinstance(update.ts, int)
        now = update.ts
