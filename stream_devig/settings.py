"""What the engine can be told. Alerts and prices depend on the input and these, nothing else."""

from typing import Annotated, Any, Final, Literal

import msgspec
from msgspec import Meta, Struct

from stream_devig.errors import InputError

Seconds = Annotated[float, Meta(gt=0, le=10 * 365 * 86_400)]
Pause = Annotated[float, Meta(ge=0, le=86_400)]
Points = Annotated[float, Meta(gt=0, le=1)]

DEFAULT_BOARD: Final = (
    "1x2",
    "double_chance",
    "draw_no_bet",
    "btts",
    *(f"total:{line}" for line in (0.5, 1.5, 2.5, 3.5, 4.5)),
    *(f"{side}_total:{line}" for side in ("home", "away") for line in (0.5, 1.5, 2.5)),
    "handicap",
)

Preset = Literal["default", "paper"]
Weighting = Literal["constant", "proportional", "inverse"]
Loss = Literal["squared", "absolute", "cross_entropy"]

PRESETS: Final = {"default": "shin", "paper": "knowles"}
"""Each preset's method."""


def about(text: str) -> Meta:
    """Describe a setting, for `--help` and the docs."""
    return Meta(description=text)


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Engine settings. Times are in seconds; thresholds are probabilities, so 0.04 is 4 points."""

    preset: Annotated[
        Preset,
        about("`paper`: Knowles-Woodland on half lines, equal bookmakers, bad fits discarded."),
    ] = "default"
    method: Annotated[
        str,
        about("How margins are removed: shin, power and others. By default, the preset's: shin."),
    ] = ""
    weighting: Annotated[
        Weighting, about("A selection's weight in the fit, by its probability.")
    ] = "constant"
    loss: Annotated[Loss, about("What the fit minimises.")] = "squared"
    rho_prior: Annotated[
        float, Meta(ge=-1, le=1), about("Rho, when the quotes do not determine it.")
    ] = -0.07
    board: Annotated[
        tuple[str, ...],
        about("Markets always priced, as NAME or NAME:LINE. Bare `handicap` is five lines."),
    ] = DEFAULT_BOARD
    bookmaker_weights: Annotated[
        dict[str, Annotated[float, Meta(ge=0, le=1000)]],
        about("Weights in place of those from margins: 1 is a 5% margin, 0 is judged but unused."),
    ] = {}
    flow: Annotated[
        dict[str, Annotated[float, Meta(ge=-3, le=3)]],
        about("Constants of the match in time, as `calibrate` fits them."),
    ] = {}

    prematch_ttl: Annotated[Seconds, about("Seconds that a pre-match quote lives.")] = 6 * 3600.0
    live_ttl: Annotated[Seconds, about("Seconds that an in-play quote lives.")] = 60.0
    standing_ttl: Annotated[
        Seconds, about("Seconds that in-play `standing` quotes outlive their book's last update.")
    ] = 600.0
    retention: Annotated[Seconds, about("Seconds that a silent match is remembered.")] = 72 * 3600.0
    max_matches: Annotated[int, Meta(ge=1), about("Matches one engine holds.")] = 250_000

    residual_threshold: Annotated[
        Points, about("`fit_residual`: a line's distance from its bookmaker's other markets.")
    ] = 0.06
    off_market_threshold: Annotated[
        Points, about("`off_market`, `stale_line`: a line's distance from the other bookmakers.")
    ] = 0.08
    outlier_threshold: Annotated[
        Points, about("Distance from the other bookmakers at which a line leaves the fit.")
    ] = 0.07
    min_book: Annotated[
        Points, about("`bad_margin`: lowest sum of a complete market's inverse odds.")
    ] = 0.995
    max_book: Annotated[
        float, Meta(gt=1, le=10), about("`bad_margin`: highest such sum (correct score: double).")
    ] = 1.35
    move_threshold: Annotated[Points, about("`sharp_move`: how far the fair price moves.")] = 0.08
    move_window: Annotated[Seconds, about("`sharp_move`: within how many seconds.")] = 300.0
    prematch_grace: Annotated[
        Pause, about("Seconds that a small pre-match disagreement may last without an alert.")
    ] = 30.0
    live_grace: Annotated[
        Pause, about("The same in play, and how long odds may run ahead of the score.")
    ] = 10.0

    def __post_init__(self) -> None:
        if not self.method:
            msgspec.structs.force_setattr(self, "method", PRESETS.get(self.preset, ""))


def make_settings(base: Settings | None = None, /, **changes: Any) -> Settings:
    """Checked settings: `base` or the defaults, then `changes`. A new preset brings its method."""
    fields = msgspec.structs.asdict(base or Settings())
    if "preset" in changes and fields["method"] == PRESETS.get(fields["preset"]):
        fields["method"] = ""
    try:
        return msgspec.convert(fields | changes, Settings)
    except msgspec.ValidationError as error:
        raise InputError(f"bad setting: {error}") from None
