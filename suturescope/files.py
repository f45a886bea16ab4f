"""Reading and writing the product's own files so that a failure is clear and leaves nothing half done."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from suturescope.errors import InputError


class Record(BaseModel):
    """A checked, frozen value that is stored as JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


Schema = TypeVar("Schema", bound=BaseModel)


def parse_json(schema: type[Schema], data: bytes, name: object) -> Schema:
    """Check JSON against a schema. A failure names the file and its first fault."""
    try:
        return schema.model_validate_json(decode_text(data, name))
    except ValidationError as error:
        raise InputError(f"{name}: {first_fault(error)}") from error


def first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    place, message = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message


def decode_text(data: bytes, name: object) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{name}: not UTF-8 text; save it as UTF-8") from error


def read_lines(path: Path) -> list[str]:
    """A text file's lines, trimmed, without the empty ones."""
    return [line.strip() for line in decode_text(read_bytes(path), path).splitlines() if line.strip()]


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path to write a file or folder at. It takes the place of `path` only if the block succeeds."""
    scratch = path.with_name(f".{path.name}.partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    remove(scratch)
    try:
        yield scratch
        if scratch.is_dir():
            remove(path)
        scratch.replace(path)
    finally:
        remove(scratch)
