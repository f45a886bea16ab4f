"""The video stream inside a DICOM file. Only the transfer syntax is read from the header, never a patient tag."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

from suturescope.errors import InputError

ITEM_HEADER_BYTES = 8
PIXEL_DATA_HEADER_BYTES = 12


class _Spans(io.RawIOBase):
    """Parts of a file, each a start and a length, read as one file."""

    def __init__(self, file: BinaryIO, spans: Sequence[tuple[int, int]]) -> None:
        self._file, self._spans, self._position = file, spans, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, sum(length for _, length in self._spans))[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        offset = self._position
        for start, length in self._spans:
            if offset < length:
                self._file.seek(start + offset)
                data = self._file.read(min(len(buffer), length - offset))
                buffer[: len(data)] = data
                self._position += len(data)
                return len(data)
            offset -= length
        return 0


def is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def video_stream(file: BinaryIO) -> io.RawIOBase:
    import pydicom
    from pydicom.encaps import parse_basic_offsets, parse_fragments
    from pydicom.uid import MPEGTransferSyntaxes

    try:
        header = pydicom.dcmread(file, stop_before_pixels=True, specific_tags=["Rows"])
        if header.file_meta.TransferSyntaxUID not in MPEGTransferSyntaxes:
            raise InputError("this DICOM file holds no MPEG-2, H.264 or HEVC video")
        file.seek(PIXEL_DATA_HEADER_BYTES, io.SEEK_CUR)
        parse_basic_offsets(file)
        spans = []
        for offset in parse_fragments(file)[1]:
            file.seek(offset)
            spans.append((offset + ITEM_HEADER_BYTES, int.from_bytes(file.read(ITEM_HEADER_BYTES)[4:], "little")))
    except InputError:
        raise
    except Exception as error:  # pydicom's messages can quote the header, so they are not passed on.
        raise InputError("the DICOM file is damaged") from error
    return _Spans(file, spans)
