"""What a user may choose about segmenting a recording."""

from dataclasses import dataclass, field

from suturescope.errors import InputError
from suturescope.media.active_area import Box
from suturescope.media.timeline import Sampling


@dataclass(frozen=True)
class Options:
    sampling: Sampling = field(default_factory=Sampling)
    masks: str = "compact"
    overlay: bool = True
    crop: Box | None = None
    blank: tuple[Box, ...] = ()
    allow_unfamiliar: bool = False

    def __post_init__(self) -> None:
        if self.masks not in ("compact", "png"):
            raise InputError(f"masks are written as compact or png, not {self.masks}")
