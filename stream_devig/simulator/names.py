"""Made-up teams, competitions and bookmakers."""

import itertools
import random
from collections.abc import Iterator
from typing import Final

_STEMS: Final = (
    *("Alder", "Bram", "Cinder", "Dun", "Elms", "Fallow", "Gorse", "Harrow", "Ivy", "Kestrel"),
    *("Lark", "Marl", "Nettle", "Otter", "Pen", "Quarry", "Rook", "Sedge", "Thorn", "Wren"),
)
_PLACES: Final = ("bay", "crest", "fell", "gate", "haven", "holt", "mere", "moor", "port", "wick")
_CLUBS: Final = ("Albion", "Athletic", "City", "County", "FC", "Rovers", "Town", "United")
_COMPETITIONS: Final = ("Coastal League", "Upland Division", "Estuary Cup", "Midshire Premier")
_BOOKMAKERS: Final = (
    *("keenline", "oakbet", "highstreet", "swapmatch", "lotusplay", "redkite"),
    *("tightbook", "bluefinch", "cornershop", "layaway", "jadeodds", "foxglove"),
)


def fixtures(rng: random.Random) -> Iterator[tuple[str, str, str]]:
    """Home team, away team and competition, without end. No town returns until all have played."""
    teams = [f"{stem}{place} {rng.choice(_CLUBS)}" for stem in _STEMS for place in _PLACES]
    for lap in itertools.count(1):
        rng.shuffle(teams)
        squad = "" if lap == 1 else f" {lap}"
        for home, away in zip(teams[::2], teams[1::2], strict=True):
            yield home + squad, away + squad, rng.choice(_COMPETITIONS)


def bookmaker(index: int) -> str:
    lap, place = divmod(index, len(_BOOKMAKERS))
    return _BOOKMAKERS[place] + (str(lap + 1) if lap else "")
