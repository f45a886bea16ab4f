"""The needle in one mask: its arc, its ends, and how it meets the tissue. Lengths are in the mask's pixels."""

from dataclasses import dataclass

import cv2
import numpy as np

from suturescope.arrays import Array, Mask, Points
from suturescope.shapes import perpendicular, principal_axis

FEWEST_PIXELS = 12
TOUCHING_PX = 2.5
"""Between pixel centres, so a gap of one pixel between the two masks still counts as contact."""
EDGE_SMOOTHING_PX = 7.0


@dataclass(frozen=True, eq=False)
class Needle:
    pixels: Points
    ends: Points
    center: Array | None
    """The fitted circle's centre, or None for a needle that looks straight."""
    radius: float | None
    arc_deg: float | None

    @property
    def position(self) -> Array:
        return np.asarray(self.pixels.mean(axis=0))

    def direction_at(self, point: Array) -> Array:
        along = self.ends[1] - self.ends[0] if self.center is None else perpendicular(point - self.center)
        return np.asarray(along / max(np.hypot(*along), 1e-9))


@dataclass(frozen=True)
class Approach:
    distance: float
    contact: bool
    angle_deg: float | None
    """In contact: between the needle and the tissue's edge, with 90 for square on. None away from any edge."""


def find_needle(mask: Mask) -> Needle | None:
    """The largest piece of a needle mask, with the pieces near it that a grasper or the tissue may have cut off."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    if not width:
        return None
    _, pieces, boxes, middles = cv2.connectedComponentsWithStats(mask[y : y + height, x : x + width].view(np.uint8))
    largest = 1 + int(boxes[1:, cv2.CC_STAT_AREA].argmax())
    if boxes[largest, cv2.CC_STAT_AREA] < FEWEST_PIXELS:
        return None
    near = np.hypot(*(middles - middles[largest]).T) <= 1.5 * np.hypot(*boxes[largest, 2:4])
    near &= boxes[:, cv2.CC_STAT_AREA] >= FEWEST_PIXELS / 2
    near[0] = False
    rows, columns = np.nonzero(near[pieces])
    return fit_arc(np.column_stack([columns + x, rows + y]) + 0.5)


def fit_arc(pixels: Points) -> Needle:
    """Taubin's circle fit, which unlike plain least squares does not shrink a short arc."""
    middle, axis = pixels.mean(axis=0), principal_axis(pixels)
    offsets = pixels - middle
    along = offsets @ axis
    straight = Needle(pixels, middle + np.outer([along.min(), along.max()], axis), None, None, None)
    squares = (offsets**2).sum(axis=1)
    unit = 2 * np.sqrt(squares.mean())
    design = np.column_stack([(squares - squares.mean()) / unit, offsets])
    bend, *slope = np.linalg.eigh(design.T @ design)[1][:, 0]
    if abs(bend) < 1e-6:
        return straight
    center = -np.array(slope) * unit / (2 * bend)
    radius = float(np.sqrt(center @ center + squares.mean()))
    # A circle that is huge says nothing, and one no wider than the mask is thick is a blob and not an arc.
    if radius > 4 * np.ptp(along) or np.hypot(*(offsets - center).T).std() > 0.25 * radius:
        return straight
    turns = np.sort(np.arctan2(*(offsets - center).T[::-1]))
    openings = np.diff(turns, append=turns[0] + 2 * np.pi)
    limits = turns[[(openings.argmax() + 1) % len(turns), openings.argmax()]]
    ends = middle + center + radius * np.column_stack([np.cos(limits), np.sin(limits)])
    return Needle(pixels, ends, middle + center, radius, float(360 - np.degrees(openings.max())))


def approach(needle: Needle, tissue: Mask) -> Approach | None:
    """None where no tissue is in view."""
    outlines, _ = cv2.findContours(tissue.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    if not (outlines := [outline for outline in outlines if len(outline) >= FEWEST_PIXELS]):
        return None
    edge = np.concatenate(outlines).reshape(-1, 2) + 0.5
    # Only the edge points that could be the nearest are compared with every needle pixel.
    reach = np.hypot(*(edge - needle.position).T)
    edge = edge[reach <= reach.min() + 2 * np.hypot(*(needle.pixels - needle.position).T).max() + TOUCHING_PX]
    pixels, edge = (points[:: len(points) // 1500 + 1].astype(np.float32) for points in (needle.pixels, edge))
    distances = cv2.batchDistance(pixels, edge, cv2.CV_32F, K=1)[0].ravel()
    gap = max(float(distances.min()) - 1, 0.0)
    if distances.min() > TOUCHING_PX:
        return Approach(gap, False, None)
    return Approach(gap, True, _crossing_angle(needle, tissue, pixels[distances <= TOUCHING_PX]))


def _crossing_angle(needle: Needle, tissue: Mask, touching: Points) -> float | None:
    """The tissue's edge is read from its blurred mask, which smooths over the notch that the needle cuts in it."""
    margin = 3 * EDGE_SMOOTHING_PX
    x, y = low = np.maximum(touching.min(axis=0) - margin, 0).astype(int)
    right, bottom = (touching.max(axis=0) + margin).astype(int)
    blurred = cv2.GaussianBlur(tissue[y:bottom, x:right].astype(np.float32), (0, 0), EDGE_SMOOTHING_PX)
    if min(blurred.shape) < 2:
        return None
    columns, rows = (touching - low).astype(int).T
    slopes = np.stack(np.gradient(blurred)[::-1], axis=-1)[rows, columns]
    strength = np.hypot(*slopes.T) * EDGE_SMOOTHING_PX * np.sqrt(2 * np.pi)  # 1 on a straight edge.
    if strength.max() < 0.5:
        return None
    on_edge = strength >= 0.9 * strength.max()
    normal, heading = slopes[on_edge].mean(axis=0), needle.direction_at(touching[on_edge].mean(axis=0))
    return float(np.degrees(np.arctan2(abs(heading @ normal), abs(heading @ perpendicular(normal)))))
