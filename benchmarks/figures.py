"""A measured figure beside its target."""

import math
from dataclasses import dataclass


@dataclass
class Figure:
    name: str
    value: float
    shown_as: str
    at_most: float = math.inf
    at_least: float = -math.inf

    @property
    def met(self) -> bool:
        return self.at_least <= self.value <= self.at_most

    def __str__(self) -> str:
        bounds = (("at most", self.at_most), ("at least", self.at_least))
        target = ", ".join(f"{w} {b:{self.shown_as}}" for w, b in bounds if math.isfinite(b))
        verdict = "" if self.met else " MISSED"
        return f"| {self.name} | {self.value:{self.shown_as}} | {target}{verdict} |"
