"""Masks as run lengths, row by row: the form in which they are stored and sent."""

from dataclasses import dataclass

import numpy as np

from suturescope.arrays import Array, Mask, Size, size_of
from suturescope.errors import InputError
from suturescope.media.photo import MOST_PIXELS


@dataclass(frozen=True, eq=False)
class Runs:
    """`lengths[i]` pixels of class `values[i]`, from the top left. [[0, 0, 2], [2, 2, 0]] is 0, 2, 0 for 2, 3, 1."""

    size: Size
    values: Array
    lengths: Array

    @classmethod
    def of(cls, mask: Array) -> "Runs":
        flat = mask.ravel()
        starts = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1])
        return cls(size_of(mask), flat[starts], np.diff(starts, append=len(flat)))

    def mask(self) -> Mask:
        pixels = self.size[0] * self.size[1]
        if (
            len(self.values) != len(self.lengths)
            or self.lengths.min(initial=0) < 0
            or not self.lengths.sum() == pixels <= MOST_PIXELS
        ):
            raise InputError("a mask's run lengths don't add up to its size")
        return np.repeat(self.values.astype(np.uint8), self.lengths).reshape(self.size[::-1])

    def areas(self, classes: int) -> list[int]:
        return [int(area) for area in np.bincount(self.values, self.lengths, classes)]
