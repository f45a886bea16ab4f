"""Trains the bundled models, on phantoms alone: `python -m suturescope_training.bundled stitches`."""

import argparse
from pathlib import Path

from suturescope.arrays import size_of
from suturescope.models.card import Card, Provenance, StitchScales
from suturescope.models.folder import BUNDLED, BUNDLED_FOLDER
from suturescope.networks.compact import ENCODER, Compact
from suturescope.shapes import Specimen
from suturescope.stitches.maps import MAPS
from suturescope_training.export import save_model
from suturescope_training.losses import stitch_maps_loss
from suturescope_training.phantoms.anastomosis import draw_anastomosis
from suturescope_training.phantoms.decoys import draw_decoy
from suturescope_training.stitches.batches import LabelledPhoto, stitch_batches
from suturescope_training.trainer import Schedule, Trainer

FIRST_TRAINING_SEED = 10_000_000
"""Smaller seeds are never trained on, and are left to tests, benchmarks and the demo."""


def training_photo(index: int) -> LabelledPhoto:
    if index % 5:
        picture, specimen = draw_anastomosis(FIRST_TRAINING_SEED + index)
        return LabelledPhoto(picture, specimen, specimen.centers)
    picture, row = draw_decoy(FIRST_TRAINING_SEED + index)
    return LabelledPhoto(picture, Specimen(size_of(picture), ()), row)


def train_stitches(out: Path, minutes: float, checkpoint: Path) -> None:
    scales = StitchScales()
    network = Compact(len(MAPS))
    network.load_encoder()
    trainer = Trainer(network, stitch_maps_loss, Schedule(minutes * 60), checkpoint)
    first = trainer.steps * 2
    for loss in trainer.run(stitch_batches(lambda index: training_photo(first + index), scales, trainer.steps)):
        if trainer.steps % 200 == 0:
            print(f"{trainer.progress:4.0%}  step {trainer.steps}  loss {loss:.3f}", flush=True)
    provenance = Provenance(
        data="phantom anastomoses and decoys, drawn by suturescope_training.phantoms",
        drawn=True,
        terms="Apache-2.0; the encoder began as timm's ImageNet-1k weights (Apache-2.0)",
        started_from=f"timm/{ENCODER}",
        minutes=minutes,
        steps=trainer.steps,
    )
    save_model(
        trainer.averaged,
        Card(name=out.name, task="stitches", classes=MAPS, stitches=scales, trained_on=provenance),
        out,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=50)
    parser.add_argument("--out", type=Path, default=BUNDLED_FOLDER / BUNDLED["stitches"])
    arguments = parser.parse_args()
    train_stitches(arguments.out, arguments.minutes, Path(f"{arguments.out.name}.pt"))
