"""Labelled frames at the working resolution, kept in a temporary file so that they need not fit in memory."""

from collections.abc import Iterable
from dataclasses import dataclass
from tempfile import TemporaryFile

import numpy as np

from suturescope.arrays import Mask, Picture, Points
from suturescope.labels.mask_files import IGNORED

ANCHORS_PER_CLASS = 24


@dataclass(frozen=True, eq=False)
class LabelledFrame:
    picture: Picture
    mask: Mask
    anchors: dict[int, Points]
    """A few points of each class that is present, for crops to aim at."""


def cache_frames(pairs: Iterable[tuple[Picture, Mask]]) -> list[LabelledFrame]:
    places = []
    with TemporaryFile() as file:
        for picture, mask in pairs:
            places.append((file.tell(), mask.shape, _anchors(mask)))
            file.write(picture.tobytes() + mask.tobytes())
        file.flush()
        data = np.asarray(np.memmap(file, mode="r"))
    frames = []
    for start, (height, width), anchors in places:
        picture, mask = np.split(data[start : start + 4 * height * width], [3 * height * width])
        frames.append(LabelledFrame(picture.reshape(height, width, 3), mask.reshape(height, width), anchors))
    return frames


def _anchors(mask: Mask) -> dict[int, Points]:
    marked = np.flatnonzero((mask > 0) & (mask != IGNORED))
    classes = mask.ravel()[marked]
    anchors = {}
    for number in np.flatnonzero(np.bincount(classes)).tolist():
        own = marked[classes == number]
        rows, columns = np.divmod(own[np.linspace(0, len(own) - 1, ANCHORS_PER_CLASS).astype(int)], mask.shape[1])
        anchors[number] = np.column_stack([columns, rows])
    return anchors
