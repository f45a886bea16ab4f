"""Phantom video of suturing: mucosa, a needle, its thread and two instruments, with known contact episodes."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from suturescope.arrays import Array, Mask, Picture, Points, Size
from suturescope.shapes import line_to_outline, outline_to_mask, perpendicular
from suturescope_training import camera
from suturescope_training.phantoms.backdrops import BLOOD
from suturescope_training.phantoms.canvas import Canvas, add_glare, blob, direction, mottled, pick_colour, wander

CLASSES = ("background", "mucosa", "needle", "instrument", "thread")
MUCOSA, NEEDLE, INSTRUMENT, THREAD = 1, 2, 3, 4
FIELD = [(165, 70, 65), (140, 52, 52), (180, 95, 80), (120, 45, 45)]
# One pass of the needle, in seconds from its start.
MOVED_S, TOUCH_S, DEEPEST_S, RETREAT_S, RELEASE_S, PASS_S = 1.0, 1.8, 2.3, 2.7, 3.2, 4.0
NEEDLE_ARC_DEG, BITE_DEG = 110, 28


@dataclass(frozen=True)
class PlantedEpisode:
    start_s: float
    end_s: float
    entry_angle_deg: float


@dataclass(frozen=True, eq=False)
class _Entry:
    point: Array
    heading_deg: float
    angle_deg: float


class SuturingClip:
    """A scene in which the needle enters the mucosa and comes out again, `passes` times, while the camera drifts."""

    def __init__(self, seed: int, passes: int = 3, size: Size = (640, 480), camera_drift: float = 1.0) -> None:
        rng = np.random.default_rng([seed, 3])
        self.size, self.duration_s, self._seed = size, passes * PASS_S, seed
        self._unit = unit = float(np.sqrt(size[0] * size[1])) / 554
        self._margin, self._drift = int(40 * unit), camera_drift * rng.uniform(8, 30, 2) * unit
        self._drift_phase, self._facing = rng.uniform(0, 7, 2), rng.uniform(0, 360)
        world = size[0] + 2 * self._margin, size[1] + 2 * self._margin
        center = np.divide(world, 2) - direction(self._facing) * 75 * unit
        self._mucosa = blob(rng, center, rng.uniform(62, 88) * unit, 0.07, rng.uniform(1, 1.25))
        self._scene = _draw_field(rng, world, self._mucosa, unit)
        self._mucosa_mask = outline_to_mask(self._mucosa, world)
        self._radius, self._gauge = rng.uniform(36, 52) * unit, rng.uniform(4.5, 6.5) * unit
        self._curl = int(rng.choice([-1, 1]))
        self._entries = [self._entry(rng, center) for _ in range(passes)]
        self._steel = pick_colour(rng, [(200, 205, 210), (170, 178, 188)], 3)
        self._shaft = pick_colour(rng, [(45, 45, 50), (75, 78, 84)], 3)
        self._ink = pick_colour(rng, [(45, 30, 95), (30, 70, 75), (25, 25, 35)], 5)
        self._helper = (
            center + direction(self._facing + self._curl * rng.uniform(-150, -110)) * rng.uniform(110, 150) * unit
        )

    @property
    def episodes(self) -> list[PlantedEpisode]:
        return [
            PlantedEpisode(n * PASS_S + TOUCH_S, n * PASS_S + RELEASE_S, e.angle_deg)
            for n, e in enumerate(self._entries)
        ]

    def frame(self, time_s: float) -> tuple[Picture, Mask]:
        """The picture at a moment, and its exact class ids."""
        corner = np.rint(
            self._margin + self._drift * np.sin(time_s * np.array([0.5, 0.35]) + self._drift_phase)
        ).astype(int)
        window = np.s_[corner[1] : corner[1] + self.size[1], corner[0] : corner[0] + self.size[0]]
        scene, mucosa, unit = self._scene[window], self._mucosa_mask[window], self._unit
        canvas, mask = Canvas(scene.copy()), mucosa.astype(np.uint8) * MUCOSA

        def put(line: Points, width: float | Array, colour: Array, label: int) -> None:
            canvas.stroke(line, width, colour, 1, 0.6 * unit)
            mask[outline_to_mask(line_to_outline(line, width), self.size)] = label

        def put_instrument(tip: Array, heading_deg: float) -> None:
            along = direction(heading_deg)
            put(tip + np.outer([45, 1200], along * unit), 40 * unit, self._shaft, INSTRUMENT)
            put(
                tip + np.outer([-4, 25, 60], along * unit), np.array([8, 18, 34]) * unit, self._steel * 0.62, INSTRUMENT
            )
            canvas.stroke(tip + np.outer([10, 900], along * unit), np.array([2, 9]) * unit, self._steel, 0.45, 2 * unit)

        needle = self._needle(time_s) - corner
        dx, dy = needle[-1] - needle[-2]
        slack = wander(
            np.random.default_rng([self._seed, 4]), needle[-1], 260 * unit, 0.8, np.degrees(np.arctan2(dy, dx))
        )
        put(slack, 3.2 * unit, self._ink, THREAD)
        put(needle, self._gauge * np.minimum(1, np.linspace(0.5, 5, len(needle))), self._steel, NEEDLE)
        canvas.stroke(needle[3:], self._gauge * 0.3, (255, 255, 255), 0.7, 0.5 * unit)
        # Whatever has gone into the mucosa is hidden by it.
        canvas.picture[mucosa], mask[mucosa] = scene[mucosa], MUCOSA
        put_instrument(self._helper - corner + 8 * unit * direction(time_s * 50), self._facing - self._curl * 120)
        put_instrument(needle[-4], self._facing + self._curl * 25)
        return camera.add_grain(canvas.picture, np.random.default_rng([self._seed, int(time_s * 1000)]), 2), mask

    def _entry(self, rng: Generator, center: Array) -> _Entry:
        side = int(np.argmax((self._mucosa - center) @ direction(self._facing + rng.uniform(-25, 25))))
        start, end = self._mucosa[side - 1], self._mucosa[side]
        inward = perpendicular(end - start) * np.sign(perpendicular(end - start) @ (center - start))
        angle = rng.uniform(45, 90)
        heading = np.degrees(np.arctan2(inward[1], inward[0])) + self._curl * (90 - angle)
        return _Entry((start + end) / 2, self._facing + (heading - self._facing) % 360, angle)

    def _needle(self, time_s: float) -> Points:
        """Its centre line from the tip back. It comes in along its own direction, and turns about its arc's centre."""
        number = min(int(time_s // PASS_S), len(self._entries) - 1)
        moment, entry, before = time_s - number * PASS_S, self._entries[number], self._entries[max(number - 1, 0)]
        moved = 0.5 - 0.5 * np.cos(np.pi * min(moment / MOVED_S, 1))
        heading = before.heading_deg + moved * (entry.heading_deg - before.heading_deg)
        away = np.interp(moment, [MOVED_S, TOUCH_S, RELEASE_S, PASS_S], [70, 0, 0, 70]) * self._unit
        turned = np.interp(moment, [TOUCH_S, DEEPEST_S, RETREAT_S, RELEASE_S], [0, BITE_DEG, BITE_DEG, 0])
        tip = before.point + moved * (entry.point - before.point) - away * direction(heading)
        center = tip + self._radius * direction(heading + self._curl * 90)
        spokes = heading + self._curl * (turned - 90 - np.linspace(0, NEEDLE_ARC_DEG, 24))
        return np.asarray(center + self._radius * np.array([direction(spoke) for spoke in spokes]))


def _draw_field(rng: Generator, size: Size, mucosa: Points, unit: float) -> Picture:
    canvas = Canvas(mottled(rng, size, pick_colour(rng, FIELD, 6), 110 * unit, 0.16, 0.1))
    for _ in range(14):
        colour = pick_colour(rng, [*FIELD, *BLOOD, (200, 160, 85)], 6)
        canvas.fill(
            blob(rng, canvas.somewhere(rng), rng.uniform(20, 80) * unit, 0.3, 1.6),
            colour,
            0.55,
            rng.uniform(2, 9) * unit,
        )
    for _ in range(40):
        vein = wander(rng, canvas.somewhere(rng), rng.uniform(30, 150) * unit, 1.5)
        canvas.stroke(vein, rng.uniform(1.2, 3.5) * unit, pick_colour(rng, BLOOD, 5), 0.5, unit)
    canvas.fill(mucosa, (50, 15, 18), 0.8, 9 * unit)
    lining = mottled(
        rng, size, pick_colour(rng, [(235, 180, 175), (228, 165, 165), (238, 200, 185)], 4), 25 * unit, 0.06, 0.1
    )
    canvas.fill(mucosa, lining, 1, 0.7 * unit)
    middle = mucosa.mean(axis=0)
    for rim in mucosa[::3]:  # Folds that run into the lumen.
        canvas.stroke(
            middle + np.outer([0.1, rng.uniform(0.5, 0.85)], rim - middle), 3 * unit, (165, 85, 90), 0.5, 1.5 * unit
        )
    canvas.fill(blob(rng, middle, 11 * unit, 0.3), (110, 40, 48), 0.85, 3 * unit)
    add_glare(canvas, rng, rng.random((14, 2)) * size, 9 * unit, 0.7 * unit)
    return cv2.GaussianBlur(canvas.picture, (3, 3), 0.5)
