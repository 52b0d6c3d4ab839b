"""A match that a test can tell as a story."""

import copy

import stream_devig as sd
from tests import oracle

START = 1_750_000_000_000
MODEL = (1.7, 1.0, -0.08)
LINES = [*oracle.BOOK, ("handicap", -0.75)]


def book(model=MODEL, lines=LINES, margin=0.05, score=(0, 0)):
    return oracle.markets(model, lines, margin, score)


def nudged(model, number):
    """The same match as another bookmaker sees it."""
    return model[0] * (1 + 0.008 * number), model[1] * (1 - 0.005 * number), model[2]


def only(markets, market, line=None):
    return [m for m in markets if (m["market"], m.get("line")) == (market, line)]


def shifted(markets, market, line, points):
    """The book with one line's first selection made likelier, at the last one's expense."""
    markets = copy.deepcopy(markets)
    odds = only(markets, market, line)[0]["odds"]
    first, *_, last = odds
    odds[first], odds[last] = 1 / (1 / odds[first] + points), 1 / (1 / odds[last] - points)
    return markets


def swapped(markets, market, line=None):
    markets = copy.deepcopy(markets)
    odds = only(markets, market, line)[0]["odds"]
    odds.update(zip(list(odds), list(odds.values())[::-1], strict=True))
    return markets


class Story:
    def __init__(self, **settings):
        self.engine = sd.Engine(**settings)
        self.alerts = []
        self.refusals = []
        self.snapshots = []

    def send(self, seconds, bookmaker=None, markets=None, match_id="m", **fields):
        """Returns the alerts that this update raised or cleared."""
        update = {"match_id": match_id, "ts": START + round(seconds * 1000), **fields}
        output = self.engine.process([update | {"bookmaker": bookmaker, "markets": markets}])
        self.alerts += output.alerts
        self.snapshots += output.snapshots
        self.refusals += [refusal for _, refusal in output.refusals]
        assert "internal_error" not in [refusal.code for refusal in self.refusals]
        return output.alerts

    def wait(self, seconds):
        """Let time pass with no update, and return the snapshots that it brings."""
        self.engine.pass_time(START + round(seconds * 1000))
        snapshots = self.engine.take_snapshots()
        self.alerts += self.engine.take_alerts()
        self.snapshots += snapshots
        return snapshots

    def open_market(self, seconds=0, names="abc", model=MODEL, lines=LINES, score=(0, 0)):
        for number, name in enumerate(names):
            self.send(seconds, name, book(nudged(model, number), lines, score=score))
        return self

    @property
    def snapshot(self):
        return self.engine.snapshot("m")

    @property
    def rates(self):
        return self.snapshot.model.lambda_home, self.snapshot.model.lambda_away

    def price(self, market="1x2", line=None):
        found = [m for m in self.snapshot.markets if (m.market, m.line) == (market, line)]
        return found[0].probability if found else None

    @property
    def open_alerts(self):
        cleared = {alert.alert_id for alert in self.alerts if alert.state == "cleared"}
        return [alert for alert in self.alerts if alert.alert_id not in cleared]


def named(alerts):
    return [(a.state, a.kind, a.bookmaker, a.market, a.line) for a in alerts]
