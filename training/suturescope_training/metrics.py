"""Segmentation metrics, pooled over all the pixels of a set rather than averaged over its frames."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from suturescope.arrays import Array, Mask


def confusion(truth: Mask, predicted: Mask, classes: int) -> Array:
    """Pixel counts, with a row for each true class. Ignored pixels (255) fall outside it."""
    return cv2.calcHist([truth, predicted], [0, 1], None, [classes] * 2, [0, classes] * 2).astype(np.int64)


def scores(counts: Array, names: Sequence[str]) -> dict[str, Any]:
    """Dice and IoU for each class, their means with the background, and the generalised Dice score.

    A class absent from both truth and prediction has None and is left out of the means. The generalised score weights
    a class by 1 / volume², and by 0 where it is absent from the truth.
    """
    hits, volume = np.diag(counts).astype(float), counts.sum(axis=1).astype(float)
    both = volume + counts.sum(axis=0)
    if not both.any():
        return {
            "classes": {name: {"dice": None, "iou": None} for name in names},
            "miou": None,
            "mdice": None,
            "gds": None,
        }
    dice, iou = 2 * hits / np.maximum(both, 1), hits / np.maximum(both - hits, 1)
    weights = np.where(volume > 0, np.maximum(volume, 1) ** -2, 0)
    return {
        "classes": {
            name: {"dice": float(dice[n]), "iou": float(iou[n])} if both[n] else {"dice": None, "iou": None}
            for n, name in enumerate(names)
        },
        "miou": float(iou[both > 0].mean()),
        "mdice": float(dice[both > 0].mean()),
        "gds": float(2 * weights @ hits / (weights @ both)),
    }
