"""Grading a segmentation model's masks."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from suturescope.arrays import Array, Mask, Picture
from suturescope.errors import InputError
from suturescope.labels.dataset import Dataset, Item
from suturescope.labels.names import class_key
from suturescope.models.folder import Model
from suturescope.reports.sheet import thumbnail
from suturescope.segmentation.prediction import segment_picture
from suturescope_training.metrics import confusion, scores


class MaskGrader:
    """Classes are matched by name. One that the model or the labels lack counts as background."""

    def __init__(self, model: Model, dataset: Dataset) -> None:
        self._model, self._names = model, model.card.classes
        self._to_model, self._shared = np.zeros(256, np.uint8), np.zeros(256, np.uint8)
        self._to_model[255] = 255
        for number, name in enumerate(self._names[1:], 1):
            if theirs := dataset.class_id(class_key(name)):
                self._to_model[theirs] = self._shared[number] = number
        if not self._shared.any():
            raise InputError(
                f"the model's classes {self._names[1:]} and the labels' {dataset.classes[1:]} have none in common"
            )
        unshared = [name for n, name in enumerate(dataset.classes) if n and not self._to_model[n]]
        unshared += [name for n, name in enumerate(self._names) if n and not self._shared[n]]
        self.notes = [f"Counted as background, since only one side has them: {', '.join(unshared)}"] if unshared else []

    def grade(self, item: Item) -> Array:
        return confusion(*self._masks(item)[1:], len(self._names))

    def pool(self, grades: Sequence[Array], in_full: bool) -> dict[str, Any]:
        return scores(np.sum(grades, axis=0), self._names)

    def badness(self, grade: Array) -> float:
        """Each foreground class counts alike, and a few stray pixels count for little."""
        both = (grade.sum(axis=0) + grade.sum(axis=1))[1:]
        return float(((both - 2 * np.diag(grade)[1:]) / (both + 0.0005 * grade.sum() + 1)).sum())

    def picture(self, item: Item) -> Picture:
        picture, *masks = self._masks(item)
        return np.hstack([thumbnail(picture, mask) for mask in masks])

    def _masks(self, item: Item) -> tuple[Picture, Mask, Mask]:
        picture, truth = item.pair()
        return picture, cv2.LUT(truth, self._to_model), cv2.LUT(segment_picture(self._model, picture), self._shared)
