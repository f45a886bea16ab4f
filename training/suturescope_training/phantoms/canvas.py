"""A canvas, and the strokes and textures that every phantom is painted with."""

from collections.abc import Sequence
from typing import TypeAlias

import cv2
import numpy as np
from numpy.random import Generator

from suturescope.arrays import Array, Picture, Points, Size, size_of
from suturescope.shapes import line_to_outline, outline_to_coverage

Colour: TypeAlias = Array | Sequence[float]


def direction(degrees: float) -> Array:
    return np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])


def pick_colour(rng: Generator, palette: Sequence[Sequence[int]], spread: float = 12) -> Array:
    """One colour of a palette, a little off in hue and brightness."""
    chosen: Array = np.array(palette[int(rng.integers(len(palette)))]) * rng.uniform(0.85, 1.1)
    return np.clip(chosen + rng.normal(0, spread, 3), 0, 255)


def clouds(rng: Generator, size: Size, grain_px: float, stretch: float = 1.0) -> Array:
    """Smooth noise with a spread of about 1, in blotches `grain_px` high and `stretch` times as wide."""
    cells = int(size[1] / max(grain_px, 1)) + 3, int(size[0] / max(grain_px * stretch, 1)) + 3
    return cv2.resize(rng.standard_normal(cells, np.float32), size, interpolation=cv2.INTER_CUBIC)


def wander(rng: Generator, start: Array, length: float, bend: float = 1.0, heading: float | None = None) -> Points:
    """A smooth random path, like a loose thread or a crease. `heading` is in degrees."""
    turns = np.cumsum(rng.normal(0, 5 * bend) + np.cumsum(rng.normal(0, 2.5 * bend, 14)))
    headings = np.radians(turns + (rng.uniform(0, 360) if heading is None else heading))
    steps = np.column_stack([np.cos(headings), np.sin(headings)]) * length / len(headings)
    return np.vstack([start, start + np.cumsum(steps, axis=0)])


def blob(rng: Generator, center: Array, radius: float, roughness: float = 0.2, stretch: float = 1.0) -> Points:
    """A closed, irregular outline."""
    turn = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    waves = np.arange(2, 7)[:, None]
    ripple = (rng.normal(0, roughness, (5, 1)) / waves**0.7 * np.cos(waves * turn + rng.uniform(0, 7, (5, 1)))).sum(0)
    x, y = radius * np.exp(ripple) * [np.cos(turn) * stretch, np.sin(turn)]
    heading = rng.uniform(0, 180)
    outline: Points = center + np.outer(x, direction(heading)) + np.outer(y, direction(heading + 90))
    return outline


def mottled(rng: Generator, size: Size, colour: Colour, grain_px: float, strength: float, hue: float = 0.3) -> Picture:
    """A surface of one colour that varies at every scale from `grain_px` down."""
    step = max(1, int(grain_px / 40), int(np.sqrt(size[0] * size[1]) / 300))
    small = size[0] // step + 1, size[1] // step + 1
    falloff, stretch = rng.uniform(0.35, 0.75), float(rng.choice([1, 1, 1, 0.3, 3]))
    shade = np.ones(small[::-1], np.float32)
    for octave in range(4):
        shade += clouds(rng, small, grain_px / step / 2.8**octave, stretch) * (strength * falloff**octave)
    tint = clouds(rng, small, grain_px / step * rng.uniform(0.4, 1.5))
    shift = rng.normal(0, strength * hue * 255, 3)
    planes = [shade * float(level) + tint * float(delta) for level, delta in zip(colour, shift, strict=True)]
    return cv2.resize(np.clip(cv2.merge(planes), 0, 255).astype(np.uint8), size, interpolation=cv2.INTER_LINEAR)


class Canvas:
    """A picture being painted. Each stroke touches only its own window, so small marks are cheap."""

    def __init__(self, picture: Picture) -> None:
        self.picture = picture
        self.size = size_of(picture)
        self.rows: list[Points] = []
        """Rows of marks, such as a ruler's ticks, that look like stitches and are not."""

    def somewhere(self, rng: Generator) -> Array:
        return rng.random(2) * self.size

    def fill(self, outline: Points, paint: Colour, opacity: float = 1.0, blur_px: float = 0.0) -> None:
        """Paint inside an outline. `paint` is one colour, or a picture the size of the canvas."""
        reach = 2.5 * blur_px + 1
        low = np.clip(outline.min(axis=0) - reach, 0, self.size).astype(int)
        high = np.clip(outline.max(axis=0) + reach + 1, 0, self.size).astype(int)
        if (high <= low).any():
            return
        window = slice(low[1], high[1]), slice(low[0], high[0])
        alpha = _soft_coverage(outline - low, size_of(self.picture[window]), blur_px)
        alpha *= min(float(opacity), 1.0)
        if np.ndim(paint) == 3:
            top = np.asarray(paint)[window]
        else:
            top = cv2.merge([np.full(alpha.shape, level, np.uint8) for level in np.clip(paint, 0, 255)])
        self.picture[window] = cv2.blendLinear(top, self.picture[window], alpha, 1 - alpha)

    def stroke(self, line: Points, width: float | Array, paint: Colour, opacity: float = 1, blur_px: float = 0) -> None:
        self.fill(line_to_outline(line, width), paint, opacity, blur_px)


def _soft_coverage(outline: Points, size: Size, blur_px: float) -> Array:
    step = max(1, int(blur_px / 1.5))  # A wide blur is drawn small and enlarged, which looks the same and is quick.
    small = -(-size[0] // step), -(-size[1] // step)
    alpha: Array = np.zeros(small[::-1], np.float32)
    window, coverage = outline_to_coverage(outline / step, small)
    alpha[window] = coverage
    if blur_px > 0.3:
        alpha = cv2.GaussianBlur(alpha, (0, 0), blur_px / step)
    return alpha if step == 1 else cv2.resize(alpha, None, fx=step, fy=step)[: size[1], : size[0]]


def add_glare(canvas: Canvas, rng: Generator, spots: Points, spread_px: float, softness_px: float = 0.5) -> None:
    """A cluster of wet highlights about each spot, with the coloured fringe that a microscope gives them."""
    if not len(spots):
        return
    shine: Array = np.zeros(canvas.picture.shape[:2], np.uint8)
    for spot in spots:
        trail = wander(rng, spot, spread_px * rng.uniform(0.1, 2.5))
        count = int(np.exp(rng.uniform(0, 3.4)))
        specks = trail[rng.integers(len(trail), size=count)] + rng.normal(
            0, spread_px * rng.uniform(0, 0.4), (count, 2)
        )
        specks[0] = spot
        for x, y in (specks * 8).astype(int):
            axes = (spread_px * 8 * np.exp(rng.normal(-2.6, 0.6) + rng.normal(0, 0.25, 2))).astype(int).tolist()
            level = min(255, int(rng.uniform(110, 420)))
            cv2.ellipse(shine, (x, y), axes, rng.uniform(0, 180), 0, 360, (level,), -1, cv2.LINE_AA, 3)
    x, y, width, height = cv2.boundingRect(cv2.dilate(shine, np.ones((15, 15), np.uint8)))
    if not width:
        return
    shine, part = shine[y : y + height, x : x + width], canvas.picture[y : y + height, x : x + width]
    core = cv2.GaussianBlur(shine, (0, 0), max(softness_px, 0.4))
    reach = 2 * int(spread_px * rng.uniform(0.08, 0.3)) + 3
    halo = cv2.blur(cv2.blur(shine, (reach, reach)), (reach, reach))
    fringe = pick_colour(rng, [(90, 60, 255), (60, 80, 255), (120, 160, 40), (140, 140, 140), (20, 20, 20)]) / 255
    tones = np.column_stack([rng.uniform(0.8, 1.1, 3), fringe * rng.uniform(0.2, 1.6)])
    part[:] = cv2.add(part, cv2.transform(cv2.merge([core, halo]), tones))
