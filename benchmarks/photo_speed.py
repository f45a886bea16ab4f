"""Photo scoring beside torchvision's Mask R-CNN, and its start-up time and memory."""

import itertools
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
from measuring import SUTURESCOPE, median_s, run, seconds_and_peak_mb
from PIL import Image

import suturescope
from suturescope_training.phantoms.anastomosis import draw_anastomosis


def mask_rcnn_s(photo: Path) -> float:
    """One pass at torchvision's default settings. Its weights are random, and it has no masks to make."""
    import torch
    from torchvision.models.detection import maskrcnn_resnet50_fpn
    from torchvision.transforms.functional import to_tensor

    network = maskrcnn_resnet50_fpn(weights=None, weights_backbone=None, num_classes=3, box_score_thresh=1.0).eval()
    with torch.inference_mode():
        return median_s(lambda: network([to_tensor(Image.open(photo))]), 3)


def main(folder: Path) -> None:
    photos = [folder / f"{seed}.jpg" for seed in range(20)]
    for seed, photo in enumerate(photos):
        Image.fromarray(draw_anastomosis(700 + seed, framing="whole", size=(1024, 768))[0]).save(photo, quality=92)
    score = [*SUTURESCOPE, "score", "--out", folder / "reports"]
    cold = median_s(lambda: run(*score, photos[0]), 7)
    imports = median_s(lambda: run(sys.executable, "-c", "import numpy, cv2, onnxruntime"), 7)
    print(f"cold command {cold:.2f} s, bare imports {imports:.2f} s: {cold / imports:.1f} times")

    turns = itertools.cycle(photos)
    warm, peer = median_s(lambda: suturescope.score(next(turns)), 60), mask_rcnn_s(photos[0])
    print(f"warm 1024x768 photo {warm * 1000:.0f} ms, Mask R-CNN {peer * 1000:.0f} ms: 1/{peer / warm:.0f}")

    large = cv2.resize(cv2.imread(str(photos[0])), (8000, 6000))
    for name, pixels in (("48mp.jpg", large), ("48mp.png", large), ("48mp-16bit.tif", large.astype("uint16") * 257)):
        cv2.imwrite(str(folder / name), pixels)
        print("{}: {:.1f} s, {:.0f} MB".format(name, *seconds_and_peak_mb(*score, folder / name)))
    for count in (100, 1000):
        (folder / str(count)).mkdir()
        for number in range(count):
            shutil.copy(next(turns), folder / str(count) / f"{number}.jpg")
        print(
            "{} photos with reports: {:.1f} s, {:.0f} MB".format(
                count, *seconds_and_peak_mb(*score, folder / str(count))
            )
        )


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
