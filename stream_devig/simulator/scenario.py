"""What the simulator can be told. The same scenario always gives the same feed."""

from typing import Annotated

from msgspec import Meta, Struct

from stream_devig import limits
from stream_devig.settings import about


class Scenario(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    matches: Annotated[int, Meta(ge=1, le=100_000), about("Matches on the day.")] = 60
    bookmakers: Annotated[
        int, Meta(ge=1, le=limits.BOOKMAKERS_PER_MATCH), about("Bookmakers quoting each match.")
    ] = 6
    seed: Annotated[int, about("The same seed and options give the same feed.")] = 1
    in_play: Annotated[
        float, Meta(ge=0, le=1), about("Share of the matches already in play at the start.")
    ] = 0.6
    fault_rate: Annotated[
        float, Meta(ge=0, le=60), about("Faults planted per match and hour. 0 is a sound feed.")
    ] = 1.5
    margin_scale: Annotated[
        float, Meta(ge=0, le=2), about("Multiplies every bookmaker's margin. 0 is fair odds.")
    ] = 1.0
    noise_scale: Annotated[
        float,
        Meta(ge=0, le=5),
        about("Multiplies bookmakers' delays and opinions. At 0 they do not round odds either."),
    ] = 1.0
