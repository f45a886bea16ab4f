"""Whether a detection is an opened anastomosis, seen well enough to score."""

from statistics import median

import numpy as np

from suturescope.ali.anastomosis import FEWEST_STITCHES
from suturescope.errors import NotScorableError
from suturescope.shapes import perpendicular
from suturescope.stitches.detection import Detection
from suturescope.stitches.view import row_of

MOST_STITCHES = 32
SMALLEST_GAP_PX = 10
HOW_TO = "Cut the vessel open, lay it flat with its inside up, and photograph the whole row of stitches from above."


def check_scorable(detection: Detection) -> None:
    """Raises `NotScorableError` with the reason, and how to take a better photo."""
    specimen, count = detection.specimen, len(detection.specimen.stitches)
    if count == 0 or detection.on_vessel < 0.6:
        raise NotScorableError(f"No opened anastomosis was found in this picture. {HOW_TO}")
    if count < FEWEST_STITCHES:
        raise NotScorableError(f"Fewer than three stitches were found. {HOW_TO}")
    if detection.other_specimens:
        raise NotScorableError("There is more than one specimen in this picture. Photograph each one by itself.")
    axis, gap = row_of(specimen.centers)
    scatter = np.std(specimen.centers @ perpendicular(axis)) / np.std(specimen.centers @ axis)
    bite = median([stitch.length for stitch in specimen.stitches]) / gap
    if count > MOST_STITCHES or scatter > 0.35 or not 0.12 < bite < 3:
        raise NotScorableError(f"The marks in this picture do not form the row of stitches of an anastomosis. {HOW_TO}")
    if detection.gap_px < SMALLEST_GAP_PX:
        raise NotScorableError(
            "The specimen is too small in this picture to measure. Zoom in until it fills the frame."
        )
    unsure = detection.doubtful + sum(confidence < 0.75 for confidence in detection.confidences)
    if unsure > max(1, count // 4):
        raise NotScorableError(
            "Too many of the stitches can't be made out. Focus on the thread, blot the specimen to reduce glare, "
            "and take the photo again."
        )
