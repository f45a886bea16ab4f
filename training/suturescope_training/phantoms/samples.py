"""The demo's samples."""

from pathlib import Path

from PIL import Image

from suturescope_training.phantoms.anastomosis import draw_anastomosis
from suturescope_training.phantoms.decoys import draw_decoy
from suturescope_training.phantoms.layout import PLANTABLE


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
