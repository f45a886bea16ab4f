"""What lenses, sensors and codecs do to a picture. Phantoms and augmentation share these; none moves a pixel."""

import cv2
import numpy as np
from numpy.random import Generator

from suturescope.arrays import Picture

LUMA = np.array([0.299, 0.587, 0.114])


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def recolour(picture: Picture, rng: Generator, strength: float = 1.0) -> Picture:
    """Another white balance, saturation, exposure, contrast and gamma."""
    saturation = np.exp(rng.normal(0, 0.3 * strength))
    mixing = saturation * np.eye(3) + (1 - saturation) * LUMA + rng.normal(0, 0.025 * strength, (3, 3))
    gain = np.exp(rng.normal(0, 0.08 * strength, (3, 1)) + rng.normal(-0.03, 0.16) * strength)
    contrast = np.exp(rng.normal(0, 0.16 * strength))
    mean = gain * np.array(cv2.mean(picture[::8, ::8])[:3])[:, None]
    mixed = cv2.transform(picture, np.hstack([contrast * gain * mixing, (1 - contrast) * mean]))
    gamma = np.exp(rng.normal(0, 0.16 * strength))
    return cv2.LUT(mixed, (np.linspace(0, 1, 256) ** gamma * 255).round().astype(np.uint8))


def grey(picture: Picture) -> Picture:
    return cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)


def defocus(picture: Picture, sigma_px: float) -> Picture:
    return cv2.GaussianBlur(picture, (0, 0), sigma_px) if sigma_px > 0.3 else picture


def shake(picture: Picture, rng: Generator, length_px: float) -> Picture:
    """Motion blur in a random direction."""
    radius = int(length_px / 2) + 1
    kernel = np.zeros((2 * radius + 1, 2 * radius + 1), np.float32)
    turn = rng.uniform(0, np.pi)
    path = np.outer(np.linspace(-0.5, 0.5, 8 * radius), [np.cos(turn), np.sin(turn)]) * length_px
    np.add.at(kernel, tuple(np.rint(path + radius).astype(int).T), 1)
    return cv2.filter2D(picture, -1, kernel / kernel.sum())


def sharpen(picture: Picture, sigma_px: float, amount: float) -> Picture:
    return cv2.addWeighted(picture, 1 + amount, defocus(picture, sigma_px), -amount, 0)


def add_grain(picture: Picture, rng: Generator, sigma: float) -> Picture:
    height, width = picture.shape[:2]
    tile = (rng.standard_normal((97, 101, int(rng.choice([1, 3]))), np.float32) * sigma).round().astype(np.int16)
    grain = np.tile(tile, (height // 97 + 1, width // 101 + 1, 3 // tile.shape[2]))[:height, :width]
    return cv2.add(picture, grain, dtype=cv2.CV_8U)


def compress(picture: Picture, quality: int) -> Picture:
    """The picture after being saved as a JPEG."""
    _, encoded = cv2.imencode(".jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))
