"""Where a phantom's stitches and vessel lie. Units are nominal gaps, and the anastomosis line is the x axis."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from suturescope.arrays import Array, Points
from suturescope.shapes import line_to_outline, perpendicular
from suturescope_training.camera import log_uniform
from suturescope_training.phantoms.canvas import direction

PLANTABLE = ("line_disruption", "oblique_stitch", "wide_bite", "partial_thickness", "unequal_spacing")


@dataclass(frozen=True, eq=False)
class Thread:
    """The visible part of one stitch: its centre line, and its width at each point of that line."""

    line: Points
    width: Array

    @property
    def outline(self) -> Points:
        return line_to_outline(self.line, self.width)

    @property
    def middle(self) -> Array:
        return np.asarray(self.line[len(self.line) // 2])


@dataclass(frozen=True, eq=False)
class Layout:
    threads: tuple[Thread, ...]
    vessel: Points

    def transformed(self, basis: Array, shift: Array) -> "Layout":
        scale = np.sqrt(abs(np.linalg.det(basis)))
        threads = tuple(Thread(thread.line @ basis.T + shift, thread.width * scale) for thread in self.threads)
        return Layout(threads, self.vessel @ basis.T + shift)


def lay_out(rng: Generator, count: int, planted: Collection[str], untidiness: float) -> Layout:
    """`count` stitches with the planted errors. At an `untidiness` of 0 there are no others; at 1 there are many."""
    sloppy = 0.15 + untidiness
    gaps = np.exp(rng.normal(0, 0.22 * sloppy, count - 1))
    offsets = rng.normal(0, 0.1 * sloppy, count)
    tilts = rng.normal(0, 16 * sloppy, count) + rng.normal(0, 8 * untidiness)
    bite = rng.uniform(0.082, 0.104) * np.exp(rng.normal(-0.35 * np.log(count / 5), 0.28) * untidiness)
    lengths = count * bite * np.exp(rng.normal(0, 0.2 * sloppy, count))
    gauge = min(log_uniform(rng, 0.045, 0.17), 0.2 * count * bite) * max(1, count / 10)
    widths = gauge * np.exp(rng.normal(0, 0.1, count))

    inner, first, second, third = rng.integers(1, count - 1), *rng.permutation(count)[:3]
    if "line_disruption" in planted:
        offsets[inner] += rng.choice([-1, 1]) * rng.uniform(0.38, 0.46)
    if "oblique_stitch" in planted:
        tilts[first] = rng.choice([-1, 1]) * rng.uniform(48, 68 if count < 11 else 52)
    if "wide_bite" in planted:
        lengths[second] = count * rng.uniform(0.155, 0.21)
    if "partial_thickness" in planted:
        lengths[third] = count * rng.uniform(0.025, 0.047)
        widths[third] *= rng.choice([1, 1, 1.4])
    if "unequal_spacing" in planted:
        gaps[rng.integers(count - 1)] = rng.choice([rng.uniform(0.36, 0.46), rng.uniform(1.5, 2.1)])

    along = np.concatenate([[0], np.cumsum(gaps)])
    along -= along[-1] / 2
    offsets += rng.normal(0, 0.05 * sloppy) * along**2 * 2 / count
    # A tilted stitch may come close to its neighbours but never crosses one.
    room = np.minimum(np.append(gaps, 9), np.insert(gaps, 0, 9))
    steepest = np.degrees(np.arcsin(np.clip(room * 1.25 / lengths, 0, 1)))
    tilts = np.clip(tilts, -steepest, steepest)
    threads = tuple(
        _thread(rng, np.array([x, y]), direction(90 + tilt), length, width, untidiness)
        for x, y, tilt, length, width in zip(along, offsets, tilts, lengths, widths, strict=True)
    )
    margins = rng.uniform(0.55, 0.85, 2) * np.exp(rng.normal(0, 0.35 * untidiness, 2))
    reach = np.abs(np.concatenate([thread.line[:, 1] for thread in threads])).max() + 0.4
    heights = np.maximum(count * log_uniform(rng, 0.16, 0.55) * rng.uniform(0.75, 1.25, 2), reach)
    return Layout(threads, _vessel(rng, along[0] - margins[0], along[-1] + margins[1], -heights[0], heights[1]))


def _thread(rng: Generator, center: Array, axis: Array, length: float, width: float, untidiness: float) -> Thread:
    t = np.sin(np.linspace(-np.pi / 2, np.pi / 2, 17))
    sway = rng.normal(0, 0.03 + 0.04 * untidiness) * (t**2 - 0.5) + rng.normal(0, 0.015) * np.sin(np.pi * t)
    if rng.random() < 0.04 + 0.14 * untidiness:  # A hook at one end.
        sway += rng.choice([-1, 1]) * rng.uniform(0.06, 0.14 + 0.1 * untidiness) * np.maximum(0, (t - 0.4) / 0.6) ** 2
    line = center + length * (np.outer(t / 2, axis * rng.choice([-1, 1])) + np.outer(sway, perpendicular(axis)))
    taper = 1 - rng.uniform(0.15, 0.6) * np.abs(t) ** log_uniform(rng, 2.5, 14)
    return Thread(line, width * taper * (1 + rng.normal(0, 0.08) * t))


def _vessel(rng: Generator, left: float, right: float, top: float, bottom: float) -> Points:
    """A rounded, frayed quadrilateral, often drawn in at the waist where the stitches gather it."""
    turn = np.linspace(0, 2 * np.pi, 720, endpoint=False)
    squareness = log_uniform(rng, 4.5, 16)
    ring = np.column_stack([np.cos(turn), np.sin(turn)])
    x, y = (ring / np.linalg.norm(ring, squareness, axis=1, keepdims=True)).T[:, ::4]
    waves = np.arange(2, 26)[:, None]
    phases = waves * turn[::4] + rng.uniform(0, 7, (2, len(waves), 1))
    fray = (rng.normal(0, log_uniform(rng, 0.01, 0.035), (2, len(waves), 1)) / waves**0.8 * np.cos(phases)).sum(axis=1)
    flare = 1 + rng.uniform(-0.03, 0.1) * np.abs(y) + rng.normal(0, 0.025) * y
    across = (y + 2 * fray[1]) * np.where(y < 0, -top, bottom)
    along = (left + right) / 2 + (x * flare + fray[0] * np.minimum(1, 0.3 + 2 * np.abs(y))) * (right - left) / 2
    return np.column_stack([along + rng.normal(0, 0.025) * across, across])
