"""Objective assessment of surgical suturing from photos and video."""

from importlib import import_module
from typing import TYPE_CHECKING

from suturescope.errors import InputError
from suturescope.offline import switch_off_telemetry

switch_off_telemetry()

if TYPE_CHECKING:
    from suturescope.results import PhotoResult
    from suturescope.scoring import Scorer, score
    from suturescope.segmentation.mask_store import read_masks
    from suturescope.segmentation.result import VideoResult
    from suturescope.segmenting import segment

__all__ = ["InputError", "PhotoResult", "Scorer", "VideoResult", "read_masks", "score", "segment"]

# Loaded on first use, so that each command pays only for the libraries that it needs.
_HOMES = {
    "PhotoResult": "results",
    "Scorer": "scoring",
    "score": "scoring",
    "VideoResult": "segmentation.result",
    "read_masks": "segmentation.mask_store",
    "segment": "segmenting",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'suturescope' has no attribute {name!r}")
    return getattr(import_module(f"suturescope.{_HOMES[name]}"), name)
