"""What a labelling tool's export holds, whatever its format."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

import cv2
import numpy as np

from suturescope.arrays import Array, Mask, Points, Size
from suturescope.errors import InputError
from suturescope.media.photo import MOST_PIXELS
from suturescope.shapes import frame_corners, line_to_outline, mask_to_outline, outline_to_mask

LINE_WIDTH_SHARE = 0.004
"""A line has no width, so in a mask it gets this share of the picture's diagonal."""


@dataclass(frozen=True, eq=False)
class Region:
    """One object, as one or more polygons."""

    label: str
    polygons: tuple[Points, ...]
    upright_box: bool = False
    """True for a box that was not turned to fit, which says nothing of a stitch's angle."""

    def mask(self, size: Size) -> Mask:
        return np.asarray(np.any([outline_to_mask(polygon, size) for polygon in self.polygons], axis=0))

    def outline(self) -> Points:
        if len(self.polygons) == 1:
            return self.polygons[0]
        points = np.concatenate(self.polygons)
        return np.take(points, cv2.convexHull(points.astype(np.float32), returnPoints=False).ravel().astype(int), 0)


@dataclass(frozen=True, eq=False)
class Line:
    label: str
    points: Points

    def mask(self, size: Size) -> Mask:
        width = max(2.0, LINE_WIDTH_SHARE * float(np.hypot(*size)))
        segments = [self.points[index : index + 2] for index in range(len(self.points) - 1)]
        return Region(self.label, tuple(line_to_outline(segment, width) for segment in segments)).mask(size)


@dataclass(frozen=True, eq=False)
class Brush:
    """A run-length mask over the box at `corner`. Runs alternate, outside first, by rows ("C") or columns ("F")."""

    label: str
    runs: Array
    corner: tuple[int, int]
    box: Size
    order: Literal["C", "F"]

    def __post_init__(self) -> None:
        pixels = self.box[0] * self.box[1]
        if min(self.box) < 1 or pixels > MOST_PIXELS:
            raise InputError(f"a mask of {self.box[0]}x{self.box[1]} pixels is empty or too large")
        if not len(self.runs) or self.runs.min() < 0 or self.runs.max() > pixels or self.runs.sum() != pixels:
            raise InputError(f"a mask's run lengths don't add up to its {self.box[0]}x{self.box[1]} pixels")

    @property
    def is_empty(self) -> bool:
        return not self.runs[1::2].any()

    def _patch(self) -> Mask:
        return np.repeat(np.arange(len(self.runs)) % 2 == 1, self.runs).reshape(self.box[::-1], order=self.order)

    def mask(self, size: Size) -> Mask:
        shift = np.array([[1, 0, self.corner[0]], [0, 1, self.corner[1]]], float)
        return cv2.warpAffine(self._patch().astype(np.uint8), shift, size, flags=cv2.INTER_NEAREST) > 0

    def outline(self) -> Points:
        return mask_to_outline(self._patch()) + self.corner


@dataclass(frozen=True)
class Locator:
    """A point, a skeleton or the like. It says where an object is and not its shape."""

    label: str


Mark: TypeAlias = Region | Line | Brush | Locator


def turned_box(center: Array, size: Array, degrees: float) -> Points:
    """The corners of a box turned clockwise about its centre."""
    return turned((frame_corners((1, 1)) - 0.5) * size, degrees) + center


def turned(points: Points, degrees: float) -> Points:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.asarray(points @ np.array([[cos, sin], [-sin, cos]]))


@dataclass(frozen=True, eq=False)
class Entry:
    """One picture of an export. Its labels are `marks`, lowest first, or a picture in `mask_file`."""

    name: str
    size: Size
    marks: tuple[Mark, ...] = ()
    mask_file: Path | None = None
    frame: int | None = None
    """Its number in the source video, counted from 0."""
    case: str | None = None
    """For a video's frame, the name of the video."""
    subset: str = ""
    blank_is_unlabelled: bool = False
    """True where the tool writes a mask file for every picture, labelled or not."""


@dataclass(frozen=True)
class MaskCoding:
    """How an export's mask files give each pixel's label. With neither field set, a pixel's value is its number."""

    colours: tuple[tuple[int, ...], ...] = ()
    binary: bool = False
    """One class, drawn white on black."""


@dataclass(frozen=True, eq=False)
class Export:
    labels: tuple[str, ...]
    entries: tuple[Entry, ...]
    mask_coding: MaskCoding = MaskCoding()
