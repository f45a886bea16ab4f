"""Labels as pictures: the plain form of `images/`, `masks/` and `classes.txt`, and CVAT's segmentation masks."""

from collections import Counter
from pathlib import Path

import numpy as np

from suturescope.arrays import Array, Mask, Size
from suturescope.errors import InputError
from suturescope.files import read_lines
from suturescope.labels.marks import Entry, Export, MaskCoding
from suturescope.labels.names import BACKGROUND
from suturescope.media.folders import files_under
from suturescope.media.photo import SUFFIXES, open_picture
from suturescope.segmentation.runs import Runs

IGNORED = 255
MOST_STRAY_VALUES = 3
"""Smoothing leaves a ramp of values along every edge; a slip of the brush leaves one or two."""


def read_mask_folder(folder: Path) -> Export:
    """`folder` holds the masks. Their classes are named beside it, in `labelmap.txt` or `classes.txt`."""
    files = [file for file in files_under(folder) if file.suffix.lower() in SUFFIXES]
    if (label_map := folder.parent / "labelmap.txt").exists():
        labels, coding = _read_label_map(label_map)
    else:
        names = folder.parent / "classes.txt"
        labels = tuple(read_lines(names)) if names.exists() else (BACKGROUND, "foreground")
        # Whether 255 is the class or "ignore" can't be told from one file: it is the class only if no file holds a 1.
        binary = len(labels) <= 2 and not any((_read_values(file)[0] == 1).any() for file in files)
        if not binary and not names.exists():
            raise InputError(f"{names} is missing: list the classes there, one a line, with the background first")
        if len(labels) < 2:
            raise InputError(f"{names}: list the background on line 1 and each class on a line of its own")
        coding = MaskCoding(binary=binary)
    from_cvat = folder.name == "SegmentationClass"
    entries = [
        Entry(file.relative_to(folder).as_posix(), _size(file), mask_file=file, blank_is_unlabelled=from_cvat)
        for file in files
    ]
    return Export(labels, tuple(entries), coding)


def read_mask(file: Path, coding: MaskCoding, count: int) -> tuple[Mask, Counter[str]]:
    """Label numbers, with `IGNORED` for an unlisted value, and how many pixels each unlisted value has."""
    values, in_colour = _read_values(file, as_colour=bool(coding.colours))
    if in_colour and not coding.colours and not coding.binary:
        raise InputError(f"{file}: a colour mask needs a labelmap.txt, with lines such as needle:255,0,0")
    if coding.colours:
        known = {(red << 16) + (green << 8) + blue: number for number, (red, green, blue) in enumerate(coding.colours)}
        if not in_colour and values.max() < count and values.any():  # Ids after all, beside a label map.
            known = {number: number for number in range(count)}
        elif not in_colour:
            values, in_colour = values.astype(np.uint32) * 0x010101, True
    elif coding.binary:
        known = {0: 0, int(values.max()) if in_colour else 255: 1, 65535: 1}
    else:
        known = {number: number for number in (*range(count), IGNORED)}
    # A mask is long runs of one value, so looking up each run is far quicker than looking up each pixel.
    runs = Runs.of(values)
    present, which = np.unique(runs.values, return_inverse=True)
    strays = Counter({
        f"colour #{value:06x}" if in_colour else f"id {value}": int(pixels)
        for value, pixels in zip(present.tolist(), np.bincount(which, runs.lengths), strict=True)
        if value not in known
    })  # fmt: skip
    if len(strays) > MOST_STRAY_VALUES:
        raise InputError(
            f"{file}: {len(strays)} values are no class, so it was smoothed or once a JPEG; export it again as PNG"
        )
    table = np.array([known.get(value, IGNORED) for value in present.tolist()], np.uint8)
    return np.repeat(table[which], runs.lengths).reshape(values.shape), strays


def _read_label_map(path: Path) -> tuple[tuple[str, ...], MaskCoding]:
    colours: dict[str, tuple[int, ...]] = {}
    for line in read_lines(path):
        if not line.startswith("#"):
            name, _, rest = line.partition(":")
            levels = [level.strip() for level in rest.split(":")[0].split(",")]
            if len(levels) != 3 or not all(
                level.isdecimal() and len(level) < 4 and int(level) < 256 for level in levels
            ):
                raise InputError(f"{path}: {line!r} is not of the form name:red,green,blue")
            colours[name.strip()] = tuple(map(int, levels))
    if len(set(colours.values())) < len(colours):
        raise InputError(f"{path}: two classes share a colour, so their masks can't be told apart")
    if BACKGROUND in colours or (0, 0, 0) not in colours.values():
        colours = {BACKGROUND: colours.pop(BACKGROUND, (0, 0, 0)), **colours}
    else:
        colours = dict(sorted(colours.items(), key=lambda item: any(item[1])))
    return tuple(colours), MaskCoding(tuple(colours.values()))


def _size(file: Path) -> Size:
    try:
        with open_picture(file) as image:
            if image.format in ("JPEG", "MPO"):
                raise InputError("a JPEG can't hold a mask, as compression changes the class ids; export it as PNG")
            return image.size
    except InputError as error:
        raise InputError(f"{file}: {error}") from error


def _read_values(file: Path, as_colour: bool = False) -> tuple[Array, bool]:
    """Each pixel's value or palette index or, where the file is in colour, its RGB packed into one number."""
    try:
        with open_picture(file) as image:
            if image.mode in ("L", "I;16", "I") or (image.mode == "P" and not as_colour):
                return np.asarray(image), False
            red, green, blue = np.asarray(image.convert("RGB")).transpose(2, 0, 1)
    except InputError as error:
        raise InputError(f"{file}: {error}") from error
    if (red == green).all() and (red == blue).all():
        return red, False
    return (red.astype(np.uint32) << 16) + (green.astype(np.uint32) << 8) + blue, True
