"""Finding the files that matter in a folder, in the order that a person would list them."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from suturescope.errors import InputError

CLUTTER = {"__MACOSX", "Thumbs.db", "desktop.ini", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}


def natural_key(name: object) -> list[int | str]:
    """A sort key that puts `frame2` before `frame10`."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", str(name).casefold()))]


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name in CLUTTER


def files_under(folder: Path) -> Iterator[Path]:
    """Every file in a folder and its subfolders, less what operating systems leave there."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}")

    visited: set[Path] = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := Path(parent).resolve()) in visited:  # A link back to a folder already seen.
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted((name for name in folders if not is_clutter(name)), key=natural_key)
        yield from (Path(parent, name) for name in sorted(names, key=natural_key) if not is_clutter(name))
