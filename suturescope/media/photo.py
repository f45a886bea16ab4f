"""Photos: any common format in, upright 8-bit RGB out."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from suturescope.arrays import Picture, Size, size_of
from suturescope.errors import InputError, MissingExtraError

MOST_PIXELS = 200_000_000
WORKING_PIXELS = 16_000_000
FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".heic", ".heif"}
HEIC_BRANDS = (b"ftypheic", b"ftypheix", b"ftypmif1", b"ftyphevc")

if Image.MAX_IMAGE_PIXELS:  # Pillow's own limit lies below ours.
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MOST_PIXELS // 2)
# It warns of large pictures and of odd EXIF, both of which are read rightly.
warnings.filterwarnings("ignore", module=r"PIL\.(Image|TiffImagePlugin|JpegImagePlugin)$")


@dataclass(frozen=True, eq=False)
class Photo:
    pixels: Picture
    """Reduced by a whole factor where the photo is very large."""
    size: Size
    """The upright photo's own size, which all coordinates refer to."""

    @property
    def reduction(self) -> float:
        return self.size[0] / size_of(self.pixels)[0]


def read_photo(source: Path | bytes, most_pixels: int = WORKING_PIXELS) -> Photo:
    """Raises `InputError`, whose message gives the cause but not the file's name."""
    with open_picture(source) as image:
        long, short = max(image.size), min(image.size)
        factor = math.ceil(math.sqrt(long * short / most_pixels))
        pixels = _read_deep(source, factor) if _is_deep(image) else _read_plain(image, factor)
    return Photo(pixels, (long, short) if pixels.shape[1] >= pixels.shape[0] else (short, long))


def is_picture(path: Path) -> bool:
    if path.suffix.lower() in SUFFIXES:
        return True
    try:
        with open_picture(path):
            return True
    except InputError:
        return False


def exif_orientation(image: Image.Image) -> int:
    return int(image.getexif().get(ExifTags.Base.Orientation, 1))


@contextmanager
def open_picture(source: Path | bytes) -> Iterator[ImageFile.ImageFile]:
    """Open a picture without decoding it. Failures, in the block too, become an `InputError`."""
    too_large = InputError(f"larger than the limit of {MOST_PIXELS // 10**6} megapixels")
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
            if not (head := file.read(12)):
                raise InputError("the file is empty")
            formats = _heic_formats() if head[4:] in HEIC_BRANDS else FORMATS
            with Image.open(file, formats=formats) as image:
                if image.width * image.height > MOST_PIXELS:
                    raise too_large
                yield image
    except Image.DecompressionBombError as error:
        raise too_large from error
    except UnidentifiedImageError as error:
        raise InputError("not a picture, or a damaged one; JPEG, PNG, TIFF, WebP, BMP and HEIC are read") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:  # Pillow's decoders raise all of these.
        raise InputError(
            getattr(error, "strerror", None) or f"the picture is damaged or cut short ({error})"
        ) from error


def _heic_formats() -> tuple[str, ...]:
    try:
        import pillow_heif
    except ImportError as error:
        raise MissingExtraError("a HEIC photo", "heic") from error
    pillow_heif.register_heif_opener()
    return ("HEIF",)


def _is_deep(image: ImageFile.ImageFile) -> bool:
    if image.format == "TIFF":
        return bool(np.max(image.getexif().get(ExifTags.Base.BitsPerSample, 8)) > 8)
    return image.format == "PNG" and ";16" in str(image.tile[0].args)


def _read_plain(image: Image.Image, factor: int) -> Picture:
    wanted = max(1, max(image.size) // factor)
    if factor > 1:
        image.draft("RGB", (max(1, image.width // factor), max(1, image.height // factor)))
    ImageOps.exif_transpose(image, in_place=True)
    mode = "RGBA" if image.has_transparency_data else "RGB"
    image = image if image.mode == mode else image.convert(mode)
    if (factor := round(max(image.size) / wanted)) > 1:
        image = image.reduce(factor)
    if mode == "RGBA":
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    return np.asarray(image)


def _read_deep(source: Path | bytes, factor: int) -> Picture:
    """Pillow drops the low byte of 16-bit colour, and with it nearly all of a 12-bit picture."""
    data = np.frombuffer(source, np.uint8) if isinstance(source, bytes) else np.memmap(source, mode="r")
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    pixels = cv2.imdecode(data, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    if pixels is None:
        raise InputError("the picture is damaged or cut short")
    if factor > 1:
        pixels = cv2.resize(pixels, [max(1, side // factor) for side in size_of(pixels)], interpolation=cv2.INTER_AREA)
    brightest = float(pixels.max())
    white = next((2**bits - 1 for bits in (1, 8, 10, 12, 14, 16) if brightest < 2**bits), brightest)
    return cv2.cvtColor(cv2.convertScaleAbs(pixels, alpha=255 / white), cv2.COLOR_BGR2RGB)
