"""A page of tables and captioned pictures."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2

from suturescope.arrays import Mask, Picture, size_of
from suturescope.reports.pages import data_uri, fit_within, render
from suturescope.reports.video import legend
from suturescope.segmentation.overlay import paint


class Table(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]


def thumbnail(picture: Picture, mask: Mask, longest_px: int = 440) -> Picture:
    small = fit_within(picture, longest_px)
    return paint(small, cv2.resize(mask, size_of(small), interpolation=cv2.INTER_NEAREST))


def render_sheet(
    name: str,
    kind: str,
    heading: str,
    pictures: Iterable[tuple[str, Picture]],
    *,
    classes: tuple[str, ...] = (),
    tables: Sequence[Table] = (),
    notes: Sequence[str] = (),
    picture_px: int = 220,
) -> bytes:
    embedded = [(caption, data_uri(picture, 80)) for caption, picture in pictures]
    values = {
        "name": name,
        "kind": kind,
        "heading": heading,
        "tables": tables,
        "notes": notes,
        "picture_px": picture_px,
    }
    return render("sheet.html", pictures=embedded, legend=legend(classes), **values)
