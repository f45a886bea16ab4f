"""Grading the stitches that a model finds."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from suturescope.arrays import Picture, Points, size_of
from suturescope.errors import InputError, MissingExtraError
from suturescope.labels.dataset import Dataset, Item
from suturescope.labels.names import STITCH
from suturescope.models.folder import Model
from suturescope.reports.pages import fit_within
from suturescope.shapes import Specimen, outline_to_mask
from suturescope.stitches.detection import detect


@dataclass(frozen=True)
class Grade:
    truth: Specimen
    found: Specimen
    confidences: tuple[float, ...]


class StitchGrader:
    def __init__(self, model: Model, dataset: Dataset) -> None:
        if dataset.class_id(STITCH) is None:
            raise InputError(
                f"none of the classes {dataset.classes[1:]} is a stitch; name it with --class-map NAME=stitch"
            )
        self._model, self._dataset = model, dataset
        self.notes: list[str] = []

    def grade(self, item: Item) -> Grade:
        picture = item.picture()
        detection = detect(picture, self._model)
        return Grade(self._dataset.specimen(item, picture), detection.specimen, detection.confidences)

    def pool(self, grades: Sequence[Grade], in_full: bool) -> dict[str, Any]:
        return stitch_figures(grades, in_full)

    def badness(self, grade: Grade) -> float:
        return len(grade.truth.stitches) + len(grade.found.stitches) - 2 * len(end_errors(grade))

    def picture(self, item: Item) -> Picture:
        grade, small = self.grade(item), fit_within(item.picture(), 440)
        views = [small.copy(), small.copy()]
        for view, specimen in zip(views, (grade.truth, grade.found), strict=True):
            for stitch in specimen.stitches:
                points = stitch.points * np.divide(size_of(small), specimen.size)
                cv2.polylines(view, [points.astype(np.int32)], not stitch.traced, (0, 229, 255))
        return np.hstack(views)


def stitch_figures(grades: Sequence[Grade], with_precision: bool = True) -> dict[str, Any]:
    """Counts and end-point error, and average precision too where every stitch is labelled by its outline."""
    errors = [error for grade in grades for error in end_errors(grade)]
    labelled = [stitch for grade in grades for stitch in grade.truth.stitches]
    found = sum(len(grade.found.stitches) for grade in grades)
    figures = {
        "count_accuracy": float(np.mean([len(grade.truth.stitches) == len(grade.found.stitches) for grade in grades])),
        "recall": len(errors) / len(labelled) if labelled else None,
        "precision": len(errors) / found if found else None,
        "end_error_px": float(np.mean(errors)) if errors else None,
    }
    if with_precision and labelled and not any(stitch.traced for stitch in labelled):
        figures |= _average_precision(grades)
    return figures


def end_errors(grade: Grade) -> list[float]:
    """For each labelled stitch that was found, the mean distance between their ends. The closest pairs match first."""

    def apart(first: Points, second: Points) -> float:
        return float(min(np.hypot(*(first - ends).T).mean() for ends in (second, second[::-1])))

    pairs = sorted(
        (apart(labelled.rectangle.ends, found.rectangle.ends), row, column)
        for row, labelled in enumerate(grade.truth.stitches)
        for column, found in enumerate(grade.found.stitches)
    )
    matches: dict[int, int] = {}
    errors = []
    for distance, row, column in pairs:
        if row not in matches and column not in matches.values() and distance <= grade.truth.stitches[row].length / 2:
            matches[row] = column
            errors.append(distance)
    return errors


def _average_precision(grades: Sequence[Grade]) -> dict[str, float]:
    try:
        from pycocotools import mask as coco_mask
        from pycocotools.coco import COCO
        from pycocotools.cocoeval import COCOeval
    except ImportError as error:
        raise MissingExtraError("average precision", "train") from error

    def as_coco(specimens: list[Specimen], confidences: list[Sequence[float]]) -> Any:
        annotations: list[dict[str, Any]] = []
        for image, (specimen, scores) in enumerate(zip(specimens, confidences, strict=True)):
            for stitch, score in zip(specimen.stitches, scores, strict=True):
                runs = coco_mask.encode(np.asfortranarray(outline_to_mask(stitch.points, specimen.size), np.uint8))
                shape = {
                    "segmentation": runs,
                    "area": coco_mask.area(runs),
                    "bbox": coco_mask.toBbox(runs),
                    "score": score,
                }
                annotations.append(
                    {"id": len(annotations) + 1, "image_id": image, "category_id": 1, "iscrowd": 0, **shape}
                )
        images = [{"id": image, "width": each.size[0], "height": each.size[1]} for image, each in enumerate(specimens)]
        coco = COCO()
        coco.dataset = {"images": images, "annotations": annotations, "categories": [{"id": 1}]}
        coco.createIndex()
        return coco

    figures: dict[str, float] = {}
    with redirect_stdout(io.StringIO()):
        truth = as_coco([grade.truth for grade in grades], [[1.0] * len(grade.truth.stitches) for grade in grades])
        found = as_coco([grade.found for grade in grades], [grade.confidences for grade in grades])
        for name, kind in (("mask", "segm"), ("box", "bbox")):
            comparison = COCOeval(truth, found, kind)
            comparison.evaluate()
            comparison.accumulate()
            comparison.summarize()
            figures |= {f"{name}_ap": float(comparison.stats[0]), f"{name}_ap50": float(comparison.stats[1])}
    return figures
