"""The result of segmenting one recording, and its JSON form."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from suturescope.arrays import Size
from suturescope.segmentation.measures import Episode, Measures


@dataclass(frozen=True)
class VideoResult:
    source: str
    status: Literal["segmented", "incomplete", "unfamiliar", "error"]
    model: str | None
    classes: tuple[str, ...]
    reason: str | None = None
    size: Size | None = None
    frames: int = 0
    """How many were sampled, black and blanked ones too."""
    measures: Measures | None = None
    unfamiliar: bool = False
    """True where unfamiliar frames were segmented at the user's request."""
    report: Path | None = None

    @property
    def duration_s(self) -> float:
        """The time that the sampled frames cover."""
        return self.measures.measured_s + self.measures.black_s + self.measures.unfamiliar_s if self.measures else 0.0

    def to_dict(self) -> dict[str, Any]:
        """What `suturescope segment --json` prints. A measure that can't be known is left out."""
        width, height = self.size or (None, None)
        return {
            "source": self.source,
            "status": self.status,
            "reason": self.reason,
            "frames": self.frames,
            "duration_s": round(self.duration_s, 3),
            "width": width,
            "height": height,
            "classes": list(self.classes),
            "model": self.model,
            "unfamiliar": self.unfamiliar or self.status == "unfamiliar",
            "measures": asdict(self.measures, dict_factory=_known) if self.measures else None,
        }

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "VideoResult":
        measures = fields["measures"]
        if measures and "episodes" in measures:
            measures = measures | {"episodes": tuple(Episode(**episode) for episode in measures["episodes"])}
        return cls(
            source=fields["source"],
            status=fields["status"],
            model=fields["model"],
            classes=tuple(fields["classes"]),
            reason=fields["reason"],
            size=fields["width"] and (fields["width"], fields["height"]),
            frames=fields["frames"],
            measures=measures and Measures(**measures),
            unfamiliar=fields["unfamiliar"] and fields["status"] != "unfamiliar",
        )


def source_name(paths: Sequence[Path]) -> str:
    return " + ".join(map(str, paths))


def _known(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    tidy = {name: round(value, 3) if isinstance(value, float) else value for name, value in fields if value is not None}
    return {name: list(value) if isinstance(value, tuple) else value for name, value in tidy.items()}
