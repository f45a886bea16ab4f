"""How the whole scene moved between two frames, so that a camera move is not taken for the needle's."""

from dataclasses import dataclass

import cv2
import numpy as np

from suturescope.arrays import Array, Mask, Picture

REDUCTION = 3
FEWEST_POINTS = 8


@dataclass(frozen=True, eq=False)
class Backdrop:
    """A small grey copy of a frame, and a grid of points on it that are not on anything being handled."""

    grey: Array
    points: Array

    @classmethod
    def of(cls, working: Picture, moving: Mask) -> "Backdrop":
        grey = cv2.cvtColor(working, cv2.COLOR_RGB2GRAY)
        height, width = (max(1, side // REDUCTION) for side in grey.shape)
        small = cv2.resize(
            grey[: height * REDUCTION, : width * REDUCTION], (width, height), interpolation=cv2.INTER_AREA
        )
        x, y = (
            grid.ravel()
            for grid in np.meshgrid(np.linspace(0.08, 0.92, 9) * width, np.linspace(0.08, 0.92, 7) * height)
        )
        still = ~moving[
            (y * REDUCTION).astype(int).clip(max=len(moving) - 1),
            (x * REDUCTION).astype(int).clip(max=moving.shape[1] - 1),
        ]
        return cls(small, np.column_stack([x, y])[still].astype(np.float32))


def carried_by_camera(point: Array, before: Backdrop, after: Backdrop) -> Array | None:
    """Where a point that stood still in the scene would be now. None if the scene could not be followed."""
    if len(before.points) < FEWEST_POINTS:
        return None
    moved, followed, _ = cv2.calcOpticalFlowPyrLK(
        before.grey, after.grey, before.points, before.points.copy(), winSize=(15, 15), maxLevel=2
    )
    followed = followed.ravel() == 1
    if followed.sum() < FEWEST_POINTS:
        return None
    motion, agreeing = cv2.estimateAffinePartial2D(before.points[followed], moved[followed], ransacReprojThreshold=0.5)
    if motion is None or agreeing.mean() < 0.35:
        return None
    return np.asarray((motion @ [*(point / REDUCTION - 0.5), 1] + 0.5) * REDUCTION)
