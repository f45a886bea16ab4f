"""The five errors. Each rule passes a verdict on every stitch or gap that it covers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from suturescope.ali import readings
from suturescope.ali.anastomosis import Anastomosis
from suturescope.ali.findings import Reading, Verdict, worst
from suturescope.ali.thresholds import Thresholds

Verdicts: TypeAlias = Iterator[tuple[tuple[int, ...], Verdict]]

ROUNDEST_WITH_A_DIRECTION = 1.5


def _line_disruption(anastomosis: Anastomosis, limits: Thresholds) -> Verdicts:
    for number, turn in enumerate(readings.turns(anastomosis), 2):
        yield (number,), turn.above(limits.max_turn_deg)


def _oblique_stitch(anastomosis: Anastomosis, limits: Thresholds) -> Verdicts:
    for number, stitch in enumerate(anastomosis.stitches, 1):
        verdict = readings.tilt(anastomosis, stitch).above(limits.max_tilt_deg)
        if aspect := readings.aspect(anastomosis, stitch):
            verdict = verdict.unless(aspect.below(ROUNDEST_WITH_A_DIRECTION))
        if stitch.length:
            yield (number,), verdict


def _wide_bite(anastomosis: Anastomosis, limits: Thresholds) -> Verdicts:
    for number, stitch in enumerate(anastomosis.stitches, 1):
        yield (number,), readings.bite(anastomosis, stitch).above(limits.max_bite)


def _partial_thickness(anastomosis: Anastomosis, limits: Thresholds) -> Verdicts:
    for number, stitch in enumerate(anastomosis.stitches, 1):
        short, aspect = readings.bite(anastomosis, stitch).below(limits.min_bite), readings.aspect(anastomosis, stitch)
        yield (number,), worst(short, aspect.below(limits.min_aspect)) if aspect else short
    found = len(anastomosis.stitches)
    for _ in range(anastomosis.missing):
        yield (), Reading("stitches", found, found, found).below(anastomosis.expected)


def _unequal_spacing(anastomosis: Anastomosis, limits: Thresholds) -> Verdicts:
    for number, gap in enumerate(readings.gaps(anastomosis), 1):
        yield (number, number + 1), worst(gap.below(limits.min_gap), gap.above(limits.max_gap))


@dataclass(frozen=True)
class Rule:
    title: str
    ali_number: int
    """Its number among the ten errors of the full index."""
    meaning: str
    judge: Callable[[Anastomosis, Thresholds], Verdicts]


RULES = {
    "line_disruption": Rule("Line disruption", 1, "The row of stitches bends sharply.", _line_disruption),
    "oblique_stitch": Rule("Oblique stitch", 3, "A stitch does not cross the line squarely.", _oblique_stitch),
    "wide_bite": Rule("Wide bite", 4, "A stitch takes in too much of the wall.", _wide_bite),
    "partial_thickness": Rule(
        "Partial thickness", 5, "A stitch barely shows inside, or not at all.", _partial_thickness
    ),
    "unequal_spacing": Rule("Unequal spacing", 6, "Two neighbours are too close or too far apart.", _unequal_spacing),
}
