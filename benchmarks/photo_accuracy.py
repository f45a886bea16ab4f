"""The bundled stitch model on 500 unseen phantoms and, with SUTURESCOPE_DATA, on real pictures."""

import io
import json
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
from measuring import real_data
from PIL import Image

from suturescope import PhotoResult, Scorer
from suturescope.ali.assessment import assess
from suturescope.arrays import Picture, Points
from suturescope.labels.reading import read_dataset
from suturescope.media.photo import read_photo
from suturescope.stitches.detection import detect
from suturescope_training import camera
from suturescope_training.phantoms.anastomosis import draw_anastomosis
from suturescope_training.phantoms.decoys import draw_decoy
from suturescope_training.stitches.grading import Grade, stitch_figures

TEST_SEEDS = range(900_000, 900_500)
"""Used here alone: not for training, and not for choosing any setting."""
SCORER = Scorer()


def score(picture: Picture) -> PhotoResult:
    file = io.BytesIO()
    Image.fromarray(np.ascontiguousarray(picture)).save(file, "BMP")
    return SCORER.score(file.getvalue())


def counts(result: PhotoResult) -> tuple[int, ...] | None:
    return tuple(result.assessment.errors.values()) if result.assessment else None


def worst_offset(result: PhotoResult, centers: Points) -> float:
    """The furthest that a labelled centre is from a found one, in median gaps. Infinite if the counts differ."""
    if not result.specimen or len(result.specimen.stitches) != len(centers):
        return np.inf
    apart = np.linalg.norm(result.specimen.centers[:, None] - centers, axis=2).min(axis=0)
    return float(apart.max() / np.median(np.linalg.norm(np.diff(centers, axis=0), axis=1)))


def phantoms() -> None:
    tally: Counter[str] = Counter()
    grades = []
    for seed in TEST_SEEDS:
        picture, truth = draw_anastomosis(seed)
        result, true, detection = score(picture), assess(truth), detect(picture, SCORER.loaded_model)
        grades.append(Grade(truth, detection.specimen, detection.confidences))
        agrees, clear = counts(result) == tuple(true.errors.values()), true.total_range[0] == true.total_range[1]
        low, high = result.assessment.total_range if result.assessment else (1, 0)
        tally.update({
            "refused": not result.assessment,
            "stitch count exact": bool(result.specimen) and len(result.specimen.stitches) == len(truth.stitches),
            "five counts equal": agrees,
            "true total within the range": low <= true.total <= high,
            "not borderline": clear,
            "not borderline, five counts equal": clear and agrees,
        })  # fmt: skip
        if clear and result.assessment and tally["defocused"] < 100:
            blurred = score(camera.defocus(picture, 0.05 * true.anastomosis.gaps_px.mean())).assessment
            gained = bool(blurred) and blurred.total > max(result.assessment.total, true.total)
            tally.update({"defocused": 1, "defocused, gained an error": gained, "defocused, refused": not blurred})
    print(f"{len(TEST_SEEDS)} phantoms: {dict(tally)}\n{stitch_figures(grades)}")
    print(
        f"decoys scored: {sum(bool(score(draw_decoy(seed)[0]).assessment) for seed in TEST_SEEDS)} of {len(TEST_SEEDS)}"
    )


def real_photo(path: Path, centers: Points) -> None:
    picture = read_photo(path).pixels
    result, height, width = score(picture), *picture.shape[:2]
    print(f"{path.name}: counts {counts(result)}, worst centre {worst_offset(result, centers):.3f} gaps from its label")
    flips = {counts(score(np.rot90(side, turns))) for side in (picture, picture[::-1]) for turns in range(4)}
    offsets = [worst_offset(score(camera.compress(picture, 70)), centers)]
    for degrees, scale in [
        *((degrees, 1) for degrees in range(10, 360, 20)),
        *((0, s) for s in (0.6, 0.8, 1.5, 2, 3, 4)),
    ]:
        matrix = cv2.getRotationMatrix2D((0, 0), degrees, scale)
        corners = np.array([[0, 0], [width, 0], [0, height], [width, height]]) @ matrix[:, :2].T
        matrix[:, 2] = -corners.min(axis=0)
        moved = cv2.warpAffine(picture, matrix, np.ptp(corners, axis=0).astype(int).tolist(), flags=cv2.INTER_CUBIC)
        offsets.append(worst_offset(score(moved), centers @ matrix[:, :2].T + matrix[:, 2]))
    gap = np.median(np.linalg.norm(np.diff(centers, axis=0), axis=1))
    blurred = {share: counts(score(camera.defocus(picture, share * gap))) for share in (0.01, 0.02, 0.04, 0.06, 0.09)}
    print(f"  8 flips and turns: {flips}; same stitches in {sum(np.less(offsets, 0.2))} of {len(offsets)} others")
    print(f"  defocused, by sigma in gaps: {blurred}")


def real(data: Path) -> None:
    for name, ends in json.loads((data / "anastomosis/stitches.json").read_text()).items():
        real_photo(data / "anastomosis" / name, np.mean(ends, axis=1))
    print("endoscapes:", Counter(result.status for result in SCORER.score_all(data.glob("endoscapes/*/images"))))
    skin = read_dataset(data / "pig-skin")
    labelled = {item.file: len(skin.specimen(item, item.picture()).stitches) for item in skin.items}
    results = list(SCORER.score_all([data / "pig-skin/images"]))
    scored = [(len(each.specimen.stitches), labelled.get(Path(each.source))) for each in results if each.specimen]
    print(f"pig-skin: {len(results) - len(scored)} of {len(results)} refused; the rest as (found, labelled): {scored}")


if __name__ == "__main__":
    if folder := real_data():
        real(folder)
    phantoms()
