"""How good the prices and alerts are, on real recordings and on simulated play.

Prints each figure beside its target, and exits with 1 if any is missed. Arguments choose among
PARTS.
"""

import sys
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

import stream_devig as sd
from benchmarks import in_play, planting, repricing, ticks
from benchmarks.figures import Figure
from benchmarks.loads import recorded
from stream_devig.messages import Alert, Snapshot, Update

SCORED = [("1x2", None), ("btts", None), *(("total", n + 0.5) for n in range(5))]


@dataclass
class Closing:
    """A closing file, replayed."""

    books: dict[str, list[Update]] = field(default_factory=lambda: defaultdict(list))
    results: dict[str, tuple[int, int]] = field(default_factory=dict)
    prices: dict[str, Snapshot] = field(default_factory=dict)
    alerts: list[Alert] = field(default_factory=list)

    @classmethod
    def of(cls, name: str) -> Closing:
        closing, engine = cls(), sd.Engine()
        for update in recorded(name):
            if update.phase == "ended" and update.match_id in engine:
                closing.results[update.match_id] = update.score
                closing.prices[update.match_id] = engine.snapshot(update.match_id)
            elif update.markets:
                closing.books[update.match_id].append(update)
            engine.apply(update)
            closing.alerts += [alert for alert in engine.take_alerts() if alert.state == "raised"]
            engine.discard_output()
        return closing

    def coverage(self, name: str) -> list[Figure]:
        pairs = sum(len(books) for books in self.books.values())
        priced = np.mean([snapshot.status == "priced" for snapshot in self.prices.values()])
        figures = [Figure(f"{name}: matches `priced`", priced, ".2%", at_least=0.99)]
        for kind in ("fit_residual", "off_market"):
            named = {
                (alert.match_id, alert.bookmaker) for alert in self.alerts if alert.kind == kind
            }
            figures.append(Figure(f"{name}: pairs with `{kind}`", len(named) / pairs, ".2%", 0.01))
        return figures

    def log_losses(self) -> dict[str, float]:
        """Over every selection of bet365's 1X2, BTTS and five totals, as a yes-or-no bet."""
        chances, outcomes = defaultdict(list), []
        for match_id, books in self.books.items():
            snapshot, (home, away) = self.prices[match_id], self.results[match_id]
            fair = {(market.market, market.line): market.probability for market in snapshot.markets}
            for market in (m for b in books if b.bookmaker == "bet365" for m in b.markets):
                if snapshot.model is None or (market.market, market.line) not in SCORED:
                    continue
                won = {"home": home > away, "draw": home == away, "away": home < away}
                won |= {"yes": home * away > 0, "no": home * away == 0}
                if market.line:
                    won |= {"over": home + away > market.line, "under": home + away < market.line}
                outcomes += [won[name] for name in market.odds]
                chances["engine"] += [fair[market.market, market.line][n] for n in market.odds]
                for method in ("shin", "multiplicative"):
                    chances[method] += list(sd.devig(list(market.odds.values()), method=method))
        return {
            name: float(-np.mean(np.log(np.where(outcomes, p, 1 - np.array(p)))))
            for name, p in chances.items()
        }


def one_book(closing: Closing) -> list[Figure]:
    loss = closing.log_losses()
    gain = loss["multiplicative"] - loss["engine"]
    return [
        *closing.coverage("one book"),
        Figure("one book: log-loss", loss["engine"], ".5f"),
        Figure("one book: log-loss above Shin's", loss["engine"] - loss["shin"], "+.5f", 0.00005),
        Figure("one book: log-loss below multiplicative's", gain, ".5f", at_least=0.0005),
    ]


def many_books(closing: Closing) -> list[Figure]:
    loss = closing.log_losses()
    return [
        *closing.coverage("many books"),
        Figure(
            "many books: log-loss above bet365 by Shin", loss["engine"] - loss["shin"], "+.5f", 0
        ),
    ]


def planted(name: str, matches: list[list[Update]], smallest: float) -> list[Figure]:
    trials = list(planting.trials(matches, smallest, seed=1))
    shifts = [trial.shift for trial in trials if trial.shift is not None]

    def named(trials: list[planting.Trial]) -> float:
        return float(np.mean([trial.named for trial in trials]))

    by_kind = {kind: [trial for trial in trials if trial.kind == kind] for kind in planting.KINDS}
    return [
        Figure(
            f"{name}: {len(trials):,} planted faults named", named(trials), ".1%", at_least=0.95
        ),
        *(Figure(f"{name}: of them, {kind}", named(some), ".1%") for kind, some in by_kind.items()),
        Figure(f"{name}: alerts per fault", np.mean([trial.alerts for trial in trials]), ".2f"),
        Figure(f"{name}: price withheld", 1 - len(shifts) / len(trials), ".1%"),
        Figure(
            f"{name}: shift in points, 90th percentile", np.quantile(shifts, 0.9) * 100, ".2f", 1
        ),
    ]


def ladders() -> list[Figure]:
    """Closing books where many bookmakers quote only handicaps, and those often wrongly."""
    closing, gaps, absurd = Closing.of("halves"), [], 0
    for match_id, books in closing.books.items():
        snapshot = closing.prices[match_id]
        fair = {(market.market, market.line): market.probability for market in snapshot.markets}
        quoted = [
            sd.devig(market.odds)["over"]
            for book in books
            for market in book.markets
            if (market.market, market.line, market.period) == ("total", 2.5, "full_time")
            and sum(1 / odds for odds in market.odds.values()) > 1
        ]
        if snapshot.model and quoted:
            gaps.append(min(abs(fair["total", 2.5]["over"] - over) for over in quoted))
        elif snapshot.model:
            absurd += snapshot.model.lambda_home + snapshot.model.lambda_away > 6
    modelled = np.mean([snapshot.model is not None for snapshot in closing.prices.values()])
    far = np.mean(np.array(gaps) > 0.1)
    return [
        Figure("ladders: matches modelled", modelled, ".2%", at_least=0.99),
        Figure("ladders: total 2.5 over 10 points from every quote of it", far, ".2%", 0.002),
        Figure("ladders: over 6 goals expected, with no total quoted", absurd, ".0f"),
    ]


def closing_odds() -> list[Figure]:
    one, many = Closing.of("closing-one-book"), Closing.of("closing-many-books")
    full = ([book for book in books if len(book.markets) > 2] for books in many.books.values())
    return [
        *one_book(one),
        *many_books(many),
        *planted("within one book", list(one.books.values())[::8], 0.08),
        *planted("among three books", [books[:3] for books in full if len(books) > 2][::2], 0.12),
        *ladders(),
    ]


PARTS = {
    "closing": closing_odds,
    "ticks": ticks.figures,
    "in_play": in_play.figures,
    "repricing": repricing.figures,
}


def main(parts: list[str]) -> int:
    figures = [figure for part in parts or PARTS for figure in PARTS[part]()]
    print("| measure | figure | target |\n| --- | --- | --- |", *figures, sep="\n")
    return not all(figure.met for figure in figures)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
