"""What the engine tells its caller besides snapshots and alerts."""

from typing import Final, Literal

from msgspec import Struct

from stream_devig.errors import Refused
from stream_devig.messages import Alert, Snapshot

RESIDUAL_BUCKETS: Final = (0.001, 0.0025, 0.005, 0.0075, 0.01, 0.015, 0.02, 0.03, 0.05)


class Receipt(Struct, frozen=True):
    """What became of one update. Only `accepted` and `tick` change state.

    With any other outcome than `refused`, a `refusal` is of a part of the update.
    """

    outcome: Literal["accepted", "late", "duplicate", "refused", "tick"]
    refusal: Refused | None = None


ACCEPTED: Final = Receipt("accepted")
TICKED: Final = Receipt("tick")


def failed(error: Exception) -> Receipt:
    """A bug costs one update, and is the `__cause__` of its refusal."""
    if isinstance(error, Refused):
        return Receipt("refused", error.with_traceback(None))
    refusal = Refused("internal_error", "stream-devig failed on this record: please report it")
    refusal.__cause__ = error
    return Receipt("refused", refusal)


class Output(Struct):
    """The result of `Engine.process`. Each refusal comes with its update's index."""

    snapshots: list[Snapshot]
    alerts: list[Alert]
    refusals: list[tuple[int, Refused]]


class Stats(Struct):
    """Work done since the last `Engine.take_stats`."""

    fits: int
    solver_steps: int
    solver_restarts: int
    solver_rescues: int
    solver_failures: int
    other_period_markets: int
    residual_counts: list[int]
    """Fits by RMSE: one count for each of `RESIDUAL_BUCKETS` and one beyond, not cumulative."""
    residual_sum: float
