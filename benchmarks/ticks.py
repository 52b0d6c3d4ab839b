"""Alerts and prices on real pre-match ticks from many bookmakers."""

from collections import Counter, defaultdict
from datetime import timedelta

import numpy as np

import stream_devig as sd
from benchmarks.figures import Figure
from benchmarks.loads import recorded


def figures() -> list[Figure]:
    return [*on_ticks("line moves", "line-moves"), *on_ticks("many-book ticks", "many-book-ticks")]


def on_ticks(title: str, name: str) -> list[Figure]:
    updates = list(recorded(name))
    output = sd.Engine().process(updates, every_update=True)
    matches = len({update.match_id for update in updates})
    cleared, again = {}, 0
    for alert in output.alerts:
        subject = alert.match_id, alert.bookmaker, alert.market, alert.line
        if alert.state == "cleared":
            cleared[subject] = alert.ts
        elif subject in cleared:
            again += alert.ts - cleared[subject] <= timedelta(minutes=1)
    kinds = Counter(alert.kind for alert in output.alerts if alert.state == "raised")
    homes = defaultdict(list)
    for snapshot in output.snapshots:
        if snapshot.model:
            homes[snapshot.match_id].append(snapshot.markets[0].probability["home"])
    # A price that is undone ten ticks later was noise, or a fault let in.
    later = np.concatenate([np.subtract(home[10:], home[:-10]) for home in homes.values()])
    suspect = sum(snapshot.status == "suspect" for snapshot in output.snapshots)
    return [
        Figure(f"{title}: alerts per match", kinds.total() / matches, ".2f"),
        *(Figure(f"{title}: `{kind}` alerts", kinds[kind], ".0f") for kind in sorted(kinds)),
        Figure(f"{title}: raised again within a minute", again, ".0f"),
        Figure(f"{title}: `suspect` snapshots", suspect, ".0f"),
        Figure(f"{title}: RMS change over ten ticks, points", 100 * np.std(later), ".3f"),
    ]
