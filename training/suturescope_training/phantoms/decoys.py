"""Pictures that are not opened anastomoses, many with rows of dark marks that could pass for stitches."""

import string
from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from suturescope.arrays import Picture, Points, Size
from suturescope_training.camera import log_uniform
from suturescope_training.phantoms.anastomosis import photograph
from suturescope_training.phantoms.backdrops import BLOOD, FLESH, THREAD, draw_backdrop, draw_instrument, draw_ruler
from suturescope_training.phantoms.canvas import Canvas, add_glare, blob, direction, mottled, pick_colour, wander

SKIN = [
    (225, 185, 160),
    (205, 160, 135),
    (230, 205, 185),
    (170, 120, 90),
    (200, 175, 150),
    (190, 150, 140),
    (215, 145, 100),
    (160, 115, 140),
]


def _bench(rng: Generator, size: Size) -> Canvas:
    canvas = draw_backdrop(rng, size, log_uniform(rng, 15, 70))
    if rng.random() < 0.7:
        draw_ruler(canvas, rng, log_uniform(rng, 12, 60))
    return canvas


def _surgery(rng: Generator, size: Size) -> Canvas:
    canvas = Canvas(mottled(rng, size, pick_colour(rng, FLESH), log_uniform(rng, 30, 200), rng.uniform(0.1, 0.3), 0.2))
    for _ in range(rng.integers(3, 12)):
        organ = blob(rng, canvas.somewhere(rng), log_uniform(rng, 10, 170), 0.35, rng.uniform(1, 2.5))
        canvas.fill(organ + rng.normal(0, 6, 2), (25, 8, 8), rng.uniform(0.2, 0.9), log_uniform(rng, 2, 14))
        surface = mottled(rng, size, pick_colour(rng, FLESH + BLOOD), log_uniform(rng, 10, 90), rng.uniform(0.05, 0.25))
        canvas.fill(organ, surface, rng.uniform(0.7, 1), log_uniform(rng, 0.7, 6))
    for _ in range(rng.integers(5, 50)):
        vein, width = wander(rng, canvas.somewhere(rng), log_uniform(rng, 10, 200), 1.6), log_uniform(rng, 1, 7)
        tone = pick_colour(rng, BLOOD) * rng.uniform(0.3, 1)
        canvas.stroke(vein, width * rng.uniform(0.3, 1.4, len(vein)), tone, rng.uniform(0.3, 0.9), width * 0.4)
    for _ in range(rng.integers(0, 3)):
        draw_instrument(canvas, rng, rng.uniform(20, 80))
    add_glare(canvas, rng, rng.random((rng.integers(5, 50), 2)) * size, rng.uniform(6, 20))
    if rng.random() < 0.5:  # The endoscope's round field.
        field = np.zeros_like(canvas.picture)
        cv2.circle(field, (size[0] // 2, size[1] // 2), int(max(size) * rng.uniform(0.36, 0.52)), (255, 255, 255), -1)
        canvas.picture &= field
    return canvas


def _skin_closure(rng: Generator, size: Size) -> Canvas:
    """A sutured cut seen from outside: a dark gash, with the knots and tails on top."""
    canvas = Canvas(
        mottled(rng, size, pick_colour(rng, SKIN, 6), log_uniform(rng, 15, 90), rng.uniform(0.03, 0.08), 0.1)
    )
    count, heading = int(rng.integers(2, 11)), rng.choice([0, 0, 90, rng.uniform(0, 180)]) + rng.normal(0, 3)
    gap = float(np.abs(direction(heading) * size).max()) / (count + 1)
    cut = np.divide(size, 2) + np.outer(np.arange(count + 2) - (count + 1) / 2, direction(heading) * gap)
    cut += rng.normal(0, gap * 0.03, cut.shape)
    ink = pick_colour(rng, [*THREAD, (30, 90, 100), (70, 35, 70), (75, 60, 50)], 8)
    gash = pick_colour(rng, [(70, 35, 30), (110, 55, 50), (60, 45, 40)], 6) if rng.random() < 0.5 else ink
    canvas.stroke(
        cut, gap * log_uniform(rng, 0.04, 0.16) * rng.uniform(0.6, 1.4, len(cut)), gash, rng.uniform(0.5, 1), gap * 0.02
    )
    width, bite, knotted = gap * log_uniform(rng, 0.035, 0.16), gap * rng.uniform(0.7, 1.9), rng.choice([0, 0.5, 1])
    for middle in cut[1:-1]:
        thread = middle + np.outer([-0.5, 0.5], direction(heading + rng.normal(90, 7)) * bite * rng.uniform(0.8, 1.2))
        canvas.stroke(thread, width, ink, rng.uniform(0.5, 1), width * 0.3)
        if rng.random() < knotted:
            knot = middle + (thread[rng.integers(2)] - middle) * rng.uniform(0, 1)
            canvas.fill(blob(rng, knot, width * 0.7 + gap * 0.04, 0.4), ink, 0.95, width * 0.3)
            for _ in range(2):
                tail = wander(rng, knot, gap * rng.uniform(0.3, 1.3))
                canvas.stroke(tail, gap * 0.04, ink, rng.uniform(0.4, 0.9), gap * 0.015)
    canvas.rows.append(cut)
    coarse = cv2.resize(
        canvas.picture,
        None,
        fx=(shrink := min(1, log_uniform(rng, 10, 70) / gap)),
        fy=shrink,
        interpolation=cv2.INTER_AREA,
    )
    canvas.picture = cv2.resize(coarse, size)
    return canvas


def _plain(rng: Generator, size: Size) -> Canvas:
    colour = rng.uniform(90, 255, 3) if rng.random() < 0.5 else np.full(3, rng.uniform(170, 270))
    return Canvas(mottled(rng, size, colour, log_uniform(rng, 30, 300), log_uniform(rng, 0.001, 0.03)))


def _writing(rng: Generator, size: Size) -> Canvas:
    canvas, scale = _plain(rng, size), log_uniform(rng, 0.5, 3)
    letters = list(rng.choice([string.ascii_letters + " " * 9, string.digits + " ", "Il1|/ti "]))
    ink, font = rng.uniform(0, 70, 3).tolist(), int(rng.integers(0, 5))
    for y in np.arange(rng.uniform(20, size[1] / 2), size[1], 30 * scale * log_uniform(rng, 1.1, 8)):
        text = "".join(rng.choice(letters, rng.integers(6, 50)))
        cv2.putText(
            canvas.picture, text, (int(rng.uniform(0, 80)), int(y)), font, scale, ink, int(scale) + 1, cv2.LINE_AA
        )
    return canvas


def _pattern(rng: Generator, size: Size) -> Canvas:
    """Machine-made rows of identical marks: bar codes, fences, zips, charts, dials."""
    canvas, heading = _plain(rng, size), rng.choice([0, 90, rng.uniform(0, 180)])
    pitch, count = log_uniform(rng, 14, 70), int(rng.integers(6, 30))
    length, width = pitch * log_uniform(rng, 0.4, 4), pitch * log_uniform(rng, 0.06, 0.45)
    along, across, ink = direction(heading), direction(heading + 90), rng.uniform(0, 80, 3)
    rows, coded = int(rng.choice([1, 1, 2, 5])), rng.random() < 0.3
    for row in range(rows):
        middle = np.divide(size, 2) + across * (row - (rows - 1) / 2) * (length + pitch)
        for place in np.arange(count) - (count - 1) / 2:
            bar = middle + along * place * pitch + np.outer([-0.5, 0.5], across * length)
            canvas.stroke(bar, width * (rng.choice([0.4, 1, 1.7]) if coded else 1), ink)
        canvas.rows.append(middle + np.outer(np.arange(count) - (count - 1) / 2, along * pitch))
        if rng.random() < 0.35:
            rail = middle + across * length * rng.choice([0, 0.5]) + np.outer([-0.55, 0.55], along * count * pitch)
            canvas.stroke(rail, width, ink)
    return canvas


def _jumble(rng: Generator, size: Size) -> Canvas:
    """Overlapping shapes of every size, which has the statistics of an everyday photo."""
    canvas = Canvas(mottled(rng, size, rng.uniform(20, 235, 3), log_uniform(rng, 8, 200), rng.uniform(0.03, 0.4)))
    vivid = rng.uniform(5, 60)
    for radius in np.sort(np.exp(rng.uniform(np.log(3), np.log(160), rng.integers(5, 70))))[::-1]:
        colour, spot = rng.uniform(0, 255) + rng.normal(0, vivid, 3), canvas.somewhere(rng)
        if rng.random() < 0.5:
            canvas.fill(
                blob(rng, spot, radius, rng.uniform(0, 0.5), rng.uniform(1, 2)), colour, 1, log_uniform(rng, 0.2, 4)
            )
        else:
            line = wander(rng, spot, radius * 4, rng.choice([0, 1]))
            canvas.stroke(line, radius * log_uniform(rng, 0.05, 2), colour, 1, log_uniform(rng, 0.2, 2))
    return canvas


DECOYS: dict[str, Callable[[Generator, Size], Canvas]] = {
    "bench": _bench,
    "surgery": _surgery,
    "skin": _skin_closure,
    "writing": _writing,
    "pattern": _pattern,
    "jumble": _jumble,
}


def draw_decoy(seed: int, kind: str | None = None) -> tuple[Picture, Points]:
    """A picture with no anastomosis in it, of a kind in `DECOYS`, and the centres of its most stitch-like marks."""
    rng = np.random.default_rng([seed, 2])
    kind = kind or str(rng.choice([*DECOYS, "surgery", "skin", "skin", "pattern"]))
    width = int(rng.integers(420, 720))
    canvas = DECOYS[kind](rng, (width, int(width * rng.uniform(0.25 if kind in ("skin", "pattern") else 0.55, 0.8))))
    unphotographed = kind in ("writing", "pattern") and rng.random() < 0.4
    picture = canvas.picture if unphotographed else photograph(canvas.picture, rng, log_uniform(rng, 25, 80))
    row = canvas.rows[-1] if canvas.rows else np.empty((0, 2))
    return picture, row[((row > 0) & (row < canvas.size)).all(axis=1)]
