"""Phantom photos of opened anastomoses."""

from collections.abc import Collection
from typing import Literal, TypeAlias

import cv2
import numpy as np
from numpy.random import Generator

from suturescope.arrays import Array, Picture, Points, Size
from suturescope.shapes import Specimen, Stitch, frame_corners
from suturescope_training import camera
from suturescope_training.camera import log_uniform
from suturescope_training.phantoms.backdrops import BLOOD, THREAD, draw_backdrop
from suturescope_training.phantoms.canvas import Canvas, add_glare, blob, direction, mottled, pick_colour, wander
from suturescope_training.phantoms.layout import PLANTABLE, Layout, Thread, lay_out

Framing: TypeAlias = Literal["tight", "band", "whole", "distant"]
FRAMINGS: tuple[Framing, ...] = ("tight", "band", "whole", "distant")
WALL = [
    (225, 195, 180), (232, 222, 200), (205, 150, 145), (215, 190, 140), (190, 185, 180), (185, 125, 115),
    (140, 135, 80), (150, 160, 125), (95, 110, 125), (135, 160, 185), (165, 145, 165), (110, 100, 85),
]  # fmt: skip


def draw_anastomosis(
    seed: int,
    *,
    count: int | None = None,
    planted: Collection[str] | None = None,
    framing: Framing | None = None,
    backdrop: str | None = None,
    size: Size | None = None,
    harsh: bool = True,
) -> tuple[Picture, Specimen]:
    """A photo and its exact shapes. Whatever is not given is drawn at random.

    `planted` names the ALI errors to plant, one of each, in a specimen that is otherwise tidy. `framing` is a crop
    inside the vessel's ends ("tight"), one that shows them ("band"), the "whole" specimen, or a "distant" one.
    Without `harsh`, nothing on the line itself is made to look like a stitch.
    """
    rng = np.random.default_rng([seed, 1])
    untidiness = rng.uniform(0.2, 1.1) if planted is None and rng.random() < 0.5 else 0.0
    if planted is None:
        planted = [error for error in PLANTABLE if rng.random() < 0.3]
    count = count or int(rng.choice([*range(6, 17), 8, 8, 8, 8, 9, 9, 10, 12]))
    framing = framing or FRAMINGS[rng.choice(4, p=[0.33, 0.19, 0.38, 0.1])]
    layout, size, gap_px = _frame(rng, lay_out(rng, count, planted, untidiness), framing, size)

    canvas = draw_backdrop(rng, size, gap_px, backdrop)
    ink = pick_colour(rng, THREAD, 5)
    wall = _draw_wall(canvas, rng, layout, gap_px, ink)
    haze = gap_px * log_uniform(rng, 0.004, 0.035)
    _draw_show_through(canvas, rng, layout, gap_px, ink, haze)
    for thread in layout.threads:
        _draw_thread(canvas, rng, thread, ink, wall, haze)
    _draw_wetness(canvas, rng, layout, gap_px)
    stitches = tuple(Stitch(thread.outline) for thread in layout.threads)
    if harsh:
        _draw_lookalikes(canvas, rng, layout, gap_px, ink)
    picture = photograph(canvas.picture, rng, gap_px)
    if harsh and rng.random() < 0.3:  # A camera's sharpening rings each highlight in black, like a thread under glare.
        picture = camera.sharpen(picture, max(0.8, gap_px * rng.uniform(0.015, 0.045)), rng.uniform(0.8, 2.5))
        picture = camera.compress(picture, int(rng.integers(55, 96)))
    return picture, Specimen(size, stitches, layout.vessel)


def photograph(picture: Picture, rng: Generator, gap_px: float) -> Picture:
    """A scene as a microscope camera or a phone at the eyepiece records it."""
    size = picture.shape[1], picture.shape[0]
    x, y = np.meshgrid(np.linspace(-1, 1, 24), np.linspace(-1, 1, 24))
    light = 1 - rng.uniform(0, 0.6) ** 2 * ((x - rng.normal(0, 0.3)) ** 2 + (y - rng.normal(0, 0.3)) ** 2) * 0.7
    light_map = cv2.resize(cv2.merge([(np.clip(light, 0.25, 1) * 255).astype(np.uint8)] * 3), size)
    picture = camera.recolour(cv2.multiply(picture, light_map, scale=1 / 255), rng, 0.7)
    picture = camera.defocus(picture, gap_px * log_uniform(rng, 0.004, 0.035))
    if rng.random() < 0.08:
        picture = camera.shake(picture, rng, gap_px * rng.uniform(0.04, 0.14))
    picture = camera.add_grain(picture, rng, log_uniform(rng, 0.6, 6))
    if rng.random() < 0.3:
        picture = camera.sharpen(picture, rng.uniform(0.8, 2), rng.uniform(0.4, 1.5))
    if rng.random() < 0.08:
        picture = camera.grey(picture)
    return camera.compress(picture, int(rng.integers(35, 96))) if rng.random() < 0.7 else picture


def _frame(rng: Generator, layout: Layout, framing: Framing, size: Size | None) -> tuple[Layout, Size, float]:
    """Turn the specimen and choose the crop. Returns the layout in pixels, the photo's size and the gap in pixels."""
    cropped = framing in ("tight", "band")
    turn = rng.choice([0, 90, 180, 270]) + rng.normal(0, 4) if cropped or rng.random() < 0.3 else rng.uniform(0, 360)
    rotation = np.array([direction(turn), direction(turn + 90) * rng.choice([-1, 1])]).T
    threads = np.concatenate([thread.outline for thread in layout.threads])
    if cropped:
        ends = np.abs(layout.vessel[:, 0]).max() + rng.uniform(0.2, 1.2) - np.abs(threads[:, 0]).max()
        margins = np.column_stack([rng.uniform(-0.02, 0.38, 2), rng.uniform(-0.02, 1.5, 2)])
        margins[:, 0] += ends if framing == "band" else 0
        kept = threads @ rotation.T
        before, after = margins @ np.abs(rotation.round()).T
    else:
        kept = layout.vessel @ rotation.T
        spare = np.ptp(kept, axis=0).max() * (
            rng.uniform(1.2, 3.5) if framing == "distant" else log_uniform(rng, 0.1, 0.9)
        )
        share = rng.uniform(0.2, 0.8, 2)
        before, after = spare * share, spare * (1 - share)
    low, extent = kept.min(axis=0) - before, np.ptp(kept, axis=0) + before + after
    if size is None:
        gap_px = log_uniform(rng, 28, 120) if cropped else min(log_uniform(rng, 28, 70), 900 / np.sqrt(extent.prod()))
        gap_px = max(gap_px, 22.0)
        size = int(extent[0] * gap_px), int(extent[1] * gap_px)
    gap_px = float(min(size / extent))
    shift = (size - extent * gap_px) / 2 - low * gap_px
    return layout.transformed(rotation * gap_px, shift), size, gap_px


def _on_vessel(rng: Generator, layout: Layout, size: Size, count: int) -> Points:
    """Up to `count` random points of the vessel that are in frame."""
    outline = layout.vessel.astype(np.float32)
    low, high = np.clip([outline.min(axis=0), outline.max(axis=0)], 0, frame_corners(size)[2])
    candidates = rng.uniform(low, high, (2 * count, 2))
    inside = [point for point in candidates if cv2.pointPolygonTest(outline, point.tolist(), False) > 0]
    return np.array(inside[:count]).reshape(-1, 2)


def _draw_wall(canvas: Canvas, rng: Generator, layout: Layout, gap_px: float, ink: Array) -> Array:
    """The translucent vessel wall with its seam, creases and stains. Returns its colour."""
    colour = pick_colour(rng, WALL)
    colour = colour + max(0.0, ink @ camera.LUMA + 55 - colour @ camera.LUMA)
    # The wall scatters light, so only the colour of what lies under it comes through.
    beneath = cv2.resize(cv2.blur(canvas.picture[::4, ::4], (int(gap_px / 5) + 1,) * 2), canvas.size)
    if rng.random() < 0.6:  # A shadow, or the film of saline that a specimen lies in.
        shadow = layout.vessel + rng.normal(0, 0.1 * gap_px, 2)
        canvas.fill(shadow, colour * 0.3, rng.uniform(0.15, 0.6), gap_px * rng.uniform(0.05, 0.3))
    wall = Canvas(
        mottled(rng, canvas.size, colour, gap_px * log_uniform(rng, 0.8, 4), log_uniform(rng, 0.02, 0.11), 0.2)
    )
    middles = np.array([thread.middle for thread in layout.threads])
    run = (middles[-1] - middles[0]) / (len(middles) - 1)
    seam = np.vstack([middles[0] - run, (middles[1:] + middles[:-1]) / 2, middles[-1] + run])
    if rng.random() < 0.5:  # The two vessel ends need not match.
        half = np.vstack([seam, seam[[-1, 0]] + 12 * run[::-1] * [1, -1]])
        wall.fill(half, colour * rng.uniform(0.7, 1.2) + rng.normal(0, 10, 3), 0.5, gap_px * rng.uniform(0.05, 0.3))
    for width, opacity in ((log_uniform(rng, 0.2, 1), 0.55), (log_uniform(rng, 0.03, 0.14), 0.4)):
        if rng.random() < 0.65:
            tone = pick_colour(rng, BLOOD) if rng.random() < 0.2 else colour * rng.choice([0.35, 0.55, 0.55, 1.25])
            line = seam + rng.normal(0, 0.05 * gap_px, seam.shape)
            widths = width * gap_px * rng.uniform(0.3, 1.5, len(seam))
            wall.stroke(line, widths, tone, rng.uniform(0.1, opacity), gap_px * width * rng.uniform(0.2, 0.6))
    for spot in _on_vessel(rng, layout, canvas.size, rng.poisson(5)):
        crease, width = wander(rng, spot, gap_px * log_uniform(rng, 0.6, 5), 0.6), gap_px * log_uniform(rng, 0.03, 0.35)
        wall.stroke(crease, width, colour * rng.choice([0.55, 1.25]), rng.uniform(0.1, 0.5), width * 0.6)
    for spot in _on_vessel(rng, layout, canvas.size, rng.poisson(rng.choice([0.3, 0.3, 5]))):
        radius = gap_px * log_uniform(rng, 0.06, 0.9)
        stain = blob(rng, spot, radius, 0.4, rng.uniform(1, 2))
        wall.fill(stain, pick_colour(rng, BLOOD), rng.uniform(0.15, 0.6), radius * rng.uniform(0.1, 0.6))
    rim = np.vstack([layout.vessel, layout.vessel[:2]])
    rim_width = gap_px * log_uniform(rng, 0.06, 0.6)
    wall.stroke(rim, rim_width, colour * rng.choice([0.55, 0.7, 1.25]), rng.uniform(0.2, 0.7), rim_width * 0.3)
    opacity = min(1.0, rng.uniform(0.62, 1.05))
    canvas.fill(
        layout.vessel,
        cv2.addWeighted(wall.picture, opacity, beneath, 1 - opacity, 0),
        1,
        gap_px * log_uniform(rng, 0.01, 0.09),
    )
    return colour


def _draw_show_through(canvas: Canvas, rng: Generator, layout: Layout, gap_px: float, ink: Array, haze: float) -> None:
    """Knots and tails on the far side of the wall, and specks on this side. None of them is a stitch."""
    clarity = rng.choice([0.0, rng.uniform(0.08, 0.25), rng.uniform(0.2, 0.45)], p=[0.15, 0.45, 0.4])
    depth = haze + gap_px * log_uniform(rng, 0.03, 0.11)
    if rng.random() < 0.3:  # Under a thick wall each knot is no more than a dark cloud behind its stitch.
        darkness = rng.uniform(0.3, 0.75)
        for thread in layout.threads:
            center = thread.middle + rng.normal(0, 0.07 * gap_px, 2)
            cloud = blob(rng, center, gap_px * rng.uniform(0.12, 0.27), 0.25, rng.uniform(1, 1.5))
            canvas.fill(cloud, ink, darkness * rng.uniform(0.4, 1.1), gap_px * rng.uniform(0.08, 0.16))
        clarity *= 0.5
    for thread in layout.threads if clarity else ():
        width = float(thread.width.max())
        knot = thread.line[rng.integers(3, 14)] + rng.normal(0, 0.11 * gap_px, 2)
        if rng.random() < 0.75:
            shape = blob(rng, knot, width * 0.6 + gap_px * rng.uniform(0.05, 0.17), 0.3, rng.uniform(1, 1.6))
            canvas.fill(shape, ink, clarity * rng.uniform(0.5, 1.5), depth * rng.uniform(1, 1.6))
        for _ in range(rng.integers(0, 3)):
            tail = wander(rng, knot, gap_px * log_uniform(rng, 0.4, 2.4))
            canvas.stroke(tail, width, ink, clarity * rng.uniform(0.4, 1.2), depth * rng.uniform(0.5, 1.2))
    for spot in _on_vessel(rng, layout, canvas.size, rng.poisson(2.5)):
        if rng.random() < 0.6:
            speck = blob(rng, spot, gap_px * log_uniform(rng, 0.015, 0.06), 0.3, rng.uniform(1, 2))
            canvas.fill(speck, ink + rng.uniform(0, 50), rng.uniform(0.3, 0.9), haze)
        else:
            fibre = wander(rng, spot, gap_px * log_uniform(rng, 0.15, 0.9))
            canvas.stroke(fibre, gap_px * rng.uniform(0.02, 0.05), ink, rng.uniform(0.1, 0.4), haze + gap_px * 0.015)


def _draw_thread(canvas: Canvas, rng: Generator, thread: Thread, ink: Array, wall: Array, haze: float) -> None:
    width = float(thread.width.max())
    faint = rng.random() < 0.17
    opacity = rng.uniform(0.45, 0.75) if faint else rng.uniform(0.82, 1)
    blur = haze * rng.uniform(0.6, 1.5) + (width * rng.uniform(0.1, 0.55) if rng.random() < 0.2 else 0)
    if rng.random() < 0.5:  # The groove that the thread pulls into the wall.
        canvas.stroke(
            thread.line, width * rng.uniform(1.5, 3.5), ink, rng.uniform(0.05, 0.3), width * rng.uniform(0.6, 1.4)
        )
    for end, before in ((0, 3), (-1, -4)):
        if rng.random() < 0.3:  # The thread going on, deeper and deeper, inside the wall.
            dx, dy = thread.line[end] - thread.line[before]
            dive = wander(rng, thread.line[end], width * rng.uniform(1, 5), 1.5, np.degrees(np.arctan2(dy, dx)))
            canvas.stroke(dive, width, ink, opacity * rng.uniform(0.08, 0.28), blur + width * 0.5)
    canvas.fill(thread.outline, ink, opacity, blur)
    if rng.random() < 0.2 and not faint:  # A veil of intima over part of it.
        veil = blob(rng, thread.line[rng.integers(17)], width * rng.uniform(1, 2))
        canvas.fill(veil, wall * 0.75, rng.uniform(0.2, 0.5), width)
    if rng.random() < 0.15:  # The sheen of a monofilament.
        canvas.stroke(thread.line[5:12], width * 0.25, wall + 40, rng.uniform(0.2, 0.7), blur)


def _draw_wetness(canvas: Canvas, rng: Generator, layout: Layout, gap_px: float) -> None:
    wetness = rng.choice([0.0, 0.3, 1.0, 2.2], p=[0.1, 0.3, 0.4, 0.2])
    spots = _on_vessel(rng, layout, canvas.size, rng.poisson(20 * wetness))
    for thread in layout.threads:  # Glare may cut a stitch, but one that it hid entirely could not be labelled.
        if np.hypot(*(thread.line[0] - thread.line[-1])) < 0.6 * gap_px:
            spots = spots[np.hypot(*(spots - thread.middle).T) > 0.5 * gap_px]
    long = [thread for thread in layout.threads if np.hypot(*(thread.line[0] - thread.line[-1])) > 0.45 * gap_px]
    on_threads = [thread.line[rng.integers(3, 14)] for thread in long if rng.random() < 0.17 * wetness]
    softness = gap_px * log_uniform(rng, 0.005, 0.025)
    add_glare(canvas, rng, spots, gap_px * rng.uniform(0.2, 0.45), softness)
    add_glare(canvas, rng, np.reshape(on_threads, (-1, 2)), gap_px * rng.uniform(0.2, 0.36), softness)
    for thread in layout.threads:
        if rng.random() < 0.08 * wetness:  # One highlight that cuts the stitch in two.
            radius = min(thread.width.max() * rng.uniform(0.6, 1.1), np.ptp(thread.line, axis=0).max() * 0.17)
            canvas.fill(blob(rng, thread.line[rng.integers(6, 11)], radius), (255, 250, 245), 1, softness)


def _draw_lookalikes(canvas: Canvas, rng: Generator, layout: Layout, gap_px: float, ink: Array) -> None:
    """Fine streaks of glare and faint flecks, just where a stitch could have been."""
    middles = np.array([thread.middle for thread in layout.threads])
    run = (middles[-1] - middles[0]) / (len(middles) - 1)
    between = np.vstack([middles[0] - 0.5 * run, (middles[1:] + middles[:-1]) / 2, middles[-1] + 0.5 * run])

    def near_the_line(count: int) -> Points:
        spots = between[rng.integers(len(between), size=count)] + rng.normal(0, 0.25 * gap_px, (count, 2))
        return np.asarray(spots[np.linalg.norm(spots[:, None] - middles, axis=2).min(axis=1) > 0.3 * gap_px])

    for spot in near_the_line(rng.poisson(rng.choice([0, 2, 4]))):
        fleck = wander(rng, spot, gap_px * rng.uniform(0.05, 0.25))
        canvas.stroke(
            fleck, gap_px * rng.uniform(0.04, 0.09), ink, rng.uniform(0.12, 0.42), gap_px * rng.uniform(0.015, 0.04)
        )
    for spot in near_the_line(rng.poisson(rng.choice([0, 4, 10]))):
        streak = wander(rng, spot, gap_px * rng.uniform(0.1, 0.55))
        widths = gap_px * rng.uniform(0.03, 0.1) * np.abs(rng.normal(0.6, 0.5, len(streak)))
        if rng.random() < 0.5:  # The shaded side of the ripple that catches the light.
            shade = streak + rng.normal(0, 0.025 * gap_px, 2)
            canvas.stroke(shade, widths + 0.06 * gap_px, ink, rng.uniform(0.1, 0.35), 0.02 * gap_px)
        canvas.stroke(streak, widths, (255, 255, 235), rng.uniform(0.7, 1), 0.008 * gap_px)
