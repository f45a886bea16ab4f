"""Which moments of a recording to look at."""

import math
import re
from dataclasses import dataclass

from suturescope.errors import InputError

TOLERANCE_S = 0.002
"""Containers round timestamps, some to whole milliseconds."""


def parse_time(text: str) -> float:
    """Seconds from `90`, `1:30` or `1:01:30.5`."""
    if not re.fullmatch(r"[0-9]+(:[0-5]?[0-9]){0,2}(\.[0-9]+)?", text.strip()):
        raise InputError(f"{text!r} is not a time; write seconds, or H:MM:SS")
    return sum(float(part) * 60**place for place, part in enumerate(reversed(text.strip().split(":"))))


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return (f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else str(minutes)) + f":{tenths / 10:04.1f}"


@dataclass(frozen=True)
class Sampling:
    """The first frame of each 1 / `fps` seconds (every frame for None), within intervals of [start, end) seconds."""

    fps: float | None = 10.0
    intervals: tuple[tuple[float, float], ...] = ((0.0, math.inf),)

    def __post_init__(self) -> None:
        if self.fps is not None and not 0 < self.fps < math.inf:
            raise InputError(f"the frame rate must be above 0, not {self.fps}")
        merged: list[tuple[float, float]] = []
        for start, end in sorted(self.intervals or ((0.0, math.inf),)):
            if not 0 <= start < end:
                raise InputError(f"an interval must end after it starts, and {start:g} to {end:g} s does not")
            if merged and start <= merged[-1][1]:
                start, end = merged[-1][0], max(end, merged.pop()[1])
            merged.append((start, end))
        object.__setattr__(self, "intervals", tuple(merged))

    def duration_within(self, length_s: float) -> float:
        return sum(max(0.0, min(end, length_s) - start) for start, end in self.intervals)

    def interval_at(self, time_s: float) -> int | None:
        inside = (start <= time_s + TOLERANCE_S < end for start, end in self.intervals)
        return next((number for number, is_inside in enumerate(inside) if is_inside), None)

    def takes(self, time_s: float, previous_s: float | None) -> bool:
        """It depends only on a frame and the one before it, so every part of a recording picks the same frames."""
        if self.interval_at(time_s) is None:
            return False
        return self.fps is None or previous_s is None or self._slot(time_s) > self._slot(previous_s)

    def next_after(self, time_s: float) -> float:
        """No frame between `time_s` and this time is taken. Infinity past the last interval."""
        due = time_s if self.fps is None else (self._slot(time_s) + 1) / self.fps
        return next(
            (max(start, min(due, end)) for start, end in self.intervals if time_s + TOLERANCE_S < end), math.inf
        )

    def _slot(self, time_s: float) -> int:
        return math.floor((time_s + TOLERANCE_S) * (self.fps or 1))
