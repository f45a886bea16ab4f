"""What a rule says about one stitch or gap."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Quantity: TypeAlias = Literal["turn_deg", "tilt_deg", "bite", "aspect", "gap", "stitches"]


@dataclass(frozen=True)
class Reading:
    """A measured value, and the range that it could really lie in."""

    quantity: Quantity
    value: float
    low: float
    high: float

    def above(self, limit: float) -> "Verdict":
        # Rounding keeps a value that is exactly on the limit on the same side, however the photo is turned.
        return Verdict(self, limit, "above", self.low > limit, round(self.value, 5) > limit, self.high > limit)

    def below(self, limit: float) -> "Verdict":
        return Verdict(self, limit, "below", self.high < limit, round(self.value, 5) < limit, self.low < limit)


@dataclass(frozen=True)
class Verdict:
    """Whether a reading breaks a limit: whatever the noise (`certain`), as measured (`counted`), or at worst."""

    reading: Reading
    limit: float
    side: Literal["above", "below"]
    certain: bool
    counted: bool
    possible: bool

    def unless(self, excuse: "Verdict") -> "Verdict":
        certain, counted = self.certain and not excuse.possible, self.counted and not excuse.counted
        return Verdict(self.reading, self.limit, self.side, certain, counted, self.possible and not excuse.certain)


def worst(*verdicts: Verdict) -> Verdict:
    """Of several ways to make one error, the one that comes nearest to it."""
    return max(verdicts, key=lambda verdict: (verdict.certain, verdict.counted, verdict.possible))


@dataclass(frozen=True)
class Finding:
    """An error or, where `counted` is False, a near miss that measuring noise could make into one."""

    error: str
    stitches: tuple[int, ...]
    """Numbered from 1 along the line: one for a stitch, two for the gap between them, none for a missing stitch."""
    quantity: Quantity
    value: float
    side: Literal["above", "below"]
    limit: float
    counted: bool
    borderline: bool

    @property
    def subject(self) -> str:
        match self.stitches:
            case (number,):
                return f"stitch {number}"
            case (first, second):
                return f"gap {first}–{second}"
        return "missing stitch"
