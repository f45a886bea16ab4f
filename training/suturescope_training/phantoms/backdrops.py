"""What lies under and around a specimen."""

import cv2
import numpy as np
from numpy.random import Generator

from suturescope.arrays import Size
from suturescope_training.camera import log_uniform
from suturescope_training.phantoms.canvas import Canvas, add_glare, blob, direction, mottled, pick_colour, wander

BLOOD = [(130, 15, 20), (165, 35, 35), (90, 12, 18), (185, 75, 65)]
FLESH = [(190, 95, 90), (150, 55, 55), (215, 150, 135), (205, 170, 95), (110, 50, 50), (225, 195, 185), (140, 95, 110)]
THREAD = [(12, 10, 14), (12, 10, 14), (28, 18, 30), (25, 25, 20), (20, 35, 105), (35, 65, 150)]
BACKDROPS = {
    "white": [(238, 238, 235), (215, 215, 220), (228, 222, 200), (175, 178, 175)],
    "blue": [(40, 90, 180), (85, 150, 205), (30, 55, 120), (80, 110, 140)],
    "green": [(40, 130, 90), (100, 160, 115), (25, 95, 85), (125, 145, 105)],
    "bloody": BLOOD + FLESH,
    "other": [(30, 30, 32), (210, 190, 70), (110, 110, 110), (170, 130, 85)],
}


def draw_backdrop(rng: Generator, size: Size, unit_px: float, kind: str | None = None) -> Canvas:
    """A bench surface with its clutter. `unit_px` is about one stitch gap."""
    kind = kind or str(rng.choice(list(BACKDROPS), p=[0.27, 0.25, 0.2, 0.2, 0.08]))
    colour = pick_colour(rng, BACKDROPS[kind])
    strength = rng.uniform(0.06, 0.2) if kind == "bloody" else log_uniform(rng, 0.01, 0.09)
    canvas = Canvas(mottled(rng, size, colour, unit_px * log_uniform(rng, 1, 8), strength))
    if kind != "bloody" and rng.random() < 0.3:
        _weave(canvas, rng, unit_px, colour * rng.uniform(0.6, 1.15))
    for _ in range(rng.poisson(3 if kind == "bloody" else 0.7)):
        stain = blob(rng, canvas.somewhere(rng), unit_px * log_uniform(rng, 0.15, 2.5), 0.35)
        canvas.fill(stain, pick_colour(rng, BLOOD), rng.uniform(0.2, 0.9), unit_px * log_uniform(rng, 0.01, 0.4))
    for _ in range(rng.poisson(1.2)):  # Offcuts of thread.
        offcut = wander(rng, canvas.somewhere(rng), unit_px * log_uniform(rng, 0.5, 6))
        canvas.stroke(offcut, unit_px * rng.uniform(0.04, 0.12), pick_colour(rng, THREAD, 4), 0.9, unit_px * 0.015)
    if rng.random() < 0.12:
        draw_ruler(canvas, rng, unit_px * log_uniform(rng, 0.5, 2))
    if rng.random() < 0.15:
        draw_instrument(canvas, rng, unit_px * rng.uniform(0.6, 2.5))
    if rng.random() < 0.5:
        add_glare(canvas, rng, rng.random((rng.poisson(8), 2)) * size, unit_px * 0.35)
    return canvas


def _weave(canvas: Canvas, rng: Generator, unit_px: float, colour: np.ndarray) -> None:
    """Gauze, drape or squared paper."""
    pitch, turn, reach = max(5.0, unit_px * log_uniform(rng, 0.15, 2.5)), rng.uniform(0, 90), max(canvas.size)
    width = max(1, int(pitch * log_uniform(rng, 0.03, 0.3)))
    woven = canvas.picture.copy()
    for heading in (turn, turn + 90):
        for offset in np.arange(-reach, reach, pitch):
            middle = np.divide(canvas.size, 2) + direction(heading + 90) * (offset + rng.normal(0, pitch * 0.04))
            start, end = (middle + np.outer([-reach, reach], direction(heading))).astype(int).tolist()
            cv2.line(woven, start, end, colour.tolist(), width)
    canvas.picture = cv2.addWeighted(canvas.picture, 0.4, cv2.blur(woven, (3, 3)), 0.6, 0)


def draw_ruler(canvas: Canvas, rng: Generator, pitch_px: float) -> None:
    heading = rng.uniform(0, 360)
    along, across, start = direction(heading), direction(heading + 90), canvas.somewhere(rng)
    ticks = int(rng.integers(7, 30))
    start = start - along * pitch_px * ticks / 2
    body = start + across * pitch_px * 1.5 + np.outer([-1, ticks], along * pitch_px)
    canvas.stroke(body, pitch_px * 3.2, pick_colour(rng, [(235, 235, 230), (170, 172, 178), (225, 200, 110)]))
    width, height = pitch_px * rng.uniform(0.07, 0.25), pitch_px * rng.uniform(0.6, 1.3)
    for tick in range(ticks):
        line = start + along * tick * pitch_px + np.outer([0, height * (1 if tick % 5 else 1.6)], across)
        canvas.stroke(line, width, (20, 20, 20), 0.95, 0.5)
    canvas.rows.append(start + across * height / 2 + np.outer(np.arange(ticks), along * pitch_px))


def draw_instrument(canvas: Canvas, rng: Generator, width_px: float) -> None:
    """A steel or black shaft that reaches in from outside, with serrated jaws."""
    heading = rng.uniform(0, 360)
    along, across, tip = direction(heading), direction(heading + 90), canvas.somewhere(rng)
    shaft = tip + np.outer([0, 3 * width_px, max(canvas.size)], along)
    steel = pick_colour(rng, [(150, 150, 155), (35, 35, 38), (195, 195, 195)], 4)
    canvas.stroke(shaft, width_px * np.array([0.4, 1, 1.3]), steel, 1, 0.7)
    canvas.stroke(shaft + across * width_px * 0.1, width_px * 0.12, steel + 80, 0.8, width_px * 0.06)
    if rng.random() < 0.5:
        canvas.rows.append(tip + np.outer(0.5 + 0.35 * np.arange(rng.integers(6, 12)), along * width_px))
        for tooth in canvas.rows[-1]:
            canvas.stroke(tooth + np.outer([-0.2, 0.2], across * width_px), width_px * 0.08, steel * 0.25, 0.9, 0.5)
