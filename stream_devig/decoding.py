"""One record's bytes to an `Update`, or a refusal that names the cause."""

import re
from itertools import accumulate
from typing import Any, Final

import msgspec

from stream_devig import limits
from stream_devig.errors import Refused
from stream_devig.messages import LATEST_TIME, Market, Update, to_datetime, to_millis

_decode: Final = msgspec.json.Decoder(Update).decode
_decode_loosely: Final = msgspec.json.Decoder(float_hook=float).decode
_STRING: Final = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)
_NOT_BRACKETS: Final = bytes(set(range(256)) - set(b"[]{}"))
# As milliseconds these are the first months of 1970; as seconds, the years 2001 to 2286.
_EPOCH_SECONDS: Final = range(10**9, 10**10)


class UnreadableMarket(Market):
    """Stands in for a market of the wrong shape, so that the update keeps its good ones."""

    reason: str = ""


def decode_update(payload: bytes, now_ms: int) -> Update:
    """Decode one record. `now_ms` is the record's own time, or the clock where it has none.

    The result's `ts` is in epoch milliseconds. Raises `Refused`.
    """
    if len(payload) > 2 * limits.NESTING:
        _check_size(payload)
    try:
        update = _decode(payload)
    except msgspec.DecodeError, UnicodeDecodeError:
        update = convert_update(_parse(payload))
    check_time(update, now_ms)
    return update


def check_time(update: Update, now_ms: int) -> None:
    """Put `ts` in epoch milliseconds, refusing a time that would expire every honest quote."""
    ts = update.ts
    if not isinstance(ts, int):
        ts = update.ts = to_millis(ts)
    if ts > now_ms + limits.FUTURE_MS:
        raise Refused(
            "future_timestamp",
            f"ts is over an hour in the future (the time was {to_datetime(now_ms):%FT%TZ})",
        )
    if ts < _EPOCH_SECONDS.stop:
        _check_range("ts", ts)
    if update.kickoff is not None:
        _check_range("kickoff", to_millis(update.kickoff))


def _check_range(name: str, millis: int) -> None:
    if millis in _EPOCH_SECONDS or not 0 <= millis <= LATEST_TIME:
        raise Refused(
            "bad_timestamp", f"{name} is not between 1971 and 2200: send epoch milliseconds"
        )


def convert_update(fields: object) -> Update:
    """Build an `Update` from parsed JSON as people write it: numbers may be in strings."""
    if not isinstance(fields, dict):
        raise Refused("bad_field", f"an update is a JSON object, not {type(fields).__name__}")
    try:
        return msgspec.convert(fields, Update)
    except msgspec.ValidationError, UnicodeError:
        pass  # Untidy, or with a bad market among good ones.
    fields = {name: _tidy(name, value) for name, value in fields.items() if value is not None}
    markets = fields.pop("markets", [])
    if not isinstance(markets, list | tuple):
        raise Refused("bad_field", "markets must be an array")
    if len(markets) > limits.MARKETS_PER_UPDATE:
        raise Refused("too_many_markets", f"over {limits.MARKETS_PER_UPDATE} markets in an update")
    try:
        update = msgspec.convert(fields, Update, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise Refused("bad_field", _brief(error)) from None
    update.markets = [convert_market(market) for market in markets]
    return update


def convert_market(fields: object) -> Market:
    """Build a `Market` from parsed JSON, or an `UnreadableMarket` that says why not."""
    if isinstance(fields, Market):
        return fields
    if isinstance(fields, dict):
        if fields.keys() == {"unreadable"}:  # as `ingest` passes one on
            return UnreadableMarket("", reason=_brief(fields["unreadable"]))
        fields = {name: _tidy(name, value) for name, value in fields.items() if value is not None}
    try:
        return msgspec.convert(fields, Market, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        return UnreadableMarket("", reason=_brief(error))


def _tidy(name: str, value: Any) -> Any:
    if name in ("odds", "lay") and isinstance(value, dict):
        return {selection: odds for selection, odds in value.items() if odds is not None}
    if name in ("ts", "kickoff") and isinstance(value, float) and abs(value) < 2**63:
        return int(value)
    if name == "line" and isinstance(value, str):
        return value.strip().removeprefix("+")
    if name == "phase" and isinstance(value, str):
        return value.lower()
    return value


def _parse(payload: bytes) -> object:
    try:
        return _decode_loosely(payload.decode("utf-8-sig"))
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Refused("malformed_json", f"not valid JSON: {_brief(error)}") from None


def _check_size(payload: bytes) -> None:
    if len(payload) > limits.RECORD_BYTES:
        raise Refused("too_large", f"record of {len(payload)} bytes is over {limits.RECORD_BYTES}")
    if payload.count(b"{") + payload.count(b"[") > limits.NESTING:
        brackets = _STRING.sub(b"", payload).translate(None, _NOT_BRACKETS)
        depths = accumulate(1 if bracket in b"[{" else -1 for bracket in brackets)
        if any(depth > limits.NESTING for depth in depths):
            raise Refused("too_deep", f"JSON nested over {limits.NESTING} levels deep")


def _brief(error: object) -> str:
    # Validation errors can quote a whole offending value.
    return str(error)[:300].encode(errors="replace").decode()
