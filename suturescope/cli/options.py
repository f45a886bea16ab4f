"""Options that several commands share."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from suturescope.errors import InputError, MissingExtraError

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
ModelName = Annotated[
    str | None, typer.Option("--model", metavar="FOLDER", help="A model folder. Default: the bundled model.")
]
ClassMap = Annotated[
    list[str] | None, typer.Option(metavar="NAME=CLASS", help="Read a label as another class. Repeatable.")
]
Reports = Annotated[Path, typer.Option("--out", help="The folder for reports.")]
Labelled = Annotated[
    Path, typer.Argument(metavar="DATASET", help="A CVAT or COCO export or a mask folder, zipped or not.")
]
EmptyIsBackground = Annotated[bool, typer.Option("--empty-is-background", help="Pictures without labels show nothing.")]
Server = Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Run on a server; set SUTURESCOPE_TOKEN.")]

REPORTS = Path("suturescope-reports")


def parse_class_map(pairs: list[str] | None) -> dict[str, str]:
    parts = [pair.partition("=") for pair in pairs or []]
    if not all(old.strip() and new.strip() for old, _, new in parts):
        raise InputError("--class-map takes NAME=CLASS, such as Naht=stitch")
    return {old.strip(): new.strip() for old, _, new in parts}


def require(feature: str, extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise MissingExtraError(feature, extra)


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{path} can't be used as a folder: {error.strerror}") from error
