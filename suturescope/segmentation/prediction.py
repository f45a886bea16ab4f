"""One frame through a segmentation model."""

from dataclasses import dataclass

import cv2
import numpy as np

from suturescope.arrays import Array, Mask, Picture
from suturescope.models.folder import Model
from suturescope.segmentation.framing import Framing, pad_for_network


@dataclass(frozen=True, eq=False)
class Segmented:
    mask: Mask
    """Class ids, at the size of the picture given."""
    logits: Array
    look: Array

    @property
    def doubt(self) -> float:
        """The share of the marked pixels, or nearly marked ones, whose class is a close call."""
        second, best = np.sort(self.logits, axis=0)[-2:]
        close = best - second < 1.5
        return float(close.sum() / max((close | (best > self.logits[0])).sum(), 1))


def predict(model: Model, working: Picture) -> Segmented:
    """Segment a picture that is already at the model's working size."""
    logits, look = model.engine(pad_for_network(working))
    height, width = working.shape[:2]
    stride = model.card.stride
    mask = np.zeros((height, width), np.uint8)
    best = np.zeros((height, width), np.float32)
    # Against the background, most classes win in a small window or nowhere, and only that window is enlarged.
    for number, margin in enumerate(logits[1:] - logits[0], 1):
        x, y, columns, rows = cv2.boundingRect((margin > 0).view(np.uint8))
        if columns:
            left, top = max(x - 1, 0), max(y - 1, 0)
            window = np.s_[top * stride : (y + rows + 1) * stride, left * stride : (x + columns + 1) * stride]
            part = cv2.resize(margin[top : y + rows + 1, left : x + columns + 1], None, fx=stride, fy=stride)
            part = part[: mask[window].shape[0], : mask[window].shape[1]]
            np.copyto(mask[window], number, where=part > best[window])
            np.maximum(best[window], part, out=best[window])
    return Segmented(mask, logits, look)


def segment_picture(model: Model, picture: Picture) -> Mask:
    """The class of each pixel of a picture that stands alone."""
    assert model.card.video
    framing = Framing.of(picture, model.card.video.working_px)
    return framing.restore_mask(predict(model, framing.shrink(picture)).mask)
