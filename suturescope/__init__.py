"""Objective assessment of surgical suturing from photos and video."""

from importlib import import_module
from typing import TYPE_CHECKING

from suturescope.errors import InputError
from suturescope.offline import switch_off_telemetry

switch_off_telemetry()

if TYPE_CHECKING:
    from suturescope.results import PhotoResult
    from suturescope.scoring import Scorer, score

__all__ = ["InputError", "PhotoResult", "Scorer", "score"]

# Loaded on first use, so that each command pays only for the libraries that it needs.
_HOMES = {"PhotoResult": "results", "Scorer": "scoring", "score": "scoring"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'suturescope' has no attribute {name!r}")
    return getattr(import_module(f"suturescope.{_HOMES[name]}"), name)
