"""Views: the turned and scaled windows through which a network sees a photo, in training and in use alike."""

from dataclasses import dataclass

import cv2
import numpy as np

from suturescope.arrays import Array, Picture, Points, Size, size_of
from suturescope.shapes import frame_corners, perpendicular, principal_axis

NETWORK_STRIDE = 32


@dataclass(frozen=True, eq=False)
class View:
    """A window of `size` pixels centred on the photo's point `center`. `basis` takes photo offsets to view offsets."""

    center: Array
    basis: Array
    size: Size

    @classmethod
    def covering(cls, points: Points, scale: float, axis: Array | None = None) -> "View":
        """The smallest view that holds `points`, magnified by `scale`, with `axis` running left to right."""
        basis = scale * (np.eye(2) if axis is None else np.array([axis, perpendicular(axis)]))
        turned = points @ basis.T
        low, high = turned.min(axis=0), turned.max(axis=0)
        width, height = np.maximum(np.ceil((high - low) / NETWORK_STRIDE - 1e-6), 2).astype(int) * NETWORK_STRIDE
        return cls(np.linalg.solve(basis, (low + high) / 2), basis, (int(width), int(height)))

    @classmethod
    def overview(cls, size: Size, side_px: float) -> "View":
        """A whole photo, with about as many pixels as a square of `side_px`."""
        return cls.covering(frame_corners(size), overview_scale(size, side_px))

    @property
    def scale(self) -> float:
        return float(np.sqrt(abs(np.linalg.det(self.basis))))

    def from_photo(self, points: Points) -> Points:
        moved: Points = (points - self.center) @ self.basis.T + np.divide(self.size, 2)
        return moved

    def to_photo(self, points: Points) -> Points:
        moved: Points = (points - np.divide(self.size, 2)) @ np.linalg.inv(self.basis).T + self.center
        return moved

    def render(self, photo: Picture, fill: tuple[int, ...] = (0, 0, 0)) -> Picture:
        """What the view shows of a photo, with `fill` beyond the photo's edge."""
        corners = self.to_photo(frame_corners(self.size))
        low = np.clip(np.floor(corners.min(axis=0)) - 2, 0, np.subtract(size_of(photo), 1)).astype(int)
        high = np.clip(np.ceil(corners.max(axis=0)) + 2, low + 1, size_of(photo)).astype(int)
        part = photo[low[1] : high[1], low[0] : high[0]]
        # Sampling alone would skip over a thin thread, so a large reduction averages first.
        if (step := min(int(1 / self.scale + 0.4), *part.shape[:2])) > 1:
            part = part[: part.shape[0] // step * step, : part.shape[1] // step * step]
            part = cv2.resize(part, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
        step = max(step, 1)
        first_pixel = self.from_photo(low + step / 2) - 0.5
        return cv2.warpAffine(part, np.column_stack([self.basis * step, first_pixel]), self.size, borderValue=fill)


def overview_scale(size: Size, side_px: float) -> float:
    # A long strip is a tight crop, whose stitches are large already: its length limits the scale, not its area.
    return float(min(side_px / np.sqrt(size[0] * size[1]), 1.5 * side_px / max(size)))


def row_of(centers: Points) -> tuple[Array, float]:
    """The direction of a row of two or more stitches, and their typical distance apart along it."""
    axis = principal_axis(centers)
    gaps = np.sort(np.diff(np.sort(centers @ axis)))
    trim = len(gaps) // 4
    return axis, max(float(gaps[trim : len(gaps) - trim].mean()), 1.0)
