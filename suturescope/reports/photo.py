"""The self-contained HTML report on one photo."""

from pathlib import Path, PureWindowsPath

from suturescope.ali import advice
from suturescope.ali.rules import RULES
from suturescope.media.photo import Photo
from suturescope.reports.figure import lay_out_figure
from suturescope.reports.pages import data_uri, fit_within, render, save_page
from suturescope.results import PhotoResult


def write_photo_report(result: PhotoResult, photo: Photo | None, folder: Path) -> Path:
    name = PureWindowsPath(result.source)  # It splits on both kinds of slash.
    figure = result.assessment and result.specimen and lay_out_figure(result.assessment, result.specimen, photo)
    page = render(
        "photo.html",
        name=name.name,
        result=result,
        assessment=result.assessment,
        figure=figure,
        thumbnail=data_uri(fit_within(photo.pixels, 720)) if photo and not figure else None,
        rules=RULES,
        words=advice,
    )
    return save_page(page, folder, name.stem, result.source)
