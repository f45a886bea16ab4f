"""The card: all that must travel with a model's weights."""

from typing import Literal, Self, TypeAlias

from pydantic import Field, JsonValue, PositiveFloat, model_validator

from suturescope.files import Record

CARD_FILE = "card.json"
WEIGHTS_FILE = "weights.safetensors"
ONNX_FILE = "network.onnx"
MODEL_FILES = {CARD_FILE, WEIGHTS_FILE, ONNX_FILE}

Task: TypeAlias = Literal["stitches", "segmentation"]


class StitchScales(Record):
    """The two scales at which a stitch model sees a photo."""

    overview_px: int = Field(default=384, ge=64, le=2048)
    """The whole photo is first seen with about as many pixels as a square of this side."""
    gap_px: int = Field(default=44, ge=8, le=256)
    """The row of stitches is then examined with neighbours this far apart."""
    finds_vessel: bool = True


class Appearance(Record):
    """What the training pictures looked like to the network: the spread of its `look` output over them."""

    mean: tuple[float, ...]
    spread: tuple[PositiveFloat, ...]
    directions: tuple[tuple[float, ...], ...]
    """The main ways in which the training pictures differ from one another, as unit vectors."""
    limit: PositiveFloat
    """A picture that differs from them in other ways by more than this is unfamiliar."""

    @model_validator(mode="after")
    def _lengths_agree(self) -> Self:
        if not self.directions or {len(each) for each in (self.spread, *self.directions)} != {len(self.mean)}:
            raise ValueError("the mean, the spread and each direction must be equally long")
        return self


class VideoSettings(Record):
    """How a segmentation model sees a frame, and what its classes mean."""

    working_px: int = Field(ge=64, le=2048)
    """A frame is resized to about as many pixels as a square of this side."""
    needle: tuple[str, ...] = ()
    tissue: tuple[str, ...] = ()
    appearance: Appearance | None = None


class Provenance(Record):
    data: str
    drawn: bool
    """True where the model has seen only phantoms."""
    terms: str
    started_from: str
    minutes: float
    steps: int
    notes: tuple[str, ...] = ()


class Card(Record):
    format_version: Literal[1] = 1
    name: str
    task: Task
    arch: Literal["compact"] = "compact"
    classes: tuple[str, ...] = Field(min_length=2, max_length=255)
    stride: Literal[1, 2, 4] = 1
    stitches: StitchScales | None = None
    video: VideoSettings | None = None
    trained_on: Provenance
    figures: dict[str, JsonValue] = Field(default_factory=dict)
    sha256: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _has_its_tasks_settings(self) -> Self:
        if (self.stitches if self.task == "stitches" else self.video) is None:
            raise ValueError(f"the settings for the task {self.task} are missing")
        if self.video and (unknown := {*self.video.needle, *self.video.tissue} - {*self.classes[1:]}):
            raise ValueError(f"needle and tissue must be among the classes, and {sorted(unknown)} are not")
        return self

    @property
    def outputs(self) -> int:
        return len(self.classes)

    @property
    def id(self) -> str:
        """The name and a fingerprint of the weights, as every result gives it."""
        return f"{self.name}@{self.sha256.get(WEIGHTS_FILE, 'unsaved')[:8]}"
