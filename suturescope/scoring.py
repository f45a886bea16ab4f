"""The photo pipeline: a photo or its labels in, a result and a report out."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from suturescope.ali.assessment import assess
from suturescope.ali.thresholds import Thresholds, load_thresholds
from suturescope.errors import InputError, NotScorableError
from suturescope.media.folders import files_under
from suturescope.media.photo import Photo, is_picture, read_photo
from suturescope.models.folder import BUNDLED, Model, load_model
from suturescope.results import PhotoResult
from suturescope.shapes import Specimen
from suturescope.stitches.detection import detect
from suturescope.stitches.refusal import MOST_STITCHES, check_scorable


def find_photos(paths: Iterable[str | Path]) -> list[Path]:
    """Files as given, and the photos in folders, each once. A folder without any stays, to be reported."""
    found: dict[Path, Path] = {}
    for path in map(Path, paths):
        photos = [file for file in files_under(path) if is_picture(file)] if path.is_dir() else []
        for photo in photos or [path]:
            found.setdefault(photo.resolve(), photo)
    return list(found.values())


def find_specimen(photo: Photo, model: Model) -> Specimen:
    """The stitches and vessel in a photo's own pixels. Raises `NotScorableError` unless it shows an anastomosis."""
    detection = detect(photo.pixels, model)
    check_scorable(detection)
    found = detection.specimen
    return found.mapped(lambda points: points * np.divide(photo.size, found.size), photo.size)


@cache
def _bundled_model() -> Model:
    return load_model(BUNDLED["stitches"], "stitches")


@dataclass(frozen=True)
class Scorer:
    """Scores any number of photos with one model and one set of limits. With `out`, each gets an HTML report there.

    A wrong setting raises `InputError`. A bad photo never does: it gives a result that says what is wrong.
    """

    model: str | Path | Model | None = None
    thresholds: str | Path | Thresholds = "published"
    expected_stitches: int | None = None
    out: str | Path | None = None

    def __post_init__(self) -> None:
        if self.expected_stitches is not None and not 3 <= self.expected_stitches <= MOST_STITCHES:
            raise InputError(
                f"the expected number of stitches must be 3 to {MOST_STITCHES}, not {self.expected_stitches}"
            )

    @cached_property
    def limits(self) -> Thresholds:
        return load_thresholds(self.thresholds)

    @cached_property
    def loaded_model(self) -> Model:
        if isinstance(self.model, Model):
            return self.model
        return load_model(self.model, "stitches") if self.model else _bundled_model()

    def score(self, photo: str | Path | bytes, name: str = "photo") -> PhotoResult:
        """Score a photo's file, or its bytes under `name`."""
        source = photo if isinstance(photo, bytes) else Path(photo)
        result = PhotoResult(
            name if isinstance(photo, bytes) else str(photo), "error", self.loaded_model.card.id, self.limits
        )
        if isinstance(source, Path) and source.is_dir():
            held = any(map(is_picture, files_under(source)))
            return replace(result, reason="a folder; pass it to score_all" if held else "no photos in this folder")
        try:
            picture = read_photo(source)
        except InputError as error:
            return replace(result, reason=str(error))
        try:
            result = self._assessed(result, find_specimen(picture, self.loaded_model))
        except NotScorableError as refusal:
            result = replace(result, status="not_scorable", reason=str(refusal))
        return self._reported(result, picture)

    def score_all(self, paths: Iterable[str | Path]) -> Iterator[PhotoResult]:
        """Score files and folders, one photo at a time."""
        return map(self.score, find_photos(paths))

    def score_labels(self, file: str | Path, class_map: Mapping[str, str] | None = None) -> Iterator[PhotoResult]:
        """Score each picture of a labels file from its shapes alone."""
        from suturescope.labels.specimens import entry_to_specimen, read_stitch_labels

        for entry in read_stitch_labels(Path(file), class_map or {}):
            result = PhotoResult(entry.name, "error", None, self.limits)
            try:
                result = self._assessed(result, entry_to_specimen(entry, class_map or {}))
            except InputError as error:
                yield replace(result, reason=str(error))
            else:
                yield self._reported(result, None)

    def _assessed(self, result: PhotoResult, specimen: Specimen) -> PhotoResult:
        try:
            assessment = assess(specimen, self.limits, self.expected_stitches)
        except NotScorableError as refusal:
            return replace(result, status="not_scorable", reason=str(refusal))
        return replace(result, status="scored", specimen=specimen, assessment=assessment)

    def _reported(self, result: PhotoResult, photo: Photo | None) -> PhotoResult:
        if self.out is None:
            return result
        from suturescope.reports.photo import write_photo_report

        drawn_only = photo is not None and self.loaded_model.card.trained_on.drawn
        return replace(result, report=write_photo_report(result, photo, drawn_only, Path(self.out)))


def score(
    photo: str | Path | bytes,
    *,
    out: str | Path | None = None,
    expected_stitches: int | None = None,
    thresholds: str | Path | Thresholds = "published",
    model: str | Path | Model | None = None,
) -> PhotoResult:
    """Score one photo. For many, keep a `Scorer`."""
    return Scorer(model, thresholds, expected_stitches, out).score(photo)
