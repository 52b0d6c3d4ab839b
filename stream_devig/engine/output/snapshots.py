"""A sheet of figures as the message that readers get."""

from collections.abc import Iterable
from typing import Any, Final

from stream_devig.engine.output.sheets import LADDER
from stream_devig.engine.state import ENDED, NEVER, PREMATCH, STATUSES, THIN_PRICED, is_unreported
from stream_devig.engine.store import Held
from stream_devig.errors import InputError
from stream_devig.messages import FairMarket, FitQuality, Model, Projection, Snapshot, to_datetime
from stream_devig.pricing.markets import decode_score, describe, line_code
from stream_devig.records import Array


def board_codes(board: Iterable[str]) -> list[int]:
    codes = []
    for entry in board:
        name, _, line = entry.partition(":")
        try:
            if name == "correct_score":
                raise ValueError("correct scores are published where someone quotes them")
            ladder = name == "handicap" and not line
            codes.append(LADDER if ladder else line_code(name, float(line) if line else None))
        except ValueError as error:
            raise InputError(f"bad board entry {entry!r}: {error}") from None
    return list(dict.fromkeys(codes))


def build_snapshot(held: Held, sheet: tuple[Any, ...], prices: Array) -> Snapshot:
    """`sheet` is a `Sheet`'s fields, in order."""
    seq, ts, valid_until, status, stage, score, minute, kickoff, cards, projected = sheet[:10]
    (first, end), modelled, time = sheet[10:12], status <= THIN_PRICED, to_datetime(ts)
    markets = _markets(prices[first:end].tolist()) if end > first else []
    model = Model(*sheet[12:15])
    return Snapshot(
        held.match_id,
        seq,
        time,
        time if valid_until == ts else to_datetime(valid_until),
        STATUSES[status],
        "prematch" if stage == PREMATCH else "ended" if stage == ENDED else "live",
        decode_score(score) if score else None,
        model if modelled else None,
        FitQuality(*sheet[15:]) if modelled else None,
        [] if projected else markets,
        None if minute < 0 else minute,
        held.home,
        held.away,
        held.competition,
        None if kickoff == NEVER else to_datetime(kickoff),
        None if not score else "inferred" if is_unreported(stage) else "reported",
        decode_score(cards) if cards else None,
        Projection(model, markets, to_datetime(projected)) if projected else None,
    )


class _Labels(dict[float, tuple[str, float | None, str, str, str]]):
    def __missing__(self, code: float) -> tuple[str, float | None, str, str, str]:
        name, line, selections = describe(int(code))
        first, second, third = (*selections, "", "")[:3]
        self[code] = name, line, first, second, third
        return self[code]


_labels: Final = _Labels()


def _markets(prices: list[list[float]]) -> list[FairMarket]:
    markets = []
    scores = None
    for code, p, q, r, x, y, z in prices:
        name, line, a, b, c = _labels[code]
        if c:
            markets.append(FairMarket(name, {a: p, b: q, c: r}, {a: x, b: y, c: z}, line))
        elif b:
            markets.append(FairMarket(name, {a: p, b: q}, {a: x, b: y}, line))
        else:
            if scores is None:
                markets.append(scores := FairMarket(name, {}, {}))
            scores.probability[a], scores.odds[a] = p, x
    return markets
