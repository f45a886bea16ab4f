"""Which case, patient and site a picture belongs to."""

import csv
import re
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from suturescope.errors import InputError
from suturescope.files import decode_text, read_bytes

SUBSETS = {"train", "training", "val", "valid", "validation", "test", "testing"}
NOT_A_CASE = {"images", "jpegimages", "default", "data", "frames", *SUBSETS}


class Owner(NamedTuple):
    patient: str
    site: str


def case_of(name: str) -> str:
    """The picture's folder or, without one, its name up to a timestamp or to the running number that ends it."""
    path = PurePosixPath(name)
    if folders := [part for part in path.parts[:-1] if part.casefold() not in NOT_A_CASE]:
        return "/".join(folders)
    if stamped := re.match(r".*?[0-9]{8}[-_T][0-9]{6}", path.stem):
        return stamped[0]
    return re.sub(r"(?i)[-_ .]*(frame)?[-_ .]*[0-9]+$", "", path.stem)


def frame_of(name: str) -> int | None:
    match = re.search(r"([0-9]{1,9})$", PurePosixPath(name).stem)
    return int(match[1]) if match else None


def read_owners(path: Path) -> dict[str, Owner]:
    """`cases.csv`: the columns case, patient and site, in any order and under any title rows."""
    lines = decode_text(read_bytes(path), path).splitlines()
    for first, line in enumerate(lines):
        for delimiter in ",;\t":
            header = [
                cell.strip().casefold()
                for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            ]
            if "case" in header and {"patient", "site"} & {*header}:
                rows = csv.DictReader(
                    lines[first + 1 :], header, delimiter=delimiter, restval="", skipinitialspace=True
                )
                return _owners(path, rows, first + 1)
    raise InputError(f"{path}: no row holds the headings case and patient")


def _owners(path: Path, rows: "csv.DictReader[str]", lines_before: int) -> dict[str, Owner]:
    owners: dict[str, Owner] = {}
    for row in rows:
        case, patient, site = (" ".join(row.get(column, "").split()) for column in ("case", "patient", "site"))
        owner = Owner(patient.casefold(), site)
        if case and owners.setdefault(case_key(case), owner) != owner:
            raise InputError(f"{path}, line {lines_before + rows.line_num}: case {case} is listed twice, differently")
    return owners


def case_key(case: str) -> str:
    """A spreadsheet turns the case 007 into 7."""
    return case.casefold().lstrip("0") or "0"
