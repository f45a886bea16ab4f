"""Finding the label exports in a file, a folder or a zip archive."""

import re
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PureWindowsPath
from tempfile import mkdtemp

from suturescope.errors import InputError
from suturescope.labels.coco import read_coco
from suturescope.labels.cvat import read_cvat
from suturescope.labels.marks import Export
from suturescope.labels.mask_files import read_mask_folder
from suturescope.media.folders import files_under

FILE_FORMATS: dict[str, tuple[bytes, Callable[[Path], Export]]] = {
    ".xml": (rb"<annotations\b", read_cvat),
    ".json": (rb'"(images|annotations|categories|licenses)"\s*:\s*\[', read_coco),
}
"""By suffix: a pattern that tells an export from other such files in a folder, and its reader."""
MASK_FOLDERS = ("masks", "SegmentationClass")
MOST_MEMBERS = 500_000
MOST_EXPANSION = 200
DEEPEST_NESTING = 2


def find_exports(path: Path, scratch: Path, depth: int = 0) -> list[tuple[Path, Export]]:
    """Each export, with the folder that its pictures are under. Archives are unpacked into `scratch`."""
    if not path.exists():
        raise InputError(f"{path}: No such file or directory")
    if path.suffix.lower() == ".zip" and path.is_file():
        if depth >= DEEPEST_NESTING:
            raise InputError(f"{path.name}: archives are nested too deeply")
        exports = list(_in_folder(_unpack(path, scratch), scratch, depth + 1))
    elif path.is_file():
        return [(_home(path, None), FILE_FORMATS.get(path.suffix.lower(), FILE_FORMATS[".json"])[1](path))]
    else:
        exports = list(_in_folder(path, scratch, depth))
    if not exports and not depth:
        raise InputError(f"{path}: no labels found; expected a CVAT or COCO export, or images/, masks/ and classes.txt")
    return exports


def _in_folder(folder: Path, scratch: Path, depth: int) -> Iterator[tuple[Path, Export]]:
    files = list(files_under(folder))
    parents = {parent for file in {file.parent for file in files} for parent in (file, *file.parents)}
    for masks in sorted(parent for parent in parents if parent.name in MASK_FOLDERS and folder in parent.parents):
        yield masks.parent, read_mask_folder(masks)
    for file in files:
        if file.suffix.lower() == ".zip" and file.with_suffix("") not in parents:
            yield from find_exports(file, scratch, max(depth, 1))
        elif entry := FILE_FORMATS.get(file.suffix.lower()):
            with file.open("rb") as opened:
                if re.search(entry[0], opened.read(65536).replace(b"\0", b"")):
                    yield _home(file, folder), entry[1](file)


def _home(file: Path, top: Path | None) -> Path:
    """COCO keeps its files in `annotations/`, beside the pictures' folder."""
    return file.parent.parent if file.parent.name == "annotations" and top and file.parent != top else file.parent


def _unpack(archive: Path, scratch: Path) -> Path:
    folder = Path(mkdtemp(dir=scratch)) / archive.stem
    try:
        with zipfile.ZipFile(archive) as opened:
            members = opened.infolist()
            unpacked = sum(member.file_size for member in members)
            if len(members) > MOST_MEMBERS or unpacked > max(MOST_EXPANSION * archive.stat().st_size, 10**8):
                raise InputError(
                    f"{archive}: it would unpack to {len(members):,} files and {unpacked:,} bytes; unpack it yourself"
                )
            if unpacked > shutil.disk_usage(scratch).free:
                raise InputError(f"{archive}: there is no room in {scratch.parent} to unpack it")
            for member in members:
                name = PureWindowsPath(member.filename)
                if name.anchor or ".." in name.parts:
                    raise InputError(f"{archive}: {member.filename!r} names a place outside the archive")
                member.filename = member.filename.replace("\\", "/")
            folder.mkdir()
            opened.extractall(folder, members)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{archive}: it can't be unpacked ({error})") from error
    return folder
