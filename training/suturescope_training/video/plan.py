"""Choosing the working resolution and the training crops from the labels, so that the user sets nothing."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from suturescope.arrays import Array
from suturescope.labels.survey import Survey

THINNEST_PX = 6
"""The thinnest class should be about this thick at the working resolution."""
SMALLEST_WORKING_PX, LARGEST_WORKING_PX = 336, 700
"""About 448x252 and 800x600. The larger still outruns the camera on two cores."""
MOST_ENLARGEMENT = 1.25
"""Enlarging adds no detail, but the network finds a thread of a few pixels better when it is a little wider."""


@dataclass(frozen=True, eq=False)
class Plan:
    working_px: int
    stride: Literal[1, 2]
    crop_px: int
    thickness_px: Array
    """Each class's typical thickness at the working resolution."""
    rarity: Array
    """How often a crop is aimed at each class."""

    @property
    def any_way_up(self) -> bool:
        """Thin things such as needles lie at any angle, while anatomy keeps roughly one."""
        return bool(self.thickness_px[1:].min() < 1.4 * THINNEST_PX)


def make_plan(survey: Survey) -> Plan:
    seen = np.array([each.thickness for each in survey.contents.values()]).T
    thickness = np.array([1.0 if np.isnan(values).all() else np.nanmedian(values) for values in seen])
    shares = np.mean([each.shares for each in survey.contents.values()], axis=0)
    native_px = float(np.median([np.sqrt(np.prod(item.entry.size)) for item in survey.contents]))
    thinnest = float(thickness[1:].min())
    working_px = max(
        64,
        round(
            min(MOST_ENLARGEMENT * native_px, np.clip(THINNEST_PX / thinnest, SMALLEST_WORKING_PX, LARGEST_WORKING_PX))
        ),
    )
    # A needle is told by its close surroundings, and an organ by its place in the whole scene.
    crop_px = int(min(np.clip(20 * thinnest * working_px, 160, 288), working_px + 31) // 32 * 32)
    rarity = np.where(shares > 0, np.maximum(shares, 1e-4) ** -0.5, 0)
    rarity[0] = 0
    return Plan(working_px, 1 if thinnest * working_px < 3.5 else 2, crop_px, thickness * working_px, rarity)
