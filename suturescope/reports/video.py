"""The HTML report on one recording."""

from collections.abc import Mapping
from pathlib import PureWindowsPath

import numpy as np

from suturescope.media.timeline import clock
from suturescope.models.card import Card
from suturescope.reports.pages import render
from suturescope.segmentation.measures import State, Track
from suturescope.segmentation.overlay import COLOURS
from suturescope.segmentation.result import VideoResult


def legend(classes: tuple[str, ...]) -> list[tuple[str, str]]:
    return [(name, "#" + bytes(COLOURS[number]).hex()) for number, name in enumerate(classes) if number]


def render_video_report(
    result: VideoResult, card: Card, track: Track, offsets_s: Mapping[int, float], overlay: bool
) -> bytes:
    """`offsets_s` gives each interval's source time less its time in the overlay, which is the timeline's axis."""
    assert result.measures
    source_s, durations = track["time_s"], track.durations_s()
    shown_s = source_s - np.array([offsets_s[int(interval)] for interval in track["interval"]])
    length_s = float(shown_s[-1] + durations[-1])

    def bars(chosen: np.ndarray) -> list[tuple[float, float]]:
        return [(round(shown_s[span.start], 3), round(durations[span].sum(), 3)) for span in track.stretches(chosen)]

    episodes = [
        (each, float(shown_s[np.searchsorted(source_s, each.start_s)])) for each in result.measures.episodes or ()
    ]
    lanes = {
        ("contact", "Apparent contact"): [(start_s, episode.duration_s) for episode, start_s in episodes],
        ("needle", "Needle in view"): bars(track["needle"] > 0),
        ("tissue", "Tissue in view"): bars(track["tissue"] > 0),
        ("left-out", "Black or unfamiliar"): bars(track["state"] != State.SEGMENTED),
    }
    return render(
        "video.html",
        name=PureWindowsPath(result.source.split(" + ")[0]).name,
        result=result,
        measures=result.measures,
        card=card,
        legend=legend(card.classes),
        lanes={lane: spans for lane, spans in lanes.items() if spans},
        episodes=episodes,
        length_s=length_s,
        ticks=np.interp(np.linspace(0, length_s, 6), [*shown_s, length_s], [*source_s, source_s[-1] + durations[-1]]),
        overlay=overlay,
        clock=clock,
    )
