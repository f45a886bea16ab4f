"""CVAT's own XML, for images and for video."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from suturescope.arrays import Array
from suturescope.errors import InputError
from suturescope.files import read_bytes
from suturescope.labels.marks import Brush, Entry, Export, Line, Locator, Mark, Region, turned, turned_box

MOST_FRAMES = 2_000_000


def read_cvat(path: Path) -> Export:
    try:
        root = ElementTree.fromstring(read_bytes(path).lstrip())
        tasks = _tasks(root)
        entries = tuple(_video_entries(root, tasks) if root.find("track") is not None else _image_entries(root, tasks))
    except ElementTree.ParseError as error:
        raise InputError(f"{path}: not well-formed XML ({error})") from error
    except KeyError as error:
        raise InputError(f"{path}: an element lacks its {error} attribute") from error
    except (InputError, ValueError, OverflowError, LookupError) as error:
        raise InputError(f"{path}: {error}") from error
    declared = [name.text or "" for name in root.iterfind("meta//labels/label/name")]
    return Export(
        tuple(dict.fromkeys([*declared, *(mark.label for entry in entries for mark in entry.marks)])), entries
    )


class _Task(NamedTuple):
    element: Element
    frames: range
    """The source frames that it holds."""
    offset: int
    """What the export adds to their numbers: a project numbers each subset's tasks one after another."""


def _tasks(root: Element) -> dict[str | None, _Task]:
    tasks, offsets = {}, Counter[str | None]()
    for element in [*root.iterfind("meta//task"), *root.iterfind("meta/job")]:
        start, stop = (int(element.findtext(f"{end}_frame") or 0) for end in ("start", "stop"))
        step = int((element.findtext("frame_filter") or "").strip().removeprefix("step=") or 1)
        frames, subset = range(start, stop + 1, step), element.findtext("subset")
        if len(frames) > MOST_FRAMES:
            raise InputError(f"a task has more than {MOST_FRAMES:,} frames")
        tasks[element.findtext("id")] = _Task(element, frames, offsets[subset])
        offsets[subset] += start + step * len(frames)
    return tasks


def _image_entries(root: Element, tasks: dict[str | None, _Task]) -> Iterator[Entry]:
    for image in root.iterfind("image"):
        name, frame, video = image.attrib["name"], None, None
        task = tasks.get(image.get("task_id") or next(iter(tasks), None))
        if task and task.element.findtext("mode") == "interpolation" and (number := re.search(r"frame_([0-9]+)", name)):
            frame, video = int(number[1]) - task.offset, _video_name(root, task.element)
        shapes = [(shape, shape.attrib["label"]) for shape in image if shape.tag != "tag"]
        size = _size(image.attrib["width"], image.attrib["height"])
        yield Entry(name, size, _marks(shapes), None, frame, video, image.get("subset", ""))


def _video_entries(root: Element, tasks: dict[str | None, _Task]) -> Iterator[Entry]:
    if not tasks:
        raise InputError("it has tracks, and no task to say which video they are on")
    for task_id, (task, frames, offset) in tasks.items():
        by_frame = defaultdict(list)
        for track in root.iterfind("track"):
            if len(tasks) == 1 or track.get("task_id") == task_id:
                for shape in track:
                    if shape.get("outside") != "1" and "frame" in shape.attrib:
                        by_frame[int(shape.attrib["frame"]) - offset].append((shape, track.attrib["label"]))
        if stray := [frame for frame in by_frame if frame not in frames]:
            raise InputError(f"a shape is on frame {stray[0]}, which is not one of its task's frames")
        sides = (
            task.findtext(f"original_size/{side}") or root.findtext(f"meta/original_size/{side}")
            for side in ("width", "height")
        )
        size, video, subset = _size(*sides), _video_name(root, task), task.findtext("subset") or ""
        for frame in frames:
            yield Entry(f"frame_{frame + offset:06}", size, _marks(by_frame.get(frame, [])), None, frame, video, subset)


def _video_name(root: Element, task: Element) -> str:
    return task.findtext("source") or root.findtext("meta/source") or task.findtext("name") or "video"


def _size(width: str | None, height: str | None) -> tuple[int, int]:
    if not (width and height and 0 < int(width) < 10**5 and 0 < int(height) < 10**5):
        raise InputError("a picture's size is missing or can't be right")
    return int(width), int(height)


def _marks(shapes: list[tuple[Element, str]]) -> tuple[Mark, ...]:
    marks = (_mark(*shape) for shape in sorted(shapes, key=lambda shape: int(shape[0].get("z_order", 0))))
    return tuple(mark for mark in marks if not (isinstance(mark, Brush) and mark.is_empty))


def _numbers(*texts: str) -> Array:
    numbers = np.array(re.split("[,;]", ",".join(texts)), float)
    if not (np.abs(numbers) < 1e9).all():
        raise InputError("a shape has a coordinate that can't be right")
    return numbers


def _mark(shape: Element, label: str) -> Mark:
    def read(*names: str) -> Array:
        return _numbers(*(shape.attrib[name] for name in names))

    rotation = float(_numbers(shape.get("rotation", "0"))[0])
    match shape.tag:
        case "polygon" | "polyline":
            if len(points := read("points").reshape(-1, 2)) < 2:
                return Locator(label)
            return Region(label, (points,)) if shape.tag == "polygon" else Line(label, points)
        case "box":
            low, high = read("xtl", "ytl", "xbr", "ybr").reshape(2, 2)
            return Region(label, (turned_box((low + high) / 2, high - low, rotation),), upright_box=not rotation)
        case "ellipse":
            turn = np.linspace(0, 2 * np.pi, 48, endpoint=False)
            ring = np.column_stack([np.cos(turn), np.sin(turn)]) * read("rx", "ry")
            return Region(label, (turned(ring, rotation) + read("cx", "cy"),))
        case "mask":
            left, top, width, height = read("left", "top", "width", "height").astype(int).tolist()
            return Brush(label, read("rle").astype(np.int64), (left, top), (width, height), "C")
    return Locator(label)
