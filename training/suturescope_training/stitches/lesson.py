"""The stitch task, as a training run sees it."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from suturescope.arrays import size_of
from suturescope.errors import InputError
from suturescope.labels.dataset import Item
from suturescope.labels.names import STITCH, VESSEL
from suturescope.labels.survey import Survey
from suturescope.models.card import Card, Provenance, StitchScales
from suturescope.models.folder import BUNDLED, Model
from suturescope.reports.pages import fit_within
from suturescope.stitches.maps import MAPS
from suturescope.stitches.view import overview_scale, row_of
from suturescope_training.lesson import Request
from suturescope_training.losses import stitch_maps_loss
from suturescope_training.stitches.batches import LabelledPhoto, decoy_photo, stitch_batches
from suturescope_training.trainer import Batch, Recipe

DECOY_EVERY = 10
"""A site's photos are all specimens, so drawn decoys keep the model able to refuse what is not one."""
DECOY_KINDS = ("bench", "surgery", "writing", "pattern", "jumble")


class StitchLesson:
    recipe = Recipe(stitch_maps_loss, learning_rate=1.5e-3)
    default_start: str | None = BUNDLED["stitches"]

    def __init__(self, survey: Survey, request: Request, provenance: Provenance) -> None:
        self._dataset = survey.dataset
        stitch, vessel = self._dataset.class_id(STITCH), self._dataset.class_id(VESSEL)
        if not stitch or not any(contents.shares[stitch] for contents in survey.contents.values()):
            raise InputError(
                f"no stitch is labelled among {self._dataset.classes[1:]}; name the class with --class-map NAME=stitch"
            )
        self._photo = lru_cache(256)(self._load)
        # The overview is chosen so that it already shows the stitches about as the close-up will.
        items, usual = list(survey.contents), StitchScales()
        photos = [self._photo(item) for item in items[:: len(items) // 40 + 1]]
        sides = [
            usual.gap_px / row_of(each.row)[1] / overview_scale(each.specimen.size, 1)
            for each in photos
            if len(each.row) > 2
        ]
        self._scales = StitchScales(
            overview_px=int(np.clip(np.median(sides or [usual.overview_px]), 128, usual.overview_px)),
            finds_vessel=bool(vessel and any(contents.shares[vessel] for contents in survey.contents.values())),
        )
        self.card = Card(
            name=request.out.resolve().name, task="stitches", classes=MAPS, stitches=self._scales, trained_on=provenance
        )

    def batches(self, items: Sequence[Item], seed: int) -> Iterator[Batch]:
        def photo_at(index: int) -> LabelledPhoto:
            rng = np.random.default_rng([seed, index])
            if index % DECOY_EVERY == 0:
                return decoy_photo(int(rng.integers(2**62)), str(rng.choice(DECOY_KINDS)))
            return self._photo(items[int(rng.integers(len(items)))])

        return stitch_batches(photo_at, self._scales, seed)

    def finished_card(self, model: Model, card: Card) -> Card:
        return card

    def _load(self, item: Item) -> LabelledPhoto:
        """The photo, with no more detail than a close-up can use."""
        picture = item.picture()
        centers = self._dataset.specimen(item, picture).centers
        longest = max(size_of(picture)) * 2 * StitchScales().gap_px / row_of(centers)[1] if len(centers) > 2 else 1600
        picture = fit_within(picture, int(np.clip(longest, 800, 3000)))
        specimen = self._dataset.specimen(item, picture)
        return LabelledPhoto(picture, specimen, specimen.centers)
