"""The photos that the services are sent or have stored."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from suturescope.errors import InputError
from suturescope.media.active_area import Box, blanked
from suturescope.media.photo import Photo, read_photo
from suturescope.v1 import shapes_pb2
from suturescope.wire import MOST_INLINE_BYTES
from suturescope_services.sites import Caller
from suturescope_services.store import Store


def read_blanked(source: Path | bytes, boxes: Sequence[Box]) -> Photo:
    photo = read_photo(source)
    return replace(photo, pixels=blanked(photo.pixels, [box.scaled(1 / photo.reduction) for box in boxes]))


def open_photo(store: Store, caller: Caller, message: shapes_pb2.Photo) -> Photo:
    if not message.media_id:
        if len(message.data) > MOST_INLINE_BYTES:
            raise InputError(f"a photo of more than {MOST_INLINE_BYTES >> 20} MiB must be uploaded first")
        return read_blanked(message.data, caller.site.settings.blank_photo)
    with store.records(caller) as records:
        media = records.media(message.media_id, "photo")
        records.log("read photo", media.id)
    return replace(read_photo(store.blobs.get(media.key)), size=(media.width, media.height))
