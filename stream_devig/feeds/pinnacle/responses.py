"""The layout of Pinnacle's responses."""

from typing import Annotated, Final

from msgspec import Meta, Raw, Struct

from stream_devig.feeds import quotes
from stream_devig.feeds.quotes import Id, Moment, Price
from stream_devig.messages import Text

ONLINE, OFFLINE = 1, 2
# Other events count corners or booking points in the same fields.
Count = Annotated[float, Meta(ge=0, le=10_000)]


class Spread(Struct, gc=False):
    hdp: float
    home: Price = None
    away: Price = None


class Total(Struct, gc=False):
    points: float
    over: Price = None
    under: Price = None


class Moneyline(Struct, gc=False):
    home: Price = None
    draw: Price = None
    away: Price = None


class TeamTotals(Struct, gc=False):
    home: Total | list[Total] | None = None
    away: Total | list[Total] | None = None


class Period(Struct, rename="camel", gc=False):
    number: int
    status: int = ONLINE
    cutoff: Moment | None = None
    moneyline: Moneyline | None = None
    spreads: list[Spread] | None = None
    totals: list[Total] | None = None
    team_total: TeamTotals | None = None
    home_score: Count | None = None
    away_score: Count | None = None
    home_red_cards: Count | None = None
    away_red_cards: Count | None = None
    moneyline_updated_at: Moment | None = None
    spread_updated_at: Moment | None = None
    total_updated_at: Moment | None = None
    team_total_updated_at: Moment | None = None
    settled_at: Moment | None = None


class Event(Struct, rename="camel", gc=False):
    """An event of either response."""

    id: Id
    parent_id: Id | None = None
    starts: Moment | None = None
    home: Text | None = None
    away: Text | None = None
    live_status: int = 0
    resulting_unit: str | None = None
    home_score: Count | None = None
    away_score: Count | None = None
    home_red_cards: Count | None = None
    away_red_cards: Count | None = None
    periods: list[Period] = []


class EventId(Struct, gc=False):
    id: Id


class League(Struct, gc=False):
    name: Text | None = None
    events: list[Raw] = []  # Decoded one by one, so that a bad one costs only itself.


class Response(Struct, rename="camel", gc=False):
    sport_id: int | None = None
    last: int = 0
    league: list[League] | None = None
    leagues: list[League] | None = None
    code: str | None = None
    message: str | None = None


decode: Final = quotes.decoder(Response)
decode_event: Final = quotes.decoder(Event)
decode_id: Final = quotes.decoder(EventId)
