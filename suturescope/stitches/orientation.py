"""One standard way up for a photo, so that its eight flips and quarter turns give exactly the same stitches."""

from dataclasses import dataclass

import cv2
import numpy as np

from suturescope.arrays import Picture, Points, Size, size_of


@dataclass(frozen=True)
class Orientation:
    size: Size
    mirror: tuple[bool, bool]
    """Whether x, and whether y, is reversed."""
    transpose: bool

    @classmethod
    def standard_for(cls, photo: Picture) -> "Orientation":
        """The one that makes a photo wider than high, and brightest towards the right and the bottom."""
        sums = (cv2.reduce(photo, axis, cv2.REDUCE_SUM, dtype=cv2.CV_32S).reshape(-1, 3).sum(axis=1) for axis in (0, 1))
        x, y = (int(line @ np.arange(1 - len(line), len(line), 2)) for line in sums)
        width, height = size_of(photo)
        return cls((width, height), (x < 0, y < 0), (height, abs(y)) > (width, abs(x)))

    def apply(self, photo: Picture) -> Picture:
        if any(self.mirror):
            photo = cv2.flip(photo, -1 if all(self.mirror) else int(self.mirror[0]))
        return cv2.transpose(photo) if self.transpose else photo

    def undo(self, points: Points) -> Points:
        points = points[:, ::-1] if self.transpose else points
        return np.where(self.mirror, self.size - points, points)
