"""The messages that cross the product's boundary, each one JSON object."""

import base64
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated, Final, Literal

from msgspec import Meta, Struct

from stream_devig import limits
from stream_devig.errors import Refused

FULL_TIME: Final = "full_time"
_EPOCH: Final = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND: Final = timedelta(milliseconds=1)
LATEST_TIME: Final = 7_258_118_400_000  # the year 2200

Phase = Literal["prematch", "live", "ended"]
Status = Literal["priced", "thin", "unmodelled", "suspect", "suspended", "ended"]
AlertKind = Literal["fit_residual", "off_market", "bad_margin", "stale_line", "sharp_move"]
Matter = Literal["phase", "score", "red_cards", "kickoff", "minute", "ts"]
Cause = Literal["sides_swapped", "wrong_line", "first_half", "typo", "whole_book", "stale"]

Name = Annotated[str, Meta(min_length=1, max_length=limits.TEXT_LENGTH)]
Text = Annotated[str, Meta(max_length=limits.TEXT_LENGTH)]
Goals = Annotated[int, Meta(ge=0, le=limits.GOALS)]
Score = tuple[Goals, Goals]
_MINUTES: Final = Meta(ge=0, le=limits.MINUTE)
Time = Annotated[int, Meta(ge=0, le=LATEST_TIME)] | Annotated[datetime, Meta(tz=True)]


def to_millis(time: int | datetime) -> int:
    """Epoch milliseconds of a message's time."""
    return time if isinstance(time, int) else (time - _EPOCH) // _MILLISECOND


def to_datetime(millis: int) -> datetime:
    return datetime.fromtimestamp(millis / 1000, UTC)


def _doc(text: str) -> Meta:
    """Describe a field, for the JSON Schemas in docs/schemas."""
    return Meta(description=text)


class Market(Struct, omit_defaults=True, gc=False):
    """One bookmaker's decimal odds on one market, line and period."""

    market: Annotated[Text, _doc("The market's name.")]
    odds: Annotated[dict[str, float], _doc("Decimal odds, by selection.")] = {}
    line: Annotated[
        float | None, _doc("Goals for a total; added to the home side for a handicap.")
    ] = None
    period: Annotated[Text, _doc("Only `full_time` is priced.")] = FULL_TIME
    suspended: Annotated[bool, _doc("Withdraws this quote.")] = False
    lay: Annotated[dict[str, float] | None, _doc("An exchange's lay odds, by selection.")] = None
    from_score: Annotated[
        Score | None, _doc("The handicap counts only goals after this score.")
    ] = None
    traded: Annotated[bool, _doc("The odds are an exchange's last traded prices, not offers.")] = (
        False
    )


class Update(Struct, omit_defaults=True, gc=False):
    """News of one match: a bookmaker's markets, the score, the phase, or any mix of them."""

    match_id: Annotated[Name, _doc("The match. It is also the Kafka record's key.")]
    ts: Annotated[Time, _doc("Epoch milliseconds, or RFC 3339 with an offset.")]
    bookmaker: Annotated[Name | None, _doc("Who quotes `markets`.")] = None
    markets: Annotated[
        Sequence[Market],
        Meta(max_length=limits.MARKETS_PER_UPDATE),
        _doc("Each replaces the bookmaker's quote of that market, line and period."),
    ] = ()
    replace: Annotated[bool, _doc("These are all of the bookmaker's markets: drop the rest.")] = (
        False
    )
    suspended: Annotated[
        bool | None, _doc("Suspends or resumes the bookmaker or, with none, the match.")
    ] = None
    standing: Annotated[
        bool,
        _doc("Silence means unchanged: the bookmaker's other quotes hold as of `ts`."),
    ] = False
    phase: Annotated[Phase | None, _doc("The state of play.")] = None
    score: Annotated[Score | None, _doc("Home and away goals in normal time.")] = None
    minute: Annotated[
        Annotated[int, _MINUTES] | Annotated[float, _MINUTES] | None, _doc("The match clock.")
    ] = None
    home: Annotated[Text | None, _doc("The home team.")] = None
    away: Annotated[Text | None, _doc("The away team.")] = None
    competition: Annotated[Text | None, _doc("The league or cup.")] = None
    kickoff: Annotated[Time | None, _doc("Pre-match prices end at this time.")] = None
    half: Annotated[
        Literal[1, 2] | None, _doc("Tells first-half stoppage time from the second half.")
    ] = None
    red_cards: Annotated[Score | None, _doc("Home and away red cards so far.")] = None
    tick: Annotated[
        bool, _doc("Written by a worker: only says that the match's time has reached `ts`.")
    ] = False


class FairMarket(Struct, omit_defaults=True, gc=False):
    """Fair decimal odds and their inverse, which is the break-even probability."""

    market: Annotated[str, _doc("The market's name.")]
    probability: Annotated[dict[str, float], _doc("One over the fair odds, by selection.")]
    odds: Annotated[dict[str, float], _doc("Fair decimal odds, by selection.")]
    line: Annotated[float | None, _doc("The total or handicap, counted from 0-0.")] = None


class Model(Struct, gc=False):
    """Dixon-Coles parameters. In play, the rates are goals still to come."""

    lambda_home: Annotated[float, _doc("The home side's goal rate.")]
    lambda_away: Annotated[float, _doc("The away side's goal rate.")]
    rho: Annotated[float, _doc("The dependence between low scores.")]


class FitQuality(Struct, gc=False):
    """What the model rests on, and the standard errors of its rates."""

    rmse: Annotated[float, _doc("Root mean square residual, as a probability.")]
    bookmakers: Annotated[int, _doc("Bookmakers in the fit.")]
    markets: Annotated[int, _doc("Quotes in the fit.")]
    outliers: Annotated[int, _doc("Quotes left out as faulty.")]
    lambda_home_se: Annotated[float, _doc("Standard error of `lambda_home`.")]
    lambda_away_se: Annotated[float, _doc("Standard error of `lambda_away`.")]


class Projection(Struct, gc=False):
    """The prices to expect, from the last model, the clock, the score and the cards."""

    model: Annotated[Model, _doc("The last model, carried forward.")]
    markets: Annotated[list[FairMarket], _doc("The board, priced by that model.")]
    valid_until: Annotated[datetime, _doc("When the score is too old to go by.")]


class Overruled(Struct, gc=False):
    """A source whose word is set aside, since several others carry on without it."""

    bookmaker: Annotated[str | None, _doc("Null for the updates that name no bookmaker.")]
    fields: Annotated[list[Matter], _doc("The fields of its updates that are not believed.")]


class Snapshot(Struct, gc=False):
    """A match's fair prices as of one update."""

    match_id: Annotated[str, _doc("The match.")]
    seq: Annotated[int, _doc("Rises with each change to the match, with gaps.")]
    ts: Annotated[datetime, _doc("The match's own time.")]
    valid_until: Annotated[datetime, _doc("Use no price after this.")]
    status: Annotated[Status, _doc("What the prices rest on, or why there are none.")]
    phase: Annotated[Phase, _doc("The state of play.")]
    score: Annotated[tuple[int, int] | None, _doc("Home and away goals, if known.")]
    model: Annotated[Model | None, _doc("Null unless `priced` or `thin`.")]
    fit: Annotated[FitQuality | None, _doc("Null unless `priced` or `thin`.")]
    markets: Annotated[list[FairMarket], _doc("Empty if `suspect`, `suspended` or `ended`.")]
    minute: Annotated[int | None, _doc("The match clock, if known.")] = None
    home: Annotated[str | None, _doc("The home team, if known.")] = None
    away: Annotated[str | None, _doc("The away team, if known.")] = None
    competition: Annotated[str | None, _doc("The league or cup, if known.")] = None
    kickoff: Annotated[datetime | None, _doc("The kick-off, if known.")] = None
    score_source: Annotated[
        Literal["reported", "inferred"] | None, _doc("`inferred`: read from the odds.")
    ] = None
    red_cards: Annotated[tuple[int, int] | None, _doc("Home and away, if there are any.")] = None
    projection: Annotated[Projection | None, _doc("In play, while no quote is usable.")] = None
    overruled: Annotated[list[Overruled] | None, _doc("Sources not believed, if any.")] = None


class Alert(Struct, gc=False):
    """A fault raised or cleared. The two messages share `alert_id`."""

    alert_id: Annotated[str, _doc("Shared by one raise and its clearing.")]
    state: Annotated[Literal["raised", "cleared"], _doc("`cleared` repeats the raise's figures.")]
    kind: Annotated[AlertKind, _doc("The rule that was broken.")]
    match_id: Annotated[str, _doc("The match.")]
    ts: Annotated[datetime, _doc("The match's own time at the raise or the clearing.")]
    bookmaker: Annotated[str | None, _doc("Null for `sharp_move`.")]
    market: Annotated[str, _doc("The market at fault; of several, the worst.")]
    line: Annotated[float | None, _doc("The line as the bookmaker quoted it.")]
    selection: Annotated[str, _doc("The selection that the figures are of.")]
    quoted_odds: Annotated[float, _doc("For `sharp_move`, the fair odds before it.")]
    fair_odds: Annotated[float | None, _doc("What the quote was judged by, if anything.")]
    expected_value: Annotated[float | None, _doc("Profit on a unit stake at `quoted_odds`.")]
    deviation: Annotated[
        float, _doc("Quoted less fair probability, the margin or the move, by `kind`.")
    ]
    threshold: Annotated[float, _doc("The limit that was passed.")]
    message: Annotated[str, _doc("A sentence for a person. Do not parse it.")]
    from_score: Annotated[tuple[int, int] | None, _doc("As the bookmaker quoted it.")] = None
    cause: Annotated[Cause | None, _doc("The likely slip, where the numbers show one.")] = None
    home: Annotated[str | None, _doc("The home team, if known.")] = None
    away: Annotated[str | None, _doc("The away team, if known.")] = None


class Rejected(Struct, gc=False):
    """A refused input. When `partial`, only the markets named in `reason` were refused."""

    reason: Annotated[str, _doc("A sentence for a person. Do not parse it.")]
    code: Annotated[str, _doc("The kind of refusal, such as `bad_odds`.")]
    position: Annotated[str, _doc("Where the input was, such as `topic:partition:offset`.")]
    payload: Annotated[str, _doc("The input in base64, cut if `truncated`.")]
    truncated: Annotated[bool, _doc("`payload` holds only the input's start.")] = False
    partial: Annotated[bool, _doc("Only some markets or fields were refused.")] = False

    @classmethod
    def of(cls, refused: Refused, position: str, payload: bytes, partial: bool = False) -> Rejected:
        kept = payload[: limits.REJECTED_PAYLOAD_BYTES]
        encoded = base64.b64encode(kept).decode()
        return cls(
            refused.reason, refused.code, position, encoded, len(kept) < len(payload), partial
        )
