"""Small videos for tests, written as cameras and recorders write them."""

from fractions import Fraction

import av
import numpy as np
import pydicom
from pydicom.encaps import encapsulate

BITS = 8


def numbered(number, size=(128, 96)):
    """A frame whose top half spells its number in bars, above a red left corner."""
    width, height = size
    picture = np.full((height, width, 3), 128, np.uint8)
    bits = [(number >> bit) & 1 for bit in range(BITS)]
    picture[: height // 2] = np.array([60, 200])[bits][np.arange(width) * BITS // width, None]
    picture[-height // 4 :, : width // 4] = (200, 40, 40)
    return picture


def number_on(picture):
    height, width = picture.shape[:2]
    return sum(int(picture[height // 4, (2 * bit + 1) * width // (2 * BITS), 1] > 128) << bit for bit in range(BITS))


def write_video(
    path, pictures, codec="libx264", rate=30, pix_fmt="yuv420p", times=None, options=None, prepare=None, audio=False
):
    pictures = list(pictures)
    with av.open(
        str(path), "w", container_options={"movflags": "+faststart"} if path.suffix == ".mp4" else {}
    ) as container:
        container.metadata["title"] = "Patient Zero"
        stream = container.add_stream(codec, rate=rate, options=options or {})
        stream.height, stream.width = pictures[0].shape[:2]
        stream.pix_fmt, stream.bit_rate = pix_fmt, 2_000_000
        if times:
            stream.codec_context.time_base = Fraction(1, 1000)
        if prepare:
            prepare(stream)
        if audio:
            sound = container.add_stream("aac", rate=8000, layout="mono")
            silence = av.AudioFrame.from_ndarray(
                np.zeros((1, 8000 * len(pictures) // rate), np.float32), "fltp", "mono"
            )
            silence.sample_rate, silence.pts = 8000, 0
            container.mux([*sound.encode(silence), *sound.encode(None)])
        for number, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            frame.pts, frame.time_base = (
                (round(times[number] * 1000), Fraction(1, 1000)) if times else (number, 1 / Fraction(rate))
            )
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def as_dicom(video, path, fragments=1):
    dataset = pydicom.Dataset()
    dataset.file_meta = pydicom.dataset.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = pydicom.uid.MPEG4HP41
    dataset.SOPClassUID, dataset.SOPInstanceUID = pydicom.uid.VideoEndoscopicImageStorage, "1.2.3"
    dataset.PatientName, dataset.PixelData = "Zero^Patient", encapsulate([video.read_bytes()], fragments, has_bot=False)
    dataset["PixelData"].VR = "OB"
    dataset.save_as(path, enforce_file_format=True)
    return path
