"""Phantoms as files: the demo's samples, clips and labelled datasets."""

from pathlib import Path

import numpy as np
from PIL import Image

from suturescope.arrays import Size
from suturescope.media.encoding import h264_file
from suturescope_training.phantoms.anastomosis import draw_anastomosis
from suturescope_training.phantoms.decoys import draw_decoy
from suturescope_training.phantoms.layout import PLANTABLE
from suturescope_training.phantoms.suturing import CLASSES, SuturingClip


def write_sample_photos(folder: Path) -> list[Path]:
    size = 1024, 768
    pictures = {
        "tidy": draw_anastomosis(1, count=8, planted=[], framing="whole", backdrop="blue", size=size)[0],
        "five-errors": draw_anastomosis(2, count=8, planted=PLANTABLE, framing="whole", backdrop="green", size=size)[0],
        "tight-crop": draw_anastomosis(3, count=9, planted=["oblique_stitch"], framing="tight")[0],
        "ruler": draw_decoy(4, "bench")[0],
    }
    for name, picture in pictures.items():
        Image.fromarray(picture).save(folder / f"{name}.jpg", quality=92)
    return [folder / f"{name}.jpg" for name in pictures]


def write_clip(clip: SuturingClip, path: Path, fps: float = 30) -> Path:
    with h264_file(path, clip.size, 1 / fps, preset="veryfast") as write:
        for number in range(round(clip.duration_s * fps)):
            write(clip.frame(number / fps)[0], number / fps)
    return path


def write_sample_clip(folder: Path) -> Path:
    return write_clip(SuturingClip(1), folder / "suturing.mp4", fps=20)


def write_suturing_dataset(folder: Path, seeds: range, frames_each: int, size: Size = (640, 480)) -> Path:
    """Frames of phantom clips with their masks, in the plain dataset form. Each clip is a case."""
    for seed in seeds:
        clip = SuturingClip(seed, passes=2, size=size)
        for number, time_s in enumerate(np.sort(np.random.default_rng(seed).uniform(0, clip.duration_s, frames_each))):
            for kind, suffix, pixels in zip(("images", "masks"), ("jpg", "png"), clip.frame(time_s), strict=True):
                (folder / kind / f"clip{seed}").mkdir(parents=True, exist_ok=True)
                Image.fromarray(pixels).save(folder / kind / f"clip{seed}" / f"{number:06}.{suffix}")
    (folder / "classes.txt").write_text("\n".join(CLASSES) + "\n")
    return folder
