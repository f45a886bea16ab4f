"""Stored videos as a recording."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Row

from suturescope.media.decoding import DamagedVideoError
from suturescope.media.timeline import TOLERANCE_S, Sampling
from suturescope.media.video import Frame, VideoFiles
from suturescope_services.store.blobs import Blobs


class StoredVideo(NamedTuple):
    key: str
    duration_s: float
    """Up to its damage, if it has any."""
    damage: str | None

    @classmethod
    def of(cls, media: Row[Any]) -> "StoredVideo":
        return cls(media.key, media.duration_s, media.damage)


class _Damaged(VideoFiles):
    """A stored copy ends cleanly, so the damage that its upload had is raised again at the same moment."""

    def __init__(self, paths: Sequence[Path], sound_s: float, damage: str) -> None:
        super().__init__(paths)
        self._sound_s, self._damage = sound_s, damage

    def frames(self, sampling: Sampling) -> Iterator[Frame]:
        yield from (frame for frame in super().frames(sampling) if frame.time_s + TOLERANCE_S < self._sound_s)
        if sampling.intervals[-1][1] > self._sound_s:
            raise DamagedVideoError(self._damage)


@contextmanager
def open_stored(blobs: Blobs, videos: Sequence[StoredVideo]) -> Iterator[VideoFiles]:
    sound = videos[: next((number for number, video in enumerate(videos, 1) if video.damage), None)]
    with ExitStack() as stack:
        paths = [stack.enter_context(blobs.local(video.key)) for video in sound]
        damage = sound[-1].damage
        yield _Damaged(paths, sum(video.duration_s for video in sound), damage) if damage else VideoFiles(paths)
