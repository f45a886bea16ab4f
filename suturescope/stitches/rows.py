"""Which marks belong to one row."""

import numpy as np

from suturescope.arrays import Points
from suturescope.shapes import perpendicular
from suturescope.stitches.maps import Core
from suturescope.stitches.view import row_of

MOST_CORES = 80
"""More marks than this are a pattern and not a row, and are not looked into."""


def centers_of(cores: list[Core]) -> Points:
    return np.array([core.center for core in cores]).reshape(-1, 2)


def in_line(cores: list[Core], row: list[Core]) -> list[Core]:
    """The cores that belong to a row: within a gap and a half of its line, and not far past its ends."""
    centers = centers_of(row)
    axis, gap = row_of(centers)
    along, across = ((centers_of(cores) - centers.mean(axis=0)) @ np.array([axis, perpendicular(axis)]).T).T
    ends = (centers - centers.mean(axis=0)) @ axis
    near = (np.abs(across) < 1.5 * gap) & (along > ends.min() - 4 * gap) & (along < ends.max() + 4 * gap)
    return [core for core, is_near in zip(cores, near, strict=True) if is_near or core in row]


def in_row(cores: list[Core]) -> list[Core]:
    """Drop up to two marks that lie far from the row of all the others."""
    for _ in range(2):
        if not 4 < len(cores) <= MOST_CORES:
            break
        strays = [core for core in cores if core not in in_line([core], [each for each in cores if each is not core])]
        if not strays:
            break
        middle = np.median(centers_of(cores), axis=0)
        stray = min(strays, key=lambda core: (core.confidence > 0.9, -np.hypot(*(core.center - middle))))
        cores = [core for core in cores if core is not stray]
    return cores
