"""The self-contained HTML report on one photo."""

import hashlib
import re
from pathlib import Path, PureWindowsPath

from suturescope.ali import advice
from suturescope.ali.rules import RULES
from suturescope.files import replacing
from suturescope.media.photo import Photo
from suturescope.reports.figure import lay_out_figure
from suturescope.reports.pages import data_uri, fit_within, render
from suturescope.results import PhotoResult


def write_photo_report(result: PhotoResult, photo: Photo | None, drawn_only: bool, folder: Path) -> Path:
    """Returns the report's path, which holds a fingerprint so that no report overwrites a different one."""
    name = PureWindowsPath(result.source)  # It splits on both kinds of slash.
    figure = result.assessment and result.specimen and lay_out_figure(result.assessment, result.specimen, photo)
    page = render(
        "photo.html",
        name=name.name,
        result=result,
        assessment=result.assessment,
        figure=figure,
        thumbnail=data_uri(fit_within(photo.pixels, 720)) if photo and not figure else None,
        drawn_only=drawn_only,
        rules=RULES,
        words=advice,
    )
    stem = re.sub(r"[^\w-]+", "_", name.stem)[:50]
    path = folder / f"{stem}-{hashlib.sha256(ascii(result.source).encode() + page).hexdigest()[:8]}.html"
    with replacing(path) as scratch:
        scratch.write_bytes(page)
    return path
