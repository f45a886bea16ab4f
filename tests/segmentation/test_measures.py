import math

import cv2
import numpy as np
import pytest

from suturescope.segmentation.camera_motion import Backdrop, carried_by_camera
from suturescope.segmentation.measures import Sample, State, Track, spectral_arc_length, summarise
from suturescope.segmentation.needle import approach, find_needle
from suturescope.segmentation.runs import Runs

Y, X = np.indices((200, 300)) + 0.5


def arc(center, radius, start_deg, end_deg):
    turn = (np.degrees(np.arctan2(Y - center[1], X - center[0])) - start_deg) % 360
    return (np.abs(np.hypot(X - center[0], Y - center[1]) - radius) < 2.5) & (turn <= end_deg - start_deg)


def track_of(contacts, intervals=None, **fields):
    track = Track(0.1)
    for index, mark in enumerate(contacts):
        state = State.BLACK if mark == "b" else State.SEGMENTED
        interval = intervals[index] if intervals else 0
        track.add(
            Sample(
                index / 10 + 60 * interval,
                interval,
                state,
                mark in "#.",
                mark != "b",
                mark == "#",
                70 + index,
                **fields,
            )
        )
    return track


def test_an_arc_cut_by_a_grasper_gives_its_circle_and_ends():
    needle = find_needle(arc((150, 100), 50, 120, 170) | arc((150, 100), 50, 190, 270))
    assert (*needle.center, needle.radius, needle.arc_deg) == pytest.approx((150, 100, 50, 150), abs=1)
    assert needle.ends == pytest.approx(np.array([[125, 143.3], [150, 50]]), abs=1)


def test_a_straight_needle_has_ends_and_no_arc():
    needle = find_needle((np.abs(Y - 100) < 2) & (X > 50) & (X < 120))
    assert needle.radius is None
    assert needle.ends == pytest.approx(np.array([[50.5, 100], [119.5, 100]]))


@pytest.mark.parametrize("angle", [30, 60, 90])
def test_the_entry_angle_is_the_one_at_which_the_arc_crosses_the_edge(angle):
    tissue = Y > 120  # A circle whose centre is r cos(a) above a line crosses it at a.
    needle = find_needle(arc((150, 120 - 60 * math.cos(math.radians(angle))), 60, -50, 90) & ~tissue)
    assert approach(needle, tissue).angle_deg == pytest.approx(angle, abs=4)


def test_distance_is_the_gap_between_the_masks_and_none_without_tissue():
    needle = find_needle((Y > 50) & (Y < 100) & (np.abs(X - 100) < 2))
    meeting = approach(needle, Y > 120)
    assert (meeting.distance, meeting.contact) == (20, False)
    assert approach(needle, Y < 0) is None


def test_one_missed_frame_does_not_split_an_episode_and_a_flicker_is_none():
    episodes = summarise(track_of("..### ###.....#.....####"), 800).episodes
    assert [(each.start_s, each.duration_s) for each in episodes] == [
        pytest.approx((0.2, 0.7)),
        pytest.approx((2.0, 0.4)),
    ]
    assert episodes[0].entry_angle_deg == 73


def test_nothing_is_measured_across_or_between_intervals():
    measures = summarise(track_of("######", [0, 0, 0, 1, 1, 1]), 800)
    assert (len(measures.episodes), measures.measured_s, measures.contact_s) == (
        2,
        pytest.approx(0.6),
        pytest.approx(0.6),
    )


def test_black_frames_are_neither_in_view_nor_out_of_it():
    measures = summarise(track_of("....bbbb  "), 800)
    assert (measures.measured_s, measures.black_s, measures.needle_in_view_s) == pytest.approx((0.6, 0.4, 0.4))


def test_without_a_needle_its_measures_are_left_out():
    measures = summarise(track_of("     "), 800)
    assert (measures.needle_in_view_s, measures.path_length_px, measures.episodes, measures.contact_s) == (None,) * 4


def test_path_length_counts_travel_and_not_jitter():
    track, jitter = Track(0.1), np.random.default_rng(0).normal(0, 0.4, 61)
    steps = np.diff(np.concatenate([np.linspace(0, 300, 31), np.full(30, 300)]) + jitter, prepend=np.nan)
    for index, step in enumerate(steps):
        track.add(Sample(index / 10, 0, State.SEGMENTED, True, step_x=step, step_y=0 * step))
    measures = summarise(track, 800)
    assert (measures.path_length_px, measures.idle_s) == (pytest.approx(300, abs=5), pytest.approx(3, abs=0.25))


def test_a_halting_movement_is_less_smooth_than_one_reach():
    times = np.linspace(0, 2, 61)
    reach, halting = (spectral_arc_length(times, np.sin(np.pi * times / 2 * pulses) ** 2) for pulses in (1, 3))
    assert -1.7 < reach < -1.3
    assert halting < reach - 0.5


def test_a_camera_pan_and_zoom_is_recovered(clip):
    picture, mask = clip.frame(0)
    motion = cv2.getRotationMatrix2D((320, 240), 1, 1.03) + np.array([[0, 0, 9], [0, 0, -6]])
    moved = cv2.warpAffine(picture, motion, (640, 480), borderMode=cv2.BORDER_REFLECT)
    point = carried_by_camera(np.array([200.0, 300.0]), Backdrop.of(picture, mask > 1), Backdrop.of(moved, mask > 1))
    assert point == pytest.approx(motion @ [200, 300, 1], abs=0.5)


def test_run_lengths_go_row_by_row():
    runs = Runs.of(np.array([[0, 0, 2], [2, 2, 0]], np.uint8))
    assert (runs.values.tolist(), runs.lengths.tolist(), runs.areas(3)) == ([0, 2, 0], [2, 3, 1], [3, 0, 3])
    assert runs.mask().tolist() == [[0, 0, 2], [2, 2, 0]]
