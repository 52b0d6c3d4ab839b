"""What became of a replay's input."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Final

from stream_devig.messages import Rejected

_ADVICE_FIRST: Final = ("wrong_format", "wrong_odds_format")


@dataclass
class Summary:
    accepted: int = 0
    late: int = 0
    duplicate: int = 0
    ticks: int = 0
    refused: Counter[str] = field(default_factory=Counter)
    partly_refused: Counter[str] = field(default_factory=Counter)
    examples: dict[tuple[str, bool], str] = field(default_factory=dict)
    skipped: Counter[str] = field(default_factory=Counter)
    snapshots: Counter[str] = field(default_factory=Counter)
    alerts: Counter[str] = field(default_factory=Counter)
    solver_failures: int = 0

    def count(self, rejected: Rejected) -> None:
        (self.partly_refused if rejected.partial else self.refused)[rejected.code] += 1
        key = rejected.code, rejected.partial
        if key not in self.examples:
            self.examples[key] = printable(f"{rejected.position}: {rejected.reason}")

    def failure(self) -> str | None:
        """Why nothing could be read, if nothing could."""
        if self.accepted or self.late or self.duplicate:
            return None
        if self.examples:
            first = min(self.examples, key=lambda key: key[0] not in _ADVICE_FIRST)
            return f"nothing could be read. {self.examples[first]}"
        if self.skipped.total():
            return f"nothing could be read: all was skipped ({_listed(self.skipped)})"
        return "nothing could be read: the input holds no odds or scores"

    def describe(self, seconds: float) -> str:
        updates = self.accepted + self.late + self.duplicate
        lines = [
            f"{self.accepted:,} updates accepted, {self.late:,} late, "
            f"{self.duplicate:,} duplicate, {self.refused.total():,} refused in {seconds:.1f} s "
            f"({updates / max(seconds, 1e-9):,.0f} updates/s)"
        ]
        for (code, partial), example in self.examples.items():
            count = (self.partly_refused if partial else self.refused)[code]
            label = "refused in part" if partial else "refused"
            lines.append(f"{label}: {count:,} {code}, first at {example}")
        for label, counts in (
            ("skipped", self.skipped),
            ("snapshots", self.snapshots),
            ("alerts raised", self.alerts),
        ):
            if counts.total():
                lines.append(f"{label}: {_listed(counts)}")
        if self.ticks:
            lines.append(f"ticks from a worker: {self.ticks:,}")
        if self.solver_failures:
            lines.append(f"solver failures: {self.solver_failures:,} (no price was published)")
        return "\n".join(lines)


def printable(text: str) -> str:
    """A feed's text, unable to drive the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.most_common() if count)
