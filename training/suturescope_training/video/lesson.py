"""The segmentation task, as a training run sees it."""

from collections.abc import Iterator, Sequence

from suturescope.arrays import Mask, Picture
from suturescope.errors import InputError
from suturescope.labels.dataset import Dataset, Item
from suturescope.labels.names import class_key
from suturescope.labels.survey import Survey
from suturescope.models.card import Card, Provenance, VideoSettings
from suturescope.models.folder import Model
from suturescope.parallel import CORES, map_ahead
from suturescope.segmentation.framing import Framing
from suturescope_training.lesson import Request
from suturescope_training.losses import segmentation_loss
from suturescope_training.trainer import Batch, Recipe
from suturescope_training.video.appearance import learn_appearance
from suturescope_training.video.batches import frame_batches
from suturescope_training.video.frames import cache_frames
from suturescope_training.video.plan import make_plan


class VideoLesson:
    recipe = Recipe(segmentation_loss, encoder_rate=0.3)
    default_start: str | None = None

    def __init__(self, survey: Survey, request: Request, provenance: Provenance) -> None:
        dataset, self._plan = survey.dataset, make_plan(survey)
        self._settings = VideoSettings(
            working_px=self._plan.working_px,
            needle=_role(
                dataset, request.needle, ("needle", "needles", "stitch needle", "suture needle", "suturing needle")
            ),
            tissue=_role(dataset, request.tissue, ("mucosa", "tissue")),
        )
        self.card = Card(
            name=request.out.resolve().name, task="segmentation", classes=dataset.classes, stride=self._plan.stride,
            video=self._settings, trained_on=provenance,
        )  # fmt: skip
        frames = cache_frames(map_ahead(self._at_working_size, survey.contents, CORES))
        self._frames = dict(zip(survey.contents, frames, strict=True))

    def batches(self, items: Sequence[Item], seed: int) -> Iterator[Batch]:
        needle = self.card.classes.index(self._settings.needle[0]) if self._settings.needle else None
        return frame_batches([self._frames[item] for item in items], self._plan, needle, seed)

    def finished_card(self, model: Model, card: Card) -> Card:
        appearance = learn_appearance(
            model, [frame.picture for frame in self._frames.values()], len({item.patient for item in self._frames})
        )
        return card.model_copy(update={"video": self._settings.model_copy(update={"appearance": appearance})})

    def _at_working_size(self, item: Item) -> tuple[Picture, Mask]:
        picture, mask = item.pair()
        framing = Framing.of(picture, self._plan.working_px)
        return framing.shrink(picture), framing.shrink_mask(mask)


def _role(dataset: Dataset, named: Sequence[str], usual: Sequence[str]) -> tuple[str, ...]:
    """The classes that the user named for a role or, if none, those with one of its usual names."""
    if unknown := [name for name in named if not dataset.class_id(class_key(name))]:
        raise InputError(f"there is no class {unknown[0]}; the classes are {', '.join(dataset.classes[1:])}")
    keys = {class_key(name) for name in named or usual}
    return tuple(name for name in dataset.classes[1:] if class_key(name) in keys)
